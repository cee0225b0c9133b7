// The log from which `advise` and `diff` work: which patterns of query the database answered, and how long they took.
import { createHash } from 'node:crypto';
import type { Logger } from 'pino';
import type { Database } from '../db/database.ts';
import type { Grain, Query } from '../query/query.ts';
import { testsIn } from '../query/walk.ts';
import type { PlanSummary } from './work.ts';

/** A query without its values. */
export interface QueryPattern {
  readonly view: string;
  /** Every field that it uses. */
  readonly fields: readonly string[];
  readonly filtered: readonly string[];
  /** The periods by which it groups each time field, or null where it groups by the exact value. */
  readonly grains: Readonly<Record<string, readonly (Grain | null)[]>>;
  readonly timeZone: string;
  readonly profiles: readonly string[];
  readonly bases: readonly string[];
  /** A rollup answered it, so it needs no advice. */
  readonly isRolledUp?: true;
}

export interface LoggedPattern {
  readonly pattern: QueryPattern;
  readonly runs: number;
  readonly totalMs: number;
  /** In milliseconds since 1970. */
  readonly lastRunAt: number;
}

export interface QueryLog {
  note(query: Query, plan: PlanSummary, durationMs: number): void;
  flush(): Promise<void>;
}

/**
 * Any write makes untracked tables look changed, so the log is saved only once a minute. A pattern that this process has
 * not saved before goes sooner: when it has cost this much, or when queries pause, which is before the process goes idle.
 */
const SAVE_INTERVAL_MS = 60_000;
const COSTLY_MS = 250;
const PAUSE_MS = 3000;
const CHECK_INTERVAL_MS = 500;
const MAX_PATTERNS = 2000;
const KEEP = '30 days';

function patternOf(query: Query, plan: PlanSummary): QueryPattern {
  const grains: Record<string, (Grain | null)[]> = Object.create(null);
  for (const { expression } of query.columns) {
    if (expression.kind === 'measure' || !('name' in expression)) continue;
    const part = expression.kind === 'part' && (expression.part === 'HOUR' ? 'HOUR' : 'DAY');
    const grain = expression.kind === 'grain' ? expression.grain : part || null;
    grains[expression.name] = [...(grains[expression.name] ?? []), grain];
  }
  const filtered = testsIn(query.where).flatMap(({ subject }) => (subject.kind === 'field' ? [subject.name] : []));
  const bases = [...new Set(plan.bases.flatMap((each) => each.bases))];
  const { fields, timeZone, profiles } = plan;
  const isRolledUp = plan.rollup !== null || undefined;
  return { view: query.view, fields, filtered: [...new Set(filtered)], grains, timeZone, profiles, bases, isRolledUp };
}

/** Adds up, in memory, the time that queries take, and now and then adds that to the database's totals. */
export function createQueryLog({ sql, schemas, writable, activity }: Database, log: Logger): QueryLog {
  const saved = new Set<string>();
  let pending = new Map<string, { runs: number; totalMs: number }>();
  let pendingMs = 0;
  let savedAt = performance.now();
  let notedAt = 0;
  let timer: NodeJS.Timeout | undefined;

  /** An idle process sends nothing more, so what is not due by then waits for the next query or for the stop. */
  function flushIfDue(): void {
    timer = undefined;
    if (activity.isIdle()) return;
    const hasPaused = performance.now() - notedAt > PAUSE_MS;
    const hasNews = saved.size < MAX_PATTERNS && [...pending.keys()].some((pattern) => !saved.has(pattern));
    if (performance.now() - savedAt > SAVE_INTERVAL_MS || (hasNews && (hasPaused || pendingMs >= COSTLY_MS)))
      void flush();
    else checkSoon();
  }

  function checkSoon(): void {
    timer ??= setTimeout(flushIfDue, CHECK_INTERVAL_MS).unref();
  }

  async function flush(): Promise<void> {
    clearTimeout(timer);
    [timer, savedAt] = [undefined, performance.now()];
    if (pending.size === 0) return;
    for (const pattern of pending.keys()) if (saved.size < MAX_PATTERNS) saved.add(pattern);
    const rows = [...pending].map(([shape, { runs, totalMs }]) => ({
      id: createHash('sha256').update(shape).digest('base64url'),
      shape,
      runs,
      ms: totalMs,
    }));
    [pending, pendingMs] = [new Map(), 0];
    const table = sql.identifier(schemas.state, 'query_shapes');
    await sql
      .batch([
        sql`delete from ${table} where last_run_at < now() - ${KEEP}::interval`,
        sql`insert into ${table} as s (id, shape, runs, total_ms, last_run_at)
          select id, shape::json, runs, ms, now()
          from json_to_recordset(${JSON.stringify(rows)}) r (id text, shape text, runs bigint, ms float) order by id
          on conflict (id) do update
          set runs = s.runs + excluded.runs, total_ms = s.total_ms + excluded.total_ms, last_run_at = now()`,
      ])
      .catch((error: unknown) => log.warn({ reason: String(error) }, 'the log of query patterns could not be saved'));
  }

  return {
    flush,
    note(query, plan, durationMs) {
      if (!writable) return;
      const pattern = JSON.stringify(patternOf(query, plan));
      const totals = pending.get(pattern) ?? { runs: 0, totalMs: 0 };
      if (pending.size < MAX_PATTERNS) pending.set(pattern, totals);
      totals.runs++;
      totals.totalMs += durationMs;
      pendingMs += durationMs;
      notedAt = performance.now();
      checkSoon();
    },
  };
}

/** The costliest first. */
export async function readQueryLog({ sql, schemas }: Database): Promise<LoggedPattern[]> {
  return sql<LoggedPattern[]>`
    select shape as pattern, runs::float, total_ms as "totalMs",
      extract(epoch from last_run_at)::float * 1000 as "lastRunAt"
    from ${sql.identifier(schemas.state, 'query_shapes')}
    order by total_ms desc, id limit ${MAX_PATTERNS}`;
}
