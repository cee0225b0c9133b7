import type { Join, Table } from '../../bind/generation.ts';
import { certain, remember } from '../../query/collections.ts';
import { join, or, type Sql, select, sql, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { partition } from '../operators/pick.ts';
import { Subquery } from '../operators/stream.ts';
import { column, type Node, nodesFrom, storedColumn } from './joins.ts';
import { Rows, unruled } from './rows.ts';
import type { Selection } from './selected-owners.ts';

/** What has to be verified on the data, for a join to find one parent at most. */
interface Uniqueness {
  /** Equal for joins that need the same check. */
  readonly id: string;
  readonly checked: Table;
  readonly range: readonly [string, string] | undefined;
}

/** For each check of a whole table, the joined parents that rely on it. */
const reliance = new WeakMap<Context, Map<string, Set<Node>>>();

function relyingOn({ id }: Uniqueness, context: Context): Set<Node> {
  const byCheck = remember(reliance, context, () => new Map());
  return remember(byCheck, id, () => new Set());
}

/** Where no constraint proves that a join finds one parent at most, has the engine verify it on the data. */
export function requireUniqueKey(parent: Node, via: Join, context: Context): void {
  const needed = uniquenessFor(parent, via);
  if (!needed) return;
  const { id, checked, range } = needed;
  relyingOn(needed, context).add(parent);
  if (context.keyChecks.has(id)) return;
  context.keyChecks.set(id, undefined);

  const rows = new Rows(checked, context);
  const keys = via.to.map((each, index) => {
    const [stored, type] = [column(rows.joins.base, each), via.comparedAs[index]];
    return type ? sql`${stored}::${text(type)}` : stored;
  });
  // No child leads to a row whose key is null, but a sequence can, and then could not tell which row it had found.
  const relation = rows.relation(via.sequence ? [] : keys.map((each) => sql`${each} is not null`));
  const statement = range
    ? overlaps(relation, keys, column(rows.joins.base, range[0]), column(rows.joins.base, range[1]), context)
    : firstRepeated(keys, relation, via.sequence && keys.map((each) => sql`${each} is null`));
  context.keyChecks.set(id, { table: nameOf(parent), columns: range ? [...via.to, range[0]] : via.to, statement });
}

/** Has only those keys verified that the selected rows lead to. The selection's owner is the parent's child. */
export function checkOnlySelected(
  parent: Node,
  via: Join,
  selectionOf: () => Selection | undefined,
  context: Context,
): void {
  const needed = uniquenessFor(parent, via);
  const by = via.by.flatMap((each) => (parent.from && storedColumn(each, parent.from.table)) ?? []);
  if (!needed || needed.range || via.comparedAs.some(Boolean) || by.length < via.to.length) return;
  const selection = selectionOf();
  if (!selection) return;

  const met = new Subquery('met', context);
  const keys = by.map((each) => met.column(column(selection.owner, each)));
  const rows = new Rows(needed.checked, context);
  const isMet = via.to.map((each, index) => sql`${column(rows.joins.base, each)} = ${certain(keys[index], 'a key')}`);
  const found = select({ columns: [], ...rows.relation(isMet), offset: text('0') });
  const from = sql`${met.from({ distinct: true, from: selection.from, where: selection.where })}, lateral (${found}) as found`;
  const statement = firstRepeated(keys, { from, where: [] });
  context.keyChecks.set(context.alias('selected'), { table: nameOf(parent), columns: via.to, statement });
  // A duplicate that the selection itself joins only makes it meet a key again.
  for (const node of [parent, ...nodesFrom(selection.base)]) release(node, context);
}

function release(parent: Node, context: Context): void {
  const needed = parent.via && !parent.isChild ? uniquenessFor(parent, parent.via) : undefined;
  if (!needed) return;
  const relying = relyingOn(needed, context);
  if (relying.delete(parent) && relying.size === 0) context.keyChecks.delete(needed.id);
}

function uniquenessFor(parent: Node, via: Join): Uniqueness | undefined {
  const { table } = parent;
  const { versions } = table;
  const readsVersions = versions && (!versions.kept || parent.instant);
  const keyIsKept = versions?.kept && table.key.every((each) => via.to.includes(each)) && !via.comparedAs.some(Boolean);
  if (!via.between && (readsVersions ? keyIsKept : via.provenUnique)) return undefined;

  const range = via.between ?? (readsVersions ? ([versions.from, versions.to] as const) : undefined);
  const onlyVisible = hidesItsChildren(parent);
  const everyVersion = !via.between && readsVersions ? { source: versions.source, versions: undefined } : {};
  return {
    id: JSON.stringify([table.name, via.to, via.comparedAs, range, onlyVisible, !via.sequence]),
    checked: { ...(onlyVisible ? table : unruled(table)), ...everyVersion },
    range,
  };
}

function nameOf({ table }: Node): string {
  return table.aliasOf ?? table.name;
}

function firstRepeated(keys: readonly Sql[], relation: { from: Sql; where: Sql[] }, faults: readonly Sql[] = []): Sql {
  const having = [or([text('count(*) > 1'), ...faults])];
  return select({ columns: keys, ...relation, groupBy: keys, having, limit: text('1') });
}

/**
 * Whether a hidden row of this table also hides the base rows that lead to it. If so, a duplicate among the hidden rows
 * inflates nothing, and the check must skip it: failing the query would tell the caller that it exists.
 */
function hidesItsChildren(node: Node): boolean {
  if (!node.from || node.via?.sequence) return true;
  return (
    !node.isChild &&
    !node.instant &&
    node.table.aliasOf === undefined &&
    !node.isOriginal &&
    hidesItsChildren(node.from)
  );
}

function overlaps(
  relation: { from: Sql; where: Sql[] },
  keys: readonly Sql[],
  low: Sql,
  high: Sql,
  context: Context,
): Sql {
  const sorted = new Subquery('ranges', context);
  const order = sql`over (${partition(keys)} order by ${join([sql`${low} nulls first`, high])})`;
  const columns = [...keys, low].map(sorted.column);
  const previousEnd = sorted.column(sql`lag(${high}) ${order}`);
  const follows = sorted.column(sql`row_number() ${order} > 1`);
  const from = sorted.from({ from: relation.from, where: [...relation.where, sql`(${low} >= ${high}) is not true`] });
  const isClear = sql`${previousEnd} <= ${sorted.column(low)}`;
  return select({ columns, from, where: [follows, sql`(${isClear}) is not true`], limit: text('1') });
}
