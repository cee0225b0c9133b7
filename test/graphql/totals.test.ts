// What the catalog tells a query builder about totals and shares.
import { createProject, serve } from '../support/index.ts';

const ADDITIVITIES = {
  'sum(amount)': 'SUM',
  'count(*) filter (where amount > 1)': 'SUM',
  '-sum(amount) + coalesce(sum(id), 0) / 100': 'SUM',
  '1.2 * revenue - count(*)': 'SUM',
  'count(distinct currency)': 'AMOUNT',
  'round(revenue / 3, 2)': 'AMOUNT',
  'revenue / count(*)': 'NONE',
  'sum(id) / 2': 'SUM',
  'revenue * parameters.rate': 'SUM',
  'revenue + parameters.rate': 'NONE',
  'revenue * revenue': 'NONE',
  '100 / revenue': 'NONE',
  'revenue + 1': 'NONE',
  'avg(amount)': 'NONE',
  'case when revenue > 0 then revenue end': 'NONE',
};

const FORMULAS = Object.keys(ADDITIVITIES);

const model = `
parameters: { rate: { type: decimal, default: 2 } }
tables:
  sales:
    from: public.sales
    measures:
      revenue: sum(amount)
${FORMULAS.map((formula, index) => `      m${index}: ${JSON.stringify(formula)}`).join('\n')}
views:
  sales:
    base: sales
    fields:
      day: sales.day
      currency: sales.currency
      revenue: sales.revenue
      before: { sql: revenue, ago: 1 year }
      gain: revenue - before
      place: { sql: revenue, as: rank }
      money: { sql: revenue, requires: currency }
${FORMULAS.map((_, index) => `      m${index}: sales.m${index}`).join('\n')}
`;
const sql = 'create table sales (id int primary key, day date, currency text, amount numeric)';
const server = await serve(await createProject({ sql, model }));

test('only sums and counts, scaled or added together, add up', async () => {
  const { view } = await server.result('catalog { view(name: "sales") { measures { name additivity } } }');
  const found = Object.fromEntries(view.measures.map(({ name, additivity }) => [name, additivity]));
  const byFormula = FORMULAS.map((formula, index) => [formula, found[`m${index}`]]);
  expect(Object.fromEntries(byFormula)).toEqual(ADDITIVITIES);
  expect(found).toMatchObject({ gain: 'SUM', place: 'NONE' });
});

test.each([
  [[], undefined, ['revenue']],
  [['day'], undefined, ['revenue', 'gain']],
  [['currency'], undefined, ['revenue', 'money']],
  [[], { day: { during: '2024' }, currency: { eq: 'EUR' } }, ['revenue', 'gain', 'money']],
])('by %j under %j, the measures with a total are %j, and `subtotals` gives them', async (by, where, measures) => {
  const fields = [
    { name: 'day', grain: 'YEAR' },
    ...['currency', 'revenue', 'gain', 'place', 'money'].map((name) => ({ name })),
  ];
  const { data, errors } = await server.graphql(
    `query ($by: [String!]!, $fields: [Selection!]!, $where: JSON, $measures: [String!]) {
      catalog { view(name: "sales") { totalled(by: $by, fields: $fields, where: $where) } }
      query(view: "sales", fields: $fields, where: $where) { subtotals(by: $by, measures: $measures) }
    }`,
    { variables: { by, fields, where, measures } },
  );
  expect(errors).toBeUndefined();
  expect(data.catalog.view.totalled).toEqual(measures);
});
