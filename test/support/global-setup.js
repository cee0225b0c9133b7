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
  const cluster = await startCluster({ fsync: 'off', max_connections: '200' });
  process.once('exit', cluster.remove);
  process.env.TEST_DATABASE_URL = cluster.url;
}
