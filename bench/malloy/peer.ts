// Malloy's side of the race: the same rows in a DuckDB of the release that Baseview uses, and the SQL that Malloy writes.
import { execFileSync } from 'node:child_process';
import { createWriteStream, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { DuckDBInstance } from '@duckdb/node-api';
import { copyOut } from '../../src/db/send.ts';
import { quoteLiteral } from '../../src/sql/print.ts';
import type { Project } from '../../test/support/project.ts';
import { installPeer } from '../peers.ts';

export const MALLOY_VERSION = '0.0.431';

export type Peer = Awaited<ReturnType<typeof loadPeer>>;

/** Copies every table of a schema to a DuckDB file, where DuckDB compresses them as it does for any user. */
export async function loadPeer(project: Project, schema: string) {
  const instance = await DuckDBInstance.create(join(project.folder, 'peer.duckdb'), {
    autoinstall_known_extensions: 'false',
  });
  const connection = await instance.connect();
  const tables = await project.sql<{ name: string; creation: string }[]>`
    select format('%I.%I', nspname, relname) as name, format('create table %I.%I (%s)', nspname, relname,
      string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' order by attnum)) as creation
    from pg_class c join pg_namespace n on n.oid = relnamespace join pg_attribute on attrelid = c.oid and attnum > 0
    where nspname = ${schema} and relkind = 'r' group by nspname, relname`;
  const creations = [`create schema ${schema}`, ...tables.map(({ creation }) => creation)];
  for (const statement of creations) await connection.run(statement);
  const file = join(project.folder, 'rows.tsv');
  for (const { name } of tables) {
    await pipeline(await copyOut(project.sql, `table ${name}`), createWriteStream(file));
    await connection.run(`copy ${name} from ${quoteLiteral(file)} (delimiter '\t', header false, auto_detect false)`);
  }
  rmSync(file);
  await connection.run(`checkpoint; set search_path = ${schema}`);

  return {
    rows: async (statement: string): Promise<unknown[][]> => (await connection.runAndReadAll(statement)).getRowsJson(),
    sqlOf(model: string, queries: readonly string[]): string[] {
      const home = installPeer('malloy', MALLOY_VERSION, ['@malloydata/malloy', '@malloydata/db-duckdb']);
      const printed = execFileSync(process.execPath, [fileURLToPath(new URL('compile.cjs', import.meta.url))], {
        input: JSON.stringify({ tables: creations, model, queries }),
        env: { NODE_PATH: join(home, 'node_modules') },
      });
      return JSON.parse(String(printed));
    },
    close(): void {
      connection.closeSync();
      instance.closeSync();
    },
  };
}
