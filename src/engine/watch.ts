import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { BaseviewError } from '../query/errors.ts';
import type { Answer, QueryContext } from './api.ts';

const SHORTEST_INTERVAL_MS = 250;
const LONGEST_INTERVAL_MS = 32_000;
/** A watched query that keeps having to run leaves the database idle for this many times its duration. */
const REST_FACTOR = 4;

/**
 * Any commit may have changed an untracked table, so each makes a watched query run. Once that has found nothing new,
 * only commits that Postgres's statistics count against the query's own tables do so. That lasts for `factor` times as
 * long as the answer has stood, since the statistics can be seconds late.
 */
const TRUST_IN_STATISTICS = { factor: 8, maxMs: 60_000 };

/** For this long, a failure that may pass is not reported, and the last answer stands. */
const GRACE_MS = 3000;

export interface WatchContext extends QueryContext {
  /** Given for the queries of a subscription. */
  readonly watching?: { readonly trustsStatistics: boolean };
}

function sameAnswers(before: readonly Answer[], after: readonly Answer[]): boolean {
  const content = ({ columns, rows, hasMore, rowCount, warnings }: Answer): unknown => [
    columns,
    [...rows],
    hasMore,
    rowCount,
    warnings,
  ];
  return isDeepStrictEqual(before.map(content), after.map(content));
}

/** Intervals are powers of two on a common clock, so that equal watchers ask together and share one probe and one execution. */
function untilNextLook(lastDurationMs: number): number {
  let interval = SHORTEST_INTERVAL_MS;
  while (interval < REST_FACTOR * lastDurationMs && interval < LONGEST_INTERVAL_MS) interval *= 2;
  return interval - (performance.now() % interval);
}

export function mayPass(error: unknown): boolean {
  return error instanceof BaseviewError && (error.code === 'OVERLOADED' || error.code === 'UNAVAILABLE');
}

/** Asks again and again, and gives what differs from the last. While nothing changes, asking costs only a probe. */
export async function* watchAnswers(
  ask: (context: WatchContext) => Promise<Answer[]>,
  context: QueryContext,
): AsyncGenerator<Answer[]> {
  const { caller, signal } = context;
  let changedAt = 0;
  let trustsUntil = 0;
  const expiresAt = caller.expiresAt ?? Infinity;
  let last: Answer[] | undefined;
  let answeredAt = 0;
  while (!signal?.aborted) {
    if (Date.now() >= expiresAt) {
      throw new BaseviewError('UNAUTHENTICATED', 'The token has expired. Subscribe again with a new one.');
    }
    const startedAt = performance.now();
    let answers = last;
    try {
      answers = await ask({ ...context, watching: { trustsStatistics: startedAt < trustsUntil } });
      answeredAt = performance.now();
    } catch (error) {
      const isExcused = last && mayPass(error) && performance.now() - answeredAt < GRACE_MS;
      if (!isExcused && !signal?.aborted) throw error;
    }
    const durationMs = performance.now() - startedAt;
    if (answers && !(last && sameAnswers(last, answers))) {
      [changedAt, trustsUntil] = [startedAt, 0];
      if (Date.now() < expiresAt) yield answers;
    } else if (answers?.some(({ cached }) => !cached)) {
      trustsUntil =
        startedAt + Math.min(TRUST_IN_STATISTICS.factor * (startedAt - changedAt), TRUST_IN_STATISTICS.maxMs);
    }
    last = answers;
    const pause = Math.min(untilNextLook(durationMs), Math.max(0, expiresAt - Date.now()));
    await sleep(pause, undefined, { signal }).catch(() => undefined);
  }
}
