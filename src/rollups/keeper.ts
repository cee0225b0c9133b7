// Keeps the change triggers in place, the rollups up to date and the change log short.
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import type { LiveModel } from '../bind/generation.ts';
import type { Database } from '../db/database.ts';
import { type Loop, startLoop } from '../db/loop.ts';
import type { Unused } from '../db/retention.ts';
import { Backoffs } from '../db/retry.ts';
import { pruneChanges } from '../freshness/prune.ts';
import { currentStamp } from '../freshness/stamp.ts';
import { createRefresher } from './refresher.ts';
import { type RollupResult, reasonOf } from './result.ts';
import { listUnused } from './retention.ts';
import { createSetup } from './setup.ts';
import { trackedFromTables } from './tracking.ts';

export interface RollupKeeper {
  /** By rollup, why its latest refresh failed. */
  readonly failures: ReadonlyMap<string, string>;
  refresh(options?: RefreshOptions): Promise<RollupResult[]>;
  /** The rollups' tables and the triggers that exist although the model does not name them. */
  unused(): Promise<Unused[]>;
  /** Removes those now, instead of a day after a model last named them. */
  prune(): Promise<void>;
  start(): void;
  stop(): Promise<void>;
}

interface RefreshOptions {
  readonly fullRefresh?: boolean;
  /** First removes the rollups that the model does not name, as they may hold rows that have been purged. */
  readonly dropUnused?: boolean;
}

interface KeeperOptions {
  readonly database: Database;
  readonly models: LiveModel;
  readonly log: Logger;
}

const PAUSE_MS = 1000;
/** After a refresh, the pause is this many times as long as it took, which leaves the database to queries. */
const REST_FACTOR = 3;
const RETRY_MS = 15_000;
/** How often a round starts while the model keeps being bound again. */
const TRIES = 5;
const PRUNING_INTERVAL_MS = 60_000;
/** The application's writes fill the log though nobody asks anything. A database that is being written is awake anyway. */
const IDLE_PRUNING_MS = { growing: 10 * 60_000, quiet: 12 * 3_600_000 };
/** Stands for the triggers among the rollups that have failed. No rollup's name has a space. */
const TRIGGERS = 'change tracking';

export function createRollupKeeper({ database, models, log }: KeeperOptions): RollupKeeper {
  const stopping = new AbortController();
  const oneAtATime = pLimit(1);
  const setup = createSetup(database);
  const refresher = createRefresher(database, models, stopping.signal);
  const retries = new Backoffs({ firstMs: RETRY_MS, maxMs: RETRY_MS });
  const failures = new Map<string, string>();
  let loop: Loop | undefined;
  let lastSnapshot: string | undefined;
  let isLogGrowing = true;
  let prunedAt = performance.now();

  async function refreshAll(
    options: RefreshOptions,
    isSkipped: (name: string) => boolean,
    triesLeft = TRIES,
  ): Promise<RollupResult[]> {
    const generation = models.current();
    const results: RollupResult[] = [];
    if (!isSkipped(TRIGGERS)) {
      results.push(...(await setup.ensure(generation, { rollups: options.dropUnused })));
      // Each try holds up the table's writers for a moment, so a failed one is not repeated at once.
      if (setup.isDone(generation)) retries.succeeded(TRIGGERS);
      else retries.failed(TRIGGERS);
    }
    const refreshed = await refresher.refresh(generation, options.fullRefresh ?? false, isSkipped);
    for (const { name, error } of refreshed ?? []) {
      if (error) failures.set(name, error);
      else failures.delete(name);
    }
    if (refreshed) return [...results, ...refreshed];
    if (triesLeft === 1) throw new Error('The tables under the rollups keep being altered.');
    return refreshAll(options, isSkipped, triesLeft - 1);
  }

  /** A failure is logged when it begins, and not at every retry. */
  function report({ name, error, ...result }: RollupResult): void {
    if (!error) {
      retries.succeeded(name);
      if (result.mode !== 'unchanged')
        log[result.mode === 'full' ? 'info' : 'debug']({ name, ...result }, 'rollup refreshed');
    } else if (!retries.isWaiting(name) && !stopping.signal.aborted && retries.failed(name) === 1) {
      log.warn({ name, reason: error }, 'queries go without a rollup or change tracking');
    }
  }

  /** While nothing in the cluster commits, a step costs one small statement. */
  async function step(): Promise<void> {
    const { snapshot } = await currentStamp(database.sql);
    const isDueByTime = retries.failing().length > 0 || refresher.hasAgingRollups();
    if (snapshot !== lastSnapshot || isDueByTime || !setup.isDone(models.current())) {
      for (const result of await oneAtATime(() => refreshAll({}, (name) => retries.isWaiting(name)))) report(result);
    }
    lastSnapshot = snapshot;
    if (performance.now() - prunedAt > PRUNING_INTERVAL_MS) {
      prunedAt = performance.now();
      isLogGrowing = await pruneChanges(database);
    }
    if (trackedFromTables(models.current()).size > 0)
      loop?.wake(isLogGrowing ? IDLE_PRUNING_MS.growing : IDLE_PRUNING_MS.quiet);
  }

  return {
    failures,
    async refresh(options = {}) {
      if (!database.writable) return [];
      const results = await oneAtATime(() => refreshAll(options, () => false));
      await pruneChanges(database);
      return results;
    },
    unused: async () => (database.writable ? listUnused(database, models.current()) : []),
    async prune() {
      const [failure] = database.writable
        ? await oneAtATime(() => setup.ensure(models.current(), { rollups: true, triggers: true }))
        : [];
      if (failure) throw new Error(`${failure.name}: ${failure.error}`);
    },
    start() {
      if (!database.writable) return;
      loop ??= startLoop({
        step,
        pauseMs: PAUSE_MS,
        immediate: true,
        rest: { factor: REST_FACTOR },
        onFailure: (error) => log.warn({ reason: reasonOf(error) }, 'rollups could not be refreshed'),
        signal: stopping.signal,
        whileActive: database.activity,
      });
    },
    async stop() {
      stopping.abort();
      await loop?.done;
    },
  };
}
