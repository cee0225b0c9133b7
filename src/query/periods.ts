import { Temporal } from 'temporal-polyfill';
import { holdsDay, ISO_YEARS, isListed, liesWithin, type PeriodList, positionIn } from './period-lists.ts';
import { GRAINS, type Grain, type OwnGrain, type Part, type Span } from './query.ts';

/** A reading of the calendar and the clock, in no zone. */
export type WallTime = Temporal.PlainDateTime;

/** All that decides where periods start. */
export interface Calendar {
  readonly zone: string;
  /** Monday is 1. */
  readonly weekStart: number;
  /** January is 1. */
  readonly fiscalYearStart: number;
  /** In milliseconds since 1970. */
  readonly now: number;
  readonly ownGrains: OwnGrains;
}

/** The grains of the model's own calendars. */
export interface OwnGrains {
  /** The periods, or none if the calendar cannot be used. A plan that depends on them must also call `require`. */
  periodsOf(grain: OwnGrain): PeriodList;
  /** The grains that the same table declares, this one among them. */
  siblingsOf(grain: OwnGrain): readonly OwnGrain[];
  has(name: string): name is OwnGrain;
  /** Fails unless the caller can use the grain, and has the statement verify that its calendar has not changed. */
  require(grain: OwnGrain): void;
}

/** A grain whose periods differ in length in a way that no interval describes. */
export type UnevenGrain = 'ISO_YEAR' | OwnGrain;
export type EvenGrain = Exclude<Grain, UnevenGrain>;

export function isOwnGrain(name: Grain | 'ALL'): name is OwnGrain {
  return name !== 'ALL' && !GRAINS.some((grain) => grain === name);
}

export function isUneven(name: Grain | 'ALL'): name is UnevenGrain {
  return name === 'ISO_YEAR' || isOwnGrain(name);
}

export function requireGrains(names: readonly (Grain | 'ALL' | undefined)[], { ownGrains }: Calendar): void {
  for (const name of names) if (name && isOwnGrain(name)) ownGrains.require(name);
}

export function periodsOf(grain: UnevenGrain, { ownGrains }: Calendar): PeriodList {
  return isOwnGrain(grain) ? ownGrains.periodsOf(grain) : ISO_YEARS;
}

export function dayOf(time: WallTime): string {
  return time.toPlainDate().toString();
}

export function midnightOf(day: string): WallTime {
  return Temporal.PlainDateTime.from(day);
}

export interface Length {
  readonly unit: 'minutes' | 'hours' | 'days' | 'months';
  readonly count: number;
}

export const GRAIN_LENGTHS: Readonly<Record<EvenGrain, Length>> = {
  MINUTE: { unit: 'minutes', count: 1 },
  HOUR: { unit: 'hours', count: 1 },
  DAY: { unit: 'days', count: 1 },
  WEEK: { unit: 'days', count: 7 },
  MONTH: { unit: 'months', count: 1 },
  QUARTER: { unit: 'months', count: 3 },
  YEAR: { unit: 'months', count: 12 },
  FISCAL_QUARTER: { unit: 'months', count: 3 },
  FISCAL_YEAR: { unit: 'months', count: 12 },
};

/** The grains that `date_trunc` has, by the same names. */
export const POSTGRES_GRAINS: readonly Grain[] = ['MINUTE', 'HOUR', 'DAY', 'WEEK', 'MONTH', 'QUARTER', 'YEAR'];

/** The parts by their names in `extract` and `date_part`. */
export const POSTGRES_PARTS: ReadonlyMap<string, Part> = new Map([
  ['HOUR', 'HOUR'],
  ['ISODOW', 'DAY_OF_WEEK'],
  ['DAY', 'DAY_OF_MONTH'],
  ['WEEK', 'ISO_WEEK'],
  ['MONTH', 'MONTH'],
  ['QUARTER', 'QUARTER'],
  ['YEAR', 'YEAR'],
  ['ISOYEAR', 'ISO_YEAR'],
]);

export function lengthOf(count: number, unit: EvenGrain): Length {
  const one = GRAIN_LENGTHS[unit];
  return { unit: one.unit, count: one.count * count };
}

/** The two spans as one, if their units can be added up. */
export function sumOfSpans(one: Span, other: Span): Span | undefined {
  if (isUneven(one.unit) || isUneven(other.unit))
    return one.unit === other.unit ? { count: one.count + other.count, unit: one.unit } : undefined;
  const [a, b] = [lengthOf(one.count, one.unit), lengthOf(other.count, other.unit)];
  const units = { minutes: 'MINUTE', hours: 'HOUR', days: 'DAY', months: 'MONTH' } as const;
  return a.unit === b.unit ? { count: a.count + b.count, unit: units[a.unit] } : undefined;
}

/** Whether the unit's length in days varies, as a month's does. */
export function variesInLength(unit: Grain): boolean {
  return isUneven(unit) || GRAIN_LENGTHS[unit].unit === 'months';
}

export function isWithinDay(grain: Grain): boolean {
  return grain === 'MINUTE' || grain === 'HOUR';
}

/** How many months after January the grain's periods start. */
export function monthOffset(grain: EvenGrain, calendar: Calendar): number {
  return grain.startsWith('FISCAL') ? (calendar.fiscalYearStart - 1) % GRAIN_LENGTHS[grain].count : 0;
}

/** A time outside an own calendar is in no period, and gives the start of its day. */
export function startOf(time: WallTime, grain: Grain, calendar: Calendar): WallTime {
  if (isOwnGrain(grain)) {
    const [periods, day] = [periodsOf(grain, calendar), dayOf(time)];
    return holdsDay(periods, day) ? midnightOf(periods[positionIn(periods, day)] ?? day) : time.withPlainTime();
  }
  if (isWithinDay(grain)) {
    return time.round({ smallestUnit: grain === 'HOUR' ? 'hour' : 'minute', roundingMode: 'floor' });
  }
  const day = time.withPlainTime();
  if (grain === 'DAY') return day;
  if (grain === 'ISO_YEAR') return day.subtract({ weeks: (day.weekOfYear ?? 1) - 1, days: day.dayOfWeek - 1 });
  if (grain === 'WEEK') return day.subtract({ days: (day.dayOfWeek - calendar.weekStart + 7) % 7 });
  const months = (day.month - 1 - monthOffset(grain, calendar) + 12) % GRAIN_LENGTHS[grain].count;
  return day.with({ day: 1 }).subtract({ months });
}

export function isStartOf(time: WallTime, grain: Grain, calendar: Calendar): boolean {
  if (isOwnGrain(grain) && !isListed(periodsOf(grain, calendar), dayOf(time))) return false;
  return startOf(time, grain, calendar).equals(time);
}

export function addPeriods(time: WallTime, periods: number, grain: EvenGrain): WallTime {
  const { unit, count } = GRAIN_LENGTHS[grain];
  return time.add({ [unit]: count * periods });
}

/** Whether every period of `fine` lies inside one period of `coarse`. Weeks do not make months. */
export function nestsIn(fine: Grain, coarse: Grain, calendar: Calendar): boolean {
  if (fine === coarse || fine === 'MINUTE') return true;
  if (fine === 'HOUR' || fine === 'DAY') return !isWithinDay(coarse);
  if (isUneven(coarse)) return nestsInUneven(fine, coarse, calendar);
  if (isUneven(fine)) return false;
  const [inner, outer] = [GRAIN_LENGTHS[fine], GRAIN_LENGTHS[coarse]];
  if (inner.unit !== 'months' || outer.unit !== 'months') return false;
  const shift = monthOffset(coarse, calendar) - monthOffset(fine, calendar);
  return outer.count % inner.count === 0 && shift % inner.count === 0;
}

function nestsInUneven(fine: Grain, coarse: UnevenGrain, calendar: Calendar): boolean {
  if (coarse === 'ISO_YEAR') return fine === 'WEEK' && calendar.weekStart === 1;
  const periods = periodsOf(coarse, calendar);
  if (isOwnGrain(fine)) return liesWithin(periodsOf(fine, calendar), periods);
  return periods.every((day) => isStartOf(midnightOf(day), fine, calendar));
}

/** Whether totals by `fine` give those by `coarse`. They do not if `coarse` also has days that are in no period of `fine`. */
export function addsUpTo(fine: Grain, coarse: Grain, calendar: Calendar): boolean {
  if (!nestsIn(fine, coarse, calendar)) return false;
  if (!isOwnGrain(fine) || !isOwnGrain(coarse)) return true;
  return periodsOf(coarse, calendar).every((day) => isListed(periodsOf(fine, calendar), day));
}

/** The coarsest grain throughout whose periods the part keeps one value. */
export function grainOfPart(part: Part, calendar: Calendar): Grain {
  if (part === 'ISO_WEEK') return calendar.weekStart === 1 ? 'WEEK' : 'DAY';
  return part === 'DAY_OF_WEEK' || part === 'DAY_OF_MONTH' ? 'DAY' : part;
}
