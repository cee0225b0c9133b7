import { type ChildProcess, spawn } from 'node:child_process';
import { mkdir, open } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { BaseviewError } from '../../query/errors.ts';
import { checkFormat, createFolder, pathsIn } from './folder.ts';
import { connectToOwner } from './owner.ts';

/** The same file whether this one runs from src/ or from dist/. */
const HOST = fileURLToPath(new URL('../../../dist/db/embedded/host.js', import.meta.url));
const RETRY_MS = 20;

/** Keeps the folder's database running for as long as the socket is open, and starts it if nobody has. */
export async function takeLease(folder: string): Promise<Socket> {
  const { sockets, log } = pathsIn(folder);
  await checkFormat(folder);
  await createFolder(folder);
  await mkdir(sockets, { recursive: true, mode: 0o700 });
  let host: ChildProcess | undefined;
  for (; ; await sleep(RETRY_MS)) {
    const owner = await connectToOwner(sockets);
    if (owner && (await isGranted(owner))) return owner;
    if (host?.exitCode || host?.signalCode) {
      throw new BaseviewError('UNAVAILABLE', `The embedded database could not start. ${log} says why.`);
    }
    // A host ends without failure if it lost the race to another, which may itself have stopped since.
    if (!owner && (!host || host.exitCode === 0)) host = await startHost(folder);
  }
}

/** An owner that is shutting down hangs up instead. */
function isGranted(owner: Socket): Promise<boolean> {
  owner.write('lease');
  return new Promise((resolve) => owner.once('data', () => resolve(true)).once('close', () => resolve(false)));
}

async function startHost(folder: string): Promise<ChildProcess> {
  const log = await open(pathsIn(folder).log, 'a', 0o600);
  const env = { ...process.env, NODE_OPTIONS: undefined };
  // Detached, so that Ctrl-C in this terminal does not take the database from a command in another.
  const host = spawn(process.execPath, [HOST, folder], { detached: true, stdio: ['ignore', log.fd, log.fd], env });
  host.unref();
  await log.close();
  return host;
}
