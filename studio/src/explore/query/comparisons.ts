import { type Calendar, isNumber, isTimeDimension, measureOf, type View } from '../../api/catalog.ts';
import { sentenceCase } from '../../results/format.ts';
import { ownGrainOf } from '../../results/periods.ts';
import { argumentsOf, dimensionsOf, labelOf, measuresOf } from './columns.ts';
import type { Explored, Filter, Picked } from './exploration.ts';

export interface Comparison {
  readonly name: string;
  readonly label: string;
  /** Without one, it is the share of the total. */
  readonly ago?: { readonly count: number; readonly unit: string };
  /** The grains, above a day, that this shift maps onto whole periods. */
  readonly grains?: readonly string[];
  /** What takes its place by week, since a year or a quarter is no whole number of weeks. */
  readonly byWeek?: string;
}

const QUARTERS = ['MONTH', 'QUARTER', 'FISCAL_QUARTER'];
const DAY_OR_LESS = ['MINUTE', 'HOUR', 'DAY'];

const one = (unit: string): Comparison['ago'] => ({ count: 1, unit });

const BUILT_IN: readonly Comparison[] = [
  { name: 'day', label: 'A day earlier', ago: one('DAY') },
  { name: 'week', label: 'A week earlier', ago: one('WEEK'), grains: ['WEEK'] },
  { name: 'month', label: 'A month earlier', ago: one('MONTH'), grains: ['MONTH'] },
  { name: 'quarter', label: 'A quarter earlier', ago: one('QUARTER'), grains: QUARTERS, byWeek: '13 weeks' },
  {
    name: 'year',
    label: 'A year earlier',
    ago: one('YEAR'),
    grains: [...QUARTERS, 'YEAR', 'FISCAL_YEAR'],
    byWeek: '52 weeks',
  },
  { name: '13 weeks', label: '13 weeks earlier', ago: { count: 13, unit: 'WEEK' }, grains: ['WEEK'] },
  { name: '52 weeks', label: '52 weeks earlier', ago: { count: 52, unit: 'WEEK' }, grains: ['WEEK'] },
  { name: 'iso_year', label: 'An ISO year earlier', ago: one('ISO_YEAR'), grains: ['WEEK', 'ISO_YEAR'] },
];

export function comparisonsOf({ grains }: Calendar): Comparison[] {
  const own = grains.map(({ name, label }) => ({
    name: name.toLowerCase(),
    label: `One ${label.toLowerCase()} earlier`,
    ago: one(name),
    grains: [name, 'WEEK', ...grains.flatMap((finer) => (finer.within.includes(name) ? finer.name : []))],
  }));
  return [...BUILT_IN, ...own, { name: 'share', label: 'Share of total' }];
}

export function labelOfGrain(grain: string, calendar: Calendar): string {
  return ownGrainOf(grain, calendar)?.label ?? sentenceCase(grain).replace('Iso', 'ISO');
}

function hasTimeRange({ exploration: { filters, trail = [] }, view }: Explored): boolean {
  const mayBound = (filter: Filter): boolean =>
    'operator' in filter
      ? ['during', 'between'].includes(filter.operator) && isTimeDimension(view, filter.field)
      : 'written' in filter;
  return filters.some(mayBound) || trail.some(({ from }) => from.grain);
}

/** Arguments that already move a measure in time, or set it against another. */
const COMPARING = ['ago', 'atStartOf', 'ignoring', 'as'];

function takes({ ago }: Comparison, picked: Picked, view: View): boolean {
  if (argumentsOf({ ...picked, where: undefined })) return false;
  const field = measureOf(view, picked.name);
  if (!field) return ago !== undefined;
  if (!isNumber(field.type) || field.fixedArguments.some((name) => COMPARING.includes(name))) return false;
  return ago !== undefined || field.additivity !== 'NONE';
}

/** Why a comparison cannot be shown for this query, if it cannot. */
export function obstacleTo(comparison: Comparison, explored: Explored): string | undefined {
  const { view, calendar } = explored;
  const { ago, grains = [], byWeek } = comparison;
  const dimensions = dimensionsOf(explored);
  if (!measuresOf(explored).some((picked) => takes(comparison, picked, view))) {
    return ago ? 'None of the measures can be moved in time.' : 'Only sums and counts have a share.';
  }
  if (!ago) return dimensions.length > 0 ? undefined : 'It needs a dimension.';
  const times = dimensions.filter(({ name, part }) => isTimeDimension(view, name) && !part);
  if (times.length === 0) return hasTimeRange(explored) ? undefined : 'It needs a time grain or a date range.';
  const fitting = [...DAY_OR_LESS, ...grains, ...(byWeek ? ['WEEK'] : [])];
  const unfit = times.find(({ grain }) => !grain || !fitting.includes(grain));
  if (!unfit) return undefined;
  if (!unfit.grain) return `${labelOf(unfit, explored)} needs a grain.`;
  return `It is no whole number of periods by ${labelOfGrain(unfit.grain, calendar).toLowerCase()}.`;
}

export interface Compared {
  readonly comparison?: Comparison;
  readonly measures: readonly Picked[];
  /** Whatever is not shown as the user chose it, and why. */
  readonly notes: readonly string[];
}

/** What becomes of the chosen comparison. It stays chosen while the query does not allow it, and so comes back. */
export function comparedIn(explored: Explored): Compared {
  const all = comparisonsOf(explored.calendar);
  const chosen = all.find(({ name }) => name === explored.exploration.compare);
  const picked = measuresOf(explored);
  if (!chosen || picked.length === 0) return { measures: [], notes: [] };
  const obstacle = obstacleTo(chosen, explored);
  if (obstacle) return { measures: [], notes: [`“${chosen.label}” is not shown. ${obstacle}`] };
  const isByWeek = dimensionsOf(explored).some(({ grain }) => grain === 'WEEK');
  const weekly = isByWeek ? all.find(({ name }) => name === chosen.byWeek) : undefined;
  const measures = picked.filter((each) => takes(chosen, each, explored.view));
  const left = picked.filter((each) => !measures.includes(each) && each.as !== 'RANK');
  const why = chosen.ago ? 'Only plain numbers are compared.' : 'Only sums and counts have a share.';
  const notes = [
    ...(weekly ? [`Weeks are compared with ${weekly.label}, so that their days match.`] : []),
    ...(left.length > 0
      ? [`“${chosen.label}” is not shown for ${left.map((each) => labelOf(each, explored)).join(', ')}. ${why}`]
      : []),
  ];
  return { comparison: weekly ?? chosen, measures, notes };
}
