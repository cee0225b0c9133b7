import type { ValueType } from './catalog.ts';

/** A value as text, so that no digit is lost. */
export type Cell = string | null;
export type Row = readonly Cell[];

export interface Column {
  readonly name: string;
  readonly field: string;
  readonly label: string;
  readonly isMeasure: boolean;
  readonly type: ValueType;
  readonly format: string | null;
  readonly grain: string | null;
  readonly part?: string | null;
  /** For a column that a comparison adds: the measure's column that it stands beside, and what it shows. */
  readonly compares?: { readonly column: string; readonly as: 'earlier' | 'change' | 'share' };
  readonly isRank?: boolean;
}

/** The value that a dimension has in some row or cell. */
export interface Pin {
  readonly column: Column;
  readonly value: Cell;
}

/** The name of a segment's rest. "Other" is often a real value, from which the rest could not be told apart. */
export const REST = '(all others)';

/** The rest is often the largest group, but it is not one of the top. */
export function restLast<Item>(items: readonly Item[], cellOf: (item: Item) => Cell | undefined): Item[] {
  return items.toSorted((a, b) => Number(cellOf(a) === REST) - Number(cellOf(b) === REST));
}

export const COLUMNS = 'columns { name field label isMeasure type format grain part }';

export function toRow(values: readonly unknown[], columns: readonly Column[]): Row {
  return values.map((value, index) => {
    if (value === null) return null;
    return columns[index]?.type === 'JSON' ? JSON.stringify(value) : String(value);
  });
}
