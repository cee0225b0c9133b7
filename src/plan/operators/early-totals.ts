import type { Join, RowExpression, Table } from '../../bind/generation.ts';
import { certain } from '../../query/collections.ts';
import { leavesOf } from '../../query/walk.ts';
import { holes, name, type Sql, select, sql, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { dimensionSql, type FieldReader } from '../dimensions.ts';
import { addsUp, type Scan } from '../logical/scan.ts';
import { column } from '../rows/joins.ts';
import { Rows, unruled } from '../rows/rows.ts';
import { ViewRows } from '../rows/view-rows.ts';
import { aggregateParts, callsOverParts } from './aggregate.ts';
import { scanRaw } from './scan.ts';
import type { Stream } from './stream.ts';

/** With fewer base rows for each combination of parents, grouping twice was measured to cost more than it saves. */
const LEAST_ROWS_PER_GROUP = 100;

/** Adds the base up by its join columns before joining, where the dimensions all come from a few small parents. */
export function scanWithEarlyTotals(what: Scan, context: Context): Stream | undefined {
  const base = context.table(what.base);
  const joins = parentsGroupedBy(what, context);
  const keys = joins?.flatMap(({ by }) => by.map((each) => storedColumn(each, base)));
  if (!joins || !keys?.every((key) => key !== undefined) || !pays(base, joins, context)) return undefined;
  if (!addsUp(what) || context.grant.anyOf.length > 1) return undefined;

  const view = new ViewRows(what.base, [], undefined, context);
  const own = scanRaw({ ...what, dimensions: [] }, context, view);
  // A filter, rule or measure that reads a parent needs the join first.
  if (view.rows.joins.base.list.clauses.length > 0) return undefined;
  const names = [...new Set(keys)];
  const groups = names.map((key) => column(view.rows.joins.base, key));
  const { from, where, values } = aggregateParts({ ...own, groups }, context);
  const parts = values.map((_, index) => `_part${index}`);
  const columns = [...groups, ...values.map((value, index) => sql`${value} as ${text(`_part${index}`)}`)];
  const source = sql`(${select({ columns, from, where, groupBy: groups })})`;

  const rows = new Rows({ ...unruled(base), joins: base.joins, source, versions: undefined }, context);
  const totals = rows.joins.base;
  const read: FieldReader = (field) => {
    const { expression, type } = certain(context.dimension(field).byBase.get(what.base), field);
    return { sql: rows.values.seen(totals, expression), type };
  };
  const outerGroups = what.dimensions.map((dimension) => dimensionSql(dimension, read, context));
  const calls = callsOverParts(
    own.calls,
    parts.map((part): Sql => name(totals.alias, part)),
  );
  return { ...rows.relation(), groups: outerGroups, calls };
}

/** The base's joins that the dimensions go through, or nothing if one of them reads the base itself. */
function parentsGroupedBy({ base, dimensions }: Scan, context: Context): Join[] | undefined {
  const references = dimensions
    .flatMap(leavesOf)
    .flatMap((leaf) => holes(context.dimension(leaf.name).byBase.get(base)?.expression ?? []));
  const joins = references.map((each) =>
    each.kind === 'field' ? context.table(base).joins.get(each.path[0] ?? '') : undefined,
  );
  const arePlain = joins.every((join): join is Join => join !== undefined && !join.asOf && !join.between);
  return arePlain && joins.length > 0 ? [...new Set(joins)] : undefined;
}

function storedColumn([only, ...rest]: RowExpression, table: Table): string | undefined {
  const isOwnField = rest.length === 0 && typeof only === 'object' && only.kind === 'field' && only.path.length === 0;
  return isOwnField && table.dimensions.get(only.name)?.definition.kind === 'column' ? only.name : undefined;
}

function pays(base: Table, joins: readonly Join[], context: Context): boolean {
  const sizes = joins.map(({ parent }) => context.table(parent).estimatedRows || Number.POSITIVE_INFINITY);
  return sizes.reduce((product, size) => product * size, LEAST_ROWS_PER_GROUP) <= (base.estimatedRows ?? 0);
}
