// A join to the nearest row in time. The candidates are the parent's rows that the caller may see, whatever the query's
// filters. There are two ways to find the nearest, and neither costs rows × rows.
import type { Sequence, Table } from '../../bind/generation.ts';
import { certain } from '../../query/collections.ts';
import { type DataType, isTimeKind, UUID_OID } from '../../query/data-type.ts';
import { and, join, name, type Sql, select, sql, TRUE, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { Subquery } from '../operators/stream.ts';
import { column, currentVersion, type Node, nodesFrom, pathOf, storedColumn } from './joins.ts';
import { Rows } from './rows.ts';
import { onlyIf, type Values } from './values.ts';

/** Up to so many rows with the same `to`, it is cheap to read them all at each look-up. */
const MOST_ROWS_TO_READ = 200;

/** What one row of the child looks for. */
interface Search {
  readonly by: readonly Sql[];
  readonly start: Sql;
  readonly limit: Sql | undefined;
  /** The row's own key, if it is among the candidates. */
  readonly own: readonly Sql[];
}

/** The clause that joins the parent by sorting all the candidates once. It needs no index. */
export function joinNearest(parent: Node, real: Values['real'], context: Context): NonNullable<Node['joined']> {
  const { child, key, sequence } = partsOf(parent);
  const again = readAgain(child, context);
  const search = searchOf(parent, again.node, again.rows.values.real);
  const searches = new Subquery('searches', context);
  // A search is told by its row's key, or else by all that it looks for.
  const rowKey = child.instant ? undefined : child.table.provenKey;
  const identity = (node: Node, { by, start, limit, own }: Search): Sql[] =>
    rowKey?.map((each) => column(node, each)) ?? [...by, start, ...(limit ? [limit] : []), ...own];
  const searched = identity(again.node, search).map(searches.column);
  const { timelines, matches, found } = binarySearch(parent, sequence, selectedIn(searches, search), context);
  const from = sql`${searches.from({ ...again.rows.relation(), distinct: !rowKey })}, ${timelines}`;

  const nearest = new Subquery('nearest', context);
  const isOwn = equal(identity(child, searchOf(parent, child, real)), searched.map(nearest.column));
  const keys = key.map((each) => column(parent, each));
  const foundKeys = found.map(nearest.column);
  const on = and([...equal(keys, foundKeys), ...currentVersion(parent)]);
  // Without `offset 0`, each row could carry its whole timeline through later joins.
  const pairs = nearest.from({ from, where: matches, offset: text('0') });
  // A key that no constraint proves may be shared with a row that the caller cannot see.
  const source = parent.table.provenKey ? parent.source : sql`(${wholeRows(new Rows(parent.table, context))})`;
  const clause = sql`left join ${pairs} on ${and(isOwn)}\nleft join ${source} as ${name(parent.alias)} on ${on}`;
  // A funnel often only counts the rows that are found, and the search already has their keys.
  const isKeyExact = key.every((each) => hasFixedWidth(certain(parent.table.columns.get(each), each)));
  if (parent.table.provenKey && !parent.table.versions && isKeyExact) {
    const columns = new Map(key.map((each, index) => [each, certain(foundKeys[index], 'a key')]));
    context.passedKeys.set(parent.alias, { clause, columns, bypasses: new Map() });
  }
  return { clause, on };
}

/** Has each row look its neighbour up by index, where that is quick. The query then costs only what its filters keep. */
export function lookUpNearest(base: Node, real: Values['real'], context: Context): void {
  for (const parent of nodesFrom(base)) {
    if (!parent.via?.sequence || !parent.joined) continue;
    const { child, key, sequence } = partsOf(parent);
    if (!hasIndexFor(parent.table, sequence)) continue;
    const rows = new Rows(parent.table, context);
    const own = (stored: string): Sql => column(rows.joins.base, stored);
    const stored = indexedTime(parent.table, sequence);
    // A formula could fail on a hidden row, and the error would reveal that row.
    const time = stored ? own(stored) : onlyIf(rows.visible, timeOf(rows, sequence));
    if (!nodesFrom(rows.joins.base).every(isFoundByIndex)) continue;
    const search = searchOf(parent, child, real);
    const [onward, backward, order] = sequence.direction === 'after' ? ['>=', '<=', ''] : ['<=', '>=', ' desc'];
    const conditions = [
      ...equal(sequence.to.map(own), search.by),
      sql`${time} ${text(onward)} ${search.start}`,
      search.limit ? sql`${time} ${text(backward)} ${search.limit}` : TRUE,
      sequence.isWithinTable ? sql`(${and(equal(key.map(own), search.own))}) is not true` : TRUE,
    ];
    const orderBy = [time, ...sequence.ties.map(own)].map((each) => sql`${each}${text(order)}`);
    const first = select({ ...wholeRows(rows, conditions), orderBy, limit: text('1') });
    const clause = sql`left join lateral (${first}) as ${name(parent.alias)} on true`;
    parent.list.clauses[parent.list.clauses.indexOf(parent.joined.clause)] = clause;
    parent.joined = undefined;
    context.passedKeys.delete(parent.alias);
  }
}

function partsOf({ from, via }: Node): { child: Node; key: readonly string[]; sequence: Sequence } {
  return { child: certain(from, 'a child'), key: via?.to ?? [], sequence: certain(via?.sequence, 'a sequence') };
}

function searchOf(parent: Node, child: Node, real: Values['real']): Search {
  const { key, sequence } = partsOf(parent);
  return {
    by: sequence.by.map((each) => real(child, each)),
    start: real(child, sequence.start),
    limit: sequence.limit && real(child, sequence.limit),
    own: sequence.isWithinTable ? key.map((each) => column(child, each)) : [],
  };
}

function selectedIn({ column: outside }: Subquery, { by, start, limit, own }: Search): Search {
  return { by: by.map(outside), start: outside(start), limit: limit && outside(limit), own: own.map(outside) };
}

/** The node's visible rows in a FROM clause of their own. Which version is read depends on the way to it, so that is kept. */
function readAgain(node: Node, context: Context): { rows: Rows; node: Node } {
  let start = node;
  while (start.instant && start.from) start = start.from;
  const rows = new Rows(start.table, context);
  return { rows, node: rows.at(pathOf(node).slice(pathOf(start).length)) };
}

/**
 * Gathers the candidates into one timeline for each value of `to`: their times and keys, as sorted arrays. Under the
 * conditions `matches`, `found` is the key of the search's nearest row.
 */
function binarySearch(
  parent: Node,
  sequence: Sequence,
  { by, start, limit, own }: Search,
  context: Context,
): { timelines: Sql; matches: Sql[]; found: Sql[] } {
  const rows = new Rows(parent.table, context);
  const stored = (each: string): Sql => column(rows.joins.base, each);
  const timelines = new Subquery('timelines', context);
  const groups = sequence.to.map((each, index) => {
    const type = sequence.comparedAs[index];
    return type ? sql`${stored(each)}::${text(type)}` : stored(each);
  });
  const isSameGroup = equal(groups.map(timelines.column), by);
  const time = timeOf(rows, sequence);
  const order = join([time, ...sequence.ties.map(stored)]);
  const gathered = (aggregate: string, value: Sql): Sql =>
    timelines.column(sql`${text(aggregate)}(${value} order by ${order}) filter (where ${time} is not null)`);
  const times = gathered('array_agg', time);
  const keys = partsOf(parent).key.map((each) => {
    const type = certain(parent.table.columns.get(each), each);
    if (hasFixedWidth(type)) {
      const list = gathered('array_agg', stored(each));
      return (place: Sql) => sql`${list}[${place}]`;
    }
    // Postgres walks an array of texts from its start to find one. In JSON it goes straight there.
    const list = gathered('jsonb_agg', sql`${stored(each)}::text`);
    return (place: Sql) => sql`(${list} ->> (${place} - 1))::${text(type.sql)}`;
  });
  const keyAt = (place: Sql): Sql[] => keys.map((each) => each(place));

  // `width_bucket` counts the times that are at or before a value.
  const isAfter = sequence.direction === 'after';
  const first = isAfter
    ? sql`(width_bucket(${start} - interval '1 microsecond', ${times}) + 1)`
    : sql`width_bucket(${start}, ${times})`;
  const place = sequence.isWithinTable
    ? sql`(${first} ${text(isAfter ? '+' : '-')} ((${and(equal(keyAt(first), own))}) is true)::int)`
    : first;
  const isInReach = limit ? sql`${text(isAfter ? '<=' : '>=')} ${limit}` : text('is not null');
  return {
    timelines: timelines.from({ ...rows.relation(), groupBy: groups }),
    matches: [...isSameGroup, sql`${times}[${place}] ${isInReach}`],
    found: keyAt(place),
  };
}

function hasFixedWidth({ kind, oid }: DataType): boolean {
  return kind === 'integer' || kind === 'bigint' || isTimeKind(kind) || oid === UUID_OID;
}

function timeOf(rows: Rows, { time, type }: Sequence): Sql {
  const value = rows.values.real(rows.joins.base, time.expression);
  return time.type.oid === type.oid ? value : sql`${value}::${text(type.sql)}`;
}

/** The column whose own order is that of the times. As instants, wall clock times can change places at a clock change. */
function indexedTime(table: Table, { time, type }: Sequence): string | undefined {
  return time.type.kind === 'timestamp' && type.kind !== 'timestamp' ? undefined : storedColumn(time.expression, table);
}

/** Whether an index leads straight to the nearest row, or to a few rows that include it. */
function hasIndexFor(table: Table, sequence: Sequence): boolean {
  const { to, suitsIndex } = sequence;
  const { statistics, estimatedRows = Infinity } = table;
  const time = indexedTime(table, sequence);
  const isInTimeOrder = (columns: readonly string[]): boolean =>
    time !== undefined && columns[to.length] === time && to.every((each) => columns.slice(0, to.length).includes(each));
  const findsFew = ([first = '']: readonly string[]): boolean =>
    to.includes(first) && (statistics?.commonest.get(first) ?? 1) * estimatedRows <= MOST_ROWS_TO_READ;
  return suitsIndex && !!statistics?.indexes.some((columns) => isInTimeOrder(columns) || findsFew(columns));
}

/** A rule or a time may read the candidate's parents, which must then be quick to find too. */
function isFoundByIndex({ via, table }: Node): boolean {
  return !via || (via.provenUnique && !via.sequence && table.estimatedRows !== undefined);
}

function wholeRows(rows: Rows, conditions: readonly Sql[] = []): ReturnType<typeof select> {
  return select({ columns: [sql`${name(rows.joins.base.alias)}.*`], ...rows.relation(conditions) });
}

function equal(these: readonly Sql[], those: readonly Sql[]): Sql[] {
  return these.map((each, index) => sql`${each} = ${certain(those[index], 'a value to match')}`);
}
