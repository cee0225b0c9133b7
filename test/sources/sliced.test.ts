// Stored `sql` tables over tracked tables, which compute again only the slices that the change log points to.
import fc from 'fast-check';
import { createPipeline } from '../pipeline/harness.ts';

const p = await createPipeline();
const TABLES = `
  create table customers (id int primary key, name text);
  create table orders (id int primary key, customer_id int, n int, at timestamptz);
  create index on orders (customer_id);
  create table rates as select 2 as rate;`;
const modelOf = (queries) => `settings: { time_zone: Asia/Tokyo }
tables:
  customers: { from: public.customers, track_changes: true }
  orders: { from: public.orders, track_changes: true }
  ${Object.entries(queries)
    .map(([name, sql]) => `${name}: { sql: "${sql}", key: k, materialize: table }`)
    .join('\n  ')}`;

test('a stored table equals its query after any changes to its tracked inputs', async () => {
  const queries = {
    filtered: 'select id as k, n from orders where n < 3',
    grouped: 'select coalesce(customer_id, -1) as k, sum(n) as n from orders group by 1 having sum(n) < 6',
    daily: "select (at at time zone 'Asia/Tokyo')::date as k, count(*) as n from orders group by 1",
    joined: 'select o.id as k, o.customer_id, c.name as n from orders o left join customers c on c.id = o.customer_id',
    unshown: 'select o.id as k, c.name as n from orders o join customers c on c.id = o.customer_id',
    optional: 'select o.id as k, c.id as n from orders o left join customers c on c.id = o.customer_id',
    totalled: 'select id as k, id as n from orders union all select -1 - count(*)::int, null from orders',
    lonely: 'select id as k, name as n from customers c where not exists (select from orders where customer_id = c.id)',
    placed: 'select id as k, customer_id, rank() over (partition by customer_id order by n) as n from orders',
    ranked: 'select id as k, rank() over (order by n) as n from orders',
    shares: 'select id as k, n * 100 / (select 1 + sum(n) from orders) as n from orders',
    paired: 'select a.id as k, b.n from orders a join orders b on b.id = a.id + 1',
    rated: 'select id as k, n * rate as n from orders, public.rates',
  };
  await p.run(TABLES);
  await p.model(modelOf(queries));
  const [id, small] = [fc.nat(6), fc.nat(3)];
  const change = fc.oneof(
    {
      weight: 6,
      arbitrary: fc.tuple(id, fc.option(small), small, fc.nat(60)).map(
        ([id, customer, n, hours]) => `delete from orders where id = ${id};
          insert into orders values (${id}, ${customer}, ${n}, timestamptz '2024-01-01 00:00Z' + interval '${hours} hours')`,
      ),
    },
    fc
      .tuple(id, small)
      .map(([id, customer]) => `update orders set customer_id = ${customer}, n = n + 1 where id >= ${id}`),
    id.map((id) => `delete from orders where id = ${id}`),
    fc
      .tuple(small, id)
      .map(
        ([id, name]) => `insert into customers values (${id}, ${name}) on conflict (id) do update set name = ${name}`,
      ),
    small.map((id) => `delete from customers where id = ${id}`),
    fc.constantFrom('update rates set rate = rate + 1', 'truncate customers'),
  );
  const seed = Number(process.env.LOADS_SEED ?? 5);
  for (const changes of [[], ...fc.sample(fc.array(change, { minLength: 2, maxLength: 4 }), { seed, numRuns: 8 })]) {
    for (const each of changes) await p.run(each);
    await p.build();
    for (const [name, sql] of Object.entries(queries)) {
      const truth = await p.read(`select k, n from (${sql}) q order by 1`);
      expect([name, await p.read(`select k, n from $${name} order by 1`)]).toEqual([name, truth]);
    }
  }
}, 120_000);

test('a change costs its own slices, a write by hand is mended, and a key that it repeats is refused', async () => {
  await p.run(`${TABLES}
    insert into customers select id, id from generate_series(1, 100) id;
    insert into orders select id, 1 + id % 100, id, now() from generate_series(1, 300) id`);
  await p.model(
    modelOf({
      grouped: 'select customer_id as k, sum(n) as n from orders group by 1',
      joined: 'select o.n as k, c.id, name as n from orders o join customers c on c.id = customer_id',
    }),
  );
  await p.build();
  await p.build();
  const rowsComputed = async (change, table) => {
    await p.run(`${change};
      create or replace function note_staged() returns trigger language plpgsql as $$ begin
        update public.rates set rate = (select count(*) from pg_temp.baseview_derived); return null; end $$;
      create trigger note_staged after insert on baseview_data.${table} execute function note_staged()`);
    await p.build({ select: [table] });
    return Number(await p.read('select rate from rates'));
  };
  expect(await rowsComputed("update customers set name = 'new' where id = 7", 'joined')).toBe(3);
  expect(await rowsComputed('update orders set customer_id = 2 where id = 4', 'grouped')).toBe(2);
  await p.run('delete from baseview_data.grouped where k = 50');
  await p.build({ select: ['grouped'] });
  expect(await p.read('select count(*) from $grouped')).toEqual(['100']);
  await p.run('update orders set n = 1 where id = 2');
  expect((await p.attempt()).joined.said).toMatch(/k = 1 comes twice/);
});
