import type { Node, SelectStmt, WindowDef } from 'libpg-query';
import type { Access } from '../../../access/access.ts';
import type { Generation, View } from '../../../bind/generation.ts';
import { didYouMean } from '../../../model/suggest.ts';
import { groupBy, remember } from '../../../query/collections.ts';
import type { Catalog } from '../catalog/catalog.ts';
import { refusal, unsupported } from '../errors.ts';
import type { Settings } from '../settings.ts';
import type { Block } from './block.ts';
import type { Constant, Expr } from './expr.ts';
import type { Output } from './output.ts';

/** All that a statement's meaning depends on. */
export interface Environment {
  readonly generation: Generation;
  /** Only for asking which fields go together. Translations are shared by all callers of one role. */
  readonly access: Access;
  /** The caller's views, with only the fields that the caller may use. */
  readonly views: ReadonlyMap<string, View>;
  readonly catalog: Catalog;
  readonly settings: Settings;
  /** Those of the settings that the client has given. */
  readonly chosen: Settings;
  /** The session's time zone, if it is not the model's. */
  readonly zone: string | undefined;
  readonly parameters: readonly Constant[];
  /** In milliseconds since 1970. */
  readonly now: number;
  /** What Postgres gave for the constant expressions that an earlier pass asked for, by key. */
  readonly evaluated?: ReadonlyMap<string, string | null>;
}

export interface Context extends Environment {
  readonly output: Output;
  /** Syntax nests both ways, so the readers reach each other through here. */
  expression(node: Node | undefined, scope: NameScope): Expr;
  select(statement: SelectStmt, scope: NameScope): Block;
}

export interface Named {
  readonly name: string;
  readonly expr: Expr;
  /** For a column of a subquery that is joined to a view: its value, which only a condition may read. */
  readonly matched?: Expr;
}

/** One item of FROM. */
export interface Range {
  readonly name: string | undefined;
  readonly columns: readonly Named[];
}

export interface CommonTable {
  readonly block: Block;
  /** Its name in the output. It is printed when first asked for. */
  hoisted(): string;
}

export interface NameScope {
  readonly context: Context;
  readonly commonTables: ReadonlyMap<string, CommonTable>;
  readonly ranges: readonly Range[];
  /** What `*` and bare names mean. */
  readonly columns: readonly Named[];
  readonly windows?: ReadonlyMap<string, WindowDef>;
  readonly parent?: NameScope;
  /** It is printed apart from its parent, and so cannot use the parent's columns. */
  readonly sealed?: boolean;
}

export function innerScope(parent: NameScope, changes: Partial<NameScope> = {}): NameScope {
  return { context: parent.context, commonTables: parent.commonTables, ranges: [], columns: [], parent, ...changes };
}

const indexes = new WeakMap<object, Map<unknown, readonly unknown[]>>();

function only<Item extends Named | Range>(items: readonly Item[], name: string, what: string): Item | undefined {
  const index = remember(
    indexes,
    items,
    () => new Map(groupBy(items, (item) => item.name ?? '').map((alike) => [alike[0].name, alike])),
  );
  const [found, ...others] = (index.get(name) ?? []) as readonly Item[];
  if (others.length)
    throw refusal('42702', `${what} reference "${name}" is ambiguous`, 'Give each an alias of its own.');
  return found;
}

export const columnNamed = (columns: readonly Named[], name: string): Expr | undefined =>
  only(columns, name, 'column')?.expr;

function search<Found>(scope: NameScope | undefined, look: (scope: NameScope) => Found | undefined): Found | undefined {
  if (!scope) return undefined;
  const here = look(scope);
  if (here) return here;
  const outside = search(scope.parent, look);
  if (outside && scope.sealed) {
    throw unsupported(
      'a view query or WITH query that refers to an outer query',
      'Group it by that column and join it, or use IN.',
    );
  }
  return outside;
}

/** Takes `table`, `schema.table` or `database.schema.table`. */
export function findRange(scope: NameScope, names: readonly string[]): Range {
  const name = names.at(-1) ?? '';
  const range = search(scope, ({ ranges }) => only(ranges, name, 'table'));
  if (!range)
    throw refusal('42P01', `missing FROM-clause entry for table "${name}"`, 'Name it in FROM, or use its alias.');
  return range;
}

/** Postgres would take an unknown `t.name` for the call `name(t)`, so no name is left for it to resolve. */
export function findColumn(scope: NameScope, names: readonly string[]): Expr {
  const name = names.at(-1) ?? '';
  const range = names.length > 1 ? findRange(scope, names.slice(0, -1)) : undefined;
  const found = range ? columnNamed(range.columns, name) : search(scope, ({ columns }) => columnNamed(columns, name));
  scope.context.output.spend(found?.weight ?? 0);
  if (found) return found;
  const choices = (range ?? scope).columns.map((each) => each.name);
  const hint = didYouMean(name, choices) ?? 'information_schema.columns lists the fields of each view.';
  throw refusal('42703', `column "${names.join('.')}" does not exist`, hint);
}
