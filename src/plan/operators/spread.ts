import { certain } from '../../query/collections.ts';
import { midnightOf } from '../../query/periods.ts';
import { dimensionKey } from '../../query/walk.ts';
import { type Sql, sql, text } from '../../sql/tree.ts';
import { refusedIf } from '../calendars/refusals.ts';
import type { Context } from '../context.ts';
import { dimensionType } from '../dimensions.ts';
import { type Scan, SPLIT_OF_SORT } from '../logical/scan.ts';
import type { CalendarLimits } from '../logical/time-shifts.ts';
import { timeDimension, type Window } from '../logical/window.ts';
import { type Typed, timeAs, withinRange } from '../time-sql.ts';
import { aggregateParts, callsOverParts, canSplit, closed } from './aggregate.ts';
import { partition } from './pick.ts';
import { type Extent, periodDimension, startType } from './series.ts';
import { combiningCall, type Stream, Subquery } from './stream.ts';
import { clockType, stretches } from './stretches.ts';

/**
 * Repeats each row for every period towards which it counts. The stream's last group is the row's time, and the others
 * are the dimensions that are not the axis's; the result has a group for each of `dimensions`.
 */
export function spread(
  stream: Stream,
  { dimensions, aggregates }: Pick<Scan, 'dimensions' | 'aggregates'>,
  window: Window,
  extent: Extent,
  context: Context,
): Stream {
  const { axis, atom } = window;
  const { periodStarts, starts, ends, labels } = stretches(window, extent, context);
  const type = dimensionType(timeDimension(axis.field, atom), context);
  const own = withinLimits({ sql: certain(stream.groups.at(-1), 'the time'), type }, window.limits, context);
  const time = timeAs(own, clockType(window, context), context);
  // A binary search finds the first and last period of a row, where a join on the ranges would try them all.
  const reach = [sql`width_bucket(${time}, ${ends}) + 1`, sql`width_bucket(${time}, ${starts})`];
  const placed = { ...stream, groups: [...stream.groups.slice(0, -1), ...reach] };
  const rows = window.toDate && axis.grain && canSplit(placed) ? accumulate(placed, context) : placed;

  const subquery = new Subquery('spread', context);
  const { others, first, last } = placeOf(rows);
  const kept = others.map(subquery.column);
  const period = subquery.column(sql`generate_series(${first}, ${last})`);
  const groups = dimensions.map((dimension) => {
    if (!axis.grain || !axis.dimensions.includes(dimension)) return certain(kept.shift(), 'a group');
    const label = labels.get(dimension);
    if (label) return sql`${label.values}[${period}]`;
    const start = { sql: sql`${periodStarts}[${period}]`, type: startType(axis, axis.grain, context) };
    return periodDimension(dimension, axis, start, context);
  });
  const identity = rows.identity?.map(subquery.column);
  // A window counts January's rows towards March, so only the period can say where March is sorted.
  const calls = rows.calls.map((call, index) => {
    const { aggregation } = certain(aggregates[index], 'an aggregate');
    const sorted = dimensions.find((each) => aggregation.kind === 'sort' && dimensionKey(each) === aggregation.field);
    const sortValues = sorted && labels.get(sorted)?.sortValues;
    return sortValues ? combiningCall(SPLIT_OF_SORT, [sql`${sortValues}[${period}]`]) : subquery.call(call);
  });
  return { ...rows, from: subquery.from({ from: rows.from, where: rows.where }), where: [], groups, identity, calls };
}

/** The time, or an error if it lies where the window would need periods that its calendar lacks. */
function withinLimits(time: Typed, { first, end }: CalendarLimits, context: Context): Typed {
  if (!first && !end) return time;
  const range = {
    start: first ? { wall: midnightOf(first) } : undefined,
    end: end ? { wall: midnightOf(end) } : undefined,
  };
  const isOutside = sql`not (${withinRange(time, range, context)})`;
  const check = refusedIf(isOutside, 'baseview: outside the calendar', sql`(${time.sql} is null)`);
  return { ...time, sql: sql`(case when ${check} then ${time.sql} end)` };
}

function placeOf({ groups }: Pick<Stream, 'groups'>): { others: Sql[]; first: Sql; last: Sql } {
  return { others: groups.slice(0, -2), first: certain(groups.at(-2), 'first'), last: certain(groups.at(-1), 'last') };
}

/** Turns pieces into running totals that each hold until the next one, so that every period gets one row and not all. */
function accumulate(stream: Stream, context: Context): Stream {
  const pieces = closed(aggregateParts(stream, context), 'pieces', context);
  const { others, first, last } = placeOf(pieces);
  const run = sql`over (${partition([...others, last])} order by ${first})`;
  const combiners = stream.calls.flatMap(({ split }) => split?.combiners ?? []);
  const subquery = new Subquery('running', context);
  const groups = [...others, first, sql`least(lead(${first}) ${run} - 1, ${last})`].map(subquery.column);
  const totals = pieces.values.map((part, index) =>
    subquery.column(sql`${text(combiners[index] ?? '')}(${part}) ${run}`),
  );
  return { from: subquery.from({ from: pieces.from }), where: [], groups, calls: callsOverParts(stream.calls, totals) };
}
