import { z } from 'zod';
import { names } from './common.ts';

export const sourceSchema = z.strictObject({
  type: z.enum(['postgres', 'mysql']),
  url_env: z.string().optional(),
});

export const selectorSchema = z.strictObject({
  select: names.optional(),
  exclude: names.optional(),
  schedule: z.string().optional(),
});

/** The keys of a table that Baseview fills. */
export const pipelineTableKeys = {
  load: z.unknown().optional(),
  sql: z.string().optional(),
  query: z.looseObject({ view: z.string() }).optional(),
  materialize: z.enum(['view', 'table']).optional(),
  history: z.boolean().optional(),
  snapshot: z.enum(['daily', 'weekly', 'monthly']).optional(),
  live: z.boolean().optional(),
  tags: names.optional(),
};

export type SourceConfig = z.output<typeof sourceSchema>;
export type SelectorConfig = z.output<typeof selectorSchema>;
