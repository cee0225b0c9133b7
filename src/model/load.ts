import type { z } from 'zod';
import { checkModel } from './checks.ts';
import { readModelFiles } from './files.ts';
import { mergeFiles } from './merge.ts';
import type { Model, ModelFile, Problem, SourceTables } from './model.ts';
import { onboard } from './onboarding.ts';
import { arrangeTables } from './origins.ts';
import { SECTIONS } from './schema/file.ts';
import { settingsSchema } from './schema/settings.ts';
import { validate } from './validate.ts';
import { withVariables } from './variables.ts';
import { withExtendedViews } from './wide-views.ts';

/** If any problem is an error, the model is only the sound part: fit for finding more problems, not for serving. */
export interface LoadedModel {
  readonly model: Model;
  readonly problems: readonly Problem[];
}

export async function loadModel(
  directory: string,
  found?: SourceTables,
  env?: NodeJS.ProcessEnv,
): Promise<LoadedModel> {
  const { files, problems } = await readModelFiles(directory);
  return parseModel(files, problems, found, env);
}

/** `unread` has a problem for each file that could not be read. */
export function parseModel(
  files: readonly ModelFile[],
  unread: readonly Problem[] = [],
  found: SourceTables = new Map(),
  env: NodeJS.ProcessEnv = process.env,
): LoadedModel {
  const merged = mergeFiles(files);
  const { sections: written, locations, ...findings } = merged;
  const sections = new Map(written).set('tables', onboard(merged, found));
  if (unread.length > 0) findings.leftOut.push([]);
  const section = <Config>(name: keyof typeof SECTIONS, schema: z.ZodType<Config>): Map<string, Config> => {
    const configs = new Map<string, Config>();
    for (const [key, entry] of sections.get(name) ?? []) {
      const config = validate(schema, entry, [name, key], findings);
      if (config !== undefined) configs.set(key, config);
    }
    return configs;
  };
  const writtenSettings = Object.fromEntries(sections.get('settings') ?? []);
  const context = {
    settings: validate(settingsSchema, writtenSettings, ['settings'], findings) ?? settingsSchema.parse({}),
    aliases: section('aliases', SECTIONS.aliases),
    views: withExtendedViews(section('views', SECTIONS.views), findings),
    parameters: section('parameters', SECTIONS.parameters),
  };
  const model: Model = {
    ...context,
    ...arrangeTables(withVariables(section('tables', SECTIONS.tables), env, findings), context, findings),
    profiles: section('profiles', SECTIONS.profiles),
    webhooks: section('webhooks', SECTIONS.webhooks),
    sources: section('sources', SECTIONS.sources),
    selectors: section('selectors', SECTIONS.selectors),
    rollups: section('rollups', SECTIONS.rollups),
    queries: section('queries', SECTIONS.queries),
    leftOut: findings.leftOut,
    locations,
    files,
    sourceTables: found,
  };
  return { model, problems: [...unread, ...findings.problems, ...checkModel(model)] };
}
