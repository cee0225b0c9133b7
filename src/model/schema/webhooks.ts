import { z } from 'zod';
import { names, oneOrMany, sqlText } from './common.ts';

export const webhookSchema = z.strictObject({
  provider: z.enum(['github', 'gitlab', 'stripe', 'shopify', 'standard', 'token']),
  secret_env: names,
  event_id: z.string().optional(),
  event_type: z.string().optional(),
});

/** The keys of a table that only the `webhook` origin takes. */
export const webhookTableKeys = {
  webhook: z.string().optional(),
  events: names.optional(),
  root: z.string().optional(),
  version: oneOrMany(sqlText).optional(),
  filter: sqlText.optional(),
  delete_when: sqlText.optional(),
  columns: z
    .record(z.string(), z.union([z.string(), z.strictObject({ path: z.string().optional(), type: z.string() })]))
    .optional(),
  discover: z.boolean().optional(),
};

export type WebhookConfig = z.output<typeof webhookSchema>;
