import { randomUUID } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** A temporary file with no name, so that it is gone when it is closed, even by a kill. */
export async function openScratchFile(): Promise<FileHandle> {
  const path = join(tmpdir(), `baseview-${randomUUID()}`);
  const file = await open(path, 'wx+', 0o600);
  await rm(path);
  return file;
}
