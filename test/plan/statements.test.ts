import { accessFor } from '../../src/access/access.ts';
import { ADMIN } from '../../src/access/caller.ts';
import { offerColumns } from '../../src/plan/columns/serve.ts';
import { compileQuery } from '../../src/plan/compile.ts';
import { planQuery } from '../../src/plan/planner.ts';
import { parseQueryInput } from '../../src/query/input/query.ts';
import { print } from '../../src/sql/print.ts';
import { createProject, docExamples, openTestRuntime } from '../support/index.ts';
import { expectRowsOf } from './same-rows.ts';
import { ORDERS, STORE } from './store.ts';

const model = docExamples('docs/analytics.md', 'yaml').find(({ heading }) => heading === "The recipes' model").code;
const project = await createProject({ sql: `${STORE} create index ordered on store.orders (ordered_at);`, model });
const runtime = await openTestRuntime(project);
const access = accessFor(runtime.models.current(), ADMIN);

function statementOf(fields, rest = {}) {
  const input = { view: 'sales', fields: fields.map((name) => (typeof name === 'string' ? { name } : name)), ...rest };
  return compileQuery(parseQueryInput(input, access.views), access).statement;
}

test('a simple query is one select, over only the tables that it needs', () => {
  expect(statementOf(['product', 'revenue']).text.replaceAll('"', '').split('\n')).toEqual([
    "select products_2.name as c0, coalesce(sum(order_items_1.amount), '0') as c1",
    'from store.order_items as order_items_1',
    'left join store.products as products_2 on products_2.id = order_items_1.product_id',
    'group by 1',
    'order by 1',
  ]);
});

test('every value is bound, and other operands reuse the text', () => {
  const [first, second] = ['Product 1', "x'; --"].map((eq) =>
    statementOf(['revenue'], { where: { product: { eq } }, limit: 7 }),
  );
  expect(second.text).toBe(first.text);
  expect(first.text).not.toMatch(/Product|7/);
  expect([first.values, second.values]).toEqual([
    ['Product 1', '7'],
    ["x'; --", '7'],
  ]);
});

test.each([
  ['plain', { name: 'buyers' }],
  ['with a window', { name: 'buyers', rolling: { count: 7, unit: 'DAY' } }],
])('a time filter in another zone can use an index: %s', async (_, measure) => {
  const rest = { where: { date: { during: '2024-03' } }, timeZone: 'Asia/Tokyo' };
  const { text, values } = statementOf([{ name: 'date', grain: 'DAY' }, measure], rest);
  const plan = await project.sql.begin(async (tx) => {
    await tx`set local enable_seqscan = off`;
    return tx.unsafe(`explain ${text}`, values).values();
  });
  expect(plan.join('\n')).toMatch(/Index Cond: .*ordered_at >= .*ordered_at < /);
});

test('a comparison and a share read the fact table once', () => {
  const growth = { name: 'revenue', alias: 'growth', ago: { count: 1, unit: 'YEAR' }, as: 'PERCENT_CHANGE' };
  const share = { name: 'revenue', alias: 'share', ignoring: ['region'], as: 'SHARE' };
  const { text } = statementOf([{ name: 'date', grain: 'MONTH' }, 'region', 'revenue', growth, share]);
  expect(text.match(/"store"\."order_items"/g)).toHaveLength(1);
});

test('a filter across has_many is a semi-join, with nothing to de-duplicate', () => {
  const { text } = statementOf(['revenue'], { where: { invoice_status: { eq: 'paid' } } });
  expect(text).toContain('exists (');
  expect(text).not.toContain('once');
});

test('a distinct count of few parents removes repeats first, and gives the same numbers', async () => {
  const { text, values } = statementOf(['region', 'buyers']);
  expect(text).toMatch(/group by 1, 2\) as "once/);
  const rows = await project.sql.unsafe(text, values).values();
  await expectRowsOf(project, rows, `select region, count(distinct customer_id) from ${ORDERS} group by 1 order by 1`);
});

test('unrelated fields are named as a pair', () => {
  expect(() => statementOf(['date', 'region', 'category', 'budget'])).toThrow(
    /^budget and region cannot be used together/,
  );
});

test('a measure that ignores a filter reads the fact table once', () => {
  const all = { name: 'revenue', alias: 'all', ignoringFilters: ['category'] };
  const { text } = statementOf(['product', 'revenue', all], { where: { category: { eq: 'toys' } } });
  expect(text.match(/"store"\."order_items"/g)).toHaveLength(1);
});

test('the tables that are filtered are joined before the others', () => {
  const { text } = statementOf(['region', 'revenue'], { where: { category: { eq: 'toys' } } });
  expect(text.match(/(?<=join "store"\.")\w+/g)).toEqual(['products', 'orders', 'customers']);
});

describe('another page of a query', () => {
  const fields = [{ name: 'product' }, { name: 'revenue' }];
  const orderBy = [{ field: 'revenue', direction: 'DESC' }];
  const pages = [
    { limit: 2, offset: 1 },
    { limit: 3, offset: 9 },
    { limit: 4 },
    { offset: 1 },
    { limit: 0, offset: 0 },
    {},
  ];
  const queries = pages.map((page) => parseQueryInput({ view: 'sales', fields, orderBy, ...page }, access.views));

  test('shares its plan, with its own limit and offset', () => {
    const plans = queries.map((query) => compileQuery(query, access));
    expect(plans[1].columns).toBe(plans[0].columns);
    for (const [index, query] of queries.entries()) {
      const { text, values } = print(planQuery(query, access).statement);
      expect(plans[index].statement).toEqual({ text, values });
    }
  });

  test('asks a column copy for the groups up to its own end', () => {
    const options = { columns: offerColumns(new Map()) };
    const counts = queries
      .slice(0, 3)
      .map((query) => compileQuery(query, access, options).columnScans[0].leading.count);
    expect(counts).toEqual([3, 12, 4]);
  });
});
