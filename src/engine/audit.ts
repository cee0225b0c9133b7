import type { Logger } from 'pino';
import type { CompiledPlan } from '../plan/plan.ts';
import type { BaseviewError } from '../query/errors.ts';
import type { Query } from '../query/query.ts';
import type { QueryContext } from './api.ts';

export interface Audited {
  readonly plan: CompiledPlan;
  readonly rows: number;
  readonly cached: boolean;
}

function rounded(milliseconds: number): number {
  return Math.round(milliseconds * 100) / 100;
}

function viewsOf(queries: readonly Query[]): string {
  return [...new Set(queries.map((query) => query.view))].join(',');
}

/** Who read what. It never holds a token, a claim, an operand or a value. */
export function auditAnswer(
  log: Logger,
  { caller, requestId }: QueryContext,
  queries: readonly Query[],
  { plan, rows, cached }: Audited,
  durationMs: number,
): void {
  log.info(
    {
      requestId,
      caller: caller.subject ?? null,
      profiles: caller.profiles,
      view: viewsOf(queries),
      fields: plan.fields,
      rows,
      durationMs: rounded(durationMs),
      cached,
      rollup: plan.rollup,
    },
    'query',
  );
}

/** The database's own words are kept only for its own faults: for a bad query they would quote the operand. */
export function auditFailure(
  log: Logger,
  { caller, requestId }: QueryContext,
  queries: readonly Query[],
  { code, adminDetail }: BaseviewError,
  durationMs: number,
): void {
  const detail = code === 'UNAVAILABLE' || code === 'OVERLOADED' ? adminDetail : undefined;
  const who = { requestId, caller: caller.subject ?? null, profiles: caller.profiles };
  log[detail ? 'warn' : 'info'](
    { ...who, view: viewsOf(queries), code, detail, durationMs: rounded(durationMs) },
    'query failed',
  );
}
