import { certain } from '../../query/collections.ts';
import { TYPES } from '../../query/data-type.ts';
import { and, join, or, type Sql, select, sql } from '../../sql/tree.ts';
import { fieldFilterSql } from '../conditions.ts';
import type { Context } from '../context.ts';
import { dimensionSql, type FieldReader } from '../dimensions.ts';
import type { PossibleCut } from '../logical/whole-periods.ts';
import { daysOf } from '../operators/date-table.ts';
import { Rows } from '../rows/rows.ts';
import { onlyIf } from '../rows/values.ts';
import { periodStart } from '../time-sql.ts';

/** The value, or null if a date table's columns cut into the periods that its rows stand for. */
export function unlessCut(value: Sql, cuts: readonly PossibleCut[] | undefined, context: Context): Sql {
  const keepsWhole = (cut: PossibleCut): Sql =>
    or([
      sql`not exists (${cutPeriods(cut, context)})`,
      ...(cut.isByKey ? [sql`exists (${rowsOfOtherDays(cut, context)})`] : []),
    ]);
  return onlyIf(and(cuts?.map(keepsWhole) ?? []), value);
}

function cutPeriods({ home, dateTable, labels, filters }: PossibleCut, context: Context): Sql {
  const days = daysOf(dateTable, context);
  const read: FieldReader = (field) => certain(days.read(field), field);
  const passes = sql`(${and(filters.map((filter) => fieldFilterSql(filter, read, context)))}) is true`;
  const values = [passes, ...labels.map((label) => dimensionSql(label, read, context))];
  const period = periodStart({ sql: days.day, type: TYPES.date }, certain(home.period, 'a period').unit, context);
  const having = [sql`bool_or(${passes})`, sql`count(distinct row(${join(values)})) > 1`];
  return select({ columns: [], from: days.from, groupBy: [period.sql], having });
}

/** Rows whose key leads to a day outside their period. If there are any, the key is some other date of theirs. */
function rowsOfOtherDays({ home, dateTable }: PossibleCut, context: Context): Sql {
  const { field, unit } = certain(home.period, 'a period');
  const rows = new Rows(home, context);
  const own = {
    sql: rows.values.seenField(rows.joins.base, field),
    type: certain(home.dimensions.get(field), field).type,
  };
  const keyed = { sql: rows.values.seenField(rows.at([dateTable.table]), dateTable.day), type: TYPES.date };
  const differs = sql`${periodStart(own, unit, context).sql} <> ${periodStart(keyed, unit, context).sql}`;
  return select({ columns: [], ...rows.relation([differs]) });
}
