import { z } from 'zod';
import { GRAIN_NAME } from '../../query/input/grains.ts';
import { GRAINS, type OwnGrain, type Span, TIME_UNITS } from '../../query/query.ts';
import { byName } from './fields.ts';

const RESERVED: readonly string[] = [
  ...GRAINS,
  'ALL',
  'TRUE',
  'FALSE',
  'NULL',
  'SECOND',
  'DECADE',
  'CENTURY',
  'MILLENNIUM',
];

/** As queries spell it. */
export function ownGrainNamed(written: string): OwnGrain {
  return written.toUpperCase() as OwnGrain;
}

export const grainsSchema = byName(z.string().min(1))
  .refine(
    (grains) => [...grains.keys()].every((name) => GRAIN_NAME.test(name) && !/s$/i.test(name)),
    'expected names in the singular, made of letters, digits and "_", such as retail_period',
  )
  .refine(
    (grains) => [...grains.keys()].every((name) => !RESERVED.includes(name.toUpperCase())),
    'expected names that differ from the built-in grains, such as retail_year and not fiscal_year',
  )
  .describe("In a table with a row for each day: each own grain, and the column that holds its periods' first days.");

/** A built-in grain or one of the model's own, which `checkGrains` looks for. */
export function grainKeyword<const Word extends string>(words: readonly Word[]): z.ZodType<Word | OwnGrain> {
  const expected = `expected one of ${words.join(', ').toLowerCase()}, or an own grain`;
  return z
    .string(expected)
    .refine((written) => isAmong(words, written), expected)
    .transform((written) => written.toUpperCase() as Word | OwnGrain);
}

function isAmong(words: readonly string[], written: string): boolean {
  const name = written.toUpperCase();
  return words.includes(name) || (GRAIN_NAME.test(name) && !RESERVED.includes(name));
}

const SPAN = /^([1-9]\d{0,5})\s*([a-z][\w ]*?)s?$/i;

function partsOfSpan(written: string): { count: number; unit: string } {
  const [, count, unit = ''] = SPAN.exec(written) ?? [];
  return { count: Number(count), unit: unit.toUpperCase().replaceAll(' ', '_') };
}

export const spanSchema: z.ZodType<Span> = z
  .string()
  .refine((written) => isAmong(TIME_UNITS, partsOfSpan(written).unit), 'expected a span such as "7 days" or "1 year"')
  .transform((written) => partsOfSpan(written) as Span);
