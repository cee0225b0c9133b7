import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { REST } from '../../studio/src/api/answer.ts';
import { conditionOfStep } from '../../studio/src/explore/query/hierarchy.ts';
import { formatterFor } from '../../studio/src/results/format.ts';
import { plotOf } from '../../studio/src/results/series.ts';
import { sumOf } from '../../studio/src/results/sum.ts';
import { claimsFrom } from '../../studio/src/shell/claims.ts';
import { BOX_SIZE, layOut } from '../../studio/src/ui/graph-layout.ts';

const APRIL = {
  fiscalYearStart: 4,
  grains: [{ name: 'TERM', starts: ['2024-09-02', '2025-01-06'], end: '2025-04-14' }],
};

const column = (name, rest) => ({
  name,
  field: name,
  label: name,
  isMeasure: false,
  format: null,
  grain: null,
  ...rest,
});
const measure = (format = null) => column('sold', { type: 'DECIMAL', isMeasure: true, format });
const time = (grain) => column('at', { type: 'TIMESTAMPTZ', grain });

describe('formats', () => {
  test.each([
    ['currency', '123456789012345678901.255', '$123,456,789,012,345,678,901.26'],
    ['currency', '-0.001', '$0.00'],
    ['currency:EUR', '-1234.5', '-€1,234.50'],
    ['jpy', '1234', '¥1,234'],
    ['percent', '0.12345', '12.3%'],
    ['integer', '9007199254740993', '9,007,199,254,740,993'],
    ['duration', '93784', '1 d 2 h 3 min 4 s'],
    ['id', '1234567', '1234567'],
    ['unheard of', '1234.50', '1,234.50'],
    [null, '12.3333333333333333', '12.3333'],
    [null, '0.00000123456', '0.00000123'],
    [null, '1e+21', '1,000,000,000,000,000,000,000'],
    [null, null, '—'],
  ])('%s shows %s as %s', (format, value, shown) => {
    expect(formatterFor(measure(format), APRIL)(value)).toBe(shown);
  });

  test('a dimension with no format is left as it is', () => {
    expect(formatterFor(column('id', { type: 'DECIMAL' }), APRIL)('2024.123456')).toBe('2024.123456');
  });

  test.each([
    ['FISCAL_YEAR', '2024-04-01', 'FY2025'],
    ['FISCAL_QUARTER', '2024-04-01', 'Q1 FY2025'],
    ['FISCAL_QUARTER', '2025-01-01', 'Q4 FY2025'],
    ['ISO_YEAR', '2024-12-30', '2025'],
    ['TERM', '2024-09-02', 'Sep 2, 2024 – Jan 5, 2025'],
    ['TERM', '2025-01-06', 'Jan 6 – Apr 13, 2025'],
    ['QUARTER', '2024-10-01', 'Q4 2024'],
    ['HOUR', '2024-03-31T03:00:00+02:00', 'Mar 31, 2024 03:00'],
    [null, '2024-03-31T03:00:00.000001+02:00', 'Mar 31, 2024 03:00:00.000001'],
    [null, 'infinity', 'infinity'],
  ])('the %s of %s is %s', (grain, value, shown) => {
    expect(formatterFor(time(grain), APRIL)(value)).toBe(shown);
  });
});

test.each([
  ['MONTH', '2024-12-01', { gte: '2024-12-01', lt: '2025-01-01' }],
  ['WEEK', '2024-02-26', { gte: '2024-02-26', lt: '2024-03-04' }],
  ['FISCAL_YEAR', '2024-04-01', { gte: '2024-04-01', lt: '2025-04-01' }],
  ['HOUR', '2024-10-27T02:00:00+02:00', { gte: '2024-10-27T02:00:00+02:00', lt: '2024-10-27T03:00:00+02:00' }],
  ['MINUTE', '2024-12-31T23:59:00', { gte: '2024-12-31T23:59:00', lt: '2025-01-01T00:00:00' }],
  ['ISO_YEAR', '2019-12-30', { gte: '2019-12-30', lt: '2021-01-04' }],
  ['ISO_YEAR', '2024-01-01', { gte: '2024-01-01', lt: '2024-12-30' }],
  ['TERM', '2025-01-06', { gte: '2025-01-06', lt: '2025-04-14' }],
  ['MONTH', null, { isNull: true }],
])('drilling into the %s of %s', (grain, value, condition) => {
  expect(conditionOfStep({ from: { name: 'at', grain }, value }, { calendar: APRIL })).toEqual({ at: condition });
});

test.each([
  [['0.1', '0.2', null], '0.3'],
  [['-0.25', '0.2'], '-0.05'],
  [['9007199254740993', '1.50'], '9007199254740994.50'],
  [['1e+21', '1e+21'], '2e+21'],
  [[], '0'],
])('the sum of %j is %s', (cells, sum) => {
  expect(sumOf(cells)).toBe(sum);
});

test('a chart puts a segment’s rest after the top values, however large it is', () => {
  const [shop, total] = [column('shop', { type: 'TEXT', isMeasure: false }), column('total', { isMeasure: true })];
  const rows = [
    [REST, '9'],
    ['a', '2'],
    ['b', '1'],
  ];
  expect(plotOf({ columns: [shop, total], rows }, total, 'bar', APRIL).positions).toEqual(['a', 'b', REST]);
  const daily = { columns: [time('DAY'), shop, total], rows: rows.map((row) => ['2024-01-01', ...row]) };
  expect(plotOf(daily, total, 'line', APRIL).series.map(({ name }) => name)).toEqual(['a', 'b', REST]);
});

test('a chart runs in time order, keeps gaps, and says what it leaves out', () => {
  const columns = [column('shop', { type: 'TEXT' }), time('MONTH'), measure()];
  const february = [...'abcdefghi'].map((shop, index) => [shop, '2024-02-01', String(index)]);
  const rows = [...february, ['i', '2024-01-01', '5'], ['i', null, '1']];
  const plot = plotOf({ columns, rows, hasMore: true }, columns[2], 'line', APRIL);
  expect(plot.positions).toEqual(['2024-01-01', '2024-02-01']);
  expect(plot.series.slice(0, 2)).toEqual([
    { name: 'i', values: ['5', '8'], shade: 0 },
    { name: 'h', values: [undefined, '7'], shade: 1 },
  ]);
  expect(plot.notes).toEqual(['Without undated rows', 'First 11 rows only', 'Top 8 of 9 by shop']);
});

test('typed claims take the shape and types that the rules read', () => {
  const claims = [
    { path: ['org', 'ids'], type: 'BIGINT', list: true },
    { path: ['org', 'code'], type: 'TEXT', list: false },
    { path: ['blank'], type: 'TEXT', list: false },
  ];
  const typed = new Map([
    ['org.ids', '7\n 9007199254740993'],
    ['org.code', '12'],
    ['blank', ' '],
  ]);
  expect(claimsFrom(claims, typed)).toEqual({ org: { ids: [7, '9007199254740993'], code: '12' } });
});

test('the formats in the docs', () => {
  const listed = [...readFileSync('docs/studio.md', 'utf8').matchAll(/^\| `([\w:]+)` +\| (.*?) +\|$/gm)].slice(1);
  expect(listed).toHaveLength(7);
  for (const [, format, shown] of listed) expect(formatterFor(measure(format), APRIL)('1234.5')).toBe(shown);
});

test.each([[[]], [['ab', 'bc', 'ac']]])('with the arrows %j, no box or arrow lies on another box', (pairs) => {
  const { centres, passes } = layOut(
    [...'abcdefgh'],
    pairs.map(([from, to]) => ({ from, to })),
  );
  const boxes = [...centres.values()];
  const around = ({ x, y }, share) =>
    boxes.filter(
      (box) => Math.abs(box.x - x) < BOX_SIZE.width * share && Math.abs(box.y - y) < BOX_SIZE.height * share,
    );
  expect(boxes.map((box) => around(box, 1).length)).toEqual(Array(8).fill(1));
  expect(passes.flat().map((pass) => around(pass, 0.5))).toEqual(pairs.length > 0 ? [[]] : []);
});
