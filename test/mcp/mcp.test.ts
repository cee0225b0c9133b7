import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { fromJsonSchema } from '@modelcontextprotocol/server';
import { EMEA, MODEL, ORDERS, serveShop } from '../graphql/shop.ts';
import { PROGRAM } from '../support/cli.ts';
import { ADMIN_CLAIMS } from '../support/client.ts';
import { afterFile, eventually, serve } from '../support/index.ts';

const MORE = `
parameters: { least: { type: int, default: 0, description: The smallest order. } }
tables:
  days:
    sql: select d::date as day, d::date - (d::date - date '2023-01-01') % 14 as start from generate_series(date '2023-01-01', '2025-12-31', '1 day') d
    key: day
    materialize: table
    grains: { fortnight: start }
views:
  large:
    base: orders
    filter: orders.amount > parameters.least
    fields:
      status: { sql: orders.status, deprecated: Use state. }
      revenue: { sql: orders.revenue, requires: status }
queries:
  by_status: { view: large, description: Paid and open., fields: [status, revenue], order_by: { field: status, direction: desc } }
`;
const { server, project, expected } = await serveShop({ files: { 'semantic/more.yml': MORE } });
const REVISIONS = {
  '2026-07-28': { versionNegotiation: { mode: { pin: '2026-07-28' } } },
  '2025-06-18': { supportedProtocolVersions: ['2025-06-18'] },
};

async function connect(transport, revision = '2026-07-28') {
  const client = new Client({ name: 'test', version: '1' }, REVISIONS[revision]);
  await client.connect(transport);
  afterFile(() => client.close());
  async function call(name: string, input = {}) {
    const { isError, content, structuredContent } = await client.callTool({ name, arguments: input });
    if (isError) throw new Error(content[0].text);
    expect(JSON.parse(content[0].text)).toEqual(structuredContent);
    return structuredContent;
  }
  return { client, call };
}

function overHttp(claims) {
  const headers = { authorization: `Bearer ${server.token(claims)}` };
  return new StreamableHTTPClientTransport(new URL('/mcp', server.url), { requestInit: { headers } });
}

const BY_REGION = { view: 'sales', fields: [{ name: 'region' }, { name: 'revenue' }] };
const emeaRevenue = () => expected(`select region, sum(amount) from ${ORDERS} where region = 'EMEA' group by 1`);

test.each(Object.keys(REVISIONS))('a client of revision %s gets only what its caller may see', async (revision) => {
  const { client, call } = await connect(overHttp(EMEA), revision);
  expect(client.getNegotiatedProtocolVersion()).toBe(revision);
  const { tools } = await client.listTools();
  expect(tools.map(({ name, annotations }) => [name, annotations.readOnlyHint])).toEqual(
    ['list_views', 'describe_view', 'search_values', 'query'].map((name) => [name, true]),
  );
  expect((await call('list_views')).views).toEqual([{ name: 'sales' }]);
  const { measures } = await call('describe_view', { view: 'sales' });
  expect(measures[0]).toEqual({
    name: 'revenue',
    label: 'Sales',
    description: 'Before refunds.',
    type: 'DECIMAL',
    format: 'currency',
  });
  expect(JSON.stringify(measures)).not.toContain('profit');
  expect(await call('search_values', { view: 'sales', field: 'customer' })).toEqual({ values: ['Ada', 'Cy'] });
  expect(await call('query', BY_REGION)).toEqual({
    columns: [
      { name: 'region', type: 'TEXT' },
      { name: 'revenue', type: 'DECIMAL', format: 'currency' },
    ],
    rows: await emeaRevenue(),
    timeZone: 'UTC',
    asOf: expect.stringMatching(/^\d{4}-/),
    warnings: [],
  });
});

describe('the tools', () => {
  let call: Awaited<ReturnType<typeof connect>>['call'];
  let client: Client;
  beforeAll(async () => {
    ({ call, client } = await connect(overHttp(ADMIN_CLAIMS)));
  });

  test('say when a result is cut, and how to go on', async () => {
    const first = await call('query', { view: 'numbers', fields: ['n'] });
    expect([first.rows.length, first.cut]).toEqual([200, expect.stringContaining('offset 200')]);
    const wide = await call('query', { view: 'numbers', fields: ['n', 'fine'], limit: 5000, offset: 200 });
    expect(wide.rows.length).toBeLessThan(5000);
    expect(wide.cut).toContain(`offset ${200 + wide.rows.length}`);
    expect(await call('query', { view: 'numbers', fields: ['n'], offset: 11_999 })).not.toHaveProperty('cut');
    expect(await call('search_values', { view: 'sales', field: 'status', limit: 1 })).toEqual({
      values: ['open'],
      cut: expect.stringContaining('search'),
    });
  });

  test('describe what a query needs, with saved queries that can be asked as they are', async () => {
    const view = await call('describe_view', { view: 'large' });
    expect(view).toMatchObject({
      dimensions: [{ name: 'status', type: 'TEXT', deprecated: 'Use state.' }],
      measures: [{ name: 'revenue', requires: ['status'] }],
      parameters: [{ name: 'least', description: 'The smallest order.', type: 'INTEGER', default: 0 }],
      queries: [{ name: 'by_status', description: 'Paid and open.' }],
    });
    expect((await call('query', { ...view.queries[0].query, with: { least: 200 } })).rows).toEqual(
      await expected('select status, sum(amount) from orders where amount > 200 group by 1 order by 1 desc'),
    );
    const found = await call('describe_view', { view: 'sales', search: 'REFUND' });
    expect([found.dimensions, found.measures.map(({ name }) => name)]).toEqual([undefined, ['revenue']]);
  });

  test("have schemas that accept the model's own grains, and refuse what the API does", async () => {
    const { inputSchema } = (await client.listTools()).tools.find(({ name }) => name === 'query');
    const isValid = async (more) =>
      !(await fromJsonSchema(inputSchema)['~standard'].validate({ ...BY_REGION, ...more })).issues;
    expect(await isValid({ fields: [{ name: 'ordered_at', grain: 'FORTNIGHT' }], with: { least: 1 } })).toBe(true);
    for (const wrong of [{ with: 1 }, { where: { region: 'EU' } }, { fields: [{ name: 'ordered_at', grain: 'EON' }] }])
      expect(await isValid(wrong)).toBe(false);
  });

  test('keep every digit, and nulls', async () => {
    const where = { id: { eq: '9007199254740993' } };
    expect((await call('query', { view: 'samples', fields: ['id', 'flag'], where })).rows).toEqual([
      ['9007199254740993', null],
    ]);
    expect((await call('query', { view: 'samples', fields: ['exact'], where: { id: { eq: 7 } } })).rows).toEqual([
      ['12345678901234567.89'],
    ]);
  });

  test.each([
    ['describe_view', { view: 'sale' }, 'Did you mean "sales"'],
    ['query', { view: 'sale', fields: ['revenue'] }, 'Did you mean "sales"'],
    ['query', { view: 'sales', fields: ['revenu'] }, 'Did you mean.*revenue'],
    ['query', { ...BY_REGION, filter: {} }, 'filter.*where'],
    ['query', { view: 'sales', fields: [{ name: 'ordered_at', grain: 'month' }] }, 'Did you mean.*MONTH'],
    ['query', { ...BY_REGION, where: { region: 'EMEA' } }, 'object of operators'],
    ['query', { ...BY_REGION, where: { id: { eq: 2 ** 60 } } }, 'as a string'],
    ['query', { ...BY_REGION, limit: 0 }, 'at least 1'],
    ['query', { ...BY_REGION, limit: 5001 }, 'at most 5000'],
    ['query', { view: 'sales' }, 'The input "fields"'],
  ])('%s says how to mend %j', async (tool, input, words) => {
    await expect(call(tool, input)).rejects.toThrow(new RegExp(`^BAD_QUERY: .*${words}`));
  });
});

test('a request needs a token, and a page on another site is refused', async () => {
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' });
  expect((await server.post('/mcp', body)).status).toBe(401);
  const headers = { authorization: `Bearer ${server.token()}`, accept: 'application/json, text/event-stream' };
  expect((await server.post('/mcp', body, headers)).status).toBe(200);
  expect((await server.post('/mcp', body, { ...headers, origin: 'https://elsewhere.test' })).status).toBe(403);
  const stranger = { ...headers, authorization: `Bearer ${server.token({ profiles: ['nobody'] })}` };
  expect((await server.post('/mcp', body, stranger)).status).toBe(403);
  expect((await fetch(`${server.url}/.well-known/oauth-protected-resource`)).status).toBe(404);
});

test('with an identity provider, a refusal leads to who issues tokens', async () => {
  const issuer = 'https://id.example.test';
  const env = {
    BASEVIEW_JWKS_URL: `${server.url}/keys`,
    BASEVIEW_JWT_ISSUER: issuer,
    BASEVIEW_JWT_AUDIENCE: 'reports',
  };
  const { url, post, close } = await serve(project, { env });
  const challenge = (await post('/mcp', '{}')).headers.get('www-authenticate');
  const metadata = await fetch(/^Bearer resource_metadata="(.*)"$/.exec(challenge)[1]);
  expect(await metadata.json()).toMatchObject({ resource: `${url}/mcp`, authorization_servers: [issuer] });
  await close();
});

test('the command serves the same over stdio, and follows the model', async () => {
  const env = { ...project.env, PATH: process.env.PATH, BASEVIEW_TOKEN: server.token(EMEA) };
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [PROGRAM, 'mcp'],
    cwd: project.folder,
    env,
  });
  const { call } = await connect(transport, '2025-06-18');
  expect((await call('query', BY_REGION)).rows).toEqual(await emeaRevenue());
  project.write('semantic/model.yml', MODEL.replace('region = any(claims.regions)', 'false'));
  await eventually(async () => expect((await call('query', BY_REGION)).rows).toEqual([]));
});
