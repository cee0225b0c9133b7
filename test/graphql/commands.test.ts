import { buildSchema } from 'graphql';
import { onRealServer } from '../support/index.ts';
import { serveShop } from './shop.ts';

const { project, server } = await serveShop();

test('query prints a table for a profile, from a file with variables', async () => {
  project.write(
    'q.graphql',
    '\uFEFFquery ($s: String) {\r\n sales(where: { status: { eq: $s } }) { rows { customer revenue } rowCount } }',
  );
  const claims = ['--as', 'regional', '--claim', 'regions=EMEA', '--claim', 'regions=APAC'];
  const { stdout, status } = await project.cli(['query', 'q.graphql', '--variables', '{"s":"open"}', ...claims]);
  expect([status, stdout]).toEqual([
    0,
    'customer  revenue\n--------  -------\nAda       1000.00\nCy        1125.00\n\nsales.rowCount: 2\n',
  ]);
});

test('query prints CSV, JSON and SQL', async () => {
  const text = '{ samples(where: { id: { gt: 7 } }) { rows { exact } } }';
  const csv = await project.cli(['query', '-', '--format', 'csv'], { input: text });
  expect(csv.stdout).toBe('exact\n-0.50\n12345678901234567.88\n');
  const json = await project.cli(['query', text, '--format', 'json']);
  expect(json.stdout).toBe('{"data":{"samples":{"rows":[{"exact":-0.50},{"exact":12345678901234567.88}]}}}\n');
  expect((await project.cli(['query', text, '--sql'])).stdout).toMatch(/^select .*samples.*;\n-- \$1 = "7"\n$/s);
});

test('query fails with a code and a place', async () => {
  expect(await project.cli(['query', '{ sales { rows { revenu } } }'])).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringMatching(/^BAD_QUERY: .*Did you mean "revenue".*\(line 1, column 18\)\n$/),
  });
  expect((await project.cli(['query', '{ __typename }', '--claim', 'a=1'])).status).toBe(2);
});

test("schema prints each view's types", async () => {
  const schema = buildSchema((await project.cli('schema')).stdout);
  const names = ['SalesResult', 'SalesRow', 'SalesWhere', 'SalesHaving', 'SalesField', 'Admin'];
  expect(Object.keys(schema.getTypeMap())).toEqual(expect.arrayContaining(names));
});

test('token prints one that the server takes', async () => {
  const { stdout, stderr } = await project.cli(
    'token --profile regional --claim regions=["AMER"] --claim sub=007 --expires-in 5m',
  );
  const { data } = await server.graphql('{ catalog { caller { subject expiresAt } } sales { rows { region } } }', {
    as: stdout.trim(),
  });
  expect(data).toMatchObject({ catalog: { caller: { subject: '007' } }, sales: { rows: [{ region: 'AMER' }] } });
  expect(Date.parse(data.catalog.caller.expiresAt)).toBeLessThanOrEqual(Date.now() + 300_000);
  expect(stderr).toBe('');
  expect(await project.cli('token --profile regional --claim region=AMER')).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^[\w.-]+\n$/),
    stderr: 'warning: profile "regional" needs "regions", without which it grants nothing. Add --claim.\n',
  });
  expect(await project.cli('token --profile reginal')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('regional'),
  });
});

onRealServer.test("init does not offer Baseview's own schemas", async () => {
  expect((await project.cli('init --model other --schema nope')).stderr).toMatch(
    /with --schema: (citus_views, )?public\.\n$/,
  );
});
