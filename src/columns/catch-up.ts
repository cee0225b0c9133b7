// Moves a copy to a later snapshot, at a cost that follows the change.
//
// The log has the old and new keys of the changed rows. The copy holds the columns by which it joined each parent, so it
// can tell which base rows led to a changed parent, or would lead to one that has just arrived. Those base rows and the
// changed ones are read again by their keys, and replace what the copy had.
import type { DuckDBConnection } from '@duckdb/node-api';
import type { Database } from '../db/database.ts';
import { prepared, type Request, type TextResult, type TextRow } from '../db/send.ts';
import type { ReadTransaction } from '../engine/transaction.ts';
import { relationKey, unseenSql } from '../freshness/change-log.ts';
import { type Changes, changesIn, changesRequest, loggedRowsSql } from '../freshness/changed-rows.ts';
import type { KeyTrace } from '../plan/columns/copy-shape.ts';
import { certain, uniqueBy } from '../query/collections.ts';
import { quoteLiteral, quoteName, valueText } from '../sql/print.ts';
import { batchOf } from './cells.ts';
import type { Copy } from './copy.ts';
import { type Encoding, Unfit } from './encodings/encoding.ts';
import { failsOnData } from './fill.ts';
import { crossedSql, type Period, periodIn, periodRequest, withinRequest } from './versions.ts';

/** The copy can never be current again, for the reason in the message. */
export class Outdated extends Error {}

type Key = readonly string[];

/** The rows of one relation that have changed, as a query for some of their columns. */
interface Touched {
  readonly trace: KeyTrace;
  readonly request: Request;
}

/** What has happened since a copy's snapshot, as the results of the statements that ask. */
type News = readonly (readonly TextRow[])[];

/** A plan that is made for a handful of keys is good for so many. */
const FEW_KEYS = 200;
const planAs = (mode: string): Request => prepared(`select set_config('plan_cache_mode', '${mode}', true)`);

/** Planning these statements anew for each query would take several times as long as running them. */
async function sendWithKeptPlans(transaction: ReadTransaction, requests: readonly Request[]): Promise<TextResult[]> {
  return (await transaction.send([planAs('force_generic_plan'), ...requests, planAs('force_custom_plan')])).slice(
    1,
    -1,
  );
}

/** Call it first in a snapshot. */
export async function readNews(
  copies: readonly Copy[],
  transaction: ReadTransaction,
  database: Database,
): Promise<News[]> {
  const requests = copies.map(({ layout, stamp, period }) => [
    changesRequest(database, layout.reads, stamp),
    ...(period ? [withinRequest(period)] : []),
  ]);
  const results = await sendWithKeptPlans(transaction, requests.flat());
  return requests.map(({ length }) => results.splice(0, length));
}

/**
 * Says whether the copy now has the transaction's snapshot. It has not if more than `mostRows` would have to be read
 * again, and is then as it was. Hold the copy from before the snapshot is taken.
 */
export async function catchUp(
  copy: Copy,
  [logged, within]: News,
  transaction: ReadTransaction,
  database: Database,
  mostRows: number,
): Promise<boolean> {
  const startedAt = performance.now();
  const changes = changesIn(logged?.[0], copy.stamp);
  if (changes.outdated) throw new Outdated(changes.outdated);
  const ended = within?.[0]?.[0] === 'f' ? copy.period : undefined;
  if (changes.changed.size > 0 || ended) {
    const touched = [...writtenRows(copy, changes, database), ...(ended ? crossedRows(copy, ended) : [])];
    // An update logs two versions of a row.
    if ([...changes.changed.values()].some(({ rowCount }) => rowCount > 2 * mostRows)) return false;
    const period = nextPeriodRequest(copy, changes, ended !== undefined, database);
    const results = await sendWithKeptPlans(transaction, [
      ...touched.map(({ request }) => request),
      ...(period ? [period] : []),
    ]);
    const found = touched.map(({ trace }, index) => ({ trace, rows: certain(results[index], 'the changed rows') }));
    const isDone = await copy.store
      .using((connection) => replaceRows(copy, found, transaction, connection, mostRows))
      .catch((error: unknown) => {
        if (error instanceof Unfit) throw new Outdated(error.message);
        throw failsOnData(error) ? new Outdated('a formula fails on a changed row') : error;
      });
    if (!isDone) return false;
    if (period) copy.period = periodIn(certain(results.at(-1), 'a period'));
  }
  copy.stamp = changes.stamp;
  copy.currentAt = startedAt;
  return true;
}

/** `columns` are those that are known of the changed rows, if not all are. */
function tracesOf({ layout }: Copy, key: string | undefined, columns?: readonly string[]): readonly KeyTrace[] {
  const { reads, shape } = layout;
  // Reading rows again would mix moments of a table with `max_staleness`, in which a repeated key could go unseen.
  const mayMix = reads.maxAgeMs < Infinity && shape.keyChecks.length > 0;
  const traces = key === undefined ? undefined : layout.traces.get(key);
  const isKnown = ({ logged }: KeyTrace): boolean =>
    [...logged.keys()].every((each) => columns?.includes(each) ?? true);
  if (!mayMix && traces?.every(isKnown)) return traces;
  const name = reads.relations.find((each) => each.key === key)?.facts.name ?? 'a table';
  throw new Outdated(`${name} has changed in rows that no key leads to`);
}

/** The copy's snapshot is its `$1`. */
function loggedSql({ relation, logged }: KeyTrace, { schemas }: Database): string {
  const columns = new Map([...logged].map(([column, type]) => [column, type.sql]));
  return loggedRowsSql(unseenSql(schemas.state, quoteLiteral(relationKey(relation)), '$1::pg_snapshot'), columns);
}

function writtenRows(copy: Copy, { changed }: Changes, database: Database): Touched[] {
  return [...changed].flatMap(([key, { columns }]) =>
    tracesOf(copy, key, columns).map((trace) => ({
      trace,
      request: prepared(loggedSql(trace, database), [copy.stamp.snapshot]),
    })),
  );
}

function crossedRows(copy: Copy, ended: Period): Touched[] {
  return copy.layout.versioned.flatMap((table) =>
    tracesOf(copy, table.key).map((trace) => ({
      trace,
      request: { text: crossedSql(table, ended, [...trace.logged.keys()]) },
    })),
  );
}

/** While the period lasts, only a written row can bring its end forward. */
function nextPeriodRequest(
  copy: Copy,
  { changed }: Changes,
  hasEnded: boolean,
  database: Database,
): Request | undefined {
  const { versioned } = copy.layout;
  if (hasEnded) return periodRequest(versioned);
  const written = versioned.flatMap((table) => {
    const [trace] = table.key !== undefined && changed.has(table.key) ? tracesOf(copy, table.key) : [];
    if (!trace) return [];
    const columns = [...trace.logged.keys()].map((column) => quoteName(column)).join(', ');
    return { ...table, where: `(${columns}) in (${loggedSql(trace, database)})` };
  });
  return written.length > 0 ? { ...periodRequest(written, copy.period), values: [copy.stamp.snapshot] } : undefined;
}

async function replaceRows(
  copy: Copy,
  found: readonly { trace: KeyTrace; rows: readonly TextRow[] }[],
  transaction: ReadTransaction,
  connection: DuckDBConnection,
  mostRows: number,
): Promise<boolean> {
  const base = certain(copy.layout.shape.key, 'a key');
  const own = encodingsOf(copy, base);
  let touched: TextRow[] = [];
  for (const { trace, rows } of found) {
    if (trace === base) touched = touched.concat(rows);
    else
      touched = touched.concat(
        await keysWhere(copy, own, among(encodingsOf(copy, trace), rows.filter(isComplete)), connection, mostRows + 1),
      );
    if (touched.length > mostRows) return false;
  }
  if (!touched.every(isComplete)) throw new Outdated('a changed row has no key');
  const keys = uniqueBy(touched, (key) => JSON.stringify(key));
  if (keys.length === 0) return true;

  // With several columns, both sides take every combination of their values, which is the same set of rows.
  const lists = base.held.map((_, index) => [...new Set(keys.map((key) => certain(key[index], 'a key')))]);
  const types = [...base.logged.values()];
  const tests = base.held.map((held, index) => `${held} = any($${index + 1}::${types[index]?.sql}[])`);
  const text = `${copy.layout.statement}\nwhere ${tests.join(' and ')} limit $${tests.length + 1}`;
  const values = [...lists.map(valueText), String(2 * mostRows + 1)];
  const [rows = []] = await (keys.length <= FEW_KEYS
    ? sendWithKeptPlans(transaction, [prepared(text, values)])
    : transaction.send([{ text, values }]));
  if (rows.length > 2 * mostRows) return false;

  const old = among(own, keys);
  // A few new rows are one statement, which needs no transaction.
  if (old === 'false' && rows.length <= FEW_KEYS) await copy.append(connection, batchOf(rows));
  else {
    const { rowsChanged } = await connection.run(`begin; delete from ${copy.table} where ${old}`);
    await copy.append(connection, batchOf(rows));
    await connection.run('commit');
    copy.countRows(-rowsChanged);
  }
  return true;
}

function isComplete(row: TextRow): row is Key {
  return !row.includes(null);
}

function encodingsOf(copy: Copy, { held }: KeyTrace): Encoding[] {
  return held.map((expression) => {
    const encoding = copy.encodingOf({ expression, joins: [] });
    if (encoding) return encoding;
    throw new Outdated('a key did not fit its column');
  });
}

function among(encodings: readonly Encoding[], keys: readonly Key[]): string {
  const values = (index: number): string[] => [...new Set(keys.map((key) => certain(key[index], 'a key')))];
  const tests = encodings.map((encoding, index) => encoding.compare('=', values(index)));
  return tests.includes('false') ? 'false' : tests.join(' and ');
}

async function keysWhere(
  copy: Copy,
  key: readonly Encoding[],
  condition: string,
  connection: DuckDBConnection,
  limit: number,
): Promise<TextRow[]> {
  if (condition === 'false') return [];
  const readings = key.map((encoding) => encoding.reading());
  const columns = readings.map(({ value }) => value).join(', ');
  const result = await connection.run(`select ${columns} from ${copy.table} where ${condition} limit ${limit}`);
  return (await result.getRows()).map((row) =>
    readings.map(({ decode }, index) => (row[index] === null || row[index] === undefined ? null : decode(row[index]))),
  );
}
