import { badQuery } from '../errors.ts';
import type { Query } from '../query.ts';
import { isAbsent, readObject } from './readers.ts';

/** Reads `with: { threshold: 4 }`. A null leaves a parameter at its default, as an unset variable of a form should. */
export function readParameterValues(input: unknown, at: string): Query['with'] {
  const given = Object.entries(readObject(input, at)).filter(([, value]) => !isAbsent(value));
  const values = given.map(([name, value]) => {
    if (typeof value === 'object') throw badQuery(`${at}.${name.slice(0, 100)} takes a string, a number or a boolean.`);
    return [name, String(value)];
  });
  return values.length > 0 ? Object.fromEntries(values) : undefined;
}
