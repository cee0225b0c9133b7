import { z } from 'zod';
import { COMPARISONS, type Span, TIME_UNITS, type TimeUnit, TO_DATE_STARTS } from '../../query/query.ts';
import { names, sqlText } from './common.ts';
import { byName, descriptionKeys, expressions, keyword, presentationKeys, withShortForm } from './fields.ts';

const SPAN = new RegExp(`^([1-9]\\d{0,5})\\s*(${TIME_UNITS.join('|').toLowerCase()})s?$`, 'i');

const span = z
  .string()
  .regex(SPAN, 'expected a span such as "7 days" or "1 year"')
  .transform((written): Span => {
    const [, count, unit = ''] = SPAN.exec(written) ?? [];
    return { count: Number(count), unit: unit.toUpperCase() as TimeUnit };
  });

/** What a query can pass to a measure, and a view's field can fix. */
export const measureArgumentKeys = {
  where: z.record(z.string(), z.unknown()).optional().describe("A filter over the view's dimensions, as in a query."),
  ago: span.optional(),
  rolling: span.optional(),
  to_date: keyword(TO_DATE_STARTS).optional(),
  ignoring: names.optional(),
  ignoring_filters: names.optional(),
  as: keyword(COMPARISONS).optional(),
};

const longField = z.strictObject({
  sql: expressions.describe('An expression over table fields. From a list, each base uses the first that it reaches.'),
  sort_by: expressions.optional(),
  base: z.string().min(1).optional().describe('Always answer this measure from this base.'),
  ...measureArgumentKeys,
  ...presentationKeys,
});

export const viewSchema = z.strictObject({
  base: names.refine((bases) => bases.length > 0, 'expected a table').describe('The tables whose rows are counted.'),
  filter: sqlText.optional().describe('A condition on every query of this view.'),
  time: z.string().min(1).optional().describe('The default time axis.'),
  fields: byName(withShortForm(longField, 'sql', expressions)).refine((fields) => fields.size > 0, 'expected "fields"'),
  ...descriptionKeys,
});

export type ViewConfig = z.output<typeof viewSchema>;
export type ViewFieldConfig = z.output<typeof longField>;
