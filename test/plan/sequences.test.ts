// Joins to the nearest row in time. The naive evaluator covers their meaning under random rules and queries; this covers
// other kinds of key and time, chains, rollups and the errors.
import { bindModel } from '../../src/bind/bind.ts';
import { parseModel } from '../../src/model/load.ts';
import { createProject, serve } from '../support/index.ts';
import { expectRowsOf } from './same-rows.ts';

const SQL = `
create table users (id int primary key, country text);
insert into users select i, (array['DE', 'FR', 'US'])[1 + i % 3] from generate_series(1, 20) i;
create table events (id text primary key, user_id int, name text, at timestamptz, source text, amount int);
insert into events select 'e' || i, nullif(abs(hashint4(i)) % 21, 0), (array['visit', 'visit', 'signup', 'purchase', 'visit'])[1 + i % 5],
  case when i % 41 > 0 then timestamptz '2024-01-01 00:00Z' + abs(hashint4(-i)) % 90 * interval '12 hours' end,
  (array['ad', 'mail', 'search', 'ad'])[1 + i % 4], i from generate_series(1, 1500) i;
create index on events (user_id, at);
create table rates (currency text, day date, rate numeric, primary key (currency, day));
insert into rates select c, date '2024-01-03' + 4 * n, length(c) + n from unnest(array['EUR', 'SEK']) c, generate_series(0, 9) n;
create table calls (id int, user_id int, at timestamp, is_secret boolean);
insert into calls values (1, 7, '2024-01-10', false), (2, 7, '2024-01-20', false), (2, 14, '2024-01-05', true);
create table teams (id int, lead_id int, since timestamptz, until timestamptz);
insert into teams values (7, 1, null, '2024-01-20Z'), (7, 2, '2024-01-20Z', null);
analyze`;

const TABLES = `
parameters:
  window: { type: interval, default: 2 days }
tables:
  users: { from: public.users }
  rates: { from: public.rates }
  calls: { from: public.calls, key: id, measures: { call_count: count(*) } }
  teams:
    from: public.teams
    key: id
    valid: [since, until]
    joins:
      led: { by: lead_id, to: user_id, after: "'2024-01-15'::date", time: at }
  events:
    from: public.events
    joins:
      users: user_id
      teams: { by: user_id, as_of: at }
      signup: { by: [user_id, "'signup'"], to: [user_id, name], after: at, time: at, within: parameters.window }
      touch: { by: [user_id, "'visit'"], to: [user_id, name], before: at, time: at }
      rates: { by: "'EUR'", to: currency, before: at, time: day }
      calls: { by: user_id, after: at, time: at }
    measures:
      event_count: count(*)
      total: sum(amount)
      converted: sum(amount * rates.rate)
      signed_up: count(signup.id)
      bought: count(purchase.id)
aliases:
  led: events
  touch: events
  signup:
    of: events
    joins:
      users: user_id
      purchase: { by: [user_id, "'purchase'"], to: [user_id, name], after: at, time: at, within: 36 hours }
  purchase: events
`;
const MODEL = `${TABLES}
settings: { track_changes: true }
views:
  activity:
    base: events
    time: at
    include: [events.name, events.source, events.at, events.event_count, events.converted, events.signed_up, events.bought]
    fields:
      country: users.country
      touched_by: touch.source
      led_to: led.id
      revenue: purchase.total
      call_count: calls.call_count
rollups:
  daily: { view: activity, dimensions: [source], measures: [signed_up], time: { field: at, grain: day } }
profiles:
  no_mail: { views: [activity], rows: { events: source <> 'mail', calls: not is_secret, teams: true } }
`;
const project = await createProject({ sql: SQL, model: MODEL });
const server = await serve(project);

const nearest = (alias, from, name, range, order, table = 'events') => `left join lateral (
  select * from ${table} x where x.user_id = ${from}.user_id and x.name = '${name}' and x.id <> ${from}.id and x.at ${range}
  order by x.at ${order}, x.id ${order} limit 1) ${alias} on true`;
const funnel = (window = '2 days', table = 'events') => `${table} e
  ${nearest('s', 'e', 'signup', `between e.at and e.at + '${window}'`, 'asc', table)}
  ${nearest('p', 's', 'purchase', "between s.at and s.at + '36 hours'", 'asc', table)}`;

// With a filter, each row looks its neighbour up by index. Without one, the candidates are sorted.
describe.each([
  ['', 'true'],
  ['where: { name: { in: ["visit", "purchase"] } }', "e.name in ('visit', 'purchase')"],
])('with the filter {%s}', (where, condition) => {
  test.each([
    [
      'a funnel of three steps, by a table that a sequence also leads to',
      '',
      'country event_count signed_up bought',
      `select country, count(*), count(s.id), count(p.id) from ${funnel()} left join users u on u.id = e.user_id`,
    ],
    [
      'a window from the caller',
      'with: { window: "12 hours" }',
      'source bought',
      `select e.source, count(p.id) from ${funnel('12 hours')}`,
    ],
    [
      'the last row before, among rows of the same time and of the same table',
      '',
      'touched_by event_count',
      `select t.source, count(*) from events e ${nearest('t', 'e', 'visit', '<= e.at', 'desc')}`,
    ],
    [
      'a key of two columns, and a time compared with a date',
      '',
      'source converted',
      `select source, sum(amount * (select rate from rates where currency = 'EUR' and day <= e.at order by day desc limit 1))
        from events e`,
    ],
    [
      'a sequence from a version',
      '',
      'led_to event_count',
      `select (select id from events where at >= '2024-01-15' and user_id = case when e.user_id is distinct from 7 then null
        when e.at < '2024-01-20' then 1 when e.user_id = 7 then 2 end order by at, id limit 1), count(*) from events e`,
    ],
  ])('%s', async (_, given, fields, reference) => {
    const rows = await server.rows(`activity(limit: 100 ${where} ${given}) { rows { ${fields} } }`);
    await expectRowsOf(project, rows, `${reference} where ${condition} group by 1 order by 1`);
  });

  test('a row that several lead to counts once', async () => {
    await expectRowsOf(
      project,
      await server.rows(`activity(limit: 1 ${where}) { rows { revenue } }`),
      `select sum(amount) from events where id in (select p.id from ${funnel()} where ${condition})`,
    );
  });
});

test('a key that no constraint proves is checked among the rows that the caller may see', async () => {
  const ask = (as) => server.graphql('activity { rows { call_count } }', { as });
  expect((await ask({ profiles: ['no_mail'] })).data.activity.rows).toEqual([{ call_count: 2 }]);
  expect((await ask()).errors[0].extensions.code).toBe('KEY_NOT_UNIQUE');
  await project.run('update calls set id = null where is_secret');
  expect((await ask()).errors[0].extensions.code).toBe('KEY_NOT_UNIQUE');
});

test('a rollup follows a neighbour in another period, and serves neither another window nor a ruled caller', async () => {
  const check = async (given, as, from) => {
    const { rows, meta } = await server.result(
      `activity(limit: 9 ${given}) { rows { source signed_up } meta { rollup } }`,
      { as },
    );
    await expectRowsOf(project, rows, `select e.source, count(s.id) from ${from} group by 1 order by 1`);
    return meta.rollup;
  };
  await project.cli('build');
  expect(await check('', undefined, funnel())).toMatch(/daily/);
  await check('with: { window: "1 hour" }', undefined, funnel('1 hour'));
  await check('', { profiles: ['no_mail'] }, funnel('2 days', "(select * from events where source <> 'mail')"));
  await project.run("delete from events where name = 'signup' and at::date = '2024-01-12'");
  await check('', undefined, funnel());
});

const joined = (join, more = '') => `
parameters: { days: { type: integer, default: 1 }, window: { type: interval } }
tables:
  users: { from: public.users }
  keyless: { from: public.calls }
  events: { from: public.events, joins: { ${join} } }
aliases: { next: events }
${more}`;
const NEXT = 'next: { by: user_id, after: at, time: at }';
const VIEW = 'views: { v: { base: events, fields: { next_id: next.id } } }';

test.each([
  ['next: { by: user_id, after: at }', /needs "time"/],
  ['next: { by: user_id, within: 1 day }', /needs "after" or "before"/],
  ['next: { by: user_id, after: at, before: at, time: at }', /not both/],
  ['next: { by: user_id, after: at, time: at, as_of: at }', /cannot be used with "after"/],
  ['next: { by: user_id, after: amount, time: at }', /"after" must be a date or a time, but its type is integer/],
  ['next: { by: user_id, after: at, time: when_ }', /no field "when_"/],
  ['next: { by: user_id, after: at, time: at, within: 7 }', /"7" is not a length of time/],
  ['next: { by: user_id, after: at, time: at, within: 7 dys }', /"7 dys" is not a length of time/],
  ['next: { by: user_id, after: at, time: at, within: parameters.days }', /"within" must be a length of time/],
  ['next: { by: user_id, to: name, after: at, time: at }', /cannot be compared with next.name/],
  ['keyless: { by: user_id, after: at, time: at }', /"keyless" has no key/],
  [`${NEXT}, users: next.user_id`, /This join cannot read a row that "after" or "before" finds/],
  [
    NEXT,
    /A rule or mask cannot use a row that/,
    `${VIEW}\nprofiles: { p: { views: [v], rows: { events: next.amount > 0 } } }`,
  ],
  [
    NEXT,
    /none of its rules restricts that base/,
    `${VIEW}\nprofiles: { p: { views: [v], rows: { next: amount > 0 } } }`,
  ],
  [
    'next: { by: user_id, after: at, time: at, within: parameters.window }',
    /callers could find "events.at"/,
    `${VIEW}\nprofiles: { p: { views: [v], hide: [events.at] } }`,
  ],
])('the model says what is wrong with { %s }: %s', async (join, message, ...more) => {
  const loaded = parseModel([
    {
      path: 'model.yml',
      text: joined(
        join,
        more.find((each) => typeof each === 'string'),
      ),
    },
  ]);
  const { problems } = await bindModel(loaded.model, project.database);
  expect([...loaded.problems, ...problems].map((each) => each.message)).toEqual([expect.stringMatching(message)]);
});
