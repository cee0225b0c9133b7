// Compares an answer with a test's `expect` rows.

import type { PlannedInput } from '../../api/named-queries.ts';
import type { TextRow } from '../../db/send.ts';
import type { QueryTest } from '../../model/schema/queries.ts';
import { type DataType, isNumberKind, TYPES } from '../../query/data-type.ts';
import { comparableNumber, formatRow } from '../comparable-rows.ts';

/** A number that is written with this many decimals, or more, stands for whatever rounds to it. */
const ROUNDED_PLACES = 4;
const MOST_SHOWN = 10;

/** A line for each difference, given the answer's comparable rows. Their order counts only if the query sorts them. */
export function differences({ expect }: QueryTest, { query, plan }: PlannedInput, rows: readonly TextRow[]): string[] {
  const expected = expect.map((row) =>
    plan.columns.map(({ alias }, place) => asText(Array.isArray(row) ? row[place] : row[alias])),
  );
  const matches = (wanted: TextRow | undefined, row: TextRow): boolean =>
    plan.columns.every(({ type = TYPES.text }, place) => isEqual(wanted?.[place] ?? null, row[place] ?? null, type));
  const unexpected = [...rows];
  const missing = expected.filter((wanted) => {
    const place = unexpected.findIndex((row) => matches(wanted, row));
    return place < 0 || !unexpected.splice(place, 1);
  });
  const lines = [...listed('missing', missing), ...listed('unexpected', unexpected)];
  if (lines.length > 0 || !query.orderBy?.length) return lines;
  return rows.every((row, index) => matches(expected[index], row)) ? [] : listed('in another order', rows);
}

function listed(title: string, rows: readonly TextRow[]): string[] {
  const more = rows.length > MOST_SHOWN ? [`${title}: ${rows.length - MOST_SHOWN} more`] : [];
  return [...rows.slice(0, MOST_SHOWN).map((row) => `${title}: ${formatRow(row)}`), ...more];
}

function asText(value: unknown): string | null {
  if (value === null || value === undefined) return null;
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

function isEqual(expected: string | null, actual: string | null, type: DataType): boolean {
  if (expected === null || actual === null || expected === actual) return expected === actual;
  if (type.kind === 'json') return [expected, JSON.stringify(expected)].includes(JSON.stringify(JSON.parse(actual)));
  // A timestamp that is grouped by day or month is midnight, which people write as a date.
  if (type.kind === 'timestamp' || type.kind === 'timestamptz') {
    const written = expected.includes(':') ? expected.replace(' ', 'T') : `${expected}T00:00:00`;
    return [actual, actual.replace(/(Z|[+-]\d\d:\d\d)$/, '')].includes(written);
  }
  if (!isNumberKind(type.kind)) return false;
  if (comparableNumber(expected, type) === actual) return true;
  const places = /\.(\d+)$/.exec(expected)?.[1]?.length ?? 0;
  return places >= ROUNDED_PLACES && Math.abs(Number(actual) - Number(expected)) <= 0.5 * 10 ** -places;
}
