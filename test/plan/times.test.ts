import { boundText, namedRange } from '../../src/query/time-range.ts';
import { timestampFormatter, zoneName } from '../../src/query/time-zone.ts';
import { createProject, serve } from '../support/index.ts';
import { expectRowsOf } from './same-rows.ts';

const project = await createProject({
  sql: `create table pings (id serial primary key, at timestamptz, local timestamp, day date, took interval, size real);
    insert into pings (at, local, day, took, size)
    select t, t, t, interval '90 seconds', 0.1 from generate_series(timestamptz '2024-10-25Z', '2024-10-29Z', '20 minutes') t;
    insert into pings (local) values ('2018-11-04 00:30');
    create index on pings (at);
    create table far (day date); insert into far values ('2024-01-01'), ('9999-12-31');
    create table endless (since timestamptz, until date); insert into endless values ('2024-01-01', '2024-01-01'), ('-infinity', 'infinity');
    create table terms (id int, name text, since date, until date);
    insert into terms values (1, 'old', '2000-01-01', '2024-10-27'), (1, 'new', '2024-10-27', '9000-01-01'), (1, 'next', '9000-01-01', null);
    create table sizes (name text, low real, high real);
    insert into sizes values ('small', 0, 1), ('large', 1, null);
    analyze pings`,
  model: `
tables:
  far: { from: public.far, measures: { n: count(*) } }
  endless: { from: public.endless, measures: { n: count(*) } }
  terms: { from: public.terms, key: id, valid: [since, until] }
  sizes: { from: public.sizes }
  dates: { calendar: { from: 2024-01-01, to: 2024-12-31 } }
  pings:
    from: public.pings
    joins: { terms: { by: "1", as_of: day }, term_now: "1", sizes: { by: size, between: [low, high] }, dates: day }
    measures: { n: count(*), took: avg(took), latest: max(at) }
aliases: { term_now: terms }
views:
  far: { base: far, fields: { day: far.day, n: far.n } }
  endless: { base: endless, fields: { since: endless.since, until: endless.until, n: endless.n } }
  pings:
    base: pings
    fields:
      at: pings.at
      local: pings.local
      day: pings.day
      term: terms.name
      term_now: term_now.name
      size: sizes.name
      same_day: pings.day
      year: dates.year
      date: dates.date
      weekday: dates.day_of_week
      spot: point(pings.id % 2, 1)
      token: md5(pings.id::text)::uuid
      n: pings.n
      took: pings.took
      latest: pings.latest
      n_to_date: { sql: pings.n, to_date: week }
      n_before: { sql: pings.n, ago: 1 day }
`,
});
const server = await serve(project);
const errorOf = async (query) =>
  (await server.graphql(query)).errors?.map(({ message, extensions }) => `${extensions.code}: ${message}`)[0];

describe('named periods', () => {
  const calendar = {
    zone: 'Pacific/Auckland',
    weekStart: 7,
    fiscalYearStart: 4,
    now: Date.parse('2024-02-29T13:00Z'),
    ownGrains: { has: () => false },
  };
  test.each([
    ['today', '2024-03-01', '2024-03-02'],
    ['yesterday', '2024-02-29', '2024-03-01'],
    ['This Month', '2024-03-01', '2024-04-01'],
    ['last week', '2024-02-18', '2024-02-25'],
    ['last 7 days', '2024-02-23', '2024-03-01'],
    ['next 2 quarters', '2024-04-01', '2024-10-01'],
    ['year to date', '2024-01-01', '2024-03-02'],
    ['last fiscal year', '2022-04-01', '2023-04-01'],
    ['2024-Q4', '2024-10-01', '2025-01-01'],
    ['9999-12-31', '9999-12-31', '10000-01-01'],
  ])('%s', (operand, ...bounds) => {
    const { start, end } = namedRange(operand, calendar);
    expect([start, end].map((bound) => boundText(bound, 'date', calendar.zone))).toEqual(bounds);
  });

  test.each(['2024-02-30', '2024-13', '01/02/2024', 'last 0 days', '2024-01-01T25:00', 'now', ''])(
    '"%s" is refused',
    (operand) => {
      expect(() => namedRange(operand, calendar)).toThrow(/is not a (date|time)/);
    },
  );
});

test.each([
  ['UTC', '2024-01-01 01:00:00.25+01', '2024-01-01T00:00:00.25+00:00'],
  ['Europe/Berlin', '2024-10-27 00:30:00+00', '2024-10-27T02:30:00+02:00'],
  ['Europe/Berlin', '2024-10-27 01:30:00+00', '2024-10-27T02:30:00+01:00'],
  ['Asia/Kathmandu', '2024-06-01 23:00:00.000001+00', '2024-06-02T04:45:00.000001+05:45'],
  ['America/Chicago', 'infinity', 'infinity'],
])('in %s, %s is shown as %s', (zone, given, shown) => {
  expect(timestampFormatter(zone)(given)).toBe(shown);
});

test('zone names that Postgres would read in another way are translated or refused', () => {
  expect(zoneName('CET')).toBe('Europe/Brussels');
  expect(() => zoneName('+02:00')).toThrow('is not a time zone');
});

test('a day on which the clocks go back has 25 hours, and windows count them as they pass', async () => {
  const rows =
    await server.rows(`pings(timeZone: "Europe/Berlin", fill: true, where: { at: { during: "2024-10-27" } }) {
    rows { at(grain: HOUR) n three: n(rolling: { count: 3, unit: HOUR }) before: n(ago: { count: 2, unit: HOUR }) } }`);
  expect(rows).toHaveLength(25);
  expect(new Set(rows.map(({ n, three, before }) => `${n} ${three} ${before}`))).toEqual(new Set(['3 9 3']));
  const days =
    await server.rows(`pings(timeZone: "Europe/Berlin", where: { at: { gte: "2024-10-27", lte: "2024-10-28" } }) {
    rows { at(grain: DAY) n n_before } }`);
  expect(days.map(Object.values)).toEqual([
    ['2024-10-27', 75, 72],
    ['2024-10-28', 72, 75],
  ]);
});

test("a timestamp without a zone is not moved, even on a day whose midnight the query's zone skips", async () => {
  const query = 'pings(timeZone: "America/Sao_Paulo", where: { local: { during: "2018-11-04" } }) { rows { n } }';
  expect(await server.rows(query)).toEqual([{ n: 1 }]);
});

test("a query's arguments go on top of a field's own", async () => {
  const rows = await server.rows(`pings(where: { day: { eq: "2024-10-27" } }) { rows {
    a: n_to_date(ago: { count: 1, unit: DAY }, as: CHANGE) b: n_before(as: CHANGE) c: n_before(ago: { count: 2, unit: DAY }) } }`);
  expect(rows).toEqual([{ a: 72, b: 0, c: 0 }]);
});

test("a calendar's columns, and the axis under another name, move with the periods", async () => {
  const rows = async (where) =>
    (await server.rows(`pings(where: ${where}) { rows { weekday day(grain: DAY) n n_before } }`)).map(Object.values);
  expect(await rows('{ weekday: { eq: 6 }, year: { eq: 2024 } }')).toEqual([[6, '2024-10-26', 72, 72]]);
  expect(await rows('{ same_day: { eq: "2024-10-26" } }')).toEqual([[6, '2024-10-26', 72, 72]]);
  expect(
    await server.rows('pings(where: { day: { eq: "2024-10-26" } }) { rows { date(grain: DAY) n_before } }'),
  ).toEqual([{ date: '2024-10-26', n_before: 72 }]);
});

test('a type that Postgres cannot sort is served as text', async () => {
  expect(await server.rows('pings { rows { spot } }')).toEqual([{ spot: '(0,1)' }, { spot: '(1,1)' }]);
});

test('intervals are seconds, in values and in having, and times can be tested in having', async () => {
  const query = 'pings(having: { took: { eq: 90 }, latest: { during: "2024-10-26" } }) { rows { day took } }';
  expect(await server.rows(query)).toEqual([{ day: '2024-10-26', took: 90 }]);
});

test('a date finds the version at the end of its day, and the current version is the one valid now', async () => {
  await expectRowsOf(
    project,
    await server.rows('pings { rows { term term_now n } }'),
    "select case when day < '2024-10-27' then 'old' else 'new' end, 'new', count(*) from pings group by 1 order by 1",
  );
});

test.each([
  ['versions', "insert into terms values (1, 'both', '2024-01-01', '2024-02-01')", 'term'],
  ['ranges', "insert into sizes values ('any', null, null)", 'size'],
])('overlapping %s are refused', async (_, overlap, field) => {
  await server.rows(`pings { rows { ${field} n } }`);
  await project.run(overlap);
  expect(await errorOf(`pings { rows { ${field} n } }`)).toMatch(/^KEY_NOT_UNIQUE/);
});

test.each([
  ['pings { rows { n_before } }', 'needs a time axis'],
  ['pings { rows { at(grain: WEEK) n(ago: { count: 1, unit: YEAR }) } }', 'is not a whole WEEK'],
  ['pings { rows { at(grain: WEEK) m: at(grain: MONTH) n_before } }', 'cut across each other'],
  ['pings { rows { at(grain: DAY) local(grain: DAY) n_before } }', 'could follow at or local'],
  ['pings { rows { at(grain: DAY) raw: at n_before } }', 'must be selected with a grain'],
  ['pings { rows { day(grain: HOUR) } }', 'has no hours'],
  ['pings { rows { day n_to_date(rolling: { count: 2, unit: DAY }) } }', 'two starts'],
  ['pings { rows { day n(rolling: { count: 0, unit: DAY }) } }', '1 or more'],
  ['pings { rows { day n(ago: { count: 5000, unit: YEAR }) } }', 'from 0 to 1000'],
  ['pings { rows { day n(as: SHARE) } }', 'nothing to compare with'],
  ['pings { rows { day latest(ago: { count: 1, unit: DAY }, as: CHANGE) } }', 'is not a number'],
  ['pings(where: { day: { gte: "2024-01-01" } }) { rows { n_to_date } }', 'needs an end'],
  ['pings(where: { day: { in: ["2024-10-26"] } }) { rows { day n_before } }', 'to be one range'],
  ['pings(where: { none: { size: { eq: "small" } } }) { rows { n } }', 'use not'],
  ['pings(where: { size: { like: "a\\\\" } }) { rows { n } }', 'ends with a backslash'],
  ['pings(fill: true, where: { at: { during: "2024" } }) { rows { at(grain: MINUTE) n } }', 'more than 100000 periods'],
  ['pings(where: { day: { lt: "2025-01-01" }, year: { eq: 2024 } }) { rows { n_before } }', 'to be one range'],
  ['pings(where: { token: { eq: "zzz" } }) { rows { n } }', 'token is a UUID'],
  ['far(fill: true) { rows { day n } }', 'more than 100000 periods'],
  ['far { rows { day n(toDate: ALL) } }', 'more than 100000 periods'],
  ['endless(fill: true) { rows { since(grain: DAY) n } }', 'an infinite time'],
  ['endless(fill: true, where: { since: { lt: "2024-02-01" } }) { rows { since(grain: HOUR) n } }', 'an infinite time'],
  ['endless { rows { until(grain: MONTH) n(toDate: YEAR) } }', 'an infinite time'],
  ['pings(orderBy: [{ field: day }]) { rows { n } }', 'not a selected dimension'],
])('%s is refused: %s', async (query, reason) => {
  expect(await errorOf(query)).toMatch(new RegExp(`^BAD_QUERY: .*${reason}`));
});

test('a filter with both ends cuts off infinite times', async () => {
  const rows = await server.rows(
    'endless(fill: true, where: { until: { gte: "2024-01-01", lte: "2024-01-02" } }) { rows { until n } }',
  );
  expect(rows.map(({ n }) => n)).toEqual([1, 0]);
});
