import { CALENDAR_COLUMNS } from '../../bind/tables/calendar.ts';
import { type DataType, TYPES } from '../../query/data-type.ts';
import { GRAIN_LENGTHS, isUneven, isWithinDay, periodsOf } from '../../query/periods.ts';
import type { Dimension, Grain } from '../../query/query.ts';
import { fill, NULL, name, parameter, type Sql, sql, text } from '../../sql/tree.ts';
import { fieldFilterSql } from '../conditions.ts';
import type { Context } from '../context.ts';
import { dimensionSql, type FieldReader } from '../dimensions.ts';
import { type Axis, MAX_PERIODS } from '../logical/axis.ts';
import { TOO_MANY_PERIODS } from '../plan.ts';
import { bound, interval, periodStart, type Typed, timeAs } from '../time-sql.ts';
import { Subquery } from './stream.ts';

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
  /** Where the period ends, which is where the next would start. */
  readonly end: Sql;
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
  const alias = context.alias('period');
  const period = { sql: name(alias, 'start'), type };
  const picked = axis.periodFilters.map((filter) =>
    fieldFilterSql(filter, periodReader(axis, period, context), context),
  );
  const notEmpty = start && end ? [sql`${bound(start, type, context)} < ${bound(end, type, context)}`] : [];
  const where = [...picked, ...notEmpty];

  if (isUneven(grain)) {
    const list = periodsOf(grain, context.calendar);
    const [starts, ends] = [parameter(list.slice(0, -1), 'timestamp[]'), parameter(list.slice(1), 'timestamp[]')];
    const periodEnd = name(alias, 'finish');
    const shown = [sql`${periodEnd} > ${start ? bound(start, type, context) : first}`, sql`${period.sql} <= ${last}`];
    const from = sql`unnest(${starts}, ${ends}) as ${name(alias)} (start, finish)`;
    return { from, where: [...where, ...shown], start: period, end: periodEnd };
  }

  const length = GRAIN_LENGTHS[grain];
  const furthest = sql`${first} + ${interval({ ...length, count: length.count * MAX_PERIODS })}`;
  // Only the data can say how long an open range is. The cast fails with a message that the engine knows,
  // and reads the open end so that Postgres cannot try it while planning. The ends show whether one is infinite.
  const refusal = sql`(${text(`'${TOO_MANY_PERIODS} '`)} || ${first} || ' ' || (${last}))::${cast}`;
  const tooLong = sql`not isfinite(${first}) or ${last} > ${furthest}`;
  const checkedLast = start && end ? last : sql`case when ${tooLong} then ${refusal} else ${last} end`;
  const from = sql`generate_series(${first}, ${checkedLast}, ${interval(length)}) as ${name(alias)} (start)`;
  return { from, where, start: period, end: sql`(${period.sql} + ${interval(length)})` };
}

/** No run is longer than the days that two kinds of year share. */
const LONGEST_RUN = text("interval '1 year'");
const LONGEST_RUN_OF_HOURS = text("interval '12 hours'");

/** The series with neighbours joined into one period wherever the axis's dimensions do not tell them apart. */
export function seriesOfRuns(axis: Axis, grain: Grain, extent: Extent, context: Context): Series {
  // At an open end, the last run must not stop on the day that the data does.
  const lastWithRows = axis.range.end ? undefined : extent.last();
  const beyond = (): Sql => sql`${lastWithRows ?? NULL} + ${isWithinDay(grain) ? LONGEST_RUN_OF_HOURS : LONGEST_RUN}`;
  const { from, where, start, end } = series(axis, grain, { ...extent, last: beyond }, context);
  const runs = new Subquery('runs', context);
  for (const dimension of axis.dimensions) runs.column(periodDimension(dimension, axis, start, context));
  const groupBy = runs.positions();
  const [first, last] = [runs.column(sql`min(${start.sql})`), runs.column(sql`max(${end})`)];
  return {
    from: runs.from({ from, where, groupBy }),
    where: lastWithRows ? [sql`${first} <= ${lastWithRows}`] : [],
    start: { sql: first, type: start.type },
    end: last,
  };
}

/** A dimension of the axis, for the period that starts at `start`. */
export function periodDimension(dimension: Dimension, axis: Axis, start: Typed, context: Context): Sql {
  return dimensionSql(dimension, periodReader(axis, start, context), context);
}

export function periodReader({ related }: Axis, start: Typed, context: Context): FieldReader {
  return (field) => {
    const formula = related.formulas.get(field);
    if (formula) {
      return {
        sql: sql`(${fill(formula.template, () => timeAs(start, formula.timeType, context))})`,
        type: formula.type,
      };
    }
    const column = CALENDAR_COLUMNS.get(related.calendar.get(field) ?? '');
    if (!column) return start;
    return {
      sql: column.value(timeAs(start, TYPES.date, context), context.calendar.fiscalYearStart),
      type: column.type,
    };
  };
}
