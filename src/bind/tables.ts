import { isTimeKind } from '../query/data-type.ts';
import { holes } from '../sql/tree.ts';
import type { Binder } from './binder.ts';
import { bindDimension, bindSortOrder, dimensionNames } from './dimensions.ts';
import { fault, isFailure, type Outcome, outcomeOf } from './faults.ts';
import type { Table } from './generation.ts';
import { bindJoin } from './joins.ts';
import { bindMeasure } from './measures.ts';
import type { Outline, Written } from './outlines.ts';

/** Binds all that is written on each table, used by a view or not, and gives the tables whose columns are known. */
export async function bindTables(binder: Binder): Promise<Map<string, Table>> {
  const bound = await Promise.all([...binder.outlines.values()].map((outline) => bindTable(binder, outline)));
  const tables = new Map(bound.flatMap((table) => (table ? [[table.name, table] as const] : [])));
  for (const table of tables.values()) {
    const joined = (child: string) =>
      [table.name, table.aliasOf ?? ''].some((name) => tables.get(child)?.joins.has(name));
    tables.set(table.name, { ...table, hasMany: table.hasMany.filter(joined) });
  }
  return tables;
}

async function bindTable(binder: Binder, outline: Outline): Promise<Table | undefined> {
  const { name, shape, modelTable } = outline;
  const site = { at: ['tables', name] };
  // An alias may lack the joins that some of its table's formulas need. That is a fault only where one is used.
  const attempt = <Value>(
    written: Written<unknown> | undefined,
    work: () => Promise<Value>,
  ): Promise<Outcome<Value>> => (written?.on === name ? binder.report.attempt(work) : outcomeOf(work));
  const [dimensions, joins, period] = await Promise.all([
    Promise.all(
      dimensionNames(outline).map((each) =>
        attempt(outline.dimensions.get(each), () => bindDimension(binder, outline, each, site)),
      ),
    ),
    Promise.all(
      [...outline.joins].map(([parent, written]) => attempt(written, () => bindJoin(binder, outline, parent, site))),
    ),
    attempt(outline.period, () => bindPeriod(binder, outline)),
    ...[...outline.dimensions].map(([each, written]) => attempt(written, () => bindSortOrder(binder, outline, each))),
    ...[...outline.measures].map(
      ([each, written]) => written.on === name && attempt(written, () => checkMeasure(binder, outline, each, written)),
    ),
  ]);
  if (isFailure(shape)) return undefined;
  return {
    name,
    description: outline.description,
    aliasOf: outline.aliasOf,
    inheritsFrom: outline.inheritsFrom,
    modelTable: modelTable.name,
    source: shape.source,
    relation: shape.relation,
    estimatedRows: shape.estimatedRows,
    isCalendar: modelTable.origin === 'calendar',
    columns: shape.columns,
    key: shape.key.every((column) => shape.columns.has(column)) ? shape.key : [],
    provenKey: shape.provenKey,
    versions: shape.versions,
    period: isFailure(period) ? undefined : period,
    joins: new Map(joins.flatMap((join) => (isFailure(join) ? [] : [[join.value.parent, join.value] as const]))),
    hasMany: [...outline.hasMany.keys()],
    dimensions: new Map(
      dimensions.flatMap((each) => (isFailure(each) ? [] : [[each.value.name, each.value] as const])),
    ),
  };
}

async function checkMeasure(binder: Binder, outline: Outline, name: string, { at }: Written<unknown>): Promise<void> {
  const twin = outline.dimensions.get(name)?.config;
  if (twin?.sql !== undefined || twin?.measure !== undefined) {
    throw fault(
      { at, within: 'key' },
      `"${name}" is both a dimension and a measure of "${outline.name}"`,
      'Rename one of them.',
    );
  }
  const { template } = await bindMeasure(binder, outline, name, { at });
  if (holes(template).length === 0)
    throw fault({ at }, 'A measure needs an aggregate call, such as count(*), or another measure');
}

async function bindPeriod(binder: Binder, outline: Outline): Promise<Table['period']> {
  if (!outline.period) return undefined;
  const { config, at } = outline.period;
  const site = { at, within: 'key' } as const;
  const { type } = (await bindDimension(binder, outline, config.field, site)).value;
  if (isTimeKind(type.kind)) return config;
  throw fault(site, `A period's field must be a date or a time, but the type of "${config.field}" is ${type.sql}`);
}
