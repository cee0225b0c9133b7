import { z } from 'zod';
import { names } from './common.ts';
import { pipelineTableKeys } from './pipeline.ts';
import { freshnessTableKeys } from './rollups.ts';
import { webhookTableKeys } from './webhooks.ts';

export const tableSchema = z.strictObject({
  from: z.string().optional(),
  key: names.optional(),
  ...freshnessTableKeys,
  ...webhookTableKeys,
  ...pipelineTableKeys,
});

export type TableConfig = z.output<typeof tableSchema>;
