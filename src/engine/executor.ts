import type { Logger } from 'pino';
import type { Caller } from '../access/caller.ts';
import type { Tracked } from '../changes/tracker.ts';
import { labelFor } from '../changes/versions.ts';
import type { Database } from '../db/database.ts';
import type { CompiledPlan } from '../plan/plan.ts';
import { isTransient } from './errors.ts';
import { trackKeyChecks, verifyKeys } from './key-checks.ts';
import type { Memory } from './memory.ts';
import { createFairQueue } from './queue.ts';
import { createReplicaRouter } from './replicas.ts';
import { type ReadTransaction, readTransaction, reserve } from './transaction.ts';
import type { Outcome, Work } from './work.ts';

export interface Task {
  readonly memory: Memory;
  readonly work: Work;
  readonly tracked: Tracked;
  readonly caller: Caller;
  readonly signal: AbortSignal | undefined;
}

/** A snapshot in which the keys are verified, and the statements to run in it. */
export interface Opened {
  readonly transaction: ReadTransaction;
  readonly plans: readonly CompiledPlan[];
  /** Known once the transaction has sent something. */
  label(): Outcome['label'];
  /** Gives back the connection and the place in the queue. Pass what went wrong, if anything did. */
  close(error?: unknown): Promise<void>;
}

export interface Executor {
  open(task: Task): Promise<Opened>;
  execute(task: Task): Promise<Outcome>;
  /** How many statements can run at once. */
  readonly slots: number;
}

const MAX_WAITING = 1000;

const callerNames = new WeakMap<Caller, string>();

/** Tokens with no subject are told apart by their claims. */
export function callerName(caller: Caller): string {
  if (caller.subject !== undefined) return caller.subject;
  const name = callerNames.get(caller) ?? JSON.stringify({ ...caller.claims, exp: 0, iat: 0, jti: 0 });
  callerNames.set(caller, name);
  return name;
}

export function createExecutor(database: Database, log: Logger): Executor {
  // One connection is left over for probes, so that cached answers never wait behind slow queries.
  const slots = Math.max(1, database.reader.options.max - 1);
  const queue = createFairQueue({ slots, slotsPerCaller: Math.max(1, slots - 1), maxWaiting: MAX_WAITING });
  const { replicas } = database;
  const leaseReplica = replicas.length > 0 ? createReplicaRouter(database.reader, replicas, log) : undefined;

  async function open({ memory, work, tracked, caller, signal }: Task): Promise<Opened> {
    const { settings } = work.generation.model;
    const checks = await trackKeyChecks(work.plans, memory.tracker());
    const leave = await queue.enter(callerName(caller), settings.query_timeout, signal);
    const startedAt = performance.now();
    let close: Opened['close'] = async () => leave();
    try {
      const replica = await leaseReplica?.();
      const connection = replica?.connection ?? (await reserve(database.reader, signal));
      const transaction = readTransaction({ database, connection, settings, lock: tracked.lock, signal });
      close = async (error) => {
        if (isTransient(error)) replica?.avoid(error);
        await transaction.end();
        leave();
      };
      if (checks.length > 0) await verifyKeys(transaction, checks, replica ? undefined : memory.keys);
      const label = (): Outcome['label'] =>
        labelFor(tracked.reads, replica?.snapshot ?? transaction.snapshot, startedAt);
      return { transaction, plans: work.plans, label, close };
    } catch (error) {
      await close(error);
      throw error;
    }
  }

  async function execute(task: Task): Promise<Outcome> {
    const { transaction, plans, label, close } = await open(task);
    const once = task.tracked.reads.unrepeatable !== undefined;
    const requests = plans.map(({ statement: { text, values } }) => ({ text, values, once }));
    try {
      const results = await transaction.send(requests, { last: true });
      await close();
      return { plans, results, label: label() };
    } catch (error) {
      await close(error);
      throw error;
    }
  }

  return { open, execute, slots };
}
