import { and, eq, sql as raw } from 'drizzle-orm';
import type { TransactionSql } from 'postgres';
import { snapshotSettings } from '../db/citus.ts';
import type { Database } from '../db/database.ts';
import { LOCKS, takeLock } from '../db/locks.ts';
import { ormOn } from '../db/orm.ts';
import { firstValue, prepared, run } from '../db/send.ts';
import { stateOf } from '../db/state/tables.ts';
import { NO_TIME_LIMITS } from '../db/time-limits.ts';
import { notUnique } from '../engine/cache/key-checks.ts';
import { evaluationSettings, localSettingsSql } from '../engine/transaction.ts';
import { STARTED_AT_SQL } from '../freshness/catalog.ts';
import { relationKey } from '../freshness/change-log.ts';
import { hasLatePartition } from '../freshness/changed-rows.ts';
import { detectedBy } from '../freshness/reads.ts';
import {
  dirtyPeriods,
  type PartState,
  partState,
  statesStatement,
  structureHolds,
  type WatchedPart,
} from '../freshness/rollup-state.ts';
import { WRITE_COUNTS_LAG_MS, writeCountsSql } from '../freshness/structure.ts';
import { contentsOf, inPeriods } from '../plan/rollup/contents.ts';
import { COLUMNS, type Periods, type RollupPart } from '../plan/rollup/part.ts';
import { certain } from '../query/collections.ts';
import { quoteName } from '../sql/print.ts';
import { name, sql, TRUE } from '../sql/tree.ts';
import type { RefreshOutcome } from './result.ts';
import { createStorage } from './storage.ts';
import { timeoutOf } from './timeout.ts';

const MOST_DIRTY_PERIODS = 400;
const ALTERED = 'A table under it was altered meanwhile.';

/** A rollup over tables with `max_staleness` is rebuilt at half that age, so that it is never too old to serve. */
export function refreshNeeded({ reads }: WatchedPart, state: PartState): RefreshOutcome['mode'] {
  if (state.outdated !== undefined || state.ageMs > reads.maxAgeMs / 2) return 'full';
  return state.pending.length > 0 ? 'incremental' : 'unchanged';
}

/** The rows and the snapshot that they are from commit together, so a reader sees the old pair or the new. */
export async function refreshPart(
  database: Database,
  watched: WatchedPart,
  full: boolean,
  signal: AbortSignal,
): Promise<RefreshOutcome> {
  const { part, reads } = watched;
  const { rollupStates } = stateOf(database);
  await createStorage(database, part);
  // The counts come first, so that every write which the snapshot misses raises them later.
  const aging = detectedBy(reads, 'age').map(({ oid }) => oid);
  const writeCounts =
    aging.length > 0
      ? await firstValue(database.sql, `select ${STARTED_AT_SQL} || ${writeCountsSql(aging)}`)
      : undefined;
  let stopWatching: (() => void) | undefined;
  const refreshing = database.sql.begin('isolation level repeatable read', async (tx): Promise<RefreshOutcome> => {
    stopWatching = database.backend.watchTransaction(tx, await openRefresh(tx, database, watched));
    const rows = await run(tx, prepared(statesStatement([watched], reads, database.schemas)));
    if (!structureHolds(rows, reads)) throw new Error(ALTERED);
    let state = partState(watched, rows);
    if (!full && writeCounts && (await renewIfUnwritten(tx, database, watched, state, writeCounts)))
      state = { ...state, outdated: undefined, ageMs: WRITE_COUNTS_LAG_MS };
    const mode = full ? 'full' : refreshNeeded(watched, state);
    if (mode === 'unchanged') return { mode, rows: state.rowCount };

    const found =
      mode === 'full' ? [] : await Promise.all(state.pending.map((statement) => run(tx, prepared(statement))));
    const periods = mode === 'full' ? undefined : dirtyPeriods(found, MOST_DIRTY_PERIODS);
    const { added, removed } = await replaceRows(tx, database.schemas.state, part, periods, signal);
    if (await hasLatePartition(tx, reads)) throw new Error(ALTERED);
    const snapshot = raw`pg_current_snapshot()::text`;
    const refreshed = {
      relations: detectedBy(reads, 'log').map(relationKey),
      snapshot,
      structure: reads.structure,
      rowCount: periods ? state.rowCount + added - removed : added,
    };
    const dated = { ...refreshed, refreshedAt: raw`now()`, rebuildSnapshot: snapshot, writeCounts };
    // The periods that were left alone are as old as they were.
    const keepsAge = periods !== undefined && reads.maxAgeMs < Infinity;
    await ormOn(tx)
      .insert(rollupStates)
      .values({ storage: part.storage, rollup: part.rollup, ...dated })
      .onConflictDoUpdate({ target: rollupStates.storage, set: keepsAge ? refreshed : dated });
    if (!periods) await run(tx, `analyze ${quoteName(database.schemas.state, part.storage)}`);
    return { mode: periods ? 'incremental' : 'full', rows: refreshed.rowCount };
  });
  return refreshing.finally(() => stopWatching?.());
}

/** Takes the locks and then the snapshot, and gives the id of the session's process. */
async function openRefresh(tx: TransactionSql, database: Database, watched: WatchedPart): Promise<string> {
  const { part, reads } = watched;
  const limit = String(timeoutOf(part));
  const settings = { ...evaluationSettings(part.newContext().generation.model.settings), statement_timeout: limit };
  await run(tx, (database.citus ? snapshotSettings(settings) : [`set local statement_timeout = ${limit}`]).join('; '));
  // Neither lock takes a snapshot. The first makes other refreshes wait, and lets readers through.
  await run(
    tx,
    `lock ${quoteName(database.schemas.state, part.storage)} in share update exclusive mode; ${reads.lock ?? ''}`,
  );
  // A first refresh has no state yet that would tell pruning what it needs of the log.
  await takeLock(tx, LOCKS.changeLogPruning(database), 'shared');
  return certain(
    await firstValue(tx, `select pg_backend_pid(), ${NO_TIME_LIMITS}, ${localSettingsSql(settings)}`),
    'a pid',
  );
}

/**
 * Spares an aging rollup its rebuild if Postgres has counted no write to its tables since the last one. The counts can be
 * late, so the rollup becomes only as young as they are sure to be. That is of no use under a minute of `max_staleness`.
 */
async function renewIfUnwritten(
  tx: TransactionSql,
  database: Database,
  { part, reads }: WatchedPart,
  state: PartState,
  writeCounts: string,
): Promise<boolean> {
  const isAging = state.outdated ? state.isTooOld : state.ageMs > reads.maxAgeMs / 2;
  if (!isAging || reads.agesWithoutWrites || reads.maxAgeMs < 4 * WRITE_COUNTS_LAG_MS) return false;
  const { rollupStates } = stateOf(database);
  const renewed = await ormOn(tx)
    .update(rollupStates)
    .set({ refreshedAt: raw`now() - make_interval(secs => ${WRITE_COUNTS_LAG_MS / 1000})` })
    .where(and(eq(rollupStates.storage, part.storage), eq(rollupStates.writeCounts, writeCounts)));
  return renewed.count > 0;
}

/** It deletes instead of truncating, because a reader with an older snapshot would find a truncated table empty. */
async function replaceRows(
  tx: TransactionSql,
  schema: string,
  part: RollupPart,
  periods: Periods | undefined,
  signal: AbortSignal,
): Promise<{ added: number; removed: number }> {
  const context = part.newContext();
  const contents = contentsOf(part, context, periods);
  for (const check of context.keyChecks.values()) {
    const [duplicate] = check ? await run(tx, check.statement).signal(signal) : [];
    if (check && duplicate) throw notUnique(check, duplicate);
  }
  const storage = name(schema, part.storage);
  const dirty = periods && part.time ? inPeriods(name(COLUMNS.period), periods, part.time, context) : TRUE;
  const removed = await run(tx, sql`delete from ${storage} where ${dirty}`).signal(signal);
  const added = await run(tx, sql`insert into ${storage} (${contents})`).signal(signal);
  return { added: added.count, removed: removed.count };
}
