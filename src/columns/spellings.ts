// Two values can be equal and yet be written differently: 1.0 and 1.00, or `Ada` and `ada` in citext. Which of them
// stands for a group depends on the order in which Postgres meets the rows, so a copy leaves such answers to it.
import type { DuckDBValue } from '@duckdb/node-api';
import { Wasted } from '../engine/column-copies.ts';
import type { Reading } from './encodings/encoding.ts';
import type { Items } from './lookups.ts';

export function twoSpellings(): Wasted {
  return new Wasted('a value is written in two ways, and Postgres chooses which to show');
}

/** `ranks` has an item for each value in the column's dictionary, if it has one. */
export function requireOneSpelling({ isExact }: Reading, ranks: Items): void {
  if (!isExact && (ranks.length === 0 || new Set(ranks).size < ranks.length)) throw twoSpellings();
}

/** A `decode` for one scan's result, which fails if it meets the same number with different places. */
export function decodeOnce({ places, decode }: Reading): Reading['decode'] {
  if (!places) return decode;
  const seen = new Map<DuckDBValue, DuckDBValue | undefined>();
  return (value, count) => {
    if ((seen.get(value) ?? count) !== count) throw twoSpellings();
    seen.set(value, count);
    return decode(value, count);
  };
}
