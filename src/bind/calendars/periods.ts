import type { TextRow } from '../../db/send.ts';
import { DAY_MS, dayText, type PeriodList } from '../../query/period-lists.ts';

export interface CalendarFault {
  /** Completes "its calendar …", and shows no data. */
  readonly summary: string;
  readonly detail: string;
}

/** Some 500 years. */
export const MAX_CALENDAR_DAYS = 183_000;

const PLAIN_DAY = /^(?!9999-12-31)\d{4}-\d\d-\d\d$/;

const dayAfter = (day: string): string => dayText(Date.parse(day) + DAY_MS);

/**
 * The periods of each grain, or what is wrong with the calendar. Each row holds a day and then its periods' first days,
 * in order of the days. A row with no periods at all is left out, as date tables often have one for "unknown".
 */
export function periodsIn(
  all: readonly TextRow[],
  [dayColumn, ...columns]: readonly string[],
): PeriodList[] | CalendarFault {
  if (all.length > MAX_CALENDAR_DAYS)
    return { summary: 'is too long', detail: `it has over ${MAX_CALENDAR_DAYS} rows` };
  const rows = all.filter(([, ...starts]) => starts.some((start) => start !== null));
  const lists = columns.map((): string[] => []);
  let expected: string | undefined;
  for (const [day, ...starts] of rows) {
    if (expected && day && day > expected) return { summary: 'has a gap', detail: `it has no periods for ${expected}` };
    if (!day || !PLAIN_DAY.test(day))
      return { summary: 'has a row that is no day', detail: `its ${dayColumn} is ${day}` };
    if (expected && day < expected) return { summary: 'has a day twice', detail: `it has two rows for ${day}` };
    for (const [index, list] of lists.entries()) {
      const start = starts[index];
      if (!start) return { summary: 'has a gap', detail: `${columns[index]} is null on ${day}` };
      if (start === list.at(-1)) continue;
      // The table may begin in the middle of a period.
      if (start !== day && (expected || start > day || !PLAIN_DAY.test(start))) {
        return {
          summary: 'has a broken period',
          detail: `on ${day}, ${columns[index]} is ${start}, which is not the first day of its period`,
        };
      }
      list.push(start);
    }
    expected = dayAfter(day);
  }
  const end = expected;
  return end ? lists.map((list) => [...list, end]) : { summary: 'is empty', detail: 'it has no rows' };
}
