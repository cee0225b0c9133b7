export const MARKUP = '<img src=x onerror=alert(1)>';

export const sql = `
  create table customers (id int primary key, name text, region text);
  insert into customers values (1, 'Acme', 'EMEA'), (2, 'Borealis', 'EMEA'), (3, 'Cobalt', 'APAC'), (4, '${MARKUP}', null);

  create table orders (
    id int primary key, customer_id int references customers, channel text, ordered_at timestamptz,
    amount numeric(12, 2), cost numeric(12, 2)
  );
  insert into orders
  select n, n % 4 + 1, (array['shop', 'web', 'phone'])[n % 3 + 1], timestamptz '2023-01-01 00:00+01' + n * interval '29 hours',
    n * 3.25, n * 2
  from generate_series(1, 600) n;
  insert into orders values
    (901, 1, 'web', '2024-03-01 00:00+01', 10, 1), (902, 1, 'web', '2024-03-31 23:59:59+02', 20, 1),
    (903, 1, 'web', '2024-04-01 00:00+02', 40, 1);

  create table refunds (id int primary key, customer_id int references customers, reason text, amount numeric(12, 2));
  insert into refunds values (1, 1, 'late', 5), (2, 2, 'broken', 7), (3, 3, 'unwanted', 11);

  create table readings (id int primary key, value numeric);
  insert into readings select n, case n when 1 then 12345678901234567890.12 else n end from generate_series(1, 50000) n;
`;

export const model = `
settings: { time_zone: Europe/Berlin }

webhooks:
  app: { provider: token, secret_env: APP_TOKEN, event_id: event }

tables:
  customers: { from: public.customers }
  orders:
    from: public.orders
    joins: { customers: customer_id }
    measures:
      revenue: { sql: sum(amount), format: currency }
      profit: { sql: sum(amount - cost), format: currency }
      buyers: count(distinct customer_id)
  refunds:
    from: public.refunds
    joins: { customers: customer_id }
    measures: { refunded: sum(amount) }
  readings:
    from: public.readings
    measures: { level: sum(value) }
  big_orders:
    sql: select id, amount from orders where amount > 1000
    materialize: table
    refresh: manual
    key: id
    tests: [{ unique: id }]
  visits:
    webhook: app
    key: id
    columns: { id: bigint, seconds: bigint }
    measures: { time_spent: sum(seconds) }

views:
  sales:
    base: [orders, refunds]
    fields:
      revenue: orders.revenue
      last_year: { sql: orders.revenue, ago: 1 year, format: currency }
      profit: orders.profit
      buyers: orders.buyers
      refunded: { sql: refunds.refunded, description: Money given back. }
      region: customers.region
      customer: customers.name
      channel: orders.channel
      order_id: orders.id
      ordered_at: orders.ordered_at
      reason: refunds.reason
  sensors:
    base: readings
    fields: { reading: readings.id, level: readings.level }
  traffic:
    base: visits
    fields: { time_spent: visits.time_spent }

profiles:
  regional:
    views: [sales]
    rows: { customers: region = any(claims.regions) }
    hide: [orders.cost]
  nameless:
    views: [sales]
    rows: { customers: region = 'EMEA' }
    hide: [customers.name]
`;
