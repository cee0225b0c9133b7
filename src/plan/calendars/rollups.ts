import { isOwnGrain } from '../../query/periods.ts';
import type { Grain, Where } from '../../query/query.ts';
import { subfilters, testsIn } from '../../query/walk.ts';
import type { Context } from '../context.ts';
import { boundedField, rangeOf } from '../logical/axis.ts';
import { mayUseGrain } from './own-grains.ts';

/**
 * A rollup by an own grain holds all the rows outside its calendar in the period null, together with those that have no
 * time. A filter on the time could keep some of them, unless it lies between two of the calendar's periods.
 */
export function whyOwnPeriodsFail(
  time: { readonly field: string; readonly grain: Grain } | undefined,
  filters: readonly Where[],
  context: Context,
): string | undefined {
  if (!time || !isOwnGrain(time.grain)) return undefined;
  if (!mayUseGrain(time.grain, context)) return "the caller's profile hides some of its calendar";
  const bounds = (side: 'start' | 'end', filter: Where): boolean => {
    if (filter.kind === 'and') return subfilters(filter).some((each) => bounds(side, each));
    if (filter.kind === 'or') return subfilters(filter).every((each) => bounds(side, each));
    return boundedField(filter, context) === time.field && rangeOf(filter, context)?.[side] !== undefined;
  };
  const isExact = (filter: Where): boolean =>
    !testsIn(filter).some(({ subject }) => subject.kind === 'field' && subject.name === time.field) ||
    (bounds('start', filter) && bounds('end', filter));
  return filters.every(isExact) ? undefined : `the filter on ${time.field} can keep days outside its calendar`;
}
