// Under a foreign key, a parent's key is the child's own columns. A statement that needs nothing else of the parent is
// made to read the child's, and Postgres then leaves out the join.
//
// The join stays in the text, so that the engine goes on checking the definitions of both tables.
import { abilityOf } from '../../access/ability.ts';
import type { Table } from '../../bind/generation.ts';
import { certain } from '../../query/collections.ts';
import { and, replaceNodes, type Sql, someNode, sql, TRUE } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import type { Node } from './joins.ts';

export interface PassedKey {
  /** The left join to the parent. */
  readonly clause: Sql;
  /** For each column of the parent's key, the child's. */
  readonly columns: ReadonlyMap<string, Sql>;
  /** For the condition of each join that starts from part of the key, one that starts from the child. */
  readonly bypasses: Map<Sql, Sql>;
  /** An index on the child begins with its column. */
  readonly isIndexed?: boolean;
  /** The answer is sorted by the key first, so the child's column is read even if the parent is joined. */
  leadsOrder?: boolean;
}

export function notePassedKey(parent: Node, by: readonly Sql[], context: Context): void {
  const { via, from: child, joined } = parent;
  if (!via?.hasForeignKey || !child || !joined) return;
  const own = by.map(columnIn);
  const isIndexed = own.map((column) => child.table.statistics?.indexed.includes(column));
  // With an index on (product, supplier) alone, the quick way to a supplier's lines does lead through the offers.
  if (isIndexed.includes(true) && isIndexed.includes(false)) return;
  if (isProtected(parent.table, child.table, own, context)) return;
  const columns = new Map(via.to.map((column, index) => [column, certain(by[index], 'a join column')]));
  context.passedKeys.set(parent.alias, {
    clause: joined.clause,
    columns,
    bypasses: new Map(),
    isIndexed: !!isIndexed[0],
  });
}

/**
 * Lets an index give rows in the order of an answer's first sort key, so that a page reads only its own rows. No index
 * orders what a left join gives, or puts nulls last in a descending order, so this also says whether there can be nulls.
 */
export function leadOrderBy(value: Sql, { passedKeys, neverNull }: Context): { mayBeNull: boolean } {
  const passed = passedKeys.get(aliasIn(value));
  const own = passed?.isIndexed && passed.columns.size === 1 ? passed.columns.get(columnIn(value)) : undefined;
  if (passed && own) passed.leadsOrder = true;
  return { mayBeNull: !neverNull.get(aliasIn(own ?? value))?.includes(columnIn(own ?? value)) };
}

/** No rule, mask or hide is made to rest on a foreign key, since a superuser can load rows past one. */
function isProtected(parent: Table, child: Table, columns: readonly string[], context: Context): boolean {
  const { generation, grant } = context;
  return [...grant.anyOf, ...grant.allOf].some((profile) => {
    const ability = abilityOf(generation, profile);
    const isRuled = ability.restricts(parent) || ability.restricts(context.table(parent.aliasOf ?? parent.name));
    // Early totals stand in for their table under another name.
    const isCovered = (column: string): boolean =>
      [child.name, child.modelTable].some(
        (table) => ability.masksOn(table, column).length > 0 || grant.access.role.hides(table, column),
      );
    return isRuled || columns.some(isCovered);
  });
}

/**
 * Notes a way around the table that a join starts from, if it uses part of that table's key of several columns. Example:
 * order lines reach a supplier through the offers, whose key is the product and the supplier. A line with no product has
 * no offer, and so no supplier.
 */
export function noteBypass(
  { from, joined }: Node,
  by: readonly Sql[],
  onMatching: (values: readonly Sql[]) => Sql,
  context: Context,
): boolean {
  const passed = from && context.passedKeys.get(from.alias);
  if (!passed || !joined || passed.columns.size === 1) return false;
  const own = by.flatMap((each) => (aliasIn(each) === from.alias && passed.columns.get(columnIn(each))) || []);
  if (own.length < by.length) return false;
  const hasWholeKey = [...passed.columns.values()].map((each) => sql`${each} is not null`);
  passed.bypasses.set(joined.on, and([onMatching(own), ...hasWholeKey]));
  return true;
}

export function withPassedKeys(statement: Sql, { passedKeys }: Context): Sql {
  return withChildColumns([...passedKeys].reduce(withBypasses, statement), passedKeys);
}

/** A table that must be joined anyway is not bypassed, as going through it leaves Postgres more orders to join in. */
function withBypasses(statement: Sql, [alias, { clause, bypasses }]: [string, PassedKey]): Sql {
  if (bypasses.size === 0) return statement;
  const rest = replaceNodes(statement, (node) => (node === clause || bypasses.has(node) ? TRUE : undefined));
  return someNode(rest, (node) => aliasIn(node) === alias)
    ? statement
    : replaceNodes(statement, (node) => bypasses.get(node));
}

/** Reads the child's column for each parent of which the statement reads only a key of one column, or sorts by it. */
function withChildColumns(statement: Sql, passedKeys: Context['passedKeys']): Sql {
  const unread = new Map([...passedKeys].filter(([, { columns }]) => columns.size === 1));
  if (unread.size === 0) return statement;
  someNode(statement, (node) => {
    const passed = unread.get(aliasIn(node));
    if (passed && !passed.leadsOrder && !passed.columns.has(columnIn(node))) unread.delete(aliasIn(node));
    return unread.size === 0;
  });
  const joined = new Map([...unread].map(([alias, { clause }]) => [clause, alias]));
  // A parent's own join must go on naming its key.
  const rewritten = (tree: Sql, beingJoined?: string): Sql =>
    replaceNodes(tree, (node) => {
      const parent = joined.get(node);
      if (parent !== undefined && parent !== beingJoined) return rewritten(node, parent);
      const own = aliasIn(node) === beingJoined ? undefined : unread.get(aliasIn(node))?.columns.get(columnIn(node));
      return own && rewritten(own);
    });
  return unread.size > 0 ? rewritten(statement) : statement;
}

/** These two are empty unless the node is the name of a column. */
const aliasIn = (node: Sql): string => (columnIn(node) && node.kind === 'name' && node.parts[0]) || '';
const columnIn = (node: Sql): string => (node.kind === 'name' && node.parts[1]) || '';
