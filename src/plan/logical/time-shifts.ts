// Moving back by a unit whose periods are listed, such as a retail year. A period moves to the one that has the same
// number in the earlier year, so the distance differs from one period to the next around a year of 53 weeks.
import { certain } from '../../query/collections.ts';
import { badQuery } from '../../query/errors.ts';
import {
  daysBetween,
  dayText,
  isListed,
  liesWithin,
  longestPeriod,
  type PeriodList,
  positionIn,
} from '../../query/period-lists.ts';
import {
  addPeriods,
  type Calendar,
  dayOf,
  GRAIN_LENGTHS,
  isOwnGrain,
  isStartOf,
  isUneven,
  lengthOf,
  midnightOf,
  periodsOf,
  type UnevenGrain,
  type WallTime,
} from '../../query/periods.ts';
import type { Grain, Span } from '../../query/query.ts';
import { boundsOf } from '../../query/time-range.ts';
import type { Axis } from './axis.ts';
import { numbering } from './time-labels.ts';
import type { Window } from './window.ts';

/** Where each period moves to. A time keeps its distance from its period's start, as far as the earlier period goes. */
export interface Shift {
  /** The periods that have somewhere to move to. */
  readonly from: PeriodList;
  /** The matching period for each entry of `from`. It is empty if the earlier year has no period of that number. */
  readonly starts: readonly string[];
  readonly ends: readonly string[];
  /** The axis shows these very periods, so an end moves to an end even if the filter cuts off the period's start. */
  readonly keepsEnds: boolean;
  /** A grain whose periods the shift moves whole. */
  readonly atom: Grain;
}

/** A span, with its shift if its unit is uneven. */
export interface Move extends Span {
  readonly shift?: Shift;
}

/** The first day, and the day after the last, on which a row may lie. Each is given only if the window goes past it. */
export interface CalendarLimits {
  readonly first: string | undefined;
  readonly end: string | undefined;
}

const WEEK_DAYS = 7;

/** The grain of the periods that the caller sees, if they have one. */
function shownGrain({ grain, selected, hasRuns }: Axis): Grain | undefined {
  return hasRuns ? selected : grain;
}

/** The grain's periods during those of the unit. Nothing for a week or less, whose number follows from its distance. */
function periodsDuring(grain: Grain, units: PeriodList, calendar: Calendar): PeriodList | undefined {
  if (isUneven(grain)) return periodsOf(grain, calendar);
  if (GRAIN_LENGTHS[grain].unit !== 'months') return undefined;
  const { numberOf, startOf } = numbering(grain, calendar);
  const [first = 0, last = 0] = [units[0], units.at(-1)].map((day) => numberOf(new Date(certain(day, 'a day'))));
  return Array.from({ length: last - first + 2 }, (_, index) => dayText(startOf(first + index).getTime()));
}

/** A table may stop in the middle of a week or a month, so the last end is left out. */
const startsOf = (units: PeriodList): PeriodList => units.slice(0, -1);

/**
 * The grain by which a range, or a group of a date table's columns, is matched: the finest of the unit's calendar
 * that is longer than a week. A total then agrees with its rows by period.
 */
function grainForRanges(unit: UnevenGrain, { range, hasRuns }: Axis, calendar: Calendar): Grain {
  const isWholeUnits = !hasRuns && boundsOf(range).every(({ wall }) => isStartOf(wall, unit, calendar));
  if (!isOwnGrain(unit) || isWholeUnits) return unit;
  const lists = calendar.ownGrains.siblingsOf(unit).map((grain) => ({ grain, periods: periodsOf(grain, calendar) }));
  const fitting = lists.filter(
    ({ periods }) => longestPeriod(periods) > WEEK_DAYS && liesWithin(periods, periodsOf(unit, calendar)),
  );
  return fitting.sort((a, b) => b.periods.length - a.periods.length)[0]?.grain ?? unit;
}

export function moveOf(span: Span, axis: Axis, calendar: Calendar): Move {
  const { count, unit } = span;
  if (!isUneven(unit)) return span;
  const units = periodsOf(unit, calendar);
  const shown = shownGrain(axis);
  const grain = shown ?? grainForRanges(unit, axis, calendar);
  const periods = periodsDuring(grain, units, calendar);
  if (periods && liesWithin(periods, startsOf(units))) {
    const keepsEnds = shown !== undefined && !axis.hasRuns;
    return {
      ...span,
      shift: { ...matched(periods, units, count), keepsEnds, atom: isOwnGrain(grain) && shown ? grain : 'DAY' },
    };
  }
  return { ...span, shift: { ...matched(units, units, count), keepsEnds: false, atom: 'DAY' } };
}

/** Matches each period with the one that has its number, `count` units earlier. */
function matched(periods: PeriodList, units: PeriodList, count: number): Pick<Shift, 'from' | 'starts' | 'ends'> {
  const [from, starts, ends]: [string[], string[], string[]] = [[], [], []];
  for (const [index, start] of periods.entries()) {
    const position = positionIn(units, start);
    const [own, earlier] = [units[position], units[position - count]];
    // If the calendar starts in the middle of a year, that year's periods have no known numbers.
    if (!own || !earlier || !isListed(periods, earlier)) continue;
    const isEnd = index === periods.length - 1 || position === units.length - 1;
    const limit = units[position - count + 1] ?? earlier;
    const target = positionIn(periods, earlier) + index - positionIn(periods, own);
    const within = (day = limit): string => (daysBetween(day, limit) > 0 ? day : limit);
    from.push(start);
    starts.push(within(periods[target]));
    ends.push(within(periods[isEnd ? target : target + 1]));
    if (isEnd) break;
  }
  return { from, starts, ends };
}

/** A time with no match in a shorter period gives that period's last moment, and one outside the calendar nothing. */
export function movedBack(time: WallTime, move: Move | undefined): WallTime | undefined {
  if (!move) return time;
  if (!isUneven(move.unit)) return addPeriods(time, -move.count, move.unit);
  const { from, starts, ends } = certain(move.shift, 'a shift');
  const position = positionIn(from, dayOf(time));
  const [own, start, end] = [from[position], starts[position], ends[position]];
  if (!own || !start || !end) return undefined;
  const moved = time.subtract({ days: daysBetween(start, own) });
  return dayOf(moved) < end ? moved : midnightOf(end).subtract({ microseconds: 1 });
}

/** As `movedBack`, by the day's number in the unit. */
export function timeBack(time: WallTime, span: Span, calendar: Calendar): WallTime | undefined {
  if (!isUneven(span.unit)) return movedBack(time, span);
  const units = periodsOf(span.unit, calendar);
  return movedBack(time, { ...span, shift: { ...matched(units, units, span.count), keepsEnds: false, atom: 'DAY' } });
}

/** Refuses an `ago` that would not land on whole periods, where the unit or the grain is uneven. */
export function checkUnevenAgo(ago: Span, axis: Axis, purpose: string, calendar: Calendar): void {
  const grain = shownGrain(axis);
  if (!grain || landsOnPeriods(ago, grain, calendar)) return;
  const hint =
    grain === 'WEEK'
      ? `Weeks start on another day than ${ago.unit}s do. Set settings.week_start to match, or count in WEEKs.`
      : `Count in ${isUneven(grain) ? `${grain}s, or in a unit that is made of them` : `${grain}s`}.`;
  throw badQuery(`${purpose}: ${ago.count} ${ago.unit} back from one ${grain} is not a whole ${grain}. ${hint}`);
}

function landsOnPeriods(ago: Span, grain: Grain, calendar: Calendar): boolean {
  const { count, unit } = ago;
  if (count === 0) return true;
  if (!isUneven(grain)) {
    return (
      !isUneven(unit) || startsOf(periodsOf(unit, calendar)).every((day) => isStartOf(midnightOf(day), grain, calendar))
    );
  }
  const periods = periodsOf(grain, calendar);
  if (isUneven(unit) && liesWithin(periods, startsOf(periodsOf(unit, calendar)))) return true;
  // Retailers also compare with the same weekdays 52 weeks before, whichever period those were in.
  const length = isUneven(unit) ? undefined : lengthOf(count, unit);
  if (length?.unit === 'days') return length.count >= longestPeriod(periods);
  const units = isUneven(unit) ? periodsOf(unit, calendar) : undefined;
  return startsOf(periods).every((day) => {
    const moved = units
      ? units[positionIn(units, day) - count]
      : dayOf(movedBack(midnightOf(day), ago) ?? midnightOf(day));
    return moved === undefined || positionIn(periods, moved) < 0 || isListed(periods, moved);
  });
}

export type Moves = Pick<Window, 'axis' | 'ago' | 'rolling' | 'toDate' | 'atStartOf'>;

/** `firstRead` is where the window's first stretch starts, if that is known. */
export function limitsOf(
  { axis, ago, rolling, toDate, atStartOf }: Moves,
  firstRead: WallTime | undefined,
  purpose: string,
  calendar: Calendar,
): CalendarLimits {
  const listOf = (grain: Grain | 'ALL' | undefined): PeriodList[] =>
    grain && isUneven(grain) ? [periodsOf(grain, calendar)] : [];
  const shown = [axis.grain, axis.selected].flatMap(listOf);
  const read = [ago?.unit, rolling?.unit, toDate, atStartOf?.of].flatMap(listOf);
  const shifts = [ago, rolling].flatMap((move) => move?.shift ?? []);
  const { start, end } = axis.range;
  const startsBefore = (time: WallTime | undefined, list: PeriodList): boolean =>
    !time || positionIn(list, dayOf(time)) < 0;
  const firsts = [
    ...shown.filter((list) => startsBefore(start?.wall, list)),
    ...read.filter((list) => startsBefore(firstRead, list)),
    // Rows that no period moves to are missed if some period has nowhere to move.
    ...(firstRead ? [] : shifts.map(({ starts }) => (starts.length > 0 ? starts : ['9999-12-31']))),
  ];
  const endsAfter = (list: PeriodList): boolean =>
    !end || positionIn(list, dayOf(end.wall.subtract({ microseconds: 1 }))) === list.length - 1;
  const ends = [...shown, ...read].filter(endsAfter);
  if (end && shown.length === 0 && shifts.length > 0 && ends.length > 0) {
    throw badQuery(
      `${purpose} cannot move the days after its calendar's end. Narrow the time filter, or extend the calendar.`,
    );
  }
  return {
    first: firsts
      .flatMap((list) => list[0] ?? [])
      .sort()
      .at(-1),
    end: ends.flatMap((list) => list.at(-1) ?? []).sort()[0],
  };
}
