// Writes the groups of a query with all their aggregates and ranks, including the queries that are nested in it: the
// finer levels of `over`, and the selections of `keep`.
import { certain } from '../query/collections.ts';
import { dimensionKey } from '../query/walk.ts';
import { type Sql, sql, text } from '../sql/tree.ts';
import type { Context } from './context.ts';
import type { GroupReader, Rank } from './formulas.ts';
import type { Level } from './levels.ts';
import { type Branch, type Groups, rowsScan } from './logical/branches.ts';
import { type Aggregate, SPLIT_OF_SORT } from './logical/scan.ts';
import { closed, type Grouped } from './operators/aggregate.ts';
import { answerBranches, type Scanned, type Sources } from './operators/branches.ts';
import { fillPeriods } from './operators/fill.ts';
import { type Answered, attach, merge } from './operators/merge.ts';
import { partition } from './operators/pick.ts';
import { combiningCall, type Stream } from './operators/stream.ts';
import { takeCall } from './operators/take.ts';

export interface GroupValues {
  readonly grouped: Grouped;
  /** Those that come first in `grouped.values`. The ranks follow. */
  readonly aggregates: readonly Aggregate[];
  /** Reads `grouped`, or other groups and values that are laid out alike. */
  readerOf(layout: Pick<Grouped, 'groups' | 'values'>): GroupReader;
}

/** The branches that read tables, at every level. */
export function scanningBranches({ branches }: Groups): Branch[] {
  return branches.flatMap((branch) => (branch.level ? scanningBranches(branch.level.groups) : branch));
}

function makingBranches({ branches }: Groups): Branch[] {
  return branches
    .filter(({ makesRows }) => makesRows)
    .flatMap((each) => (each.level ? makingBranches(each.level.groups) : each));
}

/** A finer level is given the `making` of the query around it. */
export function groupValues(groups: Groups, given: Sources | Scanned, context: Context): GroupValues {
  const sources = { making: makingBranches(groups), ...given };
  const { grouped, aggregates } = merged(groups, sources, context);
  // The rest's name is put in by a select of its own, since GROUP BY could not tell it from the dimension.
  const unranked = groups.placer.gathering.length > 0 ? closed(grouped, 'groups', context) : grouped;
  const keys = groups.placer.dimensions.map(dimensionKey);
  const readerOf: GroupValues['readerOf'] = ({ groups: dimensions, values }) => ({
    group: (dimension) => certain(dimensions[keys.indexOf(dimensionKey(dimension))], 'a group'),
    aggregate: ({ id }) => certain(values[aggregates.findIndex((each) => each.id === id)], 'a value'),
    rank: (rank) => certain(values[aggregates.length + groups.ranks.indexOf(rank)], 'a rank'),
  });
  // Each rank gets a select of its own, so that `having` tests it and does not change it.
  const withRank = (given: Grouped, { of, per }: Rank): Grouped => {
    const rows = given.aggregated ? closed(given, 'groups', context) : given;
    const found = readerOf(rows);
    const rank = sql`rank() over (${partition(per.map(found.group))} order by ${of.value(found)} desc nulls last)`;
    return closed({ ...rows, values: [...rows.values, rank] }, 'ranked', context);
  };
  return { grouped: groups.ranks.reduce(withRank, unranked), aggregates, readerOf };
}

function merged({ query, placer, branches }: Groups, sources: Sources, context: Context): Answered {
  const { dimensions, filters } = placer;
  const streams = new Map(sources.streams);
  for (const branch of branches)
    if (branch.level) streams.set(branch, finerRows(branch, branch.level, sources, context));
  const sides = answerBranches(branches, filters, { ...sources, streams }, context);
  let answer = merge(
    sides.filter((_, index) => branches[index]?.makesRows),
    context,
  );
  if (query.fill) answer = fillPeriods(answer, dimensions, filters, context);
  for (const [index, side] of sides.entries()) {
    const branch = certain(branches[index], 'a branch');
    if (!branch.makesRows) answer = attach(answer, dimensions, side, branch.dimensions, context);
  }
  return answer;
}

/** The groups of a finer level, as the rows that its branch aggregates. */
function finerRows(branch: Branch, { groups, measures, finer }: Level, sources: Sources, context: Context): Stream {
  const { grouped, readerOf } = groupValues(groups, sources, context);
  const values = [...grouped.values, ...measures.map(({ value }) => value(readerOf(grouped)))];
  // A window also asks its rows for their first and last period.
  const rows = closed({ ...grouped, values }, 'finer', context, branch.window !== undefined);
  const found = readerOf(rows);
  const sortOf = (field: string): Sql[] => {
    const sort = groups.sorts.get(field);
    return sort ? [found.aggregate(sort)] : [];
  };
  const order = finer.flatMap((each) => [...sortOf(dimensionKey(each)), found.group(each)]);
  const calls = branch.aggregates.map(({ aggregation, type: given }) => {
    const type = certain(given, 'a type');
    if (aggregation.kind === 'take') {
      const value = certain(rows.values[grouped.values.length + aggregation.measure], 'a value');
      return takeCall(aggregation.take, value, order, type);
    }
    const [least = sql`null::${text(type.sql)}`] = aggregation.kind === 'sort' ? sortOf(aggregation.field) : [];
    return combiningCall(SPLIT_OF_SORT, [least]);
  });
  return { from: rows.from, where: [], groups: rowsScan(branch, context).dimensions.map(found.group), calls };
}
