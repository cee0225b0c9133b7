// Waits that Postgres or Node's HTTP server times, so that no test clock reaches them. They run side by side.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { type AddressInfo, createServer } from 'node:net';
import { expect, test } from '@jest/globals';
import { createPool } from '../../src/db/pool.ts';
import { afterFile, postgresPrograms, startCluster } from '../support/index.ts';
import { expectWithinCap } from './memory.ts';
import { cappedCommands, cappedServer, ROWS, SENDER, times } from './sweep.ts';

const site = cappedServer();
const [connecting, notifying, locked, copying] = times(4, () => cappedCommands());

const silent = createServer((socket) => socket.resume().on('error', () => {}));
await once(silent.listen(0, '127.0.0.1'), 'listening');
afterFile(() => void silent.close());
const SILENT = `127.0.0.1:${(silent.address() as AddressInfo).port}`;

/** The outcome must come after this many seconds, and within `slack` more. */
function givesUp(
  what: string,
  [seconds, slack]: number[],
  wait: () => Promise<string>,
  outcome: RegExp,
  define = test.concurrent,
) {
  const check = async () => {
    const startedAt = Date.now();
    expect(await wait()).toMatch(outcome);
    expect(Date.now() - startedAt).toBeGreaterThan(seconds * 1000);
  };
  define(`${what} after ${seconds} seconds`, check, (seconds + slack) * 1000);
}

const loading = (keys = '') => `
sources: { erp: { type: postgres, url_env: ERP_URL } }
tables: { items: { load: { source: erp, table: public.items }, ${keys} } }`;

/** Builds while a transaction is open in a source of its own, since an open one holds up slots in the whole cluster. */
async function buildBehind(commands: typeof locked, statement: string, keys?: string) {
  const cluster = await startCluster({ fsync: 'off' });
  const source = createPool(cluster.url, {});
  afterFile(() => source.end({ timeout: 0 }).then(cluster.remove));
  await source`create table items (id int primary key)`;
  return source.begin(async (transaction) => {
    await transaction.unsafe(statement);
    return commands.run('build', loading(keys), { ERP_URL: cluster.url });
  });
}
const withSource = postgresPrograms() ? test.concurrent : test.concurrent.skip;

givesUp(
  "a first copy behind an open transaction fails (needs Postgres's server programs)",
  [300, 30],
  () => buildBehind(copying, 'insert into items values (1)', 'incremental: changes'),
  /^exit 1 .*open for over 5 minutes/s,
  withSource,
);

givesUp(
  "a load from a locked table fails (needs Postgres's server programs)",
  [60, 30],
  () => buildBehind(locked, 'lock table items'),
  /^exit 1 .*erp.*lock/s,
  withSource,
);

// Node looks for overdue requests every 30 seconds.
givesUp(
  'a request that is never finished is refused',
  [120, 40],
  async () => {
    await site.start();
    const outgoing = request(`${site.url}/webhooks/intake`, { method: 'POST', agent: false, headers: SENDER });
    outgoing.on('error', () => {}).write('{');
    const [{ statusCode }] = await once(outgoing, 'response');
    // Jest runs no hooks around concurrent cases.
    expectWithinCap('server', readFileSync(`/proc/${site.run.child.pid}/status`, 'utf8'));
    return `${statusCode}, then ${(await site.result('items { total { n } }')).total.n} rows`;
  },
  new RegExp(`^408, then ${ROWS} rows$`),
);

givesUp(
  'a load from a source that does not answer fails',
  [10, 20],
  () => connecting.run('build', loading(), { ERP_URL: `postgres://reader@${SILENT}/erp` }),
  /^exit 1 .*erp/s,
);

givesUp(
  'a failure message that is not taken is dropped',
  [10, 20],
  () =>
    notifying.run('build', 'settings: { notify_env: CHAT }\ntables: { lost: { load: { command: ["false"] } } }', {
      CHAT: `http://${SILENT}/`,
    }),
  /^exit 1 .*Could not send the failure message/s,
);
