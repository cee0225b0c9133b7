import { createProject, type ProjectOptions, serve } from '../support/index.ts';

const SQL = `
create table customers (id integer primary key, name text, region text, email text);
insert into customers values (1, 'Ada', 'EMEA', 'ada@a.test'), (2, 'Bo', 'AMER', 'bo@b.test'),
  (3, 'Cy', 'EMEA', 'cy@a.test'), (4, 'Di', null, null), (5, 'Ed', 'APAC', 'ed@b.test');
create table orders (
  id integer primary key, customer_id integer references customers, ordered_at timestamptz, status text,
  amount numeric(10, 2), cost numeric(10, 2));
insert into orders select n, n % 4 + 1, timestamptz '2023-01-01 00:30+00' + n * interval '149 hours',
  (array['paid', 'paid', 'open'])[n % 3 + 1], n * 2.5, n from generate_series(1, 100) n;
create table samples (
  id bigint primary key, exact numeric, ratio double precision, flag boolean, note text, day date, local timestamp,
  instant timestamptz, span interval, doc jsonb, tags integer[], code uuid);
insert into samples values
  (7, 12345678901234567.89, 0.1, true, e'a "quoted"\\\\ line\\nŽ 😀', '2024-02-29', '2024-03-01 10:00:00.25',
   '2024-07-01 10:00:00+00', '90 minutes', '{"n": 9007199254740993}', '{1,2}', '00000000-0000-0000-0000-000000000001'),
  (9007199254740992, 12345678901234567.88, 'NaN', false, '=1+1', null, null, null, null, null, null, null),
  (9007199254740993, -0.50, '-Infinity', null, '', null, null, '1969-12-31 23:59:59.000001+00', null, null, null, null);
create domain price as numeric(7, 2);
create view numbers as select n, (n * -1.5)::price as price, (n + 1e-30)::numeric(38, 30) as fine,
  case n when 12000 then -3e-25 else 1 end as tiny, case n when 12000 then 1e30 else 0.5000000000 end as vast,
  case n when 12000 then 1e20 else 1e-20 end as "both"
from generate_series(1, 12000) n;
`;

export const MODEL = `
tables:
  customers:
    from: public.customers
    measures: { customer_count: count(*) }
  orders:
    from: public.orders
    joins: { customers: customer_id }
    measures:
      revenue: { sql: sum(amount), label: Sales, format: currency, description: Before refunds. }
      order_count: count(*)
      last_id: max(id)
      buyers: count(distinct customer_id)
      profit: sum(amount - cost)
      broken: sum(1 / (id - 50))
      slow: count(pg_sleep(0.2)::text)
  samples: { from: public.samples }
  numbers:
    from: public.numbers
    dimensions: { huge: case when n > 11000 then date '10000-01-01' end }
views:
  sales:
    base: [orders, customers]
    time: ordered_at
    fields:
      id: orders.id
      customer: customers.name
      region: customers.region
      email: customers.email
      status: orders.status
      ordered_at: orders.ordered_at
      revenue: orders.revenue
      revenue_last_year: { sql: orders.revenue, ago: 1 year }
      order_count: orders.order_count
      buyers: orders.buyers
      last_id: orders.last_id
      profit: orders.profit
      broken: orders.broken
      slow: orders.slow
      customer_count: { sql: customers.customer_count, base: customers }
  samples:
    base: samples
    fields:
${['id', 'exact', 'ratio', 'flag', 'note', 'day', 'local', 'instant', 'span', 'doc', 'tags', 'code'].map((name) => `      ${name}: samples.${name}`).join('\n')}
  numbers:
    base: numbers
    fields: { n: numbers.n, huge: numbers.huge, price: numbers.price, fine: numbers.fine, tiny: numbers.tiny, vast: numbers.vast, both: numbers.both }
profiles:
  regional:
    views: [sales]
    rows: { customers: region = any(claims.regions) }
    hide: [orders.cost]
  americas:
    views: [sales]
    rows: { customers: region = 'AMER' }
`;

export const EMEA = { profiles: ['regional'], regions: ['EMEA'] };
export const ORDERS = 'orders o left join customers c on c.id = o.customer_id';

export function createShop(options: ProjectOptions = {}) {
  return createProject({ sql: SQL, model: MODEL, ...options });
}

export async function serveShop(options: ProjectOptions = {}) {
  const project = await createShop(options);
  /** The rows of a statement, with numbers as numbers, to compare with an answer's cells. */
  const expected = async (statement: string) =>
    (await project.rows(statement)).map((row) =>
      row.map((cell) => (cell && /^-?[\d.]+$/.test(cell) ? Number(cell) : cell)),
    );
  return { project, expected, server: await serve(project) };
}

export const cells = (rows: object[]) => rows.map((row) => Object.values(row));
