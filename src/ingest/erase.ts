import { badQuery } from '../query/errors.ts';
import { quoteLiteral, quoteName } from '../sql/print.ts';
import { text } from '../sql/tree.ts';
import { deleteRows } from '../tables/upsert.ts';
import { savepoint, type Writer } from '../tables/writer.ts';
import { parseEvent, type StoredEvent } from './apply/apply.ts';
import { readEvents } from './apply/drain.ts';
import { pickColumns, recordsJson, recordType } from './apply/records.ts';
import { lockTarget, rootTable, type Target } from './apply/target.ts';
import { deleteItems } from './apply/write.ts';
import { type Cells, keysOf } from './flatten/flatten.ts';
import { PathMap } from './flatten/path-map.ts';
import { FIRST_SEQ, isOutage, lockKey, run, stateTables } from './state.ts';

/**
 * Erases every raw event that has a row with this key, and the key's row, lists and tombstone. Event ids stay, so a
 * redelivery does not bring the key back; so do the rows that those events gave to other keys and tables. History and
 * snapshots are the caller's to erase, in the same transaction. Gives the number of events erased.
 */
export async function eraseKey(writer: Writer, table: string, key: readonly string[]): Promise<number> {
  const { tx, database } = writer;
  const { events, targets, setAside, tombstones } = stateTables(database);
  await run(tx, `select pg_advisory_xact_lock(${lockKey(database, 'bodies')})`);
  const [rebuilding] = await run<{ table: string }>(tx, `select table_name as "table" from ${targets} where staged`);
  if (rebuilding) throw badQuery(`"${rebuilding.table}" is being rebuilt from raw events. Try again when it is done.`);
  const target = await lockTarget(writer, { table, staged: false });
  if (target?.definition.key.length !== key.length || !key.length) {
    throw badQuery(
      `"${table}" is not a webhook table whose key has ${key.length} column${key.length === 1 ? '' : 's'}.`,
    );
  }
  const root = rootTable(target);
  if (!root.key.length) return 0;
  const columns = pickColumns(root.columns, root.key);
  const isKey = root.key.map((part, index) => `${quoteName(part)} = ${quoteLiteral(key[index] ?? '')}`).join(' and ');

  const erased: string[] = [];
  for (let batch = await readEvents(writer, target, String(FIRST_SEQ)); batch.length; ) {
    erased.push(...(await eventsWithKey(writer, target, batch, isKey)));
    batch = await readEvents(writer, target, batch.at(-1)?.seq ?? '');
  }
  await run(tx, `update ${events} set body = null where seq = any ($1::bigint[])`, [erased]);
  await run(tx, `delete from ${setAside} where seq = any ($1::bigint[])`, [erased]);

  const stored = quoteName(database.schemas.data, root.relation);
  const rows = await tx.unsafe<{ id: string }[]>(
    `select _row_id::text as id from ${stored} where ${isKey} and _row_id is not null`,
  );
  await deleteItems(
    writer,
    target,
    rows.map(({ id }) => id),
  );
  await deleteRows(writer, { name: root.relation, key: root.key }, text(isKey));
  await tx.unsafe(
    `delete from ${tombstones} t where target = ${target.id}
     and exists (select from json_to_record(t.cells) as record (${recordType(columns)}) where ${isKey})`,
  );
  return erased.length;
}

/** Postgres does the comparing, since one key can be spelled in several ways. */
async function eventsWithKey(writer: Writer, target: Target, events: StoredEvent[], isKey: string): Promise<string[]> {
  const root = rootTable(target);
  const columns = new Map(pickColumns(root.columns, root.key)).set('_seq', 'text');
  const map = new PathMap(target.layout);
  const keys = events.flatMap((event): Cells[] =>
    keysOf(parseEvent(event), map, target.definition).map((cells) => cells.set('_seq', `"${event.seq}"`)),
  );
  const query = `select distinct _seq from json_to_recordset($1::json) as record (${recordType(columns)}) where ${isKey}`;

  async function among(rows: Cells[]): Promise<string[]> {
    try {
      const found = await savepoint(writer, ({ tx }) => tx.unsafe<{ _seq: string }[]>(query, [recordsJson(rows)]));
      return found.map(({ _seq }) => _seq);
    } catch (error) {
      // An event that was set aside may have a key that does not fit its column, and so is not this key.
      if (isOutage(error) || !rows.length) throw error;
      const half = Math.ceil(rows.length / 2);
      return rows.length === 1 ? [] : [...(await among(rows.slice(0, half))), ...(await among(rows.slice(half)))];
    }
  }
  return among(keys);
}
