import type { DuckDBValue } from '@duckdb/node-api';
import type { Comparison } from '../../plan/columns/column-scan.ts';
import { comparisonSql, type Encoding, type Reading, Unfit } from './encoding.ts';

/**
 * When Postgres takes two values as equal: `identical` if just when their texts are, `padded` if spaces at the end do
 * not count, as in char(n), and `loose` if only Postgres can say, as for citext or intervals.
 */
export type Equality = 'identical' | 'padded' | 'loose';

const MOST_VALUES = 2_000_000;
/** What a value costs in a list and a map, beside its characters. */
const ENTRY_BYTES = 70;
/** More stretches of codes than this are quicker to test by a string of bits. */
const FEW_RUNS = 4;

let dictionaries = 0;

/** Values of any type, as their places in a list of the distinct ones. The list only grows. */
export class Dictionary implements Encoding {
  readonly id = ++dictionaries;
  readonly stored: Encoding['stored'];
  readonly values: (string | null)[] = [];
  bytes = 0;
  readonly #name: string;
  readonly #equality: Equality;
  readonly #mostBytes: number;
  readonly #codes = new Map<string | null, number>();
  readonly #lengths = new Set<number>();

  constructor(name: string, equality: Equality, mostBytes: number) {
    this.#name = name;
    this.#equality = equality;
    this.#mostBytes = mostBytes;
    this.stored = [{ name, type: 'INTEGER' }];
  }

  encode(texts: readonly (string | null)[]): DuckDBValue[][] {
    return [texts.map((text) => this.#codes.get(text) ?? this.#add(text))];
  }

  #add(text: string | null): number {
    this.bytes += ENTRY_BYTES + (text?.length ?? 0);
    if (this.bytes > this.#mostBytes || this.values.length === MOST_VALUES)
      throw new Unfit('a field has too many distinct values', 'text');
    // A slice of a string would keep all the rows that it arrived with in memory.
    const own = text === null ? null : Buffer.from(text).toString();
    if (own !== null && this.#equality === 'padded') this.#lengths.add([...own].length);
    this.#codes.set(own, this.values.length);
    return this.values.push(own) - 1;
  }

  reading(): Reading {
    const isExact = this.#equality === 'identical' || (this.#equality === 'padded' && this.#lengths.size <= 1);
    return { value: this.#name, isExact, decode: (code) => this.values[Number(code)] ?? null };
  }

  compare(operator: Comparison, operands: readonly string[]): string {
    if (operator !== '=' || this.#equality !== 'identical') throw new Unfit('only Postgres can compare these values');
    const codes = operands.flatMap((operand) => this.#codes.get(operand) ?? []);
    return comparisonSql(this.#name, operator, codes.map(String));
  }

  isNull(): string {
    const code = this.#codes.get(null);
    return code === undefined ? 'false' : `${this.#name} = ${code}`;
  }

  /** SQL that is true for the codes whose place in the list holds this text. */
  where(items: readonly (string | null)[], wanted: string): string {
    const runs: [number, number][] = [];
    items.forEach((item, code) => {
      const last = runs.at(-1);
      if (item === wanted && last?.[1] === code - 1) last[1] = code;
      else if (item === wanted) runs.push([code, code]);
    });
    const [first, last] = [runs[0]?.[0], runs.at(-1)?.[1]];
    if (first === undefined || last === undefined) return 'false';
    if (runs.length === 1 && last - first + 1 === items.length) return 'true';
    const within = (low: number, high: number): string => `${this.#name} between ${low} and ${high}`;
    if (runs.length <= FEW_RUNS) return `(${runs.map((run) => within(...run)).join(' or ')})`;
    const bits = items.map((item) => Number(item === wanted)).join('');
    // The range lets DuckDB skip blocks of rows.
    return `(${within(first, last)} and get_bit('${bits}'::bit, ${this.#name}) = 1)`;
  }
}

/** Values that are too many for a dictionary, as their texts. */
export class Texts implements Encoding {
  readonly stored: Encoding['stored'];
  readonly #name: string;
  readonly #equality: Equality;

  constructor(name: string, equality: Equality) {
    this.#name = name;
    this.#equality = equality;
    this.stored = [{ name, type: 'VARCHAR' }];
  }

  encode(texts: readonly (string | null)[]): DuckDBValue[][] {
    return [[...texts]];
  }

  reading(): Reading {
    return { value: this.#name, isExact: this.#equality === 'identical', decode: String };
  }

  /** Operands are written in hexadecimal, so that no caller's text is ever part of DuckDB's SQL. */
  compare(operator: Comparison, operands: readonly string[]): string {
    if (operator !== '=' || this.#equality !== 'identical') throw new Unfit('only Postgres can compare these values');
    const literals = operands.map((operand) => `decode(from_hex('${Buffer.from(operand).toString('hex')}'))`);
    return comparisonSql(this.#name, operator, literals);
  }

  isNull(): string {
    return `${this.#name} is null`;
  }
}
