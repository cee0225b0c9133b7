import { LRUCache } from 'lru-cache';
import { type Request, request, type TextRow } from '../changes/text-query.ts';
import type { Tracked, Tracker } from '../changes/tracker.ts';
import { holdsChanges, type Label, labelFor, parseVersions } from '../changes/versions.ts';
import type { CompiledPlan, KeyCheck } from '../plan/plan.ts';
import { BaseviewError } from '../query/errors.ts';
import type { Statement } from '../sql/print.ts';
import type { ReadTransaction } from './transaction.ts';

export interface TrackedCheck extends KeyCheck<Statement> {
  readonly id: string;
  readonly tracked: Tracked;
}

/** What each check found, and when. */
export type KeyMemory = LRUCache<string, { readonly label: Label; readonly duplicate: TextRow | undefined }>;

export function createKeyMemory(): KeyMemory {
  return new LRUCache({ max: 2000 });
}

export function trackKeyChecks(plans: readonly CompiledPlan[], tracker: Tracker): Promise<TrackedCheck[]> {
  const checks = plans.flatMap((plan) => plan.keyChecks);
  const byId = new Map(checks.map((check) => [JSON.stringify([check.statement.text, check.statement.values]), check]));
  return Promise.all(
    [...byId].map(async ([id, check]) => ({ ...check, id, tracked: await tracker.track([check.statement.text]) })),
  );
}

/** Fails unless every key is unique in the transaction's snapshot. Without a memory, it runs every check. */
export async function verifyKeys(
  transaction: ReadTransaction,
  checks: readonly TrackedCheck[],
  memory: KeyMemory | undefined,
): Promise<void> {
  const due = memory ? await notKnownToHold(transaction, checks, memory) : checks;
  if (due.length === 0) return;
  const results = await transaction.send(due.map(({ statement }): Request => statement));
  due.forEach((check, index) => {
    const duplicate = results[index]?.[0];
    const { reads } = check.tracked;
    // A stale answer may be allowed, but never an inflated one.
    if (!reads.unrepeatable && reads.maxAgeMs === Infinity) {
      memory?.set(check.id, { label: labelFor(reads, transaction.snapshot, 0), duplicate });
    }
    if (duplicate) throw notUnique(check, duplicate);
  });
}

async function notKnownToHold(
  transaction: ReadTransaction,
  checks: readonly TrackedCheck[],
  memory: KeyMemory,
): Promise<TrackedCheck[]> {
  const remembered = checks.flatMap((check) => {
    const outcome = memory.get(check.id);
    return outcome ? [{ check, ...outcome }] : [];
  });
  if (remembered.length === 0) return [...checks];
  const versions = await transaction.send(remembered.map(({ check }) => request(check.tracked.versionsStatement)));
  const current = remembered.filter(({ check, label }, index) =>
    holdsChanges(label, check.tracked.reads, parseVersions(versions[index]?.[0])),
  );
  for (const { check, duplicate } of current) if (duplicate) throw notUnique(check, duplicate);
  return checks.filter((check) => !current.some((each) => each.check === check));
}

function notUnique({ table, columns }: TrackedCheck, duplicate: TextRow): BaseviewError {
  return new BaseviewError(
    'KEY_NOT_UNIQUE',
    `Table ${table} has more than one row for the same (${columns.join(', ')}), so a join to it would inflate the numbers. Remove the duplicates, or correct the table's key in the model.`,
    { adminDetail: `The duplicate is (${duplicate.map((value) => value ?? 'null').join(', ')}).` },
  );
}
