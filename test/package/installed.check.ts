// Not part of `npm test`, because it needs the npm registry: run `npm run test:package`.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, test } from '@jest/globals';
import { afterFile, clientOf, docExamples, eventually, scratchFolder } from '../support/index.ts';

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
const INSTALL = 'npm install --no-audit --no-fund --prefer-offline';
const TOOLS = 'typescript@7 @types/node@20 graphql@16 @graphql-codegen/cli@6 @graphql-codegen/typescript-operations@6';
const TSC = 'npx tsc --noEmit --strict --module nodenext --types node';
const env = { ...process.env, DATABASE_URL: undefined, BASEVIEW_JWT_SECRET: undefined };
const example = (info: string) => docExamples('docs/deployment.md').find((each) => each.info === info)?.code ?? '';

function newProject() {
  const cwd = scratchFolder();
  const write = (path: string, text: string) => writeFileSync(join(cwd, path), text);
  const shell = (script: string) =>
    promisify(execFile)('sh', ['-ec', script], { cwd, env }).then(
      ({ stdout }) => stdout,
      (error) => Promise.reject(new Error(`${error.message}${error.stdout}`)),
    );
  write('package.json', '{ "private": true, "type": "module" }');
  return { cwd, write, shell };
}

async function expectToServe({ cwd, shell }: ReturnType<typeof newProject>) {
  await shell('npx --no baseview init');
  const modelFiles = (root: string) => readdirSync(join(root, 'semantic'), { recursive: true }).sort();
  expect(modelFiles(cwd)).toEqual(modelFiles(CHECKOUT));
  const server = spawn('npx', ['--no', 'baseview', 'serve', '--port', '0'], { cwd, env, detached: true });
  const closed = once(server, 'close');
  const stop = () => (server.stdout.closed ? undefined : process.kill(-Number(server.pid), 'SIGINT') && closed);
  afterFile(stop);
  let output = '';
  for (const stream of [server.stdout, server.stderr]) stream.on('data', (text) => (output += text));
  await eventually(() => expect(output).toContain('curl'), 60);
  const [, url = '', token] = /(\S+)\/#token=(\S+)/.exec(output) ?? [];
  expect(await clientOf(url).rows('sales { rows { region } }', { as: token })).toHaveLength(3);
  const script = /src="\.?(\/assets\/[^"]+)"/.exec(await (await fetch(url)).text())?.[1];
  expect((await fetch(url + script)).headers.get('content-type')).toContain('javascript');
  await stop();
}

describe('installed from a tarball', () => {
  const project = newProject();
  const { cwd, write, shell } = project;

  test('init and serve work, with the studio', async () => {
    await shell(`npm pack --ignore-scripts --silent "${CHECKOUT}"`);
    await shell(`${INSTALL} --engine-strict ./${readdirSync(cwd).find((name) => name.endsWith('.tgz'))}`);
    await expectToServe(project);
  });

  test('the documented program type-checks and runs', async () => {
    await shell(`${INSTALL} ${TOOLS}`);
    write('embed.ts', example('embedding'));
    write('embed.js', example('embedding'));
    await shell(`${TSC} embed.ts`);
    const { rows } = JSON.parse(await shell('node embed.js')).data.sales;
    expect(rows.map(({ country }: { country: string }) => country)).toEqual(['Australia', 'Japan', 'New Zealand']);
  });

  test('GraphQL Code Generator makes types that catch a mistake', async () => {
    mkdirSync(join(cwd, 'src'));
    write('codegen.yml', example('codegen'));
    write('src/sales.graphql', 'query Sales($where: SalesWhere) { sales(where: $where) { rows { country revenue } } }');
    await shell('npx --no baseview schema > schema.graphql && npx --no graphql-codegen');
    const use = (field: string) => `
      import type { SalesQuery, SalesQueryVariables } from './baseview.js';
      export const variables: SalesQueryVariables = { where: { date: { during: '2024' } } };
      export const first = (data: SalesQuery): number | null | undefined => data.sales?.rows[0]?.${field};`;
    write('src/right.ts', use('revenue'));
    write('src/wrong.ts', use('country'));
    await shell(`${TSC} src/right.ts`);
    await expect(shell(`${TSC} src/wrong.ts`)).rejects.toThrow("'string' is not assignable to type 'number'");
  });
});

test('installed from a git URL, it builds itself and serves', async () => {
  const project = newProject();
  const commit = (await project.shell(`git -C "${CHECKOUT}" rev-parse HEAD`)).trim();
  await project.shell(`${INSTALL} "git+${pathToFileURL(CHECKOUT)}#${commit}"`);
  await expectToServe(project);
});
