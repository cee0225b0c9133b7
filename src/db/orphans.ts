// When a server vanishes behind a pooler or a proxy, Postgres still sees a live connection, and keeps its locks.
// Its own idle_in_transaction_session_timeout misses a statement that has half arrived, and a COPY.
import type { ISql } from 'postgres';

/** How long a transaction may keep Postgres waiting. A COPY can give no sign of life while its source pauses. */
const PATIENCE_MS = { usual: 20_000, copying: 5 * 60_000 };
const PULSE_MS = 4000;

interface Waiting {
  readonly pid: number;
  /** Changes with each statement, and as a COPY goes on. */
  readonly progress: string;
  /** Since its last statement began or ended. Null during a COPY, whose pauses Postgres does not time. */
  readonly quietMs: number | null;
}

const WAITING = `
  select pid, concat_ws(' ', pid, state_change, copy.bytes_processed) as progress,
    case when copy.pid is null then extract(epoch from now() - state_change)::float8 * 1000 end as "quietMs"
  from pg_stat_activity session left join pg_stat_progress_copy copy using (pid)
  where application_name = current_setting('application_name') and usename = session_user
    and session.datname = current_database() and wait_event = 'ClientRead'
    and xact_start is not null and state_change < now() - interval '1 second'`;

/** One that only reads may be an export to a slow caller, and has a time limit of its own. */
const END_IF_IN_THE_WAY = `
  select pg_terminate_backend(pid) from (${WAITING}) waiting
  where progress = $1
    and pid in (
      select pid from pg_locks where locktype in ('advisory', 'relation') and mode <> 'AccessShareLock')
    and pid in (select unnest(pg_blocking_pids(pid)) from pg_locks where not granted)`;

/** Gives a step to repeat, which ends those of Baseview's writing transactions that are abandoned and hold up others. */
export function orphanSweeper(sql: ISql, patienceMs = PATIENCE_MS): () => Promise<void> {
  let firstSeen = new Map<string, number>();
  return async () => {
    const waiting = await sql.unsafe<Waiting[]>(WAITING);
    const now = performance.now();
    // Seen only once, it may just have come to the end of a long statement.
    const abandoned = waiting.filter(({ progress, quietMs }) => {
      const since = firstSeen.get(progress);
      return since !== undefined && (quietMs === null ? now - since > patienceMs.copying : quietMs > patienceMs.usual);
    });
    firstSeen = new Map(waiting.map(({ progress }) => [progress, firstSeen.get(progress) ?? now]));
    for (const { progress } of abandoned) await sql.unsafe(END_IF_IN_THE_WAY, [progress]);
  };
}

/** Shows that a transaction is not abandoned while it waits for something else, at moments when it `isIdle`. */
export async function withPulse<Result>(
  tx: ISql,
  waiting: Promise<Result>,
  isIdle = (): boolean => true,
): Promise<Result> {
  // If it fails, so will the transaction.
  const pulse = setInterval(() => isIdle() && tx.unsafe('select').catch(() => {}), PULSE_MS);
  return waiting.finally(() => clearInterval(pulse));
}
