import type { Table } from '../generation.ts';

const DAY_COLUMN = /^(d_|full_?|calendar_?|date_)?(date|day)$/i;

export function dateColumnsOf({ columns }: Pick<Table, 'columns'>): string[] {
  return [...columns].flatMap(([name, { kind }]) => (kind === 'date' ? [name] : []));
}

/** The table's key, if that is one date. */
export function dateKeyOf({ key, columns }: Pick<Table, 'key' | 'columns'>): string | undefined {
  const [only = '', other] = key;
  return other === undefined && columns.get(only)?.kind === 'date' ? only : undefined;
}

/** Which column of a date table holds each row's own day. `periodStarts` are known to hold something else. */
export function dayColumnOf(
  table: Pick<Table, 'key' | 'columns'>,
  periodStarts: readonly string[],
): string | undefined {
  const dates = dateColumnsOf(table).filter((column) => !periodStarts.includes(column));
  return dateKeyOf(table) ?? (dates.length === 1 ? dates[0] : dates.find((column) => DAY_COLUMN.test(column)));
}
