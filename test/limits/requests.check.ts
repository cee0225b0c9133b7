import { expect, test } from '@jest/globals';
import { needs, realServer } from '../support/index.ts';
import { cappedServer, LASTING, MB, ROWS, sweep, tenfold } from './sweep.ts';

const site = cappedServer(`
tables:
  notes:
    from: public.items
    dimensions: { note: "rpad(id::text, 100000, 'x')" }
    measures: { hoard: "cardinality(array_agg(rpad(id::text, 100000, 'x')))" }
views:
  notes: { base: notes, fields: { id: notes.id, note: notes.note, hoard: notes.hoard } }`);

async function ask(document: string) {
  const { errors, raw } = await site.graphql(document);
  return errors ? `${errors[0].extensions.code} ${errors[0].message}` : `answered ${raw.slice(-200)}`;
}

const span = (argument: string, unit: string, limit: number, served: string) => ({
  what: `${argument} in ${unit}`,
  sizes: [limit, limit + 1] as const,
  send: (size: number) =>
    ask(
      `items(where: { at: { during: "2024-01-01" } }) { rows { at(grain: DAY) today: n n(${argument}: { count: ${size}, unit: ${unit} }) } }`,
    ),
  served,
  past: new RegExp(`BAD_QUERY .*to ${limit},`),
});

sweep([
  {
    what: 'bytes of headers',
    sizes: [15_500, 16_385],
    async send(size) {
      const headers = { authorization: `Bearer ${site.token()}`, cookie: 'x'.repeat(size) };
      const response = await site.post('/graphql', '{"query":"{ items { total { n } } }"}', headers);
      return `${response.status} ${await response.text()}`;
    },
    served: `{"n":${ROWS}}`,
    past: /^431 .*header/i,
  },
  {
    what: "entries of an admin's list",
    sizes: [500, 501],
    send: (size) =>
      ask(`admin { runs(limit: ${size}) { id } deliveries(limit: ${size}) { id } setAside(limit: ${size}) { table } }`),
    served: '"setAside":[]',
    past: /BAD_QUERY .*500/,
  },
  span('ago', 'DAY', 100_000, '"n":0}'),
  span('rolling', 'DAY', 100_000, '"n":1439}'),
  span('ago', 'YEAR', 1000, '"n":0}'),
  span('rolling', 'YEAR', 1000, '"n":1439}'),
]);

/** Gives the file's size, and keeps none of it. */
async function download(view: string, fields: string[], rows: number, format: string) {
  const body = JSON.stringify({ view, fields, format, records: true, where: { id: { lte: rows } } });
  const response = await site.post('/export', body, { authorization: `Bearer ${site.token(LASTING)}` });
  expect(response.status).toBe(200);
  let bytes = 0;
  for await (const chunk of response.body ?? []) bytes += chunk.length;
  return bytes;
}

for (const format of ['csv', 'jsonl', 'parquet']) {
  tenfold(`rows of a ${format} export`, ROWS / 10, async (rows) =>
    expect(await download('items', ['id', 'kind', 'at'], rows, format)).toBeGreaterThan(rows),
  );
}

test('an export of wide rows is not held in memory', async () => {
  expect(await download('notes', ['id', 'note'], 6000, 'csv')).toBeGreaterThan(570 * MB);
}, 120_000);

needs('the embedded database', !realServer).test(
  'a query that needs more than its 2 GB fails alone',
  async () => {
    expect(await ask('notes { total { hoard } }')).toMatch(/^OVERLOADED .*memory/);
  },
  60_000,
);
