// Connections that neither answer nor close.
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, jest, test } from '@jest/globals';
import { openDatabase } from '../../src/db/open.ts';
import { afterFile, createProject, eventually, startCluster, startPooler } from '../support/index.ts';
import { type Relay, startRelay } from './relay.ts';
import { createSite, type Server, type Site } from './site.ts';
import { startTraffic, type Traffic } from './traffic.ts';

jest.setTimeout(180_000);

const QUERY_TIMEOUT_MS = 3000;

async function readiness({ client }: Server) {
  return (await fetch(`${client?.url}/readyz`, { signal: AbortSignal.timeout(4000) })).status;
}

describe.each(['directly', 'through PgBouncer'])('connected %s', (way) => {
  let site: Site;
  let traffic: Traffic;
  let port: number;
  let relay: Relay;
  let server: Server;

  /** Loses a server's link while it applies events, and so holds the table's lock. */
  async function loseInMidWrite(lose: () => unknown) {
    await site.sql.begin(async (tx) => {
      await tx`lock baseview_data.payments__lines in share mode`;
      const blocked = () => site.sql`select from pg_stat_activity where wait_event = 'relation'`;
      await eventually(async () => expect(await blocked()).not.toHaveLength(0));
      await lose();
    });
  }

  beforeAll(async () => {
    site = await createSite({ queryTimeout: `${QUERY_TIMEOUT_MS / 1000} seconds` });
    port = way === 'directly' ? site.cluster.port : Number((await startPooler(site.cluster.url, 40)).port);
    relay = await startRelay(port);
    server = site.startServer({ DATABASE_URL: relay.url });
    await server.ready;
    traffic = startTraffic(site);
    await traffic.flows();
  });

  test('all is refused in time while the network is silent, and served again once it is back', async () => {
    Object.assign(traffic.slowestMs, { delivery: 0, query: 0 });
    relay.silence();
    expect(await readiness(server)).toBe(503);
    const { errors } = await (server.client?.graphql('stock { rows { items } }') ?? {});
    expect(errors[0].extensions.code).toBe('UNAVAILABLE');
    await sleep(15_000);
    expect(await readiness(server)).toBe(503);
    expect(await (await fetch(`${server.client?.url}/metrics`)).text()).not.toMatch(/state="open"\} [1-9]/);
    relay.restore();
    await eventually(async () => expect(await readiness(server)).toBe(200), 10);
    await traffic.flows(30);
    expect(traffic.slowestMs.query).toBeLessThan(QUERY_TIMEOUT_MS + 2000);
    expect(traffic.slowestMs.delivery).toBeLessThan(9500);
  });

  test('service resumes when only the open connections are lost, one of them with a lock', async () => {
    await loseInMidWrite(relay.loseOpenConnections);
    await eventually(async () => expect(await readiness(server)).toBe(503), 5);
    await eventually(() => server.client?.rows('stock { rows { items } }'), 10);
    await eventually(() => server.client?.rows('payments { rows { line_count } }'), 25);
    await traffic.flows();
  });

  test('service resumes when a single connection is lost, as it stores events, applies them or looks for changes', async () => {
    for (const text of [
      /"w":"bank"/,
      /insert into "baseview_data"."payments"/,
      /as rereading/,
      /pg_current_snapshot\(\), extract/,
    ]) {
      // A prepared statement's text is sent only on a new connection.
      relay.cut();
      await relay.loseOneAt(text);
      await traffic.flows();
    }
  });

  test('a server that vanishes with a lock holds up another for seconds only', async () => {
    const other = { DATABASE_URL: (await startRelay(port)).url };
    await loseInMidWrite(() => [relay.silence(), site.kill(server)]);
    const vanishedAt = Date.now();
    server = site.startServer(other);
    await server.ready;
    await eventually(() => server.client?.rows('payments { rows { line_count } }'), 40);
    expect(Date.now() - vanishedAt).toBeLessThan(40_000);
    relay.restore();
    await traffic.audit();
    await site.killServers();
  });

  test('SIGTERM ends a server whose network is silent', async () => {
    server = site.startServer({ DATABASE_URL: relay.url });
    await server.ready;
    relay.silence();
    const asked = server.client?.graphql('stock { rows { items } }');
    await sleep(1000);
    const signalledAt = Date.now();
    server.child.kill('SIGTERM');
    expect((await asked).errors[0].extensions.code).toBe('UNAVAILABLE');
    expect((await server.finished).status).toBe(0);
    expect(Date.now() - signalledAt).toBeLessThan(15_000);
  });
});

test('the primary answers for a replica that is silent, and the replica is used again later', async () => {
  const site = await createSite({ queryTimeout: '20 seconds' });
  const standby = await startCluster({}, site.cluster);
  afterFile(standby.remove);
  const relay = await startRelay(standby.port);
  const server = site.startServer({ DATABASE_REPLICA_URLS: relay.url });
  await server.ready;
  const traffic = startTraffic(site);
  const openToReplica = async (count: RegExp) => {
    const metrics = await (await fetch(`${server.client?.url}/metrics`)).text();
    expect(/pool="replica.*state="open"\} (\d+)/.exec(metrics)?.[1]).toMatch(count);
  };
  await traffic.flows();
  await openToReplica(/^[1-9]/);
  relay.silence();
  await eventually(() => openToReplica(/^0/), 12);
  await traffic.flows();
  relay.restore();
  await eventually(() => openToReplica(/^[1-9]/));
  expect(traffic.figures.refused).toBe(0);
  await traffic.audit();
  await site.killServers();
});

test('a pooler that is too busy to pass on the heartbeat is not taken for silent', async () => {
  const { url } = await createProject();
  const database = await openDatabase({ url: (await startPooler(url ?? '', 1)).href });
  afterFile(database.close);
  const slow = database.sql`select from pg_sleep(18)`.execute();
  await eventually(() => expect(database.inDoubt()).toBe(true));
  expect(await slow).toHaveLength(1);
  await eventually(() => expect(database.inDoubt()).toBe(false));
});

test('a load whose source is slow to begin keeps its turn while another build waits', async () => {
  const project = await createProject({
    sql: 'create view slow as select 1 as id from pg_sleep(28)',
    model: `
sources: { own: { type: postgres, url_env: DATABASE_URL } }
tables: { copied: { load: { source: own, table: public.slow } } }`,
  });
  const builds = await Promise.all([project.cli('build'), project.cli('build')]);
  expect(builds.map(({ status, output }) => status && output)).toEqual([0, 0]);
  expect(await project.rows('select id from baseview_data.copied')).toEqual([['1']]);
});
