import { expect, test } from '@jest/globals';
import { run } from '../../src/db/send.ts';
import { recordChange } from '../../src/freshness/change-log.ts';
import { changedRowsSql, forgetChangedRows, readChanges } from '../../src/freshness/changed-rows.ts';
import { pruneChanges } from '../../src/freshness/prune.ts';
import { createReadsFinder } from '../../src/freshness/reads.ts';
import type { Stamp } from '../../src/freshness/stamp.ts';
import { createRollupKeeper } from '../../src/rollups/keeper.ts';
import { logChangedRows } from '../../src/rollups/tracking.ts';
import { createDatabase, onRealServer } from '../support/index.ts';
import { openEngine } from './support.ts';

const db = await createDatabase(`
  create table products (id int primary key, sku text unique, name text);
  create table items (day date, "line's" int, sku text, primary key (day, "line's"));
  create table readings (level float8 primary key);
  create table far (id int);
  create table bulk (id int primary key);
  create table spread (id int) partition by list (id);
  insert into products values (1, 'a', 'Apple'), (2, 'b', 'Bean');
  create foreign data wrapper nothing; create server nowhere foreign data wrapper nothing;
  create table baseview_data.made (id int primary key)`);
const { database } = db;
const server = await openEngine(
  database,
  `
settings: { track_changes: true }
tables:
  products: { from: public.products }
  items: { from: public.items, joins: { products: { by: sku, to: sku } } }
  readings: { from: public.readings }
  bulk: { from: public.bulk }
  spread: { from: public.spread }
  made: { sql: select 1 as id, materialize: table, key: id }`,
);
const keeper = createRollupKeeper(server);
await keeper.refresh();

/** Takes a stamp of a table. Each call of the result gives what has changed since the one before. */
async function follow(table, types = {}, schema = 'public') {
  const key = `"${schema}"."${table}"`;
  const reads = await createReadsFinder(database, db.sql).find([`select from ${key}`]);
  let since: Stamp | undefined;
  const next = () =>
    db.sql.begin('isolation level repeatable read', async (tx) => {
      const then = since;
      const { stamp, outdated, changed } = await readChanges(tx, database, reads, then);
      since = stamp;
      if (outdated) return 'outdated';
      if (!changed.has(key)) return [];
      if (changed.get(key).columns.length === 0) return 'any row';
      const rows = await run(tx, changedRowsSql('baseview', key, new Map(Object.entries(types)), then));
      return rows.map((row) => row.join()).sort();
    });
  expect(await next()).toBe('outdated');
  return next;
}

test('gives the old and new keys and join columns of the rows that changed', async () => {
  const changes = await follow('products', { id: 'integer', sku: 'text' });
  await db.run(`update products set sku = 'c "d"' where id = 1; insert into products values (3, null, 'Corn')`);
  expect(await changes()).toEqual(['1,a', '1,c "d"', '3,']);
  await db.run('delete from products where id = 2; update products set name = null where false');
  await pruneChanges(database);
  expect(await changes()).toEqual(['2,b']);
  await db.run('delete from products where false');
  expect(await changes()).toEqual([]);
  await db.run('alter table products add note text');
  expect(await changes()).toBe('outdated');
});

test("a key is logged whatever the writer's settings, or not at all", async () => {
  const [items, readings] = [await follow('items', { day: 'date', "line's": 'integer' }), await follow('readings')];
  await db.sql.begin((tx) =>
    run(
      tx,
      `set local datestyle = 'sql, dmy'; set local extra_float_digits = 0;
       insert into items values ('2024-02-01', 1, 'a'); insert into readings values (0.1::float8 + 0.2)`,
    ),
  );
  expect(await items()).toEqual(['2024-02-01,1']);
  expect(await readings()).toBe('any row');
});

onRealServer.test('a transaction that began first and commits last is not missed', async () => {
  const changes = await follow('bulk', { id: 'integer' });
  await db.sql.begin(async (slow) => {
    await run(slow, 'insert into bulk values (-1)');
    await db.run('insert into bulk values (-2)');
    expect(await changes()).toEqual(['-2']);
  });
  expect(await changes()).toEqual(['-1']);
});

test('any row may have changed after a huge batch, a purge or a day', async () => {
  const changes = await follow('bulk', { id: 'integer' });
  await db.run('insert into bulk select generate_series(1, 100001)');
  expect(await changes()).toBe('any row');

  await db.run('delete from bulk where id = 31337');
  await db.sql.begin((tx) => forgetChangedRows(tx, database, [{ schema: 'public', name: 'bulk' }]));
  expect(await db.rows("select 1 from baseview.change_log where changed::text ~ '31337'")).toEqual([]);
  expect(await changes()).toBe('any row');

  await db.run("delete from bulk where id = 1; update baseview.change_log set logged_at = now() - interval '25 hours'");
  await pruneChanges(database);
  expect(await changes()).toBe('any row');
  await db.run('truncate bulk');
  expect(await changes()).toBe('outdated');
});

test('a table that Baseview fills logs its keys once that is asked for, and goes on doing so', async () => {
  const write = (id) =>
    db.sql.begin(async (tx) => {
      await run(tx, `insert into baseview_data.made values (${id})`);
      await recordChange(tx, database, 'made');
    });
  await write(1);
  const before = await follow('made', { id: 'integer' }, 'baseview_data');
  await write(2);
  expect(await before()).toBe('any row');

  await logChangedRows(await server.models.refresh(), database, [{ schema: 'baseview_data', name: 'made' }]);
  await keeper.prune();
  const after = await follow('made', { id: 'integer' }, 'baseview_data');
  await write(3);
  expect(await after()).toEqual(['3']);
});

onRealServer.test('a tracked table takes writes for a foreign partition as soon as it has one', async () => {
  await db.run(`
    create extension postgres_fdw;
    create server here foreign data wrapper postgres_fdw
      options (host '127.0.0.1', port '${new URL(db.url).port}', dbname '${new URL(db.url).pathname.slice(1)}');
    create user mapping for current_user server here options (password '${new URL(db.url).password}');
    create foreign table spread_1 partition of spread for values in (1) server here options (table_name 'far');
    insert into spread values (1)`);
  expect(await db.rows('table far')).toEqual([['1']]);
});
