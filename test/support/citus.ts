import type { Sql } from 'postgres';
import { createPool } from '../../src/db/pool.ts';

/** Citus puts views in `public`, and would go with them when a test drops that schema. */
const INSTALL = [
  'create extension citus',
  'alter schema public rename to citus_views',
  'create schema public',
  'grant usage on schema public to public',
];

async function runAt(url: URL, statements: string[]): Promise<void> {
  const sql = createPool(url.href, { max: 1 });
  try {
    for (const statement of statements) await sql.unsafe(statement);
  } finally {
    await sql.end();
  }
}

/** If the test server is a Citus coordinator, gives a new database the same nodes. Returns what drops it from the workers. */
export async function followCitus(server: Sql, serverUrl: string, name: string): Promise<() => Promise<void>> {
  const isCitus = (await server`select from pg_extension where extname = 'citus'`).length > 0;
  const nodes = isCitus ? await server`select nodename, nodeport, groupid from pg_dist_node order by groupid` : [];
  const at = (parts: object) => Object.assign(new URL(serverUrl), parts);
  const workers = nodes
    .filter(({ groupid }) => groupid)
    .map((node) => ({ hostname: node.nodename, port: node.nodeport }));
  for (const worker of workers) {
    await runAt(at(worker), [`create database ${name}`]);
    await runAt(at({ ...worker, pathname: name }), INSTALL);
  }
  const joining = nodes.map(
    ({ nodename, nodeport, groupid }) =>
      `select ${groupid ? 'citus_add_node' : 'citus_set_coordinator_host'}('${nodename}', ${nodeport})`,
  );
  if (isCitus) await runAt(at({ pathname: name }), [...INSTALL, ...joining]);
  return async () => {
    for (const worker of workers) await runAt(at(worker), [`drop database ${name} with (force)`]);
  };
}
