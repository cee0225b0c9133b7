import { type DataType, TYPES } from '../../query/data-type.ts';
import { GRAIN_LENGTHS, isWithinDay } from '../../query/periods.ts';
import type { Dimension, Grain } from '../../query/query.ts';
import { name, type Sql, sql, text } from '../../sql/tree.ts';
import { fieldFilterSql } from '../conditions.ts';
import type { Context } from '../context.ts';
import { dimensionSql, type FieldReader } from '../dimensions.ts';
import { type Axis, MAX_PERIODS } from '../logical/axis.ts';
import { TOO_MANY_PERIODS } from '../plan.ts';
import { bound, interval, periodStart, type Typed, timeAs } from '../time-sql.ts';

export const MICROSECOND = text("interval '1 microsecond'");

/** The first and last periods that have rows, for the ends that the time filter leaves open. */
export interface Extent {
  first(): Sql;
  last(): Sql;
}

/** The axis's periods, as rows that hold their starts. */
export interface Series {
  readonly from: Sql;
  readonly where: readonly Sql[];
  readonly start: Typed;
}

/** Days and longer are counted on the wall calendar. Hours are counted as they pass, so a repeated hour is two. */
export function startType(axis: Axis, grain: Grain, context: Context): DataType {
  return isWithinDay(grain) ? context.dimension(axis.field).type : TYPES.timestamp;
}

export function series(axis: Axis, grain: Grain, extent: Extent, context: Context): Series {
  const type = startType(axis, grain, context);
  const periodOf = (time: Sql): Sql => timeAs(periodStart({ sql: time, type }, grain, context), type, context);
  const { start, end } = axis.range;
  const cast = text(type.sql);
  const first = start ? periodOf(bound(start, type, context)) : sql`(${extent.first()})::${cast}`;
  const last = end ? sql`${bound(end, type, context)} - ${MICROSECOND}` : sql`(${extent.last()})::${cast}`;
  const length = GRAIN_LENGTHS[grain];
  const furthest = sql`${first} + ${interval({ ...length, count: length.count * MAX_PERIODS })}`;
  // Only the data can say how long an open range is. The cast fails with a message that the engine knows,
  // and reads the open end so that Postgres cannot try it while planning. The ends show whether one is infinite.
  const refusal = sql`(${text(`'${TOO_MANY_PERIODS} '`)} || ${first} || ' ' || (${last}))::${cast}`;
  const tooLong = sql`not isfinite(${first}) or ${last} > ${furthest}`;
  const checkedLast = start && end ? last : sql`case when ${tooLong} then ${refusal} else ${last} end`;

  const alias = context.alias('period');
  const period = { sql: name(alias, 'start'), type };
  const from = sql`generate_series(${first}, ${checkedLast}, ${interval(length)}) as ${name(alias)} (start)`;
  const picked = axis.periodFilters.map((filter) =>
    fieldFilterSql(filter, periodReader(axis, period, context), context),
  );
  const notEmpty = start && end ? [sql`${bound(start, type, context)} < ${bound(end, type, context)}`] : [];
  return { from, where: [...picked, ...notEmpty], start: period };
}

/** A dimension of the axis, for the period that starts at `start`. */
export function periodDimension(dimension: Dimension, axis: Axis, start: Typed, context: Context): Sql {
  return dimensionSql(dimension, periodReader(axis, start, context), context);
}

function periodReader({ calendar }: Axis, start: Typed, context: Context): FieldReader {
  return (field) => {
    const column = calendar.get(field);
    if (!column) return start;
    return {
      sql: column.value(timeAs(start, TYPES.date, context), context.calendar.fiscalYearStart),
      type: column.type,
    };
  };
}
