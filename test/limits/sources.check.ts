import { beforeAll, expect, test } from '@jest/globals';
import { createPool } from '../../src/db/pool.ts';
import { replicated, withSource } from '../sources/source.ts';
import { afterFile, postgresPrograms, startCluster } from '../support/index.ts';
import { cappedCommands, tenfold, times } from './sweep.ts';

const commands = cappedCommands();
const cluster = postgresPrograms() ? await startCluster({ fsync: 'off' }) : undefined;
const source = createPool(cluster?.url, {});
afterFile(() => source.end({ timeout: 0 }).then(cluster?.remove));

const build = async () =>
  expect(await commands.run('build', replicated('history: true'), { ERP_URL: cluster?.url })).toMatch(/^exit 0/);

withSource.describe('a replicated table', () => {
  beforeAll(async () => {
    await source`create table items (id int primary key)`;
    await build();
  });

  test('keeps applied changes for 7 days', async () => {
    await source`insert into items values (8), (6)`;
    await build();
    await commands.project.run(`update baseview_data.items_changes set _changed_at = now() - id * interval '1 day'`);
    await build();
    expect(await commands.project.rows('select id from baseview_data.items_changes')).toEqual([['6']]);
  });

  tenfold('rows of one transaction', 20_000, async (size) => {
    await source`insert into items select generate_series(${size}::int, ${2 * size - 1}::int)`;
    await build();
    const taken = `select count(*) from baseview_data.items where id >= ${size}`;
    expect(await commands.project.rows(taken)).toEqual([[String(size)]]);
  });
});

withSource.describe('a load', () => {
  async function loads(table: string, source: string, entry: string, rows: number, URLS = cluster?.url) {
    const model = `sources: { shop: { type: postgres, ${source}: URLS } }\ntables: { ${table}: { load: { source: shop, ${entry} } } }`;
    expect(await commands.run('build', model, { URLS })).toMatch(/^exit 0/);
    expect(await commands.project.rows(`select count(*) from baseview_data.${table}`)).toEqual([[String(rows)]]);
  }

  tenfold('shards', 20, (size) => {
    const urls = times(size, (at) => `s${at}=${cluster?.url}`).join(' ');
    return loads(`shards${size}`, 'urls_env', 'sql: select 1 as id', size, urls);
  });

  tenfold('rows of 100 kB', 600, (size) => {
    const query = `select id, rpad('x', 100000, 'x') as note from generate_series(1, ${size}) id`;
    return loads(`notes${size}`, 'url_env', `sql: "${query}"`, size);
  });
});
