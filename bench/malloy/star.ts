import type { Question } from './race.ts';

export const STAR_PROFILES = `
profiles:
  by_country: { views: [sales], rows: { customers: country = claims.country } }`;

/** Each question starts from the source that suits it best, as someone who knows Malloy would have it. */
export const MALLOY_STAR = `
source: customers is duckdb.table('public.customers') extend { primary_key: id }
source: products is duckdb.table('public.products') extend { primary_key: id }
source: tickets is duckdb.table('public.tickets') extend { primary_key: id }
source: orders is duckdb.table('public.orders') extend {
  primary_key: id
  join_one: customers with customer_id
}
source: items is duckdb.table('public.order_items') extend {
  primary_key: id
  join_one: orders with order_id
  join_one: products with product_id
  dimension: size is pick 'small' when amount < 50 pick 'medium' when amount < 200 else 'large'
  measure: revenue is amount.sum(), units is quantity.sum(), net is sum(amount * (1 - 0.02 * quantity))
}
source: accounts is customers extend {
  join_many: orders on orders.customer_id = id
  join_many: tickets on tickets.customer_id = id
}`;

const ORDERED = 'order_items i join orders o on o.id = i.order_id';
const CUSTOMER = 'join customers c on c.id = o.customer_id';
const PRODUCT = 'join products p on p.id = i.product_id';
const BY_REVENUE = '{ field: revenue, direction: DESC }';

export const STAR_QUESTIONS: readonly Question[] = [
  {
    name: 'Sum by category and month',
    graphql: 'sales { rows { category created_at(grain: MONTH) revenue } }',
    malloy: 'items -> { group_by: products.category, period is orders.created_at.month; aggregate: revenue }',
    sql: `select category, date_trunc('month', created_at), sum(amount) from ${ORDERED} ${PRODUCT} group by 1, 2`,
  },
  {
    name: 'Sums by country and segment',
    graphql: 'sales { rows { country segment revenue units } }',
    malloy: 'items -> { group_by: orders.customers.country, orders.customers.segment; aggregate: revenue, units }',
    sql: `select country, segment, sum(amount), sum(quantity) from ${ORDERED} ${CUSTOMER} group by 1, 2`,
  },
  {
    name: "Sum of one year's completed orders",
    graphql: 'sales(where: { created_at: { during: "2025" }, status: { eq: "completed" } }) { rows { brand revenue } }',
    malloy: `items -> { where: orders.created_at ? @2025, orders.status = 'completed'
      group_by: products.brand; aggregate: revenue }`,
    sql: `select brand, sum(amount) from ${ORDERED} ${PRODUCT}
      where created_at >= '2025-01-01' and created_at < '2026-01-01' and status = 'completed' group by 1`,
  },
  {
    name: 'Fan-out',
    graphql: 'sales { rows { category shipping } }',
    malloy: 'items -> { group_by: products.category; aggregate: shipping is orders.shipping.sum() }',
    sql: `select category, sum(shipping) from (select distinct category, order_id from order_items i ${PRODUCT})
      join orders o on o.id = order_id group by 1`,
  },
  {
    name: 'Two facts',
    graphql: 'sales { rows { country order_total ticket_minutes } }',
    malloy:
      'accounts -> { group_by: country; aggregate: spent is orders.total.sum(), waited is tickets.`minutes`.sum() }',
    sql: `select * from (select country, sum(total) from orders o ${CUSTOMER} group by 1)
      full join (select country, sum(minutes) from tickets o ${CUSTOMER} group by 1) using (country)`,
  },
  {
    name: 'Distinct count',
    graphql: 'sales { rows { created_at(grain: MONTH) buyers } }',
    malloy: 'orders -> { group_by: period is created_at.month; aggregate: buyers is count(customer_id) }',
    sql: `select date_trunc('month', created_at), count(distinct customer_id) from orders group by 1`,
  },
  {
    name: 'Formulas',
    graphql: 'sales { rows { size status net unit_price } }',
    malloy: 'items -> { group_by: size, orders.status; aggregate: net, unit_price is revenue / units }',
    sql: `select case when amount < 50 then 'small' when amount < 200 then 'medium' else 'large' end, status,
      sum(amount * (1 - 0.02 * quantity)), sum(amount) / sum(quantity) from ${ORDERED} group by 1, 2`,
  },
  {
    name: 'Top ten customers',
    graphql: `sales(orderBy: [${BY_REVENUE}], limit: 10) { rows { customer revenue } }`,
    malloy: 'items -> { group_by: orders.customers.name; aggregate: revenue; order_by: revenue desc; limit: 10 }',
    sql: `select name, sum(amount) from ${ORDERED} ${CUSTOMER} group by 1 order by 2 desc limit 10`,
  },
  {
    name: 'Top three brands of each country',
    graphql: `sales(orderBy: [{ field: country }, ${BY_REVENUE}], limitPer: { fields: [country], count: 3 }) {
      rows { country brand revenue } }`,
    malloy: `items -> { group_by: orders.customers.country, products.brand; aggregate: revenue
      calculate: place is row_number() { partition_by: country; order_by: revenue desc } }
      -> { where: place <= 3; select: country, brand, revenue }`,
    sql: `select country, brand, sum(amount) from ${ORDERED} ${CUSTOMER} ${PRODUCT} group by 1, 2
      qualify row_number() over (partition by country order by sum(amount) desc) <= 3`,
  },
  {
    name: 'Window: year to date, by day',
    graphql: 'sales(limit: 2000) { rows { created_at(grain: DAY) revenue(toDate: YEAR) } }',
    malloy: `items -> { group_by: period is orders.created_at.day, whole is orders.created_at.year
      calculate: running is sum_cumulative(revenue) { partition_by: whole; order_by: period } }
      -> { select: period, running }`,
    sql: `select period, sum(revenue) over (partition by year(period) order by period)
      from (select created_at::date as period, sum(amount) as revenue from ${ORDERED} group by 1)`,
  },
  {
    name: 'Window: share of each segment',
    graphql: 'sales { rows { segment category revenue(ignoring: [category], as: SHARE) } }',
    malloy: `items -> { group_by: orders.customers.segment, products.category
      aggregate: share is revenue / all(revenue, segment) }`,
    sql: `select segment, category, sum(amount) / sum(sum(amount)) over (partition by segment)
      from ${ORDERED} ${CUSTOMER} ${PRODUCT} group by 1, 2`,
  },
  {
    name: 'Tenant: one country of 25',
    graphql: 'sales { rows { category revenue units } }',
    claims: { profiles: 'by_country', country: 'country_03' },
    malloy: `items -> { where: orders.customers.country = 'country_03'; group_by: products.category; aggregate: revenue, units }`,
    sql: `select category, sum(amount), sum(quantity) from ${ORDERED} ${CUSTOMER} ${PRODUCT}
      where country = 'country_03' group by 1`,
  },
];
