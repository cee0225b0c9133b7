import type { Grain, Span } from '../../../src/query/query.ts';
import { isTimeDimension, type View } from '../api/catalog.ts';
import { type Compare, dimensionsOf, type Exploration } from './exploration.ts';

interface Comparison {
  readonly label: string;
  readonly ago?: Span;
  /** The grains, above a day, that this shift maps onto whole periods. */
  readonly grains?: readonly Grain[];
}

const QUARTERS: readonly Grain[] = ['MONTH', 'QUARTER', 'FISCAL_QUARTER'];

export const COMPARISONS: Readonly<Record<Compare, Comparison>> = {
  day: { label: 'A day earlier', ago: { count: 1, unit: 'DAY' } },
  week: { label: 'A week earlier', ago: { count: 1, unit: 'WEEK' }, grains: ['WEEK'] },
  month: { label: 'A month earlier', ago: { count: 1, unit: 'MONTH' }, grains: ['MONTH'] },
  quarter: { label: 'A quarter earlier', ago: { count: 1, unit: 'QUARTER' }, grains: QUARTERS },
  year: { label: 'A year earlier', ago: { count: 1, unit: 'YEAR' }, grains: [...QUARTERS, 'YEAR', 'FISCAL_YEAR'] },
  '52 weeks': { label: '52 weeks earlier', ago: { count: 52, unit: 'WEEK' }, grains: ['WEEK'] },
  share: { label: 'Share of total' },
};

const DAY_OR_LESS: readonly Grain[] = ['MINUTE', 'HOUR', 'DAY'];

export function hasTimeRange({ filters }: Exploration, view: View): boolean {
  return filters.some(
    ({ field, operator }) => (operator === 'during' || operator === 'between') && isTimeDimension(view, field),
  );
}

export function canCompare(compare: Compare, exploration: Exploration, view: View): boolean {
  const { ago, grains = [] } = COMPARISONS[compare];
  const dimensions = dimensionsOf(exploration, view);
  if (!ago) return dimensions.length > 0;
  const times = dimensions.filter(({ name }) => isTimeDimension(view, name));
  if (times.length === 0) return hasTimeRange(exploration, view);
  return times.every(({ grain }) => grain && [...DAY_OR_LESS, ...grains].includes(grain));
}

/** The chosen comparison, while the rest of the query allows it. */
export function activeComparison(exploration: Exploration, view: View): Compare | undefined {
  const { compare } = exploration;
  return compare && canCompare(compare, exploration, view) ? compare : undefined;
}

/** The names of the columns that a comparison adds beside a measure. */
export const earlierOf = (measure: string): string => `${measure}__earlier`;
export const changeOf = (measure: string): string => `${measure}__change`;
export const shareOf = (measure: string): string => `${measure}__share`;
