import { type DataType, TYPES } from '../query/data-type.ts';
import { quoteLiteral, quoteName } from '../sql/print.ts';
import { type Sql, text } from '../sql/tree.ts';

export interface Calendar {
  readonly source: Sql;
  readonly columns: ReadonlyMap<string, DataType>;
}

/** A row for each day, computed inside the query, so that it needs no right to write. */
export function calendar(range: { readonly from: string; readonly to: string }, fiscalYearStart: number): Calendar {
  const part = (field: string, of = 'day'): string => `date_part('${field}', ${of})::integer`;
  // Moves a fiscal year onto the calendar year in which it ends.
  const fiscalDay = `day + interval '${(13 - fiscalYearStart) % 12} months'`;
  const columns: [name: string, type: DataType, sql: string][] = [
    ['date', TYPES.date, 'day'],
    ['year', TYPES.integer, part('year')],
    ['quarter', TYPES.integer, part('quarter')],
    ['month', TYPES.integer, part('month')],
    ['month_name', TYPES.text, "to_char(day::timestamp, 'FMMonth')"],
    ['week', TYPES.integer, part('week')],
    ['day_of_month', TYPES.integer, part('day')],
    ['day_of_week', TYPES.integer, part('isodow')],
    ['is_weekend', TYPES.boolean, `${part('isodow')} > 5`],
    ['fiscal_year', TYPES.integer, part('year', fiscalDay)],
    ['fiscal_quarter', TYPES.integer, part('quarter', fiscalDay)],
    ['month_ago', TYPES.date, "(day - interval '1 month')::date"],
    ['year_ago', TYPES.date, "(day - interval '1 year')::date"],
  ];
  const [first, last] = [range.from, range.to].map((day) => `date ${quoteLiteral(day)}`);
  // Postgres can estimate the length of a series of integers, but not of times.
  const days = `select ${first} + n as day from generate_series(0, ${last} - ${first}) as n`;
  const list = columns.map(([name, , sql]) => `${sql} as ${quoteName(name)}`).join(', ');
  return {
    source: text(`(select ${list} from (${days}) as days)`),
    columns: new Map(columns.map(([name, type]) => [name, type])),
  };
}
