import { createProject, docExamples, serve } from '../support/index.ts';

const ROWS = `
  insert into countries values (1, 'Chile'), (2, 'Japan');
  insert into customers values (1, 'Ana', 'a@example.com', 1), (2, 'Bo', 'b@example.com', 1);
  insert into products values (1, 'P', 'Pen', 100);
  insert into tags values (1, 'new'), (2, 'red');
  insert into product_tags values (1, 1), (1, 2);
  insert into orders values (1, 1, 2, 7, 'paid', '2024-03-10', '2025-01-05', 5);
  insert into order_items values (1, 1, 'P', 1, 400), (2, 1, 'P', 2, 400);
  insert into refunds values (1, 1, '2024-04-10', 400);
  insert into rep_teams values (7, 'North', null, '2024-06-01'), (7, 'South', '2024-06-01', null);
  insert into fee_bands values ('small', 0, 5), ('large', 5, 50);
  insert into stock_counts values (1, '2024-01-01', 9), (1, '2024-02-01', 4);
  insert into budgets values ('2024-03-01', 1000);`;

const [{ code: tables }] = docExamples('docs/model.md', 'sql');
const [first, ...others] = docExamples('docs/model.md', 'yaml');

test('the first example in docs/model.md is a whole model', async () => {
  const server = await serve(await createProject({ sql: tables + ROWS, model: first.code }));
  expect(await server.rows('delivery { rows { shipping } }')).toEqual([{ shipping: 5 }]);
});

test('the other examples in docs/model.md are one model, which means what the page says', async () => {
  const files = others.map(({ code, line }) => [`semantic/line-${line}.yml`, code]);
  const server = await serve(await createProject({ sql: tables + ROWS, files: Object.fromEntries(files) }));
  const values = async (query) => (await server.rows(query)).map(Object.values);

  expect(
    await values(
      'sales { rows { country ship_country due_year tier team fee_band margin shipping buyers revenue_share } }',
    ),
  ).toEqual([['Chile', 'Japan', 2025, 'high', 'North', 'large', 0.75, 5, 1, 1]]);
  expect(await values('sales { rows { tag revenue } }')).toEqual([
    ['new', 1200],
    ['red', 1200],
  ]);
  expect(await values('sales { rows { date(grain: MONTH) net_revenue } }')).toEqual([
    ['2024-03-01', 1200],
    ['2024-04-01', -400],
  ]);
  expect(await values('sales(where: { date: { during: "2025" } }) { rows { revenue_last_year } }')).toEqual([[1200]]);
  expect(await values('sales(where: { date: { during: "2025" } }) { rows { gain } }')).toEqual([[-1200]]);
  expect(await values('paid_purchases { rows { country name order_count } }')).toEqual([['Chile', 'Ana', 1]]);
  expect(await values('bulk_sales(with: { threshold: 2 }) { rows { revenue } }')).toEqual([[800]]);
  expect(await values('stock { rows { product known_stock } }')).toEqual([['Pen', 4]]);
  expect(await values('plan { rows { date(grain: MONTH) budget revenue } }')).toEqual([['2024-03-01', 1000, 1200]]);
});
