import { randomBytes } from 'node:crypto';
import { cpSync, existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Sql } from 'postgres';
import type { Database } from '../../src/db/database.ts';
import { FOLDER_FORMAT } from '../../src/db/embedded/folder.ts';
import { openDatabase } from '../../src/db/open.ts';
import { createPool } from '../../src/db/pool.ts';
import { databaseSettings } from '../../src/db/settings.ts';
import { followCitus } from './citus.ts';
import { afterFile } from './cleanup.ts';

export interface TestDatabase {
  readonly database: Database;
  readonly sql: Sql;
  /** Undefined for the embedded database. */
  readonly url: string | undefined;
  /** A scratch working folder. The embedded database lives under it. */
  readonly folder: string;
  /** Runs one or more statements. */
  run(script: string): Promise<void>;
  /** One statement's rows, each value as Postgres's text. */
  rows(statement: string): Promise<(string | null)[][]>;
}

export function scratchFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'baseview-test-')));
  afterFile(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function uniqueName(prefix: string): string {
  return `${prefix}_${randomBytes(6).toString('hex')}`;
}

/** Makes an empty database on the test server and gives its URL. */
export async function createServerDatabase(serverUrl = process.env.TEST_DATABASE_URL): Promise<string> {
  const name = uniqueName('baseview_test');
  const server = createPool(serverUrl, { max: 1, idle_timeout: 1 });
  await server`create database ${server(name)}`;
  afterFile(async () => {
    await server`drop database ${server(name)} with (force)`.finally(() => server.end());
  });
  afterFile(await followCitus(server, serverUrl ?? '', name));
  return Object.assign(new URL(serverUrl ?? ''), { pathname: name }).href;
}

const TEMPLATE = fileURLToPath(
  new URL(`../../node_modules/.cache/baseview/embedded-${FOLDER_FORMAT}`, import.meta.url),
);

/** Puts an empty embedded database under a working folder. Copying one is seconds faster than making it. */
export async function embeddedFolder(workingFolder: string): Promise<string> {
  if (!existsSync(TEMPLATE)) {
    const draft = uniqueName(TEMPLATE);
    await (await openDatabase({ folder: draft, readOnly: true })).close();
    rmSync(join(draft, 'sockets'), { recursive: true });
    // Another test file may have been quicker.
    await rename(draft, TEMPLATE).catch(() => rmSync(draft, { recursive: true }));
  }
  const folder = join(workingFolder, '.baseview');
  cpSync(TEMPLATE, folder, { recursive: true });
  return folder;
}

/**
 * An open, migrated database that is thrown away when the test file ends. Given a working folder, it is the embedded
 * database there, whichever kind the other tests use.
 */
export async function createDatabase(script?: string, embeddedIn?: string): Promise<TestDatabase> {
  const folder = embeddedIn ?? scratchFolder();
  const url = !embeddedIn && process.env.TEST_DATABASE_URL ? await createServerDatabase() : undefined;
  if (!embeddedIn && !url) await embeddedFolder(folder);
  const database = await openDatabase(databaseSettings({ DATABASE_URL: url }, folder));
  afterFile(() => database.close());
  const { sql } = database;
  const run = async (text: string) => void (await sql.unsafe(text));
  const rows = async (text: string) => [...(await sql.unsafe(text).values().parsers(asText))];
  if (script) await run(script);
  return { database, sql, url, folder, run, rows };
}

const asText = () => null;
