import { describe, expect, test } from '@jest/globals';
import { ADMIN } from '../../src/access/caller.ts';
import { sql, text } from '../../src/sql/tree.ts';
import { createDatabase, eventually, onRealServer } from '../support/index.ts';
import { caller, cells, openEngine, query } from './support.ts';

const db = await createDatabase(`
  create table kinds (code text, label text);
  insert into kinds values ('a', 'Apples'), ('b', 'Beans');
  create table events (id int primary key, code text, at timestamptz, token uuid, amount numeric);
  insert into events select i, case i % 2 when 0 then 'a' else 'b' end, '2024-01-01 23:30Z', null, i from generate_series(1, 12000) i;
  create table changing (id int primary key, size int);
  insert into changing values (1, 5);
  create function nap(seconds float) returns int language plpgsql as
    'begin while clock_timestamp() < statement_timestamp() + make_interval(secs => seconds) loop end loop; return 1; end';`);

const model = (timeout) => `
settings: { time_zone: Asia/Tokyo, max_rows: 100, query_timeout: ${timeout} }
tables:
  kinds: { from: public.kinds, key: code }
  events:
    from: public.events
    joins: { kinds: code }
    dimensions: { local_day: "at::date", risky: "1 / (id - 7)" }
    measures: { total: sum(amount), slow: max(nap(20)) }
  changing: { from: public.changing }
views:
  events:
    base: events
    fields:
      id: events.id
      code: events.code
      label: kinds.label
      token: events.token
      local_day: events.local_day
      risky: events.risky
      total: events.total
      slow: events.slow
  changing: { base: changing, fields: { size: changing.size } }
profiles:
  own: { views: [events], rows: { events: code = claims.code } }`;

const { engine, ask, rows, lines } = await openEngine(db.database, model('20 seconds'));
const admin = { caller: ADMIN };
const napping = () =>
  db.rows(
    "select 1 from pg_stat_activity where state = 'active' and query ~ 'nap\\(2' and datname = current_database()",
  );

describe('pages', () => {
  const ids = (rest) => ({ ...query('events', ['id'], { where: { id: { lte: 10 } }, ...rest }), countRows: true });

  test.each([
    [{ limit: 3 }, 3, true],
    [{ limit: 10 }, 10, false],
    [{ limit: 0 }, 0, true],
    [{ limit: 5, offset: 8 }, 2, false],
    [{ limit: 5, offset: 50 }, 0, false],
    [{ limit: 5000 }, 10, false],
  ])('%j has %d rows and the whole count', async (page, length, hasMore) => {
    const answer = await ask(ids(page));
    expect([answer.rows.length, answer.hasMore, answer.rowCount]).toEqual([length, hasMore, 10]);
  });

  test('a result past max_rows fails, and one at it does not', async () => {
    await expect(ask(query('events', ['id']))).rejects.toMatchObject({ code: 'RESULT_TOO_LARGE' });
    await expect(ask(query('events', ['id'], { limit: 101 }))).rejects.toMatchObject({ code: 'RESULT_TOO_LARGE' });
    expect(await ask(query('events', ['id'], { limit: 100 }))).toMatchObject({ hasMore: true });
    expect(await rows(query('events', ['id'], { where: { id: { lte: 100 } } }))).toHaveLength(100);
  });
});

test("the model's SQL runs in the model's zone, which does not outlast the query", async () => {
  expect(await rows(query('events', ['local_day']))).toEqual([['2024-01-02']]);
  expect((await db.database.reader`show timezone`)[0].TimeZone).toBe('UTC');
});

describe('failures', () => {
  test("the database's words go only into the detail for admins", async () => {
    const error = await ask(query('events', ['total'], { where: { token: { eq: 'secret-operand' } } })).catch((e) => e);
    expect(error.code).toBe('BAD_QUERY');
    await expect(ask(query('events', ['risky'], { limit: 1 }))).rejects.toMatchObject({
      code: 'BAD_QUERY',
      message: 'The query divides by zero.',
      adminDetail: 'division by zero',
    });
    expect(JSON.stringify(lines)).not.toContain('secret-operand');
  });

  test('a duplicate key fails the query for as long as it is there', async () => {
    const byLabel = query('events', ['label', 'total']);
    const right = await db.rows('select label, sum(amount) from events join kinds using (code) group by 1 order by 1');
    expect(await rows(byLabel)).toEqual(right);
    await db.run("insert into kinds values ('a', 'Again')");
    for (let again = 0; again < 2; again++) {
      await expect(ask(byLabel)).rejects.toMatchObject({
        code: 'KEY_NOT_UNIQUE',
        adminDetail: expect.stringContaining('a'),
      });
    }
    await db.run("delete from kinds where label = 'Again'");
    expect(await rows(byLabel)).toEqual(right);
  });

  test('a column whose type has changed is bound again', async () => {
    expect((await ask(query('changing', ['size']))).columns[0].type.kind).toBe('integer');
    await db.run("alter table changing alter size type text using 'large'");
    const answer = await ask(query('changing', ['size']));
    expect([answer.columns[0].type.kind, cells(answer)]).toEqual(['text', [['large']]]);
  });

  test('a slow query times out, and the next one is answered', async () => {
    const hasty = await openEngine(db.database, model('0.5 seconds'));
    await expect(hasty.ask(query('events', ['slow']))).rejects.toMatchObject({ code: 'TIMEOUT' });
    expect(await rows(query('events', ['total']))).toEqual([['72006000']]);
  });

  onRealServer.test('a caller who leaves stops the SQL', async () => {
    const controller = new AbortController();
    const failure = ask(query('events', ['slow']), { signal: controller.signal }).catch((error) => error);
    await eventually(async () => expect(await napping()).toHaveLength(1));
    controller.abort();
    expect((await failure).message).toBe('The query was cancelled.');
    await eventually(async () => expect(await napping()).toHaveLength(0), 5);
  });
});

onRealServer.test('a query that waits for a truncate and reload sees the new rows, not none', async () => {
  const asked = [];
  await db.sql.begin(async (tx) => {
    await tx.unsafe("truncate kinds; insert into kinds values ('a', 'Apricots'), ('b', 'Beans')");
    asked.push(rows(query('events', ['label'])));
    await eventually(async () =>
      expect(await db.rows("select 1 from pg_locks where not granted and relation = 'kinds'::regclass")).toHaveLength(
        1,
      ),
    );
  });
  expect(await asked[0]).toEqual([['Apricots'], ['Beans']]);
});

test('the audit line says who read what, and holds no value', async () => {
  const ann = caller(['own'], { sub: 'ann', code: 'a' });
  await ask(query('events', ['code', 'total'], { where: { id: { gt: 7777 } } }), { caller: ann, requestId: 'r1' });
  const { time, durationMs, fields, ...line } = lines.at(-1);
  expect(durationMs).toBeGreaterThan(0);
  expect(fields.toSorted()).toEqual(['code', 'id', 'total']);
  expect(line).toEqual({
    level: 30,
    msg: 'query',
    requestId: 'r1',
    caller: 'ann',
    profiles: ['own'],
    view: 'events',
    rows: 1,
    cached: false,
    rollup: null,
  });
});

describe('streams', () => {
  const everything = query('events', ['id', 'local_day']);

  test('give every row, past max_rows, from one snapshot, while other work goes on', async () => {
    const { batches } = await engine.stream(everything, admin);
    const seen = [];
    for await (const batch of batches) {
      if (seen.length === 0) await db.run('insert into events (id, at) values (99999, now())');
      seen.push(...batch);
    }
    await db.run('delete from events where id = 99999');
    expect([seen.length, seen.at(-1)]).toEqual([12000, ['12000', '2024-01-02']]);
  });

  test('give their connection back when left early, or aborted unread', async () => {
    for (let round = 0; round < 12; round++) {
      const controller = new AbortController();
      const { batches } = await engine.stream(everything, { ...admin, signal: controller.signal });
      if (round % 2) controller.abort();
      else for await (const _ of batches) break;
    }
    await eventually(() => expect(db.database.reader.stats.leased).toBe(0));
  });

  test('fail, and do not merely end, when aborted halfway', async () => {
    const controller = new AbortController();
    const { batches } = await engine.stream(everything, { ...admin, signal: controller.signal });
    const read = async () => {
      for await (const _ of batches) controller.abort();
    };
    await expect(read()).rejects.toMatchObject({ code: 'TIMEOUT' });
  });
});

describe('compositions', () => {
  const around = (outer) => ({
    queries: [query('events', ['code', 'total'])],
    compose: ([inner]) => sql`select ${text(outer)} from (${inner}) q order by c0 desc`,
  });

  test("are described and run under the caller's rules", async () => {
    const context = { caller: caller(['own'], { code: 'b' }) };
    const composition = around('upper(c0)::varchar as code, c1 / 2 > 0 as big');
    const answer = await engine.runComposed(composition, context);
    expect(cells(answer)).toEqual([['B', 't']]);
    expect(answer.columns.map(({ alias, type }) => [alias, type.kind])).toEqual([
      ['code', 'text'],
      ['big', 'boolean'],
    ]);
    expect(await engine.describeComposed(composition, context)).toEqual(answer.columns);
  });

  test('are bounded in rows and in bytes', async () => {
    const alone = (statement) => engine.runComposed({ queries: [], compose: () => text(statement) }, admin);
    await expect(alone('select generate_series(1, 101)')).rejects.toMatchObject({ code: 'RESULT_TOO_LARGE' });
    await expect(alone("select repeat('x', n) from generate_series(135000000, 135000000) n")).rejects.toThrow('128 MB');
  });
});

test('a watcher gets the answer, then each different one, until its token ends', async () => {
  const context = { caller: { ...ADMIN, expiresAt: Date.now() + 60_000 } };
  const watched = engine
    .watch([query('events', ['total'], { where: { id: { eq: 1 } } })], context)
    [Symbol.asyncIterator]();
  expect(cells((await watched.next()).value[0])).toEqual([['1']]);
  const next = watched.next();
  await db.run('update events set amount = amount where id = 2');
  await new Promise((resolve) => setTimeout(resolve, 400));
  await db.run('update events set amount = 42 where id = 1');
  expect(cells((await next).value[0])).toEqual([['42']]);
  await watched.return();

  const brief = engine.watch([query('events', ['total'])], { caller: { ...ADMIN, expiresAt: Date.now() - 1 } });
  await expect(brief[Symbol.asyncIterator]().next()).rejects.toMatchObject({ code: 'UNAUTHENTICATED' });
});
