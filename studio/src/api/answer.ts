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

export const COLUMNS = 'columns { name field label isMeasure type format grain part }';

export function toRow(values: readonly unknown[], columns: readonly Column[]): Row {
  return values.map((value, index) => {
    if (value === null) return null;
    return columns[index]?.type === 'JSON' ? JSON.stringify(value) : String(value);
  });
}
