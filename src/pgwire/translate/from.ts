import type { Alias, JoinExpr, Node, RangeFunction, RangeVar } from 'libpg-query';
import { didYouMean } from '../../model/suggest.ts';
import { catalogTable } from '../catalog/tables.ts';
import { refusal, unsupported } from '../errors.ts';
import { type Block, columnsOf, EMPTY_BLOCK, finish, isProjection } from './block.ts';
import { allOf, bareMeasureIn, column, constant, type Expr, fieldValue, form, type Parts, settled } from './expr.ts';
import { binary } from './operators.ts';
import { builtInName, itemsOf, namesOf } from './parse.ts';
import { type Context, columnNamed, innerScope, type Named, type Range, type Scope } from './scope.ts';
import { subquery } from './subquery.ts';
import { commonType } from './typing.ts';

/** An item of FROM that Postgres reads. */
export interface Table {
  readonly sql: Parts;
  readonly ranges: readonly Range[];
  readonly columns: readonly Named[];
}

/** An item of FROM that is still a view's rows, so that the query over it can become one view query. */
export interface ViewRows extends Omit<Table, 'sql'> {
  readonly rows: Block;
  /** Gives it as a subquery of its own, where that has a meaning. */
  readonly asTable?: () => Table;
}

export type Source = Table | ViewRows;

const JOINS = new Map([
  ['JOIN_INNER', ' join '],
  ['JOIN_LEFT', ' left join '],
  ['JOIN_RIGHT', ' right join '],
  ['JOIN_FULL', ' full join '],
]);

export function renamed(columns: readonly Named[], nodes: readonly Node[] | undefined): Named[] {
  const names = namesOf(nodes);
  if (names.length > columns.length)
    throw refusal('42P10', `${names.length} names are given for ${columns.length} columns`);
  return columns.map(({ name, expr }, index) => ({ name: names[index] ?? name, expr }));
}

function named(given: readonly Named[], name: string | undefined, alias: Alias | undefined): Omit<Table, 'sql'> {
  const columns = renamed(given, alias?.colnames);
  return { columns, ranges: [{ name: alias?.aliasname ?? name, columns }] };
}

export function tableOf(source: Source): Table {
  if ('sql' in source) return source;
  if (source.asTable) return source.asTable();
  const hint = 'Put each view in a subquery with its own GROUP BY, and join the subqueries.';
  throw unsupported(`joining the view "${source.rows.view?.name}" in this way`, hint);
}

function fromBlock(
  block: Block,
  write: () => Parts,
  name: string | undefined,
  alias: Alias | undefined,
  { output }: Context,
): Source {
  const asTable = (): Table => {
    const generated = output.newName();
    return { sql: [write(), ` ${generated}`], ...named(columnsOf(block, generated), name, alias) };
  };
  if (!isProjection(block)) return asTable();
  const columns = block.targets.map((target) => ({ ...target, expr: settled(target.expr) }));
  return { rows: block, asTable, ...named(columns, name, alias) };
}

function readRelation(
  { catalogname, schemaname, relname = '', alias }: Pick<RangeVar, 'catalogname' | 'schemaname' | 'relname' | 'alias'>,
  scope: Scope,
): Source {
  const { context } = scope;
  const common = schemaname ? undefined : scope.commonTables.get(relname);
  if (common) return fromBlock(common.block, common.hoisted, relname, alias, context);
  const isHere = (catalogname ?? context.catalog.database) === context.catalog.database;
  const view = isHere && (schemaname ?? 'public') === 'public' ? context.views.get(relname) : undefined;
  if (view) {
    const fields = [...view.fields.values()].map((field) => ({ name: field.name, expr: fieldValue(field) }));
    return { rows: { ...EMPTY_BLOCK, view }, ...named(fields, relname, alias) };
  }
  const table = isHere ? catalogTable(schemaname ?? 'pg_catalog', relname, context) : undefined;
  if (table) return { sql: table.sql, ...named(table.columns, relname, alias) };
  const hint =
    didYouMean(relname, context.views.keys()) ?? 'information_schema.tables lists the views that you may read.';
  throw refusal(
    '42P01',
    `relation "${[catalogname, schemaname, relname].filter(Boolean).join('.')}" does not exist`,
    hint,
  );
}

function readFunction({ functions = [], alias, ordinality, coldeflist }: RangeFunction, scope: Scope): Source {
  const [node] = itemsOf(functions[0]);
  if (functions.length > 1 || coldeflist) throw unsupported('ROWS FROM, or a list of column types,');
  const name = node && 'FuncCall' in node ? builtInName(node.FuncCall.funcname) : '';
  if (name === 'pg_get_keywords') return readRelation({ schemaname: 'pg_catalog', relname: name, alias }, scope);
  const value = scope.context.expression(node, scope);
  if (value.type === 'expanded') throw unsupported(`${name} in FROM`);
  const generated = scope.context.output.newName();
  const columns = [
    {
      name: name.startsWith('jsonb_array') ? 'value' : (alias?.aliasname ?? name),
      expr: column(`${generated}.c0`, value),
    },
  ];
  if (ordinality) columns.push({ name: 'ordinality', expr: column(`${generated}.c1`, { type: 'int8' }) });
  const sql = ['lateral (select c0, row_number() over () as c1 from (select ', value, ` as c0) s) ${generated}`];
  return { sql, ...named(columns, name, alias) };
}

/** The scope of a lateral item, which sees the items before it. */
export function besides(scope: Scope, before: readonly Omit<Table, 'sql'>[]): Scope {
  return innerScope(scope, {
    ranges: before.flatMap((each) => each.ranges),
    columns: before.flatMap((each) => each.columns),
  });
}

export function readSource(node: Node | undefined, scope: Scope, before: readonly Table[]): Source {
  if (node && 'RangeVar' in node) return readRelation(node.RangeVar, scope);
  if (node && 'RangeFunction' in node) return readFunction(node.RangeFunction, besides(scope, before));
  if (node && 'JoinExpr' in node) return readJoin(node.JoinExpr, scope, before);
  if (!node || !('RangeSubselect' in node)) throw unsupported('this kind of FROM item');
  const { lateral, alias } = node.RangeSubselect;
  const block = subquery(node.RangeSubselect.subquery, lateral ? besides(scope, before) : scope);
  const write = (): Parts => [lateral ? 'lateral (' : '(', finish(block, scope.context), ')'];
  return fromBlock(block, write, undefined, alias, scope.context);
}

/** The condition of a join, and the columns that `*` gives for it. */
function matching(join: JoinExpr, left: Source, right: Table, scope: Scope): { on: Expr; columns: Named[] } {
  const { context } = scope;
  const inBoth = (): string[] =>
    left.columns.map((each) => each.name).filter((name) => columnNamed(right.columns, name));
  const names = join.isNatural ? inBoth() : namesOf(join.usingClause);
  const pairs = names.map((name) => {
    const [first, second] = [columnNamed(left.columns, name), columnNamed(right.columns, name)];
    if (!first || !second) throw refusal('42703', `column "${name}" of USING is not in both tables`, 'Use ON.');
    const either = form('coalesce', commonType([first, second]), ['coalesce(', first, ', ', second, ')']);
    const expr = join.jointype === 'JOIN_FULL' ? either : join.jointype === 'JOIN_RIGHT' ? second : first;
    return { name, expr, equal: binary('=', first, second, context) };
  });
  const conditions = join.quals
    ? [context.expression(join.quals, besides(scope, [left, right]))]
    : pairs.map((pair) => pair.equal);
  const others = [...left.columns, ...right.columns].filter(({ name }) => !names.includes(name));
  return { on: conditions.length ? allOf(conditions) : constant('true', 'bool'), columns: [...pairs, ...others] };
}

/** Tools keep a chart's top groups by joining the view to a subquery. That is a filter, which cannot inflate a measure. */
function semiJoin(join: JoinExpr, left: ViewRows, scope: Scope): ViewRows {
  const sealed = innerScope(scope, { sealed: true });
  const right = tableOf(readSource(join.rarg, sealed, []));
  const rows = form(
    'select',
    undefined,
    ['select from ', right.sql, ' where ', matching(join, left, right, sealed).on],
    { size: 0 },
  );
  const where = [...left.rows.where, form('exists', 'bool', ['exists (', rows, ')'])];
  return { ranges: left.ranges, columns: left.columns, rows: { ...left.rows, where, semiJoined: true } };
}

function readJoin(join: JoinExpr, scope: Scope, before: readonly Table[]): Source {
  const keyword = JOINS.get(join.jointype ?? '');
  if (!keyword || join.join_using_alias) throw unsupported('this kind of join');
  const source = readSource(join.larg, scope, before);
  const staysAView = 'rows' in source && (!source.asTable || source.columns.some(({ expr }) => bareMeasureIn(expr)));
  if (staysAView && join.jointype === 'JOIN_INNER' && !join.alias) return semiJoin(join, source, scope);
  const left = tableOf(source);
  const right = tableOf(readSource(join.rarg, scope, [...before, left]));
  const { on, columns } = matching(join, left, right, scope);
  const sql = ['(', left.sql, keyword, right.sql, ' on ', on, ')'];
  return {
    sql,
    ...(join.alias ? named(columns, undefined, join.alias) : { columns, ranges: [...left.ranges, ...right.ranges] }),
  };
}
