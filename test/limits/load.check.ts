import { once } from 'node:events';
import { type ClientRequest, type IncomingMessage, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, describe, expect, test } from '@jest/globals';
import { ADMIN_CLAIMS, eventually, needs, onRealServer, realServer, token } from '../support/index.ts';
import { cappedServer, GATE, MB, SENDER, times } from './sweep.ts';

const onEmbedded = needs('the embedded database', !realServer);

type Site = ReturnType<typeof cappedServer>;

const sent: ClientRequest[] = [];
const hangUp = () => sent.splice(0).map((each) => each.destroy());
const caller = (sub: string) => ({ authorization: `Bearer ${token({ ...ADMIN_CLAIMS, sub })}` });

/** A request on a connection of its own, whose reply stays unread until it is asked for. */
function begin(site: Site, path: string, headers: Record<string, string>) {
  const options = { method: 'POST', agent: false, headers: { 'content-type': 'application/json', ...headers } };
  const outgoing = request(site.url + path, options).on('error', () => {});
  sent.push(outgoing);
  return { outgoing, reply: new Promise<IncomingMessage>((resolve) => outgoing.once('response', resolve)) };
}

function post(site: Site, path: string, body: unknown, headers: Record<string, string>) {
  const { outgoing, reply } = begin(site, path, headers);
  outgoing.end(JSON.stringify(body));
  return reply;
}

async function outcome(reply: Promise<IncomingMessage>): Promise<string> {
  const response = await reply;
  const text = Buffer.concat(await response.toArray()).toString();
  return `${response.statusCode} ${/"code":"(\w+)"/.exec(text)?.[1] ?? ''}`.trim();
}

/** Counts the outcomes as they arrive. */
function tally(replies: Promise<IncomingMessage>[]): Record<string, number> {
  const counts: Record<string, number> = {};
  const count = (each: string) => Object.assign(counts, { [each]: (counts[each] ?? 0) + 1 });
  for (const reply of replies) outcome(reply).then(count, () => count('cut'));
  return counts;
}
const reaches = (counts: object, wanted: Record<string, number>) => eventually(() => expect(counts).toEqual(wanted));

async function holding(site: Site, lock: string, during: () => Promise<unknown>) {
  await site.project.sql.begin(async (transaction) => {
    await transaction.unsafe(lock);
    await during();
  });
}
const withGateShut = (site: Site, during: () => Promise<unknown>) =>
  holding(site, `select pg_advisory_xact_lock(${GATE})`, during);

function runningReaches(site: Site, count: number) {
  const waiting = `select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'advisory'`;
  return eventually(async () => expect(await site.project.rows(waiting)).toEqual([[String(count)]]));
}

let asked = 0;
/** Each differs from the last, since equal queries run once. */
const gated = (site: Site, sub: string) =>
  post(site, '/graphql', { query: `{ gated(where: { id: { lt: ${++asked} } }) { total { n } } }` }, caller(sub));

async function expectIntakeAndHealth(site: Site) {
  const signal = AbortSignal.timeout(2000);
  expect((await fetch(`${site.url}/healthz`, { signal })).status).toBe(200);
  expect((await fetch(`${site.url}/readyz`, { signal })).status).toBe(200);
  expect((await site.post('/webhooks/intake', '{"a":1}', SENDER, signal)).status).toBe(202);
}

describe('with the default settings', () => {
  afterEach(() => void hangUp());
  const site = cappedServer();

  onRealServer.test('9 queries run and 1,000 wait, and the caller with the most is refused first', async () => {
    let [greedy, modest] = [{}, {}];
    await withGateShut(site, async () => {
      greedy = tally(times(1009, () => gated(site, 'greedy')));
      await reaches(greedy, { '200 OVERLOADED': 1 });
      await runningReaches(site, 8);
      modest = tally(times(3, () => gated(site, 'modest')));
      await reaches(greedy, { '200 OVERLOADED': 3 });
      await runningReaches(site, 9);
      await expectIntakeAndHealth(site);
    });
    await reaches(greedy, { 200: 1006, '200 OVERLOADED': 3 });
    await reaches(modest, { 200: 3 });
  });

  onRealServer.test('5 exports run and 100 wait', async () => {
    const download = (sub: string) => post(site, '/export', { view: 'gated', fields: ['n'] }, caller(sub));
    let [greedy, modest] = [{}, {}];
    await withGateShut(site, async () => {
      greedy = tally(times(105, () => download('greedy')));
      await reaches(greedy, { '503 OVERLOADED': 1 });
      await runningReaches(site, 4);
      modest = tally(times(2, () => download('modest')));
      await reaches(greedy, { '503 OVERLOADED': 2 });
      await runningReaches(site, 5);
    });
    await reaches(greedy, { 200: 103, '503 OVERLOADED': 2 });
    await reaches(modest, { 200: 2 });
  });

  onEmbedded.test('4 exports run and 100 wait', async () => {
    const body = { view: 'items', fields: ['id', 'page'], records: true, where: { id: { lte: 2000 } } };
    const download = (sub: string) => post(site, '/export', body, caller(sub));
    // They keep their places, since nothing reads them.
    await Promise.all(['greedy', 'greedy', 'greedy', 'modest'].map(download));
    const waiting = tally(times(101, () => download('late')));
    await reaches(waiting, { '503 OVERLOADED': 1 });
    await sleep(500);
    expect(waiting).toEqual({ '503 OVERLOADED': 1 });
  });

  test('5,000 subscriptions all hear of a change, and one more is refused', async () => {
    const query = 'subscription { items(where: { kind: { eq: "new" } }) { total { n } } }';
    const subscribe = () => post(site, '/graphql', { query }, { ...caller('wall'), accept: 'text/event-stream' });
    const heard = [0, 0];
    const listen = (text: string) => {
      for (const [, count] of text.matchAll(/"n":(\d)/g)) heard[Number(count)]++;
    };
    for (let batch = 0; batch < 20; batch++) {
      for (const stream of await Promise.all(times(250, subscribe))) {
        stream.setEncoding('utf8').on('data', listen).on('error', listen.bind(null, ''));
      }
    }
    await eventually(() => expect(heard).toEqual([5000, 0]));
    expect(await outcome(subscribe())).toBe('503 OVERLOADED');
    await expectIntakeAndHealth(site);
    await site.project.run(`update items set kind = 'new' where id = 1`);
    await eventually(() => expect(heard).toEqual([5000, 5000]));
    hangUp();
    await eventually(async () => expect((await subscribe()).statusCode).toBe(200));
  }, 60_000);

  test('past 256 MB of bodies still arriving, a large one is refused and a small one is not', async () => {
    const blanks = Buffer.alloc(24 * MB, ' ');
    const upload = async () => {
      const begun = begin(site, '/webhooks/intake', SENDER);
      await new Promise((resolve) => begun.outgoing.write(blanks, resolve));
      return begun;
    };
    const stalled = await Promise.all(times(10, upload));
    await sleep(500);
    const extra = begin(site, '/webhooks/intake', SENDER);
    extra.outgoing.write(blanks.subarray(0, 17 * MB));
    expect((await extra.reply).statusCode).toBe(503);
    await expectIntakeAndHealth(site);
    for (const { outgoing, reply } of stalled) {
      outgoing.end('{}');
      expect(await outcome(reply)).toBe('202');
    }
  });

  test('deliveries wait for the database up to 128 MB and 8 seconds', async () => {
    const deliver = (megabytes: number) => post(site, '/webhooks/intake', { text: 'x'.repeat(megabytes * MB) }, SENDER);
    let first = {};
    await holding(site, 'lock table baseview.webhook_events', async () => {
      first = tally([deliver(0)]);
      await sleep(300);
      const startedAt = Date.now();
      const waiting = tally(times(7, () => deliver(20)));
      await reaches(waiting, { 503: 1 });
      expect(Date.now() - startedAt).toBeLessThan(8000);
      await reaches(waiting, { 503: 7 });
      expect(Date.now() - startedAt).toBeGreaterThan(8000);
    });
    await reaches(first, { 503: 1 });
    await eventually(async () => expect(await outcome(deliver(0))).toBe('202'));
  });
});

describe('with a query_timeout of 2 seconds', () => {
  afterEach(() => void hangUp());
  const site = cappedServer('settings: { query_timeout: 2 seconds }');

  onRealServer.test('running queries time out, and those that wait as long are refused', () =>
    withGateShut(site, async () => {
      const counts = tally(times(30, () => gated(site, 'greedy')));
      await eventually(() => expect(counts['200 TIMEOUT'] + counts['200 OVERLOADED']).toBe(30));
      await runningReaches(site, 0);
    }),
  );

  test('a slow query is stopped, and no query or delivery behind it is left waiting', async () => {
    const slow = outcome(post(site, '/graphql', { query: '{ slow { total { n } } }' }, caller('slow')));
    await sleep(500);
    const count = (id: number) => ({ query: `{ items(where: { id: { eq: ${id} } }) { total { n } } }` });
    const behind = times(1100, (id) => outcome(post(site, '/graphql', count(id), caller('greedy'))));
    const delivered = outcome(post(site, '/webhooks/intake', { type: 'behind' }, SENDER));
    expect([await slow, await delivered]).toEqual(['200 TIMEOUT', '202']);
    for (const each of await Promise.all(behind)) expect(each).toMatch(/^200( OVERLOADED)?$/);
    expect(await site.project.rows(`select count(*) from baseview.webhook_events where event_type = 'behind'`)).toEqual(
      [['1']],
    );
  });

  test('a query that cannot get at its table fails in time', () =>
    holding(site, 'lock table items', async () => {
      const reply = outcome(post(site, '/graphql', { query: '{ items { rows { kind n } } }' }, caller('patient')));
      expect(await Promise.race([reply, sleep(12_000, 'no answer', { ref: false })])).toMatch(
        /^200 (TIMEOUT|OVERLOADED)$/,
      );
    }));

  test('an export that is not read is dropped', async () => {
    const body = { view: 'items', fields: ['id', 'page'], records: true, where: { id: { lte: 2500 } } };
    const response = await post(site, '/export', body, caller('idle'));
    expect(response.statusCode).toBe(200);
    await sleep(3500);
    await expect(once(response.resume(), 'end')).rejects.toThrow(/aborted|ECONNRESET/);
  });
});
