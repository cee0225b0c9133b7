// What each release stored must open whole in every later one. Add a folder for a new release; never change an old one.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliDecompressSync } from 'node:zlib';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { migrate } from '../../src/db/migrate.ts';
import { schemaNames } from '../../src/db/settings.ts';
import {
  ADMIN_CLAIMS,
  eventually,
  JWT_SECRET,
  type Project,
  scratchFolder,
  serve,
  type TestServer,
  token,
} from '../support/index.ts';
import { fileOf, order, projectOf, send } from './release.ts';

const RELEASES = readdirSync(new URL('.', import.meta.url)).filter((name) => /^\d/.test(name));

const columnsIn = (schema: string) => `select table_name, column_name, udt_name, is_nullable
  from information_schema.columns where table_schema = '${schema}' and table_name !~ '_[0-9a-f]{12}$' order by 1, 2`;

const FIRST_SNAPSHOT = `select _as_of, string_agg(name, ',' order by id) from baseview_data.customers_snapshots
  group by 1 order by 1 limit 1`;

async function fromDump(release: string) {
  const project = await projectOf(release);
  await project.run('drop schema baseview, baseview_data cascade');
  await project.run(readFileSync(fileOf(release, 'stored.sql'), 'utf8'));
  return { project, secret: JWT_SECRET };
}

async function fromFolder(release: string) {
  const cwd = scratchFolder();
  execFileSync('tar', ['-xf', '-'], {
    cwd,
    input: brotliDecompressSync(readFileSync(fileOf(release, 'folder.tar.br'))),
  });
  const secret = readFileSync(join(cwd, '.baseview', 'secret'), 'utf8');
  return { project: await projectOf(release, cwd), secret };
}

const STORED = RELEASES.flatMap((release) => [
  { release, kind: 'dump', open: fromDump },
  { release, kind: 'embedded folder', open: fromFolder },
]);

describe.each(STORED)('the $kind of release $release', ({ release, open }) => {
  let project: Project;
  let secret: string;
  let storedSnapshot: unknown;
  let server: TestServer;
  const sales = (fields: string) => server.rows(`sales { rows { ${fields} } }`, { as: token(ADMIN_CLAIMS, secret) });
  const totals = () => sales('order_count revenue');
  const versions = () =>
    project.rows('select id, status, _operation from baseview_data.orders_history order by id, _valid_from');

  beforeAll(async () => {
    ({ project, secret } = await open(release));
    storedSnapshot = await project.rows(FIRST_SNAPSHOT);
    server = await serve(project);
  });

  test('migrates to the state that a new installation has', async () => {
    await migrate(project.sql, schemaNames('fresh'));
    expect(await project.rows(columnsIn('baseview'))).toEqual(await project.rows(columnsIn('fresh')));
  });

  test('answers a token signed with its secret, with the event that was still pending', async () => {
    expect(await totals()).toEqual([{ order_count: 3, revenue: 73.5 }]);
    expect(await sales('order_count')).toEqual([{ order_count: 3 }]);
    expect(await project.rows('select count(*) from baseview.webhook_set_aside')).toEqual([['1']]);
  });

  test('keeps its history and snapshots through a build and a replay', async () => {
    for (const command of ['build --full-refresh', 'replay orders'])
      expect(await project.cli(command)).toMatchObject({ status: 0 });
    expect(await totals()).toEqual([{ order_count: 3, revenue: 73.5 }]);
    expect((await versions()).map(String)).toEqual([
      ...['1,open,insert', '1,paid,update', '2,paid,insert', '3,open,insert', '3,void,delete', '4,paid,insert'],
    ]);
    const names = await project.rows('select name from baseview_data.customers_history order by _version_id');
    expect(names.flat()).toEqual(['Acme Ltd', 'Globex', 'Acme']);
    expect(storedSnapshot).toEqual([[expect.any(String), 'Acme,Globex']]);
    expect(await project.rows(FIRST_SNAPSHOT)).toEqual(storedSnapshot);
  });

  test('knows old event ids and deleted keys, and no cached answer or derived table misses a new event', async () => {
    await send(server, { ...order(2, 1, 'paid', [999]) }, order(3, 2, 'paid', [999]));
    for (const added of [1, 2]) {
      await send(server, order(4 + added, 5, 'paid', [100]));
      expect(await totals()).toEqual([{ order_count: 3 + added, revenue: 73.5 + 100 * added }]);
      expect(await sales('order_count')).toEqual([{ order_count: 3 + added }]);
    }
    await eventually(async () =>
      expect(await project.rows('select sum(orders) from baseview_data.spending')).toEqual([['5']]),
    );
  });
});
