import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { describe, expect, test } from '@jest/globals';
import { createProgram } from '../../src/cli/program.ts';
import {
  createProject,
  docExamples,
  eventually,
  exampleFiles,
  needsProgram,
  onRealServer,
  PROGRAM,
  runCli,
  scratchFolder,
  startCli,
} from '../support/index.ts';

const project = await createProject();
const shell = async (script: string) => {
  const env = { ...process.env, ...project.env };
  return (await promisify(execFile)('sh', ['-ec', script], { cwd: project.folder, env })).stdout;
};

test('the manual names every command and option', () => {
  const manual = readFileSync(new URL('../../docs/cli.md', import.meta.url), 'utf8');
  const names = createProgram().commands.flatMap((command) => [
    command.name(),
    ...command.options.map(({ long }) => long),
  ]);
  expect(names.filter((name) => !new RegExp(`\`${name}[ \`]`).test(manual))).toEqual([]);
});

test.each([
  ['--help', 0],
  ['', 2],
  ['sevre', 2],
  ['serve --port eighty', 2],
  ['serve --sql-tls-cert cert.pem', 2],
])('"baseview %s" exits with %i', async (args, status) => {
  expect((await runCli(args, { cwd: project.folder })).status).toBe(status);
});

test('a broken model stops serve, with its place and no stack trace', async () => {
  project.write('broken/model.yml', 'tables:\n  orders:\n    form: shop.orders\n');
  const { status, stderr } = await project.cli('serve --port 0 --model broken');
  expect(status).toBe(1);
  expect(stderr).toContain('broken/model.yml:3:5');
  expect(stderr).not.toMatch(/^\s+at /m);
});

test('serve listens where BASEVIEW_HOST says', async () => {
  project.write('small/model.yml', 'tables: { days: { calendar: { from: 2025-01-01, to: 2025-01-02 } } }');
  const env = { ...project.env, BASEVIEW_HOST: 'localhost' };
  const server = startCli('serve --port 0 --model small', { cwd: project.folder, env });
  await eventually(() => expect(server.output()).toContain('ready at http://localhost:'));
  server.child.kill('SIGINT');
  await server.finished;
});

test('a command run in the wrong folder says so, and leaves nothing there', async () => {
  const cwd = scratchFolder();
  expect(await runCli('serve', { cwd })).toMatchObject({ status: 1, stderr: expect.stringContaining('baseview init') });
  expect(readdirSync(cwd)).toEqual([]);
});

describe('the example', () => {
  test("runs the manual's commands, and agrees with SQL", async () => {
    const [example] = docExamples('docs/cli.md', 'sh');
    const script = example?.code.replace('baseview init', 'DATABASE_URL= baseview init');
    const printed = await shell(`baseview() { "${process.execPath}" "${PROGRAM}" "$@"; }\n${script}`);
    const expected = await project.rows(`
      select k.name, sum(i.quantity * i.unit_price)
      from baseview_data.order_items i join baseview_data.orders o on o.id = i.order_id
      join baseview_data.customers c on c.id = o.customer_id join baseview_data.countries k on k.id = c.country_id
      where o.status <> 'cancelled' and k.region = 'EMEA' group by 1 order by 1`);
    expect(expected).toHaveLength(4);
    expect(printed.replaceAll('\r', '')).toContain(['country,revenue', ...expected].join('\n'));
  });

  test('has a few thousand rows over two years, up to this week', async () => {
    const facts =
      'count(*) between 1000 and 20000, min(ordered_at) < current_date - 730, max(ordered_at) > current_date - 7';
    expect(await project.rows(`select ${facts} from baseview_data.orders`)).toEqual([['t', 't', 't']]);
  });

  onRealServer.test('is not served from Postgres with no way to verify a token', async () => {
    const { status, stderr } = await project.cli('serve --port 0', { env: { BASEVIEW_JWT_SECRET: undefined } });
    expect([status, stderr]).toEqual([1, expect.stringContaining('Set BASEVIEW_JWT_SECRET')]);
  });
});

needsProgram('curl').test(
  'with nothing set up, serve prints a query that works, and shares its database with a command',
  async () => {
    const { folder } = await createProject({ files: exampleFiles() });
    const server = startCli('serve --port 0', { cwd: folder, env: { BASEVIEW_JWT_SECRET: undefined } });
    const pasted = await eventually(() => (/^ +TOKEN=[\s\S]*'$/m.exec(server.output()) as RegExpExecArray)[0], 50);
    const { rows } = JSON.parse(await shell(pasted)).data.sales;
    const beside = await runCli(['query', '--format', 'json', '{ sales(limit: 5) { rows { country revenue } } }'], {
      cwd: folder,
    });
    expect(rows).toHaveLength(5);
    expect(JSON.parse(beside.stdout).data.sales.rows).toEqual(rows);
    server.child.kill('SIGINT');
    expect((await server.finished).status).toBe(0);
  },
);
