import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { JoinGraph } from '../../src/model/graph.ts';
import { loadModel, parseModel } from '../../src/model/load.ts';
import { formatProblems } from '../../src/model/problems.ts';
import { fileJsonSchema } from '../../src/model/schema/file.ts';
import { scratchFolder } from '../support/index.ts';

const parse = (...texts) => parseModel(texts.map((text, index) => ({ path: `${'abc'[index]}.yml`, text })));
const report = ({ model, problems }) => formatProblems(model, problems);

test('reports every fault of every file at once', () => {
  const loaded = parse(
    `settings: { week_start: Mon, time_zone: Europe/Berln }
tables:
  orders:
    form: shop.orders
    joins:
      customers: { bye: customer_id }
    measures:
      total: { label: Total }
      gap: { sql: coalesce(a, b) }
      stock: { sql: sum(a), per: b }
    filter: total > 0
  both: { from: a, sql: select 1 }
  neither: { key: id }
  loop: { sql: select * from loop }
  broken:
    sql: |
      select 'é', id
      from from orders
  days: { calendar: { from: 2020-02-30, to: 2021-01-01 } }
aliases:
  buyer: order
  second: buyer
`,
    `tables:
  orders: { from: other.orders }
views:
  sales: { base: orders, fields: { a: { sql: orders.a, ago: 1 yr }, b: orders.b, b: orders.c } }
profile: {}
`,
  );
  expect(report(loaded)).toMatchSnapshot();
  expect([...loaded.model.tables.get('orders').config.joins.keys()]).toEqual(['customers']);
});

test.each([
  ['an unquoted colon', "tables:\n  a:\n    from: a\n    dimensions:\n      b: x || ': ' || y\n"],
  ['an unquoted star', 'profiles:\n  a:\n    views: *\n'],
  ['a tab', 'tables:\n\ta: {}\n'],
  ['a list of tables', 'tables:\n  - name: a\n'],
  ['a file that is a list', '- a\n'],
  ['an anchor inside itself', 'tables: &a { b: *a }'],
  ['a no-break space', 'tables:\n  a: { from\u00a0: a }'],
  ['a tag', 'views: { a: { base: b, filter: !b.c } }'],
])('explains %s', (_, text) => {
  expect(report(parse(text))).toMatchSnapshot();
});

test('refuses aliases that multiply', () => {
  const levels = Array.from({ length: 12 }, (_, n) => `l${n + 1}: &l${n + 1} [${`*l${n}, `.repeat(9)}]`);
  expect(report(parse(['l0: &l0 [x]', ...levels].join('\n')))).toMatch(/Excessive alias count/);
});

test('reads anchors, merge keys, several documents, empty parts and long numbers', () => {
  const loaded = parse(
    `tables:
  a: &shared { from: a, joins:, dimensions: { constructor: 12345678901234567890.5 } }
  b: { <<: *shared, from: b }
---
views:
`,
    '# nothing yet\n',
  );
  expect(report(loaded)).toBe('');
  const { from, dimensions } = loaded.model.tables.get('b').config;
  expect([from, dimensions.get('constructor').sql]).toEqual(['b', '12345678901234567890.5']);
});

test('orders tables after their inputs, and a query after only what its fields read', () => {
  const loaded = parse(`
tables:
  top: { sql: with orders as (select 1) select * from orders join stats on true }
  stats: { query: { view: sales, fields: [country, total] }, key: country }
  changes: { sql: select * from customers_history }
  orders: { from: orders, joins: { customers: customer_id }, measures: { total: sum(amount) } }
  customers: { load: { file: c.csv }, key: id, history: true, joins: { countries: country_id, stats: id } }
  countries: { from: countries }
views:
  sales: { base: orders, fields: { country: countries.name, total: orders.total, rank: stats.rank } }`);
  expect(report(loaded)).toBe('');
  const tables = [...loaded.model.tables.values()];
  const inputs = Object.fromEntries(tables.map(({ name, inputs }) => [name, inputs.toSorted()]));
  expect(inputs).toMatchObject({ top: ['stats'], stats: ['countries', 'customers', 'orders'], changes: ['customers'] });
  const order = tables.map(({ name }) => name);
  for (const { name, inputs } of tables)
    for (const input of inputs) expect(order.indexOf(input)).toBeLessThan(order.indexOf(name));
});

test('reads a folder: sub-folders, both endings, a byte order mark and CRLF, but no hidden files', async () => {
  const folder = scratchFolder();
  expect(report(await loadModel(folder))).toMatch(/no \.yml files/);
  expect(report(await loadModel(join(folder, 'none')))).toMatch(/does not exist/);
  for (const inner of ['sub', '.old']) mkdirSync(join(folder, inner));
  writeFileSync(join(folder, 'a.yml'), '\ufefftables:\r\n  a: { from: a }\r\n');
  writeFileSync(join(folder, 'sub/b.YAML'), 'tables:\r  b: { from: b }\r');
  writeFileSync(join(folder, '.old/a.yml'), 'tables: { a: { from: a } }');
  const loaded = await loadModel(folder);
  expect([report(loaded), ...loaded.model.tables.keys()]).toEqual(['', 'a', 'b']);
  writeFileSync(join(folder, 'big.yml'), Buffer.alloc(11 * 2 ** 20, '#'));
  writeFileSync(join(folder, 'latin.yml'), Buffer.from('# caf\xe9', 'latin1'));
  expect(report(await loadModel(folder))).toMatch(/big\.yml: error: .* at most 10 MB[\s\S]*latin\.yml: error: .*UTF-8/);
});

test('the JSON Schema describes short and long forms, and refuses unknown keys', () => {
  const table = fileJsonSchema().properties.tables.anyOf[0].additionalProperties;
  expect(table.additionalProperties).toBe(false);
  expect(JSON.stringify(table.properties.measures)).toMatch(/"last".*"string"/);
});

describe('the join graph', () => {
  const graphOf = (nodes) =>
    new JoinGraph(new Map(Object.entries(nodes).map(([name, node]) => [name, { parents: [], hasMany: [], ...node }])));

  test('finds two of the 2^200 paths through a chain of diamonds', () => {
    const nodes = {};
    for (let n = 0; n < 200; n++) {
      Object.assign(nodes, {
        [n]: { parents: [`l${n}`, `r${n}`] },
        [`l${n}`]: { parents: [`${n + 1}`] },
        [`r${n}`]: { parents: [`${n + 1}`] },
      });
    }
    const [first, second] = graphOf(nodes).reach('0', '200').paths;
    expect([first.length, second.length]).toEqual([400, 400]);
    expect(first).not.toEqual(second);
  });

  test('steps down only where no plain path exists, and never back up', () => {
    const graph = graphOf({
      tracks: { parents: ['albums'], hasMany: ['entries'] },
      entries: { parents: ['tracks', 'lists', 'albums'] },
      lists: { hasMany: ['entries'] },
      hit: { aliasOf: 'tracks', hasMany: ['entries'] },
    });
    expect(graph.reach('tracks', 'albums')).toEqual({ paths: [['albums']], plain: true });
    expect(graph.reach('tracks', 'lists')).toEqual({ paths: [['entries', 'lists']], plain: false });
    expect(graph.reach('tracks', 'tracks').paths).toEqual([[]]);
    expect(graph.reach('hit', 'tracks')).toBeUndefined();
  });
});

test("a rollup's time zone is checked with the model", () => {
  const loaded = parse(
    'rollups:\n  daily: { view: v, measures: n, time: { field: at, grain: day, time_zone: Asia/Tokio } }',
  );
  expect(report(loaded)).toMatch(/a.yml:2:76.*Unknown time zone "Asia\/Tokio".*Did you mean "Asia\/Tokyo"/s);
});
