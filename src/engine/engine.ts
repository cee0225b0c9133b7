import type { Logger } from 'pino';
import type { TextResult } from '../changes/text-query.ts';
import type { CompiledPlan } from '../plan/plan.ts';
import type { BaseviewError } from '../query/errors.ts';
import type { Query } from '../query/query.ts';
import type { Answer, AnswerStream, ComposedAnswer, Composition, Engine, QueryContext } from './api.ts';
import { type AttemptOptions, createAttempt, type Planning, StaleTypes } from './attempt.ts';
import { auditAnswer, auditFailure } from './audit.ts';
import { createColumnTyper } from './columns.ts';
import { tooLarge } from './errors.ts';
import { callerName, createExecutor } from './executor.ts';
import type { Memory } from './memory.ts';
import { createFairQueue } from './queue.ts';
import { type Reused, reuseOrExecute } from './reuse.ts';
import { createShapeLog } from './shapes.ts';
import { batchesOf, openCursor } from './stream.ts';
import { watchAnswers } from './watch.ts';
import { composedWork, pagedWork, pageSize, type Work, wholeWork } from './work.ts';

export interface EngineOptions extends AttemptOptions {
  readonly log: Logger;
}

const MAX_WAITING_STREAMS = 100;

export function createEngine(options: EngineOptions): Engine {
  const { database, models, log } = options;
  const attempt = createAttempt(options);
  const executor = createExecutor(database, log);
  const typer = createColumnTyper(database.reader);
  const shapes = createShapeLog(database, log);
  const closing = new AbortController();
  // A stream holds its connection for as long as its reader takes, so streams get only some of them.
  const streamSlots = database.embedded ? 4 : Math.ceil(executor.slots / 2);
  const streams = createFairQueue({
    slots: streamSlots,
    slotsPerCaller: Math.max(1, streamSlots - 1),
    maxWaiting: MAX_WAITING_STREAMS,
  });

  function fetchAll(work: Work, memory: Memory, { caller, signal }: QueryContext): Promise<Reused> {
    return reuseOrExecute(memory, work, signal, (tracked, shared) =>
      executor.execute({ memory, work, tracked, caller, signal: shared }),
    );
  }

  async function refuseStaleTypes(work: Work, plan: CompiledPlan, result: TextResult): Promise<void> {
    if ((await typer.contradicts(plan, result)) && (await models.refresh()) !== work.generation) throw new StaleTypes();
  }

  async function answerPages(queries: readonly Query[], context: QueryContext): Promise<Answer[]> {
    const startedAt = performance.now();
    const planning: Planning = (access) => pagedWork(queries, access);
    return attempt(context, planning, async (work, memory) => {
      const { entry, cached } = await fetchAll(work, memory, context);
      const { max_rows } = work.generation.model.settings;
      const answers: Answer[] = [];
      for (const [index, query] of queries.entries()) {
        const result = entry.results[index] as TextResult;
        const { statement, rollup, rollupsPassedOver } = entry.plans[index] as CompiledPlan;
        // The entry may have been made for another caller, or under other aliases.
        const plan = { ...(work.plans[index] as CompiledPlan), statement, rollup, rollupsPassedOver };
        if (!cached) await refuseStaleTypes(work, plan, result);
        const size = pageSize(query, max_rows);
        const hasMore = result.length > size;
        if (hasMore && size !== query.limit) throw tooLarge(max_rows);
        answers.push({
          columns: await typer.ofPlan(plan, result),
          rows: hasMore ? result.slice(0, size) : result,
          hasMore,
          bytes: entry.bytes,
          rowCount: query.countRows ? Number(result[0]?.[plan.columns.length] ?? 0) : undefined,
          cached,
          durationMs: performance.now() - startedAt,
          plan,
          rendered: (key, render) => memory.cache.rendered(entry, `${index} ${size} ${plan.timeZone} ${key}`, render),
        });
      }
      return answers;
    });
  }

  /** A page past the end has no row to carry the count, so all is asked again, with first pages to count by. */
  async function answer(queries: readonly Query[], context: QueryContext): Promise<Answer[]> {
    const answers = await answerPages(queries, context);
    if (!queries.some((query, index) => query.offset && answers[index]?.rowCount === 0)) return answers;
    const paged = queries.filter((query) => query.countRows && query.offset);
    const again = await answerPages(
      [...queries, ...paged.map((query) => ({ ...query, offset: 0, limit: 0 }))],
      context,
    );
    return again.slice(0, queries.length).map((each, index) => {
      const counter = paged.indexOf(queries[index] as Query);
      return counter < 0 ? each : { ...each, rowCount: again[queries.length + counter]?.rowCount };
    });
  }

  function auditAnswers(queries: readonly Query[], answers: readonly Answer[], context: QueryContext): void {
    answers.forEach(({ plan, rows, cached, durationMs }, index) => {
      const query = queries[index] as Query;
      auditAnswer(log, context, [query], { plan, rows: rows.length, cached }, durationMs);
      if (!cached) shapes.note(query, plan, durationMs / queries.length);
    });
  }

  async function auditingFailure<Result>(
    queries: readonly Query[],
    context: QueryContext,
    result: Promise<Result>,
  ): Promise<Result> {
    const startedAt = performance.now();
    try {
      return await result;
    } catch (error) {
      auditFailure(log, context, queries, error as BaseviewError, performance.now() - startedAt);
      throw error;
    }
  }

  function stream(query: Query, context: QueryContext): Promise<AnswerStream> {
    const startedAt = performance.now();
    const { caller, signal } = context;
    const planning: Planning = (access) => wholeWork([query], access);
    return attempt(context, planning, async (work, memory) => {
      const idleMs = work.generation.model.settings.query_timeout;
      const tracked = await memory.tracker().track(work.plans.map(({ statement }) => statement.text));
      const leave = await streams.enter(callerName(caller), idleMs, signal);
      const opening = openCursor(database, executor, { memory, work, tracked, caller, signal });
      try {
        const cursor = await opening;
        const { plan, first } = cursor;
        await refuseStaleTypes(work, plan, first);
        const columns = await typer.ofPlan(plan, first);
        const onEnd = (rows: number, error: BaseviewError | undefined): void => {
          leave();
          auditAnswer(log, context, [query], { plan, rows, cached: false }, performance.now() - startedAt);
          if (error) auditFailure(log, context, [query], error, performance.now() - startedAt);
        };
        return { columns, timeZone: plan.timeZone, batches: batchesOf(cursor, { signal, idleMs, onEnd }) };
      } catch (error) {
        await opening.then(
          (cursor) => cursor.close(),
          () => undefined,
        );
        leave();
        throw error;
      }
    });
  }

  function runComposed(composition: Composition, context: QueryContext): Promise<ComposedAnswer> {
    const startedAt = performance.now();
    const planning: Planning = (access) => composedWork(composition, access);
    return attempt(context, planning, async (work, memory) => {
      const { entry, cached } = await fetchAll(work, memory, context);
      const rows = entry.results[0] as TextResult;
      const { max_rows } = work.generation.model.settings;
      if (rows.length > max_rows) throw tooLarge(max_rows);
      const audited = { plan: entry.plans[0] as CompiledPlan, rows: rows.length, cached };
      auditAnswer(log, context, composition.queries, audited, performance.now() - startedAt);
      const columns = await typer.describe(rows.columns.slice(0, -1));
      return {
        columns,
        rows,
        bytes: entry.bytes,
        cached,
        rendered: (key, render) => memory.cache.rendered(entry, key, render),
      };
    });
  }

  function explainChosen(query: Query, context: QueryContext): Promise<CompiledPlan> {
    const { caller, signal } = context;
    const planning: Planning = (access) => wholeWork([query], access);
    return attempt(context, planning, async (work, memory) => {
      if (!(await memory.shelf(work.views))) return work.plans[0] as CompiledPlan;
      const tracked = await memory.tracker().track(work.plans.map(({ statement }) => statement.text));
      return executor.open({ memory, work, tracked, caller, signal }, async ({ plans, close }) => {
        await close();
        return plans[0] as CompiledPlan;
      });
    });
  }

  /** Long-lived work also ends when the engine closes. */
  function untilClosed(context: QueryContext): QueryContext {
    return { ...context, signal: AbortSignal.any([closing.signal, ...(context.signal ? [context.signal] : [])]) };
  }

  return {
    async run(queries, context) {
      if (queries.length === 0) return [];
      const answers = await auditingFailure(queries, context, answer(queries, context));
      auditAnswers(queries, answers, context);
      return answers;
    },
    stream: (query, context) => auditingFailure([query], context, stream(query, untilClosed(context))),
    runComposed: (composition, context) =>
      auditingFailure(composition.queries, context, runComposed(composition, context)),
    describeComposed: (composition, context) =>
      attempt(
        context,
        (access) => composedWork(composition, access),
        async ({ plans }) => {
          const { text } = (plans[0] as CompiledPlan).statement;
          return typer.describe((await database.reader.unsafe(text).describe()).columns.slice(0, -1));
        },
      ),
    explain: (query, caller) =>
      attempt(
        { caller },
        (access) => wholeWork([query], access),
        async ({ plans }) => plans[0] as CompiledPlan,
      ),
    explainChosen,
    async *watch(queries, outer) {
      const context = untilClosed(outer);
      for await (const answers of watchAnswers(() => answer(queries, context), context)) {
        auditAnswers(queries, answers, context);
        yield answers;
      }
    },
    async close() {
      closing.abort();
      await shapes.flush();
    },
  };
}
