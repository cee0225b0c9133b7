import type { Comparison } from '../../plan/columns/column-scan.ts';
import { remember } from '../../query/collections.ts';
import { type Cells, textsOf } from '../cells.ts';
import { DistinctValues } from './distinct-values.ts';
import { comparisonSql, type Encoded, type Encoding, type Reading, Unfit } from './encoding.ts';

/**
 * When Postgres takes two values as equal: `identical` if just when their texts are, `padded` if spaces at the end do
 * not count, as in char(n), and `loose` if only Postgres can say, as for citext or intervals.
 */
export type Equality = 'identical' | 'padded' | 'loose';

const MOST_VALUES = 4_000_000;
/** So many codes fit in one number, as its bits. */
const MASK_BITS = 62;
/** Days are put in order beforehand if the first rows have at least so many, over no longer than this. */
const SCATTERED_DAYS = { least: 100, longest: 20 * 366 };
const DAY_MS = 86_400_000;
const MARGIN_DAYS = 100;

let dictionaries = 0;

export interface DictionaryOptions {
  readonly equality: Equality;
  readonly mostBytes: number;
  readonly isOfDays: boolean;
}

/** Values of any type, as their places in a list of the distinct ones. The list only grows. */
export class Dictionary implements Encoding {
  readonly id = ++dictionaries;
  readonly stored: Encoding['stored'];
  readonly #name: string;
  readonly #options: DictionaryOptions;
  readonly #values = new DistinctValues();
  readonly #lengths = new Set<number>();
  readonly #conditions = new WeakMap<readonly unknown[], string>();

  constructor(name: string, options: DictionaryOptions) {
    this.#name = name;
    this.#options = options;
    this.stored = [{ name, type: 'INTEGER' }];
  }

  get size(): number {
    return this.#values.size;
  }

  get bytes(): number {
    return this.#values.bytes;
  }

  get nullCode(): number | undefined {
    return this.#values.nullCode;
  }

  valuesFrom(first: number): (string | null)[] {
    return Array.from({ length: this.size - first }, (_, index) => this.#values.text(first + index));
  }

  encode(cells: Cells): Encoded[] {
    const { equality, mostBytes, isOfDays } = this.#options;
    const known = this.size;
    if (isOfDays && known === 0) this.#addDaysAround(textsOf(cells));
    const values = this.#values.codesOf(cells);
    if (this.bytes > mostBytes || this.size > MOST_VALUES)
      throw new Unfit('a field has too many distinct values', 'text');
    if (equality === 'padded')
      for (const text of this.valuesFrom(known)) if (text !== null) this.#lengths.add([...text].length);
    return [{ type: 'INTEGER', values }];
  }

  /** A range of days is then a range of codes, which DuckDB tests three times as fast as a set. */
  #addDaysAround(texts: readonly (string | null)[]): void {
    const days = [...new Set(texts)]
      .flatMap((text) => (/^(19|2\d)\d\d-\d\d-\d\d$/.test(text ?? '') && text) || [])
      .sort();
    const [first = 0, last = 0] = [days[0], days.at(-1)].map((day) => Date.parse(day ?? '') / DAY_MS);
    if (days.length < SCATTERED_DAYS.least || last - first > SCATTERED_DAYS.longest) return;
    for (let day = first - MARGIN_DAYS; day <= last + MARGIN_DAYS; day++)
      this.#values.add(Buffer.from(new Date(day * DAY_MS).toISOString()), 0, 'yyyy-mm-dd'.length);
  }

  reading(): Reading {
    const { equality } = this.#options;
    return {
      value: this.#name,
      isExact: equality === 'identical' || (equality === 'padded' && this.#lengths.size <= 1),
      isSearchable: equality === 'identical',
      span: { least: 0, most: Math.max(0, this.size - 1) },
      decode: (code) => this.#values.text(Number(code)),
    };
  }

  compare(operator: Comparison, operands: readonly string[]): string {
    if (operator !== '=' || this.#options.equality !== 'identical')
      throw new Unfit('only Postgres can compare these values');
    const codes = operands.flatMap((operand) => this.#values.find(operand) ?? []);
    if (this.size > MASK_BITS) return comparisonSql(this.#name, operator, codes.map(String));
    return this.#among(
      [...new Set(codes)].sort((a, b) => a - b),
      this.size,
    );
  }

  isNull(): string {
    return this.nullCode === undefined ? 'false' : `${this.#name} = ${this.nullCode}`;
  }

  /** SQL that is true for the codes whose place in the list says `true`. */
  where(items: readonly (string | null)[]): string {
    return remember(this.#conditions, items, () =>
      this.#among(
        [...items.keys()].filter((code) => items[code] === 'true'),
        items.length,
      ),
    );
  }

  /** The codes are in order, and no row has one of `count` or more. DuckDB is slow at OR and IN, so neither is used. */
  #among(codes: readonly number[], count: number): string {
    const [name, first, last] = [this.#name, codes[0], codes.at(-1)];
    if (first === undefined || last === undefined) return 'false';
    if (codes.length === count) return 'true';
    // The range also lets DuckDB skip blocks of rows.
    const within = first === last ? `${name} = ${first}` : `${name} between ${first} and ${last}`;
    if (last - first + 1 === codes.length) return within;
    const bits = Buffer.alloc(count, '0');
    for (const code of codes) bits.write('1', code);
    if (count > MASK_BITS) return `(${within} and get_bit('${bits}'::bit, ${name}) = 1)`;
    return `(${within} and (${BigInt(`0b${bits.reverse()}`)}::bigint >> ${name}) & 1 = 1)`;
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

  encode(cells: Cells): Encoded[] {
    return [{ type: 'VARCHAR', values: textsOf(cells) }];
  }

  reading(): Reading {
    const isExact = this.#equality === 'identical';
    return { value: this.#name, isExact, isSearchable: isExact, decode: String };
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
