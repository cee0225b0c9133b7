// Backups are brought back on other clusters, which give out the same transaction ids again.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, jest, test } from '@jest/globals';
import { afterFile, type Cluster, postgresPrograms, runCli, scratchFolder, startCluster } from '../support/index.ts';

jest.setTimeout(120_000);

const MODEL = `
sources: { erp: { type: postgres, url_env: ERP_URL } }
tables:
  orders: { from: public.orders, track_changes: true, measures: { revenue: sum(amount) } }
  copied:
    load: { source: erp, table: public.orders }
    incremental: { cursor: placed_at }
    measures: { revenue: sum(amount) }
  doubled:
    sql: select id, 2 * amount as amount, _loaded_at from copied
    key: id
    incremental: { cursor: _loaded_at }
    measures: { revenue: sum(amount) }
views:
  sales: { base: orders, fields: { placed_at: orders.placed_at, revenue: orders.revenue } }
  copied: { base: copied, fields: { revenue: copied.revenue } }
  doubled: { base: doubled, fields: { revenue: doubled.revenue } }
rollups:
  daily: { view: sales, time: { field: placed_at, grain: day }, measures: [revenue] }`;

const ORDERS = `create table orders (id int primary key, amount int, placed_at date);
  insert into orders values (1, 10, '2025-01-01'), (2, 20, '2025-01-02');`;
const RAISE = 'update orders set amount = amount + 1 where id = 1';

const cwd = scratchFolder();
writeFileSync(join(cwd, 'model.yml'), MODEL);

const program = (name: string, args: string[], input?: string) =>
  execFileSync(join(postgresPrograms() ?? '', name), args, { input, encoding: 'utf8' });
const run = ({ url }: Cluster, script: string) => program('psql', ['-Xq', '-v', 'ON_ERROR_STOP=1', url], script);
const passTransactions = (cluster: Cluster, count: number) =>
  run(cluster, `do $$ begin for i in 1..${count} loop perform pg_current_xact_id(); commit; end loop; end $$`);

async function newCluster(script: string, standbyOf?: Cluster) {
  const cluster = await startCluster({ fsync: 'off', autovacuum: 'off' }, standbyOf);
  afterFile(cluster.remove);
  run(cluster, script);
  return cluster;
}

const restored = ({ url }: Cluster) => newCluster(program('pg_dump', [url]));

async function cli(args: string[], cluster: Cluster, source = cluster) {
  const env = { DATABASE_URL: cluster.url, ERP_URL: source.url };
  const { status, output, stdout } = await runCli([...args, '--model', '.'], { cwd, env });
  expect(status === 0 || output).toBe(true);
  return stdout;
}

async function revenue(view: string, cluster: Cluster) {
  const { data } = JSON.parse(await cli(['query', `{ ${view} { total { revenue } } }`, '--format', 'json'], cluster));
  return data[view].total.revenue;
}

test('rollups and incremental tables take in what is written after a restore, whatever its id', async () => {
  const first = await newCluster(ORDERS);
  await cli(['build'], first);
  // Two restored clusters have the same oids and xmins in their catalogs.
  const second = await restored(first);
  passTransactions(second, 1000);
  run(second, RAISE);
  await cli(['build'], second);

  const third = await restored(second);
  run(third, RAISE);
  expect(await revenue('sales', third)).toBe(32);
  passTransactions(third, 2000);
  await cli(['build'], third);
  const answers = await Promise.all(['sales', 'copied', 'doubled'].map((view) => revenue(view, third)));
  expect(answers).toEqual([32, 32, 64]);
});

test('a load forgets the commits that its source lost in going back to a backup', async () => {
  const [warehouse, source] = [await newCluster(ORDERS), await newCluster(ORDERS)];
  const backup = await newCluster('', source);
  backup.stop();
  run(source, RAISE);
  await cli(['build'], warehouse, source);
  expect(await revenue('copied', warehouse)).toBe(31);

  source.stop();
  backup.start();
  backup.promote();
  run(backup, 'checkpoint');
  passTransactions(backup, 100);
  await cli(['build'], warehouse, backup);
  expect(await revenue('copied', warehouse)).toBe(30);
});
