// What grouping by labels does to time. Within one year, each month number is one unbroken stretch, which can serve as
// a window's period. Over two years it is two stretches, and "the month before" or "the year so far" has no meaning.
import type { WallTime } from '../../query/periods.ts';
import type { Dimension, Grain, Span, Where } from '../../query/query.ts';
import type { TimeRange } from '../../query/time-range.ts';
import { leavesOf, operandsOf, testsIn } from '../../query/walk.ts';
import type { Context } from '../context.ts';
import type { RelatedTimeFields } from './related-times.ts';
import { labelTest, numbering, timeLabel } from './time-labels.ts';
import { timeBack } from './time-shifts.ts';

export interface TimeGrouping {
  /** Each must keep one value throughout a period of `grain`, and so must the subjects of `filters`. */
  readonly dimensions: readonly Dimension[];
  readonly filters: readonly Where[];
  readonly grain: Grain;
  readonly range: TimeRange;
  readonly related: RelatedTimeFields;
}

/** Weekdays and leap years repeat within 28 years, so that much stands for an open end of the range. */
const OPEN_END_YEARS = 29;
const OPEN_END_HOURS = 50_000;
const MOST_PERIODS_TRIED = 200_000;

/** Whether each group is one period of the grain, or several in a row, or has gaps (or might have). */
export function groupLayout(grouping: TimeGrouping, context: Context): 'periods' | 'runs' | 'gaps' {
  const groupOf = grouper(grouping, context);
  const [first, last] = periodsToTry(grouping, context);
  if (!groupOf || !(last - first <= MOST_PERIODS_TRIED)) return 'gaps';
  const seen = new Set<string>();
  let previous: string | undefined;
  let hasRuns = false;
  for (let period = first; period <= last; period++) {
    const group = groupOf(period);
    if (group !== undefined) {
      if (group === previous) hasRuns = true;
      else if (seen.has(group)) return 'gaps';
      seen.add(group);
    }
    previous = group;
  }
  return hasRuns ? 'runs' : 'periods';
}

/**
 * Whether moving the whole range back leaves some group with just the rows that it had. Moving 2023 and 2024 back by a
 * month changes only December, so every other month would be compared with itself.
 */
export function comparesGroupWithItself(grouping: TimeGrouping, ago: Span, context: Context): boolean {
  const { start, end } = grouping.range;
  const back = (wall: WallTime): WallTime => timeBack(wall, ago, context.calendar) ?? wall;
  const groupsIn = (from: WallTime | undefined, to: WallTime | undefined): string[] => {
    const range = { start: from && { wall: from }, end: to && { wall: to } };
    const [first, last] = periodsToTry({ ...grouping, range }, context);
    const length = Math.min(last - first + 1, OPEN_END_HOURS);
    return Array.from({ length }, (_, index) => groupOf?.(first + index)).filter((group) => group !== undefined);
  };
  if (start && end && toDate(back(end.wall)) <= toDate(start.wall)) return false;
  const groupOf = grouper(grouping, context);
  if (!groupOf) return true;
  const changed = new Set([start, end].flatMap((bound) => (bound ? groupsIn(back(bound.wall), bound.wall) : [])));
  return groupsIn(start?.wall, end?.wall).some((group) => !changed.has(group));
}

/** Names the group of each period that the filters keep. A filter that only Postgres can test is taken to keep all. */
function grouper(
  { dimensions, filters, grain, related }: TimeGrouping,
  context: Context,
): ((period: number) => string | undefined) | undefined {
  const labels = dimensions.flatMap((each) => (each.kind !== 'formula' && timeLabel(each, related, context)?.at) || []);
  if (labels.length < dimensions.length) return undefined;
  const tests = filters.flatMap((filter) => labelTest(filter, related, context) ?? []);
  const { startOf } = numbering(grain, context.calendar);
  return (period) => {
    const time = startOf(period);
    return tests.every((test) => test(time)) ? labels.map((label) => label(time)).join() : undefined;
  };
}

/** The numbers of the first and last period. An open end reaches well past every year that the filters name. */
function periodsToTry({ range, filters, grain, related }: TimeGrouping, context: Context): [number, number] {
  const { numberOf } = numbering(grain, context.calendar);
  const start = range.start && numberOf(toDate(range.start.wall));
  const end = range.end && numberOf(toDate(range.end.wall.subtract({ microseconds: 1 })));
  const newYear = (year: number): number => numberOf(new Date(new Date(0).setUTCFullYear(year)));
  const years = filters
    .flatMap(testsIn)
    .filter(({ subject }) => leavesOf(subject).some((leaf) => timeLabel(leaf, related, context)?.recurs === false))
    .flatMap(({ test }) => operandsOf(test).map(Number).filter(Number.isFinite));
  const named = [start, end, ...years.map(newYear)].filter((period) => period !== undefined);
  const anchors = named.length > 0 ? named : [newYear(2000)];
  const reach = Math.min(newYear(2000 + OPEN_END_YEARS) - newYear(2000), OPEN_END_HOURS);
  return [start ?? Math.min(...anchors) - reach, end ?? Math.max(...anchors) + reach];
}

function toDate(wall: WallTime): Date {
  return new Date(wall.toZonedDateTime('UTC').epochMilliseconds);
}
