import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { parse } from 'csv-parse/sync';
import { readXlsx } from 'hucre/xlsx';
import { parquetMetadata, parquetReadObjects } from 'hyparquet';
import { read } from '../files/support.ts';
import { readDecimals } from '../support/parquet.ts';
import { EMEA, serveShop } from './shop.ts';

const { server } = await serveShop();
const download = (input: object, claims?: Record<string, unknown>) =>
  server.post('/export', JSON.stringify(input), { authorization: `Bearer ${server.token(claims)}` });
const samples = (format: string, fields: unknown[]) =>
  download({ view: 'samples', format, fields, timeZone: 'Europe/Berlin' });

test('CSV keeps digits, tells empty text from null, and holds no formula', async () => {
  const response = await samples('csv', ['id', 'exact', { name: 'note', alias: '@note' }, 'flag', 'instant']);
  expect(response.headers.get('content-disposition')).toBe('attachment; filename="samples.csv"');
  expect(await response.text()).toBe(
    [
      "id,exact,'@note,flag,instant",
      '7,12345678901234567.89,"a ""quoted""\\ line\nŽ 😀",true,2024-07-01T12:00:00+02:00',
      "9007199254740992,12345678901234567.88,'=1+1,false,",
      '9007199254740993,-0.50,"",,1970-01-01T00:59:59.000001+01:00\n',
    ].join('\n'),
  );
});

test('CSV starts with a byte-order mark only when asked', async () => {
  const start = async (bom) => {
    const response = await download({ view: 'sales', fields: ['region'], bom });
    return Buffer.from(await response.arrayBuffer()).toString('latin1', 0, 6);
  };
  expect([await start(true), await start(false)]).toEqual(['\xef\xbb\xbfreg', 'region']);
});

test('a workbook has typed cells, and as text what Excel would run or change', async () => {
  const response = await samples('xlsx', ['id', 'exact', 'ratio', 'flag', 'note', 'day', 'local', 'instant']);
  expect(response.headers.get('content-disposition')).toBe('attachment; filename="samples.xlsx"');
  const { sheets } = await readXlsx(new Uint8Array(await response.arrayBuffer()));
  const times = ['2024-02-29', '2024-03-01T10:00:00.25Z', '2024-07-01T12:00:00Z'].map((time) => new Date(time));
  expect(sheets[0].rows.slice(1).map((row) => row.map((cell) => (cell?.getTime ? new Date(+cell) : cell)))).toEqual([
    [7, '12345678901234567.89', 0.1, true, 'a "quoted"\\ line\nŽ 😀', ...times],
    ['9007199254740992', '12345678901234567.88', 'NaN', false, '=1+1', null, null, null],
    ['9007199254740993', -0.5, '-Infinity', null, '', null, null, new Date('1970-01-01T00:59:59Z')],
  ]);
});

test('a workbook of many batches loads as it was written', async () => {
  const response = await download({ view: 'numbers', fields: ['n', 'price'], format: 'xlsx' });
  const { rows } = await read(new Uint8Array(await response.arrayBuffer()), '', { file: 't.xlsx' });
  expect(rows).toEqual(Array.from({ length: 12_000 }, (_, index) => `${index + 1}|${(index + 1) * -1.5}`));
});

test('JSON Lines has the values of the API', async () => {
  const lines = (await (await samples('jsonl', ['id', 'exact', 'doc'])).text()).split('\n');
  expect(lines).toEqual([
    '{"id":7,"exact":12345678901234567.89,"doc":{"n": 9007199254740993}}',
    '{"id":"9007199254740992","exact":12345678901234567.88,"doc":null}',
    '{"id":"9007199254740993","exact":-0.50,"doc":null}',
    '',
  ]);
});

test('Parquet has typed columns', async () => {
  const file = await (
    await samples('parquet', ['id', 'exact', 'ratio', 'flag', 'note', 'day', 'local', 'instant'])
  ).arrayBuffer();
  const [first, , last] = await parquetReadObjects({
    file,
    parsers: { timestampFromMicroseconds: (count: bigint) => count },
  });
  expect(first).toMatchObject({
    id: 7n,
    ratio: 0.1,
    flag: true,
    day: new Date('2024-02-29'),
    local: 1709287200250000n,
    instant: 1719828000000000n,
  });
  expect(last).toMatchObject({
    id: 9007199254740993n,
    exact: -0.5,
    ratio: -Infinity,
    flag: null,
    note: '',
    instant: -999999n,
  });
});

test('Parquet keeps every digit, in the declared type or in one that holds all the values', async () => {
  const fields = ['n', 'price', 'fine', 'tiny', 'vast', 'both'];
  const file = await (await download({ view: 'numbers', fields, format: 'parquet' })).arrayBuffer();
  expect(await readDecimals(file, [0, 11_999])).toEqual({
    price: ['DECIMAL(7, 2)', -150n, -1800000n],
    fine: ['DECIMAL(38, 30)', 10n ** 30n + 1n, 12_000n * 10n ** 30n + 1n],
    tiny: ['DECIMAL(38, 25)', 10n ** 25n, -3n],
    vast: ['DECIMAL(38, 7)', 5_000_000n, 10n ** 37n],
    both: ['UTF8', '0.00000000000000000001', '100000000000000000000'],
  });
});

test('many batches make one file', async () => {
  const fields = Array.from({ length: 21 }, (_, index) => ({ name: 'n', alias: `n${index}` }));
  const [csv, parquet] = await Promise.all(
    ['csv', 'parquet'].map((format) => download({ view: 'numbers', fields, format })),
  );
  const all = Array.from({ length: 12_000 }, (_, index) => index + 1);
  expect(parse(await csv.text(), { columns: true }).map((row) => Number(row.n20))).toEqual(all);
  const file = await parquet.arrayBuffer();
  expect(parquetMetadata(file).row_groups.length).toBeGreaterThan(1);
  expect((await parquetReadObjects({ file, columns: ['n20'] })).map((row) => row.n20)).toEqual(all);
});

test('no rows give a header, or an empty table', async () => {
  const input = { view: 'sales', fields: ['region'], where: { id: { lt: 0 } } };
  expect(await (await download({ ...input, format: 'csv' })).text()).toBe('region\n');
  expect(await (await download({ ...input, format: 'jsonl' })).text()).toBe('');
  expect(
    await parquetReadObjects({ file: await (await download({ ...input, format: 'parquet' })).arrayBuffer() }),
  ).toEqual([]);
});

test("an export obeys the caller's profile", async () => {
  expect(await (await download({ view: 'sales', fields: ['region'] }, EMEA)).text()).toBe('region\nEMEA\n');
  expect((await download({ view: 'sales', fields: ['profit'] }, EMEA)).status).toBe(400);
  expect((await server.post('/export', '{}')).status).toBe(401);
});

test.each([
  [{ view: 'sales', fields: ['region'], format: 'xls' }, 'format must be one of: csv, jsonl, parquet, xlsx'],
  [{ view: 'sales', fields: ['region'], filter: {} }, 'has no "filter"'],
  [{ view: 'sales', fields: ['region'], where: { region: 'EMEA' } }, 'where.region must be an object of operators'],
  [{ view: 'sales', fields: ['region', 'region'] }, 'Two columns are named "region"'],
  [{ view: 'sales', fields: [{ name: 'region', ago: { count: 1, unit: 'YEAR' } }] }, 'only a measure takes "ago"'],
  [{ view: 'sales', fields: ['region'], bom: 'yes' }, 'bom must be'],
  [{ view: 'sales', fields: [] }, 'at least one'],
])('%j is refused', async (input, words) => {
  const response = await download(input);
  expect([response.status, (await response.json()).errors]).toEqual([
    400,
    [{ message: expect.stringContaining(words), extensions: { code: 'BAD_QUERY' } }],
  ]);
});

describe('a failure midway', () => {
  // Only the last rows are too late for Parquet's dates, and a first row group has been sent by then.
  const fields = ['n', ...Array.from({ length: 20 }, (_, index) => ({ name: 'huge', alias: `h${index}` }))];
  const input = { view: 'numbers', fields, format: 'parquet' };

  test('fails the download', async () => {
    const response = await download(input);
    expect(response.status).toBe(200);
    await expect(response.arrayBuffer()).rejects.toThrow();
  });

  test('resets the connection of a proxy that speaks HTTP/1.0', async () => {
    const body = JSON.stringify(input);
    const socket = connect(Number(new URL(server.url).port), '127.0.0.1');
    const headers = `Authorization: Bearer ${server.token()}\r\nContent-Type: application/json\r\nContent-Length: ${body.length}`;
    socket.write(`POST /export HTTP/1.0\r\n${headers}\r\n\r\n${body}`);
    await expect(buffer(socket)).rejects.toMatchObject({ code: 'ECONNRESET' });
  });
});

test('headings rename columns, and must name columns and differ', async () => {
  const named = (headings) => download({ view: 'sales', fields: ['region', 'revenue'], limit: 0, headings });
  expect(await (await named({ revenue: 'Sales, in €' })).text()).toBe('region,"Sales, in €"\n');
  for (const headings of [{ revenu: 'Sales' }, { revenue: 'region' }, { revenue: 1 }, 'Sales']) {
    expect((await named(headings)).status).toBe(400);
  }
});
