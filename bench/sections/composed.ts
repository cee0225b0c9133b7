// Composed measures, segments, parameters, own calendars and sequences, against the SQL that someone who knows the data would write.
import type { Bench } from '../bench.ts';
import { compareWithSql, type Features } from '../by-hand.ts';
import { STAR_MODEL } from '../star.ts';

const NEXT_ORDER = '{ by: customer_id, after: created_at, time: created_at, within: 30 days }';
const TABLES = STAR_MODEL.replace(
  'joins: { customers: customer_id }\n    measures:\n',
  `joins: { customers: customer_id, second: ${NEXT_ORDER} }
    measures:
      repeated: count(second.id)
      repeated_twice: count(third.id)
`,
)
  .replace('      units:', '      bulk_units: sum(quantity) filter (where quantity >= parameters.least)\n$&')
  .replace(
    'views:',
    '  retail_days: { from: public.retail_days, grains: { retail_period: period_start, retail_year: year_start } }\n$&',
  );
const MODEL = `${TABLES}      last_month: { sql: order_total, ago: 1 month }
      gain: order_total - last_month
      gained: { sql: "greatest(gain, 0)", over: { fields: [customer_id], take: sum } }
      lost: { sql: "least(gain, 0)", over: { fields: [customer_id], take: sum } }
      bulk_units: order_items.bulk_units
      repeated: orders.repeated
      repeated_twice: orders.repeated_twice
parameters:
  least: { type: integer, default: 4 }
aliases:
  second: { of: orders, joins: { third: ${NEXT_ORDER} } }
  third: orders
settings: { cache_megabytes: 0 }`;

const RETAIL_DAYS = `create table retail_days as
  select first + n as day, first + n / 28 * 28 as period_start, first + n / 364 * 364 as year_start
  from cast('2021-01-03' as date) first, generate_series(0, 6 * 364 - 1) n;
  alter table retail_days add primary key (day); analyze retail_days`;

const SOLD = 'order_items i join orders o on o.id = i.order_id';
const STOCKED = 'order_items i join products p on p.id = i.product_id';
const PLACED = 'orders o join customers c on c.id = o.customer_id';
const MONTH = "date_trunc('month', created_at)::date";
const IN_2025 = 'where: { created_at: { during: "2025" } }';
const TOP_BRANDS = `select brand from ${STOCKED} group by 1 order by sum(amount) desc limit 3`;
const KEEP_BRANDS = 'field: brand, top: { by: revenue, count: 3 }';

const nextOrder = (alias: string, after: string): string => `left join lateral (
  select * from orders where customer_id = ${after}.customer_id and id <> ${after}.id
    and created_at between ${after}.created_at and ${after}.created_at + '30 days' order by created_at, id limit 1) ${alias} on true`;
const RETAIL_TOTALS = `select period_start p, year_start y, sum(total) t from orders join retail_days on day = created_at::date`;

const FEATURES: Features = {
  'A parameter': [
    'sales(with: { least: 3 }) { rows { category bulk_units } }',
    `select category, sum(quantity) filter (where quantity >= 3) from ${STOCKED} group by 1 order by 1`,
  ],
  'Own periods, to date': [
    'sales { rows { created_at(grain: RETAIL_PERIOD) order_total(toDate: RETAIL_YEAR) } }',
    `select p, sum(t) over (partition by y order by p) from (${RETAIL_TOTALS} group by 1, 2) x order by 1`,
  ],
  'Own periods, a year ago': [
    `sales(where: { created_at: { gte: "2023-12-31", lt: "2024-12-29" } }) {
      rows { created_at(grain: RETAIL_PERIOD) order_total a: order_total(ago: { count: 1, unit: RETAIL_YEAR }) } }`,
    `select * from (select p, t, lag(t, 13) over (order by p) from (${RETAIL_TOTALS} where created_at < '2024-12-29' group by 1, 2) x) y
      where p >= '2023-12-31' order by 1`,
  ],
  'A sequence over all rows': [
    'sales { rows { status repeated } }',
    `select status, count(*) filter (where next <= created_at + '30 days') from (
      select status, created_at, lead(created_at) over (partition by customer_id order by created_at, id) as next from orders) x
      group by 1 order by 1`,
  ],
  "A month's funnel of three steps": [
    'sales(where: { created_at: { during: "2024-03" } }) { rows { status repeated repeated_twice } }',
    `select o.status, count(a.id), count(b.id) from orders o ${nextOrder('a', 'o')} ${nextOrder('b', 'a')}
      where o.created_at >= '2024-03-01' and o.created_at < '2024-04-01' group by 1 order by 1`,
  ],
  'A field on a shifted field': [
    `sales(${IN_2025}) { rows { created_at(grain: MONTH) gain } }`,
    `select * from (select ${MONTH} m, sum(total) - lag(sum(total)) over (order by ${MONTH}) from orders
      where created_at >= '2024-12-01' and created_at < '2026-01-01' group by 1) x where m >= '2025-01-01' order by 1`,
  ],
  "A caller's formula": [
    'sales { rows { country _formula(of: "order_total / buyers") } }',
    `select country, sum(total) / count(distinct customer_id) from ${PLACED} group by 1 order by 1`,
  ],
  Rank: [
    'sales { rows { category brand revenue(ignoring: [brand], as: RANK) } }',
    `select category, brand, rank() over (partition by category order by sum(amount) desc) from ${STOCKED} group by 1, 2 order by 1, 2`,
  ],
  'Top three and the rest, a sum': [
    `sales(keep: [{ ${KEEP_BRANDS}, other: "Other" }]) { rows { brand revenue } }`,
    `select case when n <= 3 then brand else 'Other' end, sum(r) from (
      select brand, sum(amount) r, row_number() over (order by sum(amount) desc) n from ${STOCKED} group by 1) x
      group by 1, n > 3 order by n > 3, 1`,
  ],
  'Top three and the rest, a distinct count': [
    `sales(keep: [{ ${KEEP_BRANDS}, other: "Other" }]) { rows { brand buyers } }`,
    `select coalesce(t.brand, 'Other'), count(distinct customer_id) from ${STOCKED} join orders o on o.id = i.order_id
      left join (${TOP_BRANDS}) t on t.brand = p.brand group by t.brand order by t.brand`,
  ],
  'Top three only, a distinct count': [
    `sales(keep: [{ ${KEEP_BRANDS} }]) { rows { brand buyers } }`,
    `select brand, count(distinct customer_id) from ${STOCKED} join orders o on o.id = i.order_id
      where brand in (${TOP_BRANDS}) group by 1 order by 1`,
  ],
  'A segment of customers, by status': [
    'sales(keep: [{ field: customer_id, having: { order_total: { gt: 4000 } } }]) { rows { status order_total } }',
    `select status, sum(total) from orders
      where customer_id in (select customer_id from orders group by 1 having sum(total) > 4000) group by 1 order by 1`,
  ],
  "A segment's total": [
    'sales(keep: [{ field: customer_id, having: { revenue: { gt: 4000 } } }]) { rows { revenue } }',
    `select sum(r) from (select sum(amount) r from ${SOLD} group by customer_id) x where r > 4000`,
  ],
  "Each month's best day": [
    'sales { rows { created_at(grain: MONTH) buyers(over: { grain: DAY, take: MAX }) } }',
    `select date_trunc('month', d)::date, max(n) from (select created_at::date d, count(distinct customer_id) n from orders group by 1) x
      group by 1 order by 1`,
  ],
  'The median customer': [
    'sales { rows { country order_total(over: { fields: [customer_id], take: MEDIAN }) } }',
    `select country, percentile_cont(0.5) within group (order by t) from (select country, sum(total) t from ${PLACED} group by 1, c.id) x
      group by 1 order by 1`,
  ],
  'Movements for each customer': [
    `sales(${IN_2025}) { rows { created_at(grain: MONTH) gained lost } }`,
    `with t as (select ${MONTH} m, customer_id, sum(total) t from orders where created_at >= '2024-12-01' group by 1, 2)
      select m, sum(greatest(g, 0)), sum(least(g, 0)) from (
        select m, coalesce(a.t, 0) - coalesce(b.t, 0) g from t a
        full join (select (m + interval '1 month')::date m, customer_id, t from t) b using (m, customer_id)) x
      where m between '2025-01-01' and '2025-12-01' group by 1 order by 1`,
  ],
  "The year's first month": [
    'sales { rows { created_at(grain: MONTH) order_total a: order_total(atStartOf: YEAR) } }',
    `select m, t, first_value(t) over (partition by date_trunc('year', m) order by m)
      from (select ${MONTH} m, sum(total) t from orders group by 1) x order by 1`,
  ],
  "A cell's records": [
    `sales(recordsOf: order_total, cell: [{ name: "category", value: "category_03" }], orderBy: { field: order_total, direction: DESC }, limit: 1000) {
      records { order_id order_total } }`,
    `select distinct o.id, total from ${STOCKED} join orders o on o.id = i.order_id where category = 'category_03'
      order by 2 desc, 1 limit 1000`,
  ],
};

export async function run(bench: Bench): Promise<void> {
  const project = await bench.star();
  await project.run(RETAIL_DAYS);
  project.write('semantic/model.yml', MODEL);
  await compareWithSql(bench, await bench.serve(project), project, FEATURES);
}
