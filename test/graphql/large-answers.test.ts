import { createProject, serve } from '../support/index.ts';

const COLUMNS = {
  id: 'n',
  note: String.raw`(array['plain text', 'a "quote"', 'back\slash', E'line\n', 'é€😀', '', E'\x7f', repeat('long é', 90), null])[1 + n % 9]`,
  at: "(array['2024-02-29 10:00:00.5', '0044-03-15 12:00 BC', 'infinity', null]::timestamp[])[1 + n % 4]",
  instant: "timestamptz '2024-03-01 00:00+00' + n * interval '1 day'",
  day: "date '2024-01-01' + n",
  amount: "(array['1.50', 'NaN', '-0.000000000000000000001', null]::numeric[])[1 + n % 4]",
  big: '9007199254740900 + n',
  flag: 'n % 2 = 0',
  code: 'md5(n::text)::uuid',
  extra: `jsonb_build_object('é', n, 'b', 'x "y"')`,
};
const names = Object.keys(COLUMNS);
const project = await createProject({
  sql: `create table things as select ${Object.entries(COLUMNS).map(([name, sql]) => `${sql} as ${name}`)} from generate_series(1, 200) n`,
  model: `tables: { things: { from: public.things } }
views: { things: { base: things, fields: { ${names.map((name) => `${name}: things.${name}`).join(', ')} } } }`,
});
const server = await serve(project);

async function listText(page) {
  const query = `{ things(${page}) { records { ${names.join(' ')} } } }`;
  const response = await server.post('/graphql', JSON.stringify({ query }), {
    authorization: `Bearer ${server.token()}`,
  });
  return /^{"data":{"things":{"records":\[(.*)]}}}$/s.exec(await response.text())[1];
}

test('a long list, which is written as bytes, is the same text as its short pages, and has the stored values', async () => {
  const whole = await listText('limit: 200');
  expect(whole).toBe(`${await listText('limit: 100')},${await listText('limit: 100, offset: 100')}`);
  const stored = await project.sql`select note, to_json(at) #>> '{}' as at from things order by id`;
  expect(JSON.parse(`[${whole}]`).map(({ note, at }) => ({ note, at }))).toEqual([...stored]);
});
