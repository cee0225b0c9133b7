import { createDatabase } from '../support/index.ts';
import { bind, SHOP, show, TABLES } from './support.ts';

const db = await createDatabase(`${SHOP}
  create view contacts as select id, email from customers;
  create materialized view stored_contacts as select * from contacts;
  create schema hr;
  create table hr."Staff" ("Pay" int, pay int, "Full Name" text, "e-mail" text, "order" int);
  create table visits (id int, year int) partition by list (year);
  create table visits_1 partition of visits for values in (1);
  create table visits_2 partition of visits for values in (2)`);
const VIEWS = `views:
  sales: { base: [items, orders], fields: { revenue: items.revenue, n: orders.n } }
  stock: { base: products, fields: { name: products.name } }
`;

test('claims take their types from where they stand, and masks from their fields', async () => {
  const { report, profiles } = await bind(
    db.database,
    TABLES,
    VIEWS,
    `
profiles:
  p:
    views: sales
    rows:
      customers: mood = any(claims.moods) and id in (select customer_id from assignments where login = claims.user.loginName)
      countries: id = claims."https://a.example/b" or claims.isAdmin
      orders: TRUE
    mask: { products.cost: 0.4, customers.email: null, customers.name: "left(name, claims.letters)" }`,
  );
  expect(report).toBe('');
  const { rules, masks, claims } = profiles.get('p');
  expect([...rules.values()].map(show)).toEqual([
    '<mood> = any(<$moods:mood[]>) and <id> in (select customer_id from assignments as "assignments" where login = <$user/loginName:text>)',
    '<id> = <$https://a.example/b:integer> or <$isAdmin:boolean>',
  ]);
  expect(show(masks.get('products').get('cost'))).toMatch(/0\.4\)::integer/);
  expect(show(masks.get('customers').get('name'))).toBe('(left(<name>, <$letters:integer>))::text');
  expect(claims).toHaveLength(5);
});

test('faults in profiles', async () => {
  const { report } = await bind(
    db.database,
    TABLES.replace(
      'countries: country_id },',
      'countries: country_id }, dimensions: { spent: { measure: items.revenue } },',
    ),
    VIEWS,
    `profiles:
  p:
    views: [sale]
    rows:
      customers: spent > 100
      products: items.quantity > 1
      orders: fee
      items: claims.a is null
      contries: true
    hide: [products.cots, cost]
    mask:
      products.cost: "'hidden'"
      items.revenue: 0
  baseview:admin: {}
  tenant: { always: true, views: [sales] }`,
  );
  expect(report).toMatchSnapshot();
});

const hints = async (model) => (await bind(db.database, model)).problems.map(({ hint }) => hint);

test('a hidden or masked name must not fit two fields', async () => {
  const guarded = (guard) => hints(`tables: { staff: { from: hr.Staff } }\nprofiles: { p: { ${guard} } }`);
  expect(await guarded('hide: [staff.Pay]')).toEqual(['Write staff."Pay" or staff.pay.']);
  expect(await guarded('mask: { staff.Pay: 0 }')).toEqual(['Write staff."Pay" or staff.pay.']);
  expect(await guarded(`hide: ['staff."Pay"', staff.pay, staff.Full Name]`)).toEqual([]);
});

test.each([
  ['upper(Full Name)', 'Full Name'],
  ['staff.Full Name', 'Full Name'],
  ['upper(e-mail)', 'e-mail'],
  ['order + 1', 'order'],
])('the rule %s is told to quote its column', async (rule, column) => {
  expect(await hints(`tables: { staff: { from: hr.Staff } }\nprofiles: { p: { rows: { staff: ${rule} } } }`)).toEqual([
    `If you mean the column "${column}", put its name in double quotes.`,
  ]);
});

test('a mixed-case table is found in another schema', async () => {
  expect(await hints('tables: { staff: { from: Staff } }')).toEqual(['Did you mean "hr."Staff""?']);
});

describe('loading fails closed', () => {
  const refused = async (model, profile) => {
    const { problems } = await bind(db.database, TABLES, model, `profiles: { ${profile} }`);
    return problems
      .filter(({ warning }) => !warning)
      .map(({ message }) => /more of "(\w+)"/.exec(message)?.[1] ?? message);
  };

  test('with a message that shows the fix', async () => {
    const { report } = await bind(
      db.database,
      TABLES,
      VIEWS,
      'profiles:\n  p:\n    views: "*"\n    rows: { products: id = 1 }',
    );
    expect(report).toMatchSnapshot();
  });

  test.each([
    ['p: { views: "*", rows: { customers: id = 1 } }', ['products']],
    ['p: { views: "*", rows: { customers: id = 1, products: true } }', []],
    ['p: { views: sales, rows: { customers: id = 1, products: id = 1 } }', ['orders']],
    ['p: { views: sales, rows: { customers: id = 1, products: id = 1, orders: true } }', []],
    ['p: { views: sales, rows: { products: id = 1, customers: true } }', ['orders']],
    ['p: { views: "*", rows: { orders: true }, hide: products.cost }', []],
    ['p: { views: sales }, t: { always: true, rows: { customers: id = 1 } }', []],
    ['p: { views: "*" }, t: { always: true, rows: { customers: id = 1 } }', ['products']],
  ])('on bases: %s', async (profile, expected) => {
    expect(await refused(VIEWS, profile)).toEqual(expected);
  });

  test.each([
    ['a second table over the relation', '{ from: public.customers }'],
    ['a view of the database', '{ from: stored_contacts }'],
    ['a table derived from a view of the database', '{ sql: select * from contacts }'],
    ['a derived table', '{ sql: select * from customers }'],
    ['a table derived from the relation', '{ sql: select * from public.customers }'],
    ['a table derived through another', '{ sql: select * from middle }'],
    ['a table derived from an alias', '{ sql: select * from buyer }'],
    ['a subquery', '{ from: assignments, dimensions: { id: (select max(id) from customers) } }'],
    [
      'a subquery in a measure',
      '{ from: assignments, dimensions: { id: 1 }, measures: { m: max((select 1 from public.customers)) } }',
    ],
  ])('on %s', async (_, table) => {
    const model = `tables: { other: ${table}, middle: { sql: select * from customers } }
aliases: { buyer: customers }
views: { v: { base: other, fields: { id: other.id } } }`;
    for (const protection of ['hide: customers.email', 'mask: { customers.email: null }']) {
      expect(await refused(model, `p: { views: v, ${protection} }`)).toEqual(['other']);
      expect(await refused(model, `p: { views: v, ${protection}, rows: { other: true } }`)).toEqual([]);
    }
    expect(await refused(model, 'p: { views: v, hide: products.cost }')).toEqual([]);
  });

  test.each([
    ['visits', 'visits_1', ['shown']],
    ['visits_1', 'visits', ['shown']],
    ['visits_1', 'visits_2', []],
  ])('on partitions: %s is protected and %s is shown', async (secret, shown, expected) => {
    const model = `tables: { secret: { from: ${secret} }, shown: { from: ${shown} } }
views: { v: { base: shown, fields: { id: shown.id } } }`;
    expect(await refused(model, 'p: { views: v, hide: secret.id }')).toEqual(expected);
  });

  test('on a parent derived from rows that a rule hides further up', async () => {
    const model = `tables:
  totals: { sql: "select customer_id, sum(fee) as fees from orders group by 1", key: customer_id }
  visits: { from: assignments, joins: { customers: customer_id, totals: customer_id } }
views: { v: { base: visits, fields: { fees: totals.fees } } }`;
    expect(await refused(model, 'p: { views: v, rows: { countries: id = 1 } }')).toEqual(['totals']);
  });

  test.each([
    ['hide: visits.at', ['days']],
    ['mask: { visits.at: "date_trunc(\'year\', at)" }', ['days']],
    ['hide: visits.day', ['days']],
    ['hide: visits.fee', []],
    ['hide: visits.at, rows: { days: true }', []],
  ])('on a calendar that is joined by a protected date: %s', async (protection, expected) => {
    const model = `tables:
  days: { calendar: { from: 2024-01-01, to: 2024-12-31 } }
  visits: { sql: "select now() as at, 1 as fee", joins: { days: day }, dimensions: { day: "at::date" } }
views: { v: { base: visits, fields: { date: days.date } } }`;
    expect(await refused(model, `p: { views: v, ${protection} }`)).toEqual(expected);
  });

  test("on a view's own subquery", async () => {
    const model = 'views: { v: { base: products, fields: { top: (select max(email) from customers) } } }';
    expect(await refused(model, 'p: { views: v, hide: customers.email }')).toEqual(['products']);
  });

  test('on the base of a measure that has become a dimension', async () => {
    const model = `tables:
  lands: { from: assignments, key: customer_id, dimensions: { visits: { measure: visits.n } } }
  visits: { sql: select 1 as land, joins: { lands: land }, measures: { n: count(*) } }
  trips: { sql: "select 1 as land, 2 as product", joins: { lands: land, products: product } }
views: { v: { base: trips, fields: { visits: lands.visits } } }`;
    expect(await refused(model, 'p: { views: v, rows: { products: id = 1 } }')).toEqual(['visits']);
  });
});
