import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { newerFormat } from '../migrate.ts';

/** Goes up when the folder's layout changes, or PGlite moves to another major version of Postgres. */
export const FOLDER_FORMAT = 1;

export function pathsIn(folder: string) {
  return {
    data: join(folder, 'data'),
    format: join(folder, 'format'),
    log: join(folder, 'database.log'),
    secret: join(folder, 'secret'),
    sockets: join(folder, 'sockets'),
  };
}

/** Only its owner may enter: it holds the data, the signing secret and a socket that asks for no password. */
export async function createFolder(folder: string): Promise<void> {
  const created = await mkdir(folder, { recursive: true, mode: 0o700 });
  if (created) await writeFile(join(folder, '.gitignore'), '*\n');
}

export async function checkFormat(folder: string): Promise<void> {
  const { format: path } = pathsIn(folder);
  const format = existsSync(path) ? Number(await readFile(path, 'utf8')) : FOLDER_FORMAT;
  if (format > FOLDER_FORMAT) throw newerFormat(`The folder ${folder}`, format, FOLDER_FORMAT);
}
