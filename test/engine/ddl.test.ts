// DDL changes answers with no write to show for it. Each case asks at once, before any poll could have noticed.
import { describe, expect, test } from '@jest/globals';
import { ADMIN } from '../../src/access/caller.ts';
import { createRollupKeeper } from '../../src/rollups/keeper.ts';
import { sql } from '../../src/sql/tree.ts';
import { createDatabase, eventually, onRealServer, uniqueName } from '../support/index.ts';
import { openEngine, query } from './support.ts';

const db = await createDatabase(`
  create type mood as enum ('glad', 'sad');
  create table regions (code text constraint one_code unique, name text);
  create table rates (factor int);
  create table orders (id int primary key, code text, mood mood, amount int);
  create table wide as select id, repeat('x', 200) as body from generate_series(1, 40000) id;
  insert into regions values ('EU', 'Europe');
  insert into rates values (2);
  insert into orders values (1, 'EU', 'glad', 10), (2, 'EU', 'sad', 900);
  create function inner_rate() returns int immutable language sql as 'select 2';
  create function outer_rate(n int) returns int immutable language plpgsql as 'begin return n * Inner_Rate (); end';
  create function looked_up(n int) returns int immutable language sql as 'select n * factor from rates';
  create function step(a bigint, b int) returns bigint immutable language sql as 'select a + b';
  create aggregate added(int) (sfunc = step, stype = bigint, initcond = 0);
  create function scaled(a int, b int) returns int immutable language sql as 'select a * b';
  create operator *** (leftarg = int, rightarg = int, function = scaled);
  create function weight(m mood) returns int immutable language sql as 'select 1';
  create cast (mood as int) with function weight(mood);
  create function widened(n bigint) returns int immutable language sql as 'select 1';
  create function by_text() returns int immutable language plpgsql as
    'declare n int; begin execute ''select factor from ra'' || ''tes'' into n; return n; end';`);

const MEASURES = ['total', 'nested', 'looked_up', 'aggregated', 'operated', 'converted', 'overloaded'];
const TABLES = `
tables:
  regions: { from: public.regions, track_changes: true }
  rates: { from: public.rates, track_changes: true }
  orders:
    from: public.orders
    track_changes: true
    joins: { regions: { by: code, to: code } }
    measures:
      total: sum(amount)
      nested: sum(outer_rate(amount))
      looked_up: sum(looked_up(amount))
      aggregated: added(amount)
      operated: sum(amount *** 3)
      converted: sum(mood::int)
      overloaded: sum(widened(amount))
      by_text: sum(amount * by_text())
  wide: { from: public.wide }
views:
  wide: { base: wide, fields: { id: wide.id, body: wide.body } }
  sales:
    base: orders
    fields: { region: regions.name, mood: orders.mood, by_text: orders.by_text, ${MEASURES.map((name) => `${name}: orders.${name}`).join(', ')} }`;
const ROLLUP = `
settings: { cache_megabytes: 0 }
rollups: { all: { view: sales, dimensions: [mood, region], measures: [${MEASURES}] } }`;

const cached = await openEngine(db.database, TABLES);
const rolled = await openEngine(db.database, TABLES + ROLLUP);
const keeper = createRollupKeeper(rolled);

/** Has the cache and the rollup each hold the answer. */
async function store(asked) {
  expect((await keeper.refresh()).map(({ error }) => error)).toEqual([undefined]);
  expect((await rolled.ask(asked)).plan.rollup).toBe('all');
  await eventually(async () => expect((await cached.ask(asked)).cached).toBe(true));
}

const replace = (signature, body) => `create or replace function ${signature} immutable language sql as '${body}'`;

test.each([
  ['an enum label', 'total', "alter type mood rename value 'sad' to 'blue'", 'sum(amount)'],
  ['a function that another calls', 'nested', replace('inner_rate() returns int', 'select 5'), 'sum(amount * 5)'],
  ['a table that a function reads', 'looked_up', 'update rates set factor = 7', 'sum(amount * 7)'],
  ["an aggregate's step", 'aggregated', replace('step(a bigint, b int) returns bigint', 'select a + 1'), 'count(*)'],
  ["an operator's function", 'operated', replace('scaled(a int, b int) returns int', 'select b'), 'sum(3)'],
  ["a cast's function", 'converted', replace('weight(m mood) returns int', 'select 4'), 'sum(4)'],
  ['a new overload', 'overloaded', replace('widened(n int) returns int', 'select 6'), 'sum(6)'],
])('the cache and rollups follow %s', async (_, measure, change, truth) => {
  const asked = query('sales', ['mood', 'region', measure]);
  await store(asked);
  await db.run(change);
  const right = await db.rows(`select mood, 'Europe', ${truth} from orders group by 1`);
  for (const { rows } of [cached, rolled]) expect((await rows(asked)).sort()).toEqual(right.sort());
});

test('an answer is not reused if a function puts its SQL together as text', async () => {
  for (const factor of [7, 8, 7]) {
    await db.run(`update rates set factor = ${factor}`);
    expect(await cached.rows(query('sales', ['by_text']))).toEqual([[`${910 * factor}`]]);
  }
});

test('a write is seen though its table had another name at the time', async () => {
  const asked = query('sales', ['total']);
  await store(asked);
  await db.run(
    'alter table orders rename to away; update away set amount = amount + 1; alter table away rename to orders',
  );
  for (const { rows } of [cached, rolled]) expect(await rows(asked)).toEqual([['912']]);
});

test('a dropped unique constraint proves nothing, on any path', async () => {
  const asked = query('sales', ['region', 'total']);
  const admin = { caller: ADMIN };
  const composition = { queries: [asked], compose: ([inner]) => sql`select * from (${inner}) q` };
  const paths = [
    () => cached.ask(asked),
    () => rolled.ask(asked),
    // It has run before with another operand, and so quickly that it is not probed first.
    () => cached.ask(query('sales', ['region', 'total'], { where: { region: { ne: uniqueName('r') } } })),
    () => cached.engine.runComposed(composition, admin),
    async () => {
      for await (const _ of (await cached.engine.stream(asked, admin)).batches);
    },
  ];
  for (const path of paths) {
    await store(asked);
    await path();
    await db.run("alter table regions drop constraint one_code; insert into regions values ('EU', 'Europe')");
    await expect(path()).rejects.toMatchObject({ code: 'KEY_NOT_UNIQUE' });
    expect((await keeper.refresh())[0].error).toContain('more than one row');
    await db.run(
      "delete from regions; insert into regions values ('EU', 'Europe'); alter table regions add constraint one_code unique (code)",
    );
  }
});

describe("the application's writes succeed, and are seen afterwards, while", () => {
  test.each([
    [
      "Baseview's schema has another name",
      'alter schema baseview rename to moved',
      'alter schema moved rename to baseview',
    ],
    [
      'the log has another name',
      'alter table baseview.change_log rename to moved',
      'alter table baseview.moved rename to change_log',
    ],
    [
      'the log lacks a column',
      'alter table baseview.change_log rename changed to moved',
      'alter table baseview.change_log rename moved to changed',
    ],
  ])('%s', async (_, breakIt, mendIt) => {
    const asked = query('sales', ['total']);
    await store(asked);
    await db.run(breakIt);
    await db.run('update orders set amount = amount + 1').finally(() => db.run(mendIt));
    for (const { rows } of [cached, rolled])
      expect(await rows(asked)).toEqual(await db.rows('select sum(amount) from orders'));
  });
});

test('an export that nobody reads holds no lock, and still gives every row of its snapshot', async () => {
  const { batches } = await cached.engine.stream(query('wide', ['id', 'body']), { caller: ADMIN });
  await db.run("do $$ begin set local lock_timeout = '10s'; alter table wide add note text; delete from wide; end $$");
  const ids = [];
  for await (const batch of batches) for (const [id] of batch) ids.push(Number(id));
  expect(ids).toEqual(Array.from({ length: 40000 }, (_, index) => index + 1));
});

onRealServer.test('a refresh that waits behind a lock is stopped by its timeout', async () => {
  const impatient = createRollupKeeper(
    await openEngine(db.database, TABLES + ROLLUP.replace('view:', 'timeout: 1 second, view:')),
  );
  await impatient.refresh();
  const [[storage]] = await db.rows('select storage from baseview.rollup_states order by refreshed_at desc');
  await db.sql.begin(async (holder) => {
    await holder.unsafe(`lock baseview.${storage} in exclusive mode`);
    expect((await impatient.refresh({ fullRefresh: true }))[0].error).toMatch(/no progress for 1 s.*"timeout"/);
  });
});

onRealServer.test("a role's time limit does not stop a rollup's refresh", async () => {
  await db.run(`create or replace function inner_rate() returns int immutable language plpgsql as
    'begin if current_setting(''statement_timeout'') = ''2min'' then raise ''limited''; end if; return 2; end'`);
  const connections = await Promise.all(Array.from({ length: db.sql.options.max }, () => db.sql.reserve()));
  for (const connection of connections)
    await connection`set statement_timeout = '2min'`.finally(() => connection.release());
  expect(await keeper.refresh({ fullRefresh: true })).toMatchObject([{ mode: 'full' }]);
});

test('the application can replace an enum and drop a domain that a tracked table and its rollup use', async () => {
  await db.run(`
    create type size as enum ('small', 'large', 'odd');
    create domain weight as int check (value > 0);
    create table parcels (id int primary key, day date, size size, weight weight);
    insert into parcels values (1, '2024-01-01', 'large', 5), (2, '2024-01-01', 'small', 1), (3, '2024-01-02', 'small', 2)`);
  const server = await openEngine(
    db.database,
    `
settings: { track_changes: true, cache_megabytes: 0 }
tables:
  parcels:
    from: public.parcels
    measures: { largest: max(size), heaviest: max(weight), usual: mode() within group (order by weight) }
views:
  parcels:
    base: parcels
    fields: { ${['day', 'size', 'weight', 'largest', 'heaviest', 'usual'].map((name) => `${name}: parcels.${name}`).join(', ')} }
rollups:
  sizes: { view: parcels, dimensions: [size, weight], time: { field: day, grain: day }, measures: [largest, heaviest, usual] }`,
  );
  const own = createRollupKeeper(server);
  async function expectRolledUp() {
    for (const [fields, expected] of [
      [['size', 'heaviest'], 'select size, max(weight) from parcels group by 1 order by 1'],
      [['largest'], 'select max(size) from parcels'],
    ] as const) {
      const { plan, rows } = await server.ask(query('parcels', fields));
      expect([plan.rollup, rows.map((row) => [...row])]).toEqual(['sizes', await db.rows(expected)]);
    }
  }
  await own.refresh();
  await expectRolledUp();
  await db.run("insert into parcels values (4, '2024-01-02', 'large', 9)");
  await expectRolledUp();

  await db.run(`
    create type new_size as enum ('large', 'small');
    alter table parcels alter size type new_size using size::text::new_size, alter weight type int;
    drop type size; drop domain weight; alter type new_size rename to size;
    insert into parcels values (5, '2024-01-03', 'small', 3)`);
  await server.models.refresh();
  await own.refresh();
  await expectRolledUp();
});
