// Fields on fields, formulas, ranks, segments, finer levels and records, through the interfaces. The naive evaluator
// covers their combinations; this covers what it does not generate, and the errors.
import { bindModel } from '../../src/bind/bind.ts';
import { parseModel } from '../../src/model/load.ts';
import { createProject, serve } from '../support/index.ts';
import { expectRowsOf } from './same-rows.ts';
import { ITEMS, STORE } from './store.ts';

const TABLES = `
tables:
  customers: { from: store.customers, measures: { customer_count: count(*) } }
  products: { from: store.products }
  orders:
    from: store.orders
    joins: { customers: customer_id }
    measures:
      order_count: count(*)
      buyers: count(distinct customer_id)
      last_at: max(ordered_at)
      span: max(ordered_at) - min(ordered_at)
      latest: { sql: count(*), last: ordered_at, per: [customer_id] }
  order_items:
    from: store.order_items
    joins: { orders: order_id, products: product_id }
    measures:
      revenue: sum(amount)
      units: sum(quantity)
      cost: sum(quantity * products.unit_cost)
      large: count(*) filter (where amount > 50)
`;
const MODEL = `${TABLES}
views:
  sales:
    base: [order_items, orders, customers]
    time: date
    fields:
      date: orders.ordered_at
      order_id: orders.id
      customer: [orders.customer_id, customers.id]
      region: customers.region
      category: products.category
      product: products.name
      shelf: category || '/' || product
      revenue: { sql: order_items.revenue, format: currency }
      unitCount: order_items.units
      large: order_items.large
      cost: order_items.cost
      order_count: orders.order_count
      buyers: orders.buyers
      last_at: orders.last_at
      latest: orders.latest
      span: orders.span
      customer_count: customers.customer_count
      last_month: { sql: revenue, ago: 1 month }
      gain: revenue - last_month
      margin: revenue - cost
      toys: { sql: revenue, where: { category: { eq: toys } } }
      span_before: { sql: span, ago: 1 month }
      span_gain: span - span_before
      place: { sql: revenue, as: rank }
      daily: { sql: revenue, over: { grain: day, take: avg, fill: true } }
      opening: { sql: revenue, at_start_of: quarter }
  toy_sales:
    base: order_items
    filter: category = 'toys'
    fields: { category: products.category, revenue: order_items.revenue }
profiles:
  clerk: { views: [sales], hide: [products.unit_cost] }
  timeless: { views: [sales], hide: [orders.ordered_at] }
  european: { views: [sales], rows: { customers: region = 'EMEA' } }
`;
const project = await createProject({ sql: STORE, model: MODEL });
const server = await serve(project);

const IN_2024 = 'where: { date: { during: "2024" } }';
const revenue = (condition) => `(select coalesce(sum(amount), 0) from ${ITEMS} where ${condition})`;
const inMonth = (month) => revenue(`date_trunc('month', ordered_at) = ${month}`);
const MONTHS = "generate_series(timestamptz '2024-01-01', '2024-12-01', '1 month') m";
const DAYS = `(select d::date as day, ${revenue('ordered_at::date = d::date')} r
  from generate_series(timestamp '2022-12-01', '2024-12-31', '1 day') d) days`;
const messageOf = async (query, as) => (await server.graphql(query, { as })).errors?.[0]?.message;

test.each([
  [
    "a query's arguments reach each part of a field",
    `sales(${IN_2024}) { rows { date(grain: MONTH) gain(ago: { count: 1, unit: YEAR }) } }`,
    `select m::date, ${inMonth("m - interval '12 months'")} - ${inMonth("m - interval '13 months'")} from ${MONTHS}`,
  ],
  [
    'parts that are intervals are subtracted before they become seconds',
    'sales(where: { date: { during: "2024-03" } }) { rows { span_gain } }',
    `select extract(epoch from sum(case when m = 3 then s else -s end)) from (
      select extract(month from ordered_at) m, max(ordered_at) - min(ordered_at) s from store.orders
      where ordered_at >= '2024-02-01' and ordered_at < '2024-04-01' group by 1) x`,
  ],
  [
    'a dimension is built on dimensions',
    'sales { rows { shelf revenue } }',
    `select category || '/' || name, sum(amount) from ${ITEMS} group by 1 order by 1`,
  ],
  ["a view's filter names a field", 'toy_sales { rows { revenue } }', `select ${revenue("category = 'toys'")}`],
  [
    'formulas give numbers, text and booleans, and are sorted and filtered by alias',
    `sales(having: { alias: { name: "a", gt: 1.25 } }, orderBy: { alias: "a", direction: DESC }) { rows { product
      a: _formula(of: "unitCount / order_count") b: _formula(of: "case when revenue > 1500 then 'it''s big' end")
      c: _formula(of: "buyers > 12") d: _formula(of: "revenue / (buyers - buyers)") } }`,
    `select name, sum(quantity)::numeric / count(distinct o.id), case when sum(amount) > 1500 then 'it''s big' end,
      count(distinct customer_id) > 12, null from ${ITEMS} group by 1
      having sum(quantity)::numeric / count(distinct o.id) > 1.25 order by 2 desc, 1`,
  ],
  [
    "a formula reads times in the query's zone",
    'sales(timeZone: "Asia/Tokyo") { rows { _formula(of: "extract(hour from last_at)") } }',
    "select extract(hour from max(ordered_at) at time zone 'Asia/Tokyo') from store.orders",
  ],
  [
    'a rank is decided before having and paging',
    'sales(having: { revenue: { lt: 1500 } }, offset: 1, limit: 3) { rows { product place } }',
    `select name, n from (select name, sum(amount) r, rank() over (order by sum(amount) desc) n from ${ITEMS} group by 1) x
      where r < 1500 order by 1 offset 1 limit 3`,
  ],
  [
    'a segment keeps the customers who have no rows, if they pass',
    'sales(keep: [{ field: customer, having: { order_count: { lt: 6 } } }]) { rows { customer_count } }',
    'select count(*) from store.customers c where (select count(*) from store.orders where customer_id = c.id) < 6',
  ],
  [
    'an average over filled days moves as a whole, whatever the lengths of the months',
    `sales(${IN_2024}) { rows { date(grain: MONTH) daily before: daily(ago: { count: 1, unit: MONTH }) } }`,
    `with a as (select date_trunc('month', day) m, avg(r) r from ${DAYS} group by 1)
      select m::date, r, (select r from a b where b.m = a.m - interval '1 month') from a where m >= '2024-01-01' order by 1`,
  ],
  [
    'rolling beside over is taken for each day, and on a field with over it is a moving average',
    `sales(${IN_2024}) { rows { date(grain: MONTH) peak: revenue(rolling: { count: 7, unit: DAY }, over: { grain: DAY, take: MAX })
      daily(rolling: { count: 14, unit: DAY }) } }`,
    `select date_trunc('month', day)::date, max(w), (array_agg(a order by day desc))[1] from (
      select day, sum(r) over (order by day rows 6 preceding) w, avg(r) over (order by day rows 13 preceding) a from ${DAYS}) x
      where day >= '2024-01-01' group by 1 order by 1`,
  ],
  [
    'months of a range that ends inside one move by a year',
    `sales(where: { date: { gte: "2024-01-01", lte: "2024-04-10" } }) { rows {
      revenue(ago: { count: 1, unit: YEAR }, over: { grain: MONTH, take: MIN }) } }`,
    `select min(r) from (select sum(r) r from ${DAYS} where day between '2023-01-01' and '2023-04-10' group by date_trunc('month', day)) x`,
  ],
  [
    "the first period's value is read from before the filter",
    'sales(where: { date: { gte: "2024-02-10", lt: "2025-01-01" } }) { rows { date(grain: MONTH) opening } }',
    `select m::date, ${inMonth("date_trunc('quarter', m)")} from ${MONTHS} offset 1`,
  ],
])('%s', async (_, query, reference) => {
  await expectRowsOf(project, await server.rows(query), reference);
});

test('a segment holds for totals, subtotals and records, and for the rows that a profile sees', async () => {
  const top = `name in (select name from ${ITEMS} where region = 'EMEA' group by 1 order by sum(amount) desc, 1 limit 2)`;
  const kept = `${ITEMS} where region = 'EMEA' and ${top}`;
  const { total, subtotals, records } = await server.result(
    `sales(keep: [{ field: product, top: { by: revenue, count: 2 } }]) {
      total { buyers } subtotals { category revenue } records { order_id product } }`,
    { as: { profiles: ['european'] } },
  );
  await expectRowsOf(project, [total], `select count(distinct customer_id) from ${kept}`);
  await expectRowsOf(project, subtotals, `select category, sum(amount) from ${kept} group by 1 order by 1`);
  await expectRowsOf(project, records, `select o.id, name from ${kept} order by 1, 2`);
});

test('an export takes formulas and segments, and the rest of a number field is text', async () => {
  const body = {
    view: 'sales',
    fields: ['customer', { formula: 'order_count * 2', alias: 'twice' }],
    keep: [{ field: 'customer', top: { by: 'order_count', count: 1 }, other: 'Rest' }],
  };
  const response = await server.post('/export', JSON.stringify(body), { authorization: `Bearer ${server.token()}` });
  const [[id, count]] = await project.rows(
    'select customer_id, count(*) from store.orders group by 1 order by 2 desc, 1',
  );
  expect((await response.text()).trim().split(/\r?\n/)).toEqual([
    'customer,twice',
    `${id},${2 * count}`,
    `Rest,${600 - 2 * count}`,
  ]);
});

test.each(['revenue', 'order_count', 'large', 'latest', 'toys', 'last_month', 'margin'])(
  'the records of %s add up to each cell',
  async (measure) => {
    const keep =
      'where: { date: { during: "2024-Q2" } }, keep: [{ field: category, top: { by: revenue, count: 1 }, other: "Rest" }]';
    const cells = await server.rows(`sales(${keep}) { rows { category date(grain: MONTH) value: ${measure} } }`);
    expect(cells.length).toBe(6);
    for (const { category, date, value } of cells) {
      const cell = `[{ name: "category", value: "${category}" }, { name: "date", grain: MONTH, value: "${date}" }]`;
      const { records } = await server.result(
        `sales(${keep}, recordsOf: ${measure}, cell: ${cell}) { records { order_id value: ${measure} } }`,
      );
      expect(records.reduce((sum, record) => sum + record.value, 0)).toBeCloseTo(value);
      if (/count|large|latest/.test(measure)) expect(records.length).toBe(value);
    }
  },
);

test('hiding follows from part to whole, and a formula cannot tell a hidden field from none', async () => {
  const measuresOf = async (profile) => {
    const { view } = await server.result('catalog { view(name: "sales") { measures { name format } } }', {
      as: { profiles: [profile] },
    });
    return Object.fromEntries(view.measures.map(({ name, format }) => [name, format]));
  };
  expect(await measuresOf('clerk')).toMatchObject({ last_month: 'currency', place: null });
  expect(await measuresOf('clerk')).not.toHaveProperty('margin');
  expect(await measuresOf('timeless')).not.toHaveProperty('daily');
  const naming = (name) => messageOf(`sales { rows { _formula(of: "revenue - ${name}") } }`, { profiles: ['clerk'] });
  expect((await naming('margin')).replace('margin', 'nargim')).toBe(await naming('nargim'));
  expect(await naming('margin')).toMatch(/has no such measure/);
});

test.each([
  ['_formula(of: "(select count(*) from store.orders)")', /a subquery is not supported/],
  ['_formula(of: "pg_sleep(1)")', /function pg_sleep is not available/],
  ['_formula(of: "1) from store.orders where (true")', /cannot be read/],
  ['_formula(of: "order_items.revenue")', /Write a measure's name alone/],
  ['_formula(of: "sum(revenue)")', /aggregate/],
  ['_formula(of: "revenue + customer")', /customer, which is a dimension/],
  ['_formula(of: "now() - last_at")', /reading the clock/],
  ['_formula(of: "current_user")', /reading the catalog/],
  [`_formula(of: "repeat('x', 1000000000)")`, /too long/],
  [`_formula(of: "${'1+'.repeat(1000)}1")`, /limit of 2000 characters/],
  ['last_at(over: { grain: DAY, take: AVG })', /not a number/],
  ['last_at(as: RANK)', /_formula/],
  ['revenue(over: { take: AVG })', /needs a "grain" or "fields"/],
  ['revenue(atStartOf: YEAR)', /time/],
  ['date(grain: WEEK) revenue(atStartOf: YEAR)', /WEEK/],
  ['date(grain: QUARTER) revenue(over: { grain: WEEK, take: MAX }, ago: { count: 1, unit: YEAR })', /inside one/],
])('%s is refused', async (selection, message) => {
  const { errors } = await server.graphql(`sales { rows { ${selection} } }`);
  expect(errors).toMatchObject([{ message: expect.stringMatching(message), extensions: { code: 'BAD_QUERY' } }]);
});

test.each([
  ['keep: [{ field: product }]', 'rows { revenue }', /needs "having" or "top"/],
  ['keep: [{ field: revenue, top: { by: revenue, count: 1 } }]', 'rows { revenue }', /revenue is a measure/],
  ['keep: [{ field: customer, top: { by: revenue, count: 1 }, other: "x" }]', 'rows { customer }', /through query/],
  ['keep: [{ field: date, top: { by: revenue, count: 1 } }]', 'rows { date(grain: MONTH) gain }', /keep cannot choose/],
  ['recordsOf: order_count, where: { category: { eq: "toys" } }', 'records { product }', /would repeat it/],
  [`recordsOf: gain, ${IN_2024}`, 'records { gain }', /no value for a single record/],
])('%s is refused with %s', async (given, selection, message) => {
  expect(await messageOf(`sales(${given}) { ${selection} }`)).toMatch(message);
});

test.each([
  ['a: b + 1, b: c, c: a + orders.buyers', /defined in terms of itself: v\.\w → v\.\w → v\.\w → v\.\w/],
  ['a: orders.id, b: a + orders.buyers', /"a" is a dimension, and a measure is needed/],
  ['buyers: buyers', /needs the name of its table/],
  ['a: { sql: orders.buyers, over: { fields: [nobody], take: max } }', /"nobody" is not a dimension/],
  [
    `f0: orders.buyers, ${Array.from({ length: 40 }, (_, n) => `f${n + 1}: { sql: f${n}, ago: 1 day, as: change }`)}`,
    /characters long/,
  ],
])('the model says what is wrong with the fields { %s', async (fields, message) => {
  const { model } = parseModel([
    { path: 'model.yml', text: `${TABLES}views: { v: { base: orders, fields: { ${fields} } } }` },
  ]);
  const { problems } = await bindModel(model, project.database);
  expect(problems.map((problem) => problem.message)).toEqual([expect.stringMatching(message)]);
});
