// Some grains have periods of differing lengths that no interval describes: ISO years, and those of the user's own
// calendars. Their periods are listed.

/** The first day of each period in order, and then the day after the last one. Days are written as 2024-01-31. */
export type PeriodList = readonly string[];

export const DAY_MS = 86_400_000;

export function dayText(ms: number): string {
  return new Date(ms).toISOString().slice(0, 10);
}

export function daysBetween(first: string, second: string): number {
  return (Date.parse(second) - Date.parse(first)) / DAY_MS;
}

/** The position of the last entry that is not after the day, or -1. */
export function positionIn(list: PeriodList, day: string): number {
  // Years past 9999 are written with a sign, which sorts before the digits.
  if (day.startsWith('+')) return list.length - 1;
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((list[middle] ?? '') <= day) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export function isListed(list: PeriodList, day: string): boolean {
  return list[positionIn(list, day)] === day;
}

/** Whether the day falls in one of the periods. */
export function holdsDay(list: PeriodList, day: string): boolean {
  const position = positionIn(list, day);
  return position >= 0 && position < list.length - 1;
}

/** In days. */
export function longestPeriod(list: PeriodList): number {
  return list.reduce((most, end, index) => Math.max(most, daysBetween(list[index - 1] ?? end, end)), 0);
}

/** Whether no period of `coarse` starts or ends in the middle of one of `fine`. */
export function liesWithin(fine: PeriodList, coarse: PeriodList): boolean {
  return coarse.every((day) => !holdsDay(fine, day) || isListed(fine, day));
}

/** An ISO year starts on the Monday of the week that holds 4 January. */
export function startOfIsoYear(year: number): Date {
  const fourth = new Date(new Date(0).setUTCFullYear(year, 0, 4));
  return new Date(fourth.getTime() - ((fourth.getUTCDay() + 6) % 7) * DAY_MS);
}

/** Windows and `fill` know these years. Grouping alone needs no list. */
export const ISO_YEARS: PeriodList = Array.from({ length: 401 }, (_, index) =>
  dayText(startOfIsoYear(1850 + index).getTime()),
);
