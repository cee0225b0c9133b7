import { z } from 'zod';
import { COMPARISONS, GRAINS, TAKES, TO_DATE_STARTS } from '../../query/query.ts';
import { names, oneOrMany, sqlText } from './common.ts';
import { byName, descriptionKeys, expressions, keyword, meta, presentationKeys, withShortForm } from './fields.ts';
import { grainKeyword, spanSchema } from './grains.ts';

const over = z
  .strictObject({
    grain: grainKeyword(GRAINS).optional(),
    fields: names.optional(),
    take: keyword(TAKES),
    fill: z.boolean().optional().describe('Count the periods that have no rows too.'),
  })
  .refine(({ grain, fields }) => grain ?? fields?.length, 'expected a "grain" or "fields" to compute the measure by')
  .refine(({ grain, fill }) => grain ?? !fill, '"fill" adds empty periods, so it needs a "grain"');

/** What a query can pass to a measure, and a view's field can fix. */
export const measureArgumentKeys = {
  where: z.record(z.string(), z.unknown()).optional().describe("A filter over the view's dimensions, as in a query."),
  ago: spanSchema.optional(),
  rolling: spanSchema.optional(),
  to_date: grainKeyword(TO_DATE_STARTS).optional(),
  at_start_of: grainKeyword(GRAINS)
    .optional()
    .describe('Give the value for the first period of the year, or of another grain.'),
  over: over.optional().describe('Compute the measure for finer groups, and sum those values up.'),
  ignoring: names.optional(),
  ignoring_filters: names.optional(),
  as: keyword(COMPARISONS).optional(),
};

const longField = z.strictObject({
  sql: expressions.describe('An expression over fields. From a list, each base uses the first that it reaches.'),
  sort_by: expressions.optional(),
  base: z.string().min(1).optional().describe('Always answer this measure from this base.'),
  requires: names.optional().describe('Dimensions that a query must group by, or filter to one value.'),
  ...measureArgumentKeys,
  ...presentationKeys,
});

const inclusion = z
  .string()
  .regex(
    /^(!?([^.!*]+\.)+([^.*]+|\*)|![^.*]+)$/,
    'expected table.field or table.*, with "!" before it to leave it out',
  );

const levels = z.array(z.string().min(1)).min(2, 'expected two or more dimensions, from the coarsest to the finest');
const hierarchy = withShortForm(z.strictObject({ levels, label: descriptionKeys.label }), 'levels', levels);

export const viewSchema = z
  .strictObject({
    extends: z.string().min(1).optional().describe('A view whose bases, fields and filter this one starts from.'),
    base: names
      .refine((bases) => bases.length > 0, 'expected a table')
      .optional()
      .describe('The tables whose rows are counted.'),
    filter: sqlText.optional().describe('A condition on every query of this view.'),
    time: z.string().min(1).optional().describe('The default time axis.'),
    include: oneOrMany(inclusion).default([]).describe('Fields of tables to serve under their own names.'),
    fields: byName(withShortForm(longField, 'sql', expressions)),
    hierarchies: byName(hierarchy).describe('Dimensions to drill down through, from the coarsest to the finest.'),
    ...descriptionKeys,
    meta,
  })
  .refine((view) => view.extends ?? view.base, { path: ['base'], message: 'expected a table' })
  .refine((view) => view.extends ?? (view.fields.size !== 0 || view.include.length > 0), {
    path: ['fields'],
    message: 'expected "fields"',
  });

export type WrittenView = z.output<typeof viewSchema>;
/** With all that it takes from the view that it extends. */
export type ViewConfig = Omit<WrittenView, 'base'> & { readonly base: readonly string[] };
export type ViewFieldConfig = z.output<typeof longField>;
