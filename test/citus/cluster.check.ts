// Needs TEST_DATABASE_URL to name a Citus coordinator that has workers.
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from '@jest/globals';
import pg from 'pg';
import { createPool } from '../../src/db/pool.ts';
import { createProject, eventually, type Project, serve, type TestServer } from '../support/index.ts';

const MODEL = `
settings: { time_zone: Asia/Tokyo }
webhooks:
  app: { provider: token, secret_env: APP_TOKEN, event_id: event }
tables:
  regions: { load: { file: regions.csv }, key: code, distribute_by: reference, history: true }
  customers:
    load: { file: customers.csv }
    key: id
    distribute_by: id
    history: true
    snapshot: daily
    late_arriving: true
    joins: { regions: region }
    measures: { credit: sum(credit_limit) }
  orders:
    load: { file: orders.csv }
    key: [customer_id, id]
    distribute_by: customer_id
    joins: { customers: customer_id }
    dimensions: { day: "(ordered_at::date)::text" }
    measures: { revenue: sum(total), buyers: count(distinct customer_id), typical: "percentile_cont(0.5) within group (order by total)" }
    tests: [{ unique: id }, { relationships: { column: customer_id, to: customers } }]
  notes: { load: { file: orders.csv }, distribute_by: customer_id }
  spending: { sql: "select customer_id, sum(total) as spent from orders group by 1", key: customer_id, distribute_by: customer_id }
  recent: { sql: "select id, total, _loaded_at from orders", key: id, incremental: { cursor: _loaded_at } }
  tickets:
    webhook: app
    key: id
    version: at
    delete_when: state = 'gone'
    history: true
    distribute_by: id
    columns: { id: bigint, at: timestamptz, state: text }
    measures: { ticket_count: count(*) }
  tickets__parts: { measures: { cost: sum(value) } }
  clicks: { webhook: app, distribute_by: _row_id, measures: { click_count: count(*) } }
  clicks__parts: { measures: { cost: sum(value) } }
  priced:
    sql: select id, customer_id, total, ordered_at from orders
    key: [customer_id, id]
    distribute_by: customer_id
    joins: { customers: { by: customer_id, as_of: ordered_at } }
    measures: { priced_count: count(*) }
  outside: { from: public.outside, measures: { outside_count: count(*) } }
views:
  sales:
    base: orders
    time: ordered_at
    fields:
      region: regions.name
      day: orders.day
      ordered_at: orders.ordered_at
      revenue: orders.revenue
      buyers: orders.buyers
      typical: orders.typical
      credit: customers.credit
  tickets: { base: tickets, fields: { state: tickets.state, ticket_count: tickets.ticket_count, cost: tickets__parts.cost } }
  clicks: { base: clicks, fields: { click_count: clicks.click_count, cost: clicks__parts.cost } }
  priced: { base: priced, fields: { credit_limit: customers.credit_limit, priced_count: priced.priced_count } }
  outside: { base: outside, fields: { outside_count: outside.outside_count } }
profiles:
  north: { views: [sales], rows: { customers: "region = 'n'" } }
rollups:
  daily: { view: sales, dimensions: [day], measures: [revenue] }
`;

const csv = (header: string, count: number, line: (n: number) => unknown[]) =>
  [header, ...Array.from({ length: count }, (_, n) => line(n).join())].join('\n');
const customers = (count: number, bonus: number) =>
  csv('id,region,credit_limit', count, (n) => [n, 'ns'[n % 2], n + (n % 3 ? 0 : bonus)]);
const orders = (count: number, bonus: number) =>
  csv('id,customer_id,total,ordered_at', count, (n) => [
    n,
    n % 40,
    n + (n % 5 ? 0 : bonus),
    `2025-03-0${1 + (n % 3)}T20:00:00Z`,
  ]);

const REGIONS = 'code,name,rank\nn,North,1\ns,South,2';

let project: Project;
let server: TestServer;

async function succeeds(command: string) {
  const { status, output } = await project.cli(command);
  expect(status === 0 || output).toBe(true);
  return output;
}

async function send(events: object[]) {
  expect((await server.post('/webhooks/app', JSON.stringify(events), { authorization: 'Bearer secret' })).status).toBe(
    202,
  );
}

beforeAll(async () => {
  project = await createProject({
    model: MODEL,
    sql: `create table outside (id int primary key); select create_distributed_table('outside', 'id')`,
    files: {
      'regions.csv': 'code,name\nn,North\ns,South',
      'customers.csv': customers(38, 0),
      'orders.csv': orders(200, 0),
    },
    env: { APP_TOKEN: 'secret' },
  });
  server = await serve(project, { sqlPort: 0 });
});

test('a later build writes the differences, and keeps history', async () => {
  project.write('regions.csv', REGIONS);
  project.write('customers.csv', customers(39, 100));
  project.write('orders.csv', orders(180, 1000));
  await succeeds('build');
  const total = String((179 * 180) / 2 + 36 * 1000);
  const sums = ['total) from orders', 'total) from notes', 'spent) from spending', 'total) from recent where id < 180'];
  for (const sum of sums)
    expect(await project.rows(`select sum(${sum.replace('from ', 'from baseview_data.')}`)).toEqual([[total]]);
  expect(await project.rows('select count(*), count(_valid_to) from baseview_data.customers_history')).toEqual([
    ['52', '13'],
  ]);
  expect(await project.rows('select id from baseview_data.customers where _placeholder')).toEqual([['39']]);
  expect(await project.rows('select count(*) from baseview_data.customers_snapshots')).toEqual([['39']]);
});

test('co-located joins give the right numbers, under row rules too', async () => {
  const query = 'sales { rows { region revenue buyers credit } }';
  const sum = (values: number[]) => values.reduce((a, b) => a + b);
  const evens = (count: number) => Array.from({ length: count / 2 }, (_, n) => 2 * n);
  const north = { region: 'North', revenue: sum(evens(180)) + 18_000, buyers: 20, credit: sum(evens(40)) + 700 };
  expect(await server.rows(query)).toContainEqual(north);
  expect(await server.rows(query, { as: { profiles: ['north'] } })).toEqual([north]);
});

describe('distributed tables answer as plain ones do', () => {
  let plain: TestServer;

  beforeAll(async () => {
    const files = { 'regions.csv': REGIONS, 'customers.csv': customers(39, 100), 'orders.csv': orders(180, 1000) };
    const model = MODEL.replace(/,? *distribute_by: \w+/g, '');
    plain = await serve(await createProject({ model, files, sql: 'create table outside (id int)' }));
  });

  const MARCH = 'where: { ordered_at: { during: "2025-03" } }';
  test.each([
    'sales { rows { day revenue } }',
    'sales { rows { region ordered_at(grain: DAY) typical buyers credit } }',
    `sales(${MARCH}) { rows { ordered_at(grain: DAY) revenue(ago: { count: 1, unit: DAY }) } }`,
    `sales(${MARCH}, fill: true) { rows { ordered_at(grain: DAY) buyers(rolling: { count: 2, unit: DAY }) } }`,
    `sales(${MARCH}) { rows { ordered_at(grain: DAY) revenue(toDate: MONTH) credit(toDate: MONTH) } }`,
    'sales { rows { region day revenue(ignoring: [day], as: SHARE) } }',
    'sales(orderBy: [{ field: revenue }], limitPer: { fields: [region], count: 2 }) { rows { region day revenue } }',
    '{ a: sales { rows { day buyers } } b: sales { rows { region buyers } } }',
  ])('%s', async (query) => {
    for (const as of [undefined, { profiles: ['north'] }]) {
      const [actual, expected] = await Promise.all([server, plain].map((each) => each.graphql(query, { as })));
      expect(expected.errors).toBeUndefined();
      expect(actual.raw).toBe(expected.raw);
    }
  });
});

test('the export and the SQL port read distributed tables', async () => {
  const expected = await project.rows(`select name, sum(total) from baseview_data.orders o
    left join baseview_data.customers c on c.id = o.customer_id left join baseview_data.regions r on r.code = c.region
    group by 1 order by 1`);
  const body = JSON.stringify({ view: 'sales', fields: ['region', 'revenue'], format: 'jsonl' });
  const response = await server.post('/export', body, { authorization: `Bearer ${server.token()}` });
  const lines = (await response.text()).trim().split('\n');
  expect(lines.map((line) => JSON.parse(line)).map(({ region, revenue }) => [region, `${revenue}`])).toEqual(expected);

  const client = new pg.Client({ host: '127.0.0.1', port: server.sqlPort, user: 'any', password: server.token() });
  await client.connect();
  const text = 'select * from (select region, sum(revenue) from sales group by 1) totals order by 1';
  const { rows } = await client.query({ text, rowMode: 'array' }).finally(() => client.end());
  expect(rows).toEqual(expected);
});

test('an as_of join finds the version of its time', async () => {
  const rows = await server.rows('priced(where: { credit_limit: { eq: 3 } }) { rows { priced_count } }');
  expect(rows).toEqual([{ priced_count: 5 }]);
});

test("workers evaluate SQL in the model's time zone", async () => {
  for (const measure of ['typical', 'revenue']) {
    const rows = await server.rows(`sales { rows { day ${measure} } }`);
    expect(rows.map(({ day }) => day).sort()).toEqual(['2025-03-02', '2025-03-03', '2025-03-04']);
  }
});

test('events update, delete and widen distributed tables, and a replay gives the same', async () => {
  const ticket = (id: number, day: number, state: string, more = {}) => ({
    ...{ event: `${id}/${day}`, id, at: `2025-01-0${day}T00:00:00Z`, state, parts: [day, 10], ...more },
  });
  await send([1, 2, 3].map((id) => ticket(id, 2, 'open', { size: 1 })));
  await eventually(() => server.rows('tickets { rows { cost } }'));
  await send([ticket(1, 3, 'done', { size: 'big' }), ticket(2, 3, 'gone'), ticket(3, 1, 'draft')]);
  const check = async () => {
    expect(await server.rows('tickets { rows { ticket_count cost } }')).toEqual([{ ticket_count: 2, cost: 25 }]);
    expect(await server.rows('clicks { rows { click_count cost } }')).toEqual([{ click_count: 6, cost: 73 }]);
    expect(
      await project.rows('select state from baseview_data.tickets_history where id = 3 order by _valid_from'),
    ).toEqual([['draft'], ['open']]);
  };
  await check();
  await succeeds('replay tickets');
  await succeeds('replay clicks');
  await check();
});

test('history, snapshots and lists are kept with their table', async () => {
  const stored = await project.rows(`select relname, distribution_column from citus_views.citus_tables
    join pg_class on oid = table_name where relnamespace = 'baseview_data'::regnamespace`);
  expect(Object.fromEntries(stored)).toEqual({
    ...{
      regions: '<none>',
      regions_history: '<none>',
      customers: 'id',
      customers_history: 'id',
      customers_snapshots: 'id',
    },
    ...{
      orders: 'customer_id',
      notes: 'customer_id',
      spending: 'customer_id',
      priced: 'customer_id',
      clicks: '_row_id',
      clicks__parts: '_root_id',
    },
    ...{ tickets: 'id', tickets_history: 'id', tickets__parts: '<none>' },
  });
});

test('no answer has part of a batch, or lacks one that was acknowledged', async () => {
  const count = async () => (await server.rows('clicks { rows { click_count } }'))[0].click_count - 6;
  const seen: number[] = [];
  let sending = true;
  const readers = [1, 2, 3].map(async () => {
    while (sending) seen.push(await count());
  });
  try {
    for (let batch = 1; batch <= 15; batch++) {
      await send(Array.from({ length: 20 }, (_, n) => ({ event: `${batch}-${n}`, id: 100 + n })));
      expect(await count()).toBe(batch * 20);
    }
  } finally {
    sending = false;
    await Promise.all(readers);
  }
  expect(seen.filter((each) => each % 20)).toEqual([]);
});

function writerWaits() {
  const waiting = `select from pg_stat_activity where state = 'active' and query like 'lock % in access exclusive mode'
    and query_start < now() - interval '0.2 seconds'`;
  return eventually(async () => expect(await project.rows(waiting)).toHaveLength(1));
}

test('a write does not commit while a query holds its table', async () => {
  await project.sql.begin(async (reader) => {
    await reader`lock baseview_data.clicks in access share mode`;
    await send([{ event: 'held', id: 99 }]);
    await writerWaits();
    expect(await reader`select 1 from baseview_data.clicks where _event_id = 'held'`).toHaveLength(0);
  });
  expect(await server.rows('clicks { rows { click_count } }')).toEqual([{ click_count: 307 }]);
});

test('a worker that is lost between the two phases of a commit makes queries wait, and never gives a part', async () => {
  const { sql } = project;
  const [worker] = await sql`select nodename, nodeport from pg_dist_node where groupid > 0 order by groupid`;
  const url = Object.assign(new URL(project.url ?? ''), { hostname: worker.nodename, port: worker.nodeport });
  const onWorker = createPool(url.href, { max: 1 });
  const count = async () => (await server.rows('clicks { rows { click_count } }'))[0].click_count;
  // Waiting for a standby that does not exist stops the coordinator after the workers have prepared.
  const awaitStandby = async (name: string) => {
    await project.run(`alter system set synchronous_standby_names = '${name}'`);
    await project.run('select pg_reload_conf()');
  };
  const before = await count();
  try {
    await sql.begin(async (reader) => {
      await reader`lock baseview_data.clicks in access share mode`;
      await send(Array.from({ length: 40 }, (_, n) => ({ event: `torn-${n}` })));
      await writerWaits();
      await awaitStandby('absent');
      await sleep(300);
    });
    await eventually(async () => expect(await onWorker`select from pg_prepared_xacts`).not.toHaveLength(0));
    await onWorker`select pg_terminate_backend(pid) from pg_stat_activity
      where datname = current_database() and query like 'PREPARE TRANSACTION%'`;
  } finally {
    await awaitStandby('');
  }
  const answer = count();
  expect(await Promise.race([answer, sleep(2000, 'waiting')])).toBe('waiting');
  expect(await onWorker`select from pg_prepared_xacts`).not.toHaveLength(0);
  await project.run('select recover_prepared_transactions()');
  expect([await answer, await count()]).toEqual([before + 40, before + 40]);
  await onWorker.end();
});

test("an answer from someone else's distributed table is not reused", async () => {
  for (let rows = 0; rows < 3; rows++) {
    expect(await server.rows('outside { rows { outside_count } }')).toEqual([{ outside_count: rows }]);
    await project.run(`insert into outside values (${rows})`);
  }
});

test('purge erases a key from the workers', async () => {
  await succeeds('purge tickets --key 3');
  expect(await project.rows('select id from baseview_data.tickets_history where id = 3')).toEqual([]);
});

test('check reports skewed shards and joins that are not co-located, and nothing else', async () => {
  expect(await succeeds('check')).not.toMatch(/skewed|co-located/);
  await project.run(`create table lopsided (id int, customer_id bigint); select create_distributed_table('lopsided', 'id');
    insert into lopsided select 1, n from generate_series(1, 50000) n`);
  project.write(
    'semantic/more.yml',
    'tables: { lopsided: { from: public.lopsided, joins: { customers: customer_id } } }',
  );
  const output = await succeeds('check');
  expect(output).toContain('The shards of "lopsided" are skewed');
  expect(output).toContain('is not co-located: it does not match lopsided.id to customers.id');
});

test('check judges a new distribute_by before the build that applies it', async () => {
  const edited = MODEL.replace('distribute_by: customer_id', 'distribute_by: id');
  project.write('edited/model.yml', edited);
  expect(await succeeds('check --model edited')).toContain('it does not match orders.id to customers.id');
  project.write('edited/model.yml', edited.replace('distribute_by: id', 'distribute_by: reference'));
  expect(await succeeds('check --model edited')).not.toContain('co-located');
});
