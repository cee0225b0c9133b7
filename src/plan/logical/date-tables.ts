// A date table is the user's own calendar: a parent with a row for each day. Only the database knows what its columns
// hold, so the checks that `time-groups.ts` makes while planning are made for it by the statement itself.
import { dateColumnsOf, dateKeyOf, dayColumnOf } from '../../bind/calendars/date-tables.ts';
import type { Join, Path, RowExpression, Table } from '../../bind/generation.ts';
import { holes } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { type FieldReference, onlyField, samePath, startsWith, stepsOnPath } from './steps.ts';
import { isDayOf } from './time-formulas.ts';

/** A date table as a base reaches it. */
export interface DatePlace {
  readonly path: Path;
  /** The column that holds each row's day. */
  readonly day: string;
}

/** A view's field that reads only a date table. Its paths start at that table. */
export interface DateColumn {
  readonly expression: RowExpression;
  readonly sortBy: RowExpression | undefined;
}

export interface DateTable {
  readonly table: string;
  readonly day: string;
  /** By the name of the view's field. */
  readonly columns: ReadonlyMap<string, DateColumn>;
}

/** Nothing in a number shows that it stands for a day. Where the model does not say, the names that warehouses use do. */
const DATE_KEY = /(^|_)(date|day|time)_?(key|id|sk)$/i;
const DATE_TABLE = /^(dim_?)?(dates?|days?|calendars?)(_?dim)?$/i;
const CALENDAR_COLUMN = /(^|_)(fiscal|fy|year|quarter|month|week|weekday|weekend|day_?of)(_|$)/i;

/** A table that only describes the rows of others: it has no measures, and no parents of its own. */
function isLookup({ modelTable, joins }: Table, { generation }: Context): boolean {
  return joins.size === 0 && generation.model.tables.get(modelTable)?.config.measures.size === 0;
}

function periodColumnsOf({ modelTable }: Table, { generation }: Context): string[] {
  return [...(generation.model.tables.get(modelTable)?.config.grains.values() ?? [])];
}

/** How the join finds a date table's row, if it does: by the day itself, or by a key such as 20240131. */
function matchOf({ parent, to, by, between, asOf, sequence }: Join, context: Context): 'day' | 'key' | undefined {
  const table = context.table(parent);
  const [column, ...others] = to;
  if (column === undefined || others.length > 0 || between || asOf || sequence || table.isCalendar) return undefined;
  if (table.columns.get(column)?.kind === 'date') return 'day';
  const keys = [column, ...by.flatMap((each) => onlyField(each)?.name ?? [])];
  const isDeclared = dateKeyOf(table) !== undefined || periodColumnsOf(table, context).length > 0;
  const isNamedSo =
    keys.some((key) => DATE_KEY.test(key)) ||
    DATE_TABLE.test(table.modelTable) ||
    (isLookup(table, context) && [...table.columns.keys()].filter((name) => CALENDAR_COLUMN.test(name)).length > 2);
  return (isDeclared || isNamedSo) && dateColumnsOf(table).length > 0 ? 'key' : undefined;
}

export function isByDateKey(join: Join, context: Context): boolean {
  return matchOf(join, context) === 'key';
}

function joinTo(path: Path, base: string, context: Context): Join | undefined {
  return context.tableAt(base, path.slice(0, -1)).joins.get(path.at(-1) ?? '');
}

/** The column that holds the day, if the path leads to a date table. Others may hold the month's start, and the like. */
function dayAt(path: Path, base: string, context: Context): string | undefined {
  const join = joinTo(path, base, context);
  const match = join && matchOf(join, context);
  if (!match) return undefined;
  if (match === 'day') return join.to[0];
  const table = context.table(join.parent);
  const viewTime = viewTimeOf(base, context);
  return (
    dayColumnOf(table, periodColumnsOf(table, context)) ?? dateColumnsOf(table).find((day) => day === viewTime?.name)
  );
}

/** The date tables that the table at `path` joins by a key. */
export function keyedDateTables(path: Path, base: string, context: Context): DatePlace[] {
  return [...context.tableAt(base, path).joins.values()].flatMap((join) => {
    const day = isByDateKey(join, context) ? dayAt([...path, join.parent], base, context) : undefined;
    return day === undefined ? [] : [{ path: [...path, join.parent], day }];
  });
}

/** The table at the place, with those of the view's fields that read only it. */
export function dateTableAt(
  { path, day }: DatePlace,
  fields: readonly string[],
  base: string,
  context: Context,
): DateTable {
  const columns = new Map<string, DateColumn>();
  for (const field of fields) {
    const column = dateColumnOf(field, path, base, context);
    if (column) columns.set(field, column);
  }
  return { table: context.tableAt(base, path).name, day, columns };
}

/**
 * The lookup tables of the fields that may be date tables although nothing says so: each is joined by some key, and has
 * a date that is the time, or stands beside it. Only their rows can tell.
 */
export function possibleDateTables(
  time: FieldReference | undefined,
  fields: readonly string[],
  base: string,
  context: Context,
): DateTable[] {
  if (!time) return [];
  const parents = [...context.tableAt(base, time.path).joins.keys()].map((parent) => [...time.path, parent]);
  return [time.path, ...parents].flatMap((path) => {
    const [join, table] = [joinTo(path, base, context), context.tableAt(base, path)];
    if (join?.to.length !== 1 || matchOf(join, context) || table.isCalendar || !isLookup(table, context)) return [];
    const days = dateColumnsOf(table).filter(
      (day) => (path !== time.path || day === time.name) && !context.grant.access.role.hides(table.name, day),
    );
    return days
      .map((day) => dateTableAt({ path, day }, fields, base, context))
      .filter(({ columns }) => columns.size > 0);
  });
}

/** The date tables whose day the time is, or that are joined by its day. */
export function dateTablesOf(
  time: Omit<FieldReference, 'kind'> | undefined,
  base: string,
  context: Context,
): DatePlace[] {
  if (!time) return [];
  if (dayAt(time.path, base, context) === time.name) return [{ path: time.path, day: time.name }];
  const table = context.tableAt(base, time.path);
  return [...table.joins.values()].flatMap((join) => {
    const [[value = []], [day = '']] = [join.by, join.to];
    const isByDay = matchOf(join, context) === 'day' && isDayOf(value, time.name, table);
    return isByDay ? [{ path: [...time.path, join.parent], day }] : [];
  });
}

/** The day of the date table that the field is a column of. */
export function dayUnder(field: string, base: string, context: Context): FieldReference | undefined {
  const path = onlyField(context.expressionOf(field, base))?.path;
  const name = path && dayAt(path, base, context);
  return path && name !== undefined ? { kind: 'field', path, name } : undefined;
}

export function viewTimeOf(base: string, context: Context): FieldReference | undefined {
  return context.view.time === undefined ? undefined : onlyField(context.expressionOf(context.view.time, base));
}

/** Whether the date table of `keyed` is joined by a key that stands beside the time, and so may well be its day. */
export function isKeyedBeside(
  keyed: FieldReference | undefined,
  time: FieldReference | undefined,
  base: string,
  context: Context,
): boolean {
  const join = keyed && time && samePath(keyed.path.slice(0, -1), time.path) && joinTo(keyed.path, base, context);
  return !!join && isByDateKey(join, context);
}

/** Nothing unless the view's field reads only the table at `path`, and that table's parents. */
function dateColumnOf(field: string, path: Path, base: string, context: Context): DateColumn | undefined {
  const { expression = [], sortBy } = context.dimension(field).byBase.get(base) ?? {};
  const { name: table } = context.tableAt(base, path);
  const staysThere = [...holes(expression), ...holes(sortBy?.expression ?? [])].every(
    (each) =>
      each.kind === 'field' &&
      startsWith(each.path, path) &&
      stepsOnPath(table, each.path.slice(path.length), context).length === 0,
  );
  const fromThere = (whole: RowExpression): RowExpression =>
    whole.map((part) =>
      typeof part !== 'string' && part.kind === 'field' ? { ...part, path: part.path.slice(path.length) } : part,
    );
  if (!staysThere || holes(expression).length === 0) return undefined;
  return { expression: fromThere(expression), sortBy: sortBy && fromThere(sortBy.expression) };
}
