import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createPool } from '../../src/db/pool.ts';
import { afterFile } from './cleanup.ts';
import { freePort, unprivileged } from './cluster.ts';
import { scratchFolder } from './database.ts';
import { eventually } from './eventually.ts';

export const PGBOUNCER = '/usr/sbin/pgbouncer';

/** PgBouncer in transaction mode. Gives the URL that reaches the same database through it. */
export async function startPooler(url: string, size: number): Promise<URL> {
  const [direct, folder, port] = [new URL(url), scratchFolder(), await freePort()];
  const password = direct.password ? `password=${direct.password}` : '';
  chmodSync(folder, 0o777);
  writeFileSync(
    join(folder, 'pgbouncer.ini'),
    `[databases]
* = host=${direct.hostname} port=${direct.port || 5432} user=${direct.username} ${password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
pidfile = pid
auth_type = any
pool_mode = transaction
default_pool_size = ${size}
max_client_conn = 500
server_round_robin = 1
`,
  );
  const pooler = spawn(...unprivileged(PGBOUNCER, ['pgbouncer.ini']), { cwd: folder, stdio: 'ignore' });
  const pooled = Object.assign(new URL(direct), { host: `127.0.0.1:${port}` });
  const sql = createPool(pooled.href, { max: 1, prepare: false });
  await eventually(() => sql`select`).finally(() => sql.end());
  const pid = Number.parseInt(readFileSync(join(folder, 'pid'), 'utf8'), 10);
  afterFile(() => process.kill(pid) && once(pooler, 'close'));
  return pooled;
}
