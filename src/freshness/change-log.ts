// The change log has a row for each transaction that changed a table that Baseview fills or tracks.
import type { ISql } from 'postgres';
import type { Database } from '../db/database.ts';
import { firstValue, prepared, run } from '../db/send.ts';
import { stateNames } from '../db/state/tables.ts';
import { quoteName } from '../sql/print.ts';
import { HAND_WRITE_TRIGGER } from './structure.ts';

export interface Relation {
  readonly schema: string;
  readonly name: string;
}

/** How the log names a relation. */
export function relationKey({ schema, name }: Relation): string {
  return quoteName(schema, name);
}

/**
 * Call in the transaction that changes the rows or columns of a table that Baseview fills, or drops it. It also gives a
 * new table the trigger that logs everybody else's writes.
 */
export async function recordChange(
  tx: ISql,
  database: Pick<Database, 'schemas' | 'citus'>,
  relationName: string,
): Promise<void> {
  const key = relationKey({ schema: database.schemas.data, name: relationName });
  const text = `insert into ${stateNames(database).changeLog} (relation, xid) values ($1, pg_current_xact_id())
    returning (select ${LACKS_HAND_WRITE_TRIGGER} from pg_class c where c.oid = to_regclass(relation))`;
  const lacksTrigger = (await firstValue(tx, prepared(text, [key]))) === 't';
  if (lacksTrigger && !database.citus) await run(tx, handWriteTrigger(database.schemas.state, key).join(';'));
}

/** SQL over `pg_class c`. */
export const LACKS_HAND_WRITE_TRIGGER = `c.relkind = 'r' and pg_has_role(c.relowner, 'usage') and not exists (
  select from pg_trigger t where t.tgrelid = c.oid and t.tgname = '${HAND_WRITE_TRIGGER}' and t.tgenabled = 'A')`;

/** Baseview's own transactions set `baseview.logs_changes`, since they log only the statements that did change rows. */
export function handWriteTrigger(stateSchema: string, table: string): string[] {
  return [
    `create or replace trigger ${HAND_WRITE_TRIGGER} after insert or update or delete or truncate on ${table}
     for each statement when (current_setting('baseview.logs_changes', true) is distinct from 'on')
     execute function ${quoteName(stateSchema, 'log_write_by_hand')}()`,
    `alter table ${table} enable always trigger ${HAND_WRITE_TRIGGER}`,
  ];
}

/** SQL for the newest transaction that changed a relation, given SQL for its key; null if none has. */
export function newestChangeSql(stateSchema: string, key: string): string {
  return `greatest(
    (select l.xid from ${quoteName(stateSchema, 'change_log')} l where l.relation = ${key} order by l.xid desc limit 1),
    (select h.xid from ${quoteName(stateSchema, 'change_horizons')} h where h.relation = ${key}))`;
}

/** SQL to follow FROM, for the log's rows that the snapshot does not see. A long transaction does not widen the search. */
export function unseenSql(stateSchema: string, key: string, snapshot: string): string {
  const rows = `select changed, row_count, by_trigger from ${quoteName(stateSchema, 'change_log')} where relation = ${key}`;
  return `(${rows} and xid >= pg_snapshot_xmax(${snapshot})
    union all ${rows} and xid = any(array(select pg_snapshot_xip(${snapshot})))) l`;
}

/** SQL to follow FROM, which gives a row if a change that the snapshot does not see may have been pruned. */
export function prunedSql(stateSchema: string, key: string, snapshot: string): string {
  return `${quoteName(stateSchema, 'change_horizons')} h where h.relation = ${key}
    and (h.xid >= pg_snapshot_xmax(${snapshot}) or exists (select from pg_snapshot_xip(${snapshot}) running
      where running <= h.xid and pg_visible_in_snapshot(running, pg_current_snapshot())))`;
}
