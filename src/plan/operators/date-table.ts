// The periods of an axis whose labels come from the user's own date table (see logical/date-tables.ts).
import { certain } from '../../query/collections.ts';
import { isUneven, lengthOf } from '../../query/periods.ts';
import type { Dimension, Span } from '../../query/query.ts';
import { and, or, type Sql, select, sql, text } from '../../sql/tree.ts';
import { refusedIf } from '../calendars/refusals.ts';
import { fieldFilterSql } from '../conditions.ts';
import type { Context } from '../context.ts';
import { dimensionSql, type FieldReader } from '../dimensions.ts';
import type { Axis } from '../logical/axis.ts';
import type { DateTable } from '../logical/date-tables.ts';
import { Rows } from '../rows/rows.ts';
import { interval, type Typed } from '../time-sql.ts';
import { type Extent, periodReader, type Series, series } from './series.ts';
import { Subquery } from './stream.ts';

/** Periods whose labels cannot be worked out from their starts. */
export interface LabelledSeries extends Series {
  readonly labels: readonly { readonly dimension: Dimension; readonly value: Sql; readonly sortValue?: Sql }[];
}

/** Many date tables have a row for 9999-12-31, so the days are not followed to the table's end. */
const LONGEST_PERIOD = text("interval '10 years'");

interface Days {
  readonly from: Sql;
  readonly day: Sql;
  readonly fields: ReadonlyMap<string, { readonly value: Sql; readonly sortBy: Sql | undefined }>;
  /** Nothing for a field that is not the table's. */
  read(field: string): Typed | undefined;
}

/** The rows that the caller may see, with the fields as the caller sees them. */
export function daysOf({ table, day, columns }: DateTable, context: Context): Days {
  const rows = new Rows(context.table(table), context);
  const days = new Subquery('days', context);
  const { base } = rows.joins;
  const fields = new Map(
    [...columns].map(([field, { expression, sortBy }]) => [
      field,
      {
        value: days.column(rows.values.seen(base, expression)),
        sortBy: sortBy && days.column(rows.values.seen(base, sortBy)),
      },
    ]),
  );
  const date = days.column(rows.values.seenField(base, day));
  const read = (field: string): Typed | undefined => {
    const [value, [entry]] = [fields.get(field)?.value, context.dimension(field).byBase.values()];
    return value && entry && { sql: value, type: entry.type };
  };
  // The offset keeps Postgres from trying the caller's conditions on hidden rows.
  return { day: date, fields, read, from: days.from({ ...rows.relation(), offset: text('0') }) };
}

/** The days that the filters keep, joined into one period for each group of the axis's dimensions. */
export function seriesOfDateTable(axis: Axis, ago: Span | undefined, extent: Extent, context: Context): LabelledSeries {
  const dateTable = certain(axis.related.dateTable, 'a date table');
  const lastWithRows = axis.range.end ? undefined : extent.last();
  // At an open end, the last period must not stop on the day that the data does.
  const beyond = (): Sql => {
    const { day, from } = daysOf(dateTable, context);
    const [last, lastOfTable] = [certain(lastWithRows, 'an open end'), select({ columns: [sql`max(${day})`], from })];
    return sql`greatest(${last}, least((${lastOfTable}), ${last} + ${LONGEST_PERIOD}))`;
  };
  const everyDay = { ...axis, periodFilters: [] };
  const { from, where, start, end } = series(everyDay, 'DAY', { ...extent, last: beyond }, context);
  const days = daysOf(dateTable, context);
  const read: FieldReader = (field) => days.read(field) ?? periodReader(axis, start, context)(field);

  const runs = new Subquery('runs', context);
  const values = axis.dimensions.map((dimension) => runs.column(dimensionSql(dimension, read, context)));
  const groupBy = runs.positions();
  const labels = axis.dimensions.map((dimension, index) => {
    const sortBy = dimension.kind === 'field' ? days.fields.get(dimension.name)?.sortBy : undefined;
    return {
      dimension,
      value: certain(values[index], 'a label'),
      sortValue: sortBy && runs.column(sql`min(${sortBy})`),
    };
  });
  const [first, last] = [runs.column(sql`min(${start.sql})`), runs.column(sql`max(${end})`)];
  const [count, distinctDays] = [runs.column(sql`count(*)`), runs.column(sql`count(distinct ${start.sql})`)];
  const isBroken = or([sql`${count} <> ${last}::date - ${first}::date`, sql`${count} <> ${distinctDays}`]);
  const checks = [refusedIf(isBroken, 'baseview: broken stretch', count)];
  // With no dimensions the one period is the whole range, which `ago` may move by any length.
  const isWholeRange = axis.dimensions.length === 0;
  if (ago && ago.count > 0 && !isUneven(ago.unit) && !isWholeRange) {
    const overlaps = sql`${last} - ${interval(lengthOf(ago.count, ago.unit))} > ${first}`;
    checks.push(refusedIf(overlaps, 'baseview: overlapping stretch', count));
  }
  const isShown = lastWithRows && !isWholeRange ? sql`${first} <= ${lastWithRows}` : sql`${count} > 0`;
  return {
    from: runs.from({
      from: sql`${from} left join ${days.from} on ${days.day} = ${start.sql}::date`,
      where: [...where, ...axis.periodFilters.map((filter) => fieldFilterSql(filter, read, context))],
      groupBy,
    }),
    where: [sql`case when ${isShown} then ${and(checks)} else false end`],
    start: { sql: first, type: start.type },
    end: last,
    labels,
  };
}

/**
 * A flag such as `is_holiday` stays on the rows that a window reads. One such as `is_this_year` would leave it none, so
 * these conditions refuse a flag that is true, or false, on just one unbroken stretch of days.
 */
export function flagChecks({ related: { dateTable }, flags }: Axis, context: Context): Sql[] {
  return flags.map((flag) => {
    const { day, fields, from } = daysOf(certain(dateTable, 'a date table'), context);
    const isSet = sql`${certain(fields.get(flag), flag).value} is true`;
    const sides = new Subquery('sides', context);
    sides.column(isSet);
    const groupBy = sides.positions();
    const isUnbroken = sides.column(sql`count(*) = max(${day}) - min(${day}) + 1`);
    const check = refusedIf(
      sql`count(*) = 2 and bool_or(${isUnbroken})`,
      'baseview: flag names a stretch',
      sql`count(*)`,
    );
    return sql`(${select({ columns: [check], from: sides.from({ from, where: [sql`isfinite(${day})`], groupBy }) })})`;
  });
}

const LEAST_DAYS = text('365');
const LEAST_RUN_DAYS = text('7');

/**
 * A window keeps a filter on a parent's column as it is, which leaves it no rows if the column names a stretch of time.
 * These conditions refuse a table that has a row for each day, and a column that stays the same for weeks on end.
 */
export function doubtfulTableChecks({ doubtfulTables }: Axis, context: Context): Sql[] {
  return doubtfulTables.map((table) => {
    const sample = daysOf(table, context);
    const first = new Subquery('first_rows', context);
    const firstDay = first.column(sample.day);
    // Most tables fail this on their first rows, and so are not read any further.
    const mayBeDaily = select({
      columns: [sql`count(distinct ${firstDay}) >= ${LEAST_DAYS}`],
      from: first.from({ from: sample.from, limit: sql`${LEAST_DAYS} + 5` }),
    });

    const { day, from, fields, read } = daysOf(table, context);
    const steps = new Subquery('steps', context);
    const previous = (value: Sql): Sql => sql`lag(${value}) over (order by ${day})`;
    const follows = steps.column(sql`${day} = ${previous(day)} + 1`);
    const changes = [...fields.keys()].map((name) => {
      const value = dimensionSql({ kind: 'field', name }, (field) => certain(read(field), field), context);
      return sql`count(*) filter (where ${follows} and ${steps.column(sql`${value} is distinct from ${previous(value)}`)})`;
    });
    // A few rows may stand for "unknown" and the like.
    const isDaily = sql`count(*) filter (where not ${follows}) <= 5`;
    const hasRuns = or(changes.map((count) => sql`${count} between 1 and count(*) / ${LEAST_RUN_DAYS} + 1`));
    const check = refusedIf(and([isDaily, hasRuns]), 'baseview: undeclared date table', text('count(*)'));
    return sql`case when (${mayBeDaily}) then (${select({ columns: [check], from: steps.from({ from }) })}) else true end`;
  });
}
