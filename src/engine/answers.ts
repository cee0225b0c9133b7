// Answers that are held in memory whole, and so can be cached.
import type { CompiledPlan } from '../plan/plan.ts';
import type { Query } from '../query/query.ts';
import type { Answer, ComposedAnswer, Composition, Currency, Engine, QueryContext } from './api.ts';
import type { Planning } from './attempt.ts';
import { reuseOrExecute } from './cache/reuse.ts';
import { tooLarge } from './errors.ts';
import type { Task } from './executor.ts';
import type { EngineServices } from './services.ts';
import { warningsOf } from './warnings.ts';
import { type Confirmation, composedWork, pagedWork, pageSize, type ResultRows, type WorkPlan } from './work.ts';

export function currencyOf({ asOf, work }: Task, { problems, staleSince }: Confirmation): Currency {
  const readAt = staleSince === undefined ? Infinity : Math.floor(Date.now() - (performance.now() - staleSince));
  return { asOf: asOf && new Date(Math.min(asOf.getTime(), readAt)), warnings: warningsOf(problems, work.isAdmin) };
}

export function createAnswers({
  audit,
  attempt,
  executor,
  typer,
  refuseStaleTypes,
}: EngineServices): Pick<Engine, 'run' | 'runComposed'> {
  async function answerPages(queries: readonly Query[], context: QueryContext): Promise<Answer[]> {
    const startedAt = performance.now();
    const planning: Planning = (access) => pagedWork(queries, access);
    return attempt(context, planning, async (task) => {
      const { work, caches } = task;
      const fetched = await reuseOrExecute(task, executor);
      const { entry, cached } = fetched;
      const { asOf, warnings } = currencyOf(task, fetched);
      const { max_rows } = work.generation.model.settings;
      const answers: Answer[] = [];
      for (const [index, query] of queries.entries()) {
        const result = entry.results[index] as ResultRows;
        const { statement, rollup, rollupsPassedOver, columnScans, columnsPassedOver } = entry.plans[
          index
        ] as CompiledPlan;
        // The entry may have been made for another caller, or under other aliases.
        const plan = {
          ...(work.plans[index] as CompiledPlan),
          statement,
          rollup,
          rollupsPassedOver,
          columnScans,
          columnsPassedOver,
        };
        if (!cached) await refuseStaleTypes(work, plan, result);
        const size = pageSize(query, max_rows);
        const hasMore = result.length > size;
        if (hasMore && size !== query.limit) throw tooLarge(max_rows);
        answers.push({
          columns: await typer.ofPlan(plan, result),
          rows: hasMore ? result.slice(0, size) : result,
          hasMore,
          characters: entry.characters,
          bytes: entry.bytes,
          rowCount: query.countRows ? Number(result[0]?.[plan.columns.length] ?? 0) : undefined,
          cached,
          asOf,
          warnings,
          durationMs: performance.now() - startedAt,
          plan,
          rendered: (key, render) => caches.results.rendered(entry, `${index} ${size} ${plan.timeZone} ${key}`, render),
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

  function runComposed(composition: Composition, context: QueryContext): Promise<ComposedAnswer> {
    const startedAt = performance.now();
    const planning: Planning = (access) => composedWork(composition, access);
    return attempt(context, planning, async (task) => {
      const { work, caches } = task;
      const fetched = await reuseOrExecute(task, executor);
      const { entry, cached } = fetched;
      const { asOf, warnings } = currencyOf(task, fetched);
      const rows = entry.results[0] as ResultRows;
      const { max_rows } = work.generation.model.settings;
      if (rows.length > max_rows) throw tooLarge(max_rows);
      const plan = entry.plans[0] as WorkPlan;
      const durationMs = performance.now() - startedAt;
      audit.answered(context, composition.queries, { plan, rows: rows.length, cached, durationMs });
      const columns = await typer.describe(rows.columns.slice(0, -1));
      return {
        columns,
        rows,
        bytes: entry.bytes,
        cached,
        rollup: plan.rollup,
        asOf,
        warnings,
        rendered: (key, render) => caches.results.rendered(entry, key, render),
      };
    });
  }

  return { run: answer, runComposed };
}
