// How the model uses each stored column. Loads and webhooks ask before they let a column go or change its type.
// It is worked out from the model's text alone, since the answer is needed before the table has been built. Where a bare
// name in a query could be a column of several tables, it counts for each of them.
import { remember } from '../query/collections.ts';
import { type ColumnReference, columnReferences, type ExpectedType } from '../sql/column-references.ts';
import { parseExpression } from '../sql/expression.ts';
import { SqlSyntaxError } from '../sql/parse.ts';
import { parseQuery } from '../sql/statement.ts';
import { readsOfQuery, writtenGraph } from './inputs.ts';
import type { Model } from './model.ts';
import type { TableConfig } from './schema/tables.ts';
import { ownerOf, parseCompanionName, readableCompanions, tablesOf } from './table-kind.ts';
import { mayName, withReaders } from './words.ts';
import { ruledTables, type WrittenSql, writtenSql } from './written-sql.ts';

export interface ColumnUse {
  /** One of the places that read it, for messages, such as `the measure "orders.revenue"`. */
  readonly readBy: string;
  /** A measure, formula, join, filter or rule computes with it. Otherwise it is only shown. */
  readonly isComputedWith: boolean;
  /** Set where the SQL tells, as in `sum(x)`, `x > 5` or `date_trunc('day', x)`. */
  readonly expects?: ExpectedType;
  /** A row rule reads it, directly or through formulas, subqueries, derived tables or the joins that carry the rule. */
  readonly isReadByRule: boolean;
}

/** By column. Names are in lower case, since the model matches them both as written and in lower case. */
type TableUses = Map<string, ColumnUse>;

const usesByModel = new WeakMap<Model, ReadonlyMap<string, TableUses>>();

function allUses(model: Model): ReadonlyMap<string, TableUses> {
  return remember(usesByModel, model, () => new UsageFinder(model).uses);
}

/** Nothing if the model does not read the column. `table` is one that Baseview fills, or a list of a webhook table. */
export function usageOfColumn(model: Model, table: string, column: string): ColumnUse | undefined {
  return allUses(model).get(table.toLowerCase())?.get(column.toLowerCase());
}

/** The columns that the model reads of a table and of each of its lists, by table and then by name in lower case. */
export function usesOfColumns(model: Model, table: string): Map<string, ReadonlyMap<string, ColumnUse>> {
  const lower = table.toLowerCase();
  const isOwn = (name: string) => name === lower || (name.startsWith(`${lower}__`) && !model.tables.has(name));
  const own = [...allUses(model)].filter(([name]) => isOwn(name));
  return new Map(own.map(([name, uses]) => [table + name.slice(lower.length), uses]));
}

/** The model without the application's tables, and the views, that cannot lead to a table that Baseview fills. */
function nearFilledTables(model: Model): Model {
  const tables = [...model.tables.values()];
  const spellings = tables.flatMap((table) =>
    [table.name, ...readableCompanions(table)].map((name) => ({ name, table })),
  );
  const filled = spellings.filter(({ table }) => table.origin !== 'from').map(({ name }) => name);
  const near = withReaders(
    [...filled, ...model.additions.keys(), ...model.aliases.keys()],
    spellings,
    ({ table }, names) => mayName(table.config, names),
  );
  return {
    ...model,
    tables: new Map([...model.tables].filter(([name]) => near.has(name.toLowerCase()))),
    views: new Map([...model.views].filter(([, view]) => mayName(view, near))),
  };
}

class UsageFinder {
  readonly uses = new Map<string, TableUses>();
  readonly #model: Model;
  /** The names of tables and aliases by their lower case, which is how the parser gives a name without quotes. */
  readonly #spellings: ReadonlyMap<string, string>;
  readonly #parsed = new Map<string, ColumnReference[]>();
  readonly #followed = new Set<string>();
  /** Uses that wait to be followed. A long chain of formulas would overflow the stack. */
  readonly #queue: (() => void)[] = [];

  constructor(model: Model) {
    this.#model = model;
    const names = [...model.tables.keys(), ...model.additions.keys(), ...model.aliases.keys()];
    this.#spellings = new Map(names.map((name) => [name.toLowerCase(), name]));
    const ruledAbove = this.#tablesUnderRules();
    const near = nearFilledTables(model);
    for (const written of writtenSql(near)) {
      const { role, name = '', description } = written;
      const carriesRule = role === 'join' && ruledAbove(name);
      const use = {
        readBy: description,
        isComputedWith: role !== 'field',
        isReadByRule: role === 'rule' || carriesRule,
      };
      this.#expression(written, use);
      if (role === 'join') this.#joinedColumns(written, use);
    }
    for (const [table, { config }] of near.tables) {
      const named = [
        ...(config.key ?? []),
        ...(config.valid ?? []),
        ...config.period.keys(),
        ...config.dimensions.keys(),
      ];
      for (const name of named) this.#field(table, name, shownBy(`the table "${table}"`));
    }
    for (const { name, sql } of tablesOf(model.tables, 'sql')) {
      for (const reference of this.#referencesOf(sql, parseQuery))
        this.#input(reference, shownBy(`the table "${name}"`));
    }
    for (const follow of this.#queue) follow();
  }

  /** Gives a test for whether some profile's rule restricts a table, so that joins to that table carry the rule. */
  #tablesUnderRules(): (table: string) => boolean {
    const ruled = new Set([...this.#model.profiles.values()].flatMap(ruledTables));
    const graph = writtenGraph(this.#model);
    return (table) => graph.ancestors(table).some((each) => ruled.has(each) || ruled.has(this.#storedName(each)));
  }

  #joinedColumns({ table = '', name: parent = '' }: WrittenSql, use: ColumnUse): void {
    const { aliases, tables, additions } = this.#model;
    const join = (aliases.get(table) ?? additions.get(table) ?? tables.get(table)?.config)?.joins.get(parent);
    const stored = this.#storedName(parent);
    const matched = join?.to ?? tables.get(stored)?.config.key ?? [];
    for (const column of [...matched, ...(join?.between ?? [])]) this.#column(stored, column, use);
  }

  #expression({ text, table, role, name: defined }: Omit<WrittenSql, 'description'>, use: ColumnUse): void {
    const references = this.#referencesOf(text, (written) => parseExpression(written).tree);
    // A join or an order can be the exact name of a column, which need not be valid SQL: `Customer No`.
    if (table !== undefined && references.length === 0 && (role === 'join' || role === 'order'))
      this.#field(table, text, use);
    for (const reference of references) {
      const own = reference.isWhole ? use : { ...use, isComputedWith: true, expects: reference.expects };
      this.#input(reference, own);
      const owner = reference.qualifier ?? table;
      if (reference.isLocal || owner === undefined || owner === 'claims') continue;
      const mayBeMeasure = role === 'field' || (role === 'measure' && !reference.isArgument);
      if (mayBeMeasure && this.#configsOf(owner).some(({ measures }) => entryOf(measures, reference.name))) continue;
      // In the formula that replaces a column, the formula's own name is that column.
      const isReplaced =
        role === 'formula' && owner === table && reference.name.toLowerCase() === defined?.toLowerCase();
      if (isReplaced) this.#column(this.#storedName(owner), reference.name, own);
      else this.#field(owner, reference.name, own);
    }
  }

  /** A dimension, which is either a column or a formula over others. */
  #field(table: string, name: string, use: ColumnUse): void {
    const configs = this.#configsOf(table);
    const { sql, measure } = configs.map(({ dimensions }) => entryOf(dimensions, name)).find(Boolean) ?? {};
    if (sql === undefined && measure === undefined) this.#column(this.#storedName(table), name, use);
    else if (sql !== undefined) {
      this.#once(['formula', table, name], use, () =>
        this.#expression({ text: sql, table, role: 'formula', name }, use),
      );
    }
  }

  /** A name in a query, which reads the stored columns of the model's tables. */
  #input({ relations, name, passedOnAs, expects }: ColumnReference, use: ColumnUse): void {
    const own = passedOnAs === undefined ? { ...use, isComputedWith: true, expects } : use;
    if (name !== '*') for (const relation of relations) this.#column(this.#storedName(relation), name, own);
  }

  #column(table: string, column: string, use: ColumnUse): void {
    const owner = ownerOf(this.#model.tables, table);
    if (!owner) return;
    const columns = remember(this.uses, table.toLowerCase(), () => new Map());
    columns.set(column.toLowerCase(), merged(columns.get(column.toLowerCase()), use));
    if (owner.origin === 'sql') this.#once(['sql', table, column], use, () => this.#throughSql(owner.sql, column, use));
    if (owner.origin !== 'query' || !use.isReadByRule) return;
    this.#once(['query', table], use, () => {
      for (const each of readsOfQuery(this.#model, owner.query).expressions) {
        this.#expression({ ...each, role: 'measure' }, { ...use, expects: undefined });
      }
    });
  }

  /** A use of a derived table's column is a use of the input column that it passes on. */
  #throughSql(sql: string, column: string, use: ColumnUse): void {
    for (const reference of this.#referencesOf(sql, parseQuery)) {
      const { name, passedOnAs } = reference;
      if (name === '*') this.#input({ ...reference, name: column }, use);
      else if (passedOnAs?.toLowerCase() === column.toLowerCase()) this.#input(reference, use);
      // Whatever the query filters, joins or computes by can decide what a rule finds in it.
      else if (use.isReadByRule && passedOnAs === undefined) this.#input(reference, use);
    }
  }

  #once(what: readonly string[], { isComputedWith, expects, isReadByRule }: ColumnUse, follow: () => void): void {
    const key = JSON.stringify([what, isComputedWith, expects, isReadByRule]);
    if (!this.#followed.has(key)) this.#queue.push(follow);
    this.#followed.add(key);
  }

  /** SQL that cannot be read names nothing here. Loading or binding reports it. */
  #referencesOf(text: string, parse: typeof parseQuery): ColumnReference[] {
    return remember(this.#parsed, text, () => {
      try {
        return columnReferences(parse(text));
      } catch (error) {
        if (error instanceof SqlSyntaxError) return [];
        throw error;
      }
    });
  }

  #withoutAlias(written: string): string {
    const { tables, aliases } = this.#model;
    const name = tables.has(written) || aliases.has(written) ? written : (this.#spellings.get(written) ?? written);
    return aliases.get(name)?.of ?? name;
  }

  /** The table or list whose columns a name has: a history's are those of its table. */
  #storedName(written: string): string {
    const name = this.#withoutAlias(written);
    const owner = ownerOf(this.#model.tables, name);
    if (!owner || owner.name === name) return name;
    if (readableCompanions(owner).includes(name)) return owner.name;
    const list = owner.keepsHistory ? parseCompanionName(name)?.owner : undefined;
    return list !== undefined && this.#model.additions.has(list) ? list : name;
  }

  #configsOf(written: string): TableConfig[] {
    const { additions, tables } = this.#model;
    const stored = this.#storedName(written);
    const configs = [additions.get(this.#withoutAlias(written)), additions.get(stored) ?? tables.get(stored)?.config];
    return configs.filter((config) => config !== undefined);
  }
}

function shownBy(readBy: string): ColumnUse {
  return { readBy, isComputedWith: false, isReadByRule: false };
}

function entryOf<Config>(entries: ReadonlyMap<string, Config>, name: string): Config | undefined {
  return entries.get(name) ?? [...entries].find(([written]) => written.toLowerCase() === name)?.[1];
}

function merged(known: ColumnUse | undefined, use: ColumnUse): ColumnUse {
  return {
    readBy: known?.readBy ?? use.readBy,
    isComputedWith: use.isComputedWith || Boolean(known?.isComputedWith),
    expects: known?.expects ?? use.expects,
    isReadByRule: use.isReadByRule || Boolean(known?.isReadByRule),
  };
}
