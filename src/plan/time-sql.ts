import { type DataType, isTimeKind, type TimeKind, TYPES } from '../query/data-type.ts';
import {
  GRAIN_LENGTHS,
  isOwnGrain,
  isWithinDay,
  type Length,
  monthOffset,
  POSTGRES_PARTS,
  periodsOf,
} from '../query/periods.ts';
import type { Grain, OwnGrain, Part } from '../query/query.ts';
import { boundText, type Moment, type TimeRange } from '../query/time-range.ts';
import { and, parameter, type Sql, sql, text } from '../sql/tree.ts';
import type { Context } from './context.ts';

export interface Typed {
  readonly sql: Sql;
  readonly type: DataType;
  /** The `timestamp` column that this instant is read from, and the zone in which that is written. */
  readonly stored?: { readonly sql: Sql; readonly zone: string } | undefined;
}

export function timeKindOf({ kind }: DataType): TimeKind {
  if (!isTimeKind(kind)) throw new Error(`Internal error: ${kind} is not a time.`);
  return kind;
}

export function interval({ count, unit }: Length): Sql {
  return text(`interval '${count} ${unit}'`);
}

function zone({ calendar }: Context): Sql {
  return parameter(calendar.zone, 'text');
}

/** The time as a clock in the query's zone shows it. Only timestamptz is moved. */
export function wallTime(time: Typed, context: Context): Sql {
  if (time.type.kind === 'timestamp') return time.sql;
  // A cast uses the session's zone, and saves looking the zone up for each row.
  const castIsEnough = time.type.kind === 'date' || context.calendar.zone === context.sessionZone;
  return castIsEnough ? sql`(${time.sql})::timestamp` : sql`(${time.sql} at time zone ${zone(context)})`;
}

/** The time as another kind of time, by the query's zone. */
export function timeAs(time: Typed, type: DataType, context: Context): Sql {
  if (time.type.kind === type.kind) return time.sql;
  const wall = wallTime(time, context);
  if (type.kind === 'timestamptz') return sql`(${wall} at time zone ${zone(context)})`;
  return type.kind === 'date' ? sql`(${wall})::date` : wall;
}

/** The start of the period that holds the time: a date for a day or more. */
export function periodStart(time: Typed, grain: Grain, context: Context): Typed {
  if (isWithinDay(grain)) {
    const unit = text(`'${grain.toLowerCase()}'`);
    const inZone = time.type.kind === 'timestamptz' ? sql`, ${zone(context)}` : text('');
    return { sql: sql`date_trunc(${unit}, ${time.sql}${inZone})`, type: time.type };
  }
  if (grain === 'DAY') return { sql: timeAs(time, TYPES.date, context), type: TYPES.date };
  if (isOwnGrain(grain))
    return { sql: ownPeriodEdge(timeAs(time, TYPES.date, context), grain, 'start', context), type: TYPES.date };
  return { sql: sql`(${truncatedWallTime(wallTime(time, context), grain, context)})::date`, type: TYPES.date };
}

/** The entry of `values` for the period that holds the day, found by binary search. It is null outside the periods. */
export function lookedUp(day: Sql, periods: readonly string[], values: readonly string[]): Sql {
  return sql`(${parameter(values, 'date[]')})[width_bucket(${day}, ${parameter(periods, 'date[]')})]`;
}

function ownPeriodEdge(day: Sql, grain: OwnGrain, edge: 'start' | 'end', { calendar }: Context): Sql {
  const periods = periodsOf(grain, calendar);
  return lookedUp(day, periods, edge === 'start' ? periods.slice(0, -1) : periods.slice(1));
}

/** Where the period that starts at `start` ends, in the same type. */
export function periodEnd(start: Typed, grain: Grain, context: Context): Sql {
  const cast = text(start.type.sql);
  if (isOwnGrain(grain)) return sql`${ownPeriodEdge(sql`(${start.sql})::date`, grain, 'end', context)}::${cast}`;
  if (grain !== 'ISO_YEAR') return sql`(${start.sql} + ${interval(GRAIN_LENGTHS[grain])})::${cast}`;
  return sql`${truncatedWallTime(sql`(${start.sql} + interval '54 weeks')`, grain, context)}::${cast}`;
}

export function truncatedWallTime(wall: Sql, grain: Grain, context: Context): Sql {
  const { calendar } = context;
  if (isOwnGrain(grain)) return sql`${ownPeriodEdge(sql`(${wall})::date`, grain, 'start', context)}::timestamp`;
  if (grain === 'ISO_YEAR') {
    // A week belongs to the year of its Thursday, and a year's first week holds 4 January.
    const newYear = sql`date_trunc('year', date_trunc('week', ${wall}) + interval '3 days')`;
    return sql`date_trunc('week', ${newYear} + interval '3 days')`;
  }
  const unit = text(`'${grain.replace('FISCAL_', '').toLowerCase()}'`);
  const count = grain === 'WEEK' ? calendar.weekStart - 1 : monthOffset(grain, calendar);
  if (count === 0) return sql`date_trunc(${unit}, ${wall})`;
  const offset = interval({ count, unit: GRAIN_LENGTHS[grain].unit });
  return sql`(date_trunc(${unit}, ${wall} - ${offset}) + ${offset})`;
}

const PART_NAMES = Object.fromEntries([...POSTGRES_PARTS].map(([name, part]) => [part, name.toLowerCase()]));

export function timePart(time: Typed, part: Part, context: Context): Typed {
  const value = sql`date_part(${text(`'${PART_NAMES[part]}'`)}, ${wallTime(time, context)})`;
  // The year of an infinite time is infinite, which no integer holds.
  const finite = part.endsWith('YEAR') ? sql`case when isfinite(${time.sql}) then ${value} end` : value;
  return { sql: sql`(${finite})::integer`, type: TYPES.integer };
}

export function bound(moment: Moment, type: DataType, { calendar }: Context): Sql {
  const kind = timeKindOf(type);
  return parameter(boundText(moment, kind, calendar.zone), kind);
}

/** An instant as the column would hold it. */
export function asStored(instant: Sql, { zone }: NonNullable<Typed['stored']>): Sql {
  return sql`((${instant}) at time zone ${parameter(zone, 'text')})`;
}

/** Compares the bare time with constants, so that an index on it can be used. */
export function withinRange(time: Typed, { start, end }: TimeRange, context: Context): Sql {
  const compared = (operator: '>=' | '<', moment: Moment | undefined): Sql[] => {
    if (!moment) return [];
    const [value, { stored }] = [bound(moment, time.type, context), time];
    const exact = sql`${time.sql} ${text(operator)} ${value}`;
    if (!stored) return [exact];
    const onColumn = sql`${stored.sql} ${text(operator)} ${asStored(value, stored)}`;
    // Where clocks change, the column's order is not quite that of the instants.
    return stored.zone === 'UTC'
      ? [onColumn]
      : [sql`${onColumn} ${text(operator === '<' ? '+' : '-')} interval '1 day'`, exact];
  };
  return and([...compared('>=', start), ...compared('<', end)]);
}
