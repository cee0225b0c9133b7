import { z } from 'zod';
import { names } from './common.ts';
import { byName, descriptionKeys, dimensionSchema, keyword, measureSchema, withShortForm } from './fields.ts';
import { grainsSchema } from './grains.ts';
import { columnPair, joinSchema } from './joins.ts';
import { pipelineTableKeys } from './pipeline.ts';
import { freshnessTableKeys } from './rollups.ts';
import { webhookTableKeys } from './webhooks.ts';

const day = z.iso.date('expected a date such as 2020-01-31');
const MAX_CALENDAR_YEARS = 500;

const joinKeys = {
  joins: byName(joinSchema).describe("Joins from child to parent, by the parent's name."),
  has_many: names.default([]).describe('Children that a query may step down to.'),
};

const calendarSchema = z
  .strictObject({ from: day, to: day })
  .refine(({ from, to }) => from <= to, '"from" is after "to"')
  .refine(
    ({ from, to }) => Number.parseInt(to, 10) - Number.parseInt(from, 10) <= MAX_CALENDAR_YEARS,
    `a calendar may cover at most ${MAX_CALENDAR_YEARS} years`,
  );

/** The keys that say what a table means, wherever its rows come from. */
export const meaningKeys = {
  description: descriptionKeys.description,
  ...joinKeys,
  dimensions: byName(dimensionSchema).describe('Formulas. Every column is already a dimension.'),
  measures: byName(measureSchema),
  period: byName(keyword(['DAY', 'WEEK', 'MONTH', 'QUARTER', 'YEAR']))
    .refine((period) => period.size <= 1, 'expected one field and its unit, such as { month_start: month }')
    .describe('The time field that dates each row, and the length of time that a row covers.'),
  grains: grainsSchema,
};

export const tableSchema = z.strictObject({
  from: z.string().min(1).optional().describe('A table or view in the database.'),
  calendar: calendarSchema.optional().describe('Makes a row for each day.'),
  key: names.optional().describe('The columns that identify a row. The default is the primary key.'),
  valid: columnPair.optional().describe('The columns that say from when and until when a version of a key holds.'),
  ...meaningKeys,
  ...freshnessTableKeys,
  ...webhookTableKeys,
  ...pipelineTableKeys,
});

export const aliasSchema = withShortForm(
  z.strictObject({ of: z.string().min(1), description: descriptionKeys.description, ...joinKeys }),
  'of',
  z.string().min(1),
);

export type TableConfig = z.output<typeof tableSchema>;
export type AliasConfig = z.output<typeof aliasSchema>;
