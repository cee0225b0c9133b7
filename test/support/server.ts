import { createLog } from '../../src/server/log.ts';
import type { RuntimeOptions, ServerOptions } from '../../src/server/options.ts';
import { openRuntime, type Runtime } from '../../src/server/runtime.ts';
import { startServer } from '../../src/server/server.ts';
import { afterFile } from './cleanup.ts';
import { clientOf } from './client.ts';
import type { Project } from './project.ts';

/** The log is silent unless BASEVIEW_LOG_LEVEL is set. */
function optionsFor(project: Project, env: RuntimeOptions['env']): RuntimeOptions {
  const log = createLog(process.env, { level: 'silent', format: 'text' });
  return { cwd: project.folder, env: { ...process.env, BASEVIEW_SCHEMA: undefined, ...project.env, ...env }, log };
}

/** The product's parts, with no HTTP and nothing running in the background. */
export async function openTestRuntime(project: Project, { env, ...options }: RuntimeOptions = {}): Promise<Runtime> {
  const runtime = await openRuntime({ ...optionsFor(project, env), ...options });
  afterFile(runtime.close);
  await runtime.prepare();
  return runtime;
}

/** A ready server in this process, and a client for it. */
export async function serve(project: Project, { env, ...options }: ServerOptions = {}) {
  const server = await startServer({ ...optionsFor(project, env), port: 0, ...options });
  afterFile(server.close);
  await server.ready;
  return { ...server, ...clientOf(server.url) };
}

export type TestServer = Awaited<ReturnType<typeof serve>>;
