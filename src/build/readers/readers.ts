import type { LoadEntry } from '../../model/schema/pipeline.ts';
import type { Context } from '../context.ts';
import { fileReader } from './file.ts';
import { postgresReader } from './postgres.ts';
import type { Reader } from './reader.ts';

export interface EntryReader extends Reader {
  readonly entry: LoadEntry;
}

/** The readers of a load, in the order of its entries. */
export function readersOf(context: Context, entries: readonly LoadEntry[]): EntryReader[] {
  const names = entryNames(entries);
  return entries.flatMap((entry, index) =>
    readersOfEntry(context, entry, names[index] ?? '').map((reader) => ({ ...reader, entry })),
  );
}

/** An entry goes by its source or file, and by its table or place too if an earlier one has that name. */
function entryNames(entries: readonly LoadEntry[]): string[] {
  const names: string[] = [];
  for (const [index, entry] of entries.entries()) {
    const plain = entry.name ?? entry.source ?? entry.file ?? 'command';
    const choices = [plain, `${plain}:${entry.table ?? index + 1}`];
    names.push(choices.find((choice) => !names.includes(choice)) ?? `${plain}:${index + 1}`);
  }
  return names;
}

function readersOfEntry({ model, env, cwd }: Context, entry: LoadEntry, name: string): Reader[] {
  if (entry.file !== undefined) return [fileReader(name, entry, entry.file, cwd)];
  const source = model.sources.get(entry.source ?? '');
  if (source?.type !== 'postgres' || !source.url_env) throw new Error(`${name} is not a Postgres source with one URL.`);
  const url = env[source.url_env];
  if (!url) throw new Error(`The source ${entry.source} needs its URL in the environment variable ${source.url_env}.`);
  return [postgresReader(name, entry, url)];
}
