import { spawnSync } from 'node:child_process';
import { tsImport } from 'tsx/esm/api';

/** Compiles what the tests run as programs, and picks the database that they use. */
export default async function setUp() {
  spawnSync('node_modules/.bin/tsc', ['--noCheck', '--declaration', 'false'], { stdio: 'inherit' });
  if (process.env.TEST_EMBEDDED) delete process.env.TEST_DATABASE_URL;
  if (process.env.TEST_EMBEDDED || process.env.TEST_DATABASE_URL) return;
  // Jest does not compile TypeScript modules for this file.
  const { postgresPrograms, startCluster } = await tsImport('./cluster.ts', import.meta.url);
  if (!postgresPrograms()) return;
  // Tables with made-up sizes would have Postgres compile statements that read a few rows.
  const cluster = await startCluster({ fsync: 'off', full_page_writes: 'off', jit: 'off', max_connections: '200' });
  process.once('exit', cluster.remove);
  process.env.TEST_DATABASE_URL = cluster.url;
}
