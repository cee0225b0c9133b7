import { createProject, eventually, serve } from '../support/index.ts';
import { expectRowsOf } from './same-rows.ts';

/** 2023 has 53 weeks. `retail` gives the extra one to the last period, as the NRF does, and `maker` to the first. */
const calendarSql = (table, longPeriod) => `
  create table ${table} as
  with periods as (
    select year, period, 7 * (case when period % 3 = 0 then 5 else 4 end + (year = 2023 and period = ${longPeriod})::int) as days
    from generate_series(2022, 2025) year, generate_series(1, 12) period
  ), placed as (
    select *, date '2022-01-30' + (sum(days) over (order by year, period) - days)::int as period_start from periods
  ), years as (select *, min(period_start) over (partition by year) as year_start from placed)
  select period_start + n as day, year, period, (period_start + n - year_start) / 7 + 1 as week, period_start + n - year_start as day_number,
    period_start + n / 7 * 7 as week_start, period_start, year_start
  from years, generate_series(0, days - 1) n;
  alter table ${table} add primary key (day);`;

const project = await createProject({
  sql: `${calendarSql('retail', 12)} ${calendarSql('maker', 1)}
    create table moving as table retail; alter table moving add primary key (day);
    create table orders (id int primary key, at timestamptz, buyer int, amount int);
    insert into orders select n, timestamptz '2022-02-01 00:00Z' + n * interval '11 hours', n % 37, 1 + n % 9 from generate_series(0, 2900) n;
    create table strays as select * from orders union all values (-1, timestamptz '2021-05-05Z', 1, 1000), (-2, '2027-05-05Z', 1, 2000);
    create table budgets as select d::date as month, (d::date - '2022-01-30') as slot_no, 100 as amount
      from generate_series(date '2023-01-01', '2023-06-01', '1 month') d;
    create table slots as select day - '2022-01-30' as id, day as d, year as y, week as w, to_char(day, 'YYYY-MM') as m from retail;
    create table sales as select id, at, at::date - '2022-01-30' as slot_no, amount from orders;
    analyze`,
  model: `
settings: { week_start: sunday, fiscal_year_start: 4 }
tables:
  retail: { from: public.retail, grains: { retail_week: week_start, retail_period: period_start, retail_year: year_start } }
  maker: { from: public.maker, grains: { maker_period: period_start, maker_year: year_start } }
  moving: { from: public.moving, grains: { moving_period: period_start } }
  orders:
    from: public.orders
    track_changes: true
    joins: { retail: at }
    measures: { revenue: sum(amount), buyers: count(distinct buyer) }
  strays: { from: public.strays, track_changes: true, measures: { revenue: sum(amount), buyers: count(distinct buyer) } }
  slots: { from: public.slots, key: d }
  unnamed: { from: public.slots, key: id }
  sales: { from: public.sales, joins: { slots: { by: slot_no, to: id }, unnamed: slot_no }, measures: { revenue: sum(amount) } }
  budgets:
    from: public.budgets
    period: { month: month }
    joins: { retail: month, slots: { by: slot_no, to: id } }
    measures: { budget: sum(amount) }
views:
  orders:
    base: orders
    fields:
      at: orders.at
      year: retail.year
      period: retail.period
      revenue: orders.revenue
      buyers: orders.buyers
      last_year: { sql: orders.revenue, ago: 1 retail_year }
  strays: { base: strays, fields: { at: strays.at, revenue: strays.revenue, buyers: strays.buyers } }
  budgets:
    base: budgets
    fields: { week: retail.week, month_name: "to_char(retail.day, 'YYYY-MM')", slot_week: slots.w, slot_month: slots.m, budget: budgets.budget }
  keyed: { base: sales, fields: { d: slots.d, y: slots.y, revenue: sales.revenue } }
  unnamed: { base: sales, fields: { at: sales.at, d: unnamed.d, y: unnamed.y, revenue: sales.revenue } }
rollups:
  by_period: { view: strays, time: { field: at, grain: retail_period }, measures: [revenue, buyers] }
profiles:
  small: { views: [orders], rows: { orders: amount < 5 } }
  recent: { views: [strays], rows: { strays: true, maker: year > 2022 }, hide: [moving.period_start] }`,
});
const server = await serve(project, { sqlPort: 0 });

const errorOf = async (query, options) => (await server.graphql(query, options)).errors?.[0].message;
const between = (first, last) => `where: { at: { gte: "${first}", lte: "${last}" } }`;
const ago = (unit, count = 1) => `ago: { count: ${count}, unit: ${unit} }`;
/** The measure over the orders whose calendar row `c` passes. */
const over = (condition, calendar = 'retail', measure = 'coalesce(sum(amount), 0)') =>
  `(select ${measure} from orders join ${calendar} c on c.day = at::date where ${condition})`;
const YEARS = between('2023-01-29', '2025-02-01');

describe.each(['retail', 'maker'])('around the 53-week year of %s', (calendar) => {
  const [PERIOD, YEAR] = ['PERIOD', 'YEAR'].map((grain) => `${calendar.toUpperCase()}_${grain}`);
  const of = (condition, measure) => over(condition, calendar, measure);

  test('a period is compared with that of the same number', async () => {
    await expectRowsOf(
      project,
      await server.rows(`orders(${YEARS}) { rows { at(grain: ${PERIOD}) revenue a: revenue(${ago(YEAR)}) b: buyers(${ago(PERIOD)})
        c: revenue(toDate: ${YEAR}) d: revenue(toDate: ${YEAR}, ${ago(YEAR)}) e: revenue(rolling: { count: 3, unit: ${PERIOD} }) } }`),
      `select period_start, ${of('(c.year, c.period) = (p.year, p.period)')}, ${of('(c.year, c.period) = (p.year - 1, p.period)')},
        ${of('c.year * 12 + c.period = p.year * 12 + p.period - 1', 'count(distinct buyer)')},
        ${of('c.year = p.year and c.period <= p.period')}, ${of('c.year = p.year - 1 and c.period <= p.period')},
        ${of('p.year * 12 + p.period - c.year * 12 - c.period between 0 and 2')}
      from ${calendar} p where day = period_start and year in (2023, 2024) order by 1`,
    );
  });

  test.each([
    ['WEEK', 'week', 'day = week_start'],
    ['DAY', 'day_number', 'true'],
  ])('and so is a %s, of which the 53rd has no match', async (grain, number, isFirst) => {
    await expectRowsOf(
      project,
      await server.rows(
        `orders(${between('2024-01-14', '2024-02-17')}, fill: true) { rows { at(grain: ${grain}) a: revenue(${ago(YEAR)}) b: revenue(${ago(YEAR)}, toDate: ${YEAR}) } }`,
      ),
      `select day, ${of(`(c.year, c.${number}) = (p.year - 1, p.${number})`)}, ${of(`c.year = p.year - 1 and c.${number} <= p.${number}`)}
      from ${calendar} p where ${isFirst} and day between '2024-01-14' and '2024-02-17' order by 1`,
    );
  });

  test.each([
    ['a whole year', 'year = 2024', 'c.year = 2023'],
    ['some periods', 'year = 2024 and period < 3', 'c.year = 2023 and c.period < 3'],
    [
      'the last week',
      'year = 2024 and week = 52',
      'c.year = 2023 and c.period = 12 and c.day - c.period_start between 28 and 34',
    ],
  ])('a total of %s', async (_, shown, read) => {
    const [range] = await project.rows(
      `select min(day)::text as first, max(day)::text as last from ${calendar} where ${shown}`,
    );
    const { total } = await server.result(
      `orders(${between(...Object.values(range))}) { total { revenue(${ago(YEAR)}) } }`,
    );
    await expectRowsOf(project, [total], `select ${of(read)}`);
  });
});

test("the calendar's own columns can group and filter a window in its units", async () => {
  await expectRowsOf(
    project,
    await server.rows('orders(where: { year: { eq: 2024 } }) { rows { period last_year } }'),
    `select p, ${over('c.year = 2023 and c.period = p')} from generate_series(1, 12) p`,
  );
});

test('fill, a second grain, another zone and a row rule', async () => {
  const query = `orders(${between('2025-07-01', '2025-12-31')}, fill: true, timeZone: "Asia/Tokyo") {
    rows { y: at(grain: RETAIL_YEAR) at(grain: RETAIL_PERIOD) revenue } }`;
  await expectRowsOf(
    project,
    await server.rows(query, { as: { profiles: 'small' } }),
    `select year_start, period_start, coalesce(sum(amount), 0) from retail
      left join orders on day = (at at time zone 'Asia/Tokyo')::date and amount < 5
      where day between '2025-07-01' and '2025-12-31' group by 1, 2 order by 2`,
  );
});

test('ISO years', async () => {
  const revenue = (condition) => `(select coalesce(sum(amount), 0) from orders where ${condition})`;
  await expectRowsOf(
    project,
    await server.rows(
      `orders { rows { at(grain: ISO_YEAR) at_part(part: ISO_YEAR) revenue a: revenue(${ago('ISO_YEAR')}) } }`,
    ),
    `select to_date(y || '-01', 'IYYY-IW'), y, ${revenue('extract(isoyear from at) = y')}, ${revenue('extract(isoyear from at) = y - 1')}
      from generate_series(2022, 2025) y`,
  );
});

test.each([
  ['FY2024', '2023-04-01', '2024-04-01'],
  ['Q3 2024', '2024-07-01', '2024-10-01'],
  ['Q4 FY2024', '2024-01-01', '2024-04-01'],
])('during %s', async (during, start, end) => {
  const rows = await server.rows(`orders(where: { at: { during: "${during}" } }) { rows { revenue } }`);
  await expectRowsOf(project, rows, `select sum(amount) from orders where at >= '${start}' and at < '${end}'`);
});

test.each([
  [`orders { rows { at(grain: MONTH) revenue(${ago('RETAIL_YEAR')}) } }`, /not a whole MONTH/],
  [`orders { rows { at(grain: RETAIL_PERIOD) revenue(${ago('YEAR')}) } }`, /not a whole RETAIL_PERIOD/],
  [`orders { rows { at(grain: RETAIL_YEAR) revenue(${ago('RETAIL_PERIOD')}) } }`, /not a whole RETAIL_YEAR/],
  ['orders(fill: true) { rows { at(grain: RETAIL_PERIOD) m: at(grain: MONTH) revenue } }', /cut across/],
  [
    `strays { rows { at(grain: RETAIL_YEAR) revenue(${ago('RETAIL_YEAR')}) } }`,
    /periods that its calendar does not have/,
  ],
  [
    `strays(${between('2022-03-01', '2022-06-30')}) { total { revenue(${ago('RETAIL_YEAR')}) } }`,
    /periods that its calendar does not have/,
  ],
  ['orders(where: { at: { during: "last 90 retail years" } }) { rows { revenue } }', /outside the calendar/],
])('%s is refused', async (query, message) => {
  expect(await errorOf(query)).toMatch(message);
});

test('a profile that hides some of a calendar has none of its grains', async () => {
  const as = { profiles: 'recent' };
  for (const grain of ['MAKER_YEAR', 'MOVING_PERIOD'])
    expect(await errorOf(`strays { rows { at(grain: ${grain}) revenue } }`, { as })).toMatch(/does not exist/);
  const { settings } = await server.result('catalog { settings { grains { name label within end } } }', { as });
  expect(settings.grains).toEqual([
    { name: 'RETAIL_WEEK', label: 'Retail week', within: ['RETAIL_PERIOD', 'RETAIL_YEAR'], end: '2026-02-01' },
    { name: 'RETAIL_PERIOD', label: 'Retail period', within: ['RETAIL_YEAR'], end: '2026-02-01' },
    { name: 'RETAIL_YEAR', label: 'Retail year', within: [], end: '2026-02-01' },
  ]);
});

test('a rollup by an own grain serves where it is exact, also for rows outside the calendar', async () => {
  const ask = async (args, fields, rollup, reference) => {
    const { rows, meta } = await server.result(`strays${args} { rows { ${fields} } meta { rollup } }`);
    expect(meta.rollup).toBe(rollup);
    await expectRowsOf(project, rows, reference);
  };
  const joined = 'from strays left join retail on day = at::date';
  const byPeriod = [
    '',
    'at(grain: RETAIL_PERIOD) revenue buyers',
    'by_period',
    `select period_start, sum(amount), count(distinct buyer) ${joined} group by 1 order by 1`,
  ];
  await eventually(() => ask(...byPeriod));
  await project.sql`insert into strays values (-3, '2021-06-06Z', 2, 4000), (-4, '2024-06-06Z', 99, 8000)`;
  await ask(...byPeriod);
  await ask(
    `(${YEARS})`,
    `at(grain: RETAIL_YEAR) revenue(${ago('RETAIL_YEAR')})`,
    'by_period',
    `select min(y.day), (select sum(amount) ${joined} where year = y.year - 1) from retail y where year in (2023, 2024) group by year order by 1`,
  );
  await ask(
    '(where: { at: { gte: "2023-01-29" } })',
    'revenue',
    null,
    "select sum(amount) from strays where at >= '2023-01-29'",
  );
});

test('the next query follows a change to the calendar, and a gap is named', async () => {
  const query = 'orders { rows { at(grain: MOVING_PERIOD) revenue } }';
  const reference = 'select period_start, sum(amount) from orders join moving on day = at::date group by 1 order by 1';
  await expectRowsOf(project, await server.rows(query), reference);
  await project.sql`update moving set period_start = '2023-01-29' where year = 2023 and period = 2`;
  await expectRowsOf(project, await server.rows(query), reference);

  await project.sql`delete from moving where day = '2023-03-03'`;
  const { errors } = await server.graphql(query);
  expect(JSON.stringify(errors)).toMatch(/MOVING_PERIOD cannot be used, because its calendar has a gap.*2023-03-03/);
  expect(await server.rows('orders { rows { at(grain: RETAIL_YEAR) } }')).toHaveLength(4);
  await project.sql`insert into moving (day, period_start) values ('2023-03-03', '2023-01-29')`;
  await expectRowsOf(project, await server.rows(query), reference);
});

describe("a month's budget", () => {
  test.each(['week', 'slot_week'])("is null by a date table's %s", async (field) => {
    const rows = await server.rows(`budgets { rows { ${field} budget } }`);
    expect(new Set(rows.map(({ budget }) => budget))).toEqual(new Set([null]));
    expect(await server.rows(`budgets(where: { ${field}: { lt: 7 } }) { rows { budget } }`)).toEqual([
      { budget: null },
    ]);
  });

  test.each(['month_name', 'slot_month'])('is whole by its %s', async (field) => {
    const rows = await server.rows(`budgets(where: { ${field}: { lt: "2023-03" } }) { rows { ${field} budget } }`);
    expect(rows.map(({ budget }) => budget)).toEqual([100, 100]);
  });
});

test('a date table that is joined by a number is known by its key, and otherwise refused', async () => {
  const query = (view, time) =>
    `${view}(where: { y: { eq: 2024 } }) { rows { ${time}(grain: YEAR) revenue(${ago('YEAR')}) } }`;
  const revenue = (from, to) => `(select sum(amount) from orders where at >= '${from}' and at < '${to}')`;
  await expectRowsOf(
    project,
    await server.rows(query('keyed', 'd')),
    `values ('2024-01-01', ${revenue('2023-02-04', '2024-01-01')}), ('2025-01-01', ${revenue('2024-01-01', '2024-02-02')})`,
  );
  for (const time of ['d', 'at'])
    expect(await errorOf(query('unnamed', time))).toMatch(/does not say that it is a date table/);
});
