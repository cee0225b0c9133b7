// A label is the value that a grain, a part or a calendar column has at some time, such as 3 for the month of any day in
// March. Working labels out here, and not in SQL, tells the planner what a grouping means before any row is read.
import { CALENDAR_COLUMNS } from '../../bind/tables/calendar.ts';
import { certain } from '../../query/collections.ts';
import { isNumberKind } from '../../query/data-type.ts';
import { DAY_MS, dayText, positionIn, startOfIsoYear } from '../../query/period-lists.ts';
import {
  type Calendar,
  GRAIN_LENGTHS,
  grainOfPart,
  isOwnGrain,
  monthOffset,
  nestsIn,
  periodsOf,
} from '../../query/periods.ts';
import type { Dimension, Grain, Part, Test, Where } from '../../query/query.ts';
import type { FieldDimension } from '../../query/walk.ts';
import type { Context } from '../context.ts';
import type { RelatedTimeFields } from './related-times.ts';
import type { TimeFormula, TimeReading } from './time-formulas.ts';

/** Times are Dates whose UTC reading is the wall time, since thousands are labelled and Temporal is far slower. */
type Labeller = (time: Date) => number | string | boolean;

export interface TimeLabel {
  /** The coarsest grain throughout whose periods it keeps one value. */
  readonly grain: Grain;
  /** Its values come round again each year, or sooner. */
  readonly recurs: boolean;
  /** Missing for the few whose values only Postgres works out. */
  readonly at: Labeller | undefined;
}

const UNIT_MS = { minutes: 60_000, hours: 3_600_000, days: DAY_MS };
export const MONTH_NAMES =
  'January February March April May June July August September October November December'.split(' ');

const weekday = (time: Date): number => time.getUTCDay() || 7;

const thursdayOf = (time: Date): Date => new Date(time.getTime() + (4 - weekday(time)) * UNIT_MS.days);

function isoWeek(time: Date): number {
  const thursday = thursdayOf(time);
  const newYear = new Date(thursday).setUTCMonth(0, 1);
  return Math.floor((thursday.getTime() - newYear) / (7 * UNIT_MS.days)) + 1;
}

const isoYear = (time: Date): number => thursdayOf(time).getUTCFullYear();

const PARTS: Readonly<Record<Part, Labeller>> = {
  HOUR: (time) => time.getUTCHours(),
  DAY_OF_WEEK: weekday,
  DAY_OF_MONTH: (time) => time.getUTCDate(),
  ISO_WEEK: isoWeek,
  MONTH: (time) => time.getUTCMonth() + 1,
  QUARTER: (time) => Math.floor(time.getUTCMonth() / 3) + 1,
  YEAR: (time) => time.getUTCFullYear(),
  ISO_YEAR: isoYear,
};

function calendarLabeller(column: string, { fiscalYearStart }: Calendar): Labeller | undefined {
  // A fiscal year is named after the calendar year in which it ends.
  const fiscalMonths = (time: Date): number => monthsOf(time) + ((13 - fiscalYearStart) % 12);
  const labellers: Readonly<Record<string, Labeller>> = {
    year: PARTS.YEAR,
    quarter: PARTS.QUARTER,
    month: PARTS.MONTH,
    month_name: (time) => certain(MONTH_NAMES[time.getUTCMonth()], 'a month'),
    week: PARTS.ISO_WEEK,
    day_of_month: PARTS.DAY_OF_MONTH,
    day_of_week: PARTS.DAY_OF_WEEK,
    is_weekend: (time) => weekday(time) > 5,
    fiscal_year: (time) => Math.floor(fiscalMonths(time) / 12),
    fiscal_quarter: (time) => Math.floor((fiscalMonths(time) % 12) / 3) + 1,
  };
  return labellers[column];
}

function monthsOf(time: Date): number {
  return time.getUTCFullYear() * 12 + time.getUTCMonth();
}

/** The periods of a grain, numbered in order. */
export interface Numbering {
  numberOf(time: Date): number;
  startOf(period: number): Date;
}

export function numbering(grain: Grain, calendar: Calendar): Numbering {
  if (grain === 'ISO_YEAR') return { numberOf: isoYear, startOf: startOfIsoYear };
  if (isOwnGrain(grain)) {
    const periods = periodsOf(grain, calendar);
    return {
      numberOf: (time) => positionIn(periods, dayText(time.getTime())),
      startOf: (period) => new Date(periods[period] ?? Number.NaN),
    };
  }
  const { unit, count } = GRAIN_LENGTHS[grain];
  if (unit === 'months') {
    const offset = monthOffset(grain, calendar);
    return {
      numberOf: (time) => Math.floor((monthsOf(time) - offset) / count),
      startOf: (period) => new Date(Date.UTC(1970, period * count + offset - 1970 * 12)),
    };
  }
  // 5 January 1970 was a Monday.
  const origin = grain === 'WEEK' ? (3 + calendar.weekStart) * UNIT_MS.days : 0;
  const length = UNIT_MS[unit] * count;
  return {
    numberOf: (time) => Math.floor((time.getTime() - origin) / length),
    startOf: (period) => new Date(origin + period * length),
  };
}

/** The coarsest grain that decides a time dimension. A bare timestamp has none. */
export function grainOf(dimension: Dimension, context: Context): Grain | undefined {
  if (dimension.kind === 'grain') return dimension.grain;
  if (dimension.kind === 'part') return grainOfPart(dimension.part, context.calendar);
  return dimension.kind === 'field' && context.dimension(dimension.name).type.kind === 'date' ? 'DAY' : undefined;
}

/** Nothing unless the dimension is a grain, a part, a calendar column or a known formula of the time. */
export function timeLabel(leaf: FieldDimension, related: RelatedTimeFields, context: Context): TimeLabel | undefined {
  const column = related.calendar.get(leaf.name);
  if (column !== undefined && column !== 'date') {
    const { grain, recurs } = certain(CALENDAR_COLUMNS.get(column), column);
    const at = calendarLabeller(column, context.calendar);
    return { grain: column === 'week' ? grainOfPart('ISO_WEEK', context.calendar) : grain, recurs, at };
  }
  const formula = related.formulas.get(leaf.name);
  if (formula) return formulaLabel(formula, leaf.kind === 'field', context.calendar);
  const grain = column !== undefined || related.sameTime.includes(leaf.name) ? grainOf(leaf, context) : undefined;
  return grain && readingLabel(leaf.kind === 'part' ? leaf : { grain }, context.calendar);
}

function readingLabel(reading: TimeReading, calendar: Calendar): TimeLabel & { at: Labeller } {
  if ('grain' in reading) return { ...reading, recurs: false, at: numbering(reading.grain, calendar).numberOf };
  return {
    grain: grainOfPart(reading.part, calendar),
    recurs: !reading.part.endsWith('YEAR'),
    at: PARTS[reading.part],
  };
}

function formulaLabel({ readings }: TimeFormula, isWhole: boolean, calendar: Calendar): TimeLabel {
  const labels = readings.map((each) => readingLabel(each, calendar));
  const decidesAll = ({ grain }: TimeLabel): boolean => labels.every((each) => nestsIn(grain, each.grain, calendar));
  const at: Labeller =
    labels.length === 1 && labels[0] ? labels[0].at : (time) => labels.map((each) => each.at(time)).join();
  return {
    grain: labels.find(decidesAll)?.grain ?? 'DAY',
    recurs: labels.every(({ recurs }) => recurs),
    at: isWhole ? at : undefined,
  };
}

/** A filter on labels as a test of a time. Nothing if only Postgres can tell, as for a pattern or a formula. */
export function labelTest(
  filter: Where,
  related: RelatedTimeFields,
  context: Context,
): ((time: Date) => boolean) | undefined {
  if (filter.kind === 'test') {
    const { subject, test } = filter;
    // The label of a date, or of a formula that gives text, tells values apart but is not the value itself.
    const isValue = (name: string): boolean =>
      isNumberKind(context.dimension(name).type.kind) || (related.calendar.has(name) && !context.isTime(name));
    const isComparable = subject.kind === 'part' || (subject.kind === 'field' && isValue(subject.name));
    const at = isComparable ? timeLabel(subject, related, context)?.at : undefined;
    return at && passes(at(new Date(0)), test) !== undefined ? (time) => passes(at(time), test) === true : undefined;
  }
  if (!('filters' in filter)) {
    const inner = labelTest(filter.filter, related, context);
    return inner && ((time) => !inner(time));
  }
  const tests = filter.filters.flatMap((each) => labelTest(each, related, context) ?? []);
  if (tests.length < filter.filters.length) return undefined;
  return (time) => (filter.kind === 'and' ? tests.every((test) => test(time)) : tests.some((test) => test(time)));
}

function passes(label: ReturnType<Labeller>, test: Test): boolean | undefined {
  const equals = (operand: string): boolean =>
    typeof label === 'number' ? label === Number(operand) : String(label) === operand;
  if (test.operator === 'isNull') return !test.isNull;
  if ('values' in test) return test.values.some(equals) === (test.operator === 'in');
  if (test.operator === 'eq' || test.operator === 'ne') return equals(test.value) === (test.operator === 'eq');
  if (typeof label !== 'number') return undefined;
  const operand = Number(test.value);
  const outcomes: Partial<Record<Test['operator'], boolean>> = {
    gt: label > operand,
    gte: label >= operand,
    lt: label < operand,
    lte: label <= operand,
  };
  return outcomes[test.operator];
}
