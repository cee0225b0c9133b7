import type { Comparison, Grain, Span } from '../../../src/query/query.ts';
import { type Field, isNumber, isTimeDimension, measureOf, type View } from '../api/catalog.ts';
import { activeComparison, COMPARISONS, changeOf, earlierOf, hasTimeRange, shareOf } from './comparisons.ts';
import { dimensionsOf, type Exploration, measuresOf } from './exploration.ts';
import { type Condition, conditionOf } from './filters.ts';

export const DEFAULT_LIMIT = 10_000;

export interface Selection {
  readonly name: string;
  readonly alias?: string;
  readonly grain?: Grain;
  readonly ago?: Span;
  readonly ignoring?: readonly string[];
  readonly as?: Comparison;
}

export interface Sorting {
  readonly alias: string;
  readonly direction: 'ASC' | 'DESC';
}

/** The arguments of the API's `query` field. */
export interface QueryArguments {
  readonly view: string;
  readonly fields: readonly Selection[];
  readonly where?: Condition;
  readonly having?: Condition;
  readonly orderBy: readonly Sorting[];
  readonly fill?: boolean;
  readonly limit: number;
}

/** An exploration in the API's terms. */
export interface Question {
  readonly query: QueryArguments;
  /** The columns to total. With no dimension there are none, as the one row is the total. */
  readonly totalled: readonly string[];
  /** The dimension to give subtotals for, if any. */
  readonly subtotalsBy: readonly string[];
}

export const aliasOf = ({ name, alias }: Selection): string => alias ?? name;

function measureColumns({ name, type, fixedArguments }: Field, exploration: Exploration, view: View): Selection[] {
  const compare = activeComparison(exploration, view);
  if (!compare || fixedArguments.length > 0 || !isNumber(type)) return [{ name }];
  const { ago } = COMPARISONS[compare];
  const ignoring = dimensionsOf(exploration, view).map(aliasOf);
  if (!ago) return [{ name }, { name, alias: shareOf(name), ignoring, as: 'SHARE' }];
  return [{ name }, { name, alias: earlierOf(name), ago }, { name, alias: changeOf(name), ago, as: 'PERCENT_CHANGE' }];
}

/** The user's choice; or else in time order if there is a time, and largest first if not. */
function sortingOf({ sort }: Exploration, view: View, dimensions: Selection[], measures: Selection[]): Sorting[] {
  if (sort && [...dimensions, ...measures].some((column) => aliasOf(column) === sort.column)) {
    return [{ alias: sort.column, direction: sort.descending ? 'DESC' : 'ASC' }];
  }
  const time = dimensions.find(({ name }) => isTimeDimension(view, name));
  if (time) return [{ alias: time.name, direction: 'ASC' }];
  return dimensions[0] && measures[0] ? [{ alias: measures[0].name, direction: 'DESC' }] : [];
}

const WINDOWS = ['ago', 'rolling', 'toDate'];

/** All of time has no "year earlier", so a measure with a window has a total only over a range of dates. */
function hasTotal({ name, ago }: Selection, exploration: Exploration, view: View): boolean {
  const windowed = ago || measureOf(view, name)?.fixedArguments.some((argument) => WINDOWS.includes(argument));
  return !windowed || hasTimeRange(exploration, view);
}

export function canSubtotal(exploration: Exploration, view: View): boolean {
  return dimensionsOf(exploration, view).length > 1 && measuresOf(exploration, view).length > 0;
}

export function questionOf(exploration: Exploration, view: View): Question {
  const dimensions = dimensionsOf(exploration, view);
  const measures = measuresOf(exploration, view).flatMap((measure) => measureColumns(measure, exploration, view));
  const subtotalsBy =
    exploration.subtotals && canSubtotal(exploration, view) ? dimensions.slice(0, 1).map(aliasOf) : [];
  const sorting = sortingOf(exploration, view, dimensions, measures);
  // A subtotal follows its rows, so they must be together.
  const grouping = subtotalsBy
    .filter((alias) => alias !== sorting[0]?.alias)
    .map((alias): Sorting => ({ alias, direction: 'ASC' }));
  const onMeasures = exploration.filters.filter(({ field }) => measureOf(view, field));
  const onDimensions = exploration.filters.filter(({ field }) => !measureOf(view, field));
  return {
    query: {
      view: view.name,
      fields: [...dimensions, ...measures],
      where: conditionOf(onDimensions, view),
      having: conditionOf(onMeasures, view),
      orderBy: [...grouping, ...sorting],
      fill: (exploration.fill && dimensions.some(({ grain }) => grain)) || undefined,
      limit: exploration.limit ?? DEFAULT_LIMIT,
    },
    totalled:
      dimensions.length > 0 ? measures.filter((measure) => hasTotal(measure, exploration, view)).map(aliasOf) : [],
    subtotalsBy,
  };
}
