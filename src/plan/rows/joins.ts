import type { Join, Path, RowExpression, Table, Versions } from '../../bind/generation.ts';
import { certain, remember } from '../../query/collections.ts';
import { and, join, name, type Sql, sql, TRUE, text } from '../../sql/tree.ts';
import { columnAsInstant } from '../calendars/stored-times.ts';
import type { Context } from '../context.ts';
import { onlyField } from '../logical/steps.ts';
import type { Typed } from '../time-sql.ts';
import { noteBypass, notePassedKey } from './passed-keys.ts';
import { joinNearest } from './sequences.ts';

/** The moment at which versioned tables are read, unless a join says otherwise. */
export const NOW = text('now()');

/** The joins of one FROM clause, in an order in which each comes after those that its condition reads. */
interface JoinList {
  /** A function stands for a subquery that may yet gain columns. */
  clauses: (Sql | (() => Sql))[];
}

/** One table in one place of a FROM clause. */
export interface Node {
  readonly table: Table;
  readonly alias: string;
  /** How the node was reached; the base has neither. */
  readonly from?: Node;
  readonly via?: Join;
  /** It was reached by a `has_many` step. */
  readonly isChild?: boolean;
  /** It is `from`'s own row, read as the table that `from` is an alias of. */
  readonly isOriginal?: boolean;
  /** The time at which versioned tables from here on are read, if not now. */
  readonly instant?: Typed | undefined;
  /** False or null where a left join found no row. */
  present: Sql;
  /** For a parent: its clause in the list, and that clause's condition. */
  joined?: { readonly clause: Sql; readonly on: Sql };
  readonly source: Sql;
  readonly list: JoinList;
  readonly next: Map<string, Node>;
}

export interface JoinRules {
  /** The expression with real values. */
  real(node: Node, expression: RowExpression): Sql;
  /** Whether the caller may see a `has_many` child. */
  admits(child: Node): Sql;
  /** The parent's join columns are about to be relied on. */
  relyOn(parent: Node, join: Join): void;
}

/** Adds left joins as paths are followed, so that a table which nothing reads is never joined. */
export class Joins {
  readonly base: Node;
  readonly #context: Context;
  readonly #rules: JoinRules;
  readonly #home: string | undefined;

  /** `home` names the table whose `identity` will be asked for. */
  constructor(base: Table, home: string | undefined, rules: JoinRules, context: Context) {
    this.#home = home;
    this.#context = context;
    this.#rules = rules;
    this.base = this.#node(base, this.#sourceOf(base), { clauses: [] });
    // What stands in for a table has other rows.
    if (base.neverNull && base.source === context.generation.tables.get(base.name)?.source)
      context.neverNull.set(this.base.alias, base.neverNull);
  }

  /** Call it last: whatever is read afterwards would not be joined. */
  from(node: Node = this.base): Sql {
    const clauses = node.list.clauses.map((clause) => (typeof clause === 'function' ? clause() : clause));
    return join([sql`${node.source} as ${name(node.alias)}`, ...clauses], '\n');
  }

  follow(start: Node, path: Path): Node {
    return path.reduce((node, step) => remember(node.next, step, () => this.#step(node, step)), start);
  }

  /** The same row with the joins of the table that it is an alias of. */
  original(node: Node): Node {
    const { aliasOf } = node.table;
    if (aliasOf === undefined) return node;
    return remember(node.next, '', () => {
      const table = this.#context.table(aliasOf);
      return { ...node, table, from: node, via: undefined, isChild: false, isOriginal: true, next: new Map() };
    });
  }

  /** A `has_many` child in a FROM clause of its own, and the conditions that tie its visible rows to the parent. */
  child(parent: Node, step: string): { node: Node; conditions: Sql[] } {
    const table = this.#context.table(step);
    const via = certain(
      table.joins.get(parent.table.name) ?? table.joins.get(parent.table.aliasOf ?? ''),
      'a join back',
    );
    const node = { ...this.#node(table, this.#sourceOf(table), { clauses: [] }), from: parent, via, isChild: true };
    const by = via.by.map((each) => this.#rules.real(node, each));
    const conditions = [...matches(parent, via, by), ...currentVersion(node), this.#rules.admits(node)];
    node.present = sql`${certain(by[0], 'a join column')} is not null`;
    return { node, conditions };
  }

  /** Columns that tell the node's rows apart. */
  identity(node: Node): Sql[] {
    const { table, via, isChild, instant } = node;
    const versioned = table.versions && (instant || !table.versions.kept) ? [table.versions.from] : [];
    const key = via && !isChild ? [...via.to, ...(via.between ?? []), ...versioned] : table.provenKey;
    return (key ?? ['_row']).map((each) => column(node, each));
  }

  /** A home with no proven key has its rows numbered, as nothing else tells them apart. */
  #sourceOf(table: Table): Sql {
    if (table.name !== this.#home || table.provenKey) return table.source;
    return sql`(select *, row_number() over () as _row from ${table.source} as _rows)`;
  }

  #node(table: Table, source: Sql, list: JoinList): Node {
    this.#context.tablesRead.add(table.modelTable);
    return { table, alias: this.#context.alias(table.name), present: TRUE, source, list, next: new Map() };
  }

  #step(node: Node, step: string): Node {
    const via = node.table.joins.get(step);
    if (via?.sequence) return this.#nearest(node, via);
    return via ? this.#up(node, via) : this.#down(node, step);
  }

  #nearest(child: Node, via: Join): Node {
    const table = this.#context.table(via.parent);
    const node: Node = { ...this.#node(table, table.source, child.list), from: child, via };
    node.present = sql`${column(node, certain(via.to[0], 'a key'))} is not null`;
    node.joined = joinNearest(node, this.#rules.real, this.#context);
    child.list.clauses.push(node.joined.clause);
    this.#rules.relyOn(node, via);
    return node;
  }

  #up(child: Node, via: Join): Node {
    const table = this.#context.table(via.parent);
    const instant = via.asOf
      ? { sql: this.#rules.real(child, via.asOf.expression), type: via.asOf.type }
      : child.instant;
    const rows = instant && table.versions ? table.versions.source : table.source;
    // A range may be open at both ends, and then no column shows that it was found.
    const source = via.to.length > 0 ? rows : sql`(select *, true as _found from ${rows} as _rows)`;
    const node: Node = { ...this.#node(table, source, child.list), from: child, via, instant };
    node.present = sql`${column(node, via.to[0] ?? '_found')} is not null`;
    const by = via.by.map((each) => this.#rules.real(child, each));
    const version = instant && table.versions ? versionAt(node, table.versions, instant) : currentVersion(node);
    const onMatching = (values: readonly Sql[]): Sql => and([...matches(node, via, values), ...version]);
    const on = onMatching(by);
    const clause = sql`left join ${source} as ${name(node.alias)} on ${on}`;
    child.list.clauses.push(clause);
    node.joined = { clause, on };
    if (!noteBypass(node, by, onMatching, this.#context)) notePassedKey(node, by, this.#context);
    this.#rules.relyOn(node, via);
    return node;
  }

  #down(parent: Node, step: string): Node {
    const { node, conditions } = this.child(parent, step);
    const rows = node.list.clauses.length > 0 ? sql`(${this.from(node)})` : this.from(node);
    parent.list.clauses.push(sql`left join ${rows} on ${and(conditions)}`);
    node.list.clauses = parent.list.clauses;
    return node;
  }
}

export function column(node: Node, stored: string): Sql {
  return name(node.alias, stored);
}

export function pathOf(node: Node): Path {
  return node.from ? [...pathOf(node.from), node.table.name] : [];
}

/** The node and all that have been joined from it. */
export function nodesFrom(node: Node): Node[] {
  return [node, ...[...node.next.values()].flatMap(nodesFrom)];
}

/** Whether plain joins lead from the base to the node, so that a base row has one of it at most. */
export function isReachedByJoins(node: Node): boolean {
  return !node.from || (!node.isChild && !node.isOriginal && isReachedByJoins(node.from));
}

function matches(parent: Node, { to, between }: Join, by: readonly Sql[]): Sql[] {
  const equal = to.map((stored, index) => sql`${column(parent, stored)} = ${certain(by[index], 'a join column')}`);
  if (!between) return equal;
  const value = certain(by.at(-1), 'the value in a range');
  return [...equal, sql`${value} is not null`, ...holds(parent, between[0], between[1], value)];
}

function holds(node: Node, from: string, to: string, value: Sql): Sql[] {
  const [low, high] = [columnAsInstant(node, from), columnAsInstant(node, to)];
  return [sql`(${low} is null or ${low} <= ${value})`, sql`(${high} is null or ${high} > ${value})`];
}

export function currentVersion(node: Node): Sql[] {
  const { versions } = node.table;
  return versions && !versions.kept ? holds(node, versions.from, versions.to, NOW) : [];
}

function versionAt(node: Node, { from, to, kept }: Versions, instant: Typed): Sql[] {
  const endOfDay = sql`(${instant.sql} + 1 - interval '1 microsecond')`;
  const time = instant.type.kind === 'date' ? endOfDay : instant.sql;
  return holds(node, from, to, sql`coalesce(${time}, ${kept ? text("'infinity'") : NOW})`);
}

/** The stored column that the expression is, if it is no more than that. */
export function storedColumn(expression: RowExpression, table: Table): string | undefined {
  const field = onlyField(expression);
  const isOwn = field?.path.length === 0 && table.dimensions.get(field.name)?.definition.kind === 'column';
  return isOwn ? field.name : undefined;
}
