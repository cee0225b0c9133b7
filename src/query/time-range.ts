import { Temporal } from 'temporal-polyfill';
import type { TimeKind } from './data-type.ts';
import { badQuery } from './errors.ts';
import { holdsDay, positionIn } from './period-lists.ts';
import {
  addPeriods,
  type Calendar,
  dayOf,
  type EvenGrain,
  isOwnGrain,
  isStartOf,
  isUneven,
  midnightOf,
  periodsOf,
  startOf,
  type UnevenGrain,
  type WallTime,
} from './periods.ts';
import { GRAINS, type Grain, type Test } from './query.ts';
import { operandsOf } from './walk.ts';

/** A time in the query's zone. One written with an offset keeps its instant, as a wall time can happen twice. */
export interface Moment {
  readonly wall: WallTime;
  readonly instant?: Temporal.Instant;
}

/** From `start` up to but not including `end`. A missing bound is open. */
export interface TimeRange {
  readonly start?: Moment | undefined;
  readonly end?: Moment | undefined;
}

const UNIT = '([a-z][a-z\\d_ ]{0,62}?)';
const NEIGHBOURS: Readonly<Record<string, number>> = { last: -1, this: 0, next: 1 };
const NAMED_DAYS: Readonly<Record<string, number>> = { yesterday: -1, today: 0, tomorrow: 1 };

/** Gives nothing if the words name no unit. */
type Reader = (groups: readonly string[], calendar: Calendar) => TimeRange | undefined;

const FIXED_FORMS: readonly (readonly [RegExp, Reader])[] = [
  [/^(\d{4}-\d\d-\d\d)$/, ([date = '']) => periods(Temporal.PlainDateTime.from(date), 'DAY', 0, 1)],
  [/^(\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)\d{0,3}(z|[+-]\d\d(?::?\d\d)?)?$/, oneInstant],
  [/^(\d{4}-\d\d)$/, ([month]) => periods(Temporal.PlainDateTime.from(`${month}-01`), 'MONTH', 0, 1)],
  [/^(\d{4})$/, ([year]) => periods(newYear(year), 'YEAR', 0, 1)],
  [/^(\d{4})[- ]q([1-4])$/, ([year, nth]) => quarter(newYear(year), nth)],
  [/^q([1-4])[- ](\d{4})$/, ([nth, year]) => quarter(newYear(year), nth)],
  [/^fy ?(\d{4})$/, ([year], calendar) => periods(newFiscalYear(year, calendar), 'YEAR', 0, 1)],
  [/^fy ?(\d{4})[- ]q([1-4])$/, ([year, nth], calendar) => quarter(newFiscalYear(year, calendar), nth)],
  [/^q([1-4])[- ]fy ?(\d{4})$/, ([nth, year], calendar) => quarter(newFiscalYear(year, calendar), nth)],
];

/** The last group of each is a unit, or a day's name. */
const RELATIVE_FORMS: typeof FIXED_FORMS = [
  [/^(yesterday|today|tomorrow)$/, ([day = ''], calendar) => around(calendar, 'day', NAMED_DAYS[day] ?? 0, 1)],
  [
    new RegExp(`^(last|this|next) ${UNIT}$`),
    ([which = '', unit = ''], calendar) => around(calendar, unit, NEIGHBOURS[which] ?? 0, 1),
  ],
  [
    new RegExp(`^(last|next) ([1-9]\\d{0,5}) ${UNIT}s?$`),
    ([which, count, unit = ''], calendar) =>
      around(calendar, unit, which === 'last' ? -Number(count) : 1, Number(count)),
  ],
  [new RegExp(`^(?!minute |hour )${UNIT} to date$`), ([unit = ''], calendar) => toDate(calendar, unit)],
];

const FORMS = [...FIXED_FORMS, ...RELATIVE_FORMS];

const unitNamed = (words: string): string => words.toUpperCase().replaceAll(' ', '_');

/** Whether some text is a period such as "last 7 days", whose meaning moves with the clock. */
export function isRelativePeriod(text: string, ownGrains: readonly string[]): boolean {
  const known = [...Object.keys(NAMED_DAYS).map(unitNamed), ...GRAINS, ...ownGrains];
  return RELATIVE_FORMS.some(([form]) => known.includes(unitNamed(form.exec(text.trim().toLowerCase())?.at(-1) ?? '')));
}

/** All the time that an operand names: a date is its whole day, and a timestamp one microsecond. */
export function namedRange(operand: string, calendar: Calendar): TimeRange {
  const written = operand.trim().toLowerCase();
  for (const [form, read] of FORMS) {
    const match = form.exec(written);
    if (!match) continue;
    try {
      const range = read(match.slice(1), calendar);
      if (range) return range;
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      throw badQuery(`"${operand}" is not a date on the calendar. Check its month, day and time.`);
    }
  }
  throw badQuery(
    `"${operand.slice(0, 80)}" is not a time or a period. Write it like "2024-03-15", "2024-03-15T10:30:00Z", ` +
      '"2024-03", "2024-Q1", "2024", "FY2024", "today", "this month", "last 7 days" or "year to date".',
  );
}

/** The one range that passes the test, or nothing if it is not that kind of test. */
export function rangeOfTest(test: Test, calendar: Calendar): TimeRange | undefined {
  switch (test.operator) {
    case 'eq':
    case 'during':
      return namedRange(test.value, calendar);
    case 'gt':
      return { start: namedRange(test.value, calendar).end };
    case 'gte':
      return { start: namedRange(test.value, calendar).start };
    case 'lt':
      return { end: namedRange(test.value, calendar).start };
    case 'lte':
      return { end: namedRange(test.value, calendar).end };
    default:
      return undefined;
  }
}

/** Every bound that the test compares with. */
export function boundsOfTest(test: Test, calendar: Calendar): Moment[] {
  if (test.operator === 'isNull') return [];
  const one = rangeOfTest(test, calendar);
  return (one ? [one] : operandsOf(test).map((operand) => namedRange(operand, calendar))).flatMap(boundsOf);
}

export function boundsOf({ start, end }: TimeRange): Moment[] {
  return [start, end].filter((bound) => bound !== undefined);
}

/** Whether the test keeps or drops each period of the grain whole. */
export function keepsPeriodsWhole(test: Test, grain: Grain, calendar: Calendar): boolean {
  return boundsOfTest(test, calendar).every(({ wall }) => isStartOf(wall, grain, calendar));
}

export function intersection(ranges: readonly TimeRange[]): TimeRange {
  const sorted = (bounds: (Moment | undefined)[]): Moment[] =>
    bounds.filter((bound) => bound !== undefined).sort(compare);
  return { start: sorted(ranges.map(({ start }) => start)).at(-1), end: sorted(ranges.map(({ end }) => end))[0] };
}

function compare(a: Moment, b: Moment): number {
  if (a.instant && b.instant) return Temporal.Instant.compare(a.instant, b.instant);
  return Temporal.PlainDateTime.compare(a.wall, b.wall);
}

/** The bound as Postgres text for a column of this kind. A date counts as its midnight. */
export function boundText({ wall, instant }: Moment, kind: TimeKind, zone: string): string {
  if (wall.year < 1) return '-infinity';
  return isoText().replace(/^\+0*/, '');

  function isoText(): string {
    if (kind === 'timestamp') return wall.toString();
    if (kind === 'date') return wall.round({ smallestUnit: 'day', roundingMode: 'ceil' }).toPlainDate().toString();
    if (instant) return instant.toString();
    return zone === 'UTC' ? `${wall}Z` : wall.toZonedDateTime(zone).toString({ timeZoneName: 'never' });
  }
}

function newYear(year: string | undefined): WallTime {
  return new Temporal.PlainDateTime(Number(year), 1, 1);
}

/** A fiscal year is named after the calendar year in which it ends. */
function newFiscalYear(year: string | undefined, { fiscalYearStart }: Calendar): WallTime {
  return newYear(year).subtract({ months: (13 - fiscalYearStart) % 12 });
}

function quarter(yearStart: WallTime, nth: string | undefined): TimeRange {
  return periods(yearStart, 'QUARTER', Number(nth) - 1, Number(nth));
}

function periods(origin: WallTime, grain: EvenGrain, from: number, to: number): Required<TimeRange> {
  return { start: { wall: addPeriods(origin, from, grain) }, end: { wall: addPeriods(origin, to, grain) } };
}

function grainNamed(words: string, { ownGrains }: Calendar): Grain | undefined {
  const name = unitNamed(words);
  return ownGrains.has(name) ? name : GRAINS.find((grain) => grain === name);
}

/** `count` periods, of which the first is `from` periods after the present one. */
function around(calendar: Calendar, unit: string, from: number, count: number): TimeRange | undefined {
  const grain = grainNamed(unit, calendar);
  if (!grain) return undefined;
  const now = wallTimeOf(Temporal.Instant.fromEpochMilliseconds(calendar.now), calendar);
  if (isUneven(grain)) return listedPeriods(dayOf(now), grain, from, from + count, calendar);
  return periods(startOf(now, grain, calendar), grain, from, from + count);
}

function listedPeriods(today: string, grain: UnevenGrain, from: number, to: number, calendar: Calendar): TimeRange {
  if (isOwnGrain(grain)) calendar.ownGrains.require(grain);
  const list = periodsOf(grain, calendar);
  const [start, end] = [from, to].map((offset) => list[positionIn(list, today) + offset]);
  if (!holdsDay(list, today) || !start || !end) {
    throw badQuery(`The filter reaches outside the calendar of ${grain}. Use dates, or extend the calendar.`);
  }
  return { start: { wall: midnightOf(start) }, end: { wall: midnightOf(end) } };
}

function toDate(calendar: Calendar, unit: string): TimeRange | undefined {
  const present = around(calendar, unit, 0, 1);
  return present && { start: present.start, end: around(calendar, 'day', 0, 1)?.end };
}

function oneInstant([time = '', offset]: readonly string[], calendar: Calendar): Required<TimeRange> {
  const step = { microseconds: 1 };
  if (offset === undefined) {
    const wall = Temporal.PlainDateTime.from(time);
    return { start: { wall }, end: { wall: wall.add(step) } };
  }
  const instant = Temporal.Instant.from(time + offset);
  const wall = wallTimeOf(instant, calendar);
  return { start: { wall, instant }, end: { wall: wall.add(step), instant: instant.add(step) } };
}

function wallTimeOf(instant: Temporal.Instant, { zone }: Calendar): WallTime {
  return instant.toZonedDateTimeISO(zone).toPlainDateTime();
}
