import { usageOfColumn, usesOfColumns } from '../../src/model/column-usage.ts';
import { parseModel } from '../../src/model/load.ts';

const { model, problems } = parseModel([
  {
    path: 'a.yml',
    text: `
webhooks: { app: { provider: token, secret_env: TOKEN } }
tables:
  customers: { load: { file: c.csv }, key: id, history: true, dimensions: { area: upper(region) } }
  grants: { load: { file: g.csv } }
  live_grants: { sql: "select g.login as who, g.customer, g.remark from grants g where g.level > 2" }
  orders:
    webhook: app
    joins: { customers: Customer No, buyer: buyer_id }
    dimensions: { fee: "coalesce(fee, 0)", net: netAmount, day: "date_trunc('day', placed)" }
    measures:
      revenue: sum(quantity * price)
      fees: sum(fee) + revenue
      net_total: sum(net)
      gifts: count(*) filter (where is_gift)
      wait: avg(shipped - paid)
  orders__lines: { measures: { weight: sum(grams) } }
  copy: { sql: select * from orders, measures: { tips: sum(tip) } }
  visits: { from: public.visits, joins: { customers: { by: login, to: email } }, dimensions: { town: customers.city } }
  clicks: { from: public.clicks, joins: { visits: visit_id }, measures: { ages: sum(customers.age) } }
aliases: { buyer: customers }
views:
  sales:
    base: orders
    fields: { note: orders.note, revenue: orders.revenue, buyer: buyer.name, was: customers_history.tier }
profiles:
  rep:
    views: sales
    rows: { customers: area = claims.area and id in (select customer from live_grants where who = claims.sub) }`,
  },
]);

function summary(field) {
  const use = usageOfColumn(model, ...field.split('.'));
  return (
    use && [use.isComputedWith ? 'computed' : 'shown', use.expects, use.isReadByRule && 'rule'].filter(Boolean).join()
  );
}

test.each([
  ['orders.note', 'shown'],
  ['orders.unheard_of', undefined],
  ['orders.revenue', undefined],
  ['orders.price', 'computed,number'],
  ['orders.fee', 'computed,number'],
  ['orders.net', undefined],
  ['orders.netAmount', 'computed,number'],
  ['orders.placed', 'computed,time'],
  ['orders.is_gift', 'computed,boolean'],
  ['orders.shipped', 'computed'],
  ['orders.tip', 'computed,number'],
  ['orders.Customer No', 'computed,rule'],
  ['orders__lines.grams', 'computed,number'],
  ['customers.name', 'shown'],
  ['customers.tier', 'shown'],
  ['customers.region', 'computed,rule'],
  ['customers.id', 'computed,rule'],
  ['customers.email', 'computed,rule'],
  ['customers.city', 'computed'],
  ['customers.age', 'computed,number'],
  ['grants.login', 'computed,rule'],
  ['grants.customer', 'computed,rule'],
  ['grants.level', 'computed,number,rule'],
  ['grants.remark', 'shown'],
])('%s is %s', (field, expected) => {
  expect(summary(field)).toBe(expected);
});

test('a use says where it is written, and a table lists those of its lists too', () => {
  expect(problems).toEqual([]);
  expect(usageOfColumn(model, 'orders', 'price').readBy).toBe('the measure "orders.revenue"');
  expect([...usesOfColumns(model, 'orders').keys()]).toEqual(['orders', 'orders__lines']);
});
