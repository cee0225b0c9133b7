// `include`, `extends`, and what the catalog says of fields.
import { bindModel } from '../../src/bind/bind.ts';
import { parseModel } from '../../src/model/load.ts';
import { expectRowsOf } from '../plan/same-rows.ts';
import { ITEMS, STORE } from '../plan/store.ts';
import { createProject, eventually, serve } from '../support/index.ts';

const LISTS = `alter table store.products add tags text[], add sizes int[], add extras jsonb;
  update store.products set tags = array['t' || id % 3, 'it''s "' || id % 2], sizes = array[id, id + 1], extras = jsonb_build_array(id % 4, 'x')
  where id < 12;`;
const TABLES = `
tables:
  customers:
    from: store.customers
    dimensions: { region: { group: Place, meta: { owner: crm } } }
    measures: { customer_count: count(*) }
  products: { from: store.products }
  orders: { from: store.orders, joins: { customers: customer_id } }
  order_items:
    from: store.order_items
    joins: { orders: order_id, products: product_id }
    measures: { revenue: sum(amount) }
`;
const MODEL = `${TABLES}
views:
  sales:
    base: order_items
    filter: order_items.quantity > 1
    include: [customers.*, "!customers.email", products.*, "!products.id"]
    fields:
      revenue: order_items.revenue
      turnover: { sql: revenue, deprecated: Use "revenue". }
    hierarchies: { goods: [category, name], costs: [category, unit_cost, name] }
  toy_sales:
    extends: sales
    filter: category = 'toys'
    include: ["!turnover", "!customers.tenant_id"]
    fields: { half: revenue / 2 }
profiles:
  clerk: { views: [sales], hide: [products.unit_cost] }
`;
const project = await createProject({ sql: STORE + LISTS, model: MODEL });
const server = await serve(project);

const catalogOf = async (view, selection, as) =>
  (await server.result(`catalog { view(name: "${view}") { ${selection} } }`, { as })).view;
const fieldsOf = async (view, as) =>
  Object.values(await catalogOf(view, 'dimensions { name } measures { name }', as))
    .flat()
    .map(({ name }) => name)
    .join(' ');

test('a view includes the columns and measures of tables, and another extends it', async () => {
  const products = 'name category unit_cost tags sizes extras';
  expect(await fieldsOf('sales')).toBe(`id region tenant_id ${products} customer_count revenue turnover`);
  expect(await fieldsOf('toy_sales')).toBe(`id region ${products} customer_count revenue half`);
  await expectRowsOf(
    project,
    await server.rows('toy_sales { rows { region half } }'),
    `select region, sum(amount) / 2 from ${ITEMS} where quantity > 1 and category = 'toys' group by 1 order by 1`,
  );
});

test('a grant of a view is no grant of those that extend it', async () => {
  const { views } = await server.result('catalog { views { name } }', { as: { profiles: ['clerk'] } });
  expect(views).toEqual([{ name: 'sales' }]);
});

test('the catalog and the schema describe the fields, without the hidden levels of a hierarchy', async () => {
  const view = await catalogOf(
    'sales',
    'dimensions { name group meta } measures { name deprecated } hierarchies { name levels }',
    { profiles: ['clerk'] },
  );
  expect(view.dimensions).toContainEqual({ name: 'region', group: 'Place', meta: { owner: 'crm' } });
  expect(view.measures).toContainEqual({ name: 'turnover', deprecated: 'Use "revenue".' });
  expect(view.hierarchies.map(({ levels }) => levels.join())).toEqual(['category,name', 'category,name']);
  const { fields } = await server.result(
    '__type(name: "SalesRow") { fields(includeDeprecated: true) { name deprecationReason } }',
  );
  expect(fields.filter((field) => field.deprecationReason)).toEqual([
    { name: 'turnover', deprecationReason: 'Use "revenue".' },
  ]);
});

test.each([
  ['tags: { contains: "t1" }', "'t1' = any(tags)"],
  ['tags: { contains: "it\'s \\"1" }', `'it''s "1' = any(tags)`],
  ['sizes: { contains: 4 }', '4 = any(sizes)'],
  ['extras: { contains: 1 }', "extras -> 0 = '1'"],
  ['not: { tags: { contains: "t1" } }', "('t1' = any(tags)) is not true"],
])('a list is filtered by %s', async (where, condition) => {
  await expectRowsOf(
    project,
    await server.rows(`sales(where: { ${where} }) { rows { revenue } }`),
    `select sum(amount) from ${ITEMS} where quantity > 1 and ${condition}`,
  );
});

test('a new column joins the view, and a renamed one that was left out does not', async () => {
  await project.run('alter table store.customers add city text');
  await eventually(async () => expect(await fieldsOf('sales')).toContain('city'));
  await project.run('alter table store.customers rename email to mail');
  await eventually(async () =>
    expect((await server.graphql('sales { rows { region } }')).errors[0].extensions.code).toBe('UNAVAILABLE'),
  );
  expect((await server.graphql('sales { rows { mail } }')).data?.sales).toBeFalsy();
  await project.run('alter table store.customers rename mail to email');
});

test.each([
  ['v: { base: orders, include: [customers.*, orders.*] }', /Both customers.id and orders.id would be the field "id"/],
  ['v: { base: orders, include: [customers.*, "!customers.emial"] }', /no field "emial"/],
  ['v: { base: orders, include: [custmers.*] }', /custmers/],
  ['v: { extends: w }, w: { extends: v }', /extend each other/],
  [
    'v: { base: orders, include: [customers.*], fields: { twice: customer_count * 2 } }, w: { extends: v, include: ["!customer_count"] }',
    /"twice" reads "customer_count", which this view leaves out/,
  ],
  ['v: { extends: nothing }', /nothing/],
  ['v: { base: orders, include: [customers.*], hierarchies: { h: [region, town] } }', /town/],
])('the model says what is wrong with { %s }', async (views, message) => {
  const loaded = parseModel([{ path: 'model.yml', text: `${TABLES}views: { ${views} }` }]);
  const { problems } = await bindModel(loaded.model, project.database);
  expect([...loaded.problems, ...problems].map((each) => each.message)).toEqual([expect.stringMatching(message)]);
});
