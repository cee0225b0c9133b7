import { cpSync } from 'node:fs';
import { createClient } from 'graphql-sse';
import { createProject, docExamples, serve } from '../support/index.ts';

const PAGE = 'docs/api.md';
const project = await createProject();
cpSync(new URL('../../semantic', import.meta.url), project.modelDir, { recursive: true });
const server = await serve(project);
const authorization = `Bearer ${server.token()}`;

test.each(docExamples(PAGE, 'graphql'))('$heading, line $line, gives data', async ({ code }) => {
  const results = createClient({ url: `${server.url}/graphql`, headers: { authorization } }).iterate({ query: code });
  const { data, errors } = code.startsWith('subscription') ? (await results.next()).value : await server.graphql(code);
  await results.return?.();
  expect(errors).toBeUndefined();
  expect(JSON.stringify(data)).not.toMatch(/"(rows|records|subtotals|values|views)":\[\]/);
});

test('the export gives a file', async () => {
  const response = await server.post('/export', docExamples(PAGE, 'json')[0]?.code, { authorization });
  expect(await response.text()).toMatch(/^country,date,revenue\n.+,\d{4}-\d\d-01,[\d.]+\n/);
});

test('the header shows what a profile sees', async () => {
  const { code } = docExamples(PAGE, 'js').find(({ heading }) => heading === 'For admins') ?? {};
  const headers = new Function(`${code}; return headers;`)();
  const body = JSON.stringify({ query: '{ values(view: "sales", field: "region") }' });
  expect(await (await server.post('/graphql', body, { ...headers, authorization })).json()).toEqual({
    data: { values: ['EMEA'] },
  });
});
