import { isCurrent, type Stamp } from '../../freshness/stamp.ts';
import type { Probe } from '../../freshness/tracker.ts';
import { CatalogChanged } from '../errors.ts';
import type { Executor, Task } from '../executor.ts';
import type { Confirmation, PlannedWork } from '../work.ts';
import type { RunningQuery } from './caches.ts';
import type { CachedResult } from './result-cache.ts';
import { shareExecution } from './shared-execution.ts';

export interface Fetched extends Confirmation {
  readonly entry: CachedResult;
  readonly cached: boolean;
}

type Execute = (signal: AbortSignal | undefined) => Promise<CachedResult>;

/** A statement counts as quick from a run under the first of these until one over the second, as a busy process slows all. */
const DURATION_MS = { quick: 20, slow: 250 };
/** Postgres reads these as times, where it expects one. */
const CLOCK_VALUE = /^[\s{"]*(now|today|tomorrow|yesterday)\b/i;

function keyOf({ plans }: PlannedWork): string {
  let key = '';
  for (const { statement } of plans) key += `${statement.text}\0${JSON.stringify(statement.values)}\0`;
  return key;
}

export function hasClockOperand({ plans }: PlannedWork): boolean {
  return plans.some(({ statement }) => statement.values.some((value) => value !== null && CLOCK_VALUE.test(value)));
}

function executed(entry: CachedResult): Fetched {
  return { entry, cached: false, problems: entry.problems, staleSince: entry.staleSince };
}

/** Answers from the cache or from an equal query that is running where that is exact, and otherwise executes. */
export async function reuseOrExecute(task: Task, executor: Executor): Promise<Fetched> {
  const { caches, work, tracker, tracked, signal, watching } = task;
  const key = keyOf(work);
  let now: Probe | undefined;
  let writeCounts: string | undefined;
  const execute: Execute = async (signal) => {
    const outcome = await executor.execute({ ...task, signal, wasProbed: now !== undefined });
    return { ...outcome, key, writeCounts, renderings: new Map() };
  };
  if (tracked.reads.volatile || hasClockOperand(work)) return executed(await execute(signal));
  const worthProbing = !caches.quick.has(tracked) || caches.running.has(key) || caches.results.get(key) !== undefined;
  if (tracked.needsProbe && worthProbing) now = await tracked.probe();
  if (tracker.outdated && task.isFirstTry) throw new CatalogChanged();
  // This comes after the probe, which notices when a table gets the triggers that it lacked.
  if (tracker.outdated || tracked.reads.unrepeatable) return executed(await execute(signal));

  const mayServe = (seen: Stamp | undefined, readAt: number, present: Probe | undefined): boolean =>
    performance.now() - readAt <= tracked.reads.maxAgeMs &&
    (!tracked.needsProbe || (seen !== undefined && present !== undefined && isCurrent(seen, present)));
  const known = caches.results.get(key);
  const entry = known && performance.now() < known.keepUntil ? known : undefined;
  const problems = now?.problems ?? [];
  if (entry && mayServe(entry.stamp, entry.readAt, now))
    return { entry, cached: true, problems, staleSince: entry.staleSince };

  if (watching) writeCounts = await tracked.writeCounts?.();
  if (watching?.trustsStatistics && entry && now && writeCounts !== undefined && writeCounts === entry.writeCounts) {
    const ignoringOtherCommits = { ...now, newestChange: now.newestLogged };
    if (mayServe(entry.stamp, entry.readAt, ignoringOtherCommits))
      return { entry, cached: true, problems, staleSince: entry.readAt };
  }
  const other = caches.running.get(key);
  const running = other && mayServe(other.seen, other.startedAt, now) ? other : launch(task, key, now, execute);
  return executed(await running.execution.join(signal));
}

function launch({ caches, tracked }: Task, key: string, seen: Stamp | undefined, execute: Execute): RunningQuery {
  const startedAt = performance.now();
  const run = async (signal: AbortSignal): Promise<CachedResult> => {
    const entry = await execute(signal);
    const durationMs = performance.now() - startedAt;
    if (durationMs < DURATION_MS.quick) caches.quick.add(tracked);
    if (durationMs > DURATION_MS.slow) caches.quick.delete(tracked);
    caches.results.keep(entry);
    return entry;
  };
  const execution = shareExecution(run, () => caches.running.get(key) === running && caches.running.delete(key));
  const running: RunningQuery = { execution, startedAt, seen };
  caches.running.set(key, running);
  return running;
}
