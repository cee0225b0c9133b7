// Answers in a form in which equal values are equal text, for comparing them with each other or with expected rows.
import type { TextRow } from '../db/send.ts';
import { textWriter } from '../formats/cells.ts';
import type { Plan } from '../plan/plan.ts';
import { type DataType, isNumberKind, TYPES } from '../query/data-type.ts';

/** The last digits of a quotient, or of a sum of floats, depend on how Postgres came by it. */
const DIGITS = 12;
const FRACTION = new RegExp(`^(-?\\d+\\.0*\\d{0,${DIGITS}})\\d*$`);

export function comparableNumber(written: string, { kind }: DataType): string {
  if (kind === 'float') return String(Number(Number(written).toPrecision(DIGITS)));
  return FRACTION.exec(written)?.[1]?.replace(/\.?0*$/, '') ?? written;
}

export function comparableRows(rows: readonly TextRow[], { columns, timeZone }: Plan): TextRow[] {
  const writers = columns.map(({ type = TYPES.text }) =>
    isNumberKind(type.kind) ? (value: string) => comparableNumber(value, type) : textWriter(type, timeZone),
  );
  return rows.map((row) => writers.map((write, place) => (typeof row[place] === 'string' ? write(row[place]) : null)));
}

/** The rows of `rows` that `others` lacks. A row that is there twice must be in `others` twice. */
export function rowsMissingFrom(others: readonly TextRow[], rows: readonly TextRow[]): TextRow[] {
  const left = new Map<string, number>();
  for (const key of others.map((row) => JSON.stringify(row))) left.set(key, (left.get(key) ?? 0) + 1);
  return rows.filter((row) => {
    const key = JSON.stringify(row);
    const count = left.get(key) ?? 0;
    left.set(key, count - 1);
    return count <= 0;
  });
}

export function formatRow(row: TextRow): string {
  return row.map((value) => value ?? 'null').join(', ');
}
