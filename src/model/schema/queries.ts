import { z } from 'zod';
import { names, word } from './common.ts';
import { descriptionKeys } from './fields.ts';

const row = z.record(z.string(), z.unknown());

/** Every key that is not named here is an argument of the API's `query`, and is checked where those are. */
export const querySchema = z
  .looseObject({
    ...descriptionKeys,
    view: word,
    fields: z.array(z.union([word.transform((name) => ({ name })), row])).min(1, 'expected at least one field'),
    expect: z
      .array(z.union([z.array(z.unknown()), row]))
      .optional()
      .describe('The rows that it must give. This makes it a test.'),
    given: z.record(word, z.array(row)).optional().describe('For the test, rows to use in place of those of a table.'),
    as: names.optional().describe('The profiles as which the test runs. The default is the admin.'),
    claims: row.optional().describe("The claims that the test's profiles need."),
  })
  .refine(({ expect, given, as }) => expect || !(given || as), '"given" and "as" are for a test, which needs "expect"')
  .refine(({ as, claims }) => as || !claims, '"claims" needs "as"')
  .transform(({ label, description, expect, given = {}, as, claims = {}, fields, ...others }) => ({
    label,
    description,
    /** The arguments of the API's `query`. */
    input: { ...inApiSpelling(others), view: others.view, fields: fields.map(inApiSpelling) },
    test: expect && { expect, given: new Map(Object.entries(given)), as, claims },
  }));

/** The API says `orderBy` where the rest of a model would say `order_by`. Either will do. */
function inApiSpelling(written: object): Record<string, unknown> {
  const camelCase = (key: string): string => key.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(written).map(([key, value]) => [camelCase(key), value]));
}

export type QueryConfig = z.output<typeof querySchema>;
export type QueryTest = NonNullable<QueryConfig['test']>;
