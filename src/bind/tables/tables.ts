import { isTimeKind } from '../../query/data-type.ts';
import { holes } from '../../sql/tree.ts';
import type { Binder } from '../binder.ts';
import { timestampZoneOf } from '../calendars/timestamp-zone.ts';
import { fault, isFailure, type Outcome, outcomeOf, Pending } from '../faults.ts';
import { bindDimension, bindSortOrder } from '../fields/dimensions.ts';
import { bindJoin } from '../fields/joins.ts';
import { bindMeasure } from '../fields/measures.ts';
import { columnDimension } from '../fields/rows.ts';
import type { Table, TableDimension } from '../generation.ts';
import type { Outline, Written } from '../outlines.ts';

/** The tables by name. A child whose join is not bound yet cannot be stepped down to. */
export function withUsableChildren(bound: readonly (Table | undefined)[]): Map<string, Table> {
  const tables = new Map(bound.flatMap((table) => (table ? [[table.name, table] as const] : [])));
  for (const table of tables.values()) {
    const joined = (child: string) =>
      [table.name, table.aliasOf ?? ''].some((name) => tables.get(child)?.joins.has(name));
    if (!table.hasMany.every(joined)) tables.set(table.name, { ...table, hasMany: table.hasMany.filter(joined) });
  }
  return tables;
}

/** Binds all that is written on a table, used by a view or not. Gives nothing if its columns are unknown. */
export async function bindTable(binder: Binder, outline: Outline): Promise<Table | undefined> {
  const { name, physical, modelTable } = outline;
  const site = { at: ['tables', name] };
  // An alias may lack the joins that some of its table's formulas need. That is a fault only where one is used.
  const attempt = async <Value>(
    written: Written<unknown> | undefined,
    work: () => Promise<Value>,
  ): Promise<Outcome<Value>> => {
    if (written?.on !== name) return outcomeOf(work);
    const outcome = await binder.report.attempt(work);
    if (outcome instanceof Pending && outcome.details.failsCheck)
      binder.report.warn(written, 'This cannot be computed', outcome);
    return outcome;
  };
  const [written, joins, period] = await Promise.all([
    Promise.all(
      [...outline.dimensions].map(([each, written]) =>
        attempt(written, () => bindDimension(binder, outline, each, site)),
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
  if (isFailure(physical)) return undefined;
  const dimensions = new Map<string, TableDimension>();
  for (const [column, type] of physical.columns) {
    if (!outline.dimensions.has(column)) dimensions.set(column, columnDimension(binder, column, type));
  }
  for (const each of written) if (!isFailure(each)) dimensions.set(each.value.name, each.value);
  return {
    name,
    description: outline.description,
    aliasOf: outline.aliasOf,
    inheritsFrom: outline.inheritsFrom,
    modelTable: modelTable.name,
    source: physical.source,
    relation: physical.relation,
    estimatedRows: physical.estimatedRows,
    statistics: physical.statistics,
    neverNull: physical.neverNull,
    isCalendar: modelTable.origin === 'calendar',
    timestampZone: timestampZoneOf(binder.model.settings),
    columns: physical.columns,
    key: physical.key.every((column) => physical.columns.has(column)) ? physical.key : [],
    provenKey: physical.provenKey,
    versions: physical.versions,
    period: isFailure(period) ? undefined : period,
    joins: new Map(joins.flatMap((join) => (isFailure(join) ? [] : [[join.value.parent, join.value] as const]))),
    hasMany: [...outline.hasMany.keys()],
    dimensions,
  };
}

async function checkMeasure(binder: Binder, outline: Outline, name: string, { at }: Written<unknown>): Promise<void> {
  const twin = outline.dimensions.get(name)?.config;
  if (twin?.sql !== undefined || twin?.measure !== undefined) {
    const message = `"${name}" is both a dimension and a measure of "${outline.name}"`;
    throw fault({ at, within: 'key' }, message, 'Rename one of them.');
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
