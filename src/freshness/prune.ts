import type { Database } from '../db/database.ts';
import { LOCKS, tryLock } from '../db/locks.ts';
import { run } from '../db/send.ts';
import { NO_TIME_LIMITS } from '../db/time-limits.ts';

/** A rollup that has not been refreshed for this long no longer holds the log back. It is then rebuilt in full. */
const KEEP_FOR_ROLLUPS = '1 day';
/**
 * Column copies live in each server's memory and leave no record of what they need. So a relation whose rows are logged
 * keeps its newest entries: for this long, and up to this many rows, beyond which copying it again costs little more.
 */
const KEEP_FOR_COPIES = '1 day';
const KEPT_ROWS = 1_000_000;
/** An entry counts as at least this many rows, for what it takes to store and read it. */
const ROWS_AN_ENTRY = 20;
/** A log with an entry as young as this is taken to be still growing. */
const GROWING = '10 minutes';

/**
 * Deletes the changes that no rollup or column copy needs. The newest deleted transaction of each relation is kept as its
 * horizon, so that an older stamp still shows as out of date. Transaction ids beyond the current snapshot came with a
 * dump from another cluster, and mean nothing here. It says whether the log is growing.
 */
export async function pruneChanges(database: Database): Promise<boolean> {
  const { sql, schemas } = database;
  const log = sql.identifier(schemas.state, 'change_log');
  const horizons = sql.identifier(schemas.state, 'change_horizons');
  const future = sql`pg_snapshot_xmax(pg_current_snapshot())`;
  return sql.begin(async (tx) => {
    if (!(await tryLock(tx, LOCKS.changeLogPruning(database)))) return false;
    await run(tx, `select ${NO_TIME_LIMITS}`);
    await tx`delete from ${horizons} where xid >= ${future}`;
    const [outcome] = await tx<{ isGrowing: boolean }[]>`
      with needed as (
        select relation, min(pg_snapshot_xmin(snapshot::pg_snapshot)) as xid
        from ${sql.identifier(schemas.state, 'rollup_states')}, unnest(relations) relation
        where refreshed_at > now() - ${KEEP_FOR_ROLLUPS}::interval group by 1
        union all
        select relation, min(xid) from (
          select relation, xid, changed is not null as has_rows,
            sum(greatest(row_count, ${ROWS_AN_ENTRY}::int)) over (partition by relation order by xid desc) as newer_rows
          from ${log} where xid < ${future} and logged_at > now() - ${KEEP_FOR_COPIES}::interval
        ) recent where newer_rows <= ${KEPT_ROWS}::int group by 1 having bool_or(has_rows)
      ), pruned as (
        delete from ${log} l
        where l.xid >= ${future} or not exists (select from needed n where n.relation = l.relation and n.xid <= l.xid)
        returning relation, xid
      ), moved as (
        insert into ${horizons} as h (relation, xid)
        select relation, max(xid) from pruned where xid < ${future} group by 1
        on conflict (relation) do update set xid = greatest(h.xid, excluded.xid)
      )
      select exists (select from pruned)
        or exists (select from ${log} where logged_at > now() - ${GROWING}::interval) as "isGrowing"`;
    return outcome?.isGrowing === true;
  });
}
