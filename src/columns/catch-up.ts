// Moves a copy to a later snapshot, at a cost that follows the change.
//
// The log has the old and new keys of the changed rows. The copy holds the columns by which it joined each parent, so it
// can tell which base rows led to a changed parent, or would lead to one that has just arrived. Those base rows and the
// changed ones are read again by their keys, and replace what the copy had.
import type { DuckDBConnection } from '@duckdb/node-api';
import type { Database } from '../db/database.ts';
import type { Request, TextRow } from '../db/send.ts';
import type { ReadTransaction } from '../engine/transaction.ts';
import { relationKey } from '../freshness/change-log.ts';
import { type Changes, changedRowsSql, changesIn, changesRequest } from '../freshness/changed-rows.ts';
import type { KeyTrace } from '../plan/columns/copy-shape.ts';
import { certain, uniqueBy } from '../query/collections.ts';
import { printInline, quoteName, valueText } from '../sql/print.ts';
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

/** What to send first in a snapshot, so that `catchUp` knows what has happened since the copy's. */
export function newsRequests({ layout, stamp, period }: Copy, database: Database): Request[] {
  return [changesRequest(database, layout.reads, stamp), ...(period ? [withinRequest(period)] : [])];
}

/**
 * Says whether the copy now has the transaction's snapshot. It has not if more than `mostRows` would have to be read
 * again, and is then as it was. Hold the copy from before the snapshot is taken.
 */
export async function catchUp(
  copy: Copy,
  [logged, within]: readonly (readonly TextRow[])[],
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
    const results = await transaction.send([...touched.map(({ request }) => request), ...(period ? [period] : [])]);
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

function loggedSql(copy: Copy, key: string, { logged }: KeyTrace, database: Database): string {
  const columns = new Map([...logged].map(([column, type]) => [column, type.sql]));
  return printInline(changedRowsSql(database.schemas.state, key, columns, copy.stamp));
}

function writtenRows(copy: Copy, { changed }: Changes, database: Database): Touched[] {
  return [...changed].flatMap(([key, { columns }]) =>
    tracesOf(copy, key, columns).map((trace) => ({ trace, request: { text: loggedSql(copy, key, trace, database) } })),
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
    return { ...table, where: `(${columns}) in (${loggedSql(copy, relationKey(trace.relation), trace, database)})` };
  });
  return written.length > 0 ? periodRequest(written, copy.period) : undefined;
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
  const text = `${copy.layout.statement}\nwhere ${tests.join(' and ')} limit ${2 * mostRows + 1}`;
  const [rows = []] = await transaction.send([{ text, values: lists.map(valueText) }]);
  if (rows.length > 2 * mostRows) return false;

  await connection.run('begin');
  const { rowsChanged } = await connection.run(`delete from ${copy.table} where ${among(own, keys)}`);
  await copy.append(connection, batchOf(rows));
  await connection.run('commit');
  copy.countRows(-rowsChanged);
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
  return encodings.map((encoding, index) => encoding.compare('=', values(index))).join(' and ');
}

async function keysWhere(
  copy: Copy,
  key: readonly Encoding[],
  condition: string,
  connection: DuckDBConnection,
  limit: number,
): Promise<TextRow[]> {
  const readings = key.map((encoding) => encoding.reading());
  const columns = readings.map(({ value }) => value).join(', ');
  const result = await connection.run(`select ${columns} from ${copy.table} where ${condition} limit ${limit}`);
  return (await result.getRows()).map((row) =>
    readings.map(({ decode }, index) => (row[index] === null || row[index] === undefined ? null : decode(row[index]))),
  );
}
