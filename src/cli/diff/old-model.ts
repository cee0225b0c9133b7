// Reads the model that `diff` compares with, from a folder or from git.
import { execFileSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { isAbsolute, join, relative } from 'node:path';
import { isModelFile, readModelFiles } from '../../model/files.ts';
import type { ModelFile } from '../../model/model.ts';

const MAX_OUTPUT_BYTES = 2 ** 28;

/** A folder may be a model's own, or a checkout that has one at `modelFolder`. */
export async function readOldFiles(old: string, modelFolder: string): ReturnType<typeof readModelFiles> {
  if (!statSync(old, { throwIfNoEntry: false })?.isDirectory())
    return { files: filesAt(old, modelFolder), problems: [] };
  const inner = join(old, isAbsolute(modelFolder) ? relative('.', modelFolder) : modelFolder);
  return readModelFiles(inner.startsWith(join(old, '/')) && existsSync(inner) ? inner : old);
}

function filesAt(revision: string, folder: string): ModelFile[] {
  const git = (args: readonly string[], input?: string): Buffer =>
    execFileSync('git', args, { cwd: folder, input, maxBuffer: MAX_OUTPUT_BYTES, stdio: 'pipe' });
  let commit: string;
  try {
    commit = git(['rev-parse', '--verify', '--end-of-options', `${revision}^{commit}`])
      .toString()
      .trim();
  } catch (error) {
    const { stderr, message } = error as { stderr?: Buffer; message: string };
    throw new Error(`"${revision}" is neither a folder nor a git revision (${stderr?.toString().trim() || message}).`);
  }
  const prefix = git(['rev-parse', '--show-prefix']).toString().replace(/\n$/, '');
  const paths = git(['ls-tree', '-r', '-z', '--name-only', commit]).toString().split('\0').filter(isModelFile).sort();
  if (paths.length === 0) throw new Error(`At ${revision}, ${folder} has no model files.`);
  let rest = git(
    ['cat-file', '--batch', '--follow-symlinks'],
    paths.map((path) => `${commit}:${prefix}${path}\n`).join(''),
  );
  // Each file comes as a line of "id blob size", that many bytes, and a line break.
  return paths.map((path) => {
    const start = rest.indexOf('\n') + 1;
    const size = /^\w+ blob (\d+)\n$/.exec(rest.subarray(0, start).toString())?.[1];
    if (!size) throw new Error(`At ${revision}, ${path} is a link to a file that is not in the repository.`);
    const text = new TextDecoder().decode(rest.subarray(start, start + Number(size))).replace(/\r\n?/g, '\n');
    rest = rest.subarray(start + Number(size) + 1);
    return { path: `${revision}:${prefix}${path}`, text };
  });
}
