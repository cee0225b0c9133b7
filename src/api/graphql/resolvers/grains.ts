import type { Access } from '../../../access/access.ts';
import { described } from '../../../bind/fields/names.ts';
import { usableCalendars } from '../../../plan/calendars/own-grains.ts';
import { liesWithin } from '../../../query/period-lists.ts';

/** The own grains that the caller can use, those with the most periods first. */
export function describeGrains(access: Access) {
  const all = usableCalendars(access).flatMap(({ periods }) => [...periods]);
  return all
    .toSorted(([, a], [, b]) => b.length - a.length)
    .map(([name, periods]) => ({
      name,
      label: described(name.toLowerCase()).label,
      starts: periods.slice(0, -1),
      end: periods.at(-1),
      within: all.filter(([other, coarse]) => other !== name && liesWithin(periods, coarse)).map(([other]) => other),
    }));
}
