import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { eventually, realServer } from '../support/index.ts';
import { cappedServer, SENDER, times } from './sweep.ts';

type Site = ReturnType<typeof cappedServer>;

const MODEL = `
tables:
  orders: { webhook: intake, key: id, history: true, columns: { id: bigint }, measures: { n: count(*) } }
views:
  orders: { base: orders, fields: { n: orders.n } }
`;
const COUNT = 'orders { total { n } }';

/** Gives how long the 202 took. */
async function deliver(site: Site, from: number, count: number) {
  const body = times(count, (at) => `{"id":${from + at},"lines":[{"a":1},{"a":2},{"a":3}]}`).join('\n');
  const startedAt = Date.now();
  expect((await site.post('/webhooks/intake', body, SENDER)).status).toBe(202);
  return Date.now() - startedAt;
}

describe('under senders that never rest', () => {
  const site = cappedServer(MODEL);

  test('no event is refused, and queries are whole and wait no longer as it goes on', async () => {
    const end = Date.now() + 40_000;
    let [sent, acknowledged, slowestReply, slowestQuery] = [0, 0, 0, 0];
    const senders = times(4, async () => {
      while (Date.now() < end) {
        sent += 500;
        const took = await deliver(site, sent, 500);
        slowestReply = Math.max(slowestReply, took);
        acknowledged += 500;
      }
    });
    while (Date.now() < end) {
      await sleep(1000);
      const [before, startedAt] = [acknowledged, Date.now()];
      expect((await site.result(COUNT)).total.n).toBeGreaterThanOrEqual(before);
      slowestQuery = Math.max(slowestQuery, Date.now() - startedAt);
    }
    await Promise.all(senders);
    process.stderr.write(`${sent} events. Slowest 202: ${slowestReply} ms. Slowest query: ${slowestQuery} ms\n`);
    expect((await site.result(COUNT)).total.n).toBe(sent);
    // The embedded database slows them by itself, since storing and applying take turns in its one session.
    if (realServer) expect(site.run.output()).toContain('senders are being slowed');
    expect(slowestReply).toBeLessThan(5000);
    expect(slowestQuery).toBeLessThan(20_000);
  }, 120_000);
});

describe('with more backlog than query_timeout allows for', () => {
  const site = cappedServer(`${MODEL}settings: { query_timeout: 2 seconds }`);

  test('a query fails in time, and is answered whole once the table has caught up', async () => {
    await deliver(site, 0, 100_000);
    const startedAt = Date.now();
    const { errors } = await site.graphql(COUNT);
    expect(errors).toMatchObject([
      { message: expect.stringContaining('out of date'), extensions: { code: 'OVERLOADED' } },
    ]);
    expect(Date.now() - startedAt).toBeLessThan(4000);
    expect((await eventually(() => site.result(COUNT), 100)).total.n).toBe(100_000);
  }, 120_000);
});
