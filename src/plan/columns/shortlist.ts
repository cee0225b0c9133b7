// A branch's shortlist in the terms of a copy's groups and totals.
import type { Dimension } from '../../query/query.ts';
import { dimensionKey } from '../../query/walk.ts';
import { parameter } from '../../sql/tree.ts';
import { isZeroOverNoRows } from '../aggregates.ts';
import type { Aggregate, Scan } from '../logical/scan.ts';
import type { First, Shortlist } from '../logical/shortlist.ts';
import type { ColumnScan, Leading } from './column-scan.ts';
import { COMPARISONS } from './conditions.ts';
import type { CopiedExpressions } from './expressions.ts';
import type { TakenCall } from './totals.ts';

export type Narrowing = Pick<ColumnScan, 'having' | 'leading' | 'contest'>;

export const ALL_GROUPS: Narrowing = { having: [], leading: undefined, contest: undefined };

/** The copy must have one group for each of the scan's dimensions, and take all its aggregates. */
export function narrowingOf(
  { dimensions, aggregates, regrouped, shortlist }: Scan & { readonly shortlist?: Shortlist },
  taken: readonly TakenCall[],
  copied: CopiedExpressions,
): Narrowing {
  if (!shortlist || regrouped) return ALL_GROUPS;
  const groupOf = (dimension: Dimension): number => dimensions.map(dimensionKey).indexOf(dimensionKey(dimension));
  function totalOf(aggregate: Aggregate): number | undefined {
    const index = aggregates.indexOf(aggregate);
    return taken[index]?.totals.length === 1 ? taken.slice(0, index).flatMap(({ totals }) => totals).length : undefined;
  }
  function leadingOf({ by, descending, count, per }: First): Leading | undefined {
    const rest = { descending, count, per: per.map(groupOf) };
    if (!('aggregation' in by)) return { by: { group: groupOf(by) }, ...rest };
    const [total, { aggregation }] = [totalOf(by), by];
    const isNullZero = aggregation.kind === 'call' && isZeroOverNoRows(aggregation.call.name);
    return total === undefined ? undefined : { by: { total, isNullZero }, ...rest };
  }

  const having = shortlist.having.flatMap(({ aggregate, operator, value }) => {
    const total = totalOf(aggregate);
    if (total === undefined) return [];
    return { total, operator: COMPARISONS[operator], operands: copied.operands(parameter(value, 'numeric')) };
  });
  const first = having.length === shortlist.having.length ? shortlist.first : undefined;
  return { having, leading: first && leadingOf(first), contest: first?.hasRivals ? first : undefined };
}
