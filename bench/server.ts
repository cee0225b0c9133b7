import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PROGRAM } from '../test/support/cli.ts';
import { clientOf, token } from '../test/support/client.ts';
import type { Project } from '../test/support/project.ts';
import { peakMegabytes } from './measure.ts';

export type BenchServer = Awaited<ReturnType<typeof startServer>>;

interface CopyStatus {
  readonly base: string;
  readonly state: string;
  readonly rows: number;
  readonly bytes: number;
  readonly copyMs: number | null;
}

export async function startServer({ folder, env }: Project, flags: readonly string[]) {
  const log = join(folder, 'server.log');
  const startedAt = performance.now();
  const child = spawn(process.execPath, [PROGRAM, 'serve', '--port', '0', ...flags], {
    cwd: folder,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', openSync(log, 'a')],
  });
  process.once('exit', () => child.kill('SIGKILL'));
  const closed = once(child, 'close');
  const [welcome] = await Promise.race([once(child.stdout as NodeJS.ReadableStream, 'data'), closed]);
  const url = /http:\S+/.exec(String(welcome))?.[0];
  if (!url) throw new Error(`The server did not start:\n${readFileSync(log, 'utf8')}`);
  const send = sender(url);
  const admin = token();

  const client = clientOf(url);

  /** One root field's rows, and which engine did the scan. */
  async function answer(field: string, as = admin): Promise<{ rows: object[]; engine: string }> {
    const { rows, meta } = await client.result(field.replace(/}\s*$/, 'meta { engine } }'), { as });
    return { rows, engine: meta.engine };
  }

  const copies = async (): Promise<CopyStatus[]> =>
    (await client.result('admin { columnCopies { base state rows bytes copyMs } }')).columnCopies;
  const isCopying = async (): Promise<boolean> => (await copies()).some(({ state }) => state === 'COPYING');

  /** Asks each of these root fields in turn, and waits for the column copies that it starts. */
  async function awaitCopies(asked: readonly { readonly field: string; readonly as?: string }[]): Promise<void> {
    for (const { field, as } of asked) {
      await answer(field, as);
      while (await isCopying()) await sleep(100);
    }
  }

  return {
    ...client,
    answer,
    copies,
    awaitCopies,
    send,
    pid: child.pid as number,
    startMs: performance.now() - startedAt,
    peakMegabytes: () => peakMegabytes(child.pid as number),
    /** For timing: gives the reply's bytes unparsed, and throws if it has errors. */
    async ask(query: string, variables?: object, as = admin): Promise<Buffer> {
      const reply = await send('/graphql', JSON.stringify({ query, variables }), { authorization: `Bearer ${as}` });
      if (reply.includes('"errors":[')) throw new Error(reply.toString('utf8', 0, 1000));
      return reply;
    },
    async stop(): Promise<void> {
      child.kill();
      await closed;
    },
  };
}

/** Posts over kept-alive connections. `fetch` would take more of the machine than the server does. */
export function sender(url: string) {
  const agent = new Agent({ keepAlive: true });
  const { hostname, port } = new URL(url);
  return (path: string, body: string | Buffer, headers: Record<string, string> = {}): Promise<Buffer> =>
    new Promise((resolve, reject) => {
      const options = {
        hostname,
        port,
        path,
        agent,
        method: 'POST',
        headers: { 'content-type': 'application/json', ...headers },
      };
      const sent = request(options, (response) => {
        const chunks: Buffer[] = [];
        response.on('data', (chunk) => chunks.push(chunk)).on('error', reject);
        response.on('end', () => {
          const reply = Buffer.concat(chunks);
          if (Number(response.statusCode) < 300) resolve(reply);
          else reject(new Error(`${response.statusCode}: ${reply.toString('utf8', 0, 1000)}`));
        });
      });
      sent.on('error', reject).end(body);
    });
}
