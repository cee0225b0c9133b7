import type { OwnedAggregate, Path } from '../../bind/generation.ts';
import { certain, groupBy } from '../../query/collections.ts';
import { and, fill, holes, type Sql, sql, type Template } from '../../sql/tree.ts';
import { ignoresRepeats } from '../aggregates.ts';
import type { Context } from '../context.ts';
import { stepsOnPath } from '../logical/steps.ts';
import { aggregate, closed } from '../operators/aggregate.ts';
import { callOn, overNoRows } from './calls.ts';
import { column, type Node, storedColumn } from './joins.ts';
import { Rows } from './rows.ts';

/** A measure for each row of its owner, under the caller's rules and regardless of the query's filters. */
export function measureDimension(owner: Node, formula: Template<OwnedAggregate>, context: Context): Sql {
  const found = new Map<OwnedAggregate, Sql | undefined>();
  for (const alike of groupBy(holes(formula), ({ base, homePath, ownerPath }) =>
    JSON.stringify([base, homePath, ownerPath]),
  )) {
    const values = joinAggregates(owner, alike, context);
    for (const [index, each] of alike.entries()) found.set(each, values[index]);
  }
  return sql`(${fill(formula, (each) => overNoRows(found.get(each), each.call))})`;
}

function joinAggregates(
  owner: Node,
  alike: readonly [OwnedAggregate, ...OwnedAggregate[]],
  context: Context,
): readonly Sql[] {
  const [{ base, homePath, ownerPath }] = alike;
  const fansOut = [homePath, ownerPath].some((path) => stepsOnPath(base, path, context).length > 0);
  const mayRepeat = fansOut && !alike.every(({ call }) => ignoresRepeats(call));
  const rows = new Rows(context.table(base), context, mayRepeat ? (homePath.at(-1) ?? base) : undefined);
  const home = rows.at(homePath);
  const condition = rows.values.present(home);
  const calls = alike.map(({ call }) => callOn(call, home, condition, rows.values));
  const identity = mayRepeat ? rows.joins.identity(home) : undefined;
  const { node, own, owners, open } = keyOf(rows, ownerPath, context);
  const groups = own.map((each) => column(node, each));
  const relation = rows.relation([rows.values.present(node)]);
  const totals = closed(aggregate({ ...relation, groups, calls, identity }, context), 'totals', context);
  const same = (each: string, index: number): Sql => {
    const [key, found] = [column(owner, each), certain(totals.groups[index], 'a key')];
    return open.includes(each) ? sql`${key} is not distinct from ${found}` : sql`${key} = ${found}`;
  };
  owner.list.clauses.push(sql`left join ${totals.from} on ${and(owners.map(same))}`);
  return totals.values;
}

/** The node's `own` columns say which owner a row belongs to, and match the `owners`. `open` ones may be null. */
interface OwnerKey {
  readonly node: Node;
  readonly own: readonly string[];
  readonly owners: readonly string[];
  readonly open: readonly string[];
}

function keyOf(rows: Rows, ownerPath: Path, context: Context): OwnerKey {
  const child = rows.at(ownerPath.slice(0, -1));
  const via = child.table.joins.get(ownerPath.at(-1) ?? '');
  if (via) {
    const parent = context.table(via.parent);
    const own = via.by.map((each) => storedColumn(each, child.table) ?? '');
    const areAlike = own.every(
      (each, index) => child.table.columns.get(each)?.oid === parent.columns.get(via.to[index] ?? '')?.oid,
    );
    // The child's own join columns will do, and save joining the owner a second time.
    if (areAlike && via.provenUnique && !via.between && !parent.versions && parent.aliasOf === undefined) {
      return { node: child, own, owners: via.to, open: [] };
    }
  }
  const node = rows.at(ownerPath);
  const open = via?.between ?? [];
  const own = via ? [...via.to, ...open] : (node.table.provenKey ?? node.table.key);
  return { node, own, owners: own, open };
}
