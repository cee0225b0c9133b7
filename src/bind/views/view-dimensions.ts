import { collated } from '../../db/catalog/data-types.ts';
import type { ViewFieldConfig } from '../../model/schema/views.ts';
import { type DataType, isTimeKind, servedType } from '../../query/data-type.ts';
import { joinText } from '../../sql/parse.ts';
import { holes, type Template } from '../../sql/tree.ts';
import { type Binder, type Bound, combine, type Typed } from '../binder.ts';
import { placeholder, RejectedSql } from '../describe.ts';
import { fault } from '../faults.ts';
import { bindDimension, bindSortOrder } from '../fields/dimensions.ts';
import { fieldName, hasDimension, qualifiersOf } from '../fields/names.ts';
import { namedParameter } from '../fields/parameters.ts';
import { usesOfPath } from '../fields/rows.ts';
import { type NameResolver, readRow, tableHole, typeRow } from '../fields/typing.ts';
import type { BaseDimension, Path, RowExpression, RowReference, ViewDimension } from '../generation.ts';
import type { Outline } from '../outlines.ts';
import { isPlain, outlineOf, pathAlong, unreached } from '../routes.ts';
import type { Site } from '../tasks.ts';
import { isSibling, type Siblings, siblingDimension, withSiblingsFrom } from './siblings.ts';

type Row = Typed<RowReference>;

type Unplaced = RowReference | ViewDimension;

/** SQL of a view before it is tied to a base: each field's `path` is still the route that was written. */
export interface ViewExpression extends Typed<Unplaced> {
  readonly site: Site;
}

export async function bindViewExpression(
  binder: Binder,
  text: string,
  site: Site,
  siblings: Siblings,
): Promise<ViewExpression> {
  const resolver: NameResolver<Unplaced> = {
    table: tableHole,
    has: () => false,
    async resolve(syntax, here) {
      const parameter = namedParameter(binder, syntax, here);
      if (parameter) return { kind: 'value', ...parameter };
      const sibling = siblings.nameOf(syntax, here);
      if (sibling !== undefined) return siblingDimension(await siblings.bind(sibling, 'dimension', here));
      const route = qualifiersOf(binder, undefined, syntax, here);
      const owner = outlineOf(binder, route.at(-1) ?? '', here);
      const name = fieldName(syntax, (each) => hasDimension(owner, each));
      const { value, uses } = await bindDimension(binder, owner, name, here);
      return { kind: 'value', template: [{ kind: 'field', path: route, name }], type: value.type, uses };
    },
  };
  const { syntax } = readRow(binder, text, site, 'Define it under a table\'s "measures", and name that measure here.');
  return { site, ...(await typeRow(binder, syntax, resolver, site)) };
}

function pathsOf(expression: Template<Unplaced>): Path[] {
  return holes(expression).flatMap((hole) => (hole.kind === 'field' ? [hole.path] : []));
}

function mapPaths<Hole extends Unplaced>(expression: Template<Hole>, map: (path: Path) => Path): Template<Hole> {
  return expression.map((part) =>
    typeof part !== 'string' && part.kind === 'field' ? { ...part, path: map(part.path) } : part,
  );
}

/** The first route of an entry that a base does not reach. */
export function firstUnreached(binder: Binder, base: Outline, { template }: ViewExpression): string | undefined {
  const sibling = template.filter(isSibling).find(({ byBase }) => !byBase.has(base.name));
  const [other] = sibling?.byBase ?? [];
  const ofSibling = other && (pathsOf(other[1].expression)[0]?.at(-1) ?? other[0]);
  return pathsOf(template).find(([start = '']) => !binder.graph.reach(base.name, start))?.[0] ?? ofSibling;
}

/** The first entry that a base reaches by joins alone or, failing that, with `has_many` steps. */
export async function seenFrom(
  binder: Binder,
  base: Outline,
  entries: readonly ViewExpression[],
): Promise<(Row & Pick<BaseDimension, 'sortBy'>) | undefined> {
  const reached = entries.filter((entry) => firstUnreached(binder, base, entry) === undefined);
  const isPlainRoute = ([start = '', ...rest]: Path) =>
    binder.graph.reach(base.name, start)?.plain && isPlain(binder, start, rest);
  const isPlainSibling = ({ byBase }: ViewDimension) =>
    pathsOf(byBase.get(base.name)?.expression ?? []).every((path) => isPlain(binder, base.name, path));
  const entry =
    reached.find(
      ({ template }) => pathsOf(template).every(isPlainRoute) && template.filter(isSibling).every(isPlainSibling),
    ) ?? reached[0];
  if (!entry) return undefined;
  const paths = new Map(
    pathsOf(entry.template).map((route) => [route, pathAlong(binder, base.name, route, entry.site)]),
  );
  if ([...paths.values()].includes(undefined)) return undefined;
  const template = mapPaths(entry.template, (route) => paths.get(route) ?? route);
  const steps = await Promise.all(pathsOf(template).map((path) => usesOfPath(binder, base, path, entry.site)));
  const uses = combine([entry.uses, ...steps]);
  const [only, ...others] = template;
  // A field that only renames another is that field, with its order and each base's own kind of time.
  const same = only && others.length === 0 && isSibling(only) ? only.byBase.get(base.name) : undefined;
  if (same) return { template: same.expression, type: same.type, sortBy: same.sortBy, uses };
  return { template: withSiblingsFrom(base.name, template), type: entry.type, uses };
}

/** The table dimension that some SQL merely names. */
function namedDimension(expression: RowExpression): Extract<RowReference, { kind: 'field' }> | undefined {
  const [only, ...others] = expression;
  return others.length === 0 && typeof only === 'object' && only.kind === 'field' ? only : undefined;
}

async function inheritedOrder(binder: Binder, base: Outline, { template }: Row, site: Site): Promise<Row | undefined> {
  const named = namedDimension(template);
  const order =
    named && (await bindSortOrder(binder, outlineOf(binder, named.path.at(-1) ?? base.name, site), named.name));
  return order && { ...order, template: mapPaths(order.template, (path) => [...named.path, ...path]) };
}

export async function bindViewDimension(
  binder: Binder,
  bases: readonly Outline[],
  config: ViewFieldConfig,
  { at, task }: Site,
  siblings: Siblings,
): Promise<Bound<Pick<ViewDimension, 'type' | 'byBase'>>> {
  const entriesOf = (key: 'sql' | 'sort_by') =>
    Promise.all(
      (config[key] ?? []).map((text, index) =>
        bindViewExpression(binder, text, { at: [...at, key, index], task }, siblings),
      ),
    );
  const [entries, orders] = await Promise.all([entriesOf('sql'), entriesOf('sort_by')]);
  for (const entry of [...entries, ...orders]) requireReached(binder, bases, entry);
  const looseCollation = entries.find(({ type }) => type.looseCollation)?.type.looseCollation;
  const type = collated(await sharedType(binder, entries, { at }), looseCollation);
  const seen = await Promise.all(
    bases.map(async (base) => {
      const value = await seenFrom(binder, base, entries);
      if (!value) return [];
      const order =
        orders.length > 0 ? await seenFrom(binder, base, orders) : await inheritedOrder(binder, base, value, { at });
      if (orders[0] && !order)
        throw unreached(binder, [base.name], firstUnreached(binder, base, orders[0]) ?? '', orders[0].site);
      const dimension: BaseDimension = {
        sortBy: (orders.length === 0 && value.sortBy) || (order && { expression: order.template, type: order.type }),
        ...converted(value, type),
      };
      return [{ base: base.name, dimension, uses: order ? combine([value.uses, order.uses]) : value.uses }];
    }),
  );
  const byBase = new Map(seen.flat().map(({ base, dimension }) => [base, dimension]));
  if (byBase.size === 0) {
    const hint = 'Use an alias for the second visit.';
    throw fault({ at }, 'This path comes back to a table that it has already passed', hint);
  }
  return { value: { type: servedType(type), byBase }, uses: combine(seen.flat().map(({ uses }) => uses)) };
}

function requireReached(binder: Binder, bases: readonly Outline[], entry: ViewExpression): void {
  const missed = bases.map((base) => firstUnreached(binder, base, entry));
  if (missed.includes(undefined)) return;
  if (new Set(missed).size > 1) throw fault(entry.site, 'No one base reaches all the tables that are named here');
  const names = bases.map(({ name }) => name);
  throw unreached(binder, names, missed[0] ?? '', entry.site);
}

async function sharedType(binder: Binder, entries: readonly ViewExpression[], site: Site): Promise<DataType> {
  const types = [...new Map(entries.map(({ type }) => [type.oid, type])).values()];
  if (types[0] && types.length === 1) return types[0];
  try {
    return await binder.describer.typeOf(`coalesce(${types.map(placeholder).join(', ')})`);
  } catch (error) {
    if (!(error instanceof RejectedSql)) throw error;
    const names = types.map((type) => type.sql).join(' and ');
    throw fault(site, `The entries have types that do not mix: ${names}`, 'Cast them to one type.');
  }
}

/** Times keep their own kind: how a date becomes an instant depends on the query's time zone. */
function converted({ template, type }: Row, shared: DataType): BaseDimension {
  if (type.oid === shared.oid || isTimeKind(type.kind)) return { expression: template, type };
  return { expression: joinText(['(', ...template, `)::${shared.sql}`]), type: shared };
}
