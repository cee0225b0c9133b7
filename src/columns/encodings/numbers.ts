import type { DuckDBValue } from '@duckdb/node-api';
import type { Comparison } from '../../plan/columns/column-scan.ts';
import { comparisonSql, type Encoding, type Reading, Unfit } from './encoding.ts';

/** DuckDB's widest integer holds any number of this many digits. */
const MOST_DIGITS = 38;
const BEYOND_ALL = 10n ** BigInt(MOST_DIGITS);
/** A double holds any whole number of this many digits, and is quicker to read. */
const DOUBLE_DIGITS = 15;

/** Postgres's smallint and integer. */
export class Integers implements Encoding {
  readonly stored: Encoding['stored'];
  readonly #name: string;

  constructor(name: string) {
    this.#name = name;
    this.stored = [{ name, type: 'INTEGER' }];
  }

  encode(texts: readonly (string | null)[]): DuckDBValue[][] {
    return [texts.map((text) => (text === null ? null : Number(text)))];
  }

  reading(): Reading {
    return { value: this.#name, isExact: true, supports: 'sum', decode: String };
  }

  compare(operator: Comparison, operands: readonly string[]): string {
    return compareScaled(this.#name, 0, operator, operands);
  }

  isNull(): string {
    return `${this.#name} is null`;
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
  #fewestPlaces = Infinity;
  #mostPlaces = 0;

  constructor(name: string, isWide: boolean) {
    this.#name = name;
    this.#isWide = isWide;
    this.stored = [
      { name, type: isWide ? 'HUGEINT' : 'BIGINT' },
      { name: `${name}_places`, type: 'UTINYINT' },
    ];
  }

  encode(texts: readonly (string | null)[]): DuckDBValue[][] {
    const places: (number | null)[] = [];
    const values = texts.map((text) => {
      if (text === null) {
        places.push(null);
        return null;
      }
      const point = text.indexOf('.');
      const count = point < 0 ? 0 : text.length - point - 1;
      if (count < this.#fewestPlaces) this.#fewestPlaces = count;
      if (count > this.#mostPlaces) this.#mostPlaces = count;
      places.push(count);
      return this.#whole(point < 0 ? text : text.slice(0, point) + text.slice(point + 1), count);
    });
    return [values, places];
  }

  #whole(digits: string, places: number): bigint {
    const roughly = Number(digits);
    if (!Number.isFinite(roughly) || places >= MOST_DIGITS || Math.abs(roughly) >= 10 ** MOST_DIGITS)
      throw new Unfit(`a number is not finite, or has more than ${MOST_DIGITS} digits`);
    if (digits.length <= DOUBLE_DIGITS) return BigInt(roughly);
    const whole = BigInt(digits);
    if (this.#isWide || BigInt.asIntN(64, whole) === whole) return whole;
    throw new Unfit('a number has more than 18 digits', 'wide');
  }

  reading(): Reading {
    const [name, most] = [this.#name, this.#mostPlaces];
    const decode: Reading['decode'] = (value, places) => decimalText(String(value), most, Number(places ?? most));
    if (this.#fewestPlaces >= most) return { value: name, isExact: true, supports: 'sum', decode };
    const factors = Array.from({ length: most + 1 }, (_, places) => `1${'0'.repeat(most - places)}`);
    const value = `(${name}::hugeint * ([${factors.join(', ')}]::hugeint[])[${name}_places + 1])`;
    return { value, places: `${name}_places`, isExact: true, supports: 'sum', decode };
  }

  compare(operator: Comparison, operands: readonly string[]): string {
    return compareScaled(this.reading().value, this.#mostPlaces, operator, operands);
  }

  isNull(): string {
    return `${this.#name} is null`;
  }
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
function compareScaled(value: string, scale: number, operator: Comparison, operands: readonly string[]): string {
  const literals = operands.flatMap((operand) => {
    if (!/^-?\d/.test(operand)) return String(operand === '-Infinity' ? -BEYOND_ALL : BEYOND_ALL);
    const [whole = '', fraction = ''] = operand.split('.');
    let scaled = BigInt(whole + fraction.slice(0, scale).padEnd(scale, '0'));
    if (/[1-9]/.test(fraction.slice(scale))) {
      if (operator === '=') return [];
      const below = operand.startsWith('-') ? scaled - 1n : scaled;
      scaled = operator === '<' || operator === '>=' ? below + 1n : below;
    }
    return String(scaled > BEYOND_ALL ? BEYOND_ALL : scaled < -BEYOND_ALL ? -BEYOND_ALL : scaled);
  });
  return comparisonSql(value, operator, literals);
}

/** Both databases take NaN as equal to itself and greater than all else, and the two zeros as equal. */
export class Floats implements Encoding {
  readonly stored: Encoding['stored'];
  readonly #name: string;
  readonly #parse: (text: string) => number;

  constructor(name: string, isReal: boolean) {
    this.#name = name;
    this.#parse = isReal ? (text) => Math.fround(Number(text)) : Number;
    this.stored = [{ name, type: 'DOUBLE' }];
  }

  encode(texts: readonly (string | null)[]): DuckDBValue[][] {
    return [texts.map((text) => (text === null ? null : this.#parse(text)))];
  }

  reading(): Reading {
    const decode: Reading['decode'] = (value) => (Object.is(value, -0) ? '-0' : String(value));
    return { value: this.#name, isExact: true, supports: 'sum', decode };
  }

  compare(operator: Comparison, operands: readonly string[]): string {
    const literals = operands.map((operand) => `'${this.#parse(operand)}'::double`);
    return comparisonSql(this.#name, operator, literals);
  }

  isNull(): string {
    return `${this.#name} is null`;
  }
}
