import type { Path, RowExpression, Table } from '../../bind/generation.ts';
import { certain, groupBy, remember } from '../../query/collections.ts';
import { FALSE, join, NULL, name, type Sql, select, sql, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { dimensionSql } from '../dimensions.ts';
import { onlyField, samePath, startsWith } from '../logical/steps.ts';
import type { Node } from '../rows/joins.ts';
import { nodesFrom, pathOf } from '../rows/joins.ts';
import { Rows } from '../rows/rows.ts';
import { joinedNodes, periodDimension, periodType } from './contents.ts';
import { COLUMNS, type RollupPart } from './part.ts';

/** How the logged rows of one relation lead to the periods whose stored rows are out of date. */
export interface Trace {
  readonly relation: NonNullable<Table['relation']>;
  /** How often the part's query joins it. If the query names it more often, the trace is not complete. */
  readonly joins: number;
  /** The columns that the log must hold, with their types. */
  readonly columns: ReadonlyMap<string, string>;
  /** The tables that the trace reads on its way. Their own changes must be logged too. */
  readonly through: readonly Table[];
  /** Gives rows of (too many to list, period), given the old and new values of the changed rows. */
  periods(logged: Sql, storage: Sql): Sql;
}

/** Finding the periods of more base rows than this would cost about as much as reading them all. */
const MAX_TRACED_ROWS = 20_000;

const traced = new WeakMap<RollupPart, readonly Trace[]>();

/**
 * Says for each table of a part which periods a change to it makes out of date. Take items → orders → customers, with
 * the time on orders. A logged item or order leads to its old and new period by following the joins up to the time. A
 * logged customer has no time, so it dirties the periods of all the items that lead to it. Both look-ups run in the
 * reader's snapshot. If an order has moved to another period meanwhile, the orders' own log holds the old one.
 */
export function tracesOf(part: RollupPart): readonly Trace[] {
  return remember(traced, part, () => {
    if (!part.time) return [];
    const context = part.newContext();
    const way = joinsToTime(part, context);
    if (way.nodes.some((node) => node.isChild)) return [];
    const decidesTime = (node: Node): boolean => way.nodes.some((each) => samePath(pathOf(each), pathOf(node)));
    const isOnWay = (node: Node): boolean => startsWith(way.path, pathOf(node));
    const nodes = joinedNodes(part, context).filter((node) => node.table.relation);
    return groupBy(nodes, ({ table }) => JSON.stringify(table.relation))
      .filter((places) => places.every((node) => isPlain(node) && (isOnWay(node) || !decidesTime(node))))
      .map((places) => traceOf(part, places, isOnWay, way.nodes));
  });
}

/** Reached from the base by joins on equal keys alone. */
function isPlain({ from, via, isChild, instant }: Node): boolean {
  return !from || (!isChild && !instant && !via?.between && !via?.sequence && isPlain(from));
}

function ancestors(node: Node): Node[] {
  return node.from ? [node.from, ...ancestors(node.from)] : [];
}

function timeExpression({ scan, time }: RollupPart, context: Context): RowExpression {
  return certain(context.dimension(certain(time, 'a time').field).byBase.get(scan.base), 'the time').expression;
}

/**
 * The joins that reading the time makes. `path` leads to the time's table if the time is just one field, which is null
 * where that table has no row. For a formula, which need not be, it stays at the base.
 */
function joinsToTime(part: RollupPart, context: Context): { path: Path; nodes: Node[] } {
  const expression = timeExpression(part, context);
  const rows = new Rows(context.table(part.scan.base), context);
  rows.values.seen(rows.joins.base, expression);
  return { path: onlyField(expression)?.path ?? [], nodes: nodesFrom(rows.joins.base) };
}

/** The period of each of the rows, which stand `depth` joins along the way from the base to the time. */
function periodOf(part: RollupPart, rows: Rows, depth: number, context: Context): Sql {
  const time = certain(part.time, 'a time');
  const { type } = certain(context.dimension(time.field).byBase.get(part.scan.base), 'the time');
  const value = rows.values.seen(rows.joins.base, timeExpression(part, context), (path) => rows.at(path.slice(depth)));
  return dimensionSql(periodDimension(time), () => ({ sql: value, type }), context);
}

function ownPeriods(part: RollupPart, node: Node, logged: Sql): { query: Sql; columns: string[] } {
  const context = part.newContext();
  const rows = new Rows({ ...node.table, source: logged }, context);
  const period = periodOf(part, rows, pathOf(node).length, context);
  const query = select({ with: context.sharedQueries, columns: [FALSE, period], from: rows.joins.from() });
  return { query, columns: columnsRead(sql`${period} ${rows.joins.from()}`, rows.joins.base.alias) };
}

/** With `onlyGone`, just the base rows whose parent is no longer there. */
function periodsOfChildren(part: RollupPart, node: Node, logged: Sql, onlyGone: boolean): Sql {
  const context = part.newContext();
  const via = certain(node.via, 'a join');
  const rows = new Rows(context.table(part.scan.base), context);
  const child = rows.at(pathOf(node).slice(0, -1));
  const keys = (alias: string): Sql => join(via.to.map((each) => name(alias, each)));
  const stillThere = sql`select from ${node.table.source} as parent where (${keys('parent')}) = (${keys('changed')})`;
  const changed = sql`select ${keys('changed')} from ${logged} as changed${onlyGone ? sql` where not exists (${stillThere})` : text('')}`;
  const leadsThere = sql`(${join(via.by.map((each) => rows.values.real(child, each)))}) in (${changed})`;
  const columns = [sql`${periodOf(part, rows, 0, context)} as period`];
  const limit = text(`${MAX_TRACED_ROWS + 1}`);
  const found = select({ with: context.sharedQueries, columns, from: rows.joins.from(), where: [leadsThere], limit });
  return sql`select row_number() over () > ${text(`${MAX_TRACED_ROWS}`)}, period from (${found}) as children`;
}

function traceOf(
  part: RollupPart,
  places: readonly [Node, ...Node[]],
  isOnWay: (node: Node) => boolean,
  way: Node[],
): Trace {
  const { table } = places[0];
  const needed = places.flatMap((node) => [
    ...(isOnWay(node) ? ownPeriods(part, node, NULL).columns : []),
    ...(node.via?.to ?? []),
  ]);
  const type = text(periodType(certain(part.time, 'a time'), part.newContext()).sql);
  const queriesFor = (node: Node, logged: Sql, storage: Sql): Sql[] => {
    if (!isOnWay(node)) return [periodsOfChildren(part, node, logged, false)];
    if (!node.from) return [ownPeriods(part, node, logged).query];
    // A new row may have given a time to base rows that had none.
    const adopted = sql`select false, null::${type} where exists (select from ${storage} where ${name(COLUMNS.period)} is null)`;
    return [ownPeriods(part, node, logged).query, periodsOfChildren(part, node, logged, true), adopted];
  };
  return {
    relation: certain(table.relation, 'a relation'),
    joins: places.length,
    columns: new Map(needed.sort().map((each) => [each, certain(table.columns.get(each), each).sql])),
    through: [...way, ...places.flatMap(ancestors)].map((node) => node.table),
    periods: (logged, storage) =>
      join(
        places.flatMap((node) => queriesFor(node, logged, storage)).map((query) => sql`(${query})`),
        '\nunion all\n',
      ),
  };
}

function columnsRead(tree: Sql, alias: string): string[] {
  if (tree.kind === 'name') return tree.parts[0] === alias ? tree.parts.slice(1) : [];
  return tree.kind === 'sequence' ? tree.parts.flatMap((part) => columnsRead(part, alias)) : [];
}
