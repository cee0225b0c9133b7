import { randomBytes } from 'node:crypto';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Sql } from 'postgres';
import type { Database } from '../../src/db/database.ts';
import { openDatabase } from '../../src/db/open.ts';
import { createPool } from '../../src/db/pool.ts';
import { databaseSettings } from '../../src/db/settings.ts';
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
  return Object.assign(new URL(serverUrl ?? ''), { pathname: name }).href;
}

/** An open, migrated database that is thrown away when the test file ends. */
export async function createDatabase(script?: string): Promise<TestDatabase> {
  const folder = scratchFolder();
  const url = process.env.TEST_DATABASE_URL ? await createServerDatabase() : undefined;
  const database = await openDatabase(databaseSettings({ DATABASE_URL: url }, folder));
  afterFile(() => database.close());
  const { sql } = database;
  const run = async (text: string) => void (await sql.unsafe(text));
  const rows = async (text: string) => [...(await sql.unsafe(text).values().parsers(asText))];
  if (script) await run(script);
  return { database, sql, url, folder, run, rows };
}

const asText = () => null;
