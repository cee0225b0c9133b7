import type { Bench } from '../bench.ts';
import { STAR_MODEL } from '../star.ts';

const SETUP = `
create table tags as select id, 'tag_' || id as name from generate_series(1, 10) id;
create table product_tags as select p.id as product_id, t.id as tag_id from products p, tags t where p.id % (t.id + 2) = 0;
create table bands as select 'band_' || n as name, n * 100 as low, n * 100 + 100 as high from generate_series(0, 10) n;
create table budgets as select m::date as month_start, 1000 as amount
  from generate_series(timestamp '2023-01-01', '2025-12-01', '1 month') m;
alter table tags add primary key (id); alter table product_tags add primary key (product_id, tag_id);
analyze tags, product_tags, bands, budgets;`;

const MODEL = `${STAR_MODEL.replace('from: public.products', 'from: public.products\n    has_many: [product_tags]')
  .replace(
    'from: public.customers',
    'from: public.customers\n    dimensions: { spent: { measure: orders.order_total }, tier: floor(spent / 1000) }',
  )
  .replace(
    'joins: { customers: customer_id }',
    'joins: { customers: customer_id, bands: { by: total, between: [low, high] }, days: created_at }',
  )
  .replace(
    '      buyers: count',
    '      latest_total: { sql: sum(total), last: created_at, per: [customer_id] }\n      buyers: count',
  )
  .replace('tickets, customers]', 'tickets, customers, budgets]')
  .replace('created_at: orders.created_at', 'created_at: [orders.created_at, budgets.month_start]')}      tag: tags.name
      band: bands.name
      tier: customers.tier
      weekday: days.day_of_week
      latest_total: orders.latest_total
      budget: budgets.budget
settings: { cache_megabytes: 0, fiscal_year_start: 4 }`;

const MORE_TABLES = `tables:
  tags: { from: public.tags }
  product_tags: { from: public.product_tags, joins: { products: product_id, tags: tag_id } }
  bands: { from: public.bands }
  days: { calendar: { from: 2020-01-01, to: 2030-12-31 } }
  budgets: { from: public.budgets, period: { month_start: month }, measures: { budget: sum(amount) } }`;

const SOLD = 'order_items i join orders o on o.id = i.order_id';
const STOCKED = 'order_items i join products p on p.id = i.product_id';
const PLACED = 'orders o join customers c on c.id = o.customer_id';
const TAGGED = 'product_tags pt join tags t on t.id = pt.tag_id';
const MONTH = "date_trunc('month', created_at)::date";

/** Each feature as GraphQL, and as the SQL that someone who knows the data would write. */
const FEATURES: Record<string, [graphql: string, sql: string]> = {
  'Year over year': [
    'sales(where: { created_at: { during: "2025" } }) { rows { created_at(grain: MONTH) revenue a: revenue(ago: { count: 1, unit: YEAR }, as: PERCENT_CHANGE) } }',
    `select * from (select ${MONTH} m, sum(amount), sum(amount) / lag(sum(amount), 12) over (order by ${MONTH}) - 1 from ${SOLD}
      where created_at >= '2024-01-01' and created_at < '2026-01-01' group by 1) x where m >= '2025-01-01' order by 1`,
  ],
  'Running total, three years of days': [
    'sales { rows { created_at(grain: DAY) revenue(toDate: ALL) } }',
    `select created_at::date, sum(sum(amount)) over (order by created_at::date) from ${SOLD} group by 1 order by 1`,
  ],
  'Rolling sum, 28 days': [
    'sales { rows { created_at(grain: DAY) order_total(rolling: { count: 28, unit: DAY }) } }',
    'select created_at::date, sum(sum(total)) over (order by created_at::date rows 27 preceding) from orders group by 1 order by 1',
  ],
  'Rolling distinct count, 7 days': [
    'sales(where: { created_at: { during: "2025" } }) { rows { created_at(grain: DAY) buyers(rolling: { count: 7, unit: DAY }) } }',
    `select created_at::date + n, count(distinct customer_id) from orders, generate_series(0, 6) n
      where created_at >= '2024-12-26' and created_at::date + n between '2025-01-01' and '2025-12-31' group by 1 order by 1`,
  ],
  'Share of the parent group': [
    'sales { rows { country segment order_total(ignoring: [segment], as: SHARE) } }',
    `select country, segment, sum(total) / sum(sum(total)) over (partition by country) from ${PLACED} group by 1, 2 order by 1, 2`,
  ],
  "A measure's own filter": [
    'sales { rows { country order_total(where: { status: { eq: "completed" } }, as: SHARE) } }',
    `select country, sum(total) filter (where status = 'completed') / sum(total) from ${PLACED} group by 1 order by 1`,
  ],
  'Ignoring a filter': [
    'sales(where: { status: { eq: "completed" } }) { rows { country order_total(ignoringFilters: [status], as: SHARE) } }',
    `select country, sum(total) filter (where status = 'completed') / sum(total) from ${PLACED} group by 1 order by 1`,
  ],
  'Fiscal quarters': [
    'sales { rows { created_at(grain: FISCAL_QUARTER) order_total } }',
    "select date_trunc('quarter', created_at)::date, sum(total) from orders group by 1 order by 1",
  ],
  Fill: [
    'sales(fill: true, where: { created_at: { during: "2025" } }) { rows { created_at(grain: DAY) order_count } }',
    `select d::date, coalesce(n, 0) from generate_series(timestamp '2025-01-01', '2025-12-31', '1 day') d left join
      (select created_at::date as day, count(*) n from orders where created_at >= '2025-01-01' group by 1) x on day = d order by 1`,
  ],
  'Top three for each group': [
    'sales(orderBy: [{ field: revenue, direction: DESC }], limitPer: { fields: [category], count: 3 }) { rows { category brand revenue } }',
    `select category, brand, r from (select category, brand, sum(amount) r,
      row_number() over (partition by category order by sum(amount) desc) n from ${STOCKED} group by 1, 2) x where n <= 3 order by 3 desc`,
  ],
  'Subtotals and total': [
    'sales { rows { country segment order_total } subtotals { country order_total } total { order_total } }',
    `select country, segment, sum(total) from ${PLACED} group by rollup (country, segment) order by grouping(country, segment), 1, 2`,
  ],
  Records: [
    'sales(where: { country: { eq: "country_03" } }, limit: 1000) { records { order_id category } }',
    `select o.id, category from ${STOCKED} join orders o on o.id = i.order_id join customers c on c.id = o.customer_id
      where country = 'country_03' order by 1, 2 limit 1000`,
  ],
  'Many-to-many groups': [
    'sales { rows { tag revenue } }',
    `select name, sum(amount) from order_items i left join (select distinct product_id, name from ${TAGGED}) t using (product_id)
      group by 1 order by 1`,
  ],
  'No such child': [
    'sales(where: { none: { tag: { eq: "tag_1" } } }) { rows { revenue } }',
    `select sum(amount) from order_items i where not exists (select from ${TAGGED} where pt.product_id = i.product_id and name = 'tag_1')`,
  ],
  'Range join': [
    'sales { rows { band order_count } }',
    'select name, count(*) from orders left join bands on total >= low and total < high group by 1 order by 1',
  ],
  Calendar: [
    'sales { rows { weekday order_total } }',
    'select extract(isodow from created_at), sum(total) from orders group by 1 order by 1',
  ],
  'Last rows, for each customer': [
    'sales { rows { status latest_total } }',
    `select status, sum(total) from (select distinct on (status, customer_id) status, total from orders
      order by status, customer_id, created_at desc) x group by 1 order by 1`,
  ],
  'Budget against actual': [
    'sales { rows { created_at(grain: MONTH) order_total budget } }',
    `select m, coalesce(t, 0), coalesce(b, 0) from (select ${MONTH} m, sum(total) t from orders group by 1) a
      full join (select month_start m, sum(amount) b from budgets group by 1) b using (m) order by 1`,
  ],
  'A measure as a dimension': [
    'sales { rows { tier customer_count } }',
    `select floor(coalesce(t, 0) / 1000), count(*) from customers c
      left join (select customer_id, sum(total) t from orders group by 1) o on o.customer_id = c.id group by 1 order by 1`,
  ],
};

export async function run(bench: Bench): Promise<void> {
  const project = await bench.star();
  await project.run(SETUP);
  project.write('semantic/model.yml', MODEL);
  project.write('semantic/more.yml', MORE_TABLES);
  const server = await bench.serve(project);
  const rows = [];
  for (const [feature, [graphql, sql]] of Object.entries(FEATURES)) {
    const answer = await server.result(graphql);
    assertSame(feature, answer.rows ?? answer.records, await project.rows(sql));
    const own = await bench.median(() => server.ask(`{ ${graphql} }`), { runs: 5, warmUps: 0 });
    const byHand = await bench.median(() => project.rows(sql), { runs: 5, warmUps: 0 });
    rows.push({ Feature: feature, 'Baseview, ms': own, 'SQL, ms': byHand, Ratio: own / byHand });
  }
  bench.table(rows);
  await server.stop();
  project.write('semantic/more.yml', '{}');
  await project.run('drop table tags, product_tags, bands, budgets');
}

function assertSame(feature: string, rows: readonly object[], reference: readonly (string | null)[][]): void {
  const shown = (cells: readonly unknown[] = []): string =>
    cells.map((cell) => (Number.isNaN(Number(cell)) ? cell : Number(cell).toPrecision(9))).join();
  const wrong = rows.findIndex((row, index) => shown(Object.values(row)) !== shown(reference[index]));
  if (rows.length === 0 || wrong >= 0) throw new Error(`${feature}: row ${wrong} is not ${shown(reference[wrong])}.`);
}
