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
/** So many days get codes before any row has them: ahead of the first day, and in a gap between two. */
const DAYS_FILLED = { before: 30, between: 25 };
const DAY_MS = 86_400_000;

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
  #lastDay: number | undefined;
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
    const values = this.#values.codesOf(cells, isOfDays ? () => this.#addDays(textsOf(cells)) : undefined);
    if (this.bytes > mostBytes || this.size > MOST_VALUES)
      throw new Unfit('a field has too many distinct values', 'text');
    if (equality === 'padded')
      for (const text of this.valuesFrom(known)) if (text !== null) this.#lengths.add([...text].length);
    return [{ type: 'INTEGER', values }];
  }

  /** Adds new days in order, with those between them. A range of days is then one of codes, which is far quicker to test. */
  #addDays(texts: readonly (string | null)[]): void {
    const written = [...new Set(texts)].filter((text) => /^(19|2\d)\d\d-\d\d-\d\d$/.test(text ?? ''));
    const days = written.map((text) => Date.parse(text ?? '') / DAY_MS).sort((a, b) => a - b);
    for (const day of days.filter((each) => each > (this.#lastDay ?? -Infinity))) {
      const start = this.#lastDay === undefined ? day - DAYS_FILLED.before : this.#lastDay + 1;
      const isNear = this.#lastDay === undefined || day - start <= DAYS_FILLED.between;
      for (let each = isNear ? start : day; each <= day; each++)
        this.#values.add(Buffer.from(new Date(each * DAY_MS).toISOString()), 0, 'yyyy-mm-dd'.length);
      this.#lastDay = day;
    }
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
