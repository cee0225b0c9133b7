// Binds SQL that gives one value for each row of a table: a formula, a join's value, an aggregate's argument, a rule.
import type { Presentation } from '../../model/schema/fields.ts';
import type { DataType } from '../../query/data-type.ts';
import type { NameSyntax } from '../../sql/expression.ts';
import { type Binder, type Bound, combine, type Typed, type Uses } from '../binder.ts';
import { columnValue } from '../calendars/timestamp-zone.ts';
import type { Path, RowExpression, RowReference, TableDimension } from '../generation.ts';
import { joinUpTo, type Outline } from '../outlines.ts';
import { outlineOf, physicalOf, plainPathAlong } from '../routes.ts';
import type { Site } from '../tasks.ts';
import { described, fieldName, hasDimension, missingField, qualifiersOf } from './names.ts';
import { namedParameter } from './parameters.ts';
import { type NameResolver, type Resolved, readRow, tableHole, typeRow } from './typing.ts';

export const AGGREGATE_HINT =
  'An aggregate belongs under "measures". To use one here, make it a dimension with "measure:".';

export interface RowContext {
  /** The table that the SQL is written on. An alias that inherits the SQL takes that name for its own. */
  readonly on?: string;
  /** The field being defined: its name means the stored column. */
  readonly replacing?: string;
}

/** The names that one row of a table can see: its own dimensions, and those of the tables that it reaches. */
export function rowResolver(
  binder: Binder,
  outline: Outline,
  { on, replacing }: RowContext = {},
): NameResolver<RowReference> {
  return {
    table: tableHole,
    has: ({ parts }) =>
      parts.some(({ value, written }) => hasDimension(outline, value) || hasDimension(outline, written)),
    async resolve(syntax, site): Promise<Resolved<RowReference>> {
      const parameter = namedParameter(binder, syntax, site);
      if (parameter) return { kind: 'value', ...parameter };
      const route = qualifiersOf(binder, outline, syntax, site, on);
      const path = plainPathAlong(binder, outline.name, route, site);
      const owner = outlineOf(binder, path.at(-1) ?? outline.name, site);
      const name = fieldName(syntax, (each) => hasDimension(owner, each));
      const replaced = owner === outline && name === replacing ? physicalOf(outline) : undefined;
      if (replaced?.columns.has(name) || replaced?.awaits?.(name)) {
        const { value, uses } = bindColumn(binder, outline, name, site);
        return { kind: 'value', template: columnTemplate(value), type: value.type, uses };
      }
      const [{ value, uses }, steps] = await Promise.all([
        binder.bindDimension(owner, name, site),
        usesOfPath(binder, outline, path, site),
      ]);
      return {
        kind: 'value',
        template: [{ kind: 'field', path, name }],
        type: value.type,
        uses: path.length ? combine([uses, steps]) : uses,
      };
    },
  };
}

/** Binds SQL for one row of a table. A dimension's exact name needs no quotes, whatever it is. */
export async function bindRow(
  binder: Binder,
  outline: Outline,
  text: string,
  site: Site,
  options: RowContext = {},
): Promise<Typed<RowReference>> {
  const syntax = hasDimension(outline, text) ? [bareName(text)] : readRow(binder, text, site, AGGREGATE_HINT).syntax;
  return typeRow(binder, syntax, rowResolver(binder, outline, options), site);
}

function bareName(name: string): NameSyntax {
  return { kind: 'name', parts: [{ value: name, written: name }], text: name, offset: 0, mayBeLocal: false };
}

/** Binds each join along a path, so that a path is never used while one of its joins is broken or waiting. */
export async function usesOfPath(binder: Binder, from: Outline, path: Path, site: Site): Promise<Uses> {
  const steps = path.map((name, index) => {
    const [here, next] = [outlineOf(binder, path[index - 1] ?? from.name, site), outlineOf(binder, name, site)];
    return here.joins.has(name)
      ? binder.bindJoin(here, name, site)
      : binder.bindJoin(next, joinUpTo(here, next) ?? '', site);
  });
  const joins = await Promise.all(steps);
  // A join is printed once however often it is used, so it adds nothing to a formula's size.
  const used = joins.map(({ uses }) => {
    const { tables, unbuilt, parameters, sequenced } = uses;
    return { tables, unbuilt, parameters, sequenced };
  });
  return combine([...used, { tables: path }]);
}

export function bindColumn(binder: Binder, outline: Outline, name: string, site: Site): Bound<TableDimension> {
  const { columns, provisional, unbuilt } = physicalOf(outline);
  const type = columns.get(name);
  if (!type) throw missingField(binder, outline, name, site);
  const uses = combine([{ tables: [outline.name], provisional: provisional?.has(name), unbuilt }]);
  return { value: columnDimension(binder, name, type, outline.dimensions.get(name)?.config), uses };
}

export function columnDimension(
  { model }: Binder,
  name: string,
  type: DataType,
  presentation?: Presentation,
): TableDimension {
  return { ...columnValue(name, type, model.settings), ...described(name, presentation) };
}

function columnTemplate({ name, definition }: TableDimension): RowExpression {
  return definition.kind === 'formula' ? definition.expression : [{ kind: 'column', name }];
}

/** What any value of a table's rows depends on: the table itself. */
export function ownRows(outline: Outline): Partial<Uses> {
  return { tables: [outline.name], unbuilt: physicalOf(outline).unbuilt };
}
