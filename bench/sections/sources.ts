import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { eventually } from '../../test/support/eventually.ts';
import type { Project } from '../../test/support/project.ts';
import type { Bench } from '../bench.ts';
import type { BenchServer } from '../server.ts';

const MODEL = `
sources:
  bank: { type: postgres, url_env: BANK_URL, tables: "public.*", defaults: { incremental: changes } }
tables:
  pgbench_history:
    measures: { newest: max(id) }
views:
  transfers: { base: pgbench_history, fields: { newest: pgbench_history.newest } }`;

const TOTALS = (schema: string): string => `select
  (select sum(abalance) from ${schema}.pgbench_accounts), (select sum(tbalance) from ${schema}.pgbench_tellers),
  (select sum(bbalance) from ${schema}.pgbench_branches), (select count(*) from ${schema}.pgbench_history)`;

export async function run(bench: Bench): Promise<void> {
  const seconds = bench.scale ? 120 : 20;
  const bank = await bench.project();
  const pgbench = async (...flags: string[]) =>
    (await promisify(execFile)('pgbench', [...flags, bank.url ?? ''])).stdout;
  const transact = async (duration: number): Promise<number> =>
    Number(/tps = ([\d.]+)/.exec(await pgbench('-n', '-c', '4', '-T', String(duration)))?.[1]);
  await pgbench('-i', '-s', '2');
  await bank.run('alter table pgbench_history add id bigint generated always as identity primary key');
  const alone = await transact(5);
  const project = await bench.project({ model: MODEL, env: { BANK_URL: bank.url } });
  const { status, output } = await project.cli('build');
  if (status !== 0) throw new Error(output);
  const server = await bench.serve(project);
  const idle = await lags(bank, server, sleep(3000));
  const load = transact(seconds);
  const busy = await lags(bank, server, load);
  const expected = String(await bank.rows(TOTALS('public')));
  const drainMs = await bench.timed(() =>
    eventually(async () => {
      if (String(await project.rows(TOTALS('baseview_data'))) !== expected) throw new Error('The tables differ.');
    }),
  );
  const perSecond = await load;
  bench.table([
    { Source: 'pgbench with no replication', 'Transactions a second': alone },
    { Source: 'Idle', ...idle },
    {
      Source: `pgbench for ${seconds} s, its four tables replicated`,
      'Transactions a second': perSecond,
      'Row changes a second': 4 * perSecond,
      ...busy,
      'Equal after, ms': drainMs,
      'Peak MB': server.peakMegabytes(),
    },
  ]);
}

/** Until `ending`, commits one row after another and times each until a GraphQL query shows it. */
async function lags(bank: Project, server: BenchServer, ending: Promise<unknown>) {
  const ended = ending.then(() => true);
  const times: number[] = [];
  do {
    const [[id] = []] = await bank.rows('insert into pgbench_history (delta) values (0) returning id');
    const committed = performance.now();
    while ((await server.rows('transfers { rows { newest } }'))[0].newest < Number(id)) await sleep(20);
    times.push(performance.now() - committed);
  } while (!(await Promise.race([ended, sleep(Math.random() * 200, false)])));
  times.sort((a, b) => a - b);
  return { 'Commit to query, median ms': times[times.length >> 1], 'Worst ms': times.at(-1) };
}
