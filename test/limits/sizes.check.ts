// What has no limit must still grow no faster than the job.
import { expect } from '@jest/globals';
import { cappedCommands, tenfold, times } from './sweep.ts';

const commands = cappedCommands({
  sql: 'create table items (id int primary key, parent_id int); insert into items values (1, 1)',
});

const lines = (count: number, line: (index: number) => string) => times(count, line).join('\n');
const succeeds = async (...args: Parameters<typeof commands.run>) =>
  expect(await commands.run(...args)).toMatch(/^exit 0 /);

async function builds(table: string, definition: string, rows: number, env?: Record<string, string>, more = '') {
  await succeeds('build', `${more}\ntables: { ${table}: ${definition} }`, env);
  expect(await commands.project.rows(`select count(*) from baseview_data.${table}`)).toEqual([[String(rows)]]);
}

tenfold('tables, each with a join and a view', 200, (size) =>
  succeeds(
    'query {v1{rows{parent,n}}}',
    `tables:
  t0: { from: public.items }
${lines(size, (at) => `  t${at + 1}: { from: public.items, joins: { t${at >> 2}: parent_id }, measures: { n: count(*) } }`)}
views:
${lines(size, (at) => `  v${at + 1}: { base: t${at + 1}, fields: { n: t${at + 1}.n, parent: t${at >> 2}.id } }`)}`,
  ),
);

tenfold('fields of a view', 500, (size) =>
  succeeds(
    'query {wide{total{m0}}}',
    `tables: { items: { from: public.items, measures: { ${times(size, (at) => `m${at}: sum(id + ${at})`)} } } }
views: { wide: { base: items, fields: { ${times(size, (at) => `m${at}: items.m${at}`)} } } }`,
  ),
);

tenfold('profiles', 200, (size) =>
  succeeds(
    'check',
    `tables: { items: { from: public.items } }
views: { items: { base: items, fields: { id: items.id } } }
profiles:
${lines(size, (at) => `  p${at}: { views: [items], rows: { items: id = ${at} } }`)}`,
  ),
);

tenfold('derived tables', 50, (size) =>
  succeeds(
    'build',
    `tables:
  d${size}_0: { from: public.items }
${lines(size, (at) => `  d${size}_${at + 1}: { sql: select id from d${size}_${at >> 1}, materialize: table }`)}`,
  ),
);

tenfold('webhook tables', 20, (size) =>
  succeeds(
    'build',
    `webhooks: { w: { provider: token, secret_env: HOME } }
tables:
${lines(size, (at) => `  w${size}_${at}: { webhook: w, key: id, columns: { id: bigint } }`)}`,
  ),
);

tenfold('rows of a CSV file', 100_000, (size) => {
  commands.project.write(
    'rows.csv',
    `id,name,amount,day\n${lines(size, (id) => `${id},name ${id},${id}.25,2024-01-15`)}`,
  );
  return builds(`csv${size}`, '{ load: { file: rows.csv }, key: id }', size);
});

tenfold('lines that a program prints', 50_000, (size) => {
  commands.project.write(
    'rows.jsonl',
    lines(size, (id) => `{"id":${id},"name":"name ${id}","tags":["a"]}`),
  );
  return builds(`printed${size}`, '{ load: { command: [cat, rows.jsonl] }, key: id, history: true }', size);
});

tenfold('rows of a Parquet file', 50_000, async (size) => {
  const numbers = `tables: { numbers${size}: { sql: "select id, md5(id::text) from generate_series(1, ${size}) id" } }`;
  await succeeds('build', numbers);
  await succeeds(`export numbers${size} --to rows.parquet`, numbers);
  await builds(`parquet${size}`, '{ load: { file: rows.parquet } }', size);
});

tenfold('files of a pattern', 300, (size) => {
  for (let id = 0; id < size; id++) commands.project.write(`daily/${id}.csv`, `id,name\n${id},a\n`);
  return builds(`files${size}`, '{ load: { file: daily/*.csv }, key: id }', size);
});
