// Small jobs, each at one size and at ten times that size. A job's cost should follow the job, and not the size.
import { setTimeout as sleep } from 'node:timers/promises';
import { loadModel } from '../../src/model/load.ts';
import { openRuntime, type Runtime } from '../../src/server/runtime.ts';
import { token } from '../../test/support/client.ts';
import type { Project } from '../../test/support/project.ts';
import type { Bench } from '../bench.ts';
import { largeModel } from '../large-model.ts';
import type { BenchServer } from '../server.ts';
import { whileWriting } from '../writes.ts';

/** By job, what it cost. */
type Costs = Record<string, number>;

const SECRET = 'a secret';
const WEBHOOK = 'webhooks:\n  app: { provider: token, secret_env: BENCH_TOKEN }';
const FEW_RUNS = { runs: 5, warmUps: 1 };

const range = (length: number): number[] => Array.from({ length }, (_, n) => n);
const deliver = (server: BenchServer, event: object): Promise<Buffer> =>
  server.send('/webhooks/app', JSON.stringify(event), { authorization: `Bearer ${SECRET}` });
const serveWebhooks = (bench: Bench, project: Project): Promise<BenchServer> =>
  bench.serve({ ...project, env: { ...project.env, BENCH_TOKEN: SECRET } });
const inProcess = ({ folder, env }: Project): Promise<Runtime> =>
  openRuntime({ cwd: folder, env: { ...env, BENCH_TOKEN: SECRET, BASEVIEW_LOG_LEVEL: 'error' } });

export async function run(bench: Bench): Promise<void> {
  for (const jobs of [smallQueries, manyProfiles, changingModel, hotKeys, storedTables, idleSubscriptions]) {
    const small = await jobs(bench, 1);
    await bench.stopServers();
    const large = await jobs(bench, 10);
    await bench.stopServers();
    bench.table(
      Object.entries(small).map(([job, cost]) => ({
        Job: job,
        Small: cost,
        'Ten times': large[job],
        Ratio: Number(large[job]) / cost,
      })),
    );
  }
}

const SHOP = `
tables:
  customers: { from: public.customers, dimensions: { spent: { measure: orders.total } } }
  active: { sql: "select id, name from customers where name <> ''", key: id }
  buyers: { sql: "select customer_id, count(*) as n from orders group by customer_id", key: customer_id }
  cards: { sql: "select c.id, o.amount from customers c join orders o on o.id = c.id", key: id }
  orders:
    from: public.orders
    joins: { customers: customer_id, active: customer_id, buyers: customer_id, cards: customer_id }
    measures: { total: sum(amount) }
views:
  customers: { base: customers, fields: { id: customers.id, spent: customers.spent } }
  orders: { base: orders, fields: { id: orders.id, name: active.name, n: buyers.n, card: cards.amount } }`;

const shopSql = (customers: number): string => `
    create table customers as select id, md5(id::text) as name from generate_series(1, ${customers}) id;
    create table orders as
      select id, id % ${customers} + 1 as customer_id, id % 97 as amount from generate_series(1, ${2 * customers}) id;
    alter table customers add primary key (id);
    alter table orders add primary key (id);
    create index on orders (customer_id);
    create unlogged table other (id int);
    analyze`;

async function smallQueries(bench: Bench, times: number): Promise<Costs> {
  const project = await bench.project({ sql: shopSql(30_000 * times), model: SHOP });
  const server = await bench.serve(project);
  const afterWrite = (query: (id: number) => string): Promise<number> =>
    bench.median(async (n) => {
      await project.run('insert into other values (1)');
      await server.ask(`{ ${query(n + 1)} }`);
    });
  return {
    "Two customers' `{ measure: }` dimension, 30,000 customers (ms)": await afterWrite(
      (id) => `customers(where: { id: { in: [${id}, ${id + 1}] } }) { rows { id spent } }`,
    ),
    'A write, then one row joined to a `sql:` table that filters 30,000 rows (ms)': await afterWrite(
      (id) => `orders(where: { id: { eq: ${id} } }) { rows { name } }`,
    ),
    'The same, to one that groups 60,000 rows (ms)': await afterWrite(
      (id) => `orders(where: { id: { eq: ${id} } }) { rows { n } }`,
    ),
    'The same, to one that joins, so that its key must be checked (ms)': await afterWrite(
      (id) => `orders(where: { id: { eq: ${id} } }) { rows { card } }`,
    ),
  };
}

/** Every view has 50 fields of one table, and each profile hides another, so no two profiles see a view alike. */
async function manyProfiles(bench: Bench, times: number): Promise<Costs> {
  const columns = range(25).map((n) => `c${n}`);
  const fields = columns.map((column) => `${column}: wide.${column}, sum_${column}: wide.sum_${column}`).join(', ');
  const model = `
tables:
  wide:
    from: public.wide
    track_changes: true
    measures: { ${columns.map((column) => `sum_${column}: sum(${column})`).join(', ')} }
views: { ${range(20 * times).map((n) => `v${n}: { base: wide, fields: { ${fields} } }`)} }
profiles: { ${range(20).map((n) => `p${n}: { views: ['*'], hide: wide.c${n + 1} }`)} }`;
  const sql = `create table wide as select ${columns.map((column) => `1 as ${column}`)}`;
  const server = await bench.serve(await bench.project({ sql, model }));
  const tokens = range(20).map((n) => token({ profiles: [`p${n}`] }));
  const ask = (n: number) => server.ask('{ v0 { rows { sum_c0 } } }', undefined, tokens[n % tokens.length]);
  return {
    'A repeated query from 20 profiles in turn, 20 views (ms)': await bench.median(ask, { runs: 200, warmUps: 40 }),
    'Peak memory for that (MB)': server.peakMegabytes(),
  };
}

async function changingModel(bench: Bench, times: number): Promise<Costs> {
  const project = await largeModel(bench, 200 * times);
  const writeEvents = (factor: number): void =>
    project.write(
      'semantic/events.yml',
      `${WEBHOOK}
tables:
  events: { webhook: app, measures: { n: count(*) * ${factor} } }
views:
  events: { base: events, fields: { n: events.n } }
profiles: { ${range(10).map((n) => `p${n}: { views: ['*'], rows: { t0: id = claims.tenant, events: true } }`)} }`,
    );
  writeEvents(1);
  const server = await serveWebhooks(bench, project);
  const newKey = await bench.median(async (n) => {
    await deliver(server, { [`key_${n}`]: n });
    await server.ask('{ events { rows { n } } }');
  }, FEW_RUNS);
  await server.stop();
  // A server notices an edit up to half a second late, so the reload itself is timed here.
  const { models, webhooks, close } = await inProcess(project);
  const reload = await bench.median(async (n) => {
    writeEvents(n + 2);
    const edit = await models.bindEdit(await loadModel(project.modelDir));
    await webhooks.prepare(edit.model, edit.generation);
    await models.replace(edit);
  }, FEW_RUNS);
  await close();
  return {
    'One event with a new JSON key and then a query, 200 tables and 10 profiles (ms)': newKey,
    'Reloading that model after an edit to one file (ms)': reload,
  };
}

const ACCOUNTS = `${WEBHOOK}
tables:
  accounts: { webhook: app, key: id, version: version, history: true, measures: { newest: max(version) } }
views:
  accounts: { base: accounts, fields: { newest: accounts.newest } }`;

async function hotKeys(bench: Bench, times: number): Promise<Costs> {
  const server = await serveWebhooks(bench, await bench.project({ model: ACCOUNTS }));
  let version = 0;
  const update = () => deliver(server, { id: ++version % 3, version, balance: version });
  const ask = () => server.ask('{ accounts { rows { newest } } }');
  while (version < 1000 * times) await Promise.all(range(100).map(update));
  await ask();
  return {
    'One event for a key with history and then a query, three keys, 1,000 events (ms)': await bench.median(() =>
      update().then(ask),
    ),
  };
}

const STORED = `
settings: { track_changes: true }
tables:
  customers: { from: public.customers }
  orders: { from: public.orders }
  bills: { load: { file: bills.csv }, key: id }
  unpaid: { sql: "select id, amount, _loaded_at from bills where amount > 0", key: id, incremental: { cursor: _loaded_at } }
  grouped: { sql: "select customer_id, sum(amount) as spent from orders group by 1", key: customer_id, materialize: table }
  joined: { sql: "select o.id, c.name from orders o join customers c on c.id = o.customer_id", key: id, materialize: table }`;

async function storedTables(bench: Bench, times: number): Promise<Costs> {
  const project = await bench.project({
    sql: shopSql(10_000 * times),
    model: STORED,
    files: { 'bills.csv': ['id,amount', ...range(20_000 * times).map((n) => `${n},${n % 97}`)].join('\n') },
  });
  const { builder, close } = await inProcess(project);
  const build = async (select?: string[]): Promise<void> => {
    const failed = (await builder.build({ select })).steps.find(({ status }) => status !== 'SUCCEEDED');
    if (failed) throw new Error(JSON.stringify(failed));
  };
  // The first build adds the triggers, and the second starts from them.
  await build();
  await build();
  const afterWrite = (table: string, write: (n: number) => string): Promise<number> =>
    bench.median((n) => project.run(write(n + 1)).then(() => build([table])), FEW_RUNS);
  const costs = {
    'One new row for an incremental `sql:` table of 20,000 rows (ms)': await afterWrite(
      'unpaid',
      (n) => `insert into baseview_data.bills (id, amount, _loaded_at) values (-${n}, 1, now())`,
    ),
    "An update for a stored one that groups the application's 20,000 tracked rows (ms)": await afterWrite(
      'grouped',
      (n) => `update orders set amount = amount + 1 where id = ${n}`,
    ),
    'The same, for one that joins them (ms)': await afterWrite(
      'joined',
      (n) => `update orders set customer_id = customer_id + 1 where id = ${n}`,
    ),
  };
  await close();
  return costs;
}

const IDLE_SECONDS = 8;

/** Each subscription has a filter of its own, on a table that is not tracked. Each query that runs is one scan of it. */
async function idleSubscriptions(bench: Bench, times: number): Promise<Costs> {
  const project = await bench.project({ sql: shopSql(1000), model: SHOP });
  const server = await bench.serve(project);
  const headers = { authorization: `Bearer ${token()}`, accept: 'text/event-stream' };
  const subscribe = (id: number) =>
    server.post(
      '/graphql',
      JSON.stringify({ query: `subscription { orders(where: { id: { eq: ${id} } }) { rows { id } } }` }),
      headers,
    );
  const streams = await Promise.all(range(10 * times).map(subscribe));
  const scans = async (): Promise<number> =>
    Number(
      (await project.sql`select seq_scan + idx_scan as n from pg_stat_user_tables where relname = 'orders'`)[0]?.n,
    );
  const counted = await whileWriting(
    () => project.run('insert into other values (1)'),
    20,
    async () => {
      const before = await sleep(IDLE_SECONDS * 1000).then(scans);
      return (await sleep(IDLE_SECONDS * 1000).then(scans)) - before;
    },
  );
  await Promise.all(streams.map(({ body }) => body?.cancel()));
  return { 'Queries a second that 10 subscriptions run while another table is written': counted / IDLE_SECONDS };
}
