// A scan's totals as DuckDB's aggregates.
import type { DuckDBValue } from '@duckdb/node-api';
import { PassedOver } from '../engine/column-copies.ts';
import type { Total } from '../plan/columns/column-scan.ts';
import { type Reading, sizeOf } from './encodings/encoding.ts';
import { Dictionary } from './encodings/texts.ts';
import { dictionaryOf, itemsOf, type ScanSource, translated } from './scan-conditions.ts';
import { requireOneSpelling, twoSpellings } from './spellings.ts';

/** A column of DuckDB's result, with the aggregate that takes it from rows and the one that combines pieces of a group. */
export interface Part {
  readonly name: string;
  readonly taken: string;
  readonly combined: string;
}

/** `value` and `places` read its parts. */
export interface TakenTotal extends Pick<Reading, 'value' | 'places' | 'decode' | 'scale' | 'supports'> {
  readonly parts: readonly Part[];
}

export interface Taking {
  readonly name: string;
  /** SQL for the rows that count. */
  readonly condition: string;
  readonly source: ScanSource;
  /** How many bits a distinct count may keep for each group. */
  readonly mostBits: number;
}

const MORE_THAN_PLACES = 64;
const COUNT = { decode: String, scale: 0, supports: 'sum' } as const;

/** DuckDB is quicker at CASE than at FILTER. */
function onlyIf(condition: string, value: string): string {
  return condition === 'true' ? value : `case when ${condition} then ${value} end`;
}

export function takeTotal(total: Total, taking: Taking): TakenTotal {
  const { name, condition, source } = taking;
  const part = (aggregate: string, input: string, suffix = ''): Part => ({
    name: name + suffix,
    taken: `${aggregate}(${onlyIf(condition, input)})`,
    combined: `${aggregate === 'count' ? 'sum' : aggregate}(${name + suffix})`,
  });
  if (total.kind === 'count') return { ...COUNT, value: name, parts: [part('count', '1')] };
  const encoding = source.table.encodingOf(total.column);
  const reading = encoding.reading();
  const { value, places, supports, scale, decode } = reading;
  if (total.kind === 'distinct') {
    // A dictionary gives null a code too.
    const isCoded = encoding instanceof Dictionary && encoding.nullCode !== undefined;
    return countDistinct(
      reading,
      isCoded ? { ...taking, condition: `(${condition} and not ${encoding.isNull()})` } : taking,
    );
  }
  const named = { value: name, places: places && `${name}_places`, supports, scale };
  if (total.kind === 'sum') {
    if (supports !== 'sum') throw new PassedOver('only Postgres can add up these values');
    const parts = [part('sum', value), ...(places ? [part('max', places, '_places')] : [])];
    return { ...named, parts, decode: finite(decode) };
  }

  const { kind, ranks } = total as Extract<Total, { ranks: number }>;
  requireOneSpelling(reading, itemsOf(ranks, source));
  if (supports && !places) return { ...named, parts: [part(kind, value)], decode };
  if (supports) {
    // These two find the most and the fewest places that the extreme value is written with.
    const widened = (each: string): string => `${each}::hugeint * ${MORE_THAN_PLACES}`;
    const parts = [
      part(kind, value),
      part(kind, `${widened(value)} + ${places}`, '_up'),
      part(kind, `${widened(value)} - ${places}`, '_down'),
    ];
    const count = `${name}_up - ${widened(name)}`;
    const decodeAgreed: Reading['decode'] = (found, agreed) => {
      if (agreed === null) throw twoSpellings();
      return decode(found, agreed);
    };
    return {
      ...named,
      parts,
      places: `case when ${count} = ${widened(name)} - ${name}_down then ${count} end`,
      decode: decodeAgreed,
    };
  }
  const { nullCode } = dictionaryOf(encoding);
  const order = itemsOf(ranks, source).map((rank, code) => (code === nullCode ? null : Number(rank)));
  const rank = translated(value, order);
  const atEnd = {
    name,
    taken: `arg_${kind}(${value}, ${onlyIf(condition, rank)})`,
    combined: `arg_${kind}(${name}, ${name}_rank)`,
  };
  return { value: name, parts: [atEnd, part(kind, rank, '_rank')], decode };
}

export function fitsInBits({ span }: Reading, mostBits: number): boolean {
  return sizeOf(span) <= mostBits;
}

/** Its pieces can be combined only if no value is in two of them. A string of bits is five times as quick as a hash table. */
export function countDistinct(reading: Reading, { name, condition, mostBits }: Taking): TakenTotal {
  const { value, span, isExact } = reading;
  if (!isExact) throw new PassedOver('only Postgres can tell which of the counted values are equal');
  const counted = onlyIf(condition, value);
  const taken =
    span && fitsInBits(reading, mostBits)
      ? `coalesce(bit_count(bitstring_agg((${counted})::bigint, ${span.least}, ${span.most})), 0)`
      : `count(distinct ${counted})`;
  return { ...COUNT, value: name, parts: [{ name, taken, combined: `sum(${name})` }] };
}

/** Postgres raises an error where a sum of floats overflows. */
function finite(decode: Reading['decode']): Reading['decode'] {
  return (value: NonNullable<DuckDBValue>, places) => {
    if (typeof value === 'number' && !Number.isFinite(value)) throw new PassedOver('a sum of floats is not finite');
    return decode(value, places);
  };
}
