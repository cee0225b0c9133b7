import { referencesIn } from '../sql/expression.ts';
import { namedBy, parseQuery } from '../sql/statement.ts';
import { type GraphNode, JoinGraph } from './graph.ts';
import { isMapping } from './merge.ts';
import type { Model } from './model.ts';
import { sequencesAmong } from './schema/joins.ts';
import type { TableConfig } from './schema/tables.ts';
import { ownerOf } from './table-kind.ts';
import { includedSql } from './wide-views.ts';

type Written = Pick<Model, 'tables' | 'additions' | 'aliases' | 'views'>;

/** The model tables that a `sql` or `query` table reads, or a command is given. Throws if its SQL is not one SELECT. */
export function inputsOf(model: Written, config: TableConfig): string[] {
  const read = config.sql === undefined ? readsOfQuery(model, config.query).tables : tablesOfSql(config.sql);
  const given = config.load?.flatMap((entry) => entry.inputs ?? []) ?? [];
  const owners = [...read, ...given].flatMap(
    (table) => ownerOf(model.tables, model.aliases.get(table)?.of ?? table)?.name ?? [],
  );
  return [...new Set(owners)];
}

function tablesOfSql(sql: string): string[] {
  parseQuery(sql);
  return namedBy(sql).relations.flatMap(({ schema, name }) => (schema === undefined ? name : []));
}

/** Every key and text in a query, among which are all the fields that it names. */
function wordsOf(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(wordsOf);
  if (isMapping(value)) return [...Object.keys(value), ...Object.values(value).flatMap(wordsOf)];
  return typeof value === 'string' ? [value] : [];
}

interface QueryReads {
  /** The view's bases, the tables that the query's fields name however indirectly, and those on the way to them. */
  readonly tables: string[];
  /** The SQL of those fields, of the formulas and measures behind them, and of the view's filter. */
  readonly expressions: { readonly table?: string; readonly text: string }[];
  /** Every key and text in the query and in the filters that its fields fix, such as "last 7 days". */
  readonly words: string[];
}

/** What a saved query reads, found without a database. */
export function readsOfQuery(model: Written, query: TableConfig['query']): QueryReads {
  const view = query && model.views.get(query.view);
  if (!view) return { tables: [], expressions: [], words: [] };
  const named = new Set(view.base);
  const fieldNames = new Set(wordsOf(query));
  const seen = new Map<string, QueryReads['expressions'][number]>();
  const follow = (table: string | undefined, text: string | undefined): void => {
    if (text === undefined || seen.has(`${table}.${text}`)) return;
    seen.set(`${table}.${text}`, { table, text });
    for (const parts of namesIn(text)) {
      for (const qualifier of parts.slice(0, -1)) named.add(qualifier);
      const [owner, name = ''] = [parts.at(-2) ?? table, parts.at(-1)];
      if (owner === undefined) fieldNames.add(name);
      else for (const inner of definitionsOf(model, owner, name)) follow(owner, inner);
    }
  };
  follow(undefined, view.filter);
  for (const fieldName of fieldNames) {
    const field = view.fields.get(fieldName);
    for (const text of [...(field?.sql ?? includedSql(view, fieldName)), ...(field?.sort_by ?? [])])
      follow(undefined, text);
    for (const word of wordsOf([field?.where, field?.over])) fieldNames.add(word);
    // A grain in `over` may be of the view's time, though nothing names it.
    if (fieldName === 'over' || field?.over) fieldNames.add(view.time ?? '');
  }
  const graph = writtenGraph(model);
  const between = [...named].flatMap((from) => [...named].flatMap((to) => graph.reach(from, to)?.paths.flat() ?? []));
  return { tables: [...named, ...between], expressions: [...seen.values()], words: [...fieldNames] };
}

function definitionsOf(model: Written, table: string, field: string): (string | undefined)[] {
  const name = model.aliases.get(table)?.of ?? table;
  return [model.additions.get(name), ownerOf(model.tables, name)?.config].flatMap((config) => {
    const { sql, measure, sort_by } = config?.dimensions.get(field) ?? {};
    const { sql: aggregate, first, last, per = [] } = config?.measures.get(field) ?? {};
    return [sql, measure, sort_by, aggregate, first, last, ...per];
  });
}

/** Each name as its parts, both in lower case and as written. A subquery's table `orders` is given as `['orders', '']`. */
function namesIn(text: string): string[][] {
  return referencesIn(text).flatMap((hole) => {
    if (hole.kind === 'relation') return hole.schema === undefined ? [[hole.name, '']] : [];
    return [hole.parts.map((part) => part.value), hole.parts.map((part) => part.written)];
  });
}

/** The joins as written, without those that webhook lists bring. */
export function writtenGraph(model: Written): JoinGraph {
  const tables = [...model.tables].map(([name, { config }]) => [name, config] as const);
  const nodes = new Map<string, GraphNode>();
  for (const [name, config] of [...tables, ...model.additions, ...model.aliases]) {
    nodes.set(name, {
      parents: [...config.joins.keys()],
      sequences: sequencesAmong(config.joins),
      hasMany: config.has_many,
      aliasOf: model.aliases.get(name)?.of,
    });
  }
  return new JoinGraph(nodes);
}
