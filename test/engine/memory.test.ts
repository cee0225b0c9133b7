import { request } from 'node:http';
import { expect, test } from '@jest/globals';
import pg from 'pg';
import { clientOf, createProject, eventually, startCli, token } from '../support/index.ts';

// A third of this heap is for answers: room for one of 36 MB, and not for two.
const project = await createProject({
  sql: 'create table pages (id int primary key); insert into pages select generate_series(1, 100)',
  model: `
settings: { cache_megabytes: 0 }
tables: { pages: { from: public.pages, dimensions: { body: "repeat('x', 1000000)" } } }
views: { pages: { base: pages, fields: { id: pages.id, body: pages.body } } }`,
  env: { NODE_OPTIONS: '--max-old-space-size=150 --max-semi-space-size=8' },
});
const run = startCli('serve --port 0 --sql-port 0', { cwd: project.folder, env: project.env });
await eventually(() => expect(run.output()).toMatch(/SQL +port \d+/));
const [, url, port] = /ready at (\S+).*?SQL +port (\d+)/s.exec(run.output());
const server = clientOf(url);

const pages = (count) => `{ pages(limit: ${count}) { records { id body } } }`;
async function outcome(count) {
  const { errors, data } = await server.graphql(pages(count));
  return errors?.[0].extensions.code ?? data.pages.records.length;
}

test('an answer that could never fit in memory is refused', async () => {
  expect(await outcome(70)).toBe('RESULT_TOO_LARGE');
});

test('root fields that are too large together are told so, and not to try again', async () => {
  const fields = [20, 21, 22, 23].map((count) => `p${count}: ${pages(count).slice(1, -1)}`);
  const { errors } = await server.graphql(`{ ${fields.join(' ')} }`);
  expect(errors.map(({ extensions }) => extensions.code)).toEqual(['RESULT_TOO_LARGE', 'RESULT_TOO_LARGE']);
});

test('an unread response keeps other large answers out, but not small ones, until its client leaves', async () => {
  const headers = { authorization: `Bearer ${token()}`, 'content-type': 'application/json' };
  const unread = request(`${url}/graphql`, { method: 'POST', headers }).on('error', () => {});
  await new Promise((resolve) => unread.on('response', resolve).end(JSON.stringify({ query: pages(36) })));
  expect([await outcome(30), await outcome(1)]).toEqual(['OVERLOADED', 1]);
  unread.destroy();
  await eventually(async () => expect(await outcome(30)).toBe(30));
});

test('so does an open cursor of the SQL port, until it is closed', async () => {
  const client = new pg.Client({ host: '127.0.0.1', port, user: 'any', password: token() });
  await client.connect();
  const declare = (name) => client.query(`declare ${name} cursor with hold for select id, body from pages limit 30`);
  await declare('first');
  await expect(declare('second')).rejects.toThrow('busy with other large answers');
  await client.query('close first');
  await declare('second');
  await client.end();
  await eventually(async () => expect(await outcome(30)).toBe(30));
});
