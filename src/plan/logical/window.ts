import { badQuery } from '../../query/errors.ts';
import {
  addsUpTo,
  GRAIN_LENGTHS,
  isOwnGrain,
  isStartOf,
  isUneven,
  isWithinDay,
  type Length,
  lengthOf,
  requireGrains,
  startOf,
  variesInLength,
  type WallTime,
} from '../../query/periods.ts';
import type { Dimension, Grain, Span, ToDateStart, Where } from '../../query/query.ts';
import { boundsOf, boundText, type TimeRange } from '../../query/time-range.ts';
import { type FieldDimension, leavesOf, testsIn } from '../../query/walk.ts';
import type { Context } from '../context.ts';
import { type Axis, findAxis, mayNameTimes } from './axis.ts';
import { checkFirstPeriod, type FirstPeriod, withFirstPeriods } from './first-period.ts';
import type { Modifiers } from './measures.ts';
import { comparesGroupWithItself } from './time-groups.ts';
import { labelTest, timeLabel } from './time-labels.ts';
import {
  type CalendarLimits,
  checkUnevenAgo,
  limitsOf,
  type Move,
  type Moves,
  movedBack,
  moveOf,
} from './time-shifts.ts';

/** For each period of the axis, the stretch of time whose rows count towards it. */
export interface Window {
  readonly axis: Axis;
  readonly ago: Move | undefined;
  readonly rolling: Move | undefined;
  readonly toDate: ToDateStart | undefined;
  /** Where the window reaches past the periods that a calendar lists, it has an answer only if no row lies there. */
  readonly limits: CalendarLimits;
  /** The grain by which rows can be added up beforehand: the coarsest whose periods no stretch cuts into. */
  readonly atom: Grain | undefined;
  readonly atStartOf?: FirstPeriod | undefined;
}

export function windowOf(
  { ago, rolling, toDate, atStartOf }: Modifiers,
  dimensions: readonly Dimension[],
  filters: readonly Where[],
  { measure, base }: { measure: string; base: string },
  context: Context,
): Window | undefined {
  if (!ago && !rolling && !toDate && !atStartOf) return undefined;
  const purpose = `${measure} with ${atStartOf ? 'atStartOf' : ago ? 'ago' : rolling ? 'rolling' : 'toDate'}`;
  const { calendar } = context;
  requireGrains([ago?.unit, rolling?.unit, toDate, atStartOf?.of], calendar);
  const axis = findAxis(dimensions, filters, purpose, context, base);
  const { field, grain, range } = axis;
  if (atStartOf) checkFirstPeriod(atStartOf, axis, purpose, context);
  checkGroups(axis, dimensions, rolling || toDate || atStartOf ? undefined : ago, purpose, context);
  const spans = [ago, rolling].filter((span) => span !== undefined);
  if (context.dimension(field).type.kind === 'date' && spans.some(({ unit }) => isWithinDay(unit))) {
    throw badQuery(`${purpose} cannot count hours or minutes: ${field} is a date.`);
  }
  if (ago) checkAgo(ago, axis, purpose, context);
  if (rolling && grain && isWithinDay(grain) && variesInLength(rolling.unit)) {
    const unit = isUneven(rolling.unit) ? `${rolling.unit}s` : 'months';
    throw badQuery(`${purpose}: ${unit} differ in length, so by ${grain} count the span in days or less.`);
  }
  if ((rolling || toDate) && !grain && !range.end) {
    throw badQuery(`${purpose} needs an end. Select ${field} with a grain, or give it an upper bound in where.`);
  }
  const moves = {
    axis,
    ago: ago && moveOf(ago, axis, calendar),
    rolling: rolling && moveOf(rolling, axis, calendar),
    toDate,
    atStartOf,
  };
  const limits = limitsOf(moves, firstRead(withFirstPeriods(moves, context), context), purpose, calendar);
  const grains = [
    grain,
    ...[moves.ago, moves.rolling].map(
      (move) => move && (move.shift?.atom ?? (move.unit === 'WEEK' ? 'DAY' : move.unit)),
    ),
    toDate === 'ALL' ? 'MONTH' : toDate,
    // Rows outside an own calendar are in none of its periods, and must not be lost.
    (limits.first ?? limits.end) ? 'MONTH' : undefined,
  ] as const;
  return { ...moves, limits, atom: commonGrain(grains, [range], context) };
}

function checkAgo(ago: Span, axis: Axis, purpose: string, { calendar }: Context): void {
  const { grain } = axis;
  if (!grain) return;
  if (isUneven(ago.unit) || isUneven(grain)) checkUnevenAgo(ago, axis, purpose, calendar);
  else if (!movesWholePeriods(lengthOf(ago.count, ago.unit), GRAIN_LENGTHS[grain])) {
    throw badQuery(
      `${purpose}: ${ago.count} ${ago.unit} back from one ${grain} is not a whole ${grain}. Count in ${grain}s.`,
    );
  }
}

/**
 * Refuses a grouping by something of the time that the periods do not decide, such as a weekday. Only a lone `ago` can
 * still have a meaning then: this year's Mondays against last year's.
 */
function checkGroups(
  axis: Axis,
  dimensions: readonly Dimension[],
  loneAgo: Span | undefined,
  purpose: string,
  context: Context,
): void {
  const { field, related } = axis;
  const isOfTime = ({ name }: FieldDimension): boolean =>
    related.sameTime.includes(name) ||
    related.calendar.has(name) ||
    related.formulas.has(name) ||
    related.opaque.includes(name);
  const undecided = dimensions.filter((each) => !axis.dimensions.includes(each) && leavesOf(each).some(isOfTime));
  // Under `month = 3`, moving a year back by a month reads the same March again.
  const filters = axis.rowFilters.filter((filter) => loneAgo && !axis.grain && labelTest(filter, related, context));
  const subjects = [...undecided, ...filters.flatMap(testsIn).map(({ subject }) => subject)];
  if (subjects.length === 0) return;
  const names = [...new Set(subjects.flatMap(leavesOf).filter(isOfTime).map(describe))].join(' and ');
  const time = context.view.fields.has(field) ? field : 'a time';

  // A label such as "2024-03" belongs to one period, and would not move with it. A flag, such as is_holiday, recurs.
  const isUnderstood = (each: Dimension): boolean =>
    each.kind !== 'formula' &&
    (timeLabel(each, related, context)?.at !== undefined ||
      (context.dimension(each.name).type.kind === 'boolean' && !mayNameTimes(each.name, axis)));
  if (!undecided.every(isUnderstood)) {
    throw badQuery(
      `${purpose} cannot tell which stretch of time each value of ${names} stands for. ` +
        `Group by a grain or a part of ${time}, or by a calendar's columns.`,
    );
  }
  const wayOut = `Select ${time} with a grain in its place, or narrow the filter.`;
  if (!loneAgo)
    throw badQuery(
      `${purpose} needs each group to be one unbroken stretch of time, and those of ${names} are not. ${wayOut}`,
    );
  if (axis.grain) return;
  const byHour = subjects.some(
    (each) => each.kind !== 'formula' && timeLabel(each, related, context)?.grain === 'HOUR',
  );
  const grouping = { ...axis, dimensions: undecided, filters, grain: byHour ? 'HOUR' : 'DAY' } as const;
  if (comparesGroupWithItself(grouping, loneAgo, context)) {
    throw badQuery(
      `${purpose} would compare some values of ${names} with themselves, as they recur in time. ${wayOut}`,
    );
  }
}

function describe(leaf: FieldDimension): string {
  return leaf.kind === 'part' ? `${leaf.name}'s ${leaf.part}` : leaf.name;
}

/** The coarsest of the own grains among them, month, day, hour and minute that nests in all the grains and that no range cuts. */
export function commonGrain(
  grains: readonly (Grain | undefined)[],
  ranges: readonly TimeRange[],
  { calendar }: Context,
): Grain | undefined {
  const own = grains.filter((grain) => grain !== undefined && isOwnGrain(grain));
  return [...own, ...(['MONTH', 'DAY', 'HOUR', 'MINUTE'] as const)].find(
    (atom) =>
      grains.every((grain) => grain === undefined || addsUpTo(atom, grain, calendar)) &&
      ranges.flatMap(boundsOf).every(({ wall }) => isStartOf(wall, atom, calendar)),
  );
}

export function movesWholePeriods(move: Length, period: Length): boolean {
  if (move.unit === period.unit) return move.count % period.count === 0;
  const order = ['minutes', 'hours', 'days', 'months'];
  if (order.indexOf(move.unit) > order.indexOf(period.unit)) return period.count === 1;
  return move.count === 0 || (move.unit === 'minutes' && period.unit === 'hours' && move.count % 60 === 0);
}

/** The dimension that places a row on the axis. */
export function timeDimension(field: string, atom: Grain | undefined): FieldDimension {
  return atom ? { kind: 'grain', name: field, grain: atom } : { kind: 'field', name: field };
}

/** Plain conditions that pass every row of every stretch, and a few more. They let an index narrow the scan. */
export function coveringFilters(window: Window, context: Context): Where[] {
  const subject: Dimension = { kind: 'field', name: window.axis.field };
  const bounds = [['gte', earliest(window, context)] as const, ['lt', latest(window, context)] as const];
  return bounds.flatMap(([operator, wall]): Where[] => {
    if (!wall || wall.year < 1 || wall.year > 9999) return [];
    return [{ kind: 'test', subject, test: { operator, value: boundText({ wall }, 'date', context.calendar.zone) } }];
  });
}

/** The start of the first stretch, give or take a clock change. Nothing if it is open, or before its calendar. */
function firstRead({ axis, ago, rolling, toDate }: Moves, { calendar }: Context): WallTime | undefined {
  const endsOnlyPeriod = !axis.grain && (rolling || toDate);
  const from = endsOnlyPeriod ? axis.range.end?.wall.subtract({ microseconds: 1 }) : axis.range.start?.wall;
  const moved = from && movedBack(from, ago);
  if (!moved || !toDate || toDate === 'ALL') return moved && movedBack(moved, rolling);
  return startOf(moved, toDate, calendar);
}

function earliest(window: Window, context: Context): WallTime | undefined {
  const { atom, toDate, limits } = window;
  const moved = firstRead(window, context);
  if (!moved || toDate === 'ALL' || limits.first) return undefined;
  if (atom && !isWithinDay(atom)) return startOf(moved, atom, context.calendar);
  // A clock change moves a stretch counted in hours.
  return startOf(moved.subtract({ hours: 2 }), 'DAY', context.calendar);
}

function latest({ axis, ago, atom, limits }: Window, { calendar }: Context): WallTime | undefined {
  const end = axis.range.end?.wall;
  if (!end || limits.end) return undefined;
  const moved = movedBack(end, ago);
  if (!moved) return end.add({ days: 1 });
  const movesInMonths = ago && !isUneven(ago.unit) && GRAIN_LENGTHS[ago.unit].unit === 'months';
  if (atom && !isWithinDay(atom) && !(atom === 'DAY' && movesInMonths)) return moved;
  // Months end on different days, so a stretch can end up to three days after its bound moved back.
  return startOf(moved, 'DAY', calendar).add({ days: 4 });
}
