// Writes RELEASE/stored.sql and RELEASE/folder.tar.br with the present code, once it is built.
// It needs TEST_DATABASE_URL, pg_dump and GNU tar.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { brotliCompressSync, constants } from 'node:zlib';
import { cleanUp } from '../support/cleanup.ts';
import { scratchFolder } from '../support/database.ts';
import type { Project } from '../support/project.ts';
import { serve } from '../support/server.ts';
import { fileOf, order, projectOf, send } from './release.ts';

const [, , release = ''] = process.argv;

async function filled(project: Project): Promise<Project> {
  // The state keeps the paths of the model's files, from the working folder.
  process.chdir(project.folder);
  project.write('customers.csv', 'id,name\n1,Acme Ltd\n2,Globex\n');
  const server = await serve(project);
  await send(server, order(1, 1, 'open', [10]), order(2, 1, 'paid', [20, 2.5]), order(3, 1, 'open', [30]));
  await send(server, order(1, 2, 'paid', [11]), order(3, 3, 'void', []), { event: 'keyless' });
  project.write('customers.csv', readFileSync(fileOf(release, 'customers.csv')));
  await server.runtime.builder.build();
  await server.runtime.webhooks.stop();
  await send(server, order(4, 4, 'paid', [40]));
  await server.close();
  return project;
}

function dumpOf({ url = '' }: Project): string {
  const dump = execFileSync('pg_dump', ['--inserts', '--no-owner', url], { encoding: 'utf8' });
  // Comments, psql's own commands, and settings that would outlast the script.
  const kept = dump.split('\n').filter((line) => !/^($|--|\\|SET |SELECT pg_catalog\.set_config)/.test(line));
  return `${kept.join('\n')}\n`;
}

async function archiveOf({ sql, database, folder }: Project): Promise<Buffer> {
  // Shutting down then renames the old log file as a spare, which Postgres can do without. It would double the archive.
  await sql`select pg_switch_wal()`;
  const [next] = await sql`select pg_walfile_name(pg_current_wal_insert_lsn() + 16 * 1024 * 1024) as spare`;
  await database.close();
  const options = [
    '--sort=name',
    '--owner=0',
    '--group=0',
    '--numeric-owner',
    '--exclude=sockets',
    `--exclude=${next?.spare}`,
  ];
  const tar = execFileSync('tar', ['-cf', '-', ...options, '.baseview'], { cwd: folder, maxBuffer: 2 ** 28 });
  // The widest window reaches from one of Postgres's three databases to the next, and they are nearly the same.
  return brotliCompressSync(tar, { params: { [constants.BROTLI_PARAM_LGWIN]: constants.BROTLI_MAX_WINDOW_BITS } });
}

try {
  writeFileSync(fileOf(release, 'stored.sql'), dumpOf(await filled(await projectOf(release))));
  const embedded = await filled(await projectOf(release, scratchFolder()));
  writeFileSync(fileOf(release, 'folder.tar.br'), await archiveOf(embedded));
} finally {
  await cleanUp();
}
