import { readFileSync, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, sep } from 'node:path';
import type { ModelFile, Problem } from './model.ts';

const MAX_FILE_MEGABYTES = 10;

function fileProblem(path: string, message: string, hint?: string): Problem {
  return { at: [], location: { file: { path, text: '' } }, message, hint };
}

/** Hidden files and folders are skipped: editors and volume mounts keep second copies in them. */
export function isModelFile(relativePath: string): boolean {
  return /\.ya?ml$/i.test(relativePath) && !relativePath.split(sep).some((part) => part.startsWith('.'));
}

export async function readModelFiles(directory: string): Promise<{ files: ModelFile[]; problems: Problem[] }> {
  const start = 'Run "baseview init" to start a model, or name its folder with --model.';
  let paths: string[];
  try {
    paths = (await readdir(directory, { recursive: true })).filter(isModelFile).sort();
  } catch (error) {
    return { files: [], problems: [fileProblem(directory, `Cannot read the model's folder: ${reason(error)}`, start)] };
  }
  if (paths.length === 0)
    return { files: [], problems: [fileProblem(directory, 'The folder has no .yml files', start)] };
  const read = paths.map((path) => readModelFile(join(directory, path)));
  return { files: read.filter((each) => 'text' in each), problems: read.filter((each) => 'message' in each) };
}

/** Synchronous, since for hundreds of small files that is several times as fast. */
function readModelFile(path: string): ModelFile | Problem {
  try {
    if (statSync(path).size > MAX_FILE_MEGABYTES * 2 ** 20) {
      return fileProblem(path, `A model file may be at most ${MAX_FILE_MEGABYTES} MB`, 'Split it into several files.');
    }
    const text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
    return { path, text: text.replace(/\r\n?/g, '\n') };
  } catch (error) {
    return fileProblem(path, `Cannot read the file: ${reason(error)}`);
  }
}

const REASONS: Record<string, string> = {
  ENOENT: 'it does not exist',
  ENOTDIR: 'it is not a folder',
  EACCES: 'permission denied',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not saved as UTF-8',
};

function reason(error: unknown): string {
  const { code = '', message } = error as NodeJS.ErrnoException;
  return REASONS[code] ?? message;
}
