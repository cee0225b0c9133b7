import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { readQueryLog } from '../../src/engine/query-log.ts';
import { createProject, docExamples, eventually, serve } from '../support/index.ts';

const [model, rollups] = docExamples('docs/speed.md', 'yaml').map(({ code }) => code);
const [served, passedOver] = docExamples('docs/speed.md', 'graphql').flatMap(({ code }) =>
  code.includes('rollup') ? code : [],
);
const project = await createProject({
  model,
  sql: `create schema shop;
    create table shop.regions as select id, 'Region ' || id as name from generate_series(0, 2) id;
    create table shop.orders as select id, id % 3 as region_id, id % 500 as customer_id, id % 7 as amount,
      case id % 2 when 0 then 'paid' else 'open' end as status, date '2024-01-01' + id % 90 as ordered_at
    from generate_series(1, 12000) id;
    alter table shop.regions add primary key (id);
    analyze shop.orders`,
});

test('advise prints a rollup that, saved into the model, answers the logged query', async () => {
  const before = await serve(project);
  const { rows, meta } = await before.result(served);
  expect(meta.rollup).toBeNull();
  await before.close();

  const { stdout } = await project.cli('advise');
  expect(parse(stdout).rollups).toEqual({
    sales_by_day: {
      view: 'sales',
      dimensions: ['status'],
      time: { field: 'ordered_at', grain: 'day' },
      measures: ['average_order', 'revenue'],
    },
  });
  expect(stdout).toContain('90 rows in place of 12,000');
  expect(stdout).toContain('create index on "shop"."orders" ("ordered_at");');
  project.write('semantic/rollups.yml', stdout);
  const after = await serve(project);
  await eventually(async () => expect(await after.result(served)).toEqual({ rows, meta: { rollup: 'sales_by_day' } }));
  await after.close();
  // The rollup's answers count as use for `diff`, and not as time that more advice could save.
  const logged = await readQueryLog(project.database);
  expect(logged.map(({ pattern }) => pattern.isRolledUp).sort()).toEqual([true, undefined]);
});

test("the page's rollup answers one query, says why not the other, and is refreshed by the server", async () => {
  project.write('semantic/rollups.yml', rollups);
  const server = await serve(project);
  await eventually(async () => expect((await server.result(served)).meta.rollup).toBe('sales_by_day'));
  expect((await server.result(passedOver)).meta).toEqual({
    rollup: null,
    rollupsPassedOver: [
      { name: 'sales_by_day', reason: 'a distinct count cannot be added up over region, status, ordered_at' },
    ],
  });

  await project.run("insert into shop.orders values (0, 0, 0, 5, 'paid', '2024-12-24')");
  expect((await server.result(served)).rows.at(-1)).toEqual({ ordered_at: '2024-12-01', revenue: 5, average_order: 5 });
  const [[storage]] = await project.rows('select storage from baseview.rollup_states order by refreshed_at desc');
  await eventually(async () =>
    expect(await project.rows(`select max(period) from baseview.${storage}`)).toEqual([['2024-12-24']]),
  );
});
