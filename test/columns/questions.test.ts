// Questions whose scans are more than a filter and a sum, on enough rows for DuckDB's shortcuts to be taken.
import { jest } from '@jest/globals';
import { Store } from '../../src/columns/store.ts';
import { createProject, eventually } from '../support/index.ts';
import { servePair } from './asking.ts';

const project = await createProject({
  sql: `
    create table customers (id int primary key, name text, country text);
    create table tags (customer_id int, tag text);
    create table plans (customer_id int, plan text, since timestamptz, until timestamptz);
    create table orders (id int primary key, customer_id int, at timestamp, fee numeric(6, 2));
    create table items (id int primary key, order_id int, kind text, quantity int, amount numeric(8, 2));
    create table tickets (id int primary key, customer_id int, minutes int);
    insert into customers select n, nullif('c' || n, 'c7'), 'k' || n % 5 from generate_series(1, 1500) n;
    insert into tags select n % 1400, 't' || n % 11 from generate_series(1, 2000) n;
    insert into plans select n, 'p' || n % 3, '2020-01-01' from generate_series(1, 1000) n;
    insert into orders select n, n * 7 % 1201, timestamp '2024-01-01' + n * interval '2 hours', n % 13 from generate_series(1, 6000) n;
    insert into items select n, n / 4, 'i' || n % 7 % 5, n % 9, n * 31 % 211 - 40 from generate_series(1, 24000) n;
    insert into tickets select n, 900 + n % 600, n % 50 from generate_series(1, 2000) n;`,
  model: `
    settings: { track_changes: true, column_min_rows: 0, cache_megabytes: 0 }
    parameters:
      least: { type: integer, default: 3 }
    tables:
      plans: { from: public.plans, key: customer_id, valid: [since, until] }
      customers:
        from: public.customers
        has_many: [tags]
        dimensions: { orders_placed: { measure: orders.order_count } }
      tags: { from: public.tags, joins: { customers: customer_id } }
      orders:
        from: public.orders
        joins:
          customers: customer_id
          plans: customer_id
          next_order: { by: customer_id, to: customer_id, after: at, time: at, within: 200 days }
        dimensions: { is_past: at < now() - interval '1 day' }
        measures: { order_count: count(*), fees: sum(fee), buyers: count(distinct customer_id), repeated: count(next_order.id) }
      items:
        from: public.items
        joins: { orders: order_id }
        measures: { revenue: sum(amount), bulk: sum(quantity) filter (where quantity >= parameters.least) }
      tickets: { from: public.tickets, joins: { customers: customer_id }, measures: { waited: sum(minutes) } }
    aliases: { next_order: orders }
    views:
      sales:
        base: [items, orders, tickets]
        time: at
        fields:
          { customer: customers.name, country: customers.country, tag: tags.tag, plan: plans.plan, at: orders.at, kind: items.kind,
            orders_placed: customers.orders_placed, is_past: orders.is_past, order: orders.id, order_count: orders.order_count,
            fees: orders.fees, buyers: orders.buyers, repeated: orders.repeated, revenue: items.revenue, bulk: items.bulk,
            waited: tickets.waited, last_month: { sql: revenue, ago: 1 month }, gain: revenue - last_month }
      rolled: { base: items, fields: { kind: items.kind, revenue: items.revenue, fees: orders.fees, buyers: orders.buyers } }
    rollups:
      by_kind: { view: rolled, dimensions: [kind], measures: [revenue, fees, buyers] }
    profiles:
      national: { views: [sales], rows: { customers: country = claims.country } }`,
});
const { server, plain, ask, fromCopy } = await servePair(project);
const best = (field) => `orderBy: [{ field: ${field}, direction: DESC }, { field: customer }]`;

test.each([
  ['customer revenue', `${best('revenue')}, limit: 5, offset: 2`],
  ['customer revenue waited fees', `${best('revenue')}, limit: 7`],
  ['customer revenue waited', `${best('waited')}, limit: 700`],
  ['customer revenue', 'orderBy: [{ field: revenue }], having: { revenue: { gt: 900 } }, limit: 4'],
  ['customer order_count', `${best('order_count')}, limit: 3`],
  ['order revenue', 'orderBy: [{ field: order, direction: DESC }], limit: 3'],
  ['country customer revenue', `${best('revenue')}, limitPer: { fields: [country], count: 2 }`],
  ['kind at(grain: MONTH) revenue order_count fees buyers', ''],
  ['country revenue', 'where: { tag: { in: ["t1", "t2"] } }'],
  ['country order_count', 'where: { none: { tag: { like: "t1%" } } }'],
  ['tag revenue buyers', ''],
  ['orders_placed fees', ''],
  ['is_past fees', ''],
  ['at(grain: MONTH) gain', ''],
  ['country each: _formula(of: "revenue / buyers") revenue(as: RANK)', ''],
  ['customer revenue buyers', 'keep: [{ field: customer, top: { by: revenue, count: 3 }, other: "Other" }]'],
  ['kind revenue', 'keep: [{ field: customer, having: { revenue: { gt: 1500 } } }]'],
  ['at(grain: MONTH) buyers(over: { grain: DAY, take: MAX }) revenue(atStartOf: YEAR)', ''],
  ['country revenue(over: { fields: [customer], take: MEDIAN })', ''],
  ['at(grain: WEEK) buyers(rolling: { count: 4, unit: WEEK })', ''],
  ['kind bulk', 'with: { least: 6 }'],
  ['at(grain: ISO_YEAR) repeated', ''],
])('a copy gives %s %s', async (fields, rest) => {
  const expected = await ask('sales', fields, rest, {}, plain);
  expect(expected.rows.length).toBeGreaterThan(0);
  expect((await fromCopy('sales', fields, rest)).text).toBe(expected.text);
});

test.each(['fees', 'buyers'])(
  '%s counts once among the values that a segment keeps, on a copy and a rollup',
  async (field) => {
    const [[fees, buyers]] = await project.rows(`select sum(fee), count(distinct customer_id) from orders where id in (
    select order_id from items where kind in (select kind from items where kind <> 'i0' group by 1 order by sum(amount) desc limit 3))`);
    const rows = [{ [field]: Number({ fees, buyers }[field]) }];
    const keep = 'where: { kind: { ne: "i0" } }, keep: [{ field: kind, top: { by: revenue, count: 3 } }]';
    expect((await fromCopy('sales', field, keep)).rows).toEqual(rows);
    await eventually(async () => {
      expect((await server.result(`rolled { rows { kind ${field} } meta { rollup } }`)).meta.rollup).toBe('by_kind');
    });
    expect((await ask('rolled', field, keep)).rows).toEqual(rows);
  },
);

test.each(['kind at(grain: YEAR) fees order_count', 'kind buyers'])(
  'with little memory, %s is taken in slices',
  async (fields) => {
    const spare = jest.spyOn(Store.prototype, 'scanBytes', 'get').mockReturnValue(500);
    const answer = await fromCopy('sales', fields).finally(() => spare.mockRestore());
    expect(answer.text).toBe((await ask('sales', fields, '', {}, plain)).text);
  },
);

test('a restricted caller filters by a list on the copies', async () => {
  const as = { profiles: ['national'], country: 'k2' };
  const asked = ['sales', 'kind revenue', 'where: { tag: { eq: "t3" } }', { as }];
  expect((await fromCopy(...asked)).text).toBe((await ask(...asked, plain)).text);
});

const byPlan = async () =>
  (
    await project.rows(`select plan, sum(fee) from orders o left join plans p on p.customer_id = o.customer_id
      and since <= now() and coalesce(until > now(), true) group by 1 order by 1`)
  ).map(([plan, fees]) => ({ plan, fees: Number(fees) }));

test('a copy follows versions that start and end with no write', async () => {
  const before = (await fromCopy('sales', 'plan fees')).rows;
  await project.run(`update plans set until = now() + interval '1 second' where customer_id <= 20;
    insert into plans select customer_id, 'new', until from plans where customer_id <= 10`);
  const [first, [[isEarly]]] = [
    await ask('sales', 'plan fees'),
    await project.rows('select now() < max(until) from plans'),
  ];
  if (String(isEarly).startsWith('t')) expect(first.rows).toEqual(before);
  const made = server.runtime.copies.statuses().map(({ copyMs }) => copyMs);
  await eventually(async () => expect(await byPlan()).not.toEqual(before));
  expect(await ask('sales', 'plan fees')).toMatchObject({ engine: 'COLUMNS', rows: await byPlan() });
  expect(server.runtime.copies.statuses().map(({ copyMs }) => copyMs)).toEqual(made);
});
