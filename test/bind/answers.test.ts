import { createProject, serve } from '../support/index.ts';

const project = await createProject({
  sql: `
    create table people (id int primary key, name text, boss_id int, spent interval, paid money);
    insert into people values (1, 'b', null, '1 hour', 3), (2, 'a', 1, '2 hours', 1), (3, 'c', 1, null, null);
    alter table people add "user" text, add "current_role" text default 'clerk';
    alter table people add "deskId" int, add "floorNo" int default 10;
    update people set "user" = 'u' || id, "deskId" = id;
    create table booked as select 2 as "deskId";
    create table teams (person_id int, name text, since date, until date, primary key (person_id, since));
    insert into teams values (1, 'old', '2020-01-01', '2021-01-01'), (1, 'new', '2021-01-01', null);`,
  model: `
tables:
  teams: { from: teams, valid: [since, until] }
  people:
    from: people
    joins: { boss: boss_id, teams: id, totals: id }
    dimensions:
      own_name: name
      place: (select count(*) from people where name <= own_name)
      staff: (select count(*) from people boss where boss.boss_id = people.id)
      peers: (select count(*) from people t0, people t1 where t0.id = t1.id and t0.boss_id = people.boss_id)
      one: 1
      ip: inet '10.0.0.0' + id
      is_booked: deskId in (select deskId from booked)
      room: (select floorNo + deskId from booked)
      fee: paid
      login: upper(USER) || current_role
      boss_login: (select user from people p where p.id = people.boss_id)
      own_login: (select user from teams limit 1)
      word: "'x'"
    measures:
      n: count(*)
      users: count(distinct user)
      paid: sum(paid)
      mean_time: sum(spent) / count(spent)
      top_share: max(paid) / sum(paid)
      share: count(*) / (select count(*) from people)
      names: string_agg(distinct name, ',' order by name desc)
      never: n / count(*) filter (where false)
  totals: { query: { view: looped, fields: [id, n] }, key: id }
aliases: { boss: people }
views:
  v:
    base: people
    fields:
      id: people.id
      place: people.place
      staff: people.staff
      peers: people.peers
      boss_place: boss.place
      one: people.one
      word: people.word
      team: teams.name
      ip: people.ip
      is_booked: people.is_booked
      room: people.room
      login: people.login
      boss_login: people.boss_login
      own_login: people.own_login
      users: people.users
      fee: people.fee
      paid: people.paid
      n: people.n
      mean_time: people.mean_time
      top_share: people.top_share
      share: people.share
      names: people.names
      never: people.never
  looped: { base: people, fields: { id: people.id, n: people.n, stored_n: totals.n } }`,
});
const server = await serve(project);
const values = async (fields) => (await server.rows(`v { rows { ${fields} } }`)).map(Object.values);

test("a subquery's own names never capture the row's", async () => {
  expect(await values('id place staff peers boss_place')).toEqual([
    [1, 2, 2, 0, null],
    [2, 1, 0, 2, 2],
    [3, 3, 0, 2, 2],
  ]);
});

test("a mixed-case name is the subquery's own before it is the row's", async () => {
  expect(await values('id is_booked room')).toEqual([
    [1, false, 12],
    [2, true, 12],
    [3, false, 12],
  ]);
});

test('constants group, and division takes any type that Postgres can divide', async () => {
  expect(await values('one word n mean_time top_share share names never')).toEqual([
    [1, 'x', 3, 5400, 0.75, 1, 'c,b,a', null],
  ]);
});

test('a column named user is not the role of the database', async () => {
  expect(await values('users')).toEqual([[3]]);
  expect(await values('login boss_login own_login')).toEqual([
    ['U1clerk', null, 'u1'],
    ['U2clerk', 'u1', 'u2'],
    ['U3clerk', 'u1', 'u3'],
  ]);
});

test('money is served, filtered and compared as a number', async () => {
  const rows = await server.rows(`v(where: { fee: { gt: 0.5 } }, having: { paid: { lt: 2.5 } }) {
    rows { fee paid share: paid(ignoring: [fee], as: SHARE) } }`);
  expect(rows).toEqual([{ fee: 1, paid: 1, share: 0.25 }]);
});

test('a pattern matches an address as it is shown', async () => {
  const where = '{ or: [{ ip: { endsWith: ".1" } }, { ip: { contains: "32" } }] }';
  expect(await server.rows(`v(where: ${where}) { rows { ip } }`)).toEqual([{ ip: '10.0.0.1' }]);
});

test('versions are keyed by the primary key without its time', async () => {
  expect(await values('team n')).toEqual([
    ['new', 1],
    [null, 2],
  ]);
});

test('a view can serve a table that is built from its other fields', async () => {
  expect(await server.rows('looped { rows { stored_n n } }')).toEqual([{ stored_n: 1, n: 3 }]);
});
