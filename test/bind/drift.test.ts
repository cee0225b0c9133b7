// What a binding makes of a database that has changed under the model.
import { GraphQLSchema, validateSchema } from 'graphql';
import { createValidator } from '../../src/api/graphql/apollo.ts';
import { buildSchema } from '../../src/api/graphql/schema/schema.ts';
import { ViewTypeStore } from '../../src/api/graphql/schema/view-type-store.ts';
import { bindModel } from '../../src/bind/bind.ts';
import { catalogFingerprint } from '../../src/bind/fingerprint.ts';
import { parseModel } from '../../src/model/load.ts';
import { createDatabase } from '../support/index.ts';
import { bind } from './support.ts';

const db = await createDatabase();
const TABLES = `drop schema if exists app cascade; create schema app;
  create table app.customers (id int primary key, region text, email text, since date);
  create table app.orders (id int primary key, customer_id int, amount int, at timestamptz);
  create table app.notes (id int primary key, body text, region text);
  create table app.grants (login text, customer_id int, region text, until timestamptz);
  create table app.days (day date primary key, year int);
  create view app.contacts as select id, body as detail from app.notes;
  create function app.net(int) returns int language sql immutable as 'select $1 - 1';`;
beforeEach(() => db.run(TABLES));

const MODEL = `
tables:
  customers: { from: app.customers }
  orders: { from: app.orders, joins: { customers: customer_id }, measures: { total: sum(app.net(amount)) } }
  notes: { from: app.notes }
  contacts: { from: app.contacts }
views:
  sales: { base: orders, fields: { total: orders.total } }
  people: { base: customers, time: since, fields: { since: customers.since } }
  notes: { base: notes, fields: { body: notes.body } }
  contacts: { base: contacts, fields: { detail: contacts.detail } }
profiles:
  rep:
    views: [sales, people, notes]
    rows: { customers: "exists (select from app.grants where region = claims.region)", notes: true }
  support: { views: [contacts, people], hide: customers.email }`;
const { model } = parseModel([{ path: 'a.yml', text: MODEL }]);

test.each([
  ['alter table app.notes drop body cascade', ['notes', 'contacts'], []],
  ['drop function app.net', ['sales'], []],
  ['alter table app.customers alter since type text', ['people'], []],
  ['create or replace view app.contacts as select id, email as detail from app.customers', ['contacts'], []],
  ['alter table app.orders rename customer_id to buyer_id', [], ['rep: sales']],
  ['alter table app.customers rename email to mail', [], ['support: people']],
  ['drop table app.grants', [], ['rep: sales', 'rep: people']],
  // Customers have a region too, to which the name must not pass.
  ['alter table app.grants drop region', [], ['rep: sales', 'rep: people']],
])('%s is noticed, and takes down only what it touches', async (change, views, grants) => {
  const [before, fingerprint] = [await bindModel(model, db.database), await catalogFingerprint(model, db.database)];
  expect(before.problems).toEqual([]);
  await db.run(change);
  expect(await catalogFingerprint(model, db.database)).not.toBe(fingerprint);
  const { generation, problems } = await bindModel(model, db.database, { localNames: before.localNames });
  expect(problems.some(({ warning }) => !warning)).toBe(true);
  const down = [...generation.views.values()].filter((view) => view.unavailable).map(({ name }) => name);
  const blocked = [...generation.profiles.values()].flatMap(({ name, unavailableViews }) =>
    [...unavailableViews.keys()].filter((view) => !down.includes(view)).map((view) => `${name}: ${view}`),
  );
  expect([down, blocked]).toEqual([views, grants]);
});

test('a dropped column of a subquery does not pass to the outer table when the rule is then edited', async () => {
  const { localNames } = await bindModel(model, db.database);
  await db.run('alter table app.grants drop region');
  const edited = parseModel([{ path: 'a.yml', text: MODEL.replace('exists (', 'id < 9 and exists (') }]).model;
  const { problems } = await bindModel(edited, db.database, { localNames });
  expect(problems.map(({ message }) => message)).toEqual(['column "region" does not exist']);
});

test('what a subquery compares with is never a field of the outer table', async () => {
  const { report } = await bind(
    db.database,
    MODEL.replace(/exists \(.*?\)/, 'id in (select id from app.grants where login = claims.sub)'),
  );
  expect(report).toContain('column "id" does not exist');
});

test("only the unstored tables that read something of the application's are inlined", async () => {
  const { inlined, problems } = await bind(
    db.database,
    `tables:
  orders: { from: app.orders }
  kept: { sql: select * from orders, materialize: table }
  own: { sql: select sum(amount) as total from kept }
  direct: { sql: select * from app.notes }
  named: { sql: select * from orders }
  stacked: { sql: select * from named }
  calling: { sql: select app.net(amount) from kept }`,
  );
  expect(problems).toEqual([]);
  expect([...inlined.keys()].sort()).toEqual(['calling', 'direct', 'named', 'stacked']);
});

test('a stack of unstored tables that doubles at each step is refused', async () => {
  const steps = Array.from(
    { length: 6 },
    (_, n) => `  t${n + 1}: { sql: select id from t${n} union select id from t${n} }`,
  );
  const { report } = await bind(
    db.database,
    `tables:\n  t0: { sql: select id from app.notes where body = '${'x'.repeat(50_000)}' }\n${steps.join('\n')}`,
  );
  expect(report).toContain('over 1000000 characters');
});

describe('a row rule and the clock', () => {
  const reportOn = async (entry, rule = 'id in (select customer_id from current)') => {
    await db.run(`create view app.valid as select * from app.grants where until > now();
      create function app.today() returns date language sql stable as 'select current_date';
      create function app.deadline() returns date language plpgsql stable as 'begin return app.today(); end';
      create function app.live() returns setof app.valid language sql stable as 'select * from app.valid';
      create function app.named_day() returns date language sql stable as $$select 'today'::text::date$$`);
    const { problems } = await bind(
      db.database,
      `tables:
  customers: { from: app.customers, dimensions: { allowed: "id in (select customer_id from current)" } }
  grants: { from: app.grants }
  valid: { from: app.valid }
  timed: { sql: select * from grants where until > current_date }
  current: { ${entry} }
views: { grants: { base: grants, fields: { customer_id: grants.customer_id, until: grants.until } } }
profiles: { rep: { rows: { customers: ${rule} } } }`,
    );
    return problems.filter(({ warning }) => !warning).map(({ message, hint }) => `${message}. ${hint}`);
  };
  const stored = (sql) => `sql: "${sql}", materialize: table`;
  const REFUSED = [expect.stringMatching(/cannot read "current".*clock.*Make it a view/)];

  test.each([
    [stored('select * from grants where until > now()'), REFUSED],
    [stored('select * from timed'), REFUSED],
    [stored('select * from valid'), REFUSED],
    [stored('select * from app.valid'), REFUSED],
    [stored('select * from grants where until > app.today()'), REFUSED],
    [stored('select * from grants where until > app.deadline()'), REFUSED],
    [stored('select * from app.live()'), REFUSED],
    [stored('select * from grants where until > app.named_day()'), REFUSED],
    ['query: { view: grants, fields: [customer_id], where: { until: { gte: today } } }', REFUSED],
    ['query: { view: grants, fields: [customer_id], where: { until: { gte: "2024" } } }', []],
    [stored('select * from grants where app.net(customer_id) > 0'), []],
    ['sql: select * from timed', []],
  ])('%s', async (entry, expected) => {
    expect(await reportOn(entry)).toEqual(expected);
  });

  test('also through a formula', async () => {
    expect(await reportOn(stored('select * from timed'), 'allowed')).toEqual(REFUSED);
  });
});

test("a hidden time is not given away by the day that it joins in the user's date table", async () => {
  const { report } = await bind(
    db.database,
    `tables: { days: { from: app.days }, orders: { from: app.orders, joins: { days: at } } }
views: { v: { base: orders, fields: { day: days.day } } }
profiles: { p: { views: v, hide: orders.at } }`,
  );
  expect(report).toContain('could see more of "days"');
});

test.each([
  ['alter table app.notes add extra int', ['notes']],
  ['alter table app.customers drop constraint customers_pkey, add primary key (id) deferrable', ['sales', 'people']],
  ["create or replace function app.net(int) returns int language sql as 'select 1'", [...model.views.keys()]],
])('after "%s", only %j are bound again, to the result of a whole binding', async (change, touched) => {
  const before = await bindModel(model, db.database);
  await db.run(change);
  const { generation } = await bindModel(model, db.database, { reusable: before.reusable });
  const rebound = [...generation.views].filter(([name, view]) => view !== before.generation.views.get(name));
  expect(rebound.map(([name]) => name)).toEqual(touched);
  expect(generation).toEqual({ ...(await bindModel(model, db.database)).generation, id: generation.id });
});

test.each([
  [
    'a new table',
    (text) =>
      text
        .replace('tables:', 'tables:\n  notes_again: { from: app.notes }\n')
        .replace('customers.email', '[customers.email, notes_again.body]'),
  ],
  ['a hide', (text) => text.replace('customers.email', 'notes.body')],
])('a profile is checked again for views that are as before, after %s', async (_, edit) => {
  const { reusable } = await bindModel(model, db.database);
  const edited = parseModel([{ path: 'a.yml', text: edit(MODEL) }]).model;
  const { problems } = await bindModel(edited, db.database, { reusable });
  expect(problems.map(({ message }) => message)).toEqual([expect.stringContaining('could see more of "contacts"')]);
});

test('a profile is checked again after a view of the database comes to read a protected table', async () => {
  const { reusable } = await bindModel(model, db.database);
  await db.run('create or replace view app.contacts as select id, email as detail from app.customers');
  const { problems } = await bindModel(model, db.database, { reusable });
  expect(problems.map(({ message }) => message)).toEqual([expect.stringContaining('could see more of "contacts"')]);
});

test.each([
  ['select customer_id as k, sum(amount) from app.orders group by 1', true],
  ['select distinct on (customer_id) customer_id as k, at from app.orders order by customer_id, at', true],
  ["select id as k from app.customers where region <> ''", true],
  ['select customer_id as k from app.orders', false],
  ['select customer_id as k from app.orders group by customer_id, at', false],
  ['select customer_id / 2 as k from app.orders group by customer_id', false],
  ['select customer_id as k, generate_series(1, 2) from app.orders group by 1', false],
  ['select id as k, generate_series(1, 2) from app.customers', false],
  ['select id as k from app.contacts', false],
])('whether the key of "%s" is proven: %s', async (sql, isProven) => {
  const { tables } = await bind(
    db.database,
    `tables: { parent: { sql: "${sql}", key: k }, child: { from: app.orders, joins: { parent: customer_id } } }`,
  );
  expect(tables.get('child').joins.get('parent').provenUnique).toBe(isProven);
});

test("a view's GraphQL types are made when first used, and shared between generations", async () => {
  const store = new ViewTypeStore();
  const schemaNow = async () => buildSchema((await bindModel(model, db.database)).generation.views, false, store);
  const [first, second] = [await schemaNow(), await schemaNow()];
  for (const schema of [first, second]) {
    await createValidator(
      { schema, views: new Map() },
      console,
    )({ parameters: { query: '{ sales { rows { total } } }' } });
  }
  expect(store.fieldCount).toBe(1);
  const walked = new GraphQLSchema({ ...first.toConfig(), assumeValid: false });
  expect(validateSchema(walked)).toEqual([]);
  expect(Object.keys(walked.getTypeMap()).sort()).toEqual(Object.keys(second.getTypeMap()).sort());
});
