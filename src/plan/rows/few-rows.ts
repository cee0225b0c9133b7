// Makes a parent cost what the query selects. One order's buyer, in a `sql:` table that groups all the orders, is computed
// from that buyer's orders alone, and only that buyer's key is checked for duplicates.
import type { Where } from '../../query/query.ts';
import { name, select, sql, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { likelyRowCount, likelyShare } from '../logical/selectivity.ts';
import { isReachedByJoins, type Node, nodesFrom } from './joins.ts';
import { checkOnlySelected, requireUniqueKey } from './key-checks.ts';
import type { Selection } from './selected-owners.ts';

/**
 * Every row of the base that counts passes the `filters`, and there are likely to be `rowCount` of them at most.
 * `selectionOf` reads again the rows that pass some filters.
 */
export function lookUpParents(
  base: Node,
  { filters, rowCount }: { filters: readonly Where[]; rowCount: number },
  selectionOf: (node: Node, filters: readonly Where[]) => Selection | undefined,
  context: Context,
): void {
  const parents = nodesFrom(base).filter((node) => node.via?.lookUps && isReachedByJoins(node) && !node.table.versions);
  if (parents.length === 0) return;
  const selective = filters.filter((filter) => likelyShare(base.table, filter, context) < 1);
  for (const parent of parents) {
    const { via, from: child } = parent;
    if (!via || !child) continue;
    // These rows may have been read before, under other filters.
    requireUniqueKey(parent, via, context);
    const { lookUps = 0 } = via;
    if (likelyRowCount(base.table, selective, context) <= lookUps)
      checkOnlySelected(parent, via, () => selectionOf(child, selective), context);
    // Postgres finds a stored table's rows by index without being told to.
    if (rowCount <= lookUps && parent.table.estimatedRows === undefined) joinLaterally(parent, context);
  }
}

/** Without `offset 0`, Postgres would turn it back into a plain join. */
function joinLaterally({ alias, source, joined, list }: Node, context: Context): void {
  if (!joined) return;
  context.passedKeys.delete(alias);
  const from = sql`${source} as ${name(alias)}`;
  const found = select({ columns: [text('*')], from, where: [joined.on], offset: text('0') });
  const lateral = sql`left join lateral (${found}) as ${name(alias)} on ${joined.on}`;
  list.clauses.forEach((clause, index) => {
    if (clause === joined.clause) list.clauses[index] = lateral;
  });
}
