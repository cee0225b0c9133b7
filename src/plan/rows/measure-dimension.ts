import type { OwnedAggregate } from '../../bind/generation.ts';
import { certain, groupBy } from '../../query/collections.ts';
import { and, fill, holes, type Sql, sql, type Template } from '../../sql/tree.ts';
import { ignoresRepeats } from '../aggregates.ts';
import type { Context } from '../context.ts';
import { stepsOnPath } from '../logical/steps.ts';
import { aggregate, closed } from '../operators/aggregate.ts';
import { callOn, overNoRows } from './calls.ts';
import { column, type Node } from './joins.ts';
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
  const [home, inner] = [rows.at(homePath), rows.at(ownerPath)];
  const key = inner.via && !inner.isChild ? [...inner.via.to, ...(inner.via.between ?? [])] : inner.table.key;
  const condition = rows.values.present(home);
  const calls = alike.map(({ call }) => callOn(call, home, condition, rows.values));
  const identity = mayRepeat ? rows.joins.identity(home) : undefined;
  const groups = key.map((each) => column(inner, each));
  const relation = rows.relation([rows.values.present(inner)]);
  const totals = closed(aggregate({ ...relation, groups, calls, identity }, context), 'totals', context);
  const same = (each: string, index: number): Sql => {
    const [own, found] = [column(owner, each), certain(totals.groups[index], 'a key')];
    return inner.via?.between?.includes(each) ? sql`${own} is not distinct from ${found}` : sql`${own} = ${found}`;
  };
  owner.list.clauses.push(sql`left join ${totals.from} on ${and(key.map(same))}`);
  return totals.values;
}
