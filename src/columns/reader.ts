// How one query reads its copies. They are held while its snapshot is taken and they are brought to it, so that a copy
// never gets ahead of a reader. A transaction in DuckDB then keeps that state for the scans, and the next reader is let in.
import type { DuckDBConnection } from '@duckdb/node-api';
import type { Database } from '../db/database.ts';
import { type CopyReader, PassedOver, type Scanned, Wasted } from '../engine/column-copies.ts';
import { timedOut } from '../engine/errors.ts';
import type { Task } from '../engine/executor.ts';
import type { ReadTransaction } from '../engine/transaction.ts';
import type { Reads } from '../freshness/reads.ts';
import { type BoundScan, needsOf } from '../plan/columns/column-scan.ts';
import { type CopyColumn, columnKey } from '../plan/columns/copy-shape.ts';
import type { AvailableColumns } from '../plan/context.ts';
import type { CompiledPlan } from '../plan/plan.ts';
import { certain } from '../query/collections.ts';
import { catchUp, Outdated, readNews } from './catch-up.ts';
import type { Copy } from './copy.ts';
import { type Encoding, Unfit } from './encodings/encoding.ts';
import { type Lookups, withLists } from './lookups.ts';
import type { ScanSource, Table } from './scan-conditions.ts';
import { runScans } from './scan-results.ts';
import type { Sizes } from './sizes.ts';
import { isOutOfMemory, isOverflow } from './store.ts';

export interface ReaderOptions {
  readonly task: Task;
  readonly database: Database;
  readonly columns: AvailableColumns;
  /** By the id of their shape. */
  readonly copies: ReadonlyMap<string, Copy>;
  readonly lookups: Lookups;
  readonly sizes: Sizes;
  /** By a lookup's expression. */
  readonly lookupReads: ReadonlyMap<string, Reads>;
  onScanned(copy: Copy): void;
  onBehind(copy: Copy): void;
  onOutdated(copy: Copy, reason: string): void;
  /** The copies were scanned for nothing, and would be again. */
  onWasted(reason: string): void;
}

interface ReadTable extends Table {
  /** Nothing for a column that only a lookup names, and that the copy does not hold. */
  find(column: CopyColumn): Encoding | undefined;
}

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
    const allNews = await readNews(copies, transaction, database);
    for (const [index, copy] of copies.entries()) {
      const news = certain(allNews[index], 'the news');
      try {
        if (!copy.isBehind && (await catchUp(copy, news, transaction, database, mostRowsForQuery(copy)))) continue;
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
  function tablesOf(scan: BoundScan): ReadTable[] {
    return needsOf(scan).map(({ shape, columns: needed }) => {
      const copy = options.copies.get(shape.id);
      if (!copy || !needed.every((column) => copy.encodingOf(column)))
        throw new PassedOver('the copy lacks a column', true);
      const all = [...needed, ...scan.lookups.flatMap(({ column }) => column ?? [])];
      const encodings = new Map(all.map((column) => [columnKey(column), copy.encodingOf(column)]));
      const find = (column: CopyColumn): Encoding | undefined => encodings.get(columnKey(column));
      return { name: copy.table, rows: copy.rows, find, encodingOf: (column) => certain(find(column), 'a column') };
    });
  }

  async function scanAll(
    plans: readonly CompiledPlan[],
    transaction: ReadTransaction,
    signal: AbortSignal,
  ): Promise<Scanned> {
    const scans = plans.flatMap(({ columnScans }) => columnScans);
    await bringToSnapshot(transaction);
    const tables = scans.map(tablesOf);
    const open = await store.snapshot(copies.map((copy) => copy.database));
    connection = open;
    letOthersIn();

    const found = await lookups.run(
      scans.flatMap((scan, index) =>
        scan.lookups.map((lookup) => ({
          lookup,
          encoding: lookup.column && tables[index]?.[(lookup.list ?? -1) + 1]?.find(lookup.column),
          reads: certain(lookupReads.get(lookup.expression), 'what a lookup reads'),
        })),
      ),
      transaction,
    );
    const sources = scans.map((scan, index): [BoundScan, ScanSource] => {
      const [own, ...others] = certain(tables[index], 'the tables');
      const lists = scan.lists.map((list, place) => ({ ...list, table: certain(others[place], 'a table') }));
      return [scan, { table: certain(own, 'a table'), lists, lookups: found.splice(0, scan.lookups.length) }];
    });
    const isQuickerWithout = (rows: number): Promise<boolean> =>
      options.sizes.isQuickerThanHanding(task.work.plans, rows, transaction);
    const results = await runScans(new Map(sources), { store, connection: open, signal, isQuickerWithout });
    for (const copy of copies) options.onScanned(copy);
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
        if (isOverflow(error)) throw new PassedOver('a total has more than 38 digits');
        if (error instanceof Wasted) options.onWasted(error.message);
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
