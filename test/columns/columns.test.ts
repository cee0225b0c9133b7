import { readFileSync } from 'node:fs';
import pg from 'pg';
import { createProject, eventually, onRealServer, serve } from '../support/index.ts';
import { servePair } from './asking.ts';

const project = await createProject({
  sql: `
    create type mood as enum ('sad', 'fine', 'glad');
    create domain title as text not null;
    create table regions (code text primary key, name title, rank int);
    create table shops (id uuid primary key, region text, name text collate "C", code char(4));
    create table sales (id bigint primary key, shop uuid, price numeric(10, 2), free numeric, weight float8, small real,
      quantity smallint, at timestamptz, mood mood, took interval, note text, paid boolean, huge numeric);
    create table visits (day date, id int, pages int, primary key (day, id)) partition by range (day);
    create table visits_1 partition of visits for values from ('2024-01-01') to ('2025-01-01');
    create view slow as select id, quantity from sales;
    create function shop(n int) returns uuid immutable return md5(n::text)::uuid;
    insert into regions values ('n', 'North', 1), ('s', 'South', 2);
    insert into shops select shop(n), (array['n', 's', 'x', null])[n % 4 + 1], (array['a', 'B', 'c', 'D', 'é'])[n % 5 + 1] || n,
      'c' || n % 3 from generate_series(1, 20) n;
    insert into sales select n * 4000000000, shop(n % 23), (n % 97 - 20) * 1.25, round(n / 7.0, n % 4), n / 4.0, n % 8 / 2.0, n % 5,
      timestamptz '2024-03-29 22:30:00.25+00' + n * interval '37 minutes', (enum_range(null::mood))[n % 4],
      (array['1 day', '24 hours', '90 seconds'])[n % 3 + 1]::interval,
      (array[E'tab\\t', E'line\\n', E'back\\\\N', 'NULL', '"{,}"', '', '100%', null])[n % 8 + 1], nullif(n % 3, 0) = 1, n * 1e22 + 0.5
      from generate_series(1, 3000) n;
    update sales set at = 'infinity' where id = 4000000000;
    insert into visits select date '2024-01-01' + n % 9, n, n % 7 from generate_series(1, 100) n;`,
  files: { 'people.csv': 'id,name\n1,Ada\n2,Secret\n' },
  model: `
    settings: { track_changes: true, column_min_rows: 0, cache_megabytes: 0, time_zone: Europe/Berlin }
    tables:
      regions: { from: public.regions }
      shops: { from: public.shops, joins: { regions: region }, measures: { shop_count: count(*) } }
      sales:
        from: public.sales
        joins: { shops: shop }
        dimensions: { half: quantity / 2, inverse: 1 / quantity }
        measures:
          count: count(*)
          revenue: sum(price * quantity)
          free_total: sum(free)
          free_most: max(free)
          mean: avg(free)
          thirds: sum(price / 3)
          huge_total: sum(huge)
          weight_total: sum(weight)
          small_most: max(small)
          per_unit: sum(price / quantity) filter (where quantity > 0)
          latest: max(at)
          longest: max(took)
          first_name: min(shops.name)
          best_mood: max(mood)
          all_paid: bool_and(paid)
          notes: count(distinct note)
          durations: count(distinct took)
          median: percentile_cont(0.5) within group (order by weight)
      visits: { from: public.visits, measures: { page_count: sum(pages) } }
      slow: { from: public.slow, max_staleness: 1 hour, measures: { units: sum(quantity) } }
      people: { load: { file: people.csv }, key: id, measures: { people_count: count(*) } }
    views:
      sales:
        base: sales
        time: at
        fields:
          { id: sales.id, region: regions.name, shop: shops.name, code: shops.code, price: sales.price, free: sales.free,
            weight: sales.weight, at: sales.at, mood: sales.mood, took: sales.took, note: sales.note, paid: sales.paid,
            half: sales.half, inverse: sales.inverse, count: sales.count, revenue: sales.revenue, free_total: sales.free_total,
            free_most: sales.free_most, mean: sales.mean, thirds: sales.thirds, huge_total: sales.huge_total,
            weight_total: sales.weight_total, small_most: sales.small_most, per_unit: sales.per_unit, latest: sales.latest,
            first_name: sales.first_name, best_mood: sales.best_mood, all_paid: sales.all_paid, notes: sales.notes,
            longest: sales.longest, durations: sales.durations, median: sales.median, shop_count: shops.shop_count }
      visits: { base: visits, fields: { day: visits.day, page_count: visits.page_count } }
      slow: { base: slow, fields: { units: slow.units } }
      people: { base: people, fields: { name: people.name, people_count: people.people_count } }
    profiles:
      regional:
        views: [sales]
        rows: { regions: code = any(claims.regions) }
        mask: { sales.note: "left(note, 1) || '…'" }`,
});
const { server, plain, ask, fromCopy, serveWith, copyOf } = await servePair(project);
const REGIONAL = { profiles: ['regional'], regions: ['n'] };

test.each([
  ['region count revenue free_total free_most mean thirds huge_total weight_total small_most per_unit', ''],
  ['mood latest first_name best_mood all_paid notes shop_count', ''],
  ['note paid half count', ''],
  ['shop code count', 'where: { shop: { gt: "Z" } }'],
  ['code shop_count notes', 'where: { code: { eq: "c1" } }'],
  ['took count', ''],
  ['free count', 'where: { free: { lt: 0.8575 } }'],
  ['price count', 'where: { price: { gte: -20.005, lt: -15.001, ne: -18.75 } }'],
  ['weight count', 'where: { weight: { in: [0.25, 3] } }'],
  [
    'note count',
    'where: { or: [{ note: { like: "100\\\\%" } }, { note: { contains: "ACK\\\\" } }, { note: { isNull: true } }] }',
  ],
  ['at count', 'where: { at: { gte: "2024-03-31T01:10", lt: "2024-03-31T05:00" } }'],
  [
    'at(grain: WEEK) revenue sofar: revenue(toDate: ALL)',
    'where: { at: { during: "2024-04" } }, timeZone: "America/Chicago"',
  ],
  ['at(grain: MONTH) notes shop_count', ''],
  ['region median', 'where: { mood: { gte: "fine" } }'],
  ['shop revenue count', 'orderBy: [{ field: revenue, direction: DESC }], limit: 3'],
  ['shop count shop_count', 'orderBy: [{ field: count, direction: DESC }], limit: 2, offset: 1'],
  ['shop revenue', 'having: { revenue: { gt: 9000.005 } }'],
  ['count revenue latest mean', 'where: { note: { eq: "none" } }'],
])('a copy gives %s %s digit for digit', async (fields, rest) => {
  const expected = await ask('sales', fields, rest, {}, plain);
  expect(expected.rows.length).toBeGreaterThan(0);
  expect((await fromCopy('sales', fields, rest)).text).toBe(expected.text);
});

test("a restricted caller's rules and masks hold, whatever their claims", async () => {
  for (const as of [REGIONAL, { ...REGIONAL, regions: ['s', 'x'] }, { ...REGIONAL, regions: [] }]) {
    const asked = ['sales', 'region note revenue', 'where: { note: { ne: "t…" } }', { as }];
    expect((await fromCopy(...asked)).text).toBe((await ask(...asked, plain)).text);
  }
});

test('what a copy cannot be sure of goes to Postgres, and admins are told why', async () => {
  const passedOver = (fields, rest, reason) =>
    eventually(async () => {
      const answer = await ask('sales', fields, rest);
      expect(answer).toMatchObject({ engine: 'POSTGRES', columnsPassedOver: expect.stringContaining(reason) });
      return answer.rows;
    });
  expect(await passedOver('durations', '', 'only Postgres can tell')).toEqual([{ durations: 2 }]);
  for (const fields of ['free', 'free_most', 'longest']) {
    const few = 'where: { free: { lt: 1.1 } }';
    expect(await passedOver(fields, few, 'written in two ways')).toEqual(
      (await ask('sales', fields, few, {}, plain)).rows,
    );
  }
  expect(await passedOver('inverse', 'where: { half: { eq: 2 } }', 'a formula fails')).toEqual([{ inverse: 0 }]);
  expect((await ask('sales', 'count', '', {}, plain)).columnsPassedOver).toBe('column_megabytes is 0');
  const { columnCopies } = await server.result('admin { columnCopies { base views state rows bytes lagMs } }');
  expect(columnCopies).toContainEqual({
    base: 'sales',
    views: ['sales'],
    state: 'READY',
    rows: 3000,
    bytes: expect.any(Number),
    lagMs: expect.any(Number),
  });
});

test('the SQL port and exports read the copies, and give the same', async () => {
  const statement = `select lower(shop), count(*), sum(price), avg(price), max(note), count(distinct mood) from sales
    where length(shop) = 2 group by 1 order by 1`;
  const simple =
    'select region, count(*), sum(price), avg(half), count(distinct mood) from sales group by 1 order by 1';
  async function answers(from) {
    const client = new pg.Client({
      host: '127.0.0.1',
      port: from.sqlPort,
      user: 'a',
      password: from.token(),
      database: 'baseview',
    });
    await client.connect();
    const results = [];
    for (const text of [statement, simple]) results.push((await client.query({ text, rowMode: 'array' })).rows);
    await client.end();
    const input = JSON.stringify({ view: 'sales', fields: ['price', 'revenue'], format: 'parquet' });
    const exported = await from.post('/export', input, { authorization: `Bearer ${from.token()}` });
    return [results, exported.status, Buffer.from(await exported.arrayBuffer()).toString('hex')];
  }
  const expected = await answers(plain);
  await answers(server);
  await server.runtime.copies.settle();
  const { queries } = copyOf('sales');
  expect(await answers(server)).toEqual(expected);
  expect(copyOf('sales').queries).toBe(queries + 3);
});

const BY_REGION = `select r.name, sum(price * quantity)::float8 from sales s left join shops h on h.id = shop
  left join regions r on r.code = h.region group by 1 order by 1`;
const byRegion = async () =>
  (await project.rows(BY_REGION)).map(([region, revenue]) => ({ region, revenue: Number(revenue) }));

test.each([
  'insert into sales (id, shop, price, quantity) values (1, shop(1), 10.5, 2), (2, null, 1, 1)',
  'update sales set id = 3, shop = shop(4) where id = 1',
  "update regions set name = 'Far north' where code = 'n'",
  "insert into regions values ('x', 'Late', 3); insert into shops values (shop(21), 'x')",
  'delete from shops where id = shop(5); delete from sales where quantity = 4 and id < 4e11',
])('the very next query sees "%s", and from the same copy', async (write) => {
  await fromCopy('sales', 'region revenue');
  await server.runtime.copies.settle();
  const { copyMs } = copyOf('sales');
  await project.run(write);
  expect(await ask('sales', 'region revenue')).toMatchObject({ engine: 'COLUMNS', rows: await byRegion() });
  const [[count]] = await project.rows('select count(*) from sales');
  expect(copyOf('sales')).toMatchObject({ copyMs, rows: Number(count) });
});

test.each([
  'update sales set price = price + 1',
  'alter table sales alter price type numeric(12, 3) using price / 8',
  "update sales set huge = 'NaN', quantity = 9 where id = 3",
  'update sales set quantity = 3 where id = 3; truncate baseview.change_log',
  'truncate regions',
])('after "%s" the answer is right at once, and soon from a copy', async (write) => {
  await fromCopy('sales', 'region revenue');
  await project.run(write);
  const rows = await byRegion();
  expect((await ask('sales', 'region revenue')).rows).toEqual(rows);
  expect((await fromCopy('sales', 'region revenue')).rows).toEqual(rows);
});

onRealServer.test(
  'every answer is of one moment while rows are being written, even by a slow transaction',
  async () => {
    const total = async () =>
      (await ask('sales', 'region weight_total')).rows.reduce((sum, row) => sum + row.weight_total, 0);
    await fromCopy('sales', 'region weight_total');
    const before = await total();
    const slow = await project.sql.reserve();
    await slow.unsafe('begin; insert into sales (id, weight) values (7, 1000)');
    const move = (n) => `update sales set weight = weight + 1 where id = ${n}000000000 * 4::bigint;
    update shops set region = '${n % 2 ? 'n' : 's'}' where id = shop(2); update sales set weight = weight - 1 where id = 8000000000 * 500`;
    const writing = (async () => {
      for (let n = 101; n < 131; n++) await project.run(move(n));
    })();
    const seen = await Promise.all(
      [1, 2, 3].map(async () => [await total(), await total(), await total(), await total()]),
    );
    await writing;
    expect(new Set([...seen.flat(), await total()])).toEqual(new Set([before]));
    await slow.unsafe('commit');
    slow.release();
    expect(await total()).toBe(before + 1000);
  },
);

test('a partitioned table is followed through writes to a partition, attach and detach', async () => {
  for (const write of [
    'update visits_1 set pages = 100 where id = 5',
    `create table visits_2 (like visits); insert into visits_2 values ('2025-02-02', 1, 1000);
     alter table visits attach partition visits_2 for values from ('2025-01-01') to ('2026-01-01')`,
    "update visits set day = '2025-03-03' where id = 6",
    'alter table visits detach partition visits_1',
  ]) {
    // A new partition soon gets its triggers.
    await eventually(() => fromCopy('visits', 'page_count'));
    await project.run(write);
    const [[total]] = await project.rows('select sum(pages) from visits');
    expect((await ask('visits', 'page_count')).rows).toEqual([{ page_count: Number(total) }]);
  }
});

test('a table with max_staleness is copied, and the answer says how old it is', async () => {
  const { rows } = await fromCopy('slow', 'units');
  const writtenAt = Date.now();
  await project.run('update sales set quantity = quantity + 1 where id = 3');
  const later = await server.result('slow { rows { units } meta { asOf } }');
  expect(later.rows).toEqual(rows);
  expect(Date.parse(later.meta.asOf)).toBeLessThanOrEqual(writtenAt);
});

test('purge drops the copy of a table that Baseview fills', async () => {
  await fromCopy('people', 'name');
  await plain.runtime.builder.purge('people', ['2']);
  await server.runtime.copies.settle();
  expect(copyOf('people')).toMatchObject({ state: 'UNAVAILABLE', bytes: 0 });
  expect((await fromCopy('people', 'name')).rows).toEqual([{ name: 'Ada' }]);
});

test('a base is copied once it has column_min_rows rows, even if Postgres has no estimate', async () => {
  const model = readFileSync(`${project.modelDir}/model.yml`, 'utf8');
  project.write('large/model.yml', model.replace('column_min_rows: 0', 'column_min_rows: 1000'));
  const large = await serve(project, { model: 'large' });
  await fromCopy('slow', 'units', '', {}, large);
  expect((await ask('visits', 'page_count', '', {}, large)).columnsPassedOver).toContain('fewer than 1000 rows');
});

test('a copy that does not fit in column_megabytes is not kept', async () => {
  const tight = await serveWith('tight', 'column_megabytes: 0.2');
  await eventually(async () => {
    const answer = await ask('sales', 'region revenue', '', {}, tight);
    expect(answer).toMatchObject({
      engine: 'POSTGRES',
      columnsPassedOver: expect.stringContaining('column_megabytes'),
    });
    expect(answer.rows).toEqual(await byRegion());
  });
  expect(copyOf('sales', tight).bytes).toBe(0);
});
