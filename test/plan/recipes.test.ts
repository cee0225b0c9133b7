import { createProject, docExamples, eventually, serve } from '../support/index.ts';
import { expectRowsOf } from './same-rows.ts';
import { ITEMS, ORDERS, STORE } from './store.ts';

const PAGE = 'docs/analytics.md';
const files = Object.fromEntries(docExamples(PAGE, 'yaml').map(({ line, code }) => [`semantic/${line}.yml`, code]));
const FORGE_TOKEN = 'a-token-for-the-forge';
const PLANS = `create table store.plans as
  select (date '2023-12-01' + n * interval '1 month')::date as month_start, c as customer_id, 10 * (1 + (n / 2 * c) % 3) as amount
  from generate_series(0, 12) n, generate_series(1, 9) c where (n + c) % 5 > 0;`;
const EVENTS = `create table store.events (id int primary key, user_id int, name text, at timestamptz, source text);
  insert into store.events select i, abs(hashint4(i)) % 90, (array['visit', 'visit', 'signup', 'purchase'])[1 + i % 4],
    timestamptz '2024-02-25Z' + i * interval '1 hour', (array['ad', 'mail', 'search'])[1 + i % 3] from generate_series(1, 1100) i;`;
const PAYMENTS = `create table store.payments as
  select i as id, date '2023-12-20' + 5 * i as paid_on, (array['EUR', 'SEK', 'USD'])[1 + i % 3] as currency, i * 1.5 as amount
  from generate_series(1, 40) i;
  create table store.rates (source text, target text, day date, rate numeric, primary key (source, target, day));
  insert into store.rates select s, t, date '2024-01-01' + 7 * n, (ascii(s) + n) / 100.0
  from unnest(array['EUR', 'SEK', 'USD']) s, unnest(array['EUR', 'USD']) t, generate_series(0, 30) n where s <> t;`;
const project = await createProject({ sql: STORE + PLANS + EVENTS + PAYMENTS, files, env: { FORGE_TOKEN } });
const server = await serve(project);

const revenue = (condition) => `(select coalesce(sum(amount), 0) from ${ITEMS} where ${condition})`;
const INVOICED =
  'left join store.invoice_orders b on b.order_id = o.id left join store.invoices v on v.id = b.invoice_id';

const IN_2024 = 'extract(year from ordered_at) = 2024';
const TOP_PRODUCTS = `select name from ${ITEMS} group by 1 order by sum(amount) desc, 1 limit 3`;

const nextEvent = (name, after) => `left join lateral (select * from store.events where user_id = ${after}.user_id
  and name = '${name}' and at between ${after}.at and ${after}.at + '3 days' order by at limit 1) ${name} on true`;
// The retail years 2023 and 2024 begin on 29 January and 4 February.
const inWeeks = (year, from, to) =>
  revenue(`ordered_at >= date '${year}' + 7 * ${from} and ordered_at < date '${year}' + 7 * ${to}`);

const REFERENCES = {
  'A funnel': `select *, c::numeric / a from (
    select v.source, count(distinct v.user_id) a, count(distinct signup.user_id), count(distinct purchase.user_id) c
    from store.events v ${nextEvent('signup', 'v')} ${nextEvent('purchase', 'signup')}
    where v.name = 'visit' and date_trunc('month', v.at) = '2024-03-01' group by 1) x order by 1`,
  'Currency conversion': `select date_trunc('quarter', paid_on)::date, case when min(paid_on) >= '2024-01-01' then sum(amount *
      case when currency = 'EUR' then 1 else (ascii(currency) + (paid_on - '2024-01-01') / 7) / 100.0 end) end
    from store.payments group by 1 order by 1`,
  'A 4-4-5 year': `select date '2024-02-04' + 7 * a, ${inWeeks('2024-02-04', 'a', 'b')}, ${inWeeks('2023-01-29', 'a', 'b')},
      ${inWeeks('2024-02-04', 0, 'b')}
    from unnest(array[0, 4, 8, 13, 17, 21, 26, 30, 34], array[4, 8, 13, 17, 21, 26, 30, 34, 39]) weeks (a, b)`,
  'Year over year': `select m::date, a, b, (a - b) / b from (
    select m, ${revenue("date_trunc('month', ordered_at) = m")} a,
      ${revenue("date_trunc('month', ordered_at) = m - interval '1 year'")} b
    from generate_series(timestamptz '2024-01-01', '2024-12-01', '1 month') m) x order by 1`,
  'Rolling active users': `select d::date,
      (select count(distinct customer_id) from store.orders where ordered_at::date between d::date - 27 and d::date)
    from generate_series(timestamp '2024-03-01', '2024-03-31', '1 day') d order by 1`,
  'Share of total': `select region, category, sum(amount) / sum(sum(amount)) over (partition by region),
    sum(amount) / sum(sum(amount)) over () from ${ITEMS} group by 1, 2 order by 1, 2`,
  'Top N for each group': `select category, name, r from (
    select category, name, sum(amount) r, row_number() over (partition by category order by sum(amount) desc, name) n
    from ${ITEMS} group by 1, 2) x where n <= 2 order by 1, n`,
  'Top N with the rest': `select coalesce(best, 'Other'), sum(amount), count(distinct customer_id) from ${ITEMS}
    left join (${TOP_PRODUCTS}) t (best) on best = name group by best order by best`,
  'A segment': `select category, sum(amount) from ${ITEMS} where ${IN_2024}
      and coalesce(c.id, 0) in (select coalesce(c.id, 0) from ${ITEMS} where ${IN_2024} group by 1 having sum(amount) > 500)
    group by 1 order by 1`,
  'Ranks and your own formulas': `select * from (
    select category, name, rank() over (partition by category order by sum(amount) desc) n,
      round(sum(amount) / count(distinct customer_id), 2) from ${ITEMS} group by 1, 2) x where n <= 2 order by 1, 2`,
  'The best day and the median customer': `with sold as (
      select date_trunc('quarter', ordered_at)::date q, ordered_at::date d, c.id, amount from ${ITEMS} where ${IN_2024})
    select q, max(r), sum(r) / ((q + interval '3 months')::date - q),
      (select percentile_cont(0.5) within group (order by r) from (select sum(amount) r from sold where q = x.q group by id) y)
    from (select q, sum(amount) r from sold group by q, d) x group by 1 order by 1`,
  'MRR movements': `select m, sum(b), sum(case when b = 0 then a else 0 end), sum(case when b > 0 then greatest(a - b, 0) else 0 end),
      sum(case when a > 0 then least(a - b, 0) else 0 end), sum(case when a = 0 then -b else 0 end), sum(a) from (
      select coalesce(n.month_start, (p.month_start + interval '1 month')::date) m, coalesce(n.amount, 0) a, coalesce(p.amount, 0) b
      from store.plans n full join store.plans p on p.customer_id = n.customer_id and p.month_start + interval '1 month' = n.month_start) x
    where extract(year from m) = 2024 group by 1 order by 1`,
  Records: `select ordered_at::date, name, amount from ${ITEMS}
    where date_trunc('month', ordered_at) = '2024-03-01' and name not in (${TOP_PRODUCTS}) order by 1, 2`,
  'Budget against actual': `select date_trunc('quarter', at)::date, category, sum(a), sum(b), sum(a) / nullif(sum(b), 0) from (
    select ordered_at at, category, amount a, 0 b from ${ITEMS} where extract(year from ordered_at) = 2024
    union all select month_start, category, 0, amount from store.budgets) u group by 1, 2 order by 1, 2`,
  'Cohort retention': `with dated as (
      select o.*, case when c.id is not null then date_trunc('year', min(ordered_at) over (partition by c.id))::date end cohort
      from ${ORDERS})
    select cohort, date_trunc('quarter', ordered_at)::date, count(distinct customer_id), count(distinct customer_id)::numeric /
      (select count(distinct customer_id) from dated w where w.cohort is not distinct from d.cohort)
    from dated d group by 1, 2 order by 1, 2`,
  'Customers by lifetime value': `select * from (
      select case when v >= 1500 then 'high' when v > 0 then 'low' else 'none' end, count(*), sum(v) from (
        select ${revenue('c.id = k.id')} v from store.customers k) x group by 1 order by min(v)) bands
    union all select null, 0, ${revenue('c.id is null')}`,
  'Orders and invoices, many to many': `select s, ${revenue(`o.id in (select o.id from store.orders o ${INVOICED} where status is not distinct from s)`)},
      (select coalesce(sum(total), 0) from store.invoices where status = s and id in (select invoice_id from store.invoice_orders))
    from unnest(array['open', 'paid', null]) s order by 1`,
  'Pull requests by label': "values ('bug', 2), ('ui', 1), (null, 1)",
};

beforeAll(async () => {
  const labelled = [['bug', 'ui'], ['bug', 'bug'], ['bug', 'wontfix'], []];
  const pulls = labelled.map((names, id) => ({ id, labels: names.map((name) => ({ name })) }));
  await server.post('/webhooks/forge', JSON.stringify(pulls), { authorization: `Bearer ${FORGE_TOKEN}` });
  await eventually(() => server.rows('reviews { rows { label } }'));
});

test.each(docExamples(PAGE, 'graphql'))('$heading', async ({ heading, code }) => {
  const { rows, records } = await server.result(code);
  await expectRowsOf(project, rows ?? records, REFERENCES[heading]);
});

test.each([
  ['by day', 'sales(where: { date: { during: "2024-03" } }) { rows { date(grain: DAY) revenue budget } }'],
  ['by week', 'sales(where: { date: { during: "2024-03" } }) { rows { date(grain: WEEK) revenue budget } }'],
  ['by weekday', 'sales { rows { date_part(part: DAY_OF_WEEK) revenue budget } }'],
  [
    'for a range that cuts a month',
    'sales(where: { date: { gte: "2024-03-01", lte: "2024-03-15" } }) { rows { revenue budget } }',
  ],
  ['over rolling days', 'sales { rows { date(grain: MONTH) revenue budget(rolling: { count: 45, unit: DAY }) } }'],
])('a monthly budget is null %s', async (_, query) => {
  const rows = await server.rows(query);
  expect(rows.some((row) => row.revenue > 0)).toBe(true);
  expect(new Set(rows.map((row) => row.budget))).toEqual(new Set([null]));
});

test('not none finds the rows that have each of two children', async () => {
  const has = (label) => `{ not: { none: { label: { eq: "${label}" } } } }`;
  expect(await server.rows(`reviews(where: { and: [${has('bug')}, ${has('ui')}] }) { rows { pull_count } }`)).toEqual([
    { pull_count: 1 },
  ]);
});

test('a monthly budget adds up over whole months', async () => {
  const rows = await server.rows(
    'sales(where: { date: { during: "2024-Q1" } }) { rows { date(grain: MONTH) budget(toDate: YEAR) } }',
  );
  expect(rows.map(({ budget }) => budget)).toEqual([603, 1209, 1818]);
});

test('a measure that is a dimension is not narrowed by the filters', async () => {
  const rows = await server.rows(
    'sales(where: { date: { during: "2024-Q4" } }) { rows { cohort(grain: YEAR) buyers } }',
  );
  expect(rows[0].cohort).toBe('2023-01-01');
});
