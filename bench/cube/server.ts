import { fork } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { join } from 'node:path';
import { JWT_SECRET, token } from '../../test/support/client.ts';
import type { Project } from '../../test/support/project.ts';
import { peakMegabytes } from '../measure.ts';
import { installPeer } from '../peers.ts';
import { sender } from '../server.ts';

/** The last release that answers queries from its npm packages alone, and the current one, which can only write SQL. */
export const SERVING_VERSION = '0.35.81';
export const PLANNING_VERSION = '1.7.43';

export type CubeServer = Awaited<ReturnType<typeof startCube>>;

/** Serves the model in the project's `cube/` folder, with Cube's default caching. */
export async function startCube({ folder, url }: Project, version: string) {
  const database = new URL(url as string);
  const home = installPeer('cube', version, ['@cubejs-backend/server', '@cubejs-backend/postgres-driver']);
  const log = openSync(join(folder, 'cube.log'), 'a');
  const startedAt = performance.now();
  const child = fork(new URL('serve.cjs', import.meta.url), {
    cwd: folder,
    execArgv: [],
    stdio: ['ignore', log, log, 'ipc'],
    env: {
      CUBE_HOME: home,
      NODE_PATH: join(home, 'node_modules'),
      NODE_ENV: 'production',
      CUBEJS_TELEMETRY: 'false',
      CUBEJS_DB_TYPE: 'postgres',
      CUBEJS_DB_HOST: database.hostname,
      CUBEJS_DB_PORT: database.port,
      CUBEJS_DB_NAME: database.pathname.slice(1),
      CUBEJS_DB_USER: database.username,
      CUBEJS_API_SECRET: JWT_SECRET,
      CUBEJS_CACHE_AND_QUEUE_DRIVER: 'memory',
      CUBEJS_TESSERACT_SQL_PLANNER: 'false',
      CUBEJS_PRE_AGGREGATIONS_BUILDER: 'true',
      CUBEJS_SCHEMA_PATH: 'cube',
    },
  });
  process.once('exit', () => child.kill('SIGKILL'));
  const closed = once(child, 'close');
  const [port] = await Promise.race([once(child, 'message'), closed.then(() => [])]);
  if (!port) throw new Error(`Cube ${version} did not start: see ${join(folder, 'cube.log')}`);
  const send = sender(`http://127.0.0.1:${port}`);
  const headers = { authorization: token({}) };

  return {
    startMs: performance.now() - startedAt,
    peakMegabytes: () => peakMegabytes(child.pid as number),
    async ask(query: string, variables?: object): Promise<Buffer> {
      const reply = await send('/cubejs-api/graphql', JSON.stringify({ query, variables }), headers).catch(
        // Cube's way of saying that the query is still queued.
        (error: Error) =>
          error.message.includes('Continue wait') ? this.ask(query, variables) : Promise.reject(error),
      );
      if (reply.includes('"errors":[')) throw new Error(reply.toString('utf8', 0, 1000));
      return reply;
    },
    /** The SQL and values that Cube writes for a query in its REST form. */
    async sqlOf(query: object): Promise<[string, string[]]> {
      return JSON.parse(String(await send('/cubejs-api/v1/sql', JSON.stringify({ query }), headers))).sql.sql;
    },
    async stop(): Promise<void> {
      child.kill('SIGKILL');
      await closed;
    },
  };
}
