// Keeps the column copies that queries have asked for: makes them, takes in changes, and drops those that are of no use.
import type { Logger } from 'pino';
import type { Generation, LiveModel } from '../bind/generation.ts';
import type { Database } from '../db/database.ts';
import { type Loop, startLoop } from '../db/loop.ts';
import { sqlState } from '../db/send.ts';
import { readTransaction, reserve } from '../engine/transaction.ts';
import { currentStamp } from '../freshness/stamp.ts';
import type { CopyShape } from '../plan/columns/copy-shape.ts';
import { remember } from '../query/collections.ts';
import { catchUp, Outdated, readNews } from './catch-up.ts';
import type { Copy } from './copy.ts';
import { CannotCopy } from './layout.ts';
import { Lookups } from './lookups.ts';
import { budgetOf, makeCopy, makeRoom } from './making.ts';
import { mostRowsForQuery } from './reader.ts';
import { Sizes } from './sizes.ts';
import { Slot } from './slot.ts';
import { Store } from './store.ts';

export interface KeeperOptions {
  readonly database: Database;
  readonly models: LiveModel;
  readonly log: Logger;
}

const PAUSE_MS = 1000;
/** The tiles of a dashboard arrive together, and one copy should serve them all. */
const GATHER_MS = 20;
/** A copy that nobody has asked for in this long is dropped. */
const UNUSED_MS = 24 * 3_600_000;
const MOST_SLOTS = 500;
/** A larger change is quicker to take in by copying again. */
const MOST_CHANGED_ROWS = 250_000;
const COMPRESS_AFTER_ROWS = 250_000;
/** A copy that keeps being made again rests for up to this many times as long as that takes, and longer if it answers nothing. */
const MOST_REST = { used: 3, unused: 16 };

export class Keeper {
  readonly sizes: Sizes;
  readonly lookups = new Lookups();
  readonly #options: KeeperOptions;
  readonly #slots = new Map<string, Slot>();
  readonly #stopping = new AbortController();
  #generation: Generation | undefined;
  #store: Promise<Store> | undefined;
  #loop: Loop | undefined;
  #lastSnapshot: string | undefined;
  #stepping: Promise<void> = Promise.resolve();

  constructor(options: KeeperOptions) {
    this.#options = options;
    this.sizes = new Sizes(options.database);
  }

  get isRunning(): boolean {
    return this.#loop !== undefined && !this.#stopping.signal.aborted;
  }

  get slots(): Slot[] {
    return [...this.#slots.values()];
  }

  slotFor(shape: CopyShape): Slot {
    return remember(this.#slots, shape.id, () => new Slot(shape));
  }

  wake(): void {
    this.#loop?.wake(GATHER_MS);
  }

  /** Call it before handing out a copy. What is allowed to be stale is for the model to say, so that goes with it. */
  follow(generation: Generation): void {
    const before = this.#generation;
    if (before && before.id >= generation.id) return;
    this.#generation = generation;
    for (const slot of this.#slots.values()) {
      slot.forgetFaults();
      const isAged = slot.copy?.layout.reads.relations.some(({ detection }) => detection === 'age');
      if (isAged && before?.model !== generation.model) void slot.replace(undefined);
    }
  }

  isFollowing(generation: Generation): boolean {
    return this.#generation === generation;
  }

  drop(copy: Copy, reason: string): void {
    const slot = this.#slots.get(copy.layout.shape.id);
    if (slot?.copy !== copy) return;
    this.#options.log.debug({ base: slot.shape.base, reason }, 'column copy dropped');
    // Under steady writes that no key leads to, making it again and again would only load the database.
    const restMs = (slot.copyMs ?? 0) * Math.min(MOST_REST.unused, 2 ** slot.unusedCopies - 2);
    slot.restsUntil = Math.max(slot.restsUntil, performance.now() + restMs);
    void slot.replace(undefined);
    this.lookups.clear();
  }

  start(): void {
    const { database, log } = this.#options;
    this.#loop ??= startLoop({
      step: () => this.#inTurn(true),
      pauseMs: PAUSE_MS,
      onFailure: (error) => log.warn({ code: sqlState(error) }, 'column copies could not be brought up to date'),
      signal: this.#stopping.signal,
      whileActive: database.activity,
    });
  }

  /** Does all the work that is due. */
  settle(): Promise<void> {
    return this.#inTurn(false);
  }

  #inTurn(mayRest: boolean): Promise<void> {
    const step = this.#stepping.then(() => this.#step(mayRest));
    this.#stepping = step.catch(() => undefined);
    return step;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all([this.#loop?.done, this.#stepping]);
    await Promise.all(this.slots.map((slot) => slot.replace(undefined)));
    (await this.#store?.catch(() => undefined))?.close();
  }

  async #step(mayRest: boolean): Promise<void> {
    const generation = this.#options.models.current();
    this.follow(generation);
    await this.sizes.count(generation, this.#stopping.signal);
    await this.#forgetUnused(generation);
    await this.#takeInChanges(generation);
    for (const slot of this.slots.filter(({ isDue }) => isDue).sort((a, b) => b.uses.count - a.uses.count)) {
      const restMs = slot.restsUntil - performance.now();
      if (mayRest && restMs > 0) this.#loop?.wake(restMs);
      else await this.#make(slot, this.#options.models.current());
    }
    await this.#limitMemory(generation);
  }

  async #forgetUnused(generation: Generation): Promise<void> {
    const byUse = this.slots.sort((a, b) => b.uses.count - a.uses.count);
    for (const [rank, slot] of byUse.entries()) {
      const isServed =
        generation.tables.has(slot.shape.base) && [...slot.views].some((view) => generation.views.has(view));
      if (isServed && budgetOf(generation) > 0 && rank < MOST_SLOTS && performance.now() - slot.usedAt < UNUSED_MS)
        continue;
      this.#slots.delete(slot.shape.id);
      await slot.replace(undefined);
    }
    await makeRoom({ slots: this.slots, generation }, 0);
  }

  /** Dictionaries are outside DuckDB, and count against the same setting. */
  async #limitMemory(generation: Generation): Promise<void> {
    const outside = this.slots.reduce((sum, { copy }) => sum + (copy?.dictionaryBytes ?? 0), 0);
    await (await this.#store)?.limitMemory(budgetOf(generation) - outside);
  }

  /** Queries would do it too. This keeps their share small, and drops a copy soon after a purge. */
  async #takeInChanges(generation: Generation): Promise<void> {
    const copies = this.slots.flatMap(({ copy }) => copy ?? []);
    if (copies.length === 0) return;
    const checkedAt = performance.now();
    const { snapshot } = await currentStamp(this.#options.database.sql);
    for (const copy of copies) {
      if (snapshot === this.#lastSnapshot && !copy.isBehind) copy.currentAt = Math.max(copy.currentAt, checkedAt);
      else await this.#update(copy, generation);
    }
    this.#lastSnapshot = snapshot;
  }

  async #update(copy: Copy, generation: Generation): Promise<void> {
    try {
      // Queries wait for a small change, and go to Postgres during a large one.
      if (!copy.isBehind && !(await this.#catchUp(copy, generation, mostRowsForQuery(copy)))) copy.isBehind = true;
      if (copy.isBehind && !(await this.#catchUp(copy, generation, MOST_CHANGED_ROWS)))
        throw new Outdated('too much has changed');
      copy.isBehind = false;
      if (copy.churn.recent > COMPRESS_AFTER_ROWS) await copy.compress();
    } catch (error) {
      // A lost connection or a wait for a lock says nothing about the copy.
      const isPassing = !(error instanceof Outdated) && /^(08|40|55|57|CONN|ECONN|TIMEOUT)/.test(sqlState(error) ?? '');
      if (isPassing && !copy.isBehind) throw error;
      this.drop(copy, error instanceof Outdated ? error.message : 'its changes could not be read');
    }
  }

  async #catchUp(copy: Copy, { model }: Generation, mostRows: number): Promise<boolean> {
    const { database } = this.#options;
    const { signal } = this.#stopping;
    const { reads } = copy.layout;
    const connection = await reserve(database.reader, signal);
    const transaction = readTransaction({ database, connection, settings: model.settings, reads: [reads], signal });
    copy.retain();
    const release = await copy.hold();
    try {
      const [news = []] = await readNews([copy], transaction, database);
      return await catchUp(copy, news, transaction, database, mostRows);
    } finally {
      release();
      await Promise.all([transaction.end(), copy.release()]);
    }
  }

  async #make(slot: Slot, generation: Generation): Promise<void> {
    const { database, log } = this.#options;
    const { signal } = this.#stopping;
    const store = (): Promise<Store> => (this.#store ??= Store.open(budgetOf(generation)));
    const startedAt = performance.now();
    const stayActive = database.activity.hold();
    [slot.isDue, slot.isCopying] = [false, true];
    try {
      await this.#limitMemory(generation);
      const hasCopied = await makeCopy(slot, { database, generation, slots: this.slots, signal, store });
      slot.succeeded();
      if (!hasCopied || !slot.copy) return;
      const { rows, bytes, layout } = slot.copy;
      if (layout.reads.maxAgeMs < Infinity && this.#generation?.model !== generation.model)
        await slot.replace(undefined);
      slot.copyMs = performance.now() - startedAt;
      slot.restsUntil = performance.now() + slot.copyMs * Math.min(MOST_REST.used, Math.max(0, slot.makings.count - 2));
      slot.makings.add();
      slot.unusedCopies++;
      this.#lastSnapshot = undefined;
      log.info({ base: slot.shape.base, rows, bytes, durationMs: Math.round(slot.copyMs) }, 'column copy made');
    } catch (error) {
      if (signal.aborted) return;
      // The database's message may quote a value, so only its code is shown.
      const reason =
        error instanceof CannotCopy ? error.message : `copying failed (${sqlState(error) ?? String(error)})`;
      if (reason !== slot.lastFault)
        log[error instanceof CannotCopy ? 'debug' : 'warn'](
          { base: slot.shape.base, reason },
          'queries go without a column copy',
        );
      slot.refuse(undefined, reason, performance.now() - startedAt);
    } finally {
      slot.isCopying = false;
      stayActive();
    }
  }
}
