// PGlite does nothing to stop two processes from opening one folder, and Node has no file locks. So the owner is
// whoever listens on the socket behind the highest-numbered link. The kernel closes that socket however the owner
// ends, and only one process can make the next link.
import { once } from 'node:events';
import { mkdtemp, readdir, readlink, rm, symlink } from 'node:fs/promises';
import { connect, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** The lowest limit, macOS's, is 103 bytes. */
const LONGEST_SOCKET_PATH = 100;
const NOBODY_LISTENS = new Set(['ENOENT', 'ECONNREFUSED']);

async function claimsIn(folder: string): Promise<number[]> {
  return (await readdir(folder)).filter((name) => /^\d+$/.test(name)).map(Number);
}

async function latestClaim(folder: string): Promise<number> {
  return Math.max(0, ...(await claimsIn(folder)));
}

export async function connectToOwner(folder: string): Promise<Socket | undefined> {
  return connectTo(join(folder, String(await latestClaim(folder))));
}

/** Tries once to make a socket in the folder, on which the caller already listens, the owner's. */
export async function claim(folder: string, socketName: string): Promise<boolean> {
  const previous = await latestClaim(folder);
  const owner = await connectTo(join(folder, String(previous)));
  owner?.destroy();
  if (owner) return false;
  try {
    await symlink(socketName, join(folder, String(previous + 1)));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  }
  // The number may have been free only because a later owner had already cleared it away.
  const claims = await claimsIn(folder);
  if (Math.max(...claims) > previous + 1) return false;
  for (const number of claims.filter((each) => each <= previous)) {
    const link = join(folder, String(number));
    await rm(join(folder, await readlink(link).catch(() => String(number))), { force: true });
    await rm(link, { force: true });
  }
  return true;
}

async function connectTo(path: string): Promise<Socket | undefined> {
  if (Buffer.byteLength(path) > LONGEST_SOCKET_PATH) {
    const shortcut = await mkdtemp(join(tmpdir(), 'bv-'));
    await symlink(path, join(shortcut, 's'));
    return connectDirectly(join(shortcut, 's')).finally(() => rm(shortcut, { recursive: true }));
  }
  return connectDirectly(path);
}

async function connectDirectly(path: string): Promise<Socket | undefined> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return socket.on('error', () => {});
  } catch (error) {
    if (NOBODY_LISTENS.has((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}
