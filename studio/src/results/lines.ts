import type { Column, Row } from '../api/answer.ts';

export interface Line {
  readonly kind: 'row' | 'subtotal' | 'total';
  readonly cells: Row;
  /** How many leading cells are dimension values. */
  readonly depth: number;
}

/** Dimensions come first among the columns, and subtotals are by the first of them. */
export interface Table {
  readonly columns: readonly Column[];
  readonly rows: readonly Row[];
  readonly subtotals?: readonly Row[];
  readonly total?: Row;
  readonly hasMore: boolean;
}

/** The rows, with each subtotal after the last row of its group. */
export function linesOf({ columns, rows, subtotals, total }: Table): { lines: Line[]; total?: Line } {
  const depth = columns.filter((column) => !column.isMeasure).length;
  const byGroup = new Map(subtotals?.map((cells) => [cells[0], cells]));
  const lines: Line[] = [];
  for (const [index, cells] of rows.entries()) {
    lines.push({ kind: 'row', cells, depth });
    const subtotal = rows[index + 1]?.[0] !== cells[0] && byGroup.get(cells[0]);
    if (subtotal) lines.push({ kind: 'subtotal', cells: subtotal, depth: 1 });
  }
  return { lines, total: total && { kind: 'total', cells: total, depth: 0 } };
}
