// The record of runs, which admins read.
import { and, eq, lt, or, sql as raw } from 'drizzle-orm';
import type { Logger } from 'pino';
import type { Database } from '../../db/database.ts';
import { startLoop } from '../../db/loop.ts';
import type { StepMessage, TestStatus } from '../../db/state/build.ts';
import { stateOf } from '../../db/state/tables.ts';
import type { Step } from './step.ts';

export const HEARTBEAT_MS = 15_000;
/** The trigger of a run of `baseview build`. */
export const COMMAND = 'command';
/** The trigger of a run that a server starts because an input has changed. */
export const AUTOMATIC = 'changed input';

const KEPT_DAYS = 30;
/** Under a stream of events, an automatic run starts every second, so fewer of those that succeed are kept. */
const KEPT_AUTOMATIC_RUNS = 200;

export interface RunRecord {
  readonly id: number;
  step(step: Step): Promise<void>;
  finish(failed: boolean): Promise<void>;
}

/** All that went wrong in a step, gravest first. */
export function problemsOf({ errors, warnings, tests }: Step): StepMessage[] {
  const atLevel = (level: StepMessage['level'], texts: readonly string[], status: TestStatus): StepMessage[] => [
    ...texts.map((text) => ({ level, text })),
    ...tests
      .filter((test) => test.status === status)
      .map(({ name, message }) => ({ level, text: `Test ${name}: ${message}`, test: name })),
  ];
  return [...atLevel('ERROR', errors, 'FAILED'), ...atLevel('WARNING', warnings, 'WARNED')];
}

export function logStep(log: Logger, step: Step, trigger: string): void {
  const { table, status, rows, durationMs } = step;
  for (const { level, text } of problemsOf(step)) log[level === 'ERROR' ? 'error' : 'warn']({ table, status }, text);
  for (const note of step.notes) log.info({ table }, note);
  const level = trigger === AUTOMATIC || rows === undefined ? 'debug' : 'info';
  if (status === 'SUCCEEDED') log[level]({ table, rows, durationMs: Math.round(durationMs ?? 0) }, 'Built a table');
}

export async function recordRun(
  database: Database,
  trigger: string,
  onError: (error: unknown) => void,
): Promise<RunRecord> {
  const { orm } = database;
  const { buildRuns: runs, buildSteps: steps } = stateOf(database);
  const [{ id = 0 } = {}] = await orm.insert(runs).values({ trigger, status: 'RUNNING' }).returning({ id: runs.id });
  const beat = async () => orm.update(runs).set({ seenAt: raw`now()` }).where(eq(runs.id, id));
  const heartbeat = startLoop({ step: beat, pauseMs: HEARTBEAT_MS, onFailure: onError });
  let position = 0;
  return {
    id,
    async step(step) {
      const messages = [...problemsOf(step), ...step.notes.map((text): StepMessage => ({ level: 'NOTE', text }))];
      const outcome = { status: step.status, rows: step.rows, durationMs: step.durationMs, messages };
      await orm
        .insert(steps)
        .values({ ...outcome, runId: id, table: step.table, position: position++ })
        .onConflictDoUpdate({ target: [steps.runId, steps.table], set: outcome })
        .catch(onError);
    },
    async finish(failed) {
      await heartbeat.stop();
      await orm
        .update(runs)
        .set({ status: failed ? 'FAILED' : 'SUCCEEDED', finishedAt: raw`now()` })
        .where(eq(runs.id, id));
      const old = lt(runs.startedAt, raw`now() - make_interval(days => ${KEPT_DAYS})`);
      const surplus = and(
        eq(runs.trigger, AUTOMATIC),
        eq(runs.status, 'SUCCEEDED'),
        lt(runs.id, id - KEPT_AUTOMATIC_RUNS),
      );
      await orm.delete(runs).where(or(old, surplus));
    },
  };
}
