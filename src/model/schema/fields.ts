import { z } from 'zod';
import { oneOrMany, sqlText } from './common.ts';

/** A map by name. It is read as a Map, so that a name such as `constructor` finds nothing that was not written. */
export function byName<Value extends z.ZodType>(value: Value): z.ZodType<ReadonlyMap<string, z.output<Value>>> {
  return z
    .record(z.string().min(1), value)
    .transform((record) => new Map(Object.entries(record) as [string, z.output<Value>][]))
    .prefault({});
}

/** A mapping that can also be written as the value of its main key alone. */
export function withShortForm<Long extends z.ZodType>(
  long: Long,
  key: string,
  short: z.ZodType,
): z.ZodType<z.output<Long>> {
  return z.union([short.transform((value) => long.parse({ [key]: value })), long]);
}

/** A word from a list, in any case. It is read as the list spells it. */
export function keyword<const Word extends string>(words: readonly Word[]): z.ZodType<Word> {
  const lower = (value: unknown): unknown => (typeof value === 'string' ? value.toLowerCase() : value);
  return z
    .preprocess(lower, z.enum(words.map((word) => word.toLowerCase())))
    .transform((word) => words.find((each) => each.toLowerCase() === word) as Word);
}

export const expressions = oneOrMany(sqlText).refine((list) => list.length > 0, 'expected at least one entry');

const prose = z.union([z.string(), z.number()]).transform(String);

export const descriptionKeys = {
  label: prose.optional().describe('The name to show people.'),
  description: prose.optional(),
};

export const meta = z.record(z.string(), z.unknown()).optional().describe('Anything for your own tools to read.');

export const presentationKeys = {
  ...descriptionKeys,
  format: prose.optional().describe('How front ends should show values, such as currency or percent.'),
  group: prose.optional().describe('The folder in which to list it.'),
  deprecated: z.string().min(1).optional().describe('Why it should no longer be used, and what to use instead.'),
  meta,
};

export interface Presentation {
  readonly label?: string;
  readonly description?: string;
  readonly format?: string;
  readonly group?: string;
  readonly deprecated?: string;
  readonly meta?: Readonly<Record<string, unknown>>;
}

const longDimension = z
  .strictObject({
    sql: sqlText.optional().describe('A SQL expression for one row. Leave it out to describe a column.'),
    measure: sqlText.optional().describe('A measure, computed for each row of this table.'),
    sort_by: sqlText.optional().describe('An expression that orders its values.'),
    ...presentationKeys,
  })
  .refine((field) => field.sql === undefined || field.measure === undefined, 'expected "sql" or "measure", not both');

const longMeasure = z
  .strictObject({
    sql: sqlText.describe('Aggregate calls and other measures, such as sum(amount).'),
    first: sqlText.optional().describe("Use only the rows at each group's lowest value of this."),
    last: sqlText.optional().describe("Use only the rows at each group's highest value of this."),
    per: expressions.optional().describe('Find the first or last rows separately for each value of these.'),
    ...presentationKeys,
  })
  .refine((field) => field.first === undefined || field.last === undefined, 'expected "first" or "last", not both')
  .refine((field) => !field.per || (field.first ?? field.last) !== undefined, '"per" needs "first" or "last"');

export const dimensionSchema = withShortForm(longDimension, 'sql', sqlText);
export const measureSchema = withShortForm(longMeasure, 'sql', sqlText);

export type DimensionConfig = z.output<typeof dimensionSchema>;
export type MeasureConfig = z.output<typeof measureSchema>;
