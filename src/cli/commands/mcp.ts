import { once } from 'node:events';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import pLimit from 'p-limit';
import { accessFor } from '../../access/access.ts';
import { createEndpoints } from '../../api/graphql/endpoint.ts';
import { openSession } from '../../api/graphql/session.ts';
import { createMcpServer, type McpOptions } from '../../api/mcp/server.ts';
import { visibleGrains } from '../../plan/calendars/own-grains.ts';
import { BaseviewError } from '../../query/errors.ts';
import { createLog } from '../../server/log.ts';
import { filesStamp } from '../../server/model/reload.ts';
import { openReadingRuntime, type ReadingRuntime } from '../../server/runtime.ts';
import type { CommonOptions } from '../program.ts';
import { type CallerOptions, callerOf } from '../query/caller.ts';

/** An agent keeps the command running for days. Like `query`, it opens the model anew, but calls in a burst share that. */
const REUSE_MS = 10_000;

export async function run(options: CommonOptions & CallerOptions): Promise<void> {
  const token = process.env.BASEVIEW_TOKEN;
  if (token && options.as) throw new Error('Give either BASEVIEW_TOKEN or --as, and not both.');
  const log = createLog(process.env);
  const inTurn = pLimit(1);
  let open: { readonly runtime: ReadingRuntime; readonly stamp: string; readonly timer: NodeJS.Timeout } | undefined;

  async function close(): Promise<void> {
    const { runtime, timer } = open ?? {};
    open = undefined;
    clearTimeout(timer);
    await runtime?.close();
  }

  async function currentRuntime(): Promise<ReadingRuntime> {
    const stamp = await filesStamp(options.model);
    if (open?.stamp === stamp) return open.runtime;
    await close();
    const runtime = await openReadingRuntime({ model: options.model, log }).catch((cause: Error) => {
      // The reason can quote the model's files, which are not for every caller.
      log.error(cause.message);
      throw new BaseviewError('UNAVAILABLE', "The model or the database cannot be opened. The command's log says why.");
    });
    open = { runtime, stamp, timer: setTimeout(() => inTurn(close), REUSE_MS) };
    return runtime;
  }

  const callerIn = async ({ verifier, models }: ReadingRuntime) =>
    token ? verifier.verify(token) : callerOf(options, models.current().profiles.keys());
  const withSession: McpOptions['withSession'] = (signal, work) =>
    inTurn(async () => {
      const runtime = await currentRuntime();
      return work(openSession(runtime, { caller: await callerIn(runtime), signal }));
    });

  try {
    // A wrong folder, database or token is reported now, while a person may still be looking.
    const runtime = await currentRuntime();
    const ownGrains = visibleGrains(accessFor(runtime.models.current(), await callerIn(runtime)));
    const endpointFor = createEndpoints();
    const connection = serveStdio(() => createMcpServer({ log, ownGrains, endpointFor, withSession }));
    await once(process.stdin, 'close');
    await connection.close();
  } finally {
    await inTurn(close);
  }
}
