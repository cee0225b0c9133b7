// The heartbeat misses a connection that is lost alone. Postgres then waits for us while we wait for it.
import type { ISql, TransactionSql } from 'postgres';
import { limitedTo } from './pool.ts';

const LOOK_MS = 5000;

const IS_ALIVE = `
  select from pg_stat_activity where pid = $1 and (
    wait_event is distinct from 'ClientRead' or (state_change > now() - interval '10 seconds') is not false
    or pid in (select pid from pg_stat_progress_copy))`;

/**
 * Cancels the statement that a transaction is waiting for, if its session has gone or has long had nothing to do. No answer
 * comes, so the driver closes the connection. With no statement on its way, nothing happens. Returns a function that stops.
 */
export function watchForLoss(pool: ISql, tx: TransactionSql, pid: string): () => void {
  let watching = true;
  async function look(): Promise<void> {
    const alive = await limitedTo(pool, LOOK_MS).unsafe(IS_ALIVE, [pid]);
    if (watching && !alive.length) await tx.cancel();
  }
  const timer = setInterval(() => look().catch(() => {}), LOOK_MS).unref();
  return () => {
    watching = false;
    clearInterval(timer);
  };
}
