// The types that a model's parameters can have, and which values each takes. The model's defaults and callers' values
// pass the same check, so no value that Postgres would refuse is ever bound.
import { Temporal } from 'temporal-polyfill';
import { type DataType, TYPES } from './data-type.ts';

interface ParameterKind {
  readonly type: DataType;
  /** What its values look like, for messages. */
  readonly expected: string;
  accepts(value: string): boolean;
}

const DECIMAL = /^[+-]?(\d{1,100}(\.\d{0,100})?|\.\d{1,100})(e[+-]?\d{1,2})?$/i;
const DATE = /^\d{4}-\d\d-\d\d$/;
const TIME = /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:[0-5]\d(\.\d{1,6})?)?)?$/;
const OFFSET = /(?<=:[\d.]+)(Z|[+-](0\d|1[0-5])(:?[0-5]\d)?)$/;
const SPAN = /(\d{1,11}) *(second|minute|hour|day|week|month|year)s? */gi;
const DAYS = { second: 1 / 86_400, minute: 1 / 1440, hour: 1 / 24, day: 1, week: 7, month: 365 / 12, year: 365 };
/** Added to a time, a longer one could overflow, and the error would tell of rows that the caller may not see. */
const MAX_INTERVAL_YEARS = 1000;

export const PARAMETER_TYPES = {
  integer: { type: TYPES.integer, expected: 'a whole number of 32 bits', accepts: (value) => isWhole(value, 32) },
  bigint: { type: TYPES.bigint, expected: 'a whole number of 64 bits', accepts: (value) => isWhole(value, 64) },
  decimal: { type: TYPES.decimal, expected: 'a number', accepts: (value) => DECIMAL.test(value) },
  float: { type: TYPES.float, expected: 'a number', accepts: (value) => DECIMAL.test(value) },
  text: { type: TYPES.text, expected: 'text', accepts: (value) => !value.includes('\0') },
  boolean: { type: TYPES.boolean, expected: 'true or false', accepts: (value) => /^(true|false)$/.test(value) },
  date: {
    type: TYPES.date,
    expected: 'a date such as 2024-03-15',
    accepts: (value) => DATE.test(value) && isTime(value),
  },
  timestamp: { type: TYPES.timestamp, expected: 'a time such as 2024-03-15T09:30:00', accepts: isTime },
  timestamptz: {
    type: TYPES.timestamptz,
    expected: 'a time such as 2024-03-15T09:30:00Z',
    accepts: (value) => isTime(value.replace(OFFSET, '')),
  },
  interval: {
    type: { kind: 'interval', sql: 'interval', oid: 1186 },
    expected: `a length of time such as "7 days", of at most ${MAX_INTERVAL_YEARS} years`,
    accepts: isInterval,
  },
} as const satisfies Record<string, ParameterKind>;

export type ParameterType = keyof typeof PARAMETER_TYPES;

export interface ParameterValues {
  readonly type: ParameterType;
  /** If given, the only ones that it takes. */
  readonly values?: readonly string[] | undefined;
}

const MOST_LISTED = 20;
const MAX_VALUE_LENGTH = 10_000;

/** What the parameter takes, in words, if it does not take this value. */
export function expectedInstead(value: string, { type, values }: ParameterValues): string | undefined {
  if (value.length > MAX_VALUE_LENGTH) return `at most ${MAX_VALUE_LENGTH} characters`;
  if (!PARAMETER_TYPES[type].accepts(value)) return PARAMETER_TYPES[type].expected;
  const isNumber = type !== 'text' && DECIMAL.test(value);
  const plain = (each: string): string => (isNumber ? each.replace(/(\.\d*[1-9])0+$|\.0*$/, '$1') : each);
  if (!values || values.some((each) => plain(each) === plain(value))) return undefined;
  return `one of ${values.slice(0, MOST_LISTED).join(', ')}${values.length > MOST_LISTED ? ', …' : ''}`;
}

/** The value with nothing left to a session's settings: a time that has no offset is read in `zone`. */
export function inZone(value: string, type: ParameterType, zone: string): string {
  if (type !== 'timestamptz' || OFFSET.test(value)) return value;
  return Temporal.PlainDateTime.from(value).toZonedDateTime(zone).toInstant().toString();
}

export function isWhole(written: string, bits: number): boolean {
  return /^-?\d{1,19}$/.test(written) && BigInt.asIntN(bits, BigInt(written)) === BigInt(written);
}

function isTime(value: string): boolean {
  try {
    return TIME.test(value) && Temporal.PlainDateTime.from(value).year > 0;
  } catch (error) {
    if (error instanceof RangeError) return false;
    throw error;
  }
}

/** Such as `7 days` or `1 hour 30 minutes`, with each unit once. */
export function isInterval(value: string): boolean {
  const spans = [...value.toLowerCase().matchAll(SPAN)];
  const units = spans.map(([, , unit]) => unit as keyof typeof DAYS);
  const days = units.reduce((sum, unit, index) => sum + Number(spans[index]?.[1]) * DAYS[unit], 0);
  const isOnlySpans = spans.length > 0 && value.replace(SPAN, '') === '';
  return isOnlySpans && new Set(units).size === units.length && days <= MAX_INTERVAL_YEARS * DAYS.year;
}
