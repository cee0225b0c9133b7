import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isModelFile } from '../../model/files.ts';
import type { ModelFile } from '../../model/model.ts';

const PACKAGE_ROOT = fileURLToPath(new URL('../../../', import.meta.url));

export const JSON_SCHEMA_PATH = join(PACKAGE_ROOT, 'dist', 'model.schema.json');

/** Where each template's files are. */
export const TEMPLATES = {
  example: { folder: 'semantic', has: isModelFile },
  github: { folder: 'semantic', has: (path: string) => path === 'github.yml' },
  stripe: { folder: 'templates/stripe', has: isModelFile },
};

export async function templateFiles(template: keyof typeof TEMPLATES): Promise<ModelFile[]> {
  const folder = join(PACKAGE_ROOT, TEMPLATES[template].folder);
  const paths = (await readdir(folder, { recursive: true })).filter(TEMPLATES[template].has).sort();
  return Promise.all(paths.map(async (path) => ({ path, text: await readFile(join(folder, path), 'utf8') })));
}

const SCHEMA_COMMENT = '# yaml-language-server: $schema=';

/** Starts a model. It refuses a folder that already has one, since the two would be merged. */
export async function writeModel(directory: string, files: readonly ModelFile[]): Promise<void> {
  const [present] = existsSync(directory) ? (await readdir(directory, { recursive: true })).filter(isModelFile) : [];
  if (present) {
    throw new Error(
      `${join(directory, present)} already exists, so nothing was written. Name a new folder with --model.`,
    );
  }
  for (const file of files) {
    const path = resolve(directory, file.path);
    const schema = encodeURI(relative(dirname(path), JSON_SCHEMA_PATH).replaceAll(sep, '/'));
    const body = file.text.startsWith(SCHEMA_COMMENT) ? file.text.slice(file.text.indexOf('\n') + 1) : file.text;
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, `${SCHEMA_COMMENT}${schema}\n${body}`, { flag: 'wx' });
  }
}
