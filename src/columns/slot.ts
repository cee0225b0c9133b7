import { type CopyColumn, type CopyShape, columnKey } from '../plan/columns/copy-shape.ts';
import type { Copy } from './copy.ts';
import type { EncodingKind } from './encodings/encoding.ts';

interface Fault {
  readonly reason: string;
  readonly count: number;
  readonly retryAt: number;
}

/** A use counts half as much after this long. */
const HALF_LIFE_MS = 3_600_000;
const RETRY_MS = { first: 250, most: 3_600_000 };
/** A failed attempt is not repeated for at least this many times as long as it took. */
const RETRY_FACTOR = 10;
/** The columns that queries have asked for most lately. Each time zone, for one, needs its own. */
const MOST_WANTED = 200;
/** Stands for the whole copy among the columns that have faults. */
const WHOLE = '';

/** What queries want of one shape, and the copy that serves them once there is one. */
export class Slot {
  readonly shape: CopyShape;
  readonly views = new Set<string>();
  /** By `columnKey`, the least lately used first. */
  readonly wanted = new Map<string, CopyColumn>();
  /** By `columnKey`, for columns whose values did not fit their first encoding. */
  readonly encodings = new Map<string, EncodingKind>();
  copy: Copy | undefined;
  /** A query has gone without it since it was last made. */
  isDue = false;
  isCopying = false;
  /** Whether it may hold the columns of fields that no query has asked for yet. */
  foresees = true;
  /** How many it has answered. */
  queries = 0;
  usedAt = performance.now();
  /** How long it last took to make, and when it may be made again. */
  copyMs: number | undefined;
  restsUntil = 0;
  /** How many copies have been made since one last answered a query. */
  unusedCopies = 0;
  /** How often it has been made lately. */
  readonly makings = new Tally();
  readonly uses = new Tally();
  readonly #faults = new Map<string, Fault>();

  constructor(shape: CopyShape) {
    this.shape = shape;
  }

  want(view: string, columns: readonly CopyColumn[]): void {
    this.views.add(view);
    this.uses.add();
    this.usedAt = performance.now();
    for (const column of columns) {
      const key = columnKey(column);
      this.wanted.delete(key);
      this.wanted.set(key, column);
    }
    for (const key of this.wanted.keys())
      if (this.wanted.size > Math.max(MOST_WANTED, columns.length)) this.wanted.delete(key);
  }

  /** Why the copy, or this column of it, is not to be tried for now. */
  faultOf(column?: CopyColumn): string | undefined {
    const fault = this.#faults.get(column ? columnKey(column) : WHOLE);
    return fault && performance.now() < fault.retryAt ? fault.reason : undefined;
  }

  /** The wait doubles while the fault stays. */
  refuse(column: CopyColumn | undefined, reason: string, costMs = 0): void {
    const key = column ? columnKey(column) : WHOLE;
    const count = (this.#faults.get(key)?.count ?? 0) + 1;
    const waitMs = Math.max(RETRY_MS.first, RETRY_FACTOR * costMs) * 2 ** (count - 1);
    this.#faults.set(key, { reason, count, retryAt: performance.now() + Math.min(waitMs, RETRY_MS.most) });
  }

  /** Why the last attempt to make it failed, if it did. */
  get lastFault(): string | undefined {
    return this.#faults.get(WHOLE)?.reason;
  }

  succeeded(): void {
    this.#faults.delete(WHOLE);
  }

  /** Another model, or other tables, may have mended anything. */
  forgetFaults(): void {
    this.#faults.clear();
    this.foresees = true;
  }

  /** Puts a new copy in the place of the old, which goes when its last reader has finished. */
  async replace(copy: Copy | undefined): Promise<void> {
    const old = this.copy;
    this.copy = copy;
    await old?.release();
  }
}

/** A count in which older events weigh less. */
class Tally {
  #count = 0;
  #at = performance.now();

  get count(): number {
    return this.#count / 2 ** ((performance.now() - this.#at) / HALF_LIFE_MS);
  }

  add(): void {
    this.#count = this.count + 1;
    this.#at = performance.now();
  }
}
