// A project's SQL and CSV files, each of which is a model, and the settings that decide where dbt builds it.
import { readFileSync } from 'node:fs';
import { basename, extname, join } from 'node:path';
import { globSync } from 'tinyglobby';
import { type Entry, wholeFile } from '../entry.ts';

/** Only what is written as a constant. */
export type Config = Partial<Record<(typeof KEYS)[number], string>>;

export interface SourceFile {
  readonly entry: Entry;
  /** From dbt_project.yml. The model's properties come before this. */
  readonly inherited: Config;
  /** From its `config()` call, which comes before its properties. */
  readonly own: Config;
}

const KEYS = ['schema', 'alias', 'materialized', 'enabled'] as const;
const SECTIONS = { models: 'model-paths', seeds: 'seed-paths', snapshots: 'snapshot-paths' };
const CONFIG_CALL = /\{\{-?\s*config\((.*?)\)\s*-?\}\}/s;
const CONSTANT_ARGUMENT = /\b(\w+)\s*=\s*(?:'([^']*)'|"([^"]*)"|(true|false))\s*(?=,|$)/gi;

/** The folders that hold a project's models, seeds and snapshots, each with its section of dbt_project.yml. */
export function foldersOf(root: string, settings: Entry): [section: string, folder: string][] {
  return Object.entries(SECTIONS).flatMap(([section, key]) => {
    const paths = settings.at(key).exists
      ? settings
          .at(key)
          .items()
          .map((each) => each.text())
      : [section];
    return paths.map((path): [string, string] => [section, join(root, path)]);
  });
}

/** By the model's name. */
export function readSourceFiles(root: string, settings: Entry): Map<string, SourceFile> {
  const files = foldersOf(root, settings).flatMap(([section, folder]) =>
    globSync(section === 'seeds' ? '**/*.csv' : '**/*.sql', { cwd: folder })
      .sort()
      .map((path): [string, SourceFile] => {
        const name = basename(path, extname(path));
        const steps = [section, String(settings.at('name').value), ...path.split('/').slice(0, -1), name];
        const levels = steps.map((_, depth) => configAt(settings.at(...steps.slice(0, depth + 1))));
        const own = section === 'seeds' ? {} : configInSql(readFileSync(join(folder, path), 'utf8'));
        return [name, { entry: wholeFile(join(folder, path)), inherited: Object.assign({}, ...levels), own }];
      }),
  );
  return new Map(files);
}

export function configAt(entry: Entry): Config {
  return constants(KEYS.map((key) => [key, entry.at(`+${key}`).or(entry.at(key)).value]));
}

function configInSql(sql: string): Config {
  const written = [...(CONFIG_CALL.exec(sql)?.[1] ?? '').matchAll(CONSTANT_ARGUMENT)];
  return constants(written.map(([, key = '', single, double, word]) => [key, single ?? double ?? word?.toLowerCase()]));
}

function constants(pairs: readonly [string, unknown][]): Config {
  const isConstant = (value: unknown): boolean =>
    typeof value === 'boolean' || (typeof value === 'string' && !/\{[{%]/.test(value));
  return Object.fromEntries(pairs.flatMap(([key, value]) => (isConstant(value) ? [[key, String(value)]] : [])));
}
