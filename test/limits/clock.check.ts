// Limits of minutes and more, reached by moving the server's clock or by back-dating what it has stored.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { frame, rawClient } from '../pgwire/raw-client.ts';
import { afterFile, eventually, onRealServer } from '../support/index.ts';
import { cappedServer, LASTING, SENDER } from './sweep.ts';

const MINUTE = 60;
const { publicKey, privateKey } = await generateKeyPair('ES256');
const provider = { keys: [{ ...(await exportJWK(publicKey)), kid: 'first' }], asked: 0 };
const keyServer = createServer((_, response) =>
  response.end(JSON.stringify({ keys: provider.keys, n: ++provider.asked })),
);
await once(keyServer.listen(0, '127.0.0.1'), 'listening');
afterFile(() => void keyServer.close().closeAllConnections());

const site = cappedServer(
  `
settings: { keep_events: 90 days }
tables:
  events: { webhook: intake, columns: { v: bigint }, measures: { n: count(*) } }
  growing: { load: { file: growing.csv } }
views:
  events: { base: events, fields: { n: events.n } }`,
  {
    clock: true,
    files: { 'growing.csv': 'id,a\n1,1\n' },
    env: {
      BASEVIEW_JWKS_URL: `http://127.0.0.1:${(keyServer.address() as AddressInfo).port}/keys`,
      BASEVIEW_JWT_ISSUER: 'id',
      BASEVIEW_JWT_AUDIENCE: 'baseview',
    },
  },
);
const ask = (text: string) => site.result(text, { as: LASTING });
const BUILD = 'mutation { build(select: "growing") { status steps { message } } }';

test('a SQL session may be idle for an hour', async () => {
  const client = await rawClient(site.sqlPort);
  await client.signIn(LASTING);
  for (const _ of ['from signing in', 'from the last statement']) {
    await site.jump(59 * MINUTE);
    expect((await client.send(frame('Q', 'select 1'))).tags).toBe('TDCZ');
  }
  await site.jump(60 * MINUTE + 1);
  expect(await client.reply()).toMatchObject({ errors: ['57P05'], tags: 'E.' });
});

const signed = (kid: string) =>
  new SignJWT({ ...LASTING, iss: 'id', aud: 'baseview' }).setProtectedHeader({ alg: 'ES256', kid }).sign(privateKey);
const statusAs = async (token: string) => (await site.graphql('items { total { n } }', { as: token })).status;

test('unknown keys are fetched once a second, and a withdrawn one stops working within twenty minutes', async () => {
  expect(await statusAs(await signed('first'))).toBe(200);
  const [before, startedAt] = [provider.asked, Date.now()];
  for (let kid = 0; kid < 200; kid++) expect(await statusAs(await signed(`unknown ${kid}`))).toBe(401);
  expect(provider.asked - before).toBeLessThanOrEqual(1 + (Date.now() - startedAt) / 1000);
  provider.keys = [];
  // At worst, a token is first seen just before the keys are fetched again.
  await site.jump(9.5 * MINUTE);
  const late = await signed('first');
  expect(await statusAs(late)).toBe(200);
  await site.jump(10 * MINUTE + 1);
  expect(await statusAs(late)).toBe(401);
});

test('raw events lose their bodies after keep_events, and their rows stay', async () => {
  await site.post('/webhooks/intake', '[{"v":91},{"v":89}]', SENDER);
  expect(await ask('events { total { n } }')).toEqual({ total: { n: 2 } });
  await site.project.run(`update baseview.webhook_events
    set received_at = now() - (convert_from(body, 'UTF8')::json ->> 'v' || ' days')::interval`);
  await site.jump(10 * MINUTE);
  const bodies = `select convert_from(body, 'UTF8') from baseview.webhook_events order by seq`;
  await eventually(async () => expect(await site.project.rows(bodies)).toEqual([[null], ['{"v":89}']]));
  expect(await ask('events { total { n } }')).toEqual({ total: { n: 2 } });
});

test('runs are kept for 30 days, and automatic ones for 200 runs', async () => {
  await site.project.run(`
    insert into baseview.build_runs (trigger, status, started_at)
    values ('29 days', 'SUCCEEDED', now() - interval '29 days'), ('31 days', 'SUCCEEDED', now() - interval '31 days');
    insert into baseview.build_runs (trigger, status) select 'changed input', 'SUCCEEDED' from generate_series(1, 201)`);
  await ask(BUILD);
  const kept = `select trigger, count(*) from baseview.build_runs where trigger ~ 'days|changed' group by 1 order by 1`;
  expect(await site.project.rows(kept)).toEqual([
    ['29 days', '1'],
    ['changed input', '200'],
  ]);
});

onRealServer.test('a change of columns waits 5 minutes for readers, then fails and changes nothing', async () => {
  site.project.write('growing.csv', 'id,a,b\n1,2,2\n');
  await site.project.sql.begin(async (reader) => {
    await reader`select from baseview_data.growing`;
    const building = ask(BUILD);
    await sleep(2000);
    await site.jump(4.5 * MINUTE);
    expect(await Promise.race([building, sleep(2000, 'waiting')])).toBe('waiting');
    await site.jump(0.5 * MINUTE);
    expect(await building).toEqual({ status: 'FAILED', steps: [{ message: expect.stringContaining('5 minutes') }] });
  });
  expect(await site.project.rows('select a from baseview_data.growing')).toEqual([['1']]);
});

test('a log that nothing reads drops its lines past 32 MB', async () => {
  const { stderr } = site.run.child;
  const logged = () => site.run.output().length;
  const before = logged();
  stderr?.pause();
  // Each query's line names its caller.
  const as = { ...LASTING, sub: 'x'.repeat(10_000) };
  for (let asked = 0; asked < 4000; asked++) await site.result('items { total { n } }', { as });
  stderr?.resume();
  await eventually(() => expect(logged() - before).toBeGreaterThan(31 * 2 ** 20));
  await sleep(500);
  expect(logged() - before).toBeLessThan(34 * 2 ** 20);
}, 60_000);

test('a server that is stopping gives requests 25 seconds', async () => {
  const begin = () => {
    const outgoing = request(`${site.url}/webhooks/intake`, { method: 'POST', agent: false, headers: SENDER });
    outgoing.write('{');
    return outgoing;
  };
  const [finishing, stalled] = [begin(), begin()];
  const cut = once(stalled, 'error');
  await sleep(300);
  site.run.child.kill('SIGTERM');
  await eventually(() => expect(fetch(`${site.url}/healthz`)).rejects.toThrow());
  await site.jump(20);
  expect((await once(finishing.end('}'), 'response'))[0].statusCode).toBe(202);
  await site.jump(5);
  await cut;
  expect((await site.run.finished).status).toBe(0);
  await site.start();
});
