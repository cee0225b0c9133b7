import type { Logger } from 'pino';
import type { Database } from '../db/database.ts';
import type { CompiledPlan } from '../plan/plan.ts';
import { type Attempt, type AttemptOptions, createAttempt } from './attempt.ts';
import { type Audit, createAudit } from './audit.ts';
import type { ColumnCopies } from './column-copies.ts';
import { type ColumnTyper, createColumnTyper } from './columns.ts';
import { CatalogChanged } from './errors.ts';
import { createExecutor, type Executor } from './executor.ts';
import { createQueryLog, type QueryLog } from './query-log.ts';
import type { PlannedWork, ResultRows } from './work.ts';

export interface EngineOptions extends AttemptOptions {
  readonly log: Logger;
  readonly copies?: ColumnCopies;
}

/** What the engine's ways of answering share. */
export interface EngineServices {
  readonly database: Database;
  readonly audit: Audit;
  readonly queryLog: QueryLog;
  readonly attempt: Attempt;
  readonly executor: Executor;
  readonly typer: ColumnTyper;
  /** Makes the attempt start again if the result shows that a column's type has changed. */
  refuseStaleTypes(work: PlannedWork, plan: CompiledPlan, result: ResultRows): Promise<void>;
}

export function createServices(options: EngineOptions): EngineServices {
  const { database, models, log } = options;
  const typer = createColumnTyper(database.reader);
  const queryLog = createQueryLog(database, log);
  return {
    database,
    queryLog,
    audit: createAudit(log, queryLog),
    attempt: createAttempt(options),
    executor: createExecutor(database, log, options.copies),
    typer,
    async refuseStaleTypes(work, plan, result) {
      if ((await typer.contradicts(plan, result)) && (await models.refresh()) !== work.generation)
        throw new CatalogChanged();
    },
  };
}
