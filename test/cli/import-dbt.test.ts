import { join } from 'node:path';
import { ADMIN } from '../../src/access/caller.ts';
import { importDbt } from '../../src/cli/import/dbt/dbt.ts';
import { Draft } from '../../src/cli/import/draft.ts';
import { Omissions } from '../../src/cli/import/omissions.ts';
import { parseQueryInput } from '../../src/query/input/query.ts';
import { createProject, docExamples, openTestRuntime } from '../support/index.ts';

const SQL = `create schema analytics;
  create table analytics.customers (customer_id int, customer_type text);
  create table analytics.plans (customer_id int, plan text, valid_from timestamp, valid_to timestamp);
  create table analytics.orders (order_id int, customer_id int, ordered_at timestamp, paid_on date, order_total int, status text);
  create table analytics.visits (customer_id int, at timestamp, channel text);
  create table analytics.balances (customer_id int, day date, kind text, balance int);
  create schema analytics_marts;
  create table analytics_marts.stock (units int);
  insert into analytics.customers values (1, 'new'), (2, 'returning'), (3, 'new');
  insert into analytics.plans values (1, 'free', '2024-01-01', '2024-02-10 15:00'), (1, 'pro', '2024-02-10 15:00', null);
  insert into analytics.orders values (1, 1, '2024-01-10 09:00', '2024-02-01', 10, 'paid'), (2, 1, '2024-02-10 09:00', '2024-02-12', 20, null),
    (3, 2, '2024-02-11 09:00', '2024-03-01', 40, 'open');
  insert into analytics.visits values (1, '2024-01-04', 'ad'), (1, '2024-01-09', 'mail'), (1, '2024-02-03', 'ad'), (2, '2024-02-11 23:00', 'ad');
  insert into analytics.balances values (1, '2024-01-01', 'savings', 5), (1, '2024-01-02', 'current', 7), (2, '2024-01-01', 'savings', 100);`;

const time = (name: string, more = '') =>
  `{ name: ${name}, type: time, type_params: { time_granularity: day${more} } }`;
const OLDER = `semantic_models:
  - name: customers
    model: ref('customers')
    entities: [{ name: customer, type: primary, expr: abs(customer_id) }]
    dimensions: [{ name: customer_type, type: categorical }]
  - name: plans
    model: ref('plans')
    entities: [{ name: customer, type: natural, expr: customer_id }]
    dimensions:
      - { name: plan, type: categorical }
      - ${time('valid_from', ', validity_params: { is_start: true }')}
      - ${time('valid_to', ', validity_params: { is_end: true }')}
  - name: orders
    model: ref('orders')
    defaults: { agg_time_dimension: ordered_at }
    entities: [{ name: order, type: primary, expr: order_id }, { name: customer, type: foreign, expr: customer_id }]
    dimensions:
      - ${time('ordered_at')}
      - ${time('paid_on')}
      - { name: status, type: categorical }
      - { name: size, type: categorical, expr: order_total }
      - { name: snowflake, type: categorical, expr: "iff(true, 1, 2)" }
    measures:
      - { name: order_total, agg: sum, create_metric: true }
      - { name: orders, agg: sum, expr: 1, create_metric: true }
      - { name: cash, agg: sum, expr: order_total, agg_time_dimension: paid_on, create_metric: true }
  - name: visits
    model: ref('visits')
    primary_entity: visit
    defaults: { agg_time_dimension: at }
    entities: [{ name: customer, type: foreign, expr: customer_id }]
    dimensions: [${time('at')}, { name: channel, type: categorical }]
    measures: [{ name: visits, agg: count, expr: 1 }]
  - name: balances
    model: ref('balances')
    primary_entity: account
    defaults: { agg_time_dimension: day }
    entities: [{ name: customer, type: foreign, expr: customer_id }]
    dimensions: [${time('day')}, { name: kind, type: categorical }]
    measures: [{ name: balance, agg: sum, non_additive_dimension: { name: day, window_choice: max, window_groupings: [customer] } }]
metrics:
  - { name: unpaid, type: simple, type_params: { measure: orders }, filter: "{{ Dimension('order__status') }} <> 'paid'" }
  - { name: even, type: simple, type_params: { measure: orders }, filter: "{{ Dimension('order__size') }} % 20 = 0" }
  - { name: first_visits, type: simple, type_params: { measure: visits }, filter: "{{ Metric('orders', ['customer']) }} < 2" }
  - { name: savings, type: simple, type_params: { measure: balance }, filter: "{{ Dimension('account__kind') }} = 'savings'" }
  - { name: monthly, type: simple, time_granularity: month, type_params: { measure: orders } }
  - { name: top, type: simple, type_params: { expr: order_total, metric_aggregation_params: { semantic_model: orders, agg: max } } }
  - { name: each, type: ratio, type_params: { numerator: order_total, denominator: orders } }
  - name: gain
    type: derived
    type_params: { expr: order_total - before, metrics: [order_total, { name: order_total, offset_window: 1 month, alias: before }] }
  - { name: opening, type: cumulative, type_params: { measure: order_total } }
  - { name: closing, type: cumulative, type_params: { measure: order_total, cumulative_type_params: { period_agg: last } } }
  - name: conversion
    type: conversion
    type_params: { conversion_type_params: { base_measure: visits, conversion_measure: orders, entity: customer, window: 7 days } }
saved_queries:
  - name: by_type
    query_params: { metrics: [order_total], group_by: ["Dimension('customer__customer_type')"], order_by: ["Metric('order_total').descending(True)"] }
  - name: by_usual_grain
    query_params: { metrics: [monthly, closing], group_by: ["TimeDimension('metric_time')"] }
  - name: by_weekday
    query_params: { metrics: [orders], group_by: ["TimeDimension('order__ordered_at', 'day').date_part('dow')"] }
`;
const UNMAPPABLE = `# These are left out.
metrics:
  - { name: discounted, type: derived, type_params: { expr: "order_total * {{ var('rate') }}", metrics: [order_total] } }
  - { name: doubled, type: derived, type_params: { expr: 2 * discounted, metrics: [discounted] } }
  - { name: circle, type: ratio, type_params: { numerator: circle, denominator: orders } }
  - { name: odd, type: simple, type_params: { measure: orders }, filter: "{{ Dimension('order__snowflake') }} = 1" }
  - { name: unknown, type: derived, type_params: { expr: div0(orders), metrics: [orders] } }
  - { name: since, type: cumulative, type_params: { measure: orders }, filter: "{{ TimeDimension('metric_time', 'day') }} > '2024-02-01'" }
`;
const NEWER = `models:
  - name: customers
    description: "{{ doc('customers') }}"
    semantic_model: { enabled: true }
    columns:
      - { name: customer_id, entity: { type: primary, name: customer } }
      - { name: customer_type, dimension: categorical }
  - name: sales
    semantic_model: true
    agg_time_dimension: ordered_at
    columns:
      - { name: order_id, entity: primary }
      - { name: customer_id, entity: { type: foreign, name: customer } }
      - { name: ordered_at, granularity: day, dimension: { type: time } }
    derived_semantics: { dimensions: [{ name: is_large, type: categorical, expr: order_total > 15 }] }
    metrics:
      - { name: order_total, type: simple, agg: sum }
      - { name: large, type: simple, agg: count, expr: 1, filter: "{{ Dimension('order_id__is_large') }}" }
      - { name: middle, type: simple, agg: percentile, percentile: 0.5, percentile_type: discrete, expr: order_total }
metrics:
  - { name: per_large, type: derived, expr: total / large, input_metrics: [{ name: order_total, alias: total }, large] }
  - { name: large_so_far, type: cumulative, input_metric: large, period_agg: last }
`;
const TESTED = `models:
  - name: customers
    columns: [{ name: customer_id, data_tests: [unique, not_null] }, { name: gone, description: Dropped. }]
  - name: orders
    columns:
      - { name: status, tests: [{ unique: { config: { where: "order_id < 2" } } }] }
      - { name: customer_id, data_tests: [{ relationships: { arguments: { to: "ref('customers')", field: customer_id } } }] }
  - name: unbuilt
`;
const node = (name: string, alias: string) => ({ resource_type: 'model', name, schema: 'analytics', alias });

const project = await createProject({
  sql: SQL,
  files: {
    'jaffle-shop/dbt_project.yml': 'name: shop',
    'jaffle-shop/models/marts.yml': OLDER,
    'jaffle-shop/models/metrics.yml': UNMAPPABLE,
    'newer/dbt_project.yml': 'name: shop\nmodel-paths: [marts]',
    'newer/marts/marts.yml': NEWER,
    'newer/marts/docs.md': '{% docs customers %}\nPeople who buy.\n{% enddocs %}',
    'newer/target/manifest.json': JSON.stringify({
      nodes: { a: node('customers', 'customers'), b: node('sales', 'orders') },
    }),
    'tested/models.yml': TESTED,
    'placed/dbt_project.yml':
      'name: shop\nmodels: { shop: { +schema: other, marts: { +schema: marts }, steps: { +materialized: ephemeral } } }',
    'placed/models/marts/stock.sql': 'select 1',
    'placed/models/marts/sales.sql': "{{ config(materialized='table', alias='orders') }} select 1",
    'placed/models/marts/unbuilt.sql': 'select 1',
    'placed/models/steps/visits.sql': 'select 1',
    'placed/dbt_packages/extra/dbt_project.yml': 'name: extra',
    'placed/dbt_packages/extra/models/steps.yml': 'models: [{ name: plans }]',
    'placed/dbt_packages/extra/models/metrics.yml': `models:
  - { name: balances, semantic_model: true, metrics: [{ name: balance, type: simple, agg: max }] }`,
  },
});

async function imported(folder: string, schema?: string) {
  const job = {
    folder: join(project.folder, folder),
    schema,
    database: project.database,
    draft: new Draft(),
    omissions: new Omissions(),
  };
  await importDbt(job);
  for (const { path, text } of job.draft.files()) project.write(`${folder}-model/${path}`, text);
  const { engine, models } = await openTestRuntime(project, { model: `${folder}-model` });
  const ask = async (input) => {
    const [{ rows }] = await engine.run([parseQueryInput({ view: 'metrics', ...input }, models.current().views)], {
      caller: ADMIN,
    });
    return rows.map((row) => row.map((value) => (/^[\d.]+$/.test(value) ? Number(value) : value)));
  };
  const omitted = job.omissions.lines.map((line) => line.slice(job.folder.length + 1));
  return { ask, omitted, model: models.current().model };
}

const MONTH = { name: 'metric_time', grain: 'month' };

describe('the older spelling', () => {
  let older: Awaited<ReturnType<typeof imported>>;
  beforeAll(async () => {
    // The tables for conversions, for metrics in filters and for joins to an expression must all follow the variable.
    older = await imported('jaffle-shop', `\${MARTS:-analytics}`);
  });

  test.each([
    [
      'a join, and a ratio',
      ['customer__customer_type', 'each'],
      [
        ['new', 15],
        ['returning', 40],
      ],
    ],
    [
      "each measure's own time",
      [MONTH, 'order_total', 'cash'],
      [
        ['2024-01-01', 10, 0],
        ['2024-02-01', 60, 30],
        ['2024-03-01', 0, 40],
      ],
    ],
    [
      "the version of the order's day",
      ['customer__plan', 'order_total'],
      [
        ['free', 10],
        ['pro', 20],
        [null, 40],
      ],
    ],
    ['filters, of which <> drops null', ['unpaid', 'even', 'first_visits'], [[1, 2, 1]]],
    ["a metric that aggregates by itself, as in MetricFlow's own files", ['top'], [[40]]],
    ['a filter before the last rows are picked', ['savings'], [[105]]],
    [
      'an offset',
      [MONTH, 'gain'],
      [
        ['2024-01-01', 10],
        ['2024-02-01', 50],
      ],
    ],
    [
      'period_agg',
      [MONTH, 'opening', 'closing'],
      [
        ['2024-01-01', 10, 10],
        ['2024-02-01', 10, 70],
      ],
    ],
    [
      'credit to the latest visit of under 7 days before',
      ['visit__channel', 'conversion'],
      [
        ['ad', expect.closeTo(1 / 3)],
        ['mail', 1],
      ],
    ],
  ])('maps %s', async (_, fields, rows) => {
    expect(await older.ask({ fields })).toEqual(rows);
  });

  test.each([
    [
      'by_type',
      [
        ['returning', 40],
        ['new', 30],
      ],
    ],
    [
      'by_usual_grain',
      [
        ['2024-01-01', 1, 10],
        ['2024-02-01', 2, 70],
      ],
    ],
    [
      'by_weekday',
      [
        [3, 1],
        [6, 1],
        [7, 1],
      ],
    ],
  ])('maps the saved query %s', async (name, rows) => {
    expect(await older.ask(older.model.queries.get(name).input)).toEqual(rows);
  });

  test("refuses a total that would be only the first day's", async () => {
    await expect(older.ask({ fields: ['opening'] })).rejects.toThrow(/metric_time/);
    await expect(older.ask({ fields: [MONTH, { name: 'opening', ignoring: ['metric_time'] }] })).rejects.toThrow(
      /metric_time/,
    );
  });

  test('lists the rest, with places', () => {
    expect(older.omitted).toEqual(
      [
        /^models\/marts.yml:22:9: dimension snowflake: function iff/,
        /^models\/metrics.yml:3:\d+: metric discounted: its SQL holds Jinja/,
        /^models\/metrics.yml:4:5: metric doubled: the metric discounted was not imported/,
        /^models\/metrics.yml:5:5: metric circle: .* defined by each other/,
        /^models\/metrics.yml:6:5: metric odd: it uses order__snowflake/,
        /^models\/metrics.yml:7:5: metric unknown: .*div0/,
        /^models\/metrics.yml:8:5: metric since: .* a filter on its own time/,
      ].map((line) => expect.stringMatching(line)),
    );
  });
});

test('the newer spelling is read, with relations from the manifest', async () => {
  const { ask, omitted, model } = await imported('newer');
  expect([omitted, model.tables.get('customers').config.description]).toEqual([[], 'People who buy.']);
  expect(await ask({ fields: ['customer__customer_type', 'per_large', 'middle'] })).toEqual([
    ['new', 30, 10],
    ['returning', 40, 40],
  ]);
  expect(await ask({ fields: [MONTH, 'large_so_far'], where: { metric_time: { during: '2024-02' } } })).toEqual([
    ['2024-02-01', 2],
  ]);
});

test('a project with no metrics gets keys, joins and views from its tests', async () => {
  const { ask, omitted, model } = await imported('tested', 'analytics');
  expect(omitted).toEqual(['models.yml:8:5: model unbuilt: relation "analytics.unbuilt" does not exist']);
  expect([...model.tables.values()].map(({ config }) => config.key)).toEqual([['customer_id'], undefined]);
  expect(await ask({ view: 'orders', fields: ['customers_customer_type', 'row_count'] })).toEqual([
    ['new', 2],
    ['returning', 1],
  ]);
  await expect(imported('tested')).rejects.toThrow(/none of the project's tables, such as public.customers.*--schema/);
});

test("models are found by the project's settings and their own, and packages bring their metrics", async () => {
  const { ask, omitted, model } = await imported('placed', 'analytics');
  expect(Object.fromEntries([...model.tables].map(([name, { config }]) => [name, config.from]))).toEqual({
    balances: 'analytics.balances',
    sales: 'analytics.orders',
    stock: 'analytics_marts.stock',
  });
  expect([omitted, await ask({ fields: ['balance'] })]).toEqual([[], [[100]]]);
});

test("the manual's three commands give an answer", async () => {
  let printed = '';
  for (const line of docExamples('docs/import-dbt.md', 'sh')[0].code.trim().split('\n')) {
    const [, ...words] = line.match(/'[^']*'|\S+/g).map((word) => word.replaceAll("'", ''));
    const { status, output } = await project.cli(words);
    expect([status, output]).toEqual([0, expect.any(String)]);
    printed += output;
  }
  expect(printed).toContain('A sum or count with no rows is 0');
  expect(printed).toMatch(/^2024-02-01 +returning +40$/m);
});
