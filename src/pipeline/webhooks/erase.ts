import { and, eq, isNotNull, sql } from 'drizzle-orm';
import { LOCKS, takeLock } from '../../db/locks.ts';
import { run } from '../../db/send.ts';
import { historyName } from '../../model/table-kind.ts';
import { badQuery } from '../../query/errors.ts';
import { quoteLiteral, quoteName } from '../../sql/print.ts';
import { text } from '../../sql/tree.ts';
import { structureOf } from '../../tables/structure.ts';
import { deleteRows } from '../../tables/upsert.ts';
import { savepoint, type Writer } from '../../tables/writer.ts';
import { parseEvent, type StoredEvent } from './apply/apply.ts';
import { readEvents } from './apply/batches.ts';
import { deleteListVersions } from './apply/list-history.ts';
import { pickColumns, recordsJson, recordType } from './apply/records.ts';
import { listHistories, lockTarget, rootTable, type WebhookTarget } from './apply/target.ts';
import { deleteItems } from './apply/write.ts';
import { eraseFromKeyless, eventsOf } from './erase-keyless.ts';
import { isolateRefused } from './failures.ts';
import { keysOf } from './flatten/flatten.ts';
import { PathMap } from './flatten/path-map.ts';
import { FIRST_SEQ, stateIn } from './state.ts';

/** What a table with no key is purged by. */
export const EVENT_ID = '_event_id';

export interface Erased {
  readonly events: number;
  /** The rows erased from each of the webhook's tables that have no key. */
  readonly keyless: ReadonlyMap<string, number>;
}

/**
 * Erases every raw event that has a row with this key, the key's row, lists and tombstone, and what keyless tables
 * repeat of them. A table with no key goes by event id. Event ids stay, so a redelivery does not bring the key back; so
 * do the rows that those events gave to other keys. The key's history and snapshots are the caller's to erase
 * afterwards, in the same transaction.
 */
export async function eraseKey(writer: Writer, table: string, key: readonly string[]): Promise<Erased> {
  const { orm, webhookEvents: events, webhookTargets: targets, webhookSetAside: setAside } = stateIn(writer);
  await takeLock(writer, LOCKS.webhookBodies(writer.database));
  const [rebuilding] = await orm.select({ table: targets.tableName }).from(targets).where(eq(targets.staged, true));
  if (rebuilding) throw badQuery(`"${rebuilding.table}" is being rebuilt from raw events. Try again when it is done.`);
  const target = await lockTarget(writer, { table, staged: false });
  if (!target || (target.definition.key.length || 1) !== key.length) {
    throw badQuery(
      `"${table}" is not a webhook table whose key has ${key.length} column${key.length === 1 ? '' : 's'}.`,
    );
  }
  if (!rootTable(target).key.length) return { events: 0, keyless: new Map() };
  const isKey = keyOf(target)
    .map((part, index) => `${quoteName(part)} = ${quoteLiteral(key[index] ?? '')}`)
    .join(' and ');

  // An event whose body has expired can be found only through the rows that it gave.
  const stored = await storedRowIds(writer, table, isKey);
  const rowIds = [...stored, ...(await storedRowIds(writer, historyName(table), isKey))];
  for (let batch = await readEvents(writer, target, String(FIRST_SEQ)); batch.length; ) {
    for (const id of await rowsWithKey(writer, target, batch, isKey)) rowIds.push(id);
    batch = await readEvents(writer, target, batch.at(-1)?.seq ?? '');
  }
  const isErased = sql`seq = any (${`{${eventsOf(rowIds)}}`}::bigint[])`;
  const erased = await orm
    .update(events)
    .set({ body: null })
    .where(and(isErased, isNotNull(events.body)));
  await orm.update(events).set({ bodyDigest: null }).where(isErased);
  await orm.delete(setAside).where(isErased);
  if (target.definition.key.length) await eraseRow(writer, target, stored, isKey);
  return { events: erased.count, keyless: await eraseFromKeyless(writer, target, rowIds) };
}

const keyOf = ({ definition: { key } }: WebhookTarget): readonly string[] => (key.length ? key : [EVENT_ID]);

async function storedRowIds(writer: Writer, relation: string, isKey: string): Promise<string[]> {
  if (!(await structureOf(writer, relation))?.columns.some(({ name }) => name === '_row_id')) return [];
  const stored = quoteName(writer.database.schemas.data, relation);
  return (await run(writer, `select _row_id from ${stored} where ${isKey} and _row_id is not null`)).map(String);
}

async function eraseRow(
  writer: Writer,
  target: WebhookTarget,
  rowIds: readonly string[],
  isKey: string,
): Promise<void> {
  const { relation, key, columns } = rootTable(target);
  await deleteItems(writer, target, rowIds);
  for (const history of listHistories(target)) {
    if (await structureOf(writer, history.relation))
      await deleteListVersions(writer, target, history.relation, text(isKey));
  }
  await deleteRows(writer, { name: relation, key }, text(isKey));
  const { orm, webhookTombstones: tombstones } = stateIn(writer);
  const hasKey = `exists (select from json_to_record(cells) as record (${recordType(pickColumns(columns, key))}) where ${isKey})`;
  await orm.delete(tombstones).where(and(eq(tombstones.target, target.id), sql.raw(hasKey)));
}

/** Postgres does the comparing, since one key can be spelled in several ways. */
async function rowsWithKey(
  writer: Writer,
  target: WebhookTarget,
  events: StoredEvent[],
  isKey: string,
): Promise<string[]> {
  const columns = new Map(pickColumns(rootTable(target).columns, keyOf(target))).set('_row_id', 'bigint');
  const map = new PathMap(target.layout);
  const keys = events.flatMap((event) => keysOf(parseEvent(event), map, target.definition));
  const query = `select _row_id from json_to_recordset($1::json) as record (${recordType(columns)}) where ${isKey}`;
  const found: string[] = [];
  // An event that was set aside may have a key that does not fit its column, and so is not this key.
  await isolateRefused(keys, async (rows) => {
    for (const id of await savepoint(writer, (inner) =>
      run(inner, { text: query, values: [recordsJson(rows, columns)] }),
    ))
      found.push(String(id));
  });
  return found;
}
