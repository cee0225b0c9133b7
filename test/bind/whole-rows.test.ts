import { createProject, serve } from '../support/index.ts';

test('a whole row stays one where its table is written into a query that has a column of its name', async () => {
  const project = await createProject({
    sql: `create table rates (code text, rate int); insert into rates values ('é😀', 2), ('b', 3);
      create table sales (code text, r text, n int); insert into sales values ('é😀', 'captured', 7)`,
    model: `
tables:
  packed:
    sql: |
      select code, to_jsonb(r) as terms, r::text, n from public.rates r, generate_series(1, 1) n
      where code = 'é😀' and row(r) is not null
  priced:
    sql: select (select concat_ws(' ', terms ->> 'rate', p.r, p.n) from packed p where p.code = s.code) as found from public.sales s
views:
  priced: { base: priced, fields: { found: priced.found } }`,
  });
  const server = await serve(project);
  expect(await server.rows('priced { rows { found } }')).toEqual([{ found: '2 (é😀,2) 1' }]);
});
