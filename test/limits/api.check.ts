import { expect, test } from '@jest/globals';
import { cappedServer, MB, nested, ROWS, sweep, times } from './sweep.ts';

const site = cappedServer();

const COUNT = '{ items { total { n } } }';
const FILTERED = 'query ($where: ItemsWhere) { items(where: $where) { total { n } } }';
const ALL = `{"n":${ROWS}}`;
const each = (count: number, text: (index: number) => string) => times(count, text).join(' ');

/** The first error, or else the end of the answer. */
async function ask(document: string, variables?: Record<string, unknown>) {
  const { status, errors, raw } = await site.graphql(document, { variables });
  return errors ? `${status} ${errors[0].extensions.code} ${errors[0].message}` : `answered ${raw.slice(-200)}`;
}
const filter = (where: unknown) => ask(FILTERED, { where });

/** 16 KB for each row. */
const pages = (
  megabytes: number,
  offset = 0,
) => `items(where: { id: { gt: ${offset}, lte: ${offset + megabytes * 64} } })
  { records { page id } rowCount }`;

function minutes(count: number, fill: boolean, measure: string) {
  const at = { gte: '2024-01-01T00:00:00Z', lt: new Date(Date.UTC(2024, 0, 1, 0, count)).toISOString() };
  const document = `query ($where: ItemsWhere) {
    items(where: $where, fill: ${fill}) { rows { at(grain: MINUTE) ${measure} } rowCount } }`;
  return ask(document, { where: { at } });
}

sweep([
  {
    what: 'bytes of a request',
    sizes: [2 * MB, 2 * MB + 1],
    send: (size) => ask(COUNT.padEnd(size - '{"query":""}'.length)),
    served: ALL,
    past: /^413 BAD_QUERY .*2 MB/,
  },
  {
    what: 'tokens',
    sizes: [100_000, 100_001],
    send(size) {
      const list = (count: number) => `{ id: { in: [${each(count, (index) => `${index % 10}`)}] } }`;
      // The document has 46 tokens besides its numbers.
      return ask(
        `{ items(where: { id: { lte: 100 }, and: [${list(50_000)} ${list(size - 50_046)}] }) { total { n } } }`,
      );
    },
    served: '{"n":9}',
    past: /BAD_QUERY .*100000 tokens/,
  },
  {
    what: 'lines',
    sizes: [100_000, 100_001],
    send: (size) => ask('\n'.repeat(size - 1) + COUNT),
    served: ALL,
    past: /BAD_QUERY .*100000 lines/,
  },
  {
    what: 'nesting of a document',
    sizes: [100, 101],
    send: (size) => ask(`{ ${nested(size - 3, '... { ', 'items { total { n } }', ' }')} }`),
    served: ALL,
    past: /BAD_QUERY .*100 levels/,
  },
  {
    what: 'nesting of variables',
    sizes: [100, 101],
    send: (size) => ask(COUNT, { unused: JSON.parse(nested(size, '[', '', ']')) }),
    served: ALL,
    past: /BAD_QUERY .*100 levels/,
  },
  {
    what: 'fields',
    sizes: [10_000, 10_001],
    send(size) {
      const tile = (index: number) => `t${index}: items { total { ${each(98, (at) => `n${at}: n`)} } }`;
      return ask(`{ ${each(99, tile)} items { total { ${each(size - 9902, (at) => `m${at}: n`)} } } }`);
    },
    served: `"m97":${ROWS}}`,
    past: /BAD_QUERY .*10000 selections/,
  },
  {
    what: 'fields inside the catalog',
    sizes: [1000, 1001],
    send: (size) => ask(`{ catalog { views { ${each(size - 1, (index) => `n${index}: name`)} } } }`),
    served: /^answered .*"n998":"\w+"/,
    past: /BAD_QUERY .*1000 selections/,
  },
  {
    what: 'uses of addable',
    sizes: [100, 101],
    send: (size) =>
      ask(`{ catalog { view(name: "items") {
        ${each(size, (index) => `a${index}: addable(fields: [{ name: "n" }]) { addable }`)} } } }`),
    served: '"a99":[{"addable":',
    past: /BAD_QUERY .*addable 100 times/,
  },
  {
    what: 'fragments',
    sizes: [200, 201],
    send: (size) =>
      ask(`{ items { ${each(size, (index) => `...f${index}`)} total { n } } }
        ${each(size, (index) => `fragment f${index} on ItemsResult { t${index}: __typename }`)}`),
    served: ALL,
    past: /BAD_QUERY .*200 fragments/,
  },
  {
    what: 'megabytes of arguments',
    sizes: [15, 16],
    send: (size) =>
      ask(
        `query ($text: String) { ${each(size, (at) => `t${at}: items(where: { kind: { ne: $text } }) { total { n } }`)} }`,
        {
          text: 'x'.repeat(MB),
        },
      ),
    served: ALL,
    past: /BAD_QUERY .*16 MB/,
  },
  {
    what: 'selections of one field',
    sizes: [100, 101],
    send: (size) => ask(`{ items { total { ${'n '.repeat(size)} } } }`),
    served: ALL,
    past: /BAD_QUERY .*100 times/,
  },
  {
    what: 'root fields',
    sizes: [100, 101],
    send: (size) => ask(`{ ${each(size, (at) => `t${at}: items(where: { id: { lte: ${at} } }) { total { n } }`)} }`),
    served: '"t99":{"total":{"n":99}}',
    past: /BAD_QUERY .*limit is 100\./,
  },
  {
    what: 'parts of a root field',
    sizes: [20, 21],
    send: (size) => ask(`{ items { ${each(size, (index) => `s${index}: subtotals { kind n }`)} } }`),
    served: `{"kind":"k9","n":${ROWS / 10}}`,
    past: /BAD_QUERY .*at most 20/,
  },
  {
    what: 'columns',
    sizes: [500, 501],
    send: (size) =>
      ask(`{ items(where: { id: { lte: 5000 } }) {
        rows { ${each(size, (index) => `n${index}: n(where: { id: { lte: ${index} } })`)} } } }`),
    served: '"n499":499}',
    past: /BAD_QUERY .*500/,
  },
  {
    what: 'levels of a filter',
    sizes: [32, 33],
    send: (size) => filter(JSON.parse(nested(size - 1, '{"and":[', '{"id":{"lte":5}}', ']}'))),
    served: '{"n":5}',
    past: /BAD_QUERY .*32 levels/,
  },
  {
    what: 'conditions of a filter',
    sizes: [2000, 2001],
    send: (size) => filter({ or: times(size, (index) => ({ id: { eq: index + 1 } })) }),
    served: '{"n":2000}',
    past: /BAD_QUERY .*2000/,
  },
  {
    what: 'values of a list',
    sizes: [50_000, 50_001],
    send: (size) => filter({ id: { in: times(size, (index) => index + 1) } }),
    served: '{"n":50000}',
    past: /BAD_QUERY .*limit is 50000/,
  },
  {
    what: 'rows',
    sizes: [100_000, 100_001],
    send: (size) => ask(`items(where: { id: { lte: ${size} } }) { rows { id kind at n } rowCount }`),
    served: '"rowCount":100000',
    past: /RESULT_TOO_LARGE/,
  },
  {
    what: 'periods of a fill',
    sizes: [100_000, 100_001],
    send: (size) => minutes(size, true, 'n'),
    served: '"rowCount":100000',
    past: /BAD_QUERY .*100000 periods/,
  },
  {
    what: 'periods of a window',
    sizes: [100_000, 100_001],
    send: (size) => minutes(size, false, 'n(rolling: { count: 3, unit: MINUTE })'),
    served: '"n":3}],"rowCount":',
    past: /BAD_QUERY .*100000 periods/,
  },
  {
    what: 'megabytes of a response',
    sizes: [250, 257],
    send: (size) => ask(pages(size)),
    served: `"rowCount":${250 * 64}}`,
    past: /RESULT_TOO_LARGE .*256 MB/,
  },
]);

test('a response far past its limit is refused, though its rows are within theirs', async () => {
  expect(await ask(pages(1500))).toMatch(/RESULT_TOO_LARGE .*256 MB/);
});

test('root fields that are each within the limit of a response are refused together', async () => {
  const tiles = each(30, (index) => `t${index}: ${pages(50, index * 3200)}`);
  expect(await ask(`{ ${tiles} }`)).toMatch(/RESULT_TOO_LARGE .*256 MB/);
});

test.each([
  [4, true],
  [33, false],
])('an answer of %d MB is served, and kept is %s', async (megabytes, cached) => {
  const document = pages(megabytes).replace('records', 'meta { cached } records');
  await site.result(document);
  const { meta, records } = await site.result(document);
  expect([meta.cached, records.length]).toEqual([cached, megabytes * 64]);
});
