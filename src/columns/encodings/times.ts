import type { Comparison } from '../../plan/columns/column-scan.ts';
import { type Cells, textsOf } from '../cells.ts';
import { comparisonSql, type Encoded, type Encoding, type Reading, Unfit } from './encoding.ts';

const TIME = /^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)(?:\.(\d{1,6}))?(?:([+-])(\d\d)(?::(\d\d))?(?::(\d\d))?)?$/;
const INFINITY = 2n ** 62n;
const MICROSECONDS = 1_000_000n;
/** A day inside the years 1 to 9999, so that no zone moves a time out of them. */
const [EARLIEST_MS, LATEST_MS] = [Date.parse('0001-01-02T00:00:00Z'), Date.parse('9999-12-31T23:59:59Z')];

/** Timestamps with or without a zone, as microseconds since 1970. */
export class Times implements Encoding {
  readonly stored: Encoding['stored'];
  readonly #name: string;

  constructor(name: string) {
    this.#name = name;
    this.stored = [{ name, type: 'BIGINT' }];
  }

  encode(cells: Cells): Encoded[] {
    return [{ type: 'BIGINT', values: textsOf(cells).map((text) => (text === null ? null : microseconds(text))) }];
  }

  reading(): Reading {
    return { value: this.#name, isExact: true, supports: 'order', decode: (value) => timeText(value as bigint) };
  }

  compare(operator: Comparison, operands: readonly string[]): string {
    return comparisonSql(this.#name, operator, operands.map(microseconds).map(String));
  }

  isNull(): string {
    return `${this.#name} is null`;
  }
}

function microseconds(text: string): bigint {
  if (text.endsWith('infinity')) return text.startsWith('-') ? -INFINITY : INFINITY;
  const [, date, clock, fraction = '', sign, hours = 0, minutes = 0, seconds = 0] = TIME.exec(text) ?? [];
  const offsetMs = ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * (sign === '-' ? -1000 : 1000);
  const instantMs = Date.parse(`${date}T${clock}Z`) - offsetMs;
  if (!(instantMs >= EARLIEST_MS && instantMs <= LATEST_MS))
    throw new Unfit('a time is outside the years 1 to 9999', 'coded');
  return BigInt(instantMs) * 1000n + BigInt(fraction.padEnd(6, '0'));
}

/** Postgres ignores the zone where it reads a timestamp without one. */
function timeText(value: bigint): string {
  if (value === INFINITY || value === -INFINITY) return value < 0n ? '-infinity' : 'infinity';
  const fraction = ((value % MICROSECONDS) + MICROSECONDS) % MICROSECONDS;
  const second = new Date(Number((value - fraction) / 1000n)).toISOString().slice(0, 19);
  return `${second}.${String(fraction).padStart(6, '0')}Z`;
}
