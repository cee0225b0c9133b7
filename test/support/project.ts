import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type CliOptions, type CliResult, runCli } from './cli.ts';
import { JWT_SECRET } from './client.ts';
import { createDatabase, type TestDatabase } from './database.ts';

export interface ProjectOptions {
  /** Statements that set the database up. */
  readonly sql?: string;
  /** The text of semantic/model.yml. */
  readonly model?: string;
  /** Other files, by their path in the working folder. */
  readonly files?: Record<string, string | Uint8Array>;
  readonly env?: Record<string, string | undefined>;
  /** A working folder whose embedded database is used, whichever kind the other tests use. */
  readonly embeddedIn?: string;
}

export interface Project extends TestDatabase {
  readonly modelDir: string;
  /** What points a command or a server at this project's database. */
  readonly env: Record<string, string | undefined>;
  write(path: string, content: string | Uint8Array): void;
  cli(args: string | string[], options?: CliOptions): Promise<CliResult>;
}

/** A working folder with a model and a database of its own. */
export async function createProject(options: ProjectOptions = {}): Promise<Project> {
  const { sql, model, files = {}, env: extra, embeddedIn } = options;
  const database = await createDatabase(sql, embeddedIn);
  const { folder, url } = database;
  const env = { DATABASE_URL: url, BASEVIEW_JWT_SECRET: JWT_SECRET, ...extra };
  const write = (path: string, content: string | Uint8Array) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  };
  if (model !== undefined) write('semantic/model.yml', model);
  for (const [path, content] of Object.entries(files)) write(path, content);
  return {
    ...database,
    modelDir: join(folder, 'semantic'),
    env,
    write,
    cli: (args, options) => runCli(args, { cwd: folder, ...options, env: { ...env, ...options?.env } }),
  };
}
