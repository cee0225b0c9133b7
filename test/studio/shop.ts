export const MARKUP = '<img src=x onerror=alert(1)>';

export const SALES = 'orders o join customers c on c.id = o.customer_id';
export const dollars = (value: string) => `to_char(${value}, 'FM"$"999,999,990.00')`;
export const REVENUE = dollars('sum(amount)');
export const LOCAL_TIME = "(ordered_at at time zone 'Europe/Berlin')";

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

  create table items (id int primary key, order_id int references orders, category text, quantity int);
  insert into items select n, n % 40 + 1, (array['Other', 'tea', 'coffee'])[n % 7 % 3 + 1], n % 5 + 1 from generate_series(1, 130) n;

  create table terms (day date primary key, term_start date);
  insert into terms select date '2022-12-05' + n, date '2022-12-05' + n / 280 * 280 from generate_series(0, 839) n;

  create table readings (id int primary key, value numeric);
  insert into readings select n, case n when 1 then 12345678901234567890.12 else n end from generate_series(1, 50000) n;
`;

export const model = `
settings: { time_zone: Europe/Berlin }

parameters:
  large: { type: decimal, default: 1000, label: Large from }
  rate: { type: decimal, label: Tax rate }

tables:
  customers: { from: public.customers }
  orders:
    from: public.orders
    joins: { customers: customer_id }
    measures:
      revenue: { sql: sum(amount), format: currency }
      profit: { sql: sum(amount - cost), format: currency }
      buyers: count(distinct customer_id)
      typical: percentile_cont(0.5) within group (order by amount)
      web_count: count(*) filter (where channel = 'web')
      order_count: count(*)
      large_count: count(*) filter (where amount >= parameters.large)
      tax: { sql: sum(amount) * parameters.rate, format: currency }
  items:
    from: public.items
    joins: { orders: order_id }
    measures: { units: sum(quantity) }
  terms:
    from: public.terms
    grains: { term: term_start }
  refunds:
    from: public.refunds
    joins: { customers: customer_id }
    measures: { refunded: sum(amount) }
  readings:
    from: public.readings
    measures: { level: sum(value) }
views:
  sales:
    base: [orders, refunds]
    hierarchies: { place: [region, customer] }
    fields:
      revenue: orders.revenue
      last_year: { sql: orders.revenue, ago: 1 year, format: currency }
      profit: orders.profit
      buyers: orders.buyers
      tax: orders.tax
      typical: orders.typical
      average: { sql: orders.revenue / orders.order_count, format: currency }
      gain: revenue - last_year
      web_count: { sql: orders.web_count, group: Counts }
      large_count: { sql: orders.large_count, group: Counts }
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
  basket:
    base: [items, orders]
    fields:
      category: items.category
      order_id: orders.id
      order_count: orders.order_count
      units: items.units
      channel_revenue: { sql: orders.revenue, requires: channel, format: currency }
      channel: orders.channel

queries:
  best_months:
    description: The best month of each channel, on weekdays.
    view: sales
    fields: [channel, { name: ordered_at, grain: month, alias: month }, revenue, { name: revenue, alias: emea, where: { region: { eq: EMEA } } }]
    where: { ordered_at_part: { part: day_of_week, lte: 5 }, channel: { ne: phone } }
    order_by: [{ field: channel }, { field: revenue, direction: desc }]
    limit_per: { fields: channel, count: 1 }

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
