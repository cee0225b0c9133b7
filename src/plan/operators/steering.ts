// Rewrites that change no answer, and lead Postgres to a faster plan than it finds alone.

import { fieldsIn } from '../../query/walk.ts';
import { holes, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import type { Aggregate, Scan } from '../logical/scan.ts';
import { fieldReferences } from '../logical/steps.ts';
import { storedColumn } from '../rows/joins.ts';
import { canSplit } from './aggregate.ts';
import { type Stream, Subquery } from './stream.ts';

/** With fewer rows for each parent, removing repeats first was measured to cost more than it saves. */
const LEAST_ROWS_PER_PARENT = 4;

export function steered(stream: Stream, what: Scan, context: Context): Stream {
  const byPeriod = what.dimensions.some(({ kind }) => kind === 'grain' || kind === 'part');
  if (byPeriod || groupsByKeyAndParent(what, context))
    return canSplit(stream) ? withHiddenStatistics(stream, context) : stream;
  const countsParents =
    what.aggregates.length > 0 && what.aggregates.every((each) => countsFewParents(each, what, context));
  // Postgres sorts every row for a distinct count, on one core, but hashes a GROUP BY in parallel.
  return countsParents && !stream.identity ? { ...stream, identity: [], repeats: 'many' } : stream;
}

/** Whether the groups are by the base's reference to a parent, and also by something of that parent. */
function groupsByKeyAndParent({ base, dimensions }: Scan, context: Context): boolean {
  const table = context.table(base);
  const grouped = dimensions.flatMap(fieldsIn).map((field) => context.expressionOf(field, base));
  const columns = grouped.flatMap((each) => storedColumn(each, table) ?? []);
  return grouped
    .flatMap(fieldReferences)
    .flatMap(({ path }) => table.joins.get(path[0] ?? '')?.by ?? [])
    .some((by) => columns.includes(storedColumn(by, table) ?? ''));
}

/**
 * Postgres expects as many months as timestamps, and each customer in every country, and so sorts where it should hash.
 * OFFSET 0 hides what the groups are made of.
 */
function withHiddenStatistics(stream: Stream, context: Context): Stream {
  const subquery = new Subquery('ungrouped', context);
  const groups = stream.groups.map(subquery.column);
  const calls = stream.calls.map((call) => subquery.call(call));
  return {
    from: subquery.from({ from: stream.from, where: stream.where, offset: text('0') }),
    where: [],
    groups,
    calls,
  };
}

/** Whether it is `count(distinct …)` of the column by which its home joins a much smaller table. */
function countsFewParents({ aggregation }: Aggregate, { base }: Scan, context: Context): boolean {
  if (aggregation.kind !== 'call') return false;
  const { name, distinct, filter = [], pick, home, arguments: counted } = aggregation.call;
  if (name !== 'count' || !distinct || pick || holes(filter).length > 0) return false;
  const table = context.table(home);
  const column = storedColumn(counted, table);
  const join = [...table.joins.values()].find(
    ({ by }) => by.length === 1 && by.some((each) => storedColumn(each, table) === column),
  );
  const parents = column !== undefined && join && context.table(join.parent).estimatedRows;
  return !!parents && parents * LEAST_ROWS_PER_PARENT <= (context.table(base).estimatedRows ?? 0);
}
