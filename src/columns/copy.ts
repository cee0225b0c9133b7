import type { DuckDBConnection } from '@duckdb/node-api';
import type { Stamp } from '../freshness/stamp.ts';
import { type CopyColumn, columnKey } from '../plan/columns/copy-shape.ts';
import { type Cells, chunksOf } from './cells.ts';
import { type Encoded, type Encoding, Unfit } from './encodings/encoding.ts';
import { Decimals, Floats, Integers } from './encodings/numbers.ts';
import { Dictionary, Texts } from './encodings/texts.ts';
import { Times } from './encodings/times.ts';
import { isReal, type LaidOutColumn, type Layout } from './layout.ts';
import { type Store, TABLE } from './store.ts';
import type { Period } from './versions.ts';

interface StoredColumn extends LaidOutColumn {
  readonly stored: Encoding['stored'];
  /** It is gone once a value has not fitted. The column then takes nulls. */
  encoding: Encoding | undefined;
}

export interface CopyOptions {
  /** The most that one dictionary may take. */
  readonly dictionaryBytes: number;
  onUnfit(column: LaidOutColumn, unfit: Unfit): void;
}

let copies = 0;

/** One table in DuckDB, which has a database of its own so that it can be measured, compressed and dropped alone. */
export class Copy {
  readonly number = ++copies;
  readonly database = `copy_${this.number}`;
  readonly table = `${this.database}.${TABLE}`;
  readonly layout: Layout;
  readonly store: Store;
  /** The snapshot whose rows it holds. It is set once they have been read. */
  stamp: Stamp = { snapshot: '', lineage: '' };
  /** On the clock of `performance.now()`: when it was read whole, and when it was last known to be current. */
  readAt = performance.now();
  currentAt = this.readAt;
  /** If it reads versioned tables, the stretch of time in which it holds the right versions. */
  period: Period | undefined;
  rows = 0;
  /** The rows that have been written or deleted since it was last compressed, and in all since it was read. */
  readonly churn = { recent: 0, total: 0 };
  /** It has more changes to take in than a query should wait for. */
  isBehind = false;
  #tableBytes = 0;
  readonly #columns: StoredColumn[];
  readonly #byKey: Map<string, StoredColumn>;
  readonly #options: CopyOptions;
  #lastHold: Promise<void> = Promise.resolve();
  #users = 1;

  private constructor(store: Store, layout: Layout, options: CopyOptions) {
    this.store = store;
    this.layout = layout;
    this.#options = options;
    this.#columns = layout.columns.map((column, index) => {
      const encoding = encodingOf(column, `c${index}`, options.dictionaryBytes);
      return { ...column, stored: encoding.stored, encoding };
    });
    this.#byKey = new Map(this.#columns.flatMap((column) => column.keys.map((key) => [key, column])));
  }

  static async create(store: Store, layout: Layout, options: CopyOptions): Promise<Copy> {
    const copy = new Copy(store, layout, options);
    const columns = copy.#columns.flatMap(({ stored }) => stored.map(({ name, type }) => `${name} ${type}`));
    await store.rows(`attach ':memory:' as ${copy.database} (compress);
      create table ${copy.table} (${columns.join(', ')})`);
    return copy;
  }

  encodingOf(column: CopyColumn): Encoding | undefined {
    return this.#byKey.get(columnKey(column))?.encoding;
  }

  get dictionaryBytes(): number {
    return this.#columns.reduce((sum, { encoding }) => sum + (encoding instanceof Dictionary ? encoding.bytes : 0), 0);
  }

  /** As of the last `compress`, for what is in DuckDB. */
  get bytes(): number {
    return this.#tableBytes + this.dictionaryBytes;
  }

  /** Adds rows of `layout.statement`. Outside a transaction, the event loop waits for their commit. */
  async append(connection: DuckDBConnection, batch: Buffer): Promise<void> {
    const { library } = this.store;
    const appender = await this.store.appender(connection, this.database);
    try {
      let isFirst = true;
      for (const cells of chunksOf(batch, this.#columns.length)) {
        // Callers get their turn between chunks.
        if (!isFirst) await new Promise(setImmediate);
        isFirst = false;
        const encoded = this.#columns.flatMap((column, index) => this.#encode(column, cells[index] as Cells));
        const count = cells[0]?.ends.length ?? 0;
        const chunk = library.DuckDBDataChunk.create(
          encoded.map(({ type }) => library[type]),
          count,
        );
        chunk.setColumns(encoded.map(({ values }) => values));
        appender.appendDataChunk(chunk);
        this.countRows(count);
      }
    } finally {
      appender.closeSync();
    }
  }

  /** Counts rows that were added or, if the count is negative, deleted. */
  countRows(count: number): void {
    this.rows += count;
    this.churn.recent += Math.abs(count);
    this.churn.total += Math.abs(count);
  }

  #encode(column: StoredColumn, cells: Cells): Encoded[] {
    try {
      if (column.encoding) return column.encoding.encode(cells);
    } catch (error) {
      if (!(error instanceof Unfit)) throw error;
      column.encoding = undefined;
      this.#options.onUnfit(column, error);
    }
    return column.stored.map(({ type }) => ({ type, values: Array.from(cells.ends, () => null) }));
  }

  async compress(): Promise<void> {
    this.churn.recent = 0;
    await this.store.rows(`checkpoint ${this.database}`);
    this.#tableBytes = await this.store.measure(this.database);
  }

  /** Waits until nobody else is moving it to a snapshot. Gives the function that lets the next one in. */
  async hold(): Promise<() => void> {
    const before = this.#lastHold;
    let release = (): void => undefined;
    this.#lastHold = new Promise((resolve) => (release = resolve));
    await before;
    return release;
  }

  /** It stays in DuckDB until each `retain`, and its making, has been matched by a `release`. */
  retain(): void {
    this.#users++;
  }

  async release(): Promise<void> {
    // This fails only if DuckDB has been closed, and the copy with it.
    if (--this.#users === 0) await this.store.detach(this.database).catch(() => undefined);
  }
}

function encodingOf({ kind, type, equality }: LaidOutColumn, name: string, dictionaryBytes: number): Encoding {
  switch (kind) {
    case 'integer':
      return new Integers(name);
    case 'number':
    case 'wide':
      return new Decimals(name, kind === 'wide');
    case 'float':
      return new Floats(name, isReal(type));
    case 'time':
      return new Times(name);
    case 'coded':
      return new Dictionary(name, { equality, mostBytes: dictionaryBytes, isOfDays: type.kind === 'date' });
    case 'text':
      return new Texts(name, equality);
  }
}
