// Moves a copy to a later snapshot, at a cost that follows the change.
//
// The log has the old and new keys of the changed rows. The copy holds the columns by which it joined each parent, so it
// can tell which base rows led to a changed parent, or would lead to one that has just arrived. Those base rows and the
// changed ones are read again by their keys, and replace what the copy had.
import type { DuckDBConnection } from '@duckdb/node-api';
import type { Database } from '../db/database.ts';
import type { TextRow } from '../db/send.ts';
import type { ReadTransaction } from '../engine/transaction.ts';
import { type Changes, changedRowsSql } from '../freshness/changed-rows.ts';
import type { KeyTrace } from '../plan/columns/copy-shape.ts';
import { certain, uniqueBy } from '../query/collections.ts';
import { print, valueText } from '../sql/print.ts';
import type { Copy } from './copy.ts';
import { type Encoding, Unfit } from './encodings/encoding.ts';
import { failsOnData } from './fill.ts';

/** The copy can never be current again, for the reason in the message. */
export class Outdated extends Error {}

type Key = readonly string[];

/**
 * Says whether the copy now has the transaction's snapshot. It has not if more than `mostRows` would have to be read
 * again, and is then as it was. Hold the copy from before the snapshot is taken.
 */
export async function catchUp(
  copy: Copy,
  changes: Changes,
  transaction: ReadTransaction,
  database: Database,
  mostRows: number,
): Promise<boolean> {
  const startedAt = performance.now();
  if (changes.outdated) throw new Outdated(changes.outdated);
  if (changes.changed.size > 0) {
    const traced = tracesOf(copy, changes);
    // An update logs two versions of a row.
    if ([...changes.changed.values()].some(({ rowCount }) => rowCount > 2 * mostRows)) return false;
    const logged = await transaction.send(
      traced.map(({ key, trace }) => {
        const columns = new Map([...trace.logged].map(([column, type]) => [column, type.sql]));
        return print(changedRowsSql(database.schemas.state, key, columns, copy.stamp));
      }),
    );
    const found = traced.map(({ trace }, index) => ({ trace, rows: certain(logged[index], 'the logged rows') }));
    const isDone = await copy.store
      .using((connection) => replaceRows(copy, found, transaction, connection, mostRows))
      .catch((error: unknown) => {
        if (error instanceof Unfit) throw new Outdated(error.message);
        throw failsOnData(error) ? new Outdated('a formula fails on a changed row') : error;
      });
    if (!isDone) return false;
  }
  copy.stamp = changes.stamp;
  copy.currentAt = startedAt;
  return true;
}

function tracesOf({ layout }: Copy, { changed }: Changes): { key: string; trace: KeyTrace }[] {
  const { reads, shape } = layout;
  // Reading rows again would mix moments of a table with `max_staleness`, in which a repeated key could go unseen.
  const mayMix = reads.maxAgeMs < Infinity && shape.keyChecks.length > 0;
  return [...changed].flatMap(([key, { columns }]) => {
    const traces = layout.traces.get(key);
    if (!mayMix && traces?.every(({ logged }) => [...logged.keys()].every((column) => columns.includes(column))))
      return traces.map((trace) => ({ key, trace }));
    const name = reads.relations.find((each) => each.key === key)?.facts.name;
    throw new Outdated(`${name} has changed in rows that no key leads to`);
  });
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
  await copy.append(connection, rows);
  await connection.run('commit');
  copy.rows += rows.length - rowsChanged;
  copy.churn.recent += rows.length + rowsChanged;
  copy.churn.total += rows.length + rowsChanged;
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
