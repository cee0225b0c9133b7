// Turns the FROM clause of one scan into the terms of a copy. The SQL is the planner's own; only its aliases change.
import { createHash } from 'node:crypto';
import { accessFor } from '../../access/access.ts';
import { ADMIN } from '../../access/caller.ts';
import { certain, remember } from '../../query/collections.ts';
import type { DataType } from '../../query/data-type.ts';
import { printInline } from '../../sql/print.ts';
import { childrenOf, type Name, name, replaceNodes, type Sql, someNode, sql, text } from '../../sql/tree.ts';
import { Context } from '../context.ts';
import { column, NOW, type Node, nodesFrom, storedColumn } from '../rows/joins.ts';
import { requireUniqueKey } from '../rows/key-checks.ts';
import type { Rows } from '../rows/rows.ts';
import {
  BASE_ALIAS,
  type CopyColumn,
  type CopyJoin,
  type CopyShape,
  distinctJoins,
  type KeyTrace,
  MOMENT,
} from './copy-shape.ts';

/** What an alias of the scan's FROM clause is in a copy. */
interface Place {
  readonly alias: string;
  readonly joins: readonly CopyJoin[];
}

const SUBQUERY = /\bselect\b/i;
/** A guess is enough. What it wrongly matches is only slower, and no copy is made of what it misses. */
const READS_CLOCK = /\b(now\s*\(|age\s*\(|current_(date|time)|localtime|transaction_timestamp)/i;

/** No copy can serve the scan, for the reason in the message. */
export class NotCopyable extends Error {}

function hash(content: string): string {
  return createHash('sha256').update(content).digest('hex').slice(0, 24);
}

/** What in it can differ from one query to the next: operands, claims, parameters and the clock. */
export function variablesIn(tree: Sql): Sql[] {
  if (tree.kind === 'text') return tree !== NOW && READS_CLOCK.test(tree.text) ? [tree] : [];
  if (tree.kind === 'sequence' && tree.form?.kind === 'constant') return [];
  return tree.kind === 'parameter' ? [tree] : childrenOf(tree).flatMap(variablesIn);
}

export class CopiedRows {
  readonly #base: Node;
  readonly #rows: Rows;
  readonly #context: Context;
  readonly #nodes: readonly Node[];
  readonly #places = new Map<string, Place>();
  readonly #subqueries = new Set<string>();

  /** Make it last: whatever is read afterwards would not be joined. */
  constructor(rows: Rows, base: Node, context: Context) {
    this.#base = base;
    this.#rows = rows;
    this.#context = context;
    this.#nodes = nodesFrom(base).filter(({ isOriginal }) => !isOriginal);
    this.#places.set(base.alias, { alias: BASE_ALIAS, joins: [] });
    const clauses = base.list.clauses.map((clause) => (typeof clause === 'function' ? clause() : clause));
    if ([base.source, ...clauses].flatMap(variablesIn).some(({ kind }) => kind === 'parameter'))
      throw new NotCopyable(`a join from ${base.table.name} depends on the caller's claims or on a parameter`);
    for (const clause of clauses) this.#add(clause);
  }

  /** Whether it reads nothing that belongs to a subquery of the planner's. */
  readsOnlyRow(expression: Sql): boolean {
    return this.#aliasesIn(expression).every((alias) => this.#places.has(alias));
  }

  readsRow(expression: Sql): boolean {
    return this.#aliasesIn(expression).some((alias) => this.#places.has(alias));
  }

  /** The type of a stored column. */
  typeOf({ parts: [alias, stored = ''] }: Name): DataType | undefined {
    return this.#nodes.find((node) => node.alias === alias)?.table.columns.get(stored);
  }

  /** Any parameters are taken to be constants. */
  column(expression: Sql): CopyColumn {
    const printed = this.#print(expression);
    if (SUBQUERY.test(printed.replaceAll(MOMENT, ''))) this.#subqueries.add(printed);
    return { expression: printed, joins: this.#joinsOf(expression) };
  }

  /** Call it after `column`. No key leads to the rows that a subquery reads, so one is kept out of other scans' copies. */
  shape(): CopyShape {
    const base = this.#base;
    const all = [...this.#places.values()].filter(({ joins }) => joins.at(-1)?.isPlain === false);
    const joins = distinctJoins(all.flatMap((place) => place.joins));
    const source = this.#print(sql`${base.source} as ${name(base.alias)}`);
    const decisive = [
      source,
      joins.map(({ clause }) => clause),
      [...this.#subqueries].sort(),
      this.#context.sessionZone,
    ];
    const id = hash(JSON.stringify(decisive));
    return { id, base: base.table.name, source, joins, key: this.#keyOf(base), keyChecks: this.#keyChecks() };
  }

  #aliasesIn(tree: Sql): string[] {
    const isAlias = (node: Sql): node is Name => node.kind === 'name' && this.#context.aliases.has(node.parts[0] ?? '');
    return [...new Set(findNodes(tree, isAlias).map(({ parts }) => certain(parts[0], 'an alias')))];
  }

  #joinsOf(tree: Sql): CopyJoin[] {
    return distinctJoins(this.#aliasesIn(tree).flatMap((alias) => this.#places.get(alias)?.joins ?? []));
  }

  /** Aliases that have no place yet are numbered. */
  #print(tree: Sql): string {
    const numbered = new Map<string, string>();
    const renamed = replaceNodes(tree, (node) => {
      if (node === NOW) return text(MOMENT);
      const [alias = '', ...rest] = node.kind === 'name' ? node.parts : [];
      if (!this.#context.aliases.has(alias)) return undefined;
      return name(this.#places.get(alias)?.alias ?? remember(numbered, alias, () => `new_${numbered.size}`), ...rest);
    });
    return printInline(renamed);
  }

  /** A join is named after all that it says. */
  #add(clause: Sql): void {
    const needed = this.#joinsOf(clause);
    const id = hash(this.#print(clause));
    const added = this.#aliasesIn(clause).filter((alias) => !this.#places.has(alias));
    const joins = [...needed];
    for (const [index, alias] of added.entries()) this.#places.set(alias, { alias: `join_${id}_${index}`, joins });
    const nodes = this.#nodes.filter(({ alias }) => added.includes(alias));
    joins.push({
      clause: this.#print(clause),
      depth: 1 + (needed.at(-1)?.depth ?? 0),
      isPlain: added.length === 1 && nodes.length === 1 && nodes.every(isProvenParent),
      traces: nodes.flatMap((node) => this.#traceOf(node) ?? []),
    });
  }

  #traceOf(node: Node): KeyTrace | undefined {
    const { from, via, isChild, table } = node;
    if (!from || !via || via.sequence) return undefined;
    const by = via.by.slice(0, via.to.length);
    if (!isChild)
      return this.#trace(
        node,
        via.to,
        by.map((each) => this.#rows.values.real(from, each)),
      );
    const stored = by.map((each) => storedColumn(each, table));
    return this.#trace(
      node,
      stored,
      via.to.map((each) => column(from, each)),
    );
  }

  /** The key need not be unique, as all the rows that share one are replaced together. */
  #keyOf(base: Node): KeyTrace | undefined {
    const { provenKey, key, joins } = base.table;
    const byJoins = [...joins.values()].flatMap(({ by }) => by.flatMap((each) => storedColumn(each, base.table) ?? []));
    const columns = provenKey ?? (key.length > 0 ? key : [...new Set(byJoins)]);
    return this.#trace(
      base,
      columns,
      columns.map((each) => column(base, each)),
    );
  }

  #trace({ table, source }: Node, columns: readonly (string | undefined)[], held: Sql[]): KeyTrace | undefined {
    const logged = new Map(
      columns.flatMap((each = '') => {
        const type = table.columns.get(each);
        return type ? [[each, type] as const] : [];
      }),
    );
    if (!table.relation || source !== table.source || logged.size === 0 || logged.size < columns.length)
      return undefined;
    return { relation: table.relation, logged, held: held.map((each) => this.#print(each)) };
  }

  #keyChecks(): string[] {
    const unproven = this.#nodes.filter((node) => !node.isChild && !isProvenParent(node) && node.via);
    if (unproven.length === 0) return [];
    const { generation, view } = this.#context;
    const context = new Context({ view: view.name, columns: [] }, accessFor(generation, ADMIN));
    for (const node of unproven) requireUniqueKey(node, certain(node.via, 'a join'), context);
    return [...context.keyChecks.values()].flatMap((check) => (check ? printInline(check.statement) : []));
  }
}

function isProvenParent({ via, isChild, table, source }: Node): boolean {
  const readsVersions = table.versions !== undefined && (!table.versions.kept || source !== table.source);
  return !!via?.provenUnique && !isChild && !via.between && via.by.length === via.to.length && !readsVersions;
}

export function findNodes<Found extends Sql>(tree: Sql, test: (node: Sql) => node is Found): Found[] {
  const found: Found[] = [];
  someNode(tree, (node) => test(node) && found.push(node) < 0);
  return found;
}
