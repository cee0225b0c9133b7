// Stores the rows of a derived table: all of its query's, or only those that may have changed.
import { firstValue, prepared, run } from '../../db/send.ts';
import { newestChangeSql, relationKey } from '../../freshness/change-log.ts';
import { stampInputs } from '../../freshness/inputs.ts';
import { parseSnapshot, type Stamp } from '../../freshness/stamp.ts';
import type { ModelTable } from '../../model/model.ts';
import { and, name, type Sql, sql, TRUE, text } from '../../sql/tree.ts';
import { conformed, sameKey, type TableStructure } from '../../tables/columns.ts';
import { structureOf } from '../../tables/structure.ts';
import { relation, type Writer } from '../../tables/writer.ts';
import { renamedIn, renamesOf } from '../load/naming.ts';
import type { FillResult, RunContext } from '../run/context.ts';
import { definitionOf } from '../run/definitions.ts';
import { readBuilt, saveBuilt } from '../run/state.ts';
import { explainFailure } from '../store/failures.ts';
import { checkKeys } from '../store/keys.ts';
import { analyzeStage } from '../store/stage.ts';
import { type RowsReplaced, store } from '../store/store.ts';
import { lostColumnError, lostColumns, refuseTurningToText } from '../store/used-columns.ts';
import { changedSlices } from './changed-slices.ts';
import { type Derivation, describeDerivation } from './derivation.ts';
import { type Increment, planIncrement } from './increment.ts';

const ROWS = name('pg_temp', 'baseview_derived');
const KEYS = name('pg_temp', 'baseview_derived_keys');

export async function materialize(
  context: RunContext,
  writer: Writer,
  table: ModelTable,
  query: string,
): Promise<FillResult> {
  const { fullRefresh } = context;
  const { key = [], incremental, deletes, on_schema_change } = table.config;
  const definition = definitionOf(context, table, query);
  const built = await readBuilt(writer, table.name);
  const structure = await structureOf(writer, table.name);
  const last = structure && !fullRefresh && built?.definition === definition ? built : undefined;
  // Rows that something else has written since, such as a `delete` by hand, are mended only by computing them all.
  const intact = last?.sources.query?.position === (await newestChange(writer, table)) ? last : undefined;
  const inputs = await stampInputs(writer.tx, writer.database, query);
  const derivation = await describeDerivation(writer, table, query, built?.sources.query);
  if (last && structure) checkUsedColumns(context, derivation, structure);
  const { increment, columns } = await planIncrement(writer, derivation, inputs, last);
  const keepsRows = incremental && deletes === false && !fullRefresh;
  const ofSlices =
    structure && intact?.inputs && goesOnFrom(intact.inputs, inputs)
      ? await stageSlices(writer, derivation, structure, intact.inputs)
      : undefined;
  const staged = ofSlices ?? (await stageRows(writer, derivation, increment, keepsRows ? undefined : structure));
  const scope: RowsReplaced = keepsRows ? { kind: 'some', gone: [] } : staged;
  const result = await store(writer, {
    table,
    key,
    rows: derivation.withTableNames(ROWS),
    columns: derivation.columns,
    renames: renamesOf(derivation.namings),
    scope,
    strategy: fullRefresh
      ? 'sync_all_columns'
      : (on_schema_change ?? (keepsRows ? 'append_new_columns' : 'sync_all_columns')),
    mayNarrow: true,
    redefined: !last,
    fullRefresh,
  }).catch((cause) => {
    throw explainFailure(cause, 'storing');
  });
  const sources = {
    query: { columns, position: await newestChange(writer, table), renamed: renamedIn(derivation.namings) },
  };
  await saveBuilt(writer, { table: table.name, definition, inputs, sources, passed: !table.config.tests?.length });
  return result;
}

/** The last transaction that wrote to the table itself. */
async function newestChange(writer: Writer, { name }: ModelTable): Promise<string> {
  const { state, data } = writer.database.schemas;
  const request = prepared(`select ${newestChangeSql(state, '$1')}`, [relationKey({ schema: data, name })]);
  return (await firstValue(writer, request)) ?? '';
}

/** False after a restore or a failover, which can give transaction ids out again. */
function goesOnFrom(then: Stamp, now: Stamp): boolean {
  return then.lineage === now.lineage && parseSnapshot(then.snapshot).xmax <= parseSnapshot(now.snapshot).xmax;
}

/** Stages the slices that the change log points to. It stages nothing if they cannot be found, or would not do. */
async function stageSlices(
  writer: Writer,
  derivation: Derivation,
  structure: TableStructure,
  since: Stamp,
): Promise<RowsReplaced | undefined> {
  const { key } = structure;
  const slices = key.length > 0 ? await changedSlices(writer, derivation, structure, since) : undefined;
  if (!slices) return undefined;
  await stage(writer, ROWS, slices.rows);
  const keys = keysOf(derivation, structure, ROWS);
  // A key that is stored in another slice may be one that the query now gives twice.
  const storedElsewhere = sql`select 1 from (${keys}) i join ${relation(writer, derivation.table.name)} t
    on ${sameKey(key, 't', 'i')} where (${slices.holdsStored}) is not true limit 1`;
  if (await firstValue(writer, storedElsewhere)) {
    await run(writer, sql`drop table ${ROWS}`);
    return undefined;
  }
  const isGone = sql`not exists (select from (${keys}) i where ${sameKey(key, 't', 'i')})`;
  return { kind: 'some', gone: [and([slices.holdsStored, isGone])] };
}

/** Stages the rows with a recent cursor, or else all. Without `structure`, it does not look for rows that have gone. */
async function stageRows(
  writer: Writer,
  derivation: Derivation,
  increment: Increment | undefined,
  structure: TableStructure | undefined,
): Promise<RowsReplaced> {
  const isRecent = increment ? sql`${name(increment.cursor.original)} >= ${increment.since}` : TRUE;
  await stage(writer, ROWS, sql`select * from (${text(derivation.query)}) q where ${isRecent}`);
  if (!increment || !structure) return { kind: 'all' };
  return { kind: 'some', gone: await goneRows(writer, derivation, increment, structure) };
}

/** The keys of some of the query's rows, as the table stores them. */
function keysOf({ withTableNames }: Derivation, { columns, key }: TableStructure, rows: Sql): Sql {
  const stored = columns.filter((column) => key.includes(column.name));
  return sql`select ${conformed(stored, key)} from ${withTableNames(rows)} r`;
}

/** With its SQL unchanged, a table's columns can still change with its inputs', as through `select *`. */
function checkUsedColumns(
  { model }: RunContext,
  { table, columns, namings }: Derivation,
  { columns: stored }: TableStructure,
): void {
  const arrived = columns.map((column, index) => ({ ...column, renameKey: namings[index]?.original ?? column.name }));
  const change = { model, table: table.name, stored, arrived };
  const [lost] = lostColumns(change);
  if (lost) throw lostColumnError(change, lost, 'its query');
  refuseTurningToText(change);
}

/** Unlike an insert, this can use parallel workers. */
async function stage(writer: Writer, into: Sql, query: Sql): Promise<void> {
  await run(writer, sql`create temporary table ${into} on commit drop as ${query}`);
  await analyzeStage(writer, into);
}

/**
 * The conditions for stored rows that have left the result. Finding them takes all the query's keys, so it is skipped
 * when rows were only added, each with a new key. A key that is not new may be one that the query now gives twice.
 */
async function goneRows(
  writer: Writer,
  derivation: Derivation,
  { mayHaveLostRows, cursor, since }: Increment,
  structure: TableStructure,
): Promise<Sql[]> {
  const [{ table, query }, { key }] = [derivation, structure];
  const olderRowWithSameKey = sql`select 1 from (${keysOf(derivation, structure, ROWS)}) i join ${relation(writer, table.name)} t
    on ${sameKey(key, 't', 'i')} where (${name('t', cursor.name)}::timestamptz >= ${since}) is not true limit 1`;
  if (!mayHaveLostRows && !(await firstValue(writer, olderRowWithSameKey))) return [];
  await stage(writer, KEYS, keysOf(derivation, structure, sql`(${text(query)})`));
  await checkKeys(writer, KEYS, key, false);
  return [sql`not exists (select from ${KEYS} i where ${sameKey(key, 't', 'i')})`];
}
