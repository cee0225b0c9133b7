// Asks sources which tables they have. The last answer is kept, so that a source that is down stops nothing else.
import { eq } from 'drizzle-orm';
import type { Database } from '../../db/database.ts';
import { stateOf } from '../../db/state/tables.ts';
import { type LoadedModel, loadModel } from '../../model/load.ts';
import type { Model, Problem, SourceTable } from '../../model/model.ts';
import type { SourceConfig } from '../../model/schema/pipeline.ts';
import { quoteName } from '../../sql/print.ts';
import { messageOf } from '../run/context.ts';
import { flatName } from '../webhooks/flatten/names.ts';
import { addressesOf, sourceFailure } from './readers/addresses.ts';
import { listPostgresTables } from './readers/postgres.ts';

/** How many of a source's shards are tried before it is taken to be down. */
const SHARDS_ASKED = 3;

interface ListingOptions {
  readonly database: Database;
  readonly modelFolder: string;
  readonly env?: NodeJS.ProcessEnv;
  /** False for a command that only reads, which must not save the list. */
  readonly mayWrite?: boolean;
}

/** The model again, with the tables that its sources' `tables` patterns match. */
export async function withSourceTables(loaded: LoadedModel, options: ListingOptions): Promise<LoadedModel> {
  const { database, modelFolder, env = process.env, mayWrite = true } = options;
  const sources = [...loaded.model.sources].filter(([, config]) => config.tables);
  if (!sources.length) return loaded;
  const found = new Map<string, SourceTable[]>();
  const problems: Problem[] = [];
  for (const [source, config] of sources) {
    const at = ['sources', source, 'tables'];
    const last = await savedList(database, source);
    const present = await listTables(source, config, env).catch((error) => {
      const message = `Cannot list the tables of ${source}${last ? ', so the last list is used' : ''}: ${messageOf(error)}`;
      problems.push({ at, message, warning: last !== undefined });
      return last;
    });
    if (!present) continue;
    const lost = lostButNamed(loaded.model, config, last ?? [], present);
    const listed = [...present, ...lost];
    if (mayWrite && JSON.stringify(last) !== JSON.stringify(listed)) await saveList(database, source, listed);
    found.set(source, matching(listed, config.tables ?? []));
    for (const { name, table } of matching(lost, config.tables ?? [])) {
      const message = `${source} no longer has ${table}, so "${name}" keeps its last rows`;
      problems.push({
        at,
        message,
        hint: `Restore it, or take "${name}" out of the model or leave it out with "!".`,
        warning: true,
        failsCheck: true,
      });
    }
    if (found.get(source)?.length) continue;
    const hint = `Write a pattern such as "${config.type === 'mysql' ? '*' : 'public.*'}", and check the user's rights.`;
    problems.push({ at, message: `No table of ${source} matches`, hint, warning: true, failsCheck: true });
  }
  const whole = await loadModel(modelFolder, found, env);
  return { model: whole.model, problems: [...problems, ...whole.problems] };
}

async function listTables(source: string, config: SourceConfig, env: NodeJS.ProcessEnv): Promise<string[][]> {
  const list = config.type === 'mysql' ? (await import('./readers/mysql.ts')).listMysqlTables : listPostgresTables;
  let failure: unknown;
  for (const address of addressesOf(source, config, env).slice(0, SHARDS_ASKED)) {
    try {
      return await list(address);
    } catch (cause) {
      failure ??= sourceFailure(address, cause);
    }
  }
  throw failure;
}

/** The tables that have left the source while the model still names them. Without them, it could not load at all. */
function lostButNamed(
  model: Model,
  { tables: patterns = [] }: SourceConfig,
  last: string[][],
  present: string[][],
): string[][] {
  const names = new Set(matching(present, patterns).map(({ name }) => name));
  const gone = last.filter((parts) => matching([parts], patterns).some(({ name }) => !names.has(name)));
  if (!gone.length) return [];
  const files = new Set(
    [...model.locations.values()].flatMap((section) => [...section.values()].map(({ file }) => file)),
  );
  const words = new Set(
    [...files].flatMap(({ text }) => text.replace(/(^|\s)#.*/g, '').match(/[\p{L}\p{M}\p{N}_]+/gu) ?? []),
  );
  return gone.filter((parts) => words.has(flatName(parts.slice(-1))));
}

async function saveList(database: Database, source: string, tables: string[][]): Promise<void> {
  if (!database.writable) return;
  const { sourceTables } = stateOf(database);
  const change = { target: sourceTables.source, set: { tables } };
  await database.orm.insert(sourceTables).values({ source, tables }).onConflictDoUpdate(change);
}

async function savedList(database: Database, source: string): Promise<string[][] | undefined> {
  const { sourceTables } = stateOf(database);
  if (!database.writable) return undefined;
  const [row] = await database.orm.select().from(sourceTables).where(eq(sourceTables.source, source));
  return row?.tables;
}

/** In a pattern `*` stands for any text, and a leading `!` leaves out what matches. */
function matching(tables: readonly string[][], patterns: readonly string[]): SourceTable[] {
  const tests = patterns.map((pattern) => {
    const parts = pattern.replace(/^!/, '').split('*');
    const expression = new RegExp(`^${parts.map((part) => part.replace(/\W/g, '\\$&')).join('.*')}$`);
    return { excludes: pattern.startsWith('!'), expression };
  });
  return tables.flatMap((parts) => {
    const matches = tests.filter(({ expression }) => expression.test(parts.join('.')));
    if (!matches.length || matches.some(({ excludes }) => excludes)) return [];
    const table = parts.map((part) => (/^[a-z_][a-z\d_]*$/.test(part) ? part : quoteName(part))).join('.');
    return { name: flatName(parts.slice(-1)), table };
  });
}
