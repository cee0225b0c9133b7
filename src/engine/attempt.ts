import { type Access, accessFor } from '../access/access.ts';
import type { Generation, LiveModel } from '../bind/generation.ts';
import type { Database } from '../db/database.ts';
import { BaseviewError } from '../query/errors.ts';
import type { QueryContext } from './api.ts';
import { asBaseviewError, cancelled, isTransient, namesMissingRelation, suggestsStaleModel } from './errors.ts';
import { createMemory, type Memory } from './memory.ts';
import { unlessSilent } from './silence.ts';
import type { Work } from './work.ts';

export interface AttemptOptions {
  readonly database: Database;
  readonly models: LiveModel;
  /** Applies the webhook events that these tables of the model, or the views among them, have yet to take. */
  catchUp(tables: readonly string[], signal: AbortSignal): Promise<void>;
}

const RESTART_MS = 5000;

export type Planning = (access: Access) => Work;

/** Plans for the caller, and hands the work on. It fails only with a BaseviewError. */
export type Attempt = <Result>(
  context: QueryContext,
  plan: Planning,
  use: (work: Work, memory: Memory) => Promise<Result>,
) => Promise<Result>;

/** Thrown by `use` when a result shows that the model has to be bound again. */
export class StaleTypes extends Error {}

function behind(limitMs: number): BaseviewError {
  return new BaseviewError(
    'OVERLOADED',
    `The newest events or changes were not all applied within ${limitMs / 1000} seconds (settings.query_timeout), so the answer would be out of date. Try again shortly.`,
  );
}

/**
 * A build can hold the embedded database's one session for any length of time, and even a look-up then waits. A query
 * is given its time to queue, its time to run, and enough for a restart.
 */
function unlessOccupied<Result>(limitMs: number, work: Promise<Result>): Promise<Result> {
  const message = 'The embedded database is busy with other work, such as a build. Try again shortly.';
  return new Promise((resolve, reject) => {
    const refuse = (): void => reject(new BaseviewError('OVERLOADED', message));
    const timer = setTimeout(refuse, 2 * limitMs + RESTART_MS);
    work.then(resolve, reject).then(() => clearTimeout(timer));
  });
}

/** The model can fall behind the database at any moment, so a failure that may be due to that gets a second try. */
export function createAttempt({ database, models, catchUp }: AttemptOptions): Attempt {
  let memory: Memory | undefined;

  function memoryOf(generation: Generation): Memory {
    if (memory?.generation !== generation) memory = createMemory(database, generation);
    return memory;
  }

  /** The work is shared and may be stuck behind a lock, so a query that gives up does not wait for it to stop. */
  function catchUpInTime(tables: readonly string[], { signal }: QueryContext): Promise<void> {
    const limitMs = models.current().model.settings.query_timeout;
    const waiting = new AbortController();
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const end = (settle: () => void): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', onAbort);
        settle();
      };
      const giveUp = (reason: unknown): void => {
        waiting.abort();
        end(() => reject(reason));
      };
      const onAbort = (): void => giveUp(signal?.reason);
      const timer = setTimeout(() => giveUp(behind(limitMs)), limitMs);
      signal?.addEventListener('abort', onAbort);
      catchUp(tables, waiting.signal).then(() => end(resolve), giveUp);
    });
  }

  async function planCaughtUp(context: QueryContext, plan: Planning): Promise<Work> {
    const { caller } = context;
    const generation = models.current();
    const work = plan(accessFor(generation, caller));
    if (generation.model.webhooks.size === 0 && generation.model.sources.size === 0) return work;
    await catchUpInTime([...new Set(work.plans.flatMap(({ tables }) => tables))], context);
    const newest = models.current();
    return newest === generation ? work : plan(accessFor(newest, caller));
  }

  async function recover(error: unknown, planned: boolean, context: QueryContext): Promise<void> {
    if (isTransient(error)) return;
    if (!(error instanceof StaleTypes || suggestsStaleModel(error))) throw error;
    if (!planned) await catchUpInTime([...models.current().model.tables.keys()], context);
    if (memory && namesMissingRelation(error)) memory.tracker().outdated = true;
    await models.refresh();
  }

  const attempt: Attempt = async (context, plan, use) => {
    let work: Work | undefined;
    try {
      try {
        work = await planCaughtUp(context, plan);
        return await use(work, memoryOf(work.generation));
      } catch (error) {
        context.signal?.throwIfAborted();
        await recover(error, work !== undefined, context);
        work = await planCaughtUp(context, plan);
        return await use(work, memoryOf(work.generation));
      }
    } catch (error) {
      throw context.signal?.aborted ? cancelled() : asBaseviewError(error);
    }
  };

  return (context, plan, use) => {
    const limitMs = models.current().model.settings.query_timeout;
    const answer = attempt(context, plan, use);
    return database.embedded ? unlessOccupied(limitMs, answer) : unlessSilent(database, limitMs, answer);
  };
}
