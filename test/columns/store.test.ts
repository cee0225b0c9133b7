import { isOutOfMemory, isOverflow, Store, TABLE } from '../../src/columns/store.ts';
import { afterFile } from '../support/index.ts';

const store = await Store.open(32 * 2 ** 20);
afterFile(() => store.close());

test.each([`select * from read_text('${import.meta.filename}')`, 'install inet', 'set enable_external_access = true'])(
  'DuckDB refuses %s',
  (statement) => expect(store.rows(statement)).rejects.toThrow(/disabled|Cannot (change|enable)/),
);

test('a snapshot does not see later writes', async () => {
  await store.rows(`attach ':memory:' as kept; create table kept.${TABLE} as select 1 as n`);
  const connection = await store.snapshot(['kept']);
  await store.rows(`delete from kept.${TABLE}; insert into kept.${TABLE} values (2)`);
  expect((await connection.runAndReadAll(`from kept.${TABLE}`)).getRows()).toEqual([[1]]);
  connection.closeSync();
});

test('it runs out of memory sooner than write to disk', async () => {
  const error = await store.rows('select count(*) from (select distinct * from range(50000000))').catch((each) => each);
  expect(isOutOfMemory(error)).toBe(true);
});

test('a sum that overflows fails', async () => {
  const error = await store.rows('select sum(1e38::hugeint + range) from range(2)').catch((each) => each);
  expect(isOverflow(error)).toBe(true);
});

test('an endless scan leaves the event loop free, and stops when its signal aborts', async () => {
  const stopping = new AbortController();
  const scanning = store.using((connection) =>
    store.scan(connection, stopping.signal, () => {
      setImmediate(() => stopping.abort(new Error('hung up')));
      return connection.run('select sum(hash(range)) from range(1000000000000000)');
    }),
  );
  await expect(scanning).rejects.toThrow('hung up');
});
