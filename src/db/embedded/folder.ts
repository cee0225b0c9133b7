import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** Only its owner may enter: it holds the data, the signing secret and a socket that asks for no password. */
export async function createFolder(folder: string): Promise<void> {
  const created = await mkdir(folder, { recursive: true, mode: 0o700 });
  if (created) await writeFile(join(folder, '.gitignore'), '*\n');
}
