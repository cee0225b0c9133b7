import { badQuery } from '../../query/errors.ts';
import {
  addPeriods,
  GRAIN_LENGTHS,
  isStartOf,
  isWithinDay,
  type Length,
  lengthOf,
  nestsIn,
  startOf,
  type WallTime,
} from '../../query/periods.ts';
import type { Dimension, Grain, Span, ToDateStart, Where } from '../../query/query.ts';
import { boundsOf, boundText, type TimeRange } from '../../query/time-range.ts';
import { type FieldDimension, leavesOf, testsIn } from '../../query/walk.ts';
import type { Context } from '../context.ts';
import { type Axis, findAxis, mayNameTimes } from './axis.ts';
import { checkFirstPeriod, type FirstPeriod } from './first-period.ts';
import type { Modifiers } from './measures.ts';
import { comparesGroupWithItself } from './time-groups.ts';
import { labelTest, timeLabel } from './time-labels.ts';

/** For each period of the axis, the stretch of time whose rows count towards it. */
export interface Window {
  readonly axis: Axis;
  readonly ago: Span | undefined;
  readonly rolling: Span | undefined;
  readonly toDate: ToDateStart | undefined;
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
  const axis = findAxis(dimensions, filters, purpose, context, base);
  const { field, grain, range } = axis;
  if (atStartOf) checkFirstPeriod(atStartOf, axis, purpose, context);
  checkGroups(axis, dimensions, rolling || toDate || atStartOf ? undefined : ago, purpose, context);
  const spans = [ago, rolling].filter((span) => span !== undefined);
  if (context.dimension(field).type.kind === 'date' && spans.some(({ unit }) => isWithinDay(unit))) {
    throw badQuery(`${purpose} cannot count hours or minutes: ${field} is a date.`);
  }
  if (ago && grain && !movesWholePeriods(lengthOf(ago), GRAIN_LENGTHS[grain])) {
    throw badQuery(
      `${purpose}: ${ago.count} ${ago.unit} back from a ${grain} is not a whole ${grain}. Count in ${grain}s.`,
    );
  }
  if (rolling && grain && isWithinDay(grain) && lengthOf(rolling).unit === 'months') {
    throw badQuery(`${purpose}: months differ in length, so by ${grain} count the span in days or less.`);
  }
  if ((rolling || toDate) && !grain && !range.end) {
    throw badQuery(`${purpose} needs an end. Select ${field} with a grain, or give it an upper bound in where.`);
  }
  const grains = [
    grain,
    ...spans.map(({ unit }) => (unit === 'WEEK' ? 'DAY' : unit)),
    toDate === 'ALL' ? undefined : toDate,
  ];
  return { axis, ago, rolling, toDate, atStartOf, atom: commonGrain(grains, [range], context) };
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

/** The coarsest of month, day, hour and minute that nests in all the grains and that no range cuts. */
export function commonGrain(
  grains: readonly (Grain | undefined)[],
  ranges: readonly TimeRange[],
  { calendar }: Context,
): Grain | undefined {
  return (['MONTH', 'DAY', 'HOUR', 'MINUTE'] as const).find(
    (atom) =>
      grains.every((grain) => grain === undefined || nestsIn(atom, grain, calendar)) &&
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

function back(time: WallTime, span: Span | undefined): WallTime {
  return span ? addPeriods(time, -span.count, span.unit) : time;
}

function earliest({ axis, ago, rolling, toDate, atom }: Window, { calendar }: Context): WallTime | undefined {
  const endsOnlyPeriod = !axis.grain && (rolling || toDate);
  const from = endsOnlyPeriod ? axis.range.end?.wall.subtract({ microseconds: 1 }) : axis.range.start?.wall;
  if (!from || toDate === 'ALL') return undefined;
  const moved = toDate ? startOf(back(from, ago), toDate, calendar) : back(back(from, ago), rolling);
  if (atom === 'MONTH' || atom === 'DAY') return startOf(moved, atom, calendar);
  // A clock change moves a stretch counted in hours.
  return startOf(moved.subtract({ hours: 2 }), 'DAY', calendar);
}

function latest({ axis, ago, atom }: Window, { calendar }: Context): WallTime | undefined {
  const end = axis.range.end?.wall;
  if (!end) return undefined;
  if (atom === 'MONTH' || (atom === 'DAY' && (!ago || lengthOf(ago).unit === 'days'))) return back(end, ago);
  // Months end on different days, so a stretch can end up to three days after its bound moved back.
  return startOf(back(end, ago), 'DAY', calendar).add({ days: 4 });
}
