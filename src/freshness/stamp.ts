// A stamp says which moment of a database's history something was computed from. Cached answers, key checks, rollups,
// materialized tables and incremental loads all keep one, and compare it with the present to learn what has changed.
import type { ISql } from 'postgres';
import { selectRows } from '../db/send.ts';
import type { Stamp } from '../db/state/changes.ts';
import { parameter, type Sql, sql } from '../sql/tree.ts';

export type { Stamp };

/** The stamp of the present, for some relations. */
export interface PresentStamp extends Stamp {
  /** The newest transaction that may have changed any of the relations, or 0 if none has. */
  readonly newestChange: number;
}

/** SQL that tells a cluster from another to which its dump was restored, where transaction ids start again. */
export const CLUSTER_SQL = '(select system_identifier from pg_control_system())';

/**
 * SQL for the timeline, which changes when a backup is recovered or a standby is promoted. Either can undo commits and
 * give their ids out again. The control file may name a new timeline late, but never early.
 */
export const TIMELINE_SQL =
  'greatest((pg_control_checkpoint()).timeline_id, (pg_control_recovery()).min_recovery_end_timeline)';

/**
 * SQL for a text that changes when the server recovers from a crash, which throws its statistics away. The server's
 * process outlives the crash of a session, though that too empties unlogged tables and can undo commits.
 */
export const RECOVERED_AT_SQL = 'extract(epoch from pg_stat_get_bgwriter_stat_reset_time())::text';

/**
 * Transactions of other databases are left out of the snapshot, so that a long one there holds nothing back here. A
 * standby does not list its running transactions, so its oldest is kept. The `txid` functions work on old sources too.
 */
export const STAMP_SQL = `
  select concat(case when pg_is_in_recovery() then txid_snapshot_xmin(s) else coalesce(oldest, txid_snapshot_xmax(s)) end,
    ':', txid_snapshot_xmax(s), ':', running) as snapshot, ${CLUSTER_SQL} || '/' || ${TIMELINE_SQL} as lineage
  from txid_current_snapshot() s, lateral (
    select min(xid) as oldest, string_agg(xid::text, ',' order by xid) as running from txid_snapshot_xip(s) xid
    where not exists (
      select from pg_stat_activity where datname <> current_database() and backend_xid::text::bigint = xid % 4294967296)
  ) here`;

/** Rows carry 32 bits of their transaction's id, and `age` is true for only half of that range. */
const TRUSTED_TRANSACTIONS = 1e9;

/** Works on any Postgres, including a source. Take the stamp before reading the rows that it is to cover. */
export async function currentStamp(connection: ISql): Promise<Stamp> {
  const [stamp] = await selectRows<Stamp>(connection, STAMP_SQL);
  return stamp as Stamp;
}

/** The stamp's snapshot and lineage as one word, which `parseStamp` reads. */
export function stampText({ snapshot, lineage }: Stamp): string {
  return `${snapshot}:${lineage}`;
}

export function parseStamp(text: string): Stamp {
  const end = text.lastIndexOf(':');
  return { snapshot: text.slice(0, end), lineage: text.slice(end + 1) };
}

/** Reads a `pg_snapshot`: all transactions before `xmax` had finished, except those in `running`. */
export function parseSnapshot(text: string): { xmin: number; xmax: number; running: number[] } {
  const [xmin, xmax, running] = text.split(':');
  return { xmin: Number(xmin), xmax: Number(xmax), running: running ? running.split(',').map(Number) : [] };
}

/**
 * Whether what was computed at `then` holds every change that `now` sees. Comparing with the newest change alone would
 * miss a transaction that began first and committed last, so those that were running at `then` count too.
 */
export function isCurrent(then: Stamp, now: PresentStamp): boolean {
  if (then.lineage !== now.lineage || then.structure !== now.structure) return false;
  if (then.writeCounts !== now.writeCounts) return false;
  if (then.snapshot === now.snapshot) return true;
  const [earlier, later] = [parseSnapshot(then.snapshot), parseSnapshot(now.snapshot)];
  const isSeen = (xid: number): boolean => xid > now.newestChange || later.running.includes(xid);
  return now.newestChange < earlier.xmax && earlier.running.every(isSeen);
}

/**
 * A condition for the rows of a table that may have been written since `then`. It finds a row that a slow transaction
 * committed late, which no cursor column can. There is none if `then` is too old or is from another lineage.
 */
export function writtenSince(then: Stamp, now: Stamp): Sql | undefined {
  const [earlier, later] = [parseSnapshot(then.snapshot), parseSnapshot(now.snapshot)];
  const isComparable = then.lineage === now.lineage && later.xmax >= earlier.xmax;
  if (!(isComparable && later.xmax - earlier.xmin < TRUSTED_TRANSACTIONS)) return undefined;
  return sql`age(xmin) <= (select age(${parameter(String(earlier.xmin % 2 ** 32), 'xid')}))`;
}
