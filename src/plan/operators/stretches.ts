import { certain } from '../../query/collections.ts';
import { type DataType, TYPES } from '../../query/data-type.ts';
import { GRAIN_LENGTHS, isUneven, isWithinDay, type Length, lengthOf } from '../../query/periods.ts';
import type { Dimension } from '../../query/query.ts';
import { and, parameter, type Sql, select, sql, TRUE, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import type { Shift } from '../logical/time-shifts.ts';
import type { Window } from '../logical/window.ts';
import { bound, interval, lookedUp, periodEnd, timeAs, truncatedWallTime } from '../time-sql.ts';
import { doubtfulTableChecks, flagChecks, type LabelledSeries, seriesOfDateTable } from './date-table.ts';
import { type Extent, MICROSECOND, series, seriesOfRuns } from './series.ts';
import { Subquery } from './stream.ts';

interface Stretch {
  readonly start: Sql;
  readonly end: Sql;
}

/** Wall time will do unless some bound falls inside a day. */
export function clockType({ atom, axis }: Window, context: Context): DataType {
  const isInstant = context.dimension(axis.field).type.kind === 'timestamptz';
  return isInstant && (atom === undefined || isWithinDay(atom)) ? TYPES.timestamptz : TYPES.timestamp;
}

/** Arrays with an entry for each period. Starts and ends both ascend, so the stretches that hold a time lie side by side. */
export interface Stretches {
  readonly periodStarts: Sql;
  /** Of the stretch that counts towards the period. */
  readonly starts: Sql;
  readonly ends: Sql;
  /** The axis's dimensions, if they are looked up in a date table. */
  readonly labels: ReadonlyMap<Dimension, { readonly values: Sql; readonly sortValues: Sql | undefined }>;
}

function periodsOf({ axis, ago }: Window, extent: Extent, context: Context): LabelledSeries | undefined {
  if (axis.readsDateTable) return seriesOfDateTable(axis, ago, extent, context);
  return axis.grain && { ...(axis.hasRuns ? seriesOfRuns : series)(axis, axis.grain, extent, context), labels: [] };
}

export function stretches(window: Window, extent: Extent, context: Context): Stretches {
  const clock = new Clock(clockType(window, context), context);
  const { axis } = window;
  const { range } = axis;
  const lower = range.start ? bound(range.start, clock.type, context) : clock.constant('-infinity');
  const upper = range.end ? bound(range.end, clock.type, context) : clock.constant('infinity');
  const periods = periodsOf(window, extent, context);

  const shown = new Subquery('shown', context);
  const label = shown.column(periods ? periods.start.sql : lower);
  let period: Stretch = { start: lower, end: upper };
  if (periods) {
    const own = (time: Sql): Sql => timeAs({ sql: time, type: periods.start.type }, clock.type, context);
    period = {
      start: sql`greatest(${own(periods.start.sql)}, ${lower})`,
      end: sql`least(${own(periods.end)}, ${upper})`,
    };
  }
  const cut = { start: shown.column(period.start), end: shown.column(period.end) };
  const moved = window.atStartOf?.isAfterAgo
    ? firstPeriod(movedBack(cut, window, clock), window, clock)
    : movedBack(firstPeriod(cut, window, clock), window, clock);

  const start = startOfStretch(moved, window, clock);
  // Where a calendar has no period to move to, the stretch is null.
  const isInCalendar =
    window.limits.first || window.limits.end ? [sql`${start} is not null`, sql`${moved.end} is not null`] : [];
  const labels = periods?.labels ?? [];
  const labelValues = labels.flatMap(({ value, sortValue }) => (sortValue ? [value, sortValue] : [value]));
  const values = [label, start, moved.end, ...labelValues.map(shown.column)];

  const counted = new Subquery('counted', context);
  const order = sql`order by ${counted.column(start)}, ${counted.column(moved.end)}, ${counted.column(label)}`;
  const columns = values.map((each, index) => sql`array_agg(${counted.column(each)} ${order}) as ${text(`a${index}`)}`);
  const where = [...(periods?.where ?? []), ...flagChecks(axis, context), ...doubtfulTableChecks(axis, context)];
  const from = counted.from({ from: shown.from({ from: periods?.from, where }), where: isInCalendar });
  const shared = context.share('periods', select({ columns, from }));
  const arrayOf = (value: Sql): Sql => sql`(select ${text(`a${values.indexOf(value)}`)} from ${shared})`;
  return {
    periodStarts: arrayOf(label),
    starts: arrayOf(start),
    ends: arrayOf(moved.end),
    labels: new Map(
      labels.map(({ dimension, value, sortValue }) => [
        dimension,
        { values: arrayOf(shown.column(value)), sortValues: sortValue && arrayOf(shown.column(sortValue)) },
      ]),
    ),
  };
}

function movedBack({ start, end }: Stretch, { ago, axis }: Window, clock: Clock): Stretch {
  if (!ago) return { start, end };
  if (isUneven(ago.unit)) return shifted({ start, end }, certain(ago.shift, 'a shift'), clock);
  const length = lengthOf(ago.count, ago.unit);
  const movedStart = clock.minus(start, length);
  if (axis.grain && isWithinDay(axis.grain))
    return { start: movedStart, end: sql`(${movedStart} + (${end} - ${start}))` };
  if (length.unit !== 'months') return { start: movedStart, end: clock.minus(end, length) };
  // Months differ in length: a day stays one day, a month's end stays its end, and otherwise the last day is moved.
  const [from, to, months] = [clock.wall(start), clock.wall(end), interval(length)];
  const movedEnd = sql`case when ${to} <= ${from} + interval '1 day' then ${from} - ${months} + (${to} - ${from})
    when ${to} = date_trunc('month', ${to}) then ${to} - ${months}
    else ${to} - ${MICROSECOND} - ${months} + ${MICROSECOND} end`;
  return { start: movedStart, end: clock.fromWall(sql`(${movedEnd})`) };
}

/** The same place in the matching period, or that period's end if it is shorter. `at` picks the period. */
function shiftedTime(wall: Sql, at: Sql, shift: Shift): Sql {
  const entry = (values: readonly string[]): Sql => lookedUp(sql`(${at})::date`, shift.from, values);
  return sql`least(${entry(shift.starts)} + (${wall} - ${entry(shift.from)}), ${entry(shift.ends)})`;
}

/** A stretch that would start before the calendar does has no start, as the window allows no rows there. */
function shiftedStart(wall: Sql, shift: Shift): Sql {
  return sql`coalesce(case when isfinite(${wall}) then ${shiftedTime(wall, wall, shift)} end, '-infinity')`;
}

function shifted({ start, end }: Stretch, shift: Shift, clock: Clock): Stretch {
  const [from, to] = [clock.wall(start), clock.wall(end)];
  const lastMoment = sql`(${to} - ${MICROSECOND})`;
  const [lastStart, wholeEnd] = [shift.from, shift.ends].map((values) =>
    lookedUp(sql`${lastMoment}::date`, shift.from, values),
  ) as [Sql, Sql];
  // A period's end stays its end, but its last week alone stays one week.
  const isWhole = and([
    sql`${to} = any(${parameter(shift.from, 'date[]')})`,
    shift.keepsEnds ? TRUE : sql`${from} <= ${lastStart}`,
  ]);
  const movedEnd = sql`case when not isfinite(${to}) then ${to} when ${isWhole} then ${wholeEnd} else ${shiftedTime(to, lastMoment, shift)} end`;
  return { start: clock.fromWall(shiftedStart(from, shift)), end: clock.fromWall(sql`(${movedEnd})`) };
}

function startOfStretch({ start, end }: Stretch, { rolling, toDate }: Window, clock: Clock): Sql {
  if (rolling && !isUneven(rolling.unit)) return clock.minus(end, lengthOf(rolling.count, rolling.unit));
  if (rolling) return clock.fromWall(shiftedStart(clock.wall(end), certain(rolling.shift, 'a shift')));
  if (toDate === 'ALL') return clock.constant('-infinity');
  if (!toDate) return start;
  return clock.fromWall(truncatedWallTime(clock.wall(sql`(${end} - ${MICROSECOND})`), toDate, clock.context));
}

function firstPeriod(period: Stretch, { atStartOf, axis }: Window, clock: Clock): Stretch {
  if (!atStartOf || !axis.grain) return period;
  const wall = truncatedWallTime(clock.wall(period.start), atStartOf.of, clock.context);
  const start = clock.fromWall(wall);
  if (isUneven(axis.grain))
    return { start, end: clock.fromWall(periodEnd({ sql: wall, type: TYPES.timestamp }, axis.grain, clock.context)) };
  const { unit, count } = GRAIN_LENGTHS[axis.grain];
  return { start, end: clock.minus(start, { unit, count: -count }) };
}

/** Arithmetic on instants or on wall times, by the query's zone. */
class Clock {
  readonly type: DataType;
  readonly context: Context;

  constructor(type: DataType, context: Context) {
    this.type = type;
    this.context = context;
  }

  constant(value: 'infinity' | '-infinity'): Sql {
    return text(`'${value}'::${this.type.sql}`);
  }

  wall(time: Sql): Sql {
    return timeAs({ sql: time, type: this.type }, TYPES.timestamp, this.context);
  }

  fromWall(wall: Sql): Sql {
    return timeAs({ sql: wall, type: TYPES.timestamp }, this.type, this.context);
  }

  minus(time: Sql, length: Length): Sql {
    if (length.unit === 'hours' || length.unit === 'minutes') return sql`(${time} - ${interval(length)})`;
    return this.fromWall(sql`(${this.wall(time)} - ${interval(length)})`);
  }
}
