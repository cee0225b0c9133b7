import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { FastifyInstance } from 'fastify';
import { ANONYMOUS_PROFILE } from '../access/caller.ts';
import { createApp } from './app.ts';
import { DRAIN_MS, drainer } from './drain.ts';
import type { Readiness } from './health-routes.ts';
import { createMetrics } from './metrics.ts';
import { filesStamp, followModel } from './model/reload.ts';
import type { ServerOptions } from './options.ts';
import { modelFolderOf, openRuntime, type Runtime } from './runtime.ts';

const READ_ONLY = "This database role cannot write to Baseview's schemas, so webhooks, builds and rollups are off";
/** A table that takes longer goes on being built, but must not keep the rest of the model out of service. */
const FIRST_BUILD_MS = 25_000;

export interface Server {
  readonly url: string;
  readonly sqlPort: number | undefined;
  /** Resolves once missing tables are built, or after 25 seconds of building them. If it rejects, close the server. */
  readonly ready: Promise<void>;
  readonly runtime: Runtime;
  /** Stops listening, lets requests in progress finish, and releases the database. */
  close(): Promise<void>;
}

/** Resolves as soon as it listens, so that webhook deliveries are taken while tables are still being built. */
export async function startServer(options: ServerOptions = {}): Promise<Server> {
  const { host = '127.0.0.1', port = 4000, sqlPort, sqlTls } = options;
  const stamp = await filesStamp(modelFolderOf(options));
  const opened = await openRuntime(options);
  const metrics = createMetrics(opened);
  const runtime = { ...opened, engine: metrics.counted(opened.engine) };
  const readiness: Readiness = { phase: 'starting' };
  const stops: (() => Promise<unknown>)[] = [];
  let closing: Promise<void> | undefined;

  function close(): Promise<void> {
    readiness.phase = 'stopping';
    // A reload may be rebuilding a webhook table. That is not worth waiting for, as the next start takes it up again.
    closing ??= Promise.race([
      Promise.allSettled(stops.map((stop) => stop())),
      sleep(DRAIN_MS, undefined, { ref: false }),
    ]).then(runtime.close);
    return closing;
  }

  async function becomeReady(listening: Promise<unknown>): Promise<void> {
    await readiness.starting;
    readiness.starting = undefined;
    if (closing) return;
    runtime.webhooks.start();
    stops.push(followModel(runtime, stamp));
    stops.push(runtime.database.backend.startUpkeep((err) => runtime.log.warn({ err }, 'Could not tidy the database')));
    await Promise.race([runtime.builder.start(), sleep(FIRST_BUILD_MS, undefined, { ref: false })]);
    await listening;
    if (closing) return;
    runtime.rollups.start();
    runtime.copies.start();
    if (runtime.models.warnings()) runtime.log.warn(runtime.models.warnings());
    readiness.phase = 'serving';
  }

  async function openSqlPort(): Promise<number | undefined> {
    if (sqlPort === undefined) return undefined;
    const [{ startSqlPort }] = await Promise.all([import('../api/pgwire/server.ts'), readiness.starting]);
    const sql = await startSqlPort({ ...runtime, host, port: sqlPort, tls: sqlTls }).catch(explainListening);
    stops.push(sql.close);
    return sql.port;
  }

  try {
    checkCallersCanSignIn(runtime);
    if (!runtime.database.writable) runtime.log.info(READ_ONLY);
    const app = await createApp(runtime, readiness, metrics);
    stops.push(drainer(app));
    await app.listen({ host, port }).catch(explainListening);
    readiness.starting = runtime.prepare();
    const listening = openSqlPort();
    const ready = becomeReady(listening);
    ready.catch(() => {});
    return { url: urlOf(app, host), sqlPort: await listening, ready, runtime, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function checkCallersCanSignIn({ tokens, models }: Runtime): void {
  if (tokens.secret || tokens.jwks || models.current().profiles.has(ANONYMOUS_PROFILE)) return;
  throw new Error(
    'Nobody could sign in. Set BASEVIEW_JWT_SECRET ("openssl rand -base64 32" makes one) or BASEVIEW_JWKS_URL.',
  );
}

function explainListening(error: NodeJS.ErrnoException & { port?: number }): never {
  if (error.code !== 'EADDRINUSE') throw error;
  throw new Error(`Port ${error.port} is in use. Stop the program that has it, or choose another port.`, {
    cause: error,
  });
}

function urlOf(app: FastifyInstance, host: string): string {
  const reachable = host === '0.0.0.0' || host === '::' ? 'localhost' : host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${(app.server.address() as AddressInfo).port}`;
}
