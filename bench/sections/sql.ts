import { once } from 'node:events';
import { type AddressInfo, createConnection, createServer } from 'node:net';
import { bind, execute, frame, parse, STARTUP, SYNC } from '../../test/pgwire/raw-client.ts';
import { token } from '../../test/support/client.ts';
import type { Bench } from '../bench.ts';

const CONNECTIONS = 16;
const TAIL_BYTES = 200;
const CUSTOMERS = 50_000;
const READY_FOR_QUERY = frame('Z', Buffer.from('I'));

interface Case {
  readonly name: string;
  readonly sql: string;
  readonly graphql: string;
  /** Gives each run its own value, so that the cache cannot answer it. */
  readonly value?: () => number;
  readonly underLoad?: boolean;
}

let unused = 0;

const CASES: readonly Case[] = [
  {
    name: 'Repeated query',
    sql: 'select country, measure(revenue) from sales group by 1',
    graphql: '{ sales { rows { country revenue } } }',
    underLoad: true,
  },
  {
    name: 'Repeated query by month',
    sql: "select date_trunc('month', created_at), sum(order_total) from sales group by 1 order by 1",
    graphql: '{ sales { rows { created_at(grain: MONTH) order_total } } }',
    underLoad: true,
  },
  {
    name: 'Small query, new value',
    sql: 'select status, measure(order_total) from sales where customer_id = $1 group by 1',
    graphql: 'query ($v: Int) { sales(where: { customer_id: { eq: $v } }) { rows { status order_total } } }',
    value: () => 1 + (unused++ % CUSTOMERS),
    underLoad: true,
  },
  {
    name: 'Small query by month, new value',
    sql: "select date_trunc('month', created_at), sum(order_total) from sales where customer_id = $1 group by 1 order by 1",
    graphql:
      'query ($v: Int) { sales(where: { customer_id: { eq: $v } }) { rows { created_at(grain: MONTH) order_total } } }',
    value: () => 1 + (unused++ % CUSTOMERS),
    underLoad: true,
  },
  {
    name: '50,000 rows, new value',
    sql: 'select order_id, status, measure(order_total) from sales where order_id <= $1 group by 1, 2',
    graphql: 'query ($v: Int) { sales(where: { order_id: { lte: $v } }) { rows { order_id status order_total } } }',
    value: () => 50_000 + (unused++ % 100),
  },
];

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Like the GraphQL side, it reads the reply's bytes and parses none of them. */
async function connect(port: number) {
  const socket = createConnection({ port, host: '127.0.0.1', noDelay: true }).unref();
  /** Gives the end of the reply. */
  const send = (...messages: Buffer[]): Promise<Buffer> =>
    new Promise((resolve) => {
      let tail = Buffer.alloc(0);
      const read = (chunk: Buffer): void => {
        tail = Buffer.concat([tail, chunk.subarray(-TAIL_BYTES)]).subarray(-TAIL_BYTES);
        if (!tail.subarray(-READY_FOR_QUERY.length).equals(READY_FOR_QUERY)) return;
        socket.off('data', read);
        resolve(tail);
      };
      socket.on('data', read).write(Buffer.concat(messages));
    });
  await send(STARTUP, frame('p', token()));
  return async (text: string, value: number | undefined): Promise<void> => {
    const values = value === undefined ? [] : [Buffer.from(String(value))];
    const tail = await send(parse('', text), bind('', { values }), frame('D', 'P'), execute(), SYNC);
    if (!tail.includes('SELECT ')) throw new Error(`The statement failed: ${tail}`);
  };
}

export async function run(bench: Bench): Promise<void> {
  const port = await freePort();
  const server = await bench.serve(await bench.star(), '--sql-port', String(port));
  const idle = await Promise.all(Array.from({ length: CONNECTIONS }, () => connect(port)));
  const rows = [];
  for (const { name, sql, graphql, value, underLoad } of CASES) {
    const overGraphql = () => server.ask(graphql, { v: value?.() });
    const overSql = async (): Promise<void> => {
      const send = idle.pop() ?? (await connect(port));
      await send(sql, value?.());
      idle.push(send);
    };
    const perSecond = async (step: () => Promise<unknown>) =>
      underLoad ? (await bench.load(step, { connections: CONNECTIONS, seconds: 2 })).perSecond : undefined;
    const timing = underLoad ? { runs: 301, warmUps: 300 } : { runs: 11, warmUps: 2 };
    rows.push({
      Work: name,
      'GraphQL, a second': await perSecond(overGraphql),
      'SQL port, a second': await perSecond(overSql),
      'GraphQL, ms': await bench.median(overGraphql, timing),
      'SQL port, ms': await bench.median(overSql, timing),
    });
  }
  bench.table(rows);
}
