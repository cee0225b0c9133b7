// The tables in which rollups keep their rows.
import { eq } from 'drizzle-orm';
import { listTables, readTable } from '../db/catalog/tables.ts';
import type { Database } from '../db/database.ts';
import { LOCKS, takeLock } from '../db/locks.ts';
import { ormOn } from '../db/orm.ts';
import { type Connection, describeStatement, run } from '../db/send.ts';
import { stateOf } from '../db/state/tables.ts';
import { NO_TIME_LIMITS } from '../db/time-limits.ts';
import { COLUMNS, type RollupPart } from '../plan/rollup/part.ts';
import { quoteName } from '../sql/print.ts';
import { timeoutOf } from './timeout.ts';

const STORAGE_NAME = /^rollup_.*_[0-9a-f]{12}$/;

export async function createStorage(database: Database, part: RollupPart): Promise<void> {
  const { rollupStates } = stateOf(database);
  const storage = quoteName(database.schemas.state, part.storage);
  if (await readTable(database.sql, storage)) return;
  await database.sql.begin('isolation level read committed', async (tx) => {
    await run(tx, `select ${NO_TIME_LIMITS}; set local statement_timeout = ${timeoutOf(part)}`);
    await takeLock(tx, LOCKS.rollupStorage(database, part.storage));
    if (await readTable(tx, storage)) return;
    await ormOn(tx).delete(rollupStates).where(eq(rollupStates.storage, part.storage));
    await run(tx, `create table ${storage} as ${part.statement} with no data`);
    await replaceDomains(tx, storage);
    // Under a publication FOR ALL TABLES, Postgres refuses to delete from a table that has no replica identity.
    await run(tx, `alter table ${storage} replica identity full`);
    if (part.time) await run(tx, `create index on ${storage} (${quoteName(COLUMNS.period)})`);
  });
}

/** An aggregate such as `mode` gives the domain of its input, which the application could then not drop. */
async function replaceDomains(tx: Connection, storage: string): Promise<void> {
  const { columns } = await describeStatement(tx, `table ${storage}`);
  // Postgres describes a column by the type under its domain.
  const changes = await run(tx, {
    text: `select format('alter %I type %s', attname, format_type(($2::oid[])[attnum], -1)) from pg_attribute
      where attrelid = $1::regclass and attnum > 0 and atttypid <> ($2::oid[])[attnum]`,
    values: [storage, `{${columns.map(({ type }) => type)}}`],
  });
  if (changes.length > 0) await run(tx, `alter table ${storage} ${changes.join(', ')}`);
}

/** A table that has never been filled has no `rollup`. */
export async function listStorage(database: Database): Promise<{ storage: string; rollup: string | undefined }[]> {
  const states = await database.orm.select().from(stateOf(database).rollupStates);
  const tables = await listTables(database.sql, database.schemas.state);
  return tables
    .filter(({ name }) => STORAGE_NAME.test(name))
    .map(({ name }) => ({ storage: name, rollup: states.find(({ storage }) => storage === name)?.rollup }));
}

export async function dropStorage(database: Database, storage: string): Promise<void> {
  const { rollupStates } = stateOf(database);
  await database.sql.begin(async (tx) => {
    await run(tx, `set local lock_timeout = '5s'; drop table if exists ${quoteName(database.schemas.state, storage)}`);
    await ormOn(tx).delete(rollupStates).where(eq(rollupStates.storage, storage));
  });
}
