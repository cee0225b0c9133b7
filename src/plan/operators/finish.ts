import { badQuery } from '../../query/errors.ts';
import type { Query } from '../../query/query.ts';
import { join, parameter, type Select, type SelectClauses, type Sql, select, sql, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { leadOrderBy } from '../rows/passed-keys.ts';
import { partition } from './pick.ts';
import { Subquery } from './stream.ts';

type PageArgument = 'limit' | 'offset';

export interface SortKey {
  readonly value: Sql;
  readonly descending: boolean;
  /** False where it is known never to be. */
  readonly mayBeNull?: boolean;
}

/** The answer's rows, before they are sorted and paged. */
export interface Unsorted {
  readonly from: Sql | undefined;
  readonly where: readonly Sql[];
  /** The columns to group by, if the select aggregates. */
  readonly groups?: readonly Sql[];
  readonly having?: readonly Sql[];
  readonly columns: readonly Sql[];
  readonly order: readonly SortKey[];
}

/** Keeps the first rows for each combination of `per`. */
export function limitPer(rows: Unsorted, per: readonly Sql[], count: number, context: Context): Unsorted {
  checkCount(count, 'The count of limitPer');
  const inner = new Subquery('groups', context);
  for (const group of rows.groups ?? []) inner.column(group);
  const groupBy = inner.positions();
  const ranked = new Subquery('ranked', context);
  const outside = (value: Sql): Sql => ranked.column(inner.column(value));
  const columns = rows.columns.map(outside);
  const order = rows.order.map((key) => ({ ...key, value: outside(key.value) }));
  const within = rows.order.map((key) => sorted(inner.column(key.value), key));
  const rank = ranked.column(sql`row_number() over (${partition(per.map(inner.column))} order by ${join(within)})`);
  const from = ranked.from({ from: inner.from({ from: rows.from, where: rows.where, groupBy, having: rows.having }) });
  return { from, where: [sql`${rank} <= ${parameter(String(count), 'bigint')}`], columns, order };
}

/** Names the columns, sorts with nulls last, counts and takes the page. */
export function finish(rows: Unsorted, query: Query, context: Context): Sql {
  const where = [...rows.where, ...context.conditions.values()];
  const hasSlots = context.options.slots !== undefined;
  const order = rows.order.map((key, index) => (index > 0 ? key : { ...key, ...leadOrderBy(key.value, context) }));
  return { ...sortedPage({ ...rows, where, order }, query, hasSlots), with: context.sharedQueries };
}

/** With `hasSlots`, a cached plan can be given another limit and offset. */
export function sortedPage(rows: Unsorted, { limit, offset, countRows }: Query, hasSlots = false): Select {
  const page = (count: number, argument: PageArgument): Sql =>
    parameter(pageValue(count, argument), 'bigint', hasSlots ? argument : undefined);
  const position = (value: Sql): Sql => {
    const index = rows.columns.indexOf(value);
    // A bare constant would be read as a position, so an expression that is not a column is wrapped.
    return index < 0 ? sql`coalesce(${value})` : text(String(index + 1));
  };
  const columns = countRows ? [...rows.columns, text('count(*) over ()')] : rows.columns;
  const order = rows.order.filter((key, index) => rows.order.findIndex(({ value }) => value === key.value) === index);
  const clauses: SelectClauses = {
    columns: columns.map((column, index) => sql`${column} as ${text(`c${index}`)}`),
    from: rows.from,
    where: rows.where,
    groupBy: rows.groups?.map(position),
    having: rows.having,
    orderBy: order.map((key) => sorted(position(key.value), key)),
    limit: limit === undefined ? undefined : page(limit, 'limit'),
    offset: offset ? page(offset, 'offset') : undefined,
  };
  return select(clauses);
}

function sorted(value: Sql, { descending, mayBeNull = true }: SortKey): Sql {
  return descending ? sql`${value} ${text(mayBeNull ? 'desc nulls last' : 'desc')}` : value;
}

export function pageValue(count: number, argument: PageArgument): string {
  checkCount(count, argument);
  return String(count);
}

function checkCount(count: number, what: string): void {
  if (!Number.isSafeInteger(count) || count < 0) throw badQuery(`${what} must be a whole number, zero or more.`);
}
