// How one query reads its copies. They are held while its snapshot is taken and they are brought to it, so that a copy
// never gets ahead of a reader. A transaction in DuckDB then keeps that state for the scans, and the next reader is let in.
import type { DuckDBConnection } from '@duckdb/node-api';
import type { Database } from '../db/database.ts';
import { type CopyReader, PassedOver, type Scanned } from '../engine/column-copies.ts';
import { timedOut } from '../engine/errors.ts';
import type { Task } from '../engine/executor.ts';
import type { ReadTransaction } from '../engine/transaction.ts';
import { changesIn, changesRequest } from '../freshness/changed-rows.ts';
import type { Reads } from '../freshness/reads.ts';
import { type BoundScan, columnsOfScan } from '../plan/columns/column-scan.ts';
import { type CopyColumn, columnKey } from '../plan/columns/copy-shape.ts';
import type { AvailableColumns } from '../plan/context.ts';
import type { CompiledPlan } from '../plan/plan.ts';
import { certain } from '../query/collections.ts';
import { catchUp, Outdated } from './catch-up.ts';
import type { Copy } from './copy.ts';
import { type Encoding, Unfit } from './encodings/encoding.ts';
import { type Items, type Lookups, listText, withLists } from './lookups.ts';
import { type ScanQuery, scanQuery } from './scan-query.ts';
import { isOutOfMemory } from './store.ts';

export interface ReaderOptions {
  readonly task: Task;
  readonly database: Database;
  readonly columns: AvailableColumns;
  /** By the id of their shape. */
  readonly copies: ReadonlyMap<string, Copy>;
  readonly lookups: Lookups;
  /** By a lookup's expression. */
  readonly lookupReads: ReadonlyMap<string, Reads>;
  onBehind(copy: Copy): void;
  onOutdated(copy: Copy, reason: string): void;
  /** The copies were scanned for nothing, and would be again. */
  onWasted(reason: string): void;
}

/** Beyond these, handing rows to Postgres costs more than it saves. */
const MOST_RESULT = { rows: 600_000, characters: 48 * 2 ** 20 };
const TOO_MANY = 'it would hand Postgres too many rows';

/** A query waits for about as many rows to be read again as cost a tenth of what Postgres would take to answer. */
export function mostRowsForQuery({ rows }: Copy): number {
  return Math.min(50_000, Math.max(2000, Math.floor(rows / 200)));
}

export function createReader(options: ReaderOptions): CopyReader {
  const { task, database, columns, lookups, lookupReads } = options;
  const copies = [...options.copies.values()].sort((a, b) => a.number - b.number);
  const { store } = certain(copies[0], 'a copy');
  const holds: (() => void)[] = [];
  let connection: DuckDBConnection | undefined;
  let isReleased = false;
  for (const copy of copies) copy.retain();

  function letOthersIn(): void {
    for (const release of holds.splice(0)) release();
  }

  async function bringToSnapshot(transaction: ReadTransaction): Promise<void> {
    const results = await transaction.send(
      copies.map(({ layout, stamp }) => changesRequest(database, layout.reads, stamp)),
    );
    for (const [index, copy] of copies.entries()) {
      const changes = changesIn(results[index]?.[0], copy.stamp);
      try {
        if (!copy.isBehind && (await catchUp(copy, changes, transaction, database, mostRowsForQuery(copy)))) continue;
        options.onBehind(copy);
        throw new PassedOver('the copy is taking in a large change', true);
      } catch (error) {
        if (!(error instanceof Outdated)) throw error;
        options.onOutdated(copy, error.message);
        throw new PassedOver(`the copy is being made again, as ${error.message}`, true);
      }
    }
  }

  /** Call it while the copies are held, after which a column may be given up. */
  function sourceOf(scan: BoundScan): { copy: Copy; encodings: Map<string, Encoding> } {
    const copy = options.copies.get(scan.shape.id);
    const needed = columnsOfScan(scan).map((column) => [columnKey(column), copy?.encodingOf(column)] as const);
    if (!copy || needed.some(([, encoding]) => !encoding)) throw new PassedOver('the copy lacks a column', true);
    const ranked = scan.lookups.flatMap(({ column }) => {
      const encoding = column && copy.encodingOf(column);
      return encoding ? [[columnKey(column), encoding] as const] : [];
    });
    return { copy, encodings: new Map([...ranked, ...(needed as [string, Encoding][])]) };
  }

  async function run({ text, outputs }: ScanQuery, signal: AbortSignal): Promise<string[]> {
    const open = certain(connection, 'a connection');
    const result = await store.scan(open, signal, () => open.run(text));
    const pieces = outputs.map((): string[] => []);
    let characters = 0;
    try {
      if (result.rowCount > MOST_RESULT.rows) throw new PassedOver(TOO_MANY);
      for await (const chunk of result) {
        const cells = chunk.getColumns();
        for (const [index, { places, decode }] of outputs.entries()) {
          const [values = [], counts] = cells.splice(0, places ? 2 : 1);
          const piece = listText(
            values.map((value, row) => (value === null ? null : decode(value, counts?.[row]))),
          ).slice(1, -1);
          characters += piece.length;
          pieces[index]?.push(piece);
        }
        if (characters > MOST_RESULT.characters) throw new PassedOver(TOO_MANY);
      }
    } finally {
      result.closeSync();
    }
    return pieces.map((each) => `{${each.join(',')}}`);
  }

  async function scanAll(
    plans: readonly CompiledPlan[],
    transaction: ReadTransaction,
    signal: AbortSignal,
  ): Promise<Scanned> {
    const scans = plans.flatMap(({ columnScans }) => columnScans);
    await bringToSnapshot(transaction);
    const sources = scans.map(sourceOf);
    connection = await store.connect();
    await connection.run(['begin', ...copies.map(({ table }) => `describe ${table}`)].join(';'));
    letOthersIn();

    const found: Items[] = await lookups.run(
      scans.flatMap((scan, index) =>
        scan.lookups.map((lookup) => ({
          lookup,
          encoding: lookup.column && sources[index]?.encodings.get(columnKey(lookup.column)),
          reads: certain(lookupReads.get(lookup.expression), 'what a lookup reads'),
        })),
      ),
      transaction,
    );
    const results = new Map<BoundScan, string[]>();
    for (const [index, scan] of scans.entries()) {
      const { copy, encodings } = certain(sources[index], 'a source');
      const encodingOf = (column: CopyColumn): Encoding => certain(encodings.get(columnKey(column)), 'a column');
      const source = { table: copy.table, lookups: found.splice(0, scan.lookups.length), encodingOf };
      results.set(scan, await run(scanQuery(scan, source, MOST_RESULT.rows + 1), signal));
    }
    const listsOf = (scan: BoundScan): (readonly [number, string])[] =>
      scan.positions.flatMap((places, output) =>
        places.map((place) => [place, certain(results.get(scan)?.[output], 'a list')] as const),
      );
    const aged =
      task.tracked.reads.maxAgeMs < Infinity ? copies.filter(({ layout }) => layout.reads.maxAgeMs < Infinity) : [];
    return {
      statements: plans.map(({ statement, columnScans }) => withLists(statement, columnScans.flatMap(listsOf))),
      ageMs: Math.max(0, ...aged.map(({ readAt }) => performance.now() - readAt)),
    };
  }

  function release(): void {
    letOthersIn();
    connection?.closeSync();
    connection = undefined;
    if (!isReleased) for (const copy of copies) void copy.release();
    isReleased = true;
  }

  return {
    columns,
    reads: copies.map(({ layout }) => layout.reads),
    async hold() {
      for (const copy of copies) holds.push(await copy.hold());
    },
    async scan(plans, transaction) {
      const limitMs = task.work.generation.model.settings.query_timeout;
      const stopping = new AbortController();
      const timer = setTimeout(() => stopping.abort(timedOut(limitMs)), limitMs);
      const onAbort = (): void => stopping.abort(task.signal?.reason);
      task.signal?.addEventListener('abort', onAbort);
      try {
        return await scanAll(plans, transaction, stopping.signal);
      } catch (error) {
        const isFull = isOutOfMemory(error);
        if (isFull) throw new PassedOver('the query needs more memory than column_megabytes leaves');
        if (error instanceof PassedOver && error.message === TOO_MANY) options.onWasted(TOO_MANY);
        throw error instanceof Unfit ? new PassedOver(error.message) : error;
      } finally {
        clearTimeout(timer);
        task.signal?.removeEventListener('abort', onAbort);
        release();
      }
    },
    release,
  };
}
