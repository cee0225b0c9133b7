import { BaseviewError } from '../query/errors.ts';
import type { Connections } from './database.ts';
import { createPool } from './pool.ts';

const OLDEST_POSTGRES = 15;
export const CONNECT_SECONDS = 10;

export async function connectRemote(url: string, replicaUrls: readonly string[]): Promise<Connections> {
  checkPostgresUrl(url, 'DATABASE_URL');
  for (const replica of replicaUrls) checkPostgresUrl(replica, 'Each of DATABASE_REPLICA_URLS');
  const options = { connect_timeout: CONNECT_SECONDS, ...((await isBehindPooler(url)) && { prepare: false }) };
  const sql = createPool(url, options);
  const reader = createPool(url, options);
  // The primary can answer instead, so a replica is not waited for.
  const replicas = replicaUrls.map((replica) => createPool(replica, { ...options, connect_timeout: 2 }));
  const health = createPool(url, { ...options, max: 1, query_timeout: 2, cancel_timeout: 1, idle_timeout: 60 });
  return {
    sql,
    reader,
    replicas,
    embedded: false,
    isUp: () =>
      health`select`.then(
        () => true,
        () => false,
      ),
    interrupt: async () => {},
    async close() {
      await Promise.all([sql, reader, health, ...replicas].map((pool) => pool.end({ timeout: 5 })));
    },
  };
}

/** The driver takes any text for a host name, so a mistyped URL would put its password in an error. */
export function checkPostgresUrl(url: string, setting: string): void {
  if (/^postgres(ql)?:\/\/([^/?]*@)?[^@]*$/.test(url)) return;
  throw new BaseviewError(
    'UNAVAILABLE',
    `${setting} must look like postgres://user:password@host:5432/database, with any other @, / or ? percent-encoded.`,
  );
}

/**
 * Makes the first connection, and refuses a server that cannot be used. A pooler announces a process id of its own.
 * Behind one, the next transaction may reach a session that has not seen our prepared statements.
 */
async function isBehindPooler(url: string): Promise<boolean> {
  const sql = createPool(url, { max: 1, prepare: false, connect_timeout: CONNECT_SECONDS });
  try {
    const result = await sql<{ pid: number; major: number }[]>`
      select pg_backend_pid() as pid, current_setting('server_version_num')::int / 10000 as major`;
    const major = result[0]?.major ?? 0;
    if (major < OLDEST_POSTGRES) throw new Error(`it is Postgres ${major}, and ${OLDEST_POSTGRES} or later is needed`);
    return result[0]?.pid !== result.state.pid;
  } catch (cause) {
    const { host, port, database } = sql.options;
    const message = `Cannot use database "${database}" at ${host[0]}:${port[0]}: ${reasonOf(cause)}. Check DATABASE_URL.`;
    throw new BaseviewError('UNAVAILABLE', message, { cause });
  } finally {
    await sql.end({ timeout: 0 });
  }
}

const NETWORK_FAILURES: Readonly<Record<string, string>> = {
  ECONNREFUSED: 'nothing is listening there',
  ENOTFOUND: 'the host is unknown',
  CONNECT_TIMEOUT: `it did not answer within ${CONNECT_SECONDS} seconds`,
};

/** Why a connection failed, as a clause. */
export function reasonOf(cause: unknown): string {
  const { code = '', message } = cause as NodeJS.ErrnoException;
  return NETWORK_FAILURES[code] ?? (message || code);
}
