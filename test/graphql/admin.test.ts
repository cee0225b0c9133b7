import { createProject, eventually, serve } from '../support/index.ts';

const model = `
webhooks:
  app: { provider: token, secret_env: APP_TOKEN, event_id: event }
tables:
  signups: { webhook: app, key: id, columns: { id: bigint, plan: text } }
  plans:
    sql: select distinct plan from signups
    materialize: table
    refresh: manual
    tags: [nightly]
    tests: [{ not_null: plan }]
views: { plans: { base: plans, fields: { plan: plans.plan } } }
`;
const APP_TOKEN = 'a-token-for-the-app-that-is-long-enough';
const project = await createProject({ model, env: { APP_TOKEN } });
const server = await serve(project);
const events = [{ event: 'a', id: 1, plan: 'pro' }, { event: 'b' }];
await server.post('/webhooks/app', JSON.stringify(events), { authorization: `Bearer ${APP_TOKEN}` });

test('an admin starts a build, and then finds its run, lineage and tests', async () => {
  const run = await server.result(
    'mutation { build(select: "tag:nightly") { id trigger status steps { table status } } }',
  );
  expect(run).toMatchObject({ trigger: 'api', status: 'SUCCEEDED', steps: [{ table: 'plans', status: 'SUCCEEDED' }] });
  const admin = await server.result(
    'admin { runs(limit: 1) { id } tables { name origin inputs tags refreshedAt } tests { table status failures } }',
  );
  expect(admin.runs).toEqual([{ id: run.id }]);
  expect(admin.tables.at(-1)).toMatchObject({
    name: 'plans',
    inputs: ['signups'],
    refreshedAt: expect.stringMatching(/^\d{4}-.*Z$/),
  });
  expect(admin.tests).toEqual([{ table: 'plans', status: 'PASSED', failures: 0 }]);
});

test('an admin sees deliveries and set-aside events, and can retry and replay', async () => {
  expect(await server.result('mutation { replay(table: "signups") }')).toBe(true);
  const admin = await server.result(`admin {
    deliveries { eventId } setAside { table delivery { id eventId } } webhooks { name tables { table pending setAside } } }`);
  expect(admin).toMatchObject({
    deliveries: [{ eventId: 'b' }, { eventId: 'a' }],
    setAside: [{ table: 'signups', delivery: { eventId: 'b' } }],
    webhooks: [{ name: 'app', tables: [{ table: 'signups', pending: 0, setAside: 1 }] }],
  });
  expect(
    await server.result(`mutation { retry(table: "signups", deliveries: "${admin.setAside[0].delivery.id}") }`),
  ).toBe(1);
});

test.each([
  'mutation { build(select: "nothing") { id } }',
  'mutation { replay(table: "plans") }',
  'mutation { retry(table: "signups", deliveries: "x") }',
  'admin { deliveries(limit: -1) { id } }',
  'admin { runs(before: "x") { id } }',
  'admin { eventBody(delivery: "x") }',
])('%s is a bad query', async (text) => {
  expect((await server.graphql(text)).errors[0].extensions.code).toBe('BAD_QUERY');
});

test('an admin sees the rows that failed a test, and why an edit was refused', async () => {
  const before = Date.now();
  await server.post('/webhooks/app', '{ "event": "c", "id": 2 }', { authorization: `Bearer ${APP_TOKEN}` });
  await server.result('mutation { build(select: "plans") { id } }');
  expect((await server.result('admin { tests { status heldBack failingRows } }')).tests).toEqual([
    { status: 'FAILED', heldBack: true, failingRows: [expect.objectContaining({ plan: null })] },
  ]);
  const { meta } = await server.result('plans { rows { plan } meta { asOf warnings { code } } }');
  expect(meta.warnings.map(({ code }) => code).sort()).toEqual(['EVENTS_SET_ASIDE', 'REFRESH_FAILED']);
  expect(Date.parse(meta.asOf)).toBeLessThanOrEqual(before);
  const problems = async () =>
    (await server.result('admin { modelProblems { refused { message file line } served { message } } }')).modelProblems;
  expect(await problems()).toEqual({ refused: [], served: [] });
  project.write('semantic/model.yml', model.replace('webhook: app', 'webhook: ap'));
  const refused = [{ message: expect.stringContaining('"ap"'), file: expect.stringContaining('model.yml'), line: 5 }];
  await eventually(async () => expect(await problems()).toEqual({ refused, served: [] }));
});

test('runs are paged and filtered', async () => {
  const ids = async (filter: string) =>
    (await server.result(`admin { runs(${filter}) { id } }`)).runs.map(({ id }) => id);
  const [newest, ...older] = await ids('limit: 500');
  expect(await ids(`before: ${newest}`)).toEqual(older);
  expect(await ids('status: FAILED, table: "plans", automatic: false')).toEqual([newest]);
  expect(await ids('status: FAILED, automatic: true')).toEqual([]);
  expect(await ids('table: "nothing"')).toEqual([]);
});

test('a table no longer counts as failed once the test that it failed is gone', async () => {
  const plans = async () => (await server.result('admin { tables { status messages { level } } }')).tables.at(-1);
  expect((await plans()).status).toBe('FAILED');
  project.write('semantic/model.yml', model.replace('    tests: [{ not_null: plan }]\n', ''));
  await eventually(async () => expect(await plans()).toEqual({ status: 'SKIPPED', messages: [{ level: 'WARNING' }] }));
  await server.result('mutation { build(select: "plans") { id } }');
  expect(await plans()).toEqual({ status: 'SUCCEEDED', messages: [] });
});
