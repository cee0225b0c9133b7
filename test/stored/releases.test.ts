// What each release stored must open whole in every later one. Add a folder for a new release; never change an old one.
import { readdirSync, readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { FOLDER_FORMAT } from '../../src/db/embedded/folder.ts';
import { openDatabase } from '../../src/db/open.ts';
import {
  afterFile,
  embeddedFolder,
  eventually,
  type Project,
  scratchFolder,
  serve,
  type TestServer,
} from '../support/index.ts';
import { fileOf, order, projectOf, send } from './release.ts';

const RELEASES = readdirSync(new URL('.', import.meta.url)).filter((name) => /^\d/.test(name));

const STATE_COLUMNS = `select table_name, column_name, udt_name, is_nullable from information_schema.columns
  where table_schema = 'baseview' and table_name !~ '_[0-9a-f]{12}$' order by 1, 2`;

describe.each(RELEASES)('the data of release %s', (release) => {
  let project: Project;
  let server: TestServer;
  let freshColumns: unknown;
  const totals = () => server.rows('sales { rows { order_count revenue } }');
  const versions = () =>
    project.rows('select id, status, _operation from baseview_data.orders_history order by id, _valid_from');

  beforeAll(async () => {
    project = await projectOf(release);
    freshColumns = await project.rows(STATE_COLUMNS);
    await project.run('drop schema baseview, baseview_data cascade');
    await project.run(readFileSync(fileOf(release, 'stored.sql'), 'utf8'));
    server = await serve(project);
  });

  test('migrates to the state that a new installation has', async () => {
    expect(await project.rows(STATE_COLUMNS)).toEqual(freshColumns);
  });

  test('answers, with the event that was still pending', async () => {
    expect(await totals()).toEqual([{ order_count: 3, revenue: 73.5 }]);
    expect(await server.rows('sales { rows { order_count } }')).toEqual([{ order_count: 3 }]);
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
    const first = 'select count(*) from baseview_data.customers_snapshots group by _as_of order by _as_of limit 1';
    expect(await project.rows(first)).toEqual([['2']]);
  });

  test('knows old event ids and deleted keys, and no cached answer or derived table misses a new event', async () => {
    await send(server, { ...order(2, 1, 'paid', [999]) }, order(3, 2, 'paid', [999]));
    for (const added of [1, 2]) {
      await send(server, order(4 + added, 5, 'paid', [100]));
      expect(await totals()).toEqual([{ order_count: 3 + added, revenue: 73.5 + 100 * added }]);
      expect(await server.rows('sales { rows { order_count } }')).toEqual([{ order_count: 3 + added }]);
    }
    await eventually(async () =>
      expect(await project.rows('select sum(orders) from baseview_data.spending')).toEqual([['5']]),
    );
  });
});

test('the embedded database has the major version of Postgres that its folder format stands for', async () => {
  const database = await openDatabase({ folder: await embeddedFolder(scratchFolder()) });
  afterFile(database.close);
  const [row] = await database.sql`select current_setting('server_version_num')::int / 10000 as major`;
  expect([FOLDER_FORMAT, row?.major]).toEqual([1, 19]);
});
