import type { AggregateCall, Path } from '../../bind/generation.ts';
import { certain } from '../../query/collections.ts';
import type { DataType } from '../../query/data-type.ts';
import type { Dimension, DimensionAggregate, Take, Where } from '../../query/query.ts';
import { testsIn } from '../../query/walk.ts';
import { type Split, splitOf } from '../aggregates.ts';
import type { Context } from '../context.ts';
import { stepsOfDimension } from './steps.ts';

export type Aggregation =
  /** The model's own call. `homePath` starts at the scan's base. */
  | { readonly kind: 'call'; readonly call: AggregateCall; readonly homePath: Path }
  /** The SQL port's aggregate over dimensions. */
  | { readonly kind: 'printed'; readonly call: DimensionAggregate; readonly homePath: Path }
  /** What `over` takes of one of a finer level's measures, or how many groups that has. It is never part of a scan of tables. */
  | { readonly kind: 'take'; readonly take: Take | 'COUNT'; readonly measure: number }
  /** The least `sort_by` value of a dimension. */
  | { readonly kind: 'sort'; readonly field: string };

/** One value for each group. */
export interface Aggregate {
  /** Equal in one query for aggregates that give the same values. */
  readonly id: string;
  readonly aggregation: Aggregation;
  /** A measure's own filters, which remove no group. */
  readonly where: readonly Where[];
  readonly type: DataType | undefined;
}

/** One reading of a base: its visible rows, filtered and grouped. */
export interface Scan {
  readonly base: string;
  readonly dimensions: readonly Dimension[];
  /** All must hold, as must the view's own filter. */
  readonly filters: readonly Where[];
  /** The `has_many` steps that are joined, and so repeat base rows. Filters test other steps with EXISTS. */
  readonly steps: readonly Path[];
  /** The home whose rows must be made to count once in each group, if they could be repeated. */
  readonly once: Path | undefined;
  readonly aggregates: readonly Aggregate[];
  /** Its groups will be added up into larger ones, so a rollup's finished distinct count or median cannot serve it. */
  readonly regrouped?: boolean;
  /** The fields, besides times, whose groups will be added together so. */
  readonly mergedFields?: readonly string[];
  /** Its groups are the answer's own, and `having` will test them. */
  readonly hasHaving?: boolean;
}

export const SPLIT_OF_SORT: Split = { combiners: ['min'], finish: ([least]) => certain(least, 'a part') };

export function splitOfAggregate({ aggregation }: Aggregate): Split | undefined {
  if (aggregation.kind === 'sort') return SPLIT_OF_SORT;
  return aggregation.kind === 'call' ? splitOf(aggregation.call) : undefined;
}

/** Equal for aggregates that compute the same thing from a base's rows, whichever query or rollup they belong to. */
export function aggregateKey({ aggregation, where }: Aggregate): string {
  const what = aggregation.kind === 'call' ? [aggregation.call.id, aggregation.homePath] : aggregation;
  return JSON.stringify([what, where]);
}

/** Whether the scan can be aggregated in pieces that are combined afterwards. */
export function addsUp({ once, steps, aggregates }: Scan): boolean {
  return !once && steps.length === 0 && aggregates.every(splitOfAggregate);
}

/** A guess from the filter's form alone: it names what to leave out, so it likely keeps most rows. */
export function keepsMost(filter: Where): boolean {
  if (filter.kind === 'test') return filter.test.operator === 'ne' || filter.test.operator === 'notIn';
  return filter.kind === 'none' || filter.kind === 'not';
}

/** Whether the filter reads only a base row and its parents, and no `has_many` child. */
export function readsOneRow(base: string, filter: Where, context: Context): boolean {
  return testsIn(filter).every(({ subject }) => stepsOfDimension(base, subject, context).length === 0);
}
