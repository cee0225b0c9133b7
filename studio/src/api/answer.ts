import type { Grain } from '../../../src/query/query.ts';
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
  readonly grain: Grain | null;
}

export const COLUMNS = 'columns { name field label isMeasure type format grain }';

export function toRow(values: readonly unknown[], columns: readonly Column[]): Row {
  return values.map((value, index) => {
    if (value === null) return null;
    return columns[index]?.type === 'JSON' ? JSON.stringify(value) : String(value);
  });
}
