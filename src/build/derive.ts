import { isMaterialized } from '../bind/kept-tables.ts';
import type { InputsRead } from '../db/state/build.ts';
import type { ModelTable } from '../model/model.ts';
import { columnNamer } from '../model/naming.ts';
import { join, name, parameter, type Sql, sql, text } from '../sql/tree.ts';
import { type Column, columnsOfQuery, namesOf, readShape, sameKey } from '../tables/columns.ts';
import { shapeOf } from '../tables/shape.ts';
import { changeUnderViews, createView, viewDefinition } from '../tables/views.ts';
import { firstValue, relation, run, type Writer } from '../tables/writer.ts';
import type { Context, Filled } from './context.ts';
import { definitionOf, resolveSql } from './definitions.ts';
import { writtenSince } from './horizon.ts';
import { noteInputs } from './inputs.ts';
import { checkNames, renamesOf, requireColumn } from './naming.ts';
import { checkSavedQuery, savedQuerySql } from './saved-query.ts';
import { analyzeStage } from './stage.ts';
import { readBuilt, saveBuilt } from './state.ts';
import { type Scope, store } from './store.ts';
import { writeTable } from './turn.ts';

const STAGE = name('pg_temp', 'baseview_derived');

/** The query behind a `sql` or `query` table. */
export function queryOf(context: Context, table: ModelTable): string {
  return table.config.sql === undefined ? savedQuerySql(context, table) : resolveSql(context, table.config.sql);
}

export async function derive(context: Context, table: ModelTable): Promise<Filled> {
  if (table.origin === 'query') await context.models.refresh();
  const query = queryOf(context, table);
  const definition = definitionOf(context, table, query);
  return writeTable(context, table.name, async (writer) => {
    if (table.origin === 'query') await checkSavedQuery(context, writer, table);
    if (!isMaterialized(table)) {
      await defineView(writer, table.name, query, context.fullRefresh);
      await saveBuilt(writer, { table: table.name, definition });
      return {};
    }
    const built = await readBuilt(writer, table.name);
    const resumes = !context.fullRefresh && built?.definition === definition && (await shapeOf(writer, table.name));
    const inputs = await noteInputs(writer, query);
    const filled = await materialize(
      context,
      writer,
      table,
      query,
      resumes && built.inputs ? [built.inputs, inputs] : undefined,
    );
    await saveBuilt(writer, { table: table.name, definition, inputs, passed: !table.config.tests?.length });
    return filled;
  });
}

async function defineView(outer: Writer, view: string, query: string, force: boolean): Promise<void> {
  // A view's `*` is fixed when it is made, and a table that Baseview does not fill can gain a column unannounced.
  if (!force && (await viewDefinition(outer, view)) === query) {
    const { columns = [] } = await outer.tx.unsafe(`select * from (${query}) q`).describe();
    const stored = namesOf((await shapeOf(outer, view))?.columns ?? []);
    if (columns.map((column) => column.name).join() === stored.join()) return;
  }
  await changeUnderViews(outer, {
    table: view,
    async apply(writer) {
      await run(writer, sql`drop table if exists ${relation(writer, view)}`);
      await createView(writer, view, query);
    },
  });
}

type Resumption = readonly [then: InputsRead, now: InputsRead];

async function materialize(
  context: Context,
  writer: Writer,
  table: ModelTable,
  query: string,
  resume?: Resumption,
): Promise<Filled> {
  const { key = [], incremental, late_arriving, on_schema_change, deletes } = table.config;
  const computed = await columnsOfQuery(writer, text(query));
  const pairs = computed.map((column) => [column.name, columnNamer(table)(column.name)] as const);
  const columns = computed.map((column): Column => ({ ...column, name: columnNamer(table)(column.name) }));
  const selected = pairs.map(([original, column]) => sql`${name(original)} as ${name(column)}`);
  if (late_arriving && !namesOf(columns).includes('_placeholder')) {
    columns.push({ name: '_placeholder', type: 'boolean' });
    selected.push(sql`false as _placeholder`);
  }
  checkNames(namesOf(columns));
  const cursor = typeof incremental === 'object' ? incremental.cursor : undefined;
  if (cursor) requireColumn('cursor', cursor, namesOf(columns));
  const stored = (await shapeOf(writer, table.name))?.columns ?? [];
  const grows = on_schema_change !== 'ignore' && columns.some((column) => !namesOf(stored).includes(column.name));
  const recent = cursor && resume && !grows ? await recentRows(writer, cursor, resume) : undefined;
  // Unlike an insert, this can use parallel workers.
  const rows = sql`select * from (${text(query)}) q where ${recent ?? text('true')}`;
  await run(writer, sql`create temporary table ${STAGE} on commit drop as ${rows}`);
  await analyzeStage(writer, STAGE);
  const named = (from: Sql): Sql => sql`(select ${join(selected)} from ${from} q)`;
  const gone = sql`not exists (select from ${named(sql`(${text(query)})`)} i where ${sameKey(key, 't', 'i')})`;
  const scope: Scope = cursor && resume ? { kind: 'some', gone: deletes ? gone : undefined } : { kind: 'all' };
  const usual = scope.kind === 'all' ? 'sync_all_columns' : 'append_new_columns';
  const strategy = context.fullRefresh ? 'sync_all_columns' : (on_schema_change ?? usual);
  return store(writer, {
    table,
    key,
    rows: named(STAGE),
    columns,
    renames: renamesOf(pairs),
    scope,
    strategy,
    retypes: true,
  });
}

/**
 * A condition for the rows that may be new or different. Stamps are not written in order, as loads run side by side and
 * events can be retried, so the watermark is the oldest stamp on any input row that the last build may not have seen.
 */
async function recentRows(writer: Writer, cursor: string, [then, now]: Resumption): Promise<Sql | undefined> {
  const unseen = writtenSince(then.horizon, now.horizon);
  const oldest: Sql[] = [];
  for (const input of now.relations) {
    const source = name(input.schema, input.name);
    const shape = await readShape(writer, source);
    if (unseen && shape?.kind === 'table' && namesOf(shape.columns).includes(cursor)) {
      oldest.push(sql`(select min(${name(cursor)}) from ${source} where ${unseen})`);
    }
  }
  if (!oldest.length) return undefined;
  const watermark = await firstValue(writer, sql`select least(${join(oldest)})`);
  return sql`${name(cursor)} >= ${parameter(watermark ?? 'infinity', 'timestamptz')} or ${name(cursor)} is null`;
}
