import { createDatabase } from '../support/index.ts';
import { bind, SHOP, TABLES } from './support.ts';

const db = await createDatabase(SHOP);
const report = async (...texts) => (await bind(db.database, ...texts)).report;

test('tables and joins', async () => {
  expect(
    await report(`tables:
  countries: { from: public.contries }
  assignments: { from: assignments }
  products: { from: products, key: cod, has_many: [orders] }
  customers:
    from: customers
    joins: { customers: id, contries: country_id }
  orders:
    from: orders
    period: { status: month }
    joins:
      assignments: customer_id
      buyer: status
      payer: [customer_id, id]
      seller: { by: customer_id, as_of: at }
      countries: country_id
  summary: { sql: "select id, totl from orders" }
  saved: { query: { view: nothing, fields: [a] } }
  twice: { sql: "select id, id from orders" }
aliases: { buyer: customers, payer: customers, seller: customers }`),
  ).toMatchSnapshot();
});

test('formulas and measures, each reported once however many fields depend on it', async () => {
  expect(
    await report(`tables:
  customers: { from: customers, has_many: [orders], dimensions: { fee: orders.fee } }
  products: { from: products }
  orders:
    from: orders
    joins: { customers: customer_id }
    dimensions:
      typo: fee + customers.emial
      after_typo: typo + 1
      mixed: fee + status
      a: b + 1
      b: a + 1
      total: sum(fee)
      far: products.name
      series: generate_series(1, id)
      reserved: order.id + 1
      nested: >
        (select max(id)
         from products where nme = status)
      nothing: { label: Nothing }
    measures:
      bare: fee / count(*)
      inner: max(sum(fee))
      words: sum(status)
      ranked: sum(fee) over ()
      constant: 1
      mixed: count(*)
views:
  v: { base: orders, fields: { a: orders.after_typo, b: orders.words } }`),
  ).toMatchSnapshot();
});

test('views', async () => {
  expect(
    await report(
      TABLES.replace('customers: customer_id }', 'customers: customer_id, countries: country_id }'),
      `views:
  sales:
    base: orders
    time: status
    fields:
      country: countries.name
      status: orders.status
      state: orders.stauts
      bare: fee
      below: items.quantity
      skipped: customers.products.name
      total: sum(orders.fee)
      mixed: orders.n + orders.fee
      types: [orders.fee, orders.status]
      early: { sql: orders.status, ago: 1 year }
      pinned: { sql: orders.n, base: items }
      share: { sql: orders.n, ignoring: statu }
      or: orders.id
      at: orders.at
      at_part: orders.id
      größe: orders.id
  Sales: { base: [orders, customers], filter: orders.status = 'paid', fields: { n: orders.n } }
  query: { base: order, fields: { n: orders.n } }
tables:
  saved: { query: { view: sales, fields: [statsu] } }`,
    ),
  ).toMatchSnapshot();
});

test('a file that is not YAML hides no fault in another, and causes none', async () => {
  const printed = await report(
    TABLES,
    'tables: { extra: {',
    'views: { v: { base: orders, fields: { a: extra.a, b: orders.nope } } }',
  );
  expect(printed.match(/^\S+ error: .{0,22}/gm)).toEqual([
    'b.yml:1:19: error: This is not valid YAML',
    'c.yml:1:54: error: Table "orders" has no ',
  ]);
});

test.each([
  ['deep', 300, (n) => `f${n} + 1`, /nested more than 100 deep/],
  ['doubling', 60, (n) => `f${n} + f${n}`, /over 1000000 characters/],
])('a %s chain of formulas is refused once', async (_, length, step, message) => {
  const chain = Array.from({ length }, (_, n) => `f${n + 1}: ${step(n)}`);
  const { problems } = await bind(
    db.database,
    `tables: { orders: { from: orders, dimensions: { f0: fee, ${chain.join(', ')} } } }`,
  );
  expect(problems.map((problem) => problem.message)).toEqual([expect.stringMatching(message)]);
});
