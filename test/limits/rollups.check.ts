// Past these limits nothing is refused: the raw tables answer, and the rollup is rebuilt whole.
import { beforeAll, expect } from '@jest/globals';
import { cappedCommands, sweep } from './sweep.ts';

const commands = cappedCommands({
  sql: `
    create table shops (id int primary key, region text);
    insert into shops values (20000, 'north'), (20001, 'north'), (0, 'south');
    create table sales (id int primary key, shop_id int, day date, amount int);
    insert into sales
      select n, case when n <= 20000 then 20000 when n <= 40001 then 20001 else 0 end,
        date '2020-01-01' + case when n > 110000 then n - 110000 else 0 end, 1
      from generate_series(1, 111000) n;
    create index on sales (day);
    create index on sales (shop_id);
    analyze`,
});

const MODEL = `
tables:
  shops: { from: public.shops, track_changes: true }
  sales: { from: public.sales, track_changes: true, joins: { shops: shop_id }, measures: { total: sum(amount) } }
views:
  sales: { base: sales, fields: { day: sales.day, region: shops.region, total: sales.total } }
rollups:
  daily: { view: sales, dimensions: [region], time: { field: day, grain: day }, measures: [total] }`;

/** Checks the number, and gives the rollup that it came from. */
async function answerer() {
  const output = await commands.run(
    'query --format json {sales(where:{region:{eq:"south"}}){total{total},meta{rollup}}}',
    MODEL,
  );
  const { total, meta } = JSON.parse(output.replace('exit 0', '')).data.sales;
  const south = `select sum(amount) from sales join shops s on s.id = shop_id where region = 'south'`;
  expect([[String(total.total)]]).toEqual(await commands.project.rows(south));
  return meta.rollup ?? 'raw tables';
}

async function after(change: string) {
  await commands.project.run(change);
  const before = await answerer();
  expect(await commands.run('build', MODEL)).toMatch(/^exit 0/);
  expect(await answerer()).toBe('daily');
  return before;
}

beforeAll(async () => expect(await commands.run('build', MODEL)).toMatch(/^exit 0/));

const days = (count: number) =>
  after(`update sales set amount = amount + 1 where id between 110001 and ${110_000 + count}`);

sweep([
  {
    what: 'rows that one statement writes',
    sizes: [100_000, 100_001],
    send: (size) =>
      after(
        `insert into sales select ${size} * 10 + ${size % 2} * 200000 + n, 0, '2020-01-01', 1 from generate_series(1, ${size}) n`,
      ),
    served: /^daily/,
    past: /^raw tables/,
  },
  {
    what: 'rows under a changed parent',
    sizes: [20_000, 20_001],
    send: (size) => after(`update shops set region = 'south' where id = ${size}`),
    served: /^daily/,
    past: /^raw tables/,
  },
  { what: 'changed periods, for a query', sizes: [100, 101], send: days, served: /^daily/, past: /^raw tables/ },
  {
    what: 'changed periods, for a refresh',
    sizes: [400, 401],
    async send(size) {
      await days(size);
      // A refresh writes its rows in one transaction.
      const [[table]] = await commands.project.rows(
        `select oid::regclass from pg_class where relname ~ 'daily' and relkind = 'r'`,
      );
      const [[writes]] = await commands.project.rows(`select count(distinct xmin::text) from ${table}`);
      return writes === '1' ? 'whole' : 'in part';
    },
    served: 'in part',
    past: 'whole',
  },
]);
