// Periods are named by their start, as text. The server has already put that in the query's time zone.
import type { Calendar, OwnGrain } from '../api/catalog.ts';

const MINUTES: Readonly<Record<string, number>> = { MINUTE: 1, HOUR: 60 };
const DAYS: Readonly<Record<string, number>> = { DAY: 1, WEEK: 7 };
const MONTHS: Readonly<Record<string, number>> = { MONTH: 1, QUARTER: 3, FISCAL_QUARTER: 3, YEAR: 12, FISCAL_YEAR: 12 };

export function ownGrainOf(grain: string, { grains }: Calendar): OwnGrain | undefined {
  return grains.find(({ name }) => name === grain);
}

/** The result has the form that the time came in. Any offset is kept, so the step is exact. */
function moved(start: string, { months = 0, days = 0, minutes = 0 }): string {
  const clock = start.slice(0, 'yyyy-mm-ddThh:mm:ss'.length);
  const time = new Date(clock.includes('T') ? `${clock}Z` : clock);
  time.setUTCMonth(time.getUTCMonth() + months, time.getUTCDate() + days);
  time.setUTCMinutes(time.getUTCMinutes() + minutes);
  return time.toISOString().slice(0, clock.length) + start.slice(clock.length);
}

export const addDays = (start: string, days: number): string => moved(start, { days });

/** Null, infinity and the years before 1 and after 9999 are not. */
export const isOrdinaryTime = (value: string | null): value is string =>
  /^\d{4}-\d\d-\d\d(T[\d:.+Z-]+)?$/.test(value ?? '');

export function nextPeriod(start: string, grain: string, calendar: Calendar): string {
  const own = ownGrainOf(grain, calendar);
  if (own) return own.starts.find((other) => other > start) ?? own.end;
  if (grain === 'ISO_YEAR') {
    const after52Weeks = addDays(start, 52 * 7);
    return addDays(after52Weeks, 3).slice(5, 7) === '01' ? after52Weeks : addDays(after52Weeks, 7);
  }
  return moved(start, { months: MONTHS[grain], days: DAYS[grain], minutes: MINUTES[grain] });
}

/** A time as milliseconds, read as UTC if it has no offset. NaN for null and infinity. */
export function instantOf(cell: string | null): number {
  return Date.parse(/T[\d:.]+$/.test(cell ?? '') ? `${cell}Z` : (cell ?? ''));
}
