import { expect, test } from '@jest/globals';
import { bind, execute, frame, parse, type Reply, rawClient, SYNC } from '../pgwire/raw-client.ts';
import { eventually } from '../support/index.ts';
import { cappedServer, LASTING, MB, nested, sweep, times } from './sweep.ts';

const site = cappedServer();

const outcome = ({ errors, cells, tags }: Reply) =>
  errors[0] ?? (tags.endsWith('Z') ? `${cells.length} rows, last ${cells.at(-1)?.subarray(0, 20)}.` : 'closed');

/** In a session of its own. */
async function send(...messages: Buffer[]) {
  const client = await rawClient(site.sqlPort);
  await client.signIn();
  const reply = await client.send(...messages);
  client.socket.destroy();
  return outcome(reply);
}
const select = (text: string) => send(frame('Q', text));

const withValue = (text: string, value: Buffer) =>
  send(parse('', text), bind('', { values: [value] }), execute(), SYNC);

sweep([
  {
    what: 'bytes of a message',
    sizes: [4 * MB - 100, 4 * MB + 1],
    send: (size) => withValue('select length($1::text)', Buffer.alloc(size, 'x')),
    served: `last ${4 * MB - 100}.`,
    past: '08P01',
  },
  {
    what: 'bytes of a statement',
    sizes: [MB, MB + 1],
    send: (size) => select(`select length('${'x'.repeat(size - 17)}')`),
    served: `last ${MB - 17}.`,
    past: '54000',
  },
  {
    what: 'view queries',
    sizes: [50, 51],
    send: (size) => select(times(size, (at) => `select measure(n) from items where id <= ${at}`).join(' union all ')),
    served: '50 rows',
    past: '54001',
  },
  {
    what: 'constants',
    sizes: [50_000, 50_001],
    send: (size) => select(`select cardinality(array[${times(size, (index) => `'v${index}'`)}])`),
    served: 'last 50000.',
    past: '54000',
  },
  {
    what: 'levels of nesting',
    sizes: [300, 340],
    send: (size) => select(`select ${nested(size, 'abs(', '-7', ')')}`),
    served: 'last 7.',
    past: '54001',
  },
  {
    what: 'tables',
    sizes: [1900, 2000],
    send: (size) => select(`select count(*) from ${times(size, (index) => `(select 1) t${index}`)}`),
    served: 'last 1.',
    past: '54001',
  },
  {
    what: 'prepared statements',
    sizes: [5000, 5001],
    send: (size) =>
      send(...times(size, (at) => parse(`s${at}`, `select ${at}`)), bind(`s${size - 1}`), execute(), SYNC),
    served: 'last 4999.',
    past: '54000',
  },
  {
    what: 'open cursors',
    sizes: [32, 33],
    send(size) {
      const open = (at: number) =>
        `declare c${at} cursor for select id from items order by 1 limit 10000; fetch c${at};`;
      return select(`begin; ${times(size, open).join(' ')}`);
    },
    served: '32 rows, last 1.',
    past: '54000',
  },
  {
    what: 'rows',
    sizes: [100_000, 100_001],
    send: (size) => select(`select id, kind, at from items where id <= ${size} order by 1`),
    served: '100000 rows, last 100000.',
    past: '54000',
  },
  {
    what: 'rows of a cursor',
    sizes: [100_000, 100_001],
    send: (size) => select(`begin; declare c cursor for select id from items where id <= ${size}; fetch 10 from c`),
    served: '10 rows',
    past: '54000',
  },
  {
    what: 'values of a series',
    sizes: [100_000, 100_001],
    send: (size) => select(`select count(*) from generate_series(1, ${size})`),
    served: 'last 100000.',
    past: '54000',
  },
  {
    what: 'bytes of a token',
    sizes: [48_000, 50_000],
    // Base 64 makes four bytes of three.
    async send(size) {
      const client = await rawClient(site.sqlPort);
      const reply = await client.signIn({ ...LASTING, note: 'x'.repeat(size) });
      client.socket.destroy();
      return outcome(reply);
    },
    served: /^0 rows/,
    past: '08P01',
  },
  {
    what: 'megabytes of prepared statements',
    sizes: [16, 17],
    send: (size) =>
      send(...times(size, (at) => parse(`s${at}`, `select ${at}`.padEnd(MB - 100))), bind('s15'), execute(), SYNC),
    served: 'last 15.',
    past: '54000',
  },
  {
    what: 'savepoints',
    sizes: [1000, 1001],
    send: (size) => select(`begin; ${times(size, (at) => `savepoint s${at};`).join(' ')} rollback to s0; select 1`),
    served: 'last 1.',
    past: '54000',
  },
  {
    what: 'columns',
    sizes: [1600, 1601],
    send: (size) => select(`select ${times(size, (at) => `${at + 7} as c${at}`)}`),
    served: 'last 7.',
    past: '54011',
  },
  {
    what: 'terms',
    sizes: [190_000, 200_001],
    send: (size) => select(`select coalesce(${times(size, () => 'n')}) from generate_series(7, 7) n`),
    served: 'last 7.',
    past: '54001',
  },
  {
    what: 'length of a char(n)',
    sizes: [10_000, 10_001],
    send: (size) => select(`select octet_length('x'::char(${size}))`),
    served: 'last 10000.',
    past: '22023',
  },
  {
    what: 'megabytes of a result',
    sizes: [250, 257],
    send: (size) => select(`select id, page from items where id <= ${size * 64} order by 1`),
    served: `${250 * 64} rows, last ${250 * 64}.`,
    past: '54000',
  },
  ...[`repeat('x', SIZE)`, `lpad('x', SIZE)`, `rpad('x', SIZE)`, `format('%s', repeat('x', SIZE))`].map((call) => ({
    what: `bytes built by ${call}`,
    sizes: [4_000_000, 4 * MB + 1] as const,
    send: (size: number) => select(`select length(${call.replace('SIZE', String(size))})`),
    served: 'last 4000000.',
    past: '54000',
  })),
  {
    what: "megabytes of the port's own expressions",
    sizes: [127, 129],
    send: (size) => select(`select rpad(n::text, 16384, 'x') from generate_series(1, ${size * 64}) n`),
    served: `${127 * 64} rows`,
    past: '54000',
  },
]);

test('cursors that are each within the limit of a result are refused together', async () => {
  const open = (at: number) =>
    `declare c${at} cursor for select id, page from items where id > ${at} and id <= ${at + 3200}; fetch c${at};`;
  expect(await select(`begin; ${times(32, open).join(' ')}`)).toMatch(/^5[34]000/);
}, 60_000);

test('200 sessions are served, and one more is refused', async () => {
  const clients = await Promise.all(times(200, () => rawClient(site.sqlPort)));
  for (const client of clients) expect((await client.signIn()).errors).toEqual([]);
  expect((await (await rawClient(site.sqlPort)).signIn()).errors).toEqual(['53300']);
  const ask = (index: number) => frame('Q', `select measure(n) from items where id <= ${index}`);
  const replies = await Promise.all(clients.map((client, index) => client.send(ask(index))));
  expect(replies.map(outcome)).toEqual(times(200, (index) => `1 rows, last ${index}.`));
  for (const { socket } of clients) socket.destroy();
  await eventually(async () => expect(await select('select 1')).toBe('1 rows, last 1.'));
});

test('200 connections have 10 seconds to sign in, and one more is refused', async () => {
  const startedAt = Date.now();
  const silent = await Promise.all(times(200, () => rawClient(site.sqlPort)));
  expect(outcome(await (await rawClient(site.sqlPort)).reply())).toBe('53300');
  const replies = await Promise.all(silent.map((client) => client.reply()));
  expect(replies.map(outcome)).toEqual(times(200, () => '08006'));
  expect(Date.now() - startedAt).toBeGreaterThan(9900);
});
