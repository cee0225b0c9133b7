// Senders and readers that never rest, and what must hold for them whatever breaks.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { afterFile, type Client, eventually } from '../support/index.ts';
import { type Site, STOCK_ROWS } from './site.ts';

export const LIGHT = { senders: 2, batch: 5, pauseMs: 40 };
export const HEAVY = { senders: 8, batch: 40, pauseMs: 40 };
const PASSING_FAILURES = ['UNAVAILABLE', 'OVERLOADED', 'TIMEOUT'];

/** The same numbers in [0, 1) for the same seed. */
export function seeded(seed: number): () => number {
  let state = seed;
  const next = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  next();
  return next;
}

function batchOf(batch: number, size: number) {
  return Array.from({ length: size }, (_, index) => {
    const step = batch * size + index;
    const paid_at = `2025-03-1${batch % 7}T10:00:00Z`;
    // Every so often the table has to gain a column.
    const extra = { [`extra_${Math.floor(Math.sqrt(batch >> 4))}`]: step };
    return {
      ...extra,
      id: `e${step}`,
      step,
      account: step % 23,
      paid_at,
      lines: [
        { amount: step, taxes: [{ rate: 5 }, { rate: 20 }] },
        { amount: -step, taxes: [{ rate: 0 }] },
      ],
    };
  });
}

export const post = (client: Client, body: string) =>
  client.post('/webhooks/bank', body, { authorization: 'Bearer secret' });

export function startTraffic(site: Site, { senders, batch: size, pauseMs } = LIGHT) {
  const figures = { events: 0, resent: 0, cutOff: 0, answers: 0, refused: 0 };
  /** The longest waits for a reply of any kind. */
  const slowestMs = { delivery: 0, query: 0 };
  const wrong: string[] = [];
  const answered = new WeakMap<Client, number>();
  let batches = 0;
  let turn = 0;
  let running = true;
  let abandoned = false;

  const clients = () => [...site.servers].flatMap(({ client }) => client ?? []);
  const anyClient = () => clients()[turn++ % clients().length];

  function timed<Reply>(kind: keyof typeof slowestMs, reply: Promise<Reply>) {
    const startedAt = Date.now();
    return reply.finally(() => {
      slowestMs[kind] = Math.max(slowestMs[kind], Date.now() - startedAt);
    });
  }

  /** An acknowledged batch is never sent again, so a lost one stays lost. */
  async function deliver() {
    const body = JSON.stringify(batchOf(batches++, size));
    for (; !abandoned; await sleep(50)) {
      const client = anyClient();
      if (!client) continue;
      const reply = await timed('delivery', post(client, body)).catch(({ cause }) => {
        if (cause?.code !== 'ECONNREFUSED') figures.cutOff++;
      });
      const text = await reply?.text().catch(() => '');
      if (reply?.status === 202) break;
      if (reply && reply.status !== 503) wrong.push(`A delivery got ${reply.status}: ${text}`);
      figures.resent++;
    }
    figures.events += size;
  }

  async function ask(client: Client, query: string) {
    const reply = await timed('query', client.graphql(query)).catch(() => undefined);
    if (reply?.errors && !PASSING_FAILURES.includes(reply.errors[0].extensions?.code)) wrong.push(reply.raw);
    if (!reply || reply.errors) return void figures.refused++;
    figures.answers++;
    return reply.data[query.split(' ')[0]].rows[0];
  }

  async function readPayments(fields: string) {
    const client = anyClient();
    const acknowledged = figures.events;
    const row = client && acknowledged && (await ask(client, `payments { rows { ${fields} } }`));
    if (!row) return;
    answered.set(client, (answered.get(client) ?? 0) + 1);
    const { payment_count: count, line_count = 2 * count, tax_count = 3 * count, balance = 0 } = row;
    const whole = count % size === 0 && line_count === 2 * count && tax_count === 3 * count && balance === 0;
    if (!whole || count < acknowledged || count > batches * size)
      wrong.push(`${JSON.stringify(row)} after ${acknowledged} events were acknowledged`);
  }

  async function readStock() {
    const client = anyClient();
    const row = client && (await ask(client, 'stock { rows { items oldest newest } }'));
    if (row && (row.items !== STOCK_ROWS || row.oldest !== row.newest)) wrong.push(JSON.stringify(row));
  }

  const jobs = [
    ...Array.from({ length: senders }, () => deliver),
    () => readPayments('payment_count line_count tax_count balance'),
    () => readPayments('payment_count'),
    readStock,
  ];
  const loops = jobs.map(async (job) => {
    for (; running; await sleep(pauseMs)) await job();
  });
  afterFile(() => {
    [running, abandoned] = [false, true];
  });

  /** Waits until events are taken again, and every server answers. */
  async function flows(seconds = 40) {
    const events = figures.events;
    const before = clients().map((client) => [client, answered.get(client) ?? 0] as const);
    await eventually(() => {
      expect([...site.servers].filter(({ child }) => child.exitCode !== null).map((each) => each.output())).toEqual([]);
      expect(figures.events).toBeGreaterThan(events + senders * size);
      for (const [client, count] of before) expect(answered.get(client)).toBeGreaterThan(count + 2);
    }, seconds);
    expect(wrong).toEqual([]);
  }

  /** Stops, and compares all that is stored with what was acknowledged. */
  async function audit(sql = site.sql) {
    await flows();
    running = false;
    await Promise.all(loops);
    const sent = batches * size;
    for (const client of clients()) {
      const rows = await client.rows('payments { rows { payment_count line_count tax_count } }');
      expect(rows).toEqual([{ payment_count: sent, line_count: 2 * sent, tax_count: 3 * sent }]);
    }
    const ids = sql`select 'e' || n from generate_series(0, ${sent - 1}::int) n`;
    for (const stored of [
      sql`select event_id from baseview.webhook_events`,
      sql`select id from baseview_data.payments`,
    ]) {
      const lostOrDoubled = await sql`(${ids} except all ${stored}) union all (${stored} except all ${ids}) limit 20`;
      expect([...lostOrDoubled]).toEqual([]);
    }
    const expected = sql`select n % 23 as account, max(n) as step, count(*)::int as payments
      from generate_series(0, ${sent - 1}::int) n group by 1 order by 1`;
    const edition = site.restock();
    await eventually(async () => {
      const stored = await sql`select account::int, a.step::int, payments::int from baseview_data.accounts a
        join baseview_data.accounts_history h using (account, step) join baseview_data.totals using (account)
        where _valid_to is null order by 1`;
      expect([...stored]).toEqual([...(await expected)]);
      for (const client of clients())
        expect(await client.rows('stock { rows { oldest } }')).toEqual([{ oldest: edition }]);
    }, 40);
    expect(wrong).toEqual([]);
  }

  return { figures, slowestMs, flows, audit };
}

export type Traffic = ReturnType<typeof startTraffic>;
