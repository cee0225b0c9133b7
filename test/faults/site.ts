// A Postgres cluster, and real server processes that reach it over connections that can be cut.
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createPool } from '../../src/db/pool.ts';
import {
  afterFile,
  type Client,
  type CliRun,
  clientOf,
  JWT_SECRET,
  scratchFolder,
  startCli,
  startCluster,
} from '../support/index.ts';
import { startRelay } from './relay.ts';

export const STOCK_ROWS = 2000;

const MODEL = `
webhooks:
  bank: { provider: token, secret_env: BANK_TOKEN, event_id: id }
tables:
  # With no key, an event that is applied twice shows twice.
  payments:
    webhook: bank
    columns: { id: text, account: bigint, step: bigint, paid_at: timestamptz }
    measures: { payment_count: count(*) }
  payments__lines:
    measures: { line_count: count(*), balance: sum(amount) }
  payments__lines__taxes:
    measures: { tax_count: count(*) }
  accounts:
    webhook: bank
    key: account
    version: step
    history: true
    discover: false
    columns: { account: bigint, step: bigint }
  totals: { sql: "select account, count(*) as payments from payments group by 1", key: account, materialize: table }
  stock:
    load: { file: stock.csv }
    key: id
    measures: { items: count(*), oldest: min(edition), newest: max(edition) }
views:
  payments:
    base: payments
    fields:
      paid_at: payments.paid_at
      payment_count: payments.payment_count
      line_count: payments__lines.line_count
      balance: payments__lines.balance
      tax_count: payments__lines__taxes.tax_count
  stock:
    base: stock
    fields: { items: stock.items, oldest: stock.oldest, newest: stock.newest }
rollups:
  by_day: { view: payments, time: { field: paid_at, grain: day }, measures: [payment_count] }
selectors:
  often: { select: [stock], schedule: "*/2 * * * * *" }
`;

export interface Server extends CliRun {
  /** Set once it has said that it is ready. */
  client?: Client;
  readonly ready: Promise<void>;
}

export async function createSite({ queryTimeout = '60 seconds' } = {}) {
  const cluster = await startCluster();
  afterFile(cluster.remove);
  const relay = await startRelay(cluster.port);
  const sql = createPool(cluster.url, { max: 3 });
  afterFile(() => sql.end({ timeout: 0 }));
  const cwd = scratchFolder();
  mkdirSync(join(cwd, 'semantic'));
  writeFileSync(join(cwd, 'semantic/model.yml'), `${MODEL}settings: { query_timeout: ${queryTimeout} }`);
  const env = {
    DATABASE_URL: relay.url,
    BASEVIEW_JWT_SECRET: JWT_SECRET,
    BASEVIEW_LOG_LEVEL: 'warn',
    BANK_TOKEN: 'secret',
  };
  const servers = new Set<Server>();
  const start = (command: string, overrides = {}) => startCli(command, { cwd, env: { ...env, ...overrides } });

  function startServer(overrides = {}): Server {
    const run = start('serve --port 0', overrides);
    const ready = new Promise<void>((resolve, reject) => {
      run.child.stdout?.on('data', () => {
        const [, url] = /ready at (\S+)\n/.exec(run.output()) ?? [];
        if (!url) return;
        server.client = clientOf(url);
        resolve();
      });
      run.finished.then(({ output }) => reject(new Error(`The server ended: ${output}`)));
    });
    ready.catch(() => {});
    const server: Server = { ...run, ready };
    servers.add(server);
    return server;
  }

  async function kill(run: CliRun) {
    servers.delete(run as Server);
    run.child.kill('SIGKILL');
    await run.finished;
  }

  const killServers = () => Promise.all([...servers].map(kill));

  let edition = 0;
  /** Changes every row of the file, and gives the edition that they then have. */
  function restock() {
    edition++;
    const lines = Array.from({ length: STOCK_ROWS }, (_, id) => `${id},${edition}\n`);
    writeFileSync(join(cwd, 'draft'), `id,edition\n${lines.join('')}`);
    renameSync(join(cwd, 'draft'), join(cwd, 'stock.csv'));
    return edition;
  }

  restock();
  return { cluster, relay, sql, servers, start, startServer, kill, killServers, restock };
}

export type Site = Awaited<ReturnType<typeof createSite>>;
