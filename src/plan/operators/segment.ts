import { certain } from '../../query/collections.ts';
import type { Dimension, Keep } from '../../query/query.ts';
import { dimensionKey } from '../../query/walk.ts';
import { type Sql, sql, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { keptDimension, keptNullFlag } from '../logical/segments.ts';
import { type Stream, Subquery } from './stream.ts';

/** The values that a segment has chosen among. */
export interface Candidates {
  /** A WITH query with one row for each candidate: c0 is its value, and c1 whether it is kept. */
  readonly relation: Sql;
  /** Whether a value that is not among them is kept, as a customer with no orders is by `order_count < 2`. */
  readonly keepsAbsent: Sql;
}

export interface Segmenting {
  readonly keeps: readonly Keep[];
  /** What the stream's groups are, and what they are to be. */
  readonly from: readonly Dimension[];
  readonly to: readonly Dimension[];
}

/** Drops the rows of the values that are not kept, or puts them in one group. It comes before anything is aggregated. */
export function segment(
  given: Stream,
  { keeps, from: scanned, to }: Segmenting,
  candidates: ReadonlyMap<Keep, Candidates>,
  context: Context,
): Stream {
  if (keeps.length === 0) return given;
  const stream = fenced(given, context);
  const groups = new Map(scanned.map((each, index) => [dimensionKey(each), certain(stream.groups[index], 'a group')]));
  const regrouped = new Map(groups);
  const where = [...stream.where];
  let { from } = stream;
  for (const keep of keeps) {
    const value = certain(groups.get(keep.field), keep.field);
    const { joined, keepsValue, keepsNull } = lookUp(value, keep, certain(candidates.get(keep), 'a segment'), context);
    from = sql`${from}${joined}`;
    if (keep.other === undefined) {
      where.push(sql`case when (${value}) is null then ${keepsNull} else ${keepsValue} end`);
      continue;
    }
    regrouped.set(dimensionKey(keptDimension(keep)), sql`case when ${keepsValue} then ${value} end`);
    regrouped.set(dimensionKey(keptNullFlag(keep)), sql`((${value}) is null and ${keepsNull})`);
  }
  const shown = to.map((each) => certain(regrouped.get(dimensionKey(each)), 'a group'));
  // An empty identity only steers Postgres to hash a distinct count. It takes the rest for many groups, and would sort twice.
  const isSteered = stream.identity?.length === 0 && keeps.some(({ other }) => other !== undefined);
  return {
    ...stream,
    from,
    where,
    groups: shown,
    identity: isSteered ? undefined : stream.identity,
    wholeGroups: undefined,
  };
}

/** A list this short is quicker to search than a hash table, and can be searched by parallel workers. */
const SHORT_LIST = 20;

/** Null equals nothing, so it is looked up apart, once. */
function lookUp(
  value: Sql,
  { top }: Keep,
  { relation, keepsAbsent }: Candidates,
  context: Context,
): { joined: Sql; keepsValue: Sql; keepsNull: Sql } {
  const keepsNull = sql`coalesce((select c1 from ${relation} where c0 is null), ${keepsAbsent})`;
  if (top && top.count <= SHORT_LIST) {
    return { joined: text(''), keepsValue: sql`(${value}) = any(array(select c0 from ${relation}))`, keepsNull };
  }
  const alias = text(context.alias('kept'));
  const joined = sql`\nleft join ${relation} as ${alias} on ${alias}.c0 = (${value})`;
  return { joined, keepsValue: sql`coalesce(${alias}.c1, ${keepsAbsent})`, keepsNull };
}

/**
 * Keeps further conditions from being tested before the row rules. A dimension that can fail (`1 / x`) could otherwise
 * do so on a hidden row, and the error would reveal that row.
 */
export function fenced(stream: Stream, context: Context): Stream {
  const { anyOf, allOf } = context.grant;
  if ([...anyOf, ...allOf].every(({ rules }) => rules.size === 0)) return stream;
  const subquery = new Subquery('visible', context);
  const groups = stream.groups.map(subquery.column);
  const identity = stream.identity?.map(subquery.column);
  const calls = stream.calls.map((call) => subquery.call(call));
  const from = subquery.from({ from: stream.from, where: stream.where, offset: text('0') });
  return { from, where: [], groups, calls, identity, repeats: stream.repeats };
}

/** Whether a group is the one that the segment made of the rest. */
export function isRest(keep: Keep, group: (dimension: Dimension) => Sql): Sql {
  return sql`((${group(keptDimension(keep))}) is null and not ${group(keptNullFlag(keep))})`;
}
