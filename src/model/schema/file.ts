import { z } from 'zod';
import { parameterSchema } from './parameters.ts';
import { selectorSchema, sourceSchema } from './pipeline.ts';
import { profileSchema } from './profiles.ts';
import { querySchema } from './queries.ts';
import { rollupSchema } from './rollups.ts';
import { settingsSchema } from './settings.ts';
import { aliasSchema, tableSchema } from './tables.ts';
import { viewSchema } from './views.ts';
import { webhookSchema } from './webhooks.ts';

/** The schema of one entry in each top-level map. */
export const SECTIONS = {
  tables: tableSchema,
  aliases: aliasSchema,
  views: viewSchema,
  parameters: parameterSchema,
  profiles: profileSchema,
  webhooks: webhookSchema,
  sources: sourceSchema,
  selectors: selectorSchema,
  rollups: rollupSchema,
  queries: querySchema,
};

/** The JSON Schema of a model file, for editors. */
export function fileJsonSchema(): object {
  const sections = Object.entries(SECTIONS).map(([name, entry]) => [name, z.record(z.string(), entry).nullish()]);
  const file = z.strictObject({ settings: settingsSchema.optional(), ...Object.fromEntries(sections) });
  return z.toJSONSchema(file.meta({ title: 'Baseview model' }), {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
  });
}
