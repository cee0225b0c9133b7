import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import fc from 'fast-check';
import { eventually, startCli } from '../support/index.ts';
import { createReplication, longText, replicated, withSource } from './source.ts';

const p = await createReplication();

// The source keeps a history of its own: each key's state at the end of each transaction that changed it.
const SOURCE = `
  create table items (id int primary key, n int, body text);
  create table states (place serial, id int, state text);
  create function note_states() returns void language sql as $$
    insert into states (id, state)
    select id, now.state from (select id, n || ' ' || md5(body) as state from items) now
    full join (select distinct on (id) id, state from states order by id, place desc) last using (id)
    where now.state is distinct from last.state $$;
  insert into items select id, 0, ${longText(0)} from generate_series(1, 4) id;
  select note_states()`;

const id = fc.integer({ min: 1, max: 8 });
const statement = fc.oneof(
  {
    weight: 5,
    arbitrary: fc
      .tuple(id, fc.nat(9))
      .map(
        ([key, n]) =>
          `insert into items values (${key}, ${n}, ${longText(n)}) on conflict (id) do update set body = excluded.body`,
      ),
  },
  { weight: 6, arbitrary: id.map((key) => `update items set n = n + 1 where id % ${key} = 0`) },
  {
    weight: 3,
    arbitrary: fc
      .tuple(id, id)
      .map(([from, to]) => `update items set id = ${to} where id = ${from} and ${to} not in (select id from items)`),
  },
  { weight: 2, arbitrary: id.map((key) => `delete from items where id = ${key}`) },
  { weight: 1, arbitrary: fc.constant('savepoint s; delete from items; rollback to s') },
  { weight: 1, arbitrary: fc.constant('truncate items') },
);
const transaction = fc.record({ statements: fc.array(statement, { minLength: 1, maxLength: 4 }), commits: fc.nat(9) });
const KILLS = 4;

withSource.test(
  'random writes and kills leave the table and its history equal to the source’s',
  async () => {
    await p.run(SOURCE);
    p.write('semantic/model.yml', replicated('history: true'));
    expect(await p.cli('build')).toMatchObject({ status: 0 });
    const transactions = fc.sample(transaction, { seed: 11, numRuns: 2000 });
    let killing = true;
    const writing = (async () => {
      for (const { statements, commits } of transactions) {
        if (!killing) return;
        const connection = await p.pool.reserve();
        await connection.unsafe(
          `begin; ${statements.join(';')}; select note_states(); ${commits ? 'commit' : 'rollback'}`,
        );
        connection.release();
        await sleep(10);
      }
    })();
    const landed = async () => Number((await p.read('select landed from baseview.change_marks'))[0]);
    for (const delay of fc.sample(fc.nat(250), { seed: 11, numRuns: KILLS })) {
      const before = await landed();
      const server = startCli('serve --port 0', { cwd: p.folder, env: p.env });
      await eventually(async () => expect(await landed()).toBeGreaterThan(before), 60);
      await p.run(
        "select pg_terminate_backend(pid) from pg_stat_activity where query ~ '_slot' and query !~ 'pg_terminate_backend'",
      );
      await sleep(delay);
      server.child.kill('SIGKILL');
      await server.finished;
    }
    killing = false;
    await writing;
    expect(await p.cli('build')).toMatchObject({ status: 0, stdout: expect.not.stringContaining('copied again') });

    const rows = (table: string) => `select id, n, md5(body) from ${table} order by id`;
    expect(await p.read(rows('$items'))).toEqual(await p.erp(rows('items')));
    const history = await p.read(`select id, case when _operation <> 'delete' then n || ' ' || md5(body) end
    from $items_history order by id, _valid_from, _version_id`);
    expect(history).toEqual(await p.erp('select id, state from states order by id, place'));
    expect(history.length).toBeGreaterThan(50);
  },
  120_000,
);

withSource.test('a first copy made under writes counts each of them once', async () => {
  await p.run('create table items (id int primary key, n int); insert into items values (1, 0)');
  await p.model(replicated('history: true'));
  let copying = true;
  const writing = (async () => {
    while (copying) await p.run('update items set n = n + 1');
  })();
  await p.build().finally(() => {
    copying = false;
  });
  await writing;
  await p.build();
  const seen = (await p.read('select n from $items_history order by _valid_from, _version_id')).map(Number);
  expect(seen).toEqual(seen.map((_, place) => seen[0] + place));
  expect([String(seen.at(-1))]).toEqual(await p.erp('select n from items'));
  expect(seen[0]).toBeGreaterThan(0);
  expect(seen.length).toBeGreaterThan(1);
});
