import type { Command } from 'commander';
import type { Model, ModelTable } from '../../model/model.ts';
import { suggest } from '../../model/suggest.ts';
import { messageOf } from '../../pipeline/run/context.ts';
import { notifyFailure } from '../../pipeline/run/notify.ts';
import { blankStep, type Step, withTests } from '../../pipeline/run/step.ts';
import { judgeAll } from '../../pipeline/run/tests/judge.ts';
import { tablesReadBy, testsOf } from '../../pipeline/run/tests/timing.ts';
import type { ReadingRuntime } from '../../server/runtime.ts';
import { createReport } from '../build-report.ts';
import { testQueries } from '../query-tests/run.ts';
import { type SelectionOptions, tablesOrMisuse } from '../selection.ts';
import { withReadingRuntime } from '../with-runtime.ts';

interface Options extends SelectionOptions {
  readonly query?: readonly string[];
}

/** It records nothing, since its model may be a draft whose outcomes must not replace those of the served model. */
export function run(options: Options, command: Command): Promise<void> {
  return withReadingRuntime(options, async (runtime) => {
    const { model } = runtime.models.current();
    const selectsTables = Boolean(options.select || options.selector);
    const selected = options.query && !selectsTables ? [] : tablesOrMisuse(model, options, command);
    const tables = selected
      .flatMap((name) => model.tables.get(name) ?? [])
      .filter(({ config }) => config.tests?.length);
    const queries = selectsTables && !options.query ? [] : queriesOrMisuse(model, options.query, command);
    const names = [...tables.map(({ name }) => name), ...queries.map((name) => `query ${name}`)];
    if (options.dryRun) return void process.stdout.write(names.map((name) => `${name}\n`).join(''));
    const tablesPassed = tables.length > 0 || queries.length === 0 ? await testTables(runtime, tables) : true;
    if (tables.length > 0 && queries.length > 0) console.log();
    const queriesPassed = queries.length === 0 || (await testQueries(runtime, queries));
    if (!tablesPassed || !queriesPassed) process.exitCode = 1;
  });
}

function queriesOrMisuse(
  { queries }: Model,
  wanted: readonly string[] | undefined,
  command: Command,
): readonly string[] {
  const tested = [...queries].filter(([, { test }]) => test).map(([name]) => name);
  const unknown = wanted?.find((name) => !tested.includes(name));
  if (unknown)
    command.error(`error: No saved query "${unknown}" has "expect". ${suggest(unknown, tested) ?? ''}`.trim());
  return wanted ?? tested;
}

async function testTables(runtime: ReadingRuntime, tables: readonly ModelTable[]): Promise<boolean> {
  const report = createReport(tables.map(({ name }) => name));
  const steps: Step[] = [];
  for (const table of tables) {
    report.onStep(blankStep(table.name, 'RUNNING'));
    const step = await testTable(runtime, table).catch((error) => blankStep(table.name, 'FAILED', [messageOf(error)]));
    report.onStep(step);
    steps.push(step);
  }
  report.stop();
  report.summarize(steps);
  const passed = steps.every(({ status }) => status === 'SUCCEEDED');
  if (!passed) await notifyFailure({ ...runtime, model: runtime.models.current().model }, 'test command', steps);
  return passed;
}

async function testTable(runtime: ReadingRuntime, table: ModelTable): Promise<Step> {
  const started = performance.now();
  const { model } = runtime.models.current();
  const tests = testsOf(table);
  await runtime.readyToRead([table.name, ...tests.flatMap((test) => tablesReadBy(model, test))]);
  const judged = await judgeAll({ ...runtime, model, signal: new AbortController().signal }, tests);
  return { ...withTests(blankStep(table.name, 'SUCCEEDED'), table, judged), durationMs: performance.now() - started };
}
