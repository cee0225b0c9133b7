// The embedded DuckDB. It lives in this process's memory alone: it has no file, reads none, and loads no extension.
import { availableParallelism } from 'node:os';
import type { DuckDBAppender, DuckDBConnection, DuckDBInstance, DuckDBValue } from '@duckdb/node-api';
import pLimit from 'p-limit';

export type DuckDb = typeof import('@duckdb/node-api');

/** The one table of each copy's database. */
export const TABLE = 'copied';
/** Each statement takes one of Node's four worker threads, and a scan uses every core anyway. */
const SCANS_AT_ONCE = 2;
/** DuckDB forgets an interrupt that comes before the statement has started. */
const INTERRUPT_EVERY_MS = 10;
/** DuckDB does not start with less. */
const LEAST_BYTES = 2 ** 20;
const ARRAY_ENTRY_BYTES = 200;

export class Store {
  /** The library is loaded with the first copy, so that a process which makes none never pays for it. */
  readonly library: DuckDb;
  readonly #instance: DuckDBInstance;
  readonly #scans = pLimit(SCANS_AT_ONCE);
  readonly #sizes = new Map<string, number>();
  #limit: number;

  private constructor(library: DuckDb, instance: DuckDBInstance, limit: number) {
    this.#limit = limit;
    this.library = library;
    this.#instance = instance;
  }

  static async open(bytes: number): Promise<Store> {
    const library = await import('@duckdb/node-api');
    const instance = await library.DuckDBInstance.create(':memory:', {
      memory_limit: memoryText(bytes),
      temp_directory: '',
      // Copies are compressed when their keeper says so, and never in the middle of a query's commit.
      checkpoint_threshold: '1000TB',
      perfect_ht_threshold: String(arrayBits(bytes)),
      autoinstall_known_extensions: 'false',
      autoload_known_extensions: 'false',
      allow_community_extensions: 'false',
      // It comes last, as it locks the settings that name folders.
      enable_external_access: 'false',
    });
    return new Store(library, instance, bytes);
  }

  connect(): Promise<DuckDBConnection> {
    return this.#instance.connect();
  }

  /** A connection that goes on seeing these databases as they are now. */
  async snapshot(databases: readonly string[]): Promise<DuckDBConnection> {
    const connection = await this.connect();
    try {
      await connection.run('begin');
      // A transaction starts in a database when it first looks a table up there. An appender is the cheapest way to do that.
      for (const database of databases) (await this.appender(connection, database)).closeSync();
      return connection;
    } catch (error) {
      connection.closeSync();
      throw error;
    }
  }

  appender(connection: DuckDBConnection, database: string): Promise<DuckDBAppender> {
    return connection.createAppender(TABLE, 'main', database);
  }

  /** Closing the connection rolls back a transaction that is still open. */
  async using<Result>(use: (connection: DuckDBConnection) => Promise<Result>): Promise<Result> {
    const connection = await this.connect();
    try {
      return await use(connection);
    } finally {
      connection.closeSync();
    }
  }

  rows(statement: string): Promise<DuckDBValue[][]> {
    return this.using(async (connection) => (await connection.run(statement)).getRows());
  }

  /** DuckDB gives only the size of all tables together, so this is what the others' last measurements leave of that. */
  async measure(table: string): Promise<number> {
    const [[all] = []] = await this.rows(
      "select memory_usage_bytes from duckdb_memory() where tag = 'IN_MEMORY_TABLE'",
    );
    this.#sizes.delete(table);
    const bytes = Math.max(
      0,
      [...this.#sizes.values()].reduce((rest, size) => rest - size, Number(all)),
    );
    this.#sizes.set(table, bytes);
    return bytes;
  }

  async detach(database: string): Promise<void> {
    this.#sizes.delete(database);
    await this.rows(`detach ${database}`);
  }

  async limitMemory(bytes: number): Promise<void> {
    if (bytes !== this.#limit) await this.rows(`set memory_limit = '${memoryText(bytes)}'`);
    this.#limit = bytes;
  }

  /** One scan's share of the memory that the tables leave. */
  get scanBytes(): number {
    return [...this.#sizes.values()].reduce((rest, size) => rest - size, this.#limit) / SCANS_AT_ONCE;
  }

  /** Waits for its turn, and then for as long as the signal allows. */
  scan<Result>(connection: DuckDBConnection, signal: AbortSignal, run: () => Promise<Result>): Promise<Result> {
    return this.#scans(async () => {
      signal.throwIfAborted();
      let timer: NodeJS.Timeout | undefined;
      const onAbort = (): void => {
        timer = setInterval(() => connection.interrupt(), INTERRUPT_EVERY_MS);
      };
      signal.addEventListener('abort', onAbort);
      try {
        return await run();
      } catch (error) {
        throw signal.aborted ? signal.reason : error;
      } finally {
        clearInterval(timer);
        signal.removeEventListener('abort', onAbort);
      }
    });
  }

  close(): void {
    this.#instance.closeSync();
  }
}

/** DuckDB groups by an array in place of a hash table where the groups' codes have this many bits. Each thread makes one. */
function arrayBits(bytes: number): number {
  const entries = bytes / 16 / availableParallelism() / ARRAY_ENTRY_BYTES;
  return Math.max(12, Math.min(17, Math.floor(Math.log2(entries))));
}

function memoryText(bytes: number): string {
  return `${Math.floor(Math.max(LEAST_BYTES, bytes))}B`;
}

export function isOutOfMemory(error: unknown): boolean {
  return /out of memory|failed to allocate|could not allocate/i.test(String(error));
}

export function isOverflow(error: unknown): boolean {
  return /(Out of Range|Invalid Input) Error: Overflow/i.test(String(error));
}
