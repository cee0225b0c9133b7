import { and, asc, desc, eq, inArray, lt, ne, sql as raw, type SQL } from 'drizzle-orm';
import type { Generation } from '../../bind/generation.ts';
import type { Database } from '../../db/database.ts';
import type { StepMessage, StepStatus } from '../../db/state/build.ts';
import { stateOf } from '../../db/state/tables.ts';
import type { Model, ModelTable } from '../../model/model.ts';
import { AUTOMATIC, HEARTBEAT_MS } from '../../pipeline/run/runs.ts';
import { readAllBuilt } from '../../pipeline/run/state.ts';
import { HELD_BACK } from '../../pipeline/run/tests/hold-back.ts';
import type { TestResult } from '../../pipeline/run/tests/judge.ts';
import { testName, testNameFor } from '../../pipeline/run/tests/queries.ts';
import { errorThreshold, gatingTests, testsOf } from '../../pipeline/run/tests/timing.ts';
import { badQuery } from '../../query/errors.ts';
import { parseExactJson } from '../../query/input/exact-json.ts';

const MISSED_BEATS = 8;
const INTERRUPTED: StepMessage = { level: 'ERROR', text: 'The process that ran it ended first.' };
const AWAITS_BUILD: StepMessage = {
  level: 'WARNING',
  text: 'Its new rows were held back by a test that the model no longer has. Its next build takes them in.',
};

interface Outcome {
  readonly status: StepStatus | null;
  readonly messages: readonly StepMessage[];
}

export interface PipelineTable extends Outcome {
  readonly name: string;
  readonly origin: string;
  readonly inputs: readonly string[];
  readonly tags: readonly string[];
  readonly message: string | null;
  readonly refreshedAt: Date | null;
}

export interface RunStep extends Outcome {
  readonly table: string;
  readonly rows: number | null;
  readonly durationMs: number | null;
  readonly message: string | null;
}

export interface RunFilter {
  readonly limit: number;
  readonly before?: string | null;
  readonly status?: StepStatus | null;
  readonly table?: string | null;
  readonly automatic?: boolean | null;
}

export interface Run {
  readonly id: number;
  readonly trigger: string;
  readonly status: StepStatus;
  readonly startedAt: Date;
  readonly finishedAt: Date | null;
  readonly steps: readonly RunStep[];
}

export interface TestOutcome extends Omit<TestResult, 'failingRows'> {
  readonly failingRows: unknown;
  readonly table: string;
  readonly ranAt: Date;
}

/** A killed run cannot say that it has ended, but it stops saying that it is alive. */
function isAbandoned(database: Database): SQL<boolean> {
  const silence = (HEARTBEAT_MS * MISSED_BEATS) / 1000;
  return raw<boolean>`${stateOf(database).buildRuns.seenAt} < now() - make_interval(secs => ${silence})`;
}

function withInterruption<Step extends Outcome>(step: Step, abandoned: boolean): Step {
  return abandoned && step.status === 'RUNNING' ? { ...step, status: 'FAILED', messages: [INTERRUPTED] } : step;
}

function withMessage<Step extends Outcome>(step: Step): Step & { message: string | null } {
  return { ...step, message: step.messages.map(({ text }) => text).join('\n') || null };
}

/** A table's latest step, without what was said of tests that the model has since dropped, or made into warnings. */
function underPresentTests(model: Model, table: ModelTable, { status, messages: all }: Outcome): Outcome {
  const tests = [...testsOf(table), ...gatingTests(model, table)];
  const stillHolds = ({ level, test: name }: StepMessage): boolean =>
    name === undefined ||
    tests.some(
      (test) =>
        testNameFor(table, test) === name &&
        (level !== 'ERROR' || test.config.freshness !== undefined || errorThreshold(test.config) !== undefined),
    );
  const messages = all.filter(stillHolds);
  const stillFails = messages.some(({ level, text }) => level === 'ERROR' && text !== HELD_BACK);
  if (status !== 'FAILED' || stillFails || messages.length === all.length) return { status, messages };
  const wasHeldBack = messages.some(({ text }) => text === HELD_BACK);
  return wasHeldBack ? { status: 'SKIPPED', messages: [AWAITS_BUILD] } : { status: 'SUCCEEDED', messages };
}

export async function listPipelineTables(database: Database, { model }: Generation): Promise<PipelineTable[]> {
  const { buildSteps: steps, buildRuns: runs } = stateOf(database);
  const query = database.orm
    .selectDistinctOn([steps.table], { step: steps, abandoned: isAbandoned(database) })
    .from(steps)
    .innerJoin(runs, eq(runs.id, steps.runId))
    .orderBy(steps.table, desc(steps.runId));
  const [found, built] = database.writable ? await Promise.all([query, readAllBuilt(database)]) : [];
  const latest = new Map(found?.map(({ step, abandoned }) => [step.table, withInterruption(step, abandoned)]));
  return [...model.tables.values()].map((table) => {
    const { name, origin, inputs, config } = table;
    const step = latest.get(name) ?? { status: built?.has(name) ? 'SUCCEEDED' : null, messages: [] };
    const refreshedAt = built?.get(name)?.builtAt ?? null;
    const outcome = withMessage(underPresentTests(model, table, step));
    return { name, origin, inputs, tags: config.tags ?? [], refreshedAt, ...outcome };
  });
}

/** A run's status, in which an abandoned run has failed. */
function statusOfRun(database: Database): SQL<StepStatus> {
  const { status } = stateOf(database).buildRuns;
  return raw<StepStatus>`case when ${status} = 'RUNNING' and ${isAbandoned(database)} then 'FAILED' else ${status} end`;
}

async function readRuns(database: Database, limit: number, where?: SQL): Promise<Run[]> {
  if (!database.writable) return [];
  const { buildSteps: steps, buildRuns: runs } = stateOf(database);
  const found = await database.orm
    .select({ run: runs, status: statusOfRun(database) })
    .from(runs)
    .where(where)
    .orderBy(desc(runs.id))
    .limit(limit);
  const ids = found.map(({ run }) => run.id);
  const taken = await database.orm.select().from(steps).where(inArray(steps.runId, ids)).orderBy(asc(steps.position));
  return found.map(({ run, status }) => ({
    ...run,
    status,
    steps: taken
      .filter((step) => step.runId === run.id)
      .map((step) => withMessage(withInterruption(step, status !== run.status))),
  }));
}

export function listRuns(database: Database, { limit, before, status, table, automatic }: RunFilter): Promise<Run[]> {
  if (before && !/^\d{1,18}$/.test(before)) throw badQuery('"before" takes the id of a run.');
  const { buildSteps: steps, buildRuns: runs } = stateOf(database);
  const runsOf = (name: string) => database.orm.select({ id: steps.runId }).from(steps).where(eq(steps.table, name));
  const wanted = and(
    before ? lt(runs.id, raw`${before}::bigint`) : undefined,
    status ? eq(statusOfRun(database), status) : undefined,
    table ? inArray(runs.id, runsOf(table)) : undefined,
    typeof automatic === 'boolean' ? (automatic ? eq : ne)(runs.trigger, AUTOMATIC) : undefined,
  );
  return readRuns(database, limit, wanted);
}

export async function findRun(database: Database, id: number): Promise<Run | undefined> {
  return (await readRuns(database, 1, eq(stateOf(database).buildRuns.id, id)))[0];
}

/** The latest outcome of each test that the model still has. */
export async function listTestOutcomes(database: Database, { model }: Generation): Promise<TestOutcome[]> {
  if (!database.writable) return [];
  const { testOutcomes: outcomes } = stateOf(database);
  const found = await database.orm.select().from(outcomes).orderBy(outcomes.table, outcomes.position);
  const current = found.filter((outcome) => {
    const test = model.tables.get(outcome.table)?.config.tests?.[outcome.position];
    return test !== undefined && testName(test) === outcome.name;
  });
  return current.map((outcome) => ({ ...outcome, failingRows: parseExactJson(outcome.failingRows ?? 'null') }));
}
