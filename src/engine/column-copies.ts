// What the engine needs of the column copies, which `columns/` keeps.
import type { Reads } from '../freshness/reads.ts';
import type { AvailableColumns, AvailableRollups } from '../plan/context.ts';
import type { CompiledPlan } from '../plan/plan.ts';
import type { Statement } from '../sql/print.ts';
import type { Task } from './executor.ts';
import type { ReadTransaction } from './transaction.ts';

/** No copy answers, for the reason in the message. Postgres does. */
export class PassedOver extends Error {
  /** A copy is on its way, so Postgres's answer should not be kept for long in its place. */
  readonly isBrief: boolean;

  constructor(reason: string, isBrief = false) {
    // Most queries of small tables make one, and its stack would be 3% of their cost.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(reason);
    Error.stackTraceLimit = stackTraceLimit;
    this.isBrief = isBrief;
  }
}

/** The same query would be passed over again, so it should not be tried on the copies for a while. */
export class Wasted extends PassedOver {}

/** The copies that one task is to read. */
export interface CopyReader {
  readonly columns: AvailableColumns;
  readonly reads: readonly Reads[];
  /** Keeps others from moving the copies past the snapshot that is about to be taken. */
  hold(): Promise<void>;
  /** Brings the copies to the transaction's snapshot, scans them, and gives the plans' statements with the results in. */
  scan(plans: readonly CompiledPlan[], transaction: ReadTransaction): Promise<Scanned>;
  /** It may be called twice. */
  release(): void;
}

export interface Scanned {
  readonly statements: readonly Statement[];
  /** How old the rows are, where `max_staleness` allows that. */
  readonly ageMs: number;
}

export interface ColumnCopies {
  /** Why the task is not worth planning for the copies, if it is not. */
  whyNot(task: Task): string | undefined;
  /** For the scans that these rollups leave. What is missing is copied in the background, for later tasks. */
  readerFor(task: Task, rollups: AvailableRollups | undefined): Promise<CopyReader | PassedOver>;
}
