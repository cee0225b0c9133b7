import { z } from 'zod';
import { expectedInstead, PARAMETER_TYPES, type ParameterType } from '../../query/parameters.ts';
import { descriptionKeys, keyword } from './fields.ts';

/** Other usual names for the types. */
const SYNONYMS = {
  int: 'integer',
  numeric: 'decimal',
  number: 'decimal',
  string: 'text',
  duration: 'interval',
} as const;

const type = z.preprocess(
  (written) => Object.entries(SYNONYMS).find(([synonym]) => synonym === written)?.[1] ?? written,
  keyword(Object.keys(PARAMETER_TYPES) as ParameterType[]),
);
const value = z.union([z.string(), z.number(), z.boolean()]).transform(String);

export const parameterSchema = z
  .strictObject({
    type,
    default: value.optional().describe('Without one, the queries that read the parameter must give a value.'),
    values: z.array(value).min(1, 'expected at least one value').optional().describe('The only values that it takes.'),
    ...descriptionKeys,
  })
  .superRefine((parameter, context) => {
    const report = (expected: string | undefined, ...path: (string | number)[]): void => {
      if (expected) context.addIssue({ code: 'custom', path, message: `expected ${expected}` });
    };
    parameter.values?.forEach((each, index) => {
      report(expectedInstead(each, { type: parameter.type }), 'values', index);
    });
    if (parameter.default !== undefined) report(expectedInstead(parameter.default, parameter), 'default');
  });

export type ParameterConfig = z.output<typeof parameterSchema>;
