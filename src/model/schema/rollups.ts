import { z } from 'zod';
import type { Model, Problem } from '../model.ts';
import { duration, names } from './common.ts';

const ROLLUP_GRAINS = [
  'minute',
  'hour',
  'day',
  'week',
  'month',
  'quarter',
  'year',
  'fiscal_quarter',
  'fiscal_year',
] as const;

export const rollupSchema = z.strictObject({
  view: z.string(),
  dimensions: names.default([]),
  time: z
    .strictObject({
      field: z.string(),
      grain: z.string().toLowerCase().pipe(z.enum(ROLLUP_GRAINS)),
      time_zone: z.string().optional(),
    })
    .optional(),
  measures: names,
});

/** The keys by which a `from:` table says how its changes are noticed. */
export const freshnessTableKeys = {
  track_changes: z.boolean().optional(),
  max_staleness: duration.optional(),
};

export type RollupConfig = z.output<typeof rollupSchema>;

export function checkFreshnessKeys(model: Model): Problem[] {
  return [...model.tables.values()].flatMap(({ name, origin, config }): Problem[] => {
    const keys = (['track_changes', 'max_staleness'] as const).filter((key) => config[key]);
    const at = ['tables', name, keys.at(-1) ?? ''];
    if (origin !== 'from' && keys.length > 0) {
      const hint = 'Baseview already knows when it changes a table that it fills. For a view, set this on its inputs.';
      return [{ at, within: 'key', message: `Only a table with "from" takes "${at[2]}"`, hint }];
    }
    if (keys.length < 2) return [];
    const hint = 'Keep "track_changes" for answers that are never stale, or "max_staleness" to avoid triggers.';
    return [{ at, within: 'key', message: `Table "${name}" has both "track_changes" and "max_staleness"`, hint }];
  });
}
