import { z } from 'zod';
import { duration, names } from './common.ts';
import { keyword } from './fields.ts';

export const WEEKDAYS = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'] as const;

/** Node's timers and Postgres's end at 24 days, and some waits are twice this. */
const MAX_TIMEOUT_DAYS = 7;

export const settingsSchema = z.strictObject({
  time_zone: z.string().default('UTC'),
  timestamp_zone: z
    .string()
    .optional()
    .describe('The zone in which columns of type timestamp are written, such as UTC for Rails or Prisma.'),
  week_start: keyword(WEEKDAYS).default('monday'),
  fiscal_year_start: z.int().min(1).max(12).default(1),
  exact_numbers: z.enum(['numbers', 'strings']).default('numbers'),
  cors_origins: names.default([]),
  profiles_claim: z.string().default('profiles'),
  max_rows: z.int().positive().default(100_000),
  query_timeout: duration
    .refine(
      (ms) => ms > 0 && ms <= MAX_TIMEOUT_DAYS * 864e5,
      `expected more than no time, and at most ${MAX_TIMEOUT_DAYS} days`,
    )
    .default(60_000),
  cache_megabytes: z.number().nonnegative().default(64),
  column_megabytes: z.number().nonnegative().default(1024),
  column_min_rows: z.int().nonnegative().default(100_000),
  track_changes: z.boolean().default(false),
  history: z.boolean().default(false),
  keep_events: duration.optional(),
  notify_env: z.string().optional(),
});

export type Settings = z.output<typeof settingsSchema>;
