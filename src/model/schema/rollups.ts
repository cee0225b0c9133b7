import { z } from 'zod';
import { GRAINS } from '../../query/query.ts';
import { duration, names } from './common.ts';
import { grainKeyword } from './grains.ts';

export const rollupSchema = z.strictObject({
  view: z.string(),
  dimensions: names.default([]),
  time: z
    .strictObject({
      field: z.string(),
      grain: grainKeyword(GRAINS).transform((grain) => grain.toLowerCase()),
      time_zone: z.string().optional(),
    })
    .optional(),
  measures: names,
  timeout: duration.optional().describe('How long one statement of its refresh may take. The default is 10 minutes.'),
});

/** The keys by which a `from:` table says how its changes are noticed. */
export const freshnessTableKeys = {
  track_changes: z.boolean().optional(),
  max_staleness: duration.optional(),
};

export type RollupConfig = z.output<typeof rollupSchema>;
