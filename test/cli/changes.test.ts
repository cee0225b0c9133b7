import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { checkQueries } from '../../src/api/named-queries.ts';
import { diff } from '../../src/cli/diff/diff.ts';
import { formatChanges } from '../../src/cli/diff/report.ts';
import { parseModel } from '../../src/model/load.ts';
import { bind } from '../../src/server/model/binding.ts';
import { createProject, docExamples, serve } from '../support/index.ts';

const [SAVED, TESTS, BASE] = docExamples('docs/teams.md', 'yaml')
  .filter(({ info }) => !info)
  .map(({ code }) => code);
const MODEL = BASE + SAVED;
const project = await createProject({
  sql: `create schema marts;
    create table marts.customers (customer_id int primary key, region text, email text);
    create table marts.orders (order_id int, customer_id int, day date, amount int, tags text[]);
    insert into marts.customers values (1, 'EU', 'a@example.com'), (2, 'US', 'b@example.com');
    insert into marts.orders values (1, 1, '2024-01-10', 10), (2, 1, '2024-02-10', 20), (3, 2, '2024-02-11', 40);`,
  model: MODEL,
  files: { 'semantic/tests.yml': TESTS },
});

function edited(text: string, edits: Record<string, string>): string {
  return Object.entries(edits).reduce((result, [old, now]) => {
    expect(result).toContain(old);
    return result.replace(old, now);
  }, text);
}

function compare(before: string, after: string) {
  project.write('before/model.yml', before);
  project.write('after/model.yml', after);
  return diff(project.database, join(project.folder, 'before'), join(project.folder, 'after'));
}

const FIELD = '      day: orders.day';
const withField = (field: string) => ({ [FIELD]: `${FIELD}\n      ${field}` });
const RULE = "customers: region = 'EU'";
const withKey = (key: string) => ({ 'views: [sales]': `views: [sales]\n    ${key}` });
const EMAIL = withField('email: customers.email');
const MASK = withKey('mask: { customers.email: "left(email, 1)" }');
const TENANT = { 'profiles:': 'profiles:\n  tenant: { always: true, rows: { customers: customer_id = claims.id } }' };
const least = (values: string) => ({
  'profiles:': `parameters: { least: { type: int, default: 0, values: [${values}] } }\nprofiles:`,
  'base: orders': 'base: orders\n    filter: orders.amount > parameters.least',
});
const derived = (sql: string) => ({ [/ +from: .*orders/.exec(BASE)[0]]: `    sql: ${sql}\n    materialize: table` });

describe('diff', () => {
  test('prints what the manual shows', async () => {
    const edits = { 'order_count: orders.': 'orders: orders.', 'sum(amount)': 'sum(amount * 3)', "= 'EU'": "<> 'US'" };
    const printed = formatChanges(await compare(MODEL, edited(MODEL, edits)), 'text');
    expect(`${printed}\n`).toBe(docExamples('docs/teams.md', 'text')[0].code);
  });

  test.each([
    ['nothing', {}, {}, []],
    ['a retyped field', {}, { 'day: orders.day': 'day: orders.day::text' }, [/^breaks sales.day was .*DATE.*TEXT/]],
    [
      'a hidden field',
      EMAIL,
      { ...EMAIL, ...withKey('hide: [customers.email]') },
      [/^breaks sales.email taken from profile europe/],
    ],
    [
      'a field no longer hidden',
      { ...EMAIL, ...withKey('hide: [customers.email]') },
      EMAIL,
      [/^exposes europe sales.email, which is no longer hidden/],
    ],
    ['a new column', {}, EMAIL, [/^adds/, /^exposes europe sales.email/]],
    ['a new formula over what was shown', {}, withField('initial: left(customers.region, 1)'), [/^adds/]],
    ['a new ratio', {}, withField('each: orders.revenue / orders.order_count'), [/^adds/]],
    ['a column that was only added up', {}, withField('amount: orders.amount'), [/^adds/, /^exposes/]],
    ['a subquery', {}, withField('any: (select max(rolname::text) from pg_roles)'), [/^adds/, /^exposes/]],
    ['a lifted mask under a measure', withKey('mask: { orders.amount: 0 }'), {}, [/^exposes europe sales.revenue/]],
    ['a new mask', EMAIL, { ...EMAIL, ...MASK }, []],
    ['a lifted mask', { ...EMAIL, ...MASK }, EMAIL, [/^exposes europe sales.email, whose .* customers.email/]],
    ['a narrower rule', { "= 'EU'": "in ('US', 'EU')" }, { "= 'EU'": "= 'EU' and email is not null" }, []],
    ['a wider rule', {}, { "= 'EU'": "= 'EU' or email is null" }, [/^exposes europe more rows/]],
    ['a dropped rule', {}, { [RULE]: 'customers: true' }, [/^exposes europe more rows .* no longer applies/]],
    [
      'a formula under a rule',
      {},
      { 'key: customer_id': `key: customer_id\n    dimensions: { region: "'EU'::text" }` },
      [/^exposes europe more rows/, /^moves sales.region is defined/, /^moves query/],
    ],
    [
      'a join under a rule',
      {},
      { '{ customers: customer_id }': '{ customers: order_id }' },
      [/^exposes europe .*the join from orders/, /^moves query/],
    ],
    [
      'a new profile',
      {},
      { 'profiles:': 'profiles:\n  all: { views: "*" }' },
      [/^exposes all the view sales, with day/],
    ],
    ['a new claim', {}, TENANT, [/^breaks europe its tokens now need the claim id/]],
    ['a dropped always profile', TENANT, {}, [/^exposes europe more rows .* tenant/]],
    [
      'a formula that fails on the data',
      {},
      {
        '{ customers: customer_id }': '{ customers: customer_id }\n    dimensions: { amount: amount / (40 - amount) }',
      },
      [/^breaks sales.revenue now fails/, /^breaks query .* now fails/],
    ],
    [
      'a window',
      withField('old: { sql: orders.revenue, ago: 1 month }'),
      withField('old: { sql: orders.revenue, ago: 2 months }'),
      [/^moves sales.old .*2024-02-01, 10/],
    ],
    [
      'a derived table that is not built',
      derived('select * from marts.orders'),
      derived('select * from marts.orders where amount > 10'),
      [/^moves sales.revenue 70 → 60$/, /^moves sales.order_count 3 → 2$/, /^moves query/],
    ],
    [
      'a derived table that gives more rows',
      derived('select * from marts.orders where amount > 10'),
      derived('select * from marts.orders'),
      [/^exposes europe more of sales: the query of orders gives rows/, /^moves/, /^moves/, /^moves query/],
    ],
    [
      'a derived table that shows other values',
      derived('select order_id, customer_id, null::date as day, amount from marts.orders'),
      derived('select * from marts.orders'),
      [/^exposes europe .* values of customer_id, day,/],
    ],
    [
      'a derived table with other amounts',
      derived('select * from marts.orders'),
      derived('select order_id, customer_id, day, amount * 2 as amount from marts.orders'),
      [/^moves sales.revenue 70 → 140$/, /^moves query/],
    ],
    [
      'a window that requires a dimension',
      withField('old: { sql: orders.revenue, ago: 1 month, requires: region }'),
      withField('old: { sql: orders.revenue, ago: 2 months, requires: region }'),
      [/^moves sales.old .*EU, 2024-02-01, 10/],
    ],
    [
      'a parameter with more values',
      least('0'),
      least('0, -1'),
      [/^exposes europe .* least of its filter now takes -1/],
    ],
    ['a parameter with fewer values', least('0, 5'), least('0'), [/^breaks parameter least of sales now takes only 0/]],
    [
      'the claim that names profiles',
      {},
      { 'profiles:': 'settings: { profiles_claim: roles }\nprofiles:' },
      [/^breaks settings.profiles_claim/],
    ],
    [
      'another time zone under a rule',
      { [RULE]: 'customers: true\n      orders: day < current_date' },
      {
        [RULE]: 'customers: true\n      orders: day < current_date',
        'profiles:': 'settings: { time_zone: Asia/Tokyo }\nprofiles:',
      },
      [
        /^exposes europe perhaps more rows .* in UTC, and now does in Asia\/Tokyo/,
        /^moves settings.time_zone UTC → Asia/,
      ],
    ],
    [
      'a measure of a column that was never read',
      {},
      { 'sum(amount)': 'sum(order_id)' },
      [/^exposes europe sales.revenue/, /^moves/, /^moves query/],
    ],
    ['a shifted dimension', {}, { 'day: orders.day': 'day: orders.day + 30' }, [/^moves sales.day is defined/]],
    [
      'an order by a column that is not served',
      {},
      { 'region: customers.region': 'region: { sql: customers.region, sort_by: customers.email }' },
      [/^exposes europe sales.region, .*customers.email/, /^moves sales.region/],
    ],
    ['a renamed saved query', {}, { 'revenue_by_region:': 'by_region:' }, [/^breaks query revenue_by_region removed/]],
    ['an old model that no longer binds', { 'sum(amount)': 'sum(gone)' }, {}, [/^unknown sales in the old model/]],
  ])('%s', async (_, before, after, expected) => {
    const changes = await compare(edited(MODEL, before), edited(MODEL, after));
    expect(changes.map(({ kind, subject, text }) => `${kind} ${subject} ${text}`)).toEqual(
      expected.map((line) => expect.stringMatching(line)),
    );
  });

  test("keeps the database's values as text in Markdown", () => {
    const printed = formatChanges(
      [{ kind: 'moves', subject: 'a.b_c', text: '[x](y) <b>\n@you order_count _a_' }],
      'markdown',
    );
    expect(printed).toContain('- `a.b_c`: \\[x\\](y) \\<b\\> @&#8203;you order_count \\_a\\_\n');
  });
});

test('the catalog serves the saved queries that a caller can run, and diff reports their use', async () => {
  project.write(
    'semantic/hidden.yml',
    `profiles: { blind: { views: [sales], hide: [customers.region] }, masked: { views: [sales], mask: { customers.region: "'?'" } } }
queries: { secret: { view: sales, fields: [revenue], where: { region: { eq: US } } } }`,
  );
  const server = await serve(project, { env: { MARTS: 'marts' } });
  const { queries } = await server.result('catalog { queries { name query } }');
  expect(queries.map(({ name }) => name)).toEqual(['secret', 'revenue_by_region', 'january_is_closed']);
  queries.shift();
  expect((await server.result('catalog { queries { name } }', { as: { profiles: ['masked'] } })).queries).toEqual(
    queries.map(({ name }) => ({ name })),
  );
  const document =
    'query ($view: String!, $fields: [Selection!]!, $orderBy: [Sorting!], $where: JSON) { query(view: $view, fields: $fields, orderBy: $orderBy, where: $where) { rows } }';
  expect(await server.rows(document, { variables: queries[0].query })).toEqual([
    ['US', 40],
    ['EU', 30],
  ]);
  expect(await server.rows(document, { variables: queries[1].query })).toEqual([['2024-01-01', 10]]);
  const { views } = await server.result('catalog { views { queries { name } } }', { as: { profiles: ['blind'] } });
  expect(views).toEqual([{ queries: [{ name: 'january_is_closed' }] }]);
  await server.close();

  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], {
      cwd: project.folder,
      stdio: 'pipe',
    });
  git('init');
  git('add', 'semantic');
  git('commit', '-m', 'Start');
  project.write('semantic/hidden.yml', 'profiles: {}');
  project.write('semantic/model.yml', edited(BASE, { 'region: customers': 'area: customers' }));
  const { status, stdout } = await project.cli('diff HEAD --format markdown');
  expect(stdout).toMatch(/^- `sales.region`: removed; 1 logged use, the last on \d{4}-\d\d-\d\d, by baseview:admin$/m);
  expect(stdout).toMatch(/^- `query revenue_by_region`: removed from the catalog/m);
  expect(status).toBe(1);
  project.write('semantic/model.yml', MODEL);
});

test("test runs the manual's tests, and says how others fail", async () => {
  project.write(
    'semantic/more.yml',
    `tables:
  large: { sql: select * from marts.orders where amount > 1, materialize: table, measures: { mean: avg(amount) } }
views:
  large: { base: large, fields: { tags: large.tags, mean: large.mean } }
queries:
  through_derived:
    { view: large, fields: [tags, mean], expect: [[["it's"], 2.6667]],
      given: { orders: [{ amount: 1 }, &two { amount: 2, tags: ["it's"] }, *two, { amount: 4, tags: ["it's"] }] } }
  of_derived: { view: large, fields: [mean], given: { large: [{ amount: 1 }] }, expect: [[1]] }
  wrong: { view: sales, fields: [region, revenue], expect: [[EU, 30], [US, 40.1]] }
  unsorted: { view: sales, fields: [region], order_by: { field: region }, expect: [[US], [EU]] }
  twins: { view: sales, fields: [region], given: { customers: [{ customer_id: 1 }, { customer_id: 1 }] }, expect: [] }`,
  );
  const { status, stdout } = await project.cli('test');
  expect(stdout).toBe(`ok       query through_derived
ok       query of_derived
failed   query wrong
         missing: US, 40.1
         unexpected: US, 40
failed   query unsorted
         in another order: EU
         in another order: US
failed   query twins
         error: The given rows of customers have the key (customer_id) = (1) twice.
ok       query january_is_closed
ok       query europe_sees_only_its_own

4 of 7 query tests passed
`);
  expect(status).toBe(1);
});

test.each([
  ['{ view: sale, fields: [region] }', 'Unknown view "sale"'],
  ['{ view: sales, fields: [regoin] }', 'regoin'],
  ['{ view: sales, fields: [region], limt: 1 }', 'has no "limt"'],
  ['{ view: sales, fields: [region], expect: [[1, 2]] }', 'one value for each column: region'],
  ['{ view: sales, fields: [region], expect: [], given: { orders: [{ amuont: 1 }] } }', 'no column "amuont"'],
  ['{ view: sales, fields: [region], expect: [], as: asia }', 'Unknown profile "asia"'],
])('check refuses the saved query %s', async (query, message) => {
  const loaded = parseModel([{ path: 'model.yml', text: `${BASE}queries: { bad: ${query} }` }]);
  const { generation } = await bind(loaded, project.database);
  expect(checkQueries(generation).map((problem) => problem.message)).toEqual([expect.stringContaining(message)]);
});

test('a variable in from is filled in, and must be set unless it has a default', () => {
  const load = (env) =>
    parseModel([{ path: 'model.yml', text: BASE.replace(':-marts}.orders', '}.orders') }], [], undefined, env);
  expect([...load({ MARTS: 'dev' }).model.tables.values()].map(({ from }) => from)).toEqual([
    'dev.customers',
    'dev.orders',
  ]);
  expect(load({}).problems.map(({ message }) => message)).toEqual(['The variable MARTS is not set']);
});
