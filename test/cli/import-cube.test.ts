import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ADMIN } from '../../src/access/caller.ts';
import { importCube } from '../../src/cli/import/cube/cube.ts';
import { Draft } from '../../src/cli/import/draft.ts';
import { Omissions } from '../../src/cli/import/omissions.ts';
import { parseQueryInput } from '../../src/query/input/query.ts';
import { createProject, docExamples, openTestRuntime } from '../support/index.ts';

const project = await createProject({ sql: readFileSync('test/cli/cube/data.sql', 'utf8') });
cpSync('test/cli/cube', join(project.folder, 'shop'), { recursive: true });

const comparable = (rows) =>
  rows.map((row) => JSON.stringify(row.map((value) => (/^[\d.]+$/.test(value) ? Number(value) : value)))).sort();
const bySql = async (query: string) => comparable(await project.database.sql.unsafe(query).values());

async function imported(folder: string, files: Record<string, string> = {}) {
  for (const [path, text] of Object.entries(files)) project.write(`${folder}/${path}`, text);
  const [draft, omissions] = [new Draft(), new Omissions()];
  const job = { folder: join(project.folder, folder), schema: undefined, database: project.database, draft, omissions };
  await importCube(job);
  for (const { path, text } of draft.files()) project.write(`${folder}-model/${path}`, text);
  const { engine, models } = await openTestRuntime(project, { model: `${folder}-model` });
  const ask = async (view: string, fields, caller = ADMIN) => {
    const [{ rows }] = await engine.run([parseQueryInput({ view, fields }, models.current().views)], { caller });
    return comparable(rows);
  };
  return {
    ask,
    omitted: omissions.lines.map((line) => line.slice(job.folder.length + 1)),
    model: models.current().model,
  };
}

const ORDERS = `(select * from orders where status is distinct from 'test') o`;
const BUYERS = `${ORDERS} left join users u on u.id = o.user_id`;
const DAY = { name: 'created_at', grain: 'day' };
const as = (profiles: string[], claims = {}) => ({
  subject: undefined,
  profiles: ['everyone', 'everyone_sales', ...profiles],
  claims,
});

describe('a whole project', () => {
  let shop: Awaited<ReturnType<typeof imported>>;
  beforeAll(async () => {
    shop = await imported('shop');
  });

  test.each([
    [
      'a column that a dimension is named after',
      'sales',
      ['cents', 'revenue'],
      `select sum(amount), sum(amount) / 100.0 from ${ORDERS}`,
    ],
    [
      'filters and segments',
      'sales',
      ['european'],
      `select sum(amount) / 100.0 from ${BUYERS} where status = 'paid' and region is distinct from 'US'`,
    ],
    [
      'a case',
      'sales',
      ['size'],
      `select distinct case when amount > 1500 then 'Bo''s size' else status end from ${ORDERS}`,
    ],
    ['backslashes', 'users', ['domain'], `select distinct substr(email, position('@' in email) + 1, 1) from users`],
    [
      'a join with a constant',
      'sales',
      ['city', 'count'],
      `select city, count(*) from ${ORDERS} left join addresses a on a.user_id = o.user_id and kind = 'home' group by 1`,
    ],
    [
      'a join with a condition on the child',
      'LineItems',
      ['listValue'],
      'select sum(quantity * price) from items join products p on p.id = product_id where quantity < 5',
    ],
    [
      'a path that steps down',
      'people',
      ['revenue'],
      `select sum(amount) / 100.0 from ${ORDERS} where user_id is not null`,
    ],
    [
      'two paths to one cube',
      'origins',
      ['sold_to', 'units'],
      'select c.name, sum(quantity) from items join orders o on o.id = order_id left join users u on u.id = user_id left join countries c on code = country_code group by 1',
    ],
    [
      'a sub_query',
      'people',
      ['order_count'],
      `select distinct (select count(*) from ${ORDERS} where user_id = u.id) from users u`,
    ],
    [
      'a time that is text',
      'people',
      [{ name: 'born', grain: 'year' }],
      `select distinct left(born, 4) || '-01-01' from users`,
    ],
    [
      'extends, and the SQL of another cube',
      'paid_orders',
      ['count', 'cents'],
      `select count(distinct user_id), sum(amount) from orders where status = 'paid'`,
    ],
    [
      'a formula over windows',
      'sales',
      [DAY, 'recent_each'],
      `with days as (select created_at::date as day, sum(amount) / 100.0 as total, count(*) as n from ${ORDERS} group by 1)
       select day::text, (select sum(total) from days e where e.day between d.day - 2 and d.day) / (select sum(n) from days e where e.day <= d.day)
       from (select generate_series(min(day), max(day), '1 day')::date as day from days) d`,
    ],
  ])('maps %s', async (_, view, fields, query) => {
    expect(await shop.ask(view, fields)).toEqual(await bySql(query));
  });

  test('keeps titles, folders, hierarchies and pre-aggregations', () => {
    const { views, rollups, tables } = shop.model;
    expect(views.get('sales').fields.get('product').label).toBe('Article');
    expect(views.get('sales').fields.get('cents').group).toBe('Money');
    expect(views.get('people').hierarchies.get('places').levels).toEqual(['region', 'domain']);
    expect(rollups.get('sales_daily')).toMatchObject({
      dimensions: ['status', 'buyer_region'],
      measures: ['count', 'revenue'],
    });
    expect(tables.get('users').config.max_staleness).toBe(600_000);
    expect(views.has('homes')).toBe(false);
  });

  test('gives each group its rows and members', async () => {
    const total = (condition: string) => bySql(`select sum(amount) / 100.0 from ${BUYERS} where ${condition}`);
    const manager = as(['manager'], { region: 'US' });
    expect(await shop.ask('sales', ['revenue'], as([]))).toEqual(await total(`status = 'open'`));
    await expect(shop.ask('sales', ['cents'], as([]))).rejects.toThrow(/cents/);
    expect(await shop.ask('sales', ['revenue'], manager)).toEqual(
      await total(`status = 'open' or status is null or region = 'US'`),
    );
    expect(await shop.ask('sales', ['count'], manager)).toEqual(comparable([[2]]));
    await expect(shop.ask('care', ['effort'], manager)).rejects.toThrow(/care/);
    expect(await shop.ask('care', ['effort'], as(['support_care']))).toEqual(
      await bySql('select sum(minutes) from tickets where minutes <= 20'),
    );
  });

  test('masks one member, under a condition on the token', async () => {
    const rows = await shop.ask('sales', ['buyer_email', 'buyer_domain'], as(['support'], { trained: true }));
    expect(rows).toEqual(
      comparable([
        ['***@a.example', 'a'],
        ['***@b.example', 'b'],
        [null, null],
      ]),
    );
    expect(await shop.ask('sales', ['buyer_email'], as(['support'], { trained: false }))).toEqual([]);
  });
});

const ODD = `cubes:
  - name: orders
    sql_table: orders
    joins:
      - { name: users, relationship: many_to_one, sql: "{CUBE}.user_id < {users}.id" }
      - { name: tickets, relationship: one_to_many, sql: "{CUBE}.id = {tickets}.gone" }
    dimensions:
      - { name: status, sql: status, type: string }
      - { name: at, sql: created_at, type: time }
      - { name: foreign, sql: "iff(true, 1, 2)", type: number }
      - { name: region, sql: "{users}.region", type: string }
    measures:
      - { name: count, type: count }
      - { name: ahead, type: count, rolling_window: { leading: 1 day } }
      - { name: twice, sql: "2 * {ahead}", type: number }
      - { name: circle, sql: "{circle} + 1", type: number }
      - { name: before, sql: "{count}", type: number, multi_stage: true, time_shift: [{ interval: 1 month, type: prior }] }
      - { name: gain, sql: "{count} - {before}", type: number, multi_stage: true }
      - { name: busiest, sql: "{count}", type: max, multi_stage: true, add_group_by: [status] }
    accessPolicy:
      - { role: dated, row_level: { filters: [{ member: at, operator: inDateRange, values: [a, b] }] } }
      - { role: misspelt, row_levels: { filters: [] } }
      - { role: listed, row_level: [{ member: status, operator: set }] }
      - { role: broken, row_level: { filters: [{ member: foreign, operator: set }] } }
      - { role: anonymous, member_level: { excludes: [foreign] } }
  - { name: users, sql_table: users, public: false }
  - { name: tickets, sql_table: tickets, public: false }
  - { name: mine, sql: "select * from users where {SECURITY_CONTEXT.id.filter('id')}" }
`;

test('what has no counterpart is listed with its place, and grants nothing', async () => {
  const files = { 'cubes.yml': ODD, 'loop.yml': 'cubes:\n{% for name in names %}\n', 'old.js': 'cube(`old`, {});' };
  const { omitted, model, ask } = await imported('odd', files);
  expect(omitted).toEqual(
    [
      /^cubes.yml:5:9: join from orders to users: its condition/,
      /^cubes.yml:6:9: join from orders to tickets: .*gone/,
      /^cubes.yml:10:9: dimension orders.foreign: .*iff/,
      /^cubes.yml:11:9: dimension orders.region: no imported join/,
      /^cubes.yml:14:\d+: measure orders.ahead: "leading" has no counterpart/,
      /^cubes.yml:15:9: measure orders.twice: it needs orders.ahead/,
      /^cubes.yml:16:9: measure orders.circle: .*defined by itself/,
      /^cubes.yml:21:\d+: access policy of orders: the operator in_date_range/,
      /^cubes.yml:22:\d+: access policy of orders: "row_levels"/,
      /^cubes.yml:23:\d+: access policy of orders: "row_level" is not a map/,
      /^cubes.yml:24:\d+: access policy of orders: .*foreign/,
      /^cubes.yml:28:\d+: cube mine: its SQL uses SECURITY_CONTEXT/,
      /^loop.yml:2:\d+: .*Jinja/,
      /^old.js.*only YAML/,
    ].map((line) => expect.stringMatching(line)),
  );
  expect([...model.profiles.keys()]).toEqual(['anonymous_group']);
  expect(await ask('orders', [{ name: 'at', grain: 'month' }, 'gain', 'busiest'])).toEqual(
    comparable([
      ['2024-01-01', 1, 1],
      ['2024-02-01', 4, 2],
    ]),
  );
});

test("a member stays withheld where another cube's SQL reads it, and a misspelt exclusion grants nothing", async () => {
  const { ask, omitted, model } = await imported('withheld', {
    'cubes.yml': `cubes:
  - name: users
    sql_table: users
    dimensions: [{ name: id, sql: id, type: number, primary_key: true }, { name: email, sql: email, type: string }]
    access_policy:
      - { group: clerk, member_level: { excludes: [email] } }
      - { group: typist, member_level: { excludes: [emial] } }
      - { group: boss }
  - name: orders
    sql_table: orders
    joins: [{ name: users, relationship: many_to_one, sql: "{CUBE}.user_id = {users.id}" }]
    dimensions: [{ name: status, sql: status, type: string }, { name: buyer, sql: "{users.email}", type: string }]`,
  });
  expect(omitted).toEqual([
    expect.stringMatching(/^cubes.yml:7:\d+: access policy of users: users has no member emial/),
  ]);
  expect(model.profiles.has('typist')).toBe(false);
  const buyers = (group: string) =>
    ask('orders', ['buyer'], {
      subject: undefined,
      profiles: [...model.profiles.keys()].filter((name) => name === 'everyone' || name.startsWith(group)),
      claims: {},
    });
  expect(await buyers('boss')).toEqual(
    await bySql('select distinct email from orders o left join users u on u.id = user_id'),
  );
  await expect(buyers('clerk')).rejects.toThrow(/no field "buyer"/);
});

test('a project that rewrites queries gets no profiles', async () => {
  const { model, omitted } = await imported('rewritten', {
    'model/cubes.yml': ODD,
    'cube.py': "@config('query_rewrite')",
  });
  expect([model.profiles.size, omitted[0]]).toEqual([0, expect.stringMatching(/^cube.py.*query_rewrite/)]);
});

test("the manual's three commands give an answer", async () => {
  let printed = '';
  for (const line of docExamples('docs/import-cube.md', 'sh')[0].code.trim().split('\n')) {
    const [, ...words] = line.match(/'[^']*'|\S+/g).map((word) => word.replaceAll("'", ''));
    const { status, output } = await project.cli(words);
    expect([status, output]).toEqual([0, expect.any(String)]);
    printed += output;
  }
  expect(printed.replace(/^ +/gm, '')).toContain(docExamples('docs/import-cube.md', 'text')[0].code.trim());
  expect(printed).toMatch(/^paid +53(\.0+)?$/m);
});
