// Parameters and `requires`, through the interfaces. The naive evaluator covers parameters under random rules and queries.
import { createClient } from 'graphql-sse';
import pg from 'pg';
import { bindModel } from '../../src/bind/bind.ts';
import { parseModel } from '../../src/model/load.ts';
import { afterFile, createProject, serve } from '../support/index.ts';
import { expectRowsOf } from './same-rows.ts';
import { ITEMS, STORE } from './store.ts';

const RATES = `create table store.rates as
  select source, target, 1 + ascii(source) * ascii(target) % 7 / 10.0 as rate
  from unnest(array['EUR', 'SEK', 'USD']) source, unnest(array['EUR', 'USD']) target;
  alter table store.rates add primary key (source, target);`;
const CURRENCY = "(array['EUR', 'SEK', 'USD'])[1 + o.id % 3]";

const MODEL = `
settings: { track_changes: true }
parameters:
  threshold: { type: integer, default: 2, description: The least quantity of a bulk item. }
  into: { type: text, default: EUR, values: [EUR, USD] }
  since: { type: date }
  needle: { type: text, default: '' }
  markup: { type: decimal, default: 1.5 }
tables:
  customers:
    from: store.customers
    dimensions: { worth: { measure: order_items.price } }
  products: { from: store.products }
  rates: { from: store.rates }
  orders:
    from: store.orders
    joins:
      customers: customer_id
      rates: { by: [currency, parameters.into] }
    dimensions:
      currency: (array['EUR', 'SEK', 'USD'])[1 + id % 3]
  order_items:
    from: store.order_items
    joins: { orders: order_id, products: product_id }
    dimensions:
      is_bulk: quantity >= parameters.threshold
    measures:
      revenue: sum(amount)
      bulk: sum(amount) filter (where is_bulk)
      converted: sum(amount * orders.rates.rate)
      recent: sum(amount) filter (where orders.ordered_at >= parameters.since)
      named: count(*) filter (where products.name || '''' = parameters.needle)
      price: sum(products.unit_cost) * parameters.markup
views:
  sales:
    base: order_items
    time: date
    include: [order_items.is_bulk, order_items.bulk, order_items.converted, order_items.recent, order_items.named, order_items.price]
    fields:
      date: orders.ordered_at
      currency: orders.currency
      category: products.category
      worth: customers.worth
      revenue: order_items.revenue
      surplus: revenue - parameters.threshold
      paid: { sql: revenue, requires: [currency] }
      doubled: paid * 2
      in_euros: { sql: paid, where: { currency: { eq: EUR } } }
  bulk_sales:
    base: order_items
    filter: order_items.quantity >= parameters.threshold
    include: [order_items.revenue, products.name]
rollups:
  by_category: { view: sales, dimensions: [category], measures: [bulk] }
profiles:
  clerk: { views: [sales], hide: [products.unit_cost] }
  # A join may compare a parameter with one value and a hidden field with another.
  abroad: { views: [sales], hide: [orders.currency] }
`;
const project = await createProject({ sql: STORE + RATES, model: MODEL });
const server = await serve(project, { sqlPort: 0 });
const sql = new pg.Client({ host: '127.0.0.1', port: server.sqlPort, user: 'bi', password: server.token() });
await sql.connect();
afterFile(() => sql.end());

const messageOf = async (query, as) => (await server.graphql(query, { as })).errors?.[0]?.message;
const bulkBy = (least) =>
  `select category, coalesce(sum(amount) filter (where quantity >= ${least}), 0) from ${ITEMS} group by 1 order by 1`;

test.each([
  ['a default', 'sales { rows { category bulk } }', bulkBy(2)],
  ['a measure', 'sales(with: { threshold: 3 }) { rows { category bulk } }', bulkBy(3)],
  [
    'a dimension',
    'sales(with: { threshold: 3 }) { rows { is_bulk revenue } }',
    'select quantity >= 3, sum(amount) from store.order_items group by 1 order by 1',
  ],
  [
    "a view's filter",
    'bulk_sales(with: { threshold: 3 }) { rows { revenue } }',
    'select sum(amount) from store.order_items where quantity >= 3',
  ],
  ...['EUR', 'USD'].map((into) => [
    `a join, to ${into}`,
    `sales(with: { into: "${into}" }) { rows { converted } }`,
    `select sum(amount * rate) from ${ITEMS} join store.rates on source = ${CURRENCY} and target = '${into}'`,
  ]),
  [
    'beside aggregates, in a measure and in a field',
    'sales(with: { markup: 2.5, threshold: 7 }) { rows { price surplus } }',
    `select sum(unit_cost) * 2.5, sum(amount) - 7 from ${ITEMS}`,
  ],
  [
    'a measure that is a dimension',
    'sales(with: { markup: 2 }, where: { worth: { gt: 150 } }) { rows { revenue } }',
    `select sum(amount) from ${ITEMS} where c.id in (select c.id from ${ITEMS} group by 1 having sum(unit_cost) > 75)`,
  ],
  [
    "a caller's formula",
    'sales(with: { markup: 2.5 }) { rows { _formula(of: "revenue * parameters.markup / parameters.threshold") } }',
    'select sum(amount) * 2.5 / 2 from store.order_items',
  ],
  [
    'one with no default',
    'sales(with: { since: "2024-06-01" }) { rows { recent } }',
    `select sum(amount) from ${ITEMS} where ordered_at >= '2024-06-01'`,
  ],
  [
    'text that stays text',
    `sales(with: { needle: "Product 4'" }) { rows { named } }`,
    'select count(*) from store.order_items where product_id = 4',
  ],
])('%s', async (_, query, reference) => {
  await expectRowsOf(project, await server.rows(query), reference);
});

test('a rollup serves only the default', async () => {
  await project.cli('build');
  for (const [threshold, rollup] of [
    [2, 'by_category'],
    [3, null],
  ]) {
    const { rows, meta } = await server.result(
      `sales(with: { threshold: ${threshold} }, limit: 9) { rows { category bulk } meta { rollup } }`,
    );
    await expectRowsOf(project, rows, bulkBy(threshold));
    expect(meta.rollup).toBe(rollup);
  }
});

test('tiles with different values do not share a scan', async () => {
  const { data } = await server.graphql(`{
    a: sales(with: { threshold: 1 }) { rows { category bulk } } b: sales(with: { threshold: 3 }) { rows { category bulk } } }`);
  await expectRowsOf(project, data.a.rows, bulkBy(1));
  await expectRowsOf(project, data.b.rows, bulkBy(3));
});

test('query, values, an export and a subscription take them', async () => {
  const fields = '[{ name: "category" }, { name: "bulk" }]';
  await expectRowsOf(
    project,
    await server.rows(`query(view: "sales", fields: ${fields}, with: { threshold: 3 }) { rows }`),
    bulkBy(3),
  );
  expect(await server.result('values(view: "bulk_sales", field: "name", with: { threshold: 9 })')).toEqual([]);

  const headers = { authorization: `Bearer ${server.token()}` };
  const body = { view: 'sales', fields: ['category', 'bulk'], with: { threshold: 3 }, format: 'jsonl' };
  const lines = (await (await server.post('/export', JSON.stringify(body), headers)).text()).trim().split('\n');
  await expectRowsOf(project, lines.map(JSON.parse), bulkBy(3));

  const answers = createClient({ url: `${server.url}/graphql`, headers }).iterate({
    query: 'subscription ($least: Int) { sales(with: { threshold: $least }) { rows { category bulk } } }',
    variables: { least: 3 },
  });
  await expectRowsOf(project, (await answers.next()).value.data.sales.rows, bulkBy(3));
  await answers.return();
});

test('a SQL session sets, shows and resets them, also under a prepared statement', async () => {
  const prepared = { name: 'bulk', text: 'select category, measure(bulk) from sales group by 1 order by 1' };
  const expectBulk = async (least) => expectRowsOf(project, (await sql.query(prepared)).rows, bulkBy(least));
  await expectBulk(2);
  await sql.query('set baseview.threshold = 3');
  await expectBulk(3);
  await sql.query('begin; set local baseview.threshold to 1');
  await expectBulk(1);
  await sql.query('commit');
  expect((await sql.query('show baseview.threshold')).rows).toEqual([{ 'baseview.threshold': '3' }]);
  await sql.query('reset baseview.threshold');
  await expectBulk(2);

  await expect(sql.query("set baseview.threshold = 'many'")).rejects.toMatchObject({ code: '22023' });
  await expect(sql.query('set baseview.treshold = 1')).rejects.toThrow(/Did you mean "threshold"/);
  await expect(sql.query('select measure(recent) from sales')).rejects.toThrow(/set baseview.since/);
});

test.each([
  ['threshold: 1.5', /threshold takes a whole number/],
  ['threshold: "1; drop table x"', /threshold takes a whole number/],
  ['into: "SEK"', /one of EUR, USD/],
  ['since: "2024-02-30"', /since takes a date/],
  ['treshold: 1', /no parameter "treshold".*"threshold"/],
])('with: { %s } is refused', async (given, message) => {
  expect(await messageOf(`query(view: "sales", fields: [{ name: "bulk" }], with: { ${given} }) { rows }`)).toMatch(
    message,
  );
});

test('a parameter that only hidden fields read is hidden too', async () => {
  const as = { profiles: ['clerk'] };
  const { view } = await server.result('catalog { view(name: "sales") { parameters { name type default values } } }', {
    as,
  });
  expect(view.parameters.map(({ name }) => name).sort()).toEqual(['into', 'needle', 'since', 'threshold']);
  expect(view.parameters).toContainEqual({ name: 'into', type: 'TEXT', default: 'EUR', values: ['EUR', 'USD'] });
  const naming = (name) =>
    messageOf(`query(view: "sales", fields: [{ name: "bulk" }], with: { ${name}: 1 }) { rows }`, as);
  const reading = (name) => messageOf(`sales { rows { _formula(of: "revenue * parameters.${name}") } }`, as);
  expect((await reading('markup')).replace('markup', 'pukram')).toBe(await reading('pukram'));
  expect((await naming('markup')).replace('markup', 'pukram')).toBe(await naming('pukram'));
});

describe('a measure that requires the currency', () => {
  const inEuros = `select sum(amount) from ${ITEMS} where ${CURRENCY} = 'EUR'`;
  test.each([
    ['sales { rows { currency paid } }', `select ${CURRENCY}, sum(amount) from ${ITEMS} group by 1 order by 1`],
    ['sales(where: { currency: { eq: "EUR" } }) { rows { paid } }', inEuros],
    ['sales(where: { currency: { in: ["EUR"] } }) { rows { paid } }', inEuros],
    ['sales { rows { paid(where: { currency: { eq: "EUR" } }) } }', inEuros],
    ['sales { rows { in_euros } }', inEuros],
  ])('answers %s', async (query, reference) => {
    await expectRowsOf(project, await server.rows(query), reference);
  });

  test.each([
    'sales { rows { paid } }',
    'sales { rows { doubled } }',
    'sales { rows { _formula(of: "paid + 1") } }',
    'sales { rows { currency paid } total { paid } }',
    'sales { rows { currency paid(ignoring: [currency], as: SHARE) } }',
    'sales(where: { currency: { in: ["EUR", "USD"] } }) { rows { paid } }',
    'sales(where: { or: [{ currency: { eq: "EUR" } }, { category: { eq: "toys" } }] }) { rows { paid } }',
    'sales(where: { currency: { eq: "EUR" } }) { rows { paid(ignoringFilters: [currency]) } }',
    'sales(having: { paid: { gt: 1 } }) { rows { category } }',
    'sales(orderBy: { field: paid }) { rows { category } }',
    'sales(keep: [{ field: category, top: { by: paid, count: 1 } }]) { rows { currency paid } }',
    'sales(keep: [{ field: currency, top: { by: revenue, count: 1 }, other: "Rest" }]) { rows { currency paid } }',
    'sales { rows { paid(over: { fields: [currency], take: SUM }) } }',
  ])('refuses %s', async (query) => {
    expect(await messageOf(query)).toMatch(/cannot be added up over different values of currency/);
  });

  test('is as strict on the SQL port', async () => {
    await expectRowsOf(project, (await sql.query("select sum(paid) from sales where currency = 'EUR'")).rows, inEuros);
    for (const statement of [
      'select sum(paid) from sales',
      'select avg(paid) from sales',
      'select currency, sum(paid) from sales group by rollup (currency)',
      'select length(currency), sum(paid) from sales group by 1',
    ]) {
      await expect(sql.query(statement)).rejects.toThrow(/different values of currency/);
    }
  });
});

test.each([
  ['parameters: { p: { type: integer, default: many } }', /expected a whole number/],
  ['parameters: { p: { type: text, default: a, values: [b] } }', /expected one of b/],
  ['views: { v: { base: order_items, fields: { a: parameters.treshold } } }', /treshold/],
  [
    'views: { v: { base: order_items, fields: { a: { sql: order_items.bulk, requires: [b] } } } }',
    /"b" is not a dimension/,
  ],
  ['profiles: { p: { views: [bulk_sales], rows: { order_items: quantity > parameters.threshold } } }', /parameter/],
  ['profiles: { p: { views: [bulk_sales], rows: { order_items: is_bulk } } }', /parameter/],
  ['profiles: { p: { views: [bulk_sales], rows: { order_items: orders.rates.rate > 1 } } }', /parameter/],
  [
    'profiles: { p: { views: [bulk_sales], hide: [order_items.quantity] } }',
    /in its filter, callers could find "order_items.quantity"/,
  ],
  [
    'profiles: { p: { views: [sales], mask: { rates.target: "null" }, rows: { rates: true } } }',
    /could find "rates.target"/,
  ],
  [
    `aliases:
      buyer: { of: customers, joins: { twin: { by: "case when email like parameters.needle then id end" } } }
      twin: customers
views: { v: { base: buyer, fields: { id: twin.id } } }
profiles: { p: { views: [v], hide: [customers.email] } }`,
    /"needle" in the join to "twin", callers could find "customers.email"/,
  ],
  ['profiles: { p: { views: [bulk_sales], mask: { products.name: parameters.needle } } }', /parameter/],
])('the model says what is wrong with %s', async (text, message) => {
  const loaded = parseModel([
    { path: 'model.yml', text: MODEL },
    { path: 'more.yml', text },
  ]);
  const { problems } = await bindModel(loaded.model, project.database);
  expect([...loaded.problems, ...problems].map((each) => each.message)).toEqual([expect.stringMatching(message)]);
});
