import type { Logger } from 'pino';
import { PostgresError } from 'postgres';
import type { Caller } from '../access/caller.ts';
import type { Database } from '../db/database.ts';
import { sqlState, type TextResult } from '../db/send.ts';
import { stampOf } from '../freshness/cache-stamps.ts';
import { definitionIn } from '../freshness/structure.ts';
import type { TrackedReads, Tracker } from '../freshness/tracker.ts';
import { BaseviewError } from '../query/errors.ts';
import type { Statement } from '../sql/print.ts';
import type { Caches } from './cache/caches.ts';
import { verifyKeys } from './cache/key-checks.ts';
import { type ColumnCopies, type CopyReader, PassedOver } from './column-copies.ts';
import { CatalogChanged, isTransient } from './errors.ts';
import { startMeter } from './limits/meter.ts';
import { createFairQueue } from './limits/queue.ts';
import { createReplicaRouter } from './replicas.ts';
import { type Choice, chooseRollups, type RollupCandidates } from './rollups.ts';
import { type ReadTransaction, readTransaction, reserve } from './transaction.ts';
import type { WatchContext } from './watch.ts';
import type { Confirmation, Outcome, PlannedWork, ResultRows, WorkPlan } from './work.ts';

export interface Task extends WatchContext {
  readonly caches: Caches;
  readonly work: PlannedWork;
  readonly tracker: Tracker;
  readonly tracked: TrackedReads;
  /** Nothing if its views have no rollups. */
  readonly rollups: RollupCandidates | undefined;
  /** How current its tables were before it ran, if the caller has asked. */
  readonly asOf: Date | undefined;
  readonly isFirstTry: boolean;
  readonly wasProbed?: boolean;
}

/** A snapshot in which the keys are verified, and the statements to run in it. */
export interface OpenSnapshot {
  readonly transaction: ReadTransaction;
  /** As callers are shown them. One that a column copy serves has the statement that gives its answer from the tables. */
  readonly plans: readonly WorkPlan[];
  /** What to run for each plan. */
  readonly statements: readonly Statement[];
  /** Which moment its rows are from. It is known once the transaction has sent something. */
  provenance(): Pick<Outcome, 'stamp' | 'readAt' | 'keepUntil'>;
  /** Call it once the statements have run. It fails if the catalog was not the one that they were planned for. */
  confirm(): Promise<Confirmation>;
  /** Gives back the connection and the place in the queue. */
  close(): Promise<void>;
}

export interface Executor {
  /** If `use` succeeds, it must see to closing. */
  open<Result>(task: Task, use: (opened: OpenSnapshot) => Promise<Result>): Promise<Result>;
  execute(task: Task): Promise<Outcome>;
  /** How many statements can run at once. */
  readonly slots: number;
}

/** One way to answer a task. */
interface Route {
  /** The ones to run if there is nothing to choose from. */
  readonly plans: readonly WorkPlan[];
  readonly rollups?: RollupCandidates | undefined;
  readonly reader?: CopyReader;
  /** Why it has no reader. */
  readonly passedOver?: PassedOver;
  /** If no rollup turns out to serve, it is given up for one with a reader. */
  readonly yieldsToCopies?: boolean;
  readonly isProvisional?: boolean;
}

/** The rollups that seemed to serve do not in this snapshot. */
class NoRollupServes extends Error {
  readonly choice: Choice;

  constructor(choice: Choice) {
    super('No rollup serves.');
    this.choice = choice;
  }
}

const MAX_WAITING = 1000;
/** A provisional answer is kept for a second, or for this many times as long as it took. */
const PROVISIONAL_FACTOR = 10;

const callerNames = new WeakMap<Caller, string>();

/** Tokens with no subject are told apart by their claims. */
export function callerName(caller: Caller): string {
  if (caller.subject !== undefined) return caller.subject;
  const name = callerNames.get(caller) ?? JSON.stringify({ ...caller.claims, exp: 0, iat: 0, jti: 0 });
  callerNames.set(caller, name);
  return name;
}

/**
 * Moves the rows out of the driver's result. That holds on to its whole batch of queries, which would make a small cached
 * answer many times its size, and it can outlive the answer.
 */
function detached(result: TextResult): ResultRows {
  const rows = Array.from(result);
  result.length = 0;
  return Object.assign(rows, { columns: result.columns.map(({ name, type }) => ({ name, type })) });
}

/** A rollup reads rows, fields and keys that the query does not. If those fail, the raw tables may still answer. */
function mayComeFromRollup(error: unknown): boolean {
  if (error instanceof BaseviewError) return error.code === 'KEY_NOT_UNIQUE';
  return error instanceof PostgresError && /^(2|42|0A|P0)/.test(error.code);
}

/** Whatever else goes wrong with a copy, Postgres may still answer. */
function mayComeFromCopy(error: unknown, { signal }: Task): boolean {
  if (signal?.aborted || isTransient(error)) return false;
  return !(error instanceof BaseviewError) || mayComeFromRollup(error);
}

function shownPlans(plans: readonly WorkPlan[], { work }: Task, passedOver: PassedOver | undefined): WorkPlan[] {
  return plans.map((plan, index) =>
    plan.columnScans.length > 0
      ? { ...plan, statement: work.plans[index]?.statement ?? plan.statement }
      : { ...plan, columnsPassedOver: passedOver?.message ?? plan.columnsPassedOver },
  );
}

export function createExecutor(database: Database, log: Logger, copies?: ColumnCopies): Executor {
  // One connection is left over for probes, so that cached answers never wait behind slow queries.
  const slots = Math.max(1, database.reader.options.max - 1);
  const queue = createFairQueue({ slots, slotsPerCaller: Math.max(1, slots - 1), maxWaiting: MAX_WAITING });
  const leaseReplica = database.replicas.length > 0 ? createReplicaRouter(database, log) : undefined;

  async function openWith<Result>(
    task: Task,
    route: Route,
    use: (opened: OpenSnapshot) => Promise<Result>,
  ): Promise<Result> {
    const { caches, work, tracker, tracked, caller, signal } = task;
    const { plans, rollups, reader, passedOver } = route;
    const { settings } = work.generation.model;
    const leave = await queue.enter(callerName(caller), settings.query_timeout, signal);
    const startedAt = performance.now();
    let transaction: ReadTransaction | undefined;
    let closing: Promise<void> | undefined;
    const close = (): Promise<void> => (closing ??= (transaction?.end() ?? Promise.resolve()).then(leave));
    // A copy only moves forward, and a replica may be behind it.
    const replica = reader ? undefined : await leaseReplica?.();
    try {
      const connection = replica?.connection ?? (await reserve(database.reader, signal));
      const reads = [tracked.reads, ...(rollups ? [rollups.reads] : []), ...(reader?.reads ?? [])];
      const opened = readTransaction({ database, connection, settings, reads, signal });
      transaction = opened;
      await reader?.hold();
      const choice = rollups
        ? await chooseRollups(rollups, work, opened, reader?.columns)
        : { plans, ageMs: 0, provisional: false };
      if (route.yieldsToCopies && choice.plans.every(({ rollup }) => rollup === null)) throw new NoRollupServes(choice);
      const scanned = await reader?.scan(choice.plans, opened);
      const statements = scanned?.statements ?? choice.plans.map(({ statement }) => statement);
      const ageMs = Math.max(choice.ageMs, scanned?.ageMs ?? 0);
      const isProvisional = choice.provisional || route.isProvisional || passedOver?.isBrief;
      await verifyKeys(opened, choice.plans, tracker, replica ? undefined : caches.keys);
      let mayBeKept = true;
      const provenance: OpenSnapshot['provenance'] = () => {
        const now = performance.now();
        const keptMs = isProvisional ? Math.max(1000, PROVISIONAL_FACTOR * (now - startedAt)) : Infinity;
        return {
          stamp: stampOf(tracked.reads, replica?.snapshot ?? opened.snapshot),
          readAt: startedAt - ageMs,
          keepUntil: mayBeKept ? now + keptMs : 0,
        };
      };
      const confirm: OpenSnapshot['confirm'] = async () => {
        if (tracked.reads.relations.length === 0) return { problems: [], staleSince: undefined };
        const { structure, problems } = await (replica ? tracked.probe() : tracked.probeAfter(opened.snapshot));
        if (definitionIn(structure) !== definitionIn(tracked.reads.structure)) throw new CatalogChanged();
        if (structure !== tracked.reads.structure && tracked.reads.objects.partitioned?.length) {
          // Postgres reads a partition that was attached after the snapshot was taken. A rollup, a copy or a stamp would lack it.
          if (reader || choice.plans.some(({ rollup }) => rollup !== null)) throw new CatalogChanged();
          mayBeKept = false;
        }
        return { problems, staleSince: tracked.reads.maxAgeMs < Infinity ? startedAt - ageMs : undefined };
      };
      const shown = shownPlans(choice.plans, task, passedOver);
      return await use({ transaction: opened, plans: shown, statements, provenance, confirm, close });
    } catch (error) {
      if (isTransient(error)) replica?.avoid(error);
      reader?.release();
      await close();
      throw error;
    }
  }

  /** Leaves to the copies the scans that the route's rollups do not serve, or else all of them to Postgres. */
  async function openWithCopies<Result>(
    task: Task,
    route: Route,
    use: (opened: OpenSnapshot) => Promise<Result>,
  ): Promise<Result> {
    const { work } = task;
    const whyNot = copies ? copies.whyNot(task) : 'this process keeps no copies';
    if (!copies || whyNot) return openWith(task, { ...route, passedOver: new PassedOver(whyNot ?? '') }, use);
    const reader = await copies.readerFor(task, route.rollups?.atBest);
    if (reader instanceof PassedOver)
      return openWith(task, { ...route, passedOver: reader, yieldsToCopies: !!route.rollups }, use);
    try {
      const plans = work.replan(undefined, reader.columns);
      const told = plans.map((plan, index) => ({
        ...plan,
        rollupsPassedOver: route.plans[index]?.rollupsPassedOver ?? [],
      }));
      return await openWith(task, { ...route, plans: told, reader }, use);
    } catch (error) {
      if (!mayComeFromCopy(error, task)) throw error;
      // The database's message may quote a value, so only its code is shown.
      const code = sqlState(error) ?? String(error).slice(0, 200);
      const passedOver = error instanceof PassedOver ? error : new PassedOver(`reading the copy failed (${code})`);
      return await openWith(task, { ...route, passedOver }, use);
    } finally {
      reader.release();
    }
  }

  async function open<Result>(task: Task, use: (opened: OpenSnapshot) => Promise<Result>): Promise<Result> {
    const { work, rollups } = task;
    if (!rollups) return openWithCopies(task, { plans: work.plans }, use);
    const atBest = work.replan(rollups.atBest);
    // A part's fault may have been mended since the candidates were looked up, which only the database can tell.
    const isCertain = rollups.parts.every(({ fault }) => !fault);
    if (isCertain && atBest.every(({ rollup }) => rollup === null)) return openWithCopies(task, { plans: atBest }, use);
    try {
      return await openWithCopies(task, { plans: work.plans, rollups }, use);
    } catch (error) {
      if (error instanceof NoRollupServes)
        return openWithCopies(task, { plans: error.choice.plans, isProvisional: error.choice.provisional }, use);
      if (error instanceof CatalogChanged) task.tracker.outdated = true;
      if (!mayComeFromRollup(error)) throw error;
      const result = await openWithCopies(task, { plans: work.plans }, use);
      // The database's message may quote a value, so only its code is logged.
      const { code } = error as BaseviewError | PostgresError;
      log.warn({ views: work.views, code }, 'a rollup failed, so the raw tables answered');
      return result;
    }
  }

  function execute(task: Task): Promise<Outcome> {
    // Each prepared statement holds memory in every connection, which pays only for one that is quick and comes again.
    const prepare = task.caches.quick.has(task.tracked);
    return open(task, async ({ transaction, plans, statements, provenance, confirm, close }) => {
      const { keep, total, release } = startMeter(transaction.stop);
      const requests = statements.map(({ text, values }) => ({ text, values, prepare, keep }));
      // A query that was probed just before has little chance of meeting a newer snapshot.
      const probe = task.wasProbed ? undefined : task.tracked.inlineProbe();
      const sent = await transaction
        .send(probe ? [...requests, probe.request] : requests, { last: true })
        .finally(release);
      probe?.accept(sent.pop()?.[0]);
      const [confirmation] = await Promise.all([confirm(), close()]);
      return { plans, results: sent.map(detached), ...total(), ...provenance(), ...confirmation };
    });
  }

  return { open, execute, slots };
}
