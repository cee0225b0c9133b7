import type { Comparison } from '../../plan/columns/column-scan.ts';
import { type Cells, textAt, textsOf } from '../cells.ts';
import { comparisonSql, type Encoded, type Encoding, type Reading, type Span, Unfit } from './encoding.ts';

/** DuckDB's widest integer holds any number of this many digits. */
const MOST_DIGITS = 38;
const BEYOND_ALL = 10n ** BigInt(MOST_DIGITS);
const [MINUS, POINT, ZERO] = [45, 46, 48];
const POWERS_OF_TEN = Array.from({ length: MOST_DIGITS }, (_, power) => Number(`1e${power}`));

/** Each value's digits as a whole number, which is rounded if they are many, and how many of them follow the point. */
function digitsOf({ bytes, starts, ends }: Cells): { values: (number | null)[]; places: (number | null)[] } {
  const [values, places] = [new Array<number | null>(ends.length), new Array<number | null>(ends.length)];
  for (let row = 0; row < ends.length; row++) {
    const start = starts[row] as number;
    const end = ends[row] as number;
    const isNegative = bytes[start] === MINUS;
    let whole = 0;
    let count = 0;
    for (let at = isNegative ? start + 1 : start; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte === POINT) count = end - at - 1;
      else whole = byte > ZERO + 9 ? Number.NaN : whole * 10 + byte - ZERO;
    }
    values[row] = end < 0 ? null : isNegative ? -whole : whole;
    places[row] = end < 0 ? null : count;
  }
  return { values, places };
}

/** The least and the greatest of the numbers that it has been shown. */
class Range implements Span {
  least = Infinity;
  most = -Infinity;
  hasNull = false;

  cover(numbers: readonly (number | null)[]): void {
    let { least, most } = this;
    for (const number of numbers) {
      if (number === null) this.hasNull = true;
      else {
        if (number < least) least = number;
        if (number > most) most = number;
      }
    }
    [this.least, this.most] = [least, most];
  }

  get span(): Span | undefined {
    const { least, most } = this;
    return Number.isSafeInteger(least) && Number.isSafeInteger(most) ? { least, most } : undefined;
  }
}

/** Postgres's smallint and integer. */
export class Integers implements Encoding {
  readonly stored: Encoding['stored'];
  readonly #name: string;
  readonly #range = new Range();

  constructor(name: string) {
    this.#name = name;
    this.stored = [{ name, type: 'INTEGER' }];
  }

  encode(cells: Cells): Encoded[] {
    const { values } = digitsOf(cells);
    this.#range.cover(values);
    return [{ type: 'INTEGER', values }];
  }

  reading(): Reading {
    const { span } = this.#range;
    return { value: this.#name, isExact: true, isSearchable: true, supports: 'sum', span, scale: 0, decode: String };
  }

  compare(operator: Comparison, operands: readonly string[]): string {
    return compareScaled(this.#name, 0, operator, operands, this.#range.span);
  }

  isNull(): string {
    return this.#range.hasNull ? `${this.#name} is null` : 'false';
  }
}

/**
 * Postgres's bigint and numeric, as their digits and the number of those that come after the point. DuckDB's own
 * decimals would not do: a sum in Postgres shows as many places as the longest value that went into it.
 */
export class Decimals implements Encoding {
  readonly stored: Encoding['stored'];
  readonly #name: string;
  readonly #isWide: boolean;
  readonly #range = new Range();
  readonly #places = new Range();
  /** Values with fewer places are stored with this many, the most among the first rows, so that they add up as they are. */
  #usualPlaces: number | undefined;

  constructor(name: string, isWide: boolean) {
    this.#name = name;
    this.#isWide = isWide;
    this.stored = [
      { name, type: isWide ? 'HUGEINT' : 'BIGINT' },
      { name: `${name}_places`, type: 'UTINYINT' },
    ];
  }

  encode(cells: Cells): Encoded[] {
    const { values, places } = digitsOf(cells);
    this.#places.cover(places);
    if (this.#places.most >= MOST_DIGITS) throw tooLong();
    this.#usualPlaces ??= this.#places.span?.most;
    const usual = this.#usualPlaces ?? 0;
    const zerosOf = (row: number): number => Math.max(0, usual - (places[row] as number));
    let areExact = true;
    for (let row = 0; row < values.length; row++) {
      if (values[row] === null) continue;
      const value = (values[row] as number) * (POWERS_OF_TEN[zerosOf(row)] as number);
      areExact &&= Number.isSafeInteger(value);
      values[row] = value;
    }
    this.#range.cover(values);
    const counts = { type: 'UTINYINT', values: places } as const;
    // Doubles are much quicker to hand over than big integers.
    if (areExact) return [{ type: 'DOUBLE', values }, counts];
    const whole = values.map((value, row) =>
      value === null ? null : this.#whole(value, `${textAt(cells, row)}${'0'.repeat(zerosOf(row))}`),
    );
    return [{ type: this.#isWide ? 'HUGEINT' : 'BIGINT', values: whole }, counts];
  }

  #whole(roughly: number, written: string): bigint {
    if (!(Math.abs(roughly) < 10 ** MOST_DIGITS)) throw tooLong();
    const whole = BigInt(written.replace('.', ''));
    if (this.#isWide || BigInt.asIntN(64, whole) === whole) return whole;
    throw new Unfit('a number has more than 18 digits', 'wide');
  }

  reading(): Reading {
    const [name, usual, scale] = [this.#name, this.#usualPlaces ?? 0, Math.max(0, this.#places.most)];
    const decode: Reading['decode'] = (value, places) => decimalText(String(value), scale, Number(places ?? scale));
    const places = this.#places.least < scale ? `${name}_places` : undefined;
    const reading = { places, scale, isExact: true, isSearchable: true, supports: 'sum', decode } as const;
    if (scale === usual) return { ...reading, value: name, span: this.#range.span };
    const factors = Array.from({ length: scale + 1 }, (_, count) => `1${'0'.repeat(scale - Math.max(count, usual))}`);
    const largest = Math.max(-this.#range.least, this.#range.most, 1) * 10 ** (scale - usual);
    const type = largest < 2 ** 62 ? 'bigint' : 'hugeint';
    return { ...reading, value: `(${name}::${type} * ([${factors.join(', ')}]::${type}[])[${name}_places + 1])` };
  }

  compare(operator: Comparison, operands: readonly string[]): string {
    const { value, scale = 0, span } = this.reading();
    return compareScaled(value, scale, operator, operands, span);
  }

  isNull(): string {
    return this.#range.hasNull ? `${this.#name} is null` : 'false';
  }
}

function tooLong(): Unfit {
  return new Unfit(`a number is not finite, or has more than ${MOST_DIGITS} digits`);
}

/** The last `scale` of the digits come after the point, and those beyond `places` are zeros. */
function decimalText(written: string, scale: number, places: number): string {
  if (scale === 0) return written;
  const sign = written.startsWith('-') ? '-' : '';
  const digits = written.slice(sign.length).padStart(scale + 1, '0');
  const point = digits.length - scale;
  return `${sign}${digits.slice(0, point)}${places > 0 ? '.' : ''}${digits.slice(point, point + places)}`;
}

/** An operand with more places than the column is rounded to the side that keeps the comparison's outcome. */
export function compareScaled(
  value: string,
  scale: number,
  operator: Comparison,
  operands: readonly string[],
  span?: Span,
): string {
  const literals = operands.flatMap((operand) => {
    if (!/^-?\d/.test(operand)) return String(operand === '-Infinity' ? -BEYOND_ALL : BEYOND_ALL);
    const [whole = '', fraction = ''] = operand.split('.');
    let scaled = BigInt(whole + fraction.slice(0, scale).padEnd(scale, '0'));
    if (/[1-9]/.test(fraction.slice(scale))) {
      if (operator === '=') return [];
      const below = operand.startsWith('-') ? scaled - 1n : scaled;
      scaled = operator === '<' || operator === '>=' ? below + 1n : below;
    }
    if (span && operator === '=' && (scaled < span.least || scaled > span.most)) return [];
    return String(scaled > BEYOND_ALL ? BEYOND_ALL : scaled < -BEYOND_ALL ? -BEYOND_ALL : scaled);
  });
  return comparisonSql(value, operator, literals);
}

/** Both databases take NaN as equal to itself and greater than all else, and the two zeros as equal. */
export class Floats implements Encoding {
  readonly stored: Encoding['stored'];
  readonly #name: string;
  readonly #parse: (text: string) => number;
  /** DuckDB may drop its sign. */
  #hasMinusZero = false;

  constructor(name: string, isReal: boolean) {
    this.#name = name;
    this.#parse = isReal ? (text) => Math.fround(Number(text)) : Number;
    this.stored = [{ name, type: 'DOUBLE' }];
  }

  encode(cells: Cells): Encoded[] {
    const texts = textsOf(cells);
    this.#hasMinusZero ||= texts.includes('-0');
    return [{ type: 'DOUBLE', values: texts.map((text) => (text === null ? null : this.#parse(text))) }];
  }

  reading(): Reading {
    const decode: Reading['decode'] = (value) => (Object.is(value, -0) ? '-0' : String(value));
    return { value: this.#name, isExact: !this.#hasMinusZero, supports: 'sum', decode };
  }

  compare(operator: Comparison, operands: readonly string[]): string {
    const literals = operands.map((operand) => `'${this.#parse(operand)}'::double`);
    return comparisonSql(this.#name, operator, literals);
  }

  isNull(): string {
    return `${this.#name} is null`;
  }
}
