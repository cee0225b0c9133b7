import { readdirSync, readFileSync } from 'node:fs';

const EXAMPLE = new URL('../../semantic/', import.meta.url);

/** The example model, as `files` for a project. */
export function exampleFiles(): Record<string, string> {
  const paths = readdirSync(EXAMPLE, { recursive: true, encoding: 'utf8' }).filter((path) => path.endsWith('.yml'));
  return Object.fromEntries(paths.map((path) => [`semantic/${path}`, readFileSync(new URL(path, EXAMPLE), 'utf8')]));
}
