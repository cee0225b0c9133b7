// A measure used as a dimension is a subquery with one row for each owner, such as each customer's revenue.
import type { OwnedAggregate, ParameterReference, Path } from '../../bind/generation.ts';
import { certain, remember } from '../../query/collections.ts';
import { and, fill, join, name, type Sql, select, someNode, sql, type Template, text } from '../../sql/tree.ts';
import { ignoresRepeats } from '../aggregates.ts';
import type { Context } from '../context.ts';
import { stepsOnPath } from '../logical/steps.ts';
import { aggregate } from '../operators/aggregate.ts';
import type { Call } from '../operators/stream.ts';
import { callOn, overNoRows } from './calls.ts';
import { column, isReachedByJoins, type Node, storedColumn } from './joins.ts';
import { Rows } from './rows.ts';
import { areFewFor, forSelectedOwners, type Selection } from './selected-owners.ts';

/** With fewer rows than this, adding them all up is quicker than finding out which are needed. */
const LEAST_ROWS_TO_NARROW = 2000;

/** The measure dimensions of one FROM clause. They obey the caller's rules, and ignore the query's filters. */
export class MeasureDimensions {
  readonly #context: Context;
  readonly #totals = new Map<string, OwnerTotals>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** Calls that read the same rows share one subquery, whichever dimensions they belong to. */
  value(owner: Node, formula: Template<OwnedAggregate | ParameterReference>): Sql {
    const value = (each: OwnedAggregate | ParameterReference): Sql => {
      if (!('call' in each)) return this.#context.parameters.sql(each.name);
      const { base, homePath, ownerPath, call } = each;
      const fansOut = [homePath, ownerPath].some((path) => stepsOnPath(base, path, this.#context).length > 0);
      const mayRepeat = fansOut && !ignoresRepeats(call);
      const key = JSON.stringify([owner.alias, base, homePath, ownerPath, mayRepeat]);
      const totals = remember(this.#totals, key, () => new OwnerTotals(owner, each, mayRepeat, this.#context));
      return overNoRows(totals.value(each), call);
    };
    return sql`(${fill(formula, value)})`;
  }

  /**
   * Lets each subquery skip the owners that no selected row leads to. Gives a test of whether some SQL reads such a
   * subquery, as its values are then right only on the selected rows. `rowCount` is how many those are likely to be.
   */
  narrow(selectionOf: (owner: Node) => Selection | undefined, rowCount: number): (read: Sql) => boolean {
    const narrowed = [...this.#totals.values()].filter((totals) => totals.narrow(selectionOf, rowCount));
    const isColumn = (node: Sql): boolean =>
      node.kind === 'name' && narrowed.some(({ alias }) => alias === node.parts[0]);
    return (read) => narrowed.length > 0 && someNode(read, isColumn);
  }
}

/** The subquery that takes some calls for each row of the owner. It is written when its FROM clause is. */
class OwnerTotals {
  readonly alias: string;
  readonly #owner: Node;
  readonly #context: Context;
  readonly #rows: Rows;
  readonly #home: Node;
  readonly #key: OwnerKey;
  readonly #identity: Sql[] | undefined;
  readonly #calls = new Map<string, Call>();
  #selection: Selection | undefined;
  /** Each selected row looks its owner's rows up by index. */
  #isLookedUp = false;

  constructor(owner: Node, { base, homePath, ownerPath }: OwnedAggregate, mayRepeat: boolean, context: Context) {
    this.alias = context.alias('totals');
    this.#owner = owner;
    this.#context = context;
    this.#rows = new Rows(context.table(base), context, mayRepeat ? (homePath.at(-1) ?? base) : undefined);
    this.#home = this.#rows.at(homePath);
    this.#identity = mayRepeat ? this.#rows.joins.identity(this.#home) : undefined;
    this.#key = keyOf(this.#rows, ownerPath, context);
    owner.list.clauses.push(() => this.#clause());
  }

  value({ call }: OwnedAggregate): Sql {
    const { values } = this.#rows;
    remember(this.#calls, call.id, () => callOn(call, this.#home, values.present(this.#home), values));
    return name(this.alias, `value${[...this.#calls.keys()].indexOf(call.id)}`);
  }

  narrow(selectionOf: (owner: Node) => Selection | undefined, rowCount: number): boolean {
    const isLarge = (this.#rows.joins.base.table.estimatedRows ?? Infinity) >= LEAST_ROWS_TO_NARROW;
    const mayNarrow = isLarge && this.#key.open.length === 0 && isReachedByJoins(this.#owner);
    this.#isLookedUp = mayNarrow && isIndexed(this.#key) && areFewFor(this.#owner, rowCount);
    this.#selection = mayNarrow && !this.#isLookedUp ? selectionOf(this.#owner) : undefined;
    return this.#selection !== undefined;
  }

  #clause(): Sql {
    const { node, own, owners, open } = this.#key;
    const groups = own.map((each) => column(node, each));
    const calls = [...this.#calls.values()];
    const relation = this.#rows.relation([this.#rows.values.present(node)]);
    // With several profiles, one home row can be masked on one way to it and not on another.
    const repeats = this.#context.grant.anyOf.length > 1 ? 'unlike' : 'many';
    const totalsWhere = (conditions: readonly Sql[]): Sql => {
      const stream = { from: relation.from, where: [...relation.where, ...conditions], groups, calls };
      const grouped = aggregate({ ...stream, identity: this.#identity, repeats }, this.#context);
      const columns = [...grouped.groups, ...grouped.values];
      return select({ columns, from: grouped.from, where: grouped.where, groupBy: grouped.groups });
    };
    const names = [...groups.map((_, index) => `key${index}`), ...calls.map((_, index) => `value${index}`)];
    const named = sql`${name(this.alias)} (${join(names.map(text))})`;
    const isOwn = owners.map((each, index) => sql`${certain(groups[index], 'a key')} = ${column(this.#owner, each)}`);
    const query = this.#selection
      ? forSelectedOwners(this.#selection, owners, groups, totalsWhere, this.#context)
      : totalsWhere(this.#isLookedUp ? isOwn : []);
    const same = (each: string, index: number): Sql => {
      const [key, found] = [column(this.#owner, each), name(this.alias, `key${index}`)];
      return open.includes(each) ? sql`${key} is not distinct from ${found}` : sql`${key} = ${found}`;
    };
    return sql`left join ${text(this.#isLookedUp ? 'lateral ' : '')}(${query}) as ${named} on ${and(owners.map(same))}`;
  }
}

/** The node's `own` columns say which owner a row belongs to, and match the `owners`. `open` ones may be null. */
interface OwnerKey {
  readonly node: Node;
  readonly own: readonly string[];
  readonly owners: readonly string[];
  readonly open: readonly string[];
}

/** Whether indexes lead from an owner's key all the way down to the rows that are added up. */
function isIndexed({ node, own }: Pick<OwnerKey, 'node' | 'own'>): boolean {
  const { table, from, via, isChild } = node;
  if (table.versions || !own.some((each) => table.statistics?.indexed.includes(each))) return false;
  // A base with no proven key may have its rows numbered, which reads them all.
  if (!from) return table.provenKey !== undefined;
  if (!via || isChild) return false;
  return isIndexed({ node: from, own: via.by.flatMap((each) => storedColumn(each, from.table) ?? []) });
}

function keyOf(rows: Rows, ownerPath: Path, context: Context): OwnerKey {
  const child = rows.at(ownerPath.slice(0, -1));
  const via = child.table.joins.get(ownerPath.at(-1) ?? '');
  if (via && !via.sequence) {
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
