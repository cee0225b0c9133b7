// A sheet is a result laid out for the grid, with its totals in their places.
import type { Column, Pin, Row } from '../api/answer.ts';

export interface Line {
  readonly kind: 'row' | 'subtotal' | 'total';
  readonly cells: Row;
  /** How many leading cells are dimension values. */
  readonly depth: number;
}

export interface SheetColumn extends Column {
  /** In a pivot table, the heading above a measure, and its value across. A row's total has no such value. */
  readonly under?: { readonly label: string; readonly pin?: Pin };
}

export interface Sheet {
  readonly columns: readonly SheetColumn[];
  readonly lines: readonly Line[];
  readonly total?: Line;
  /** What it leaves out. */
  readonly notes?: readonly string[];
}

export interface Totals {
  /** The names of the dimensions that they are grouped by. */
  readonly by: readonly string[];
  /** The names of the measures that have a value here. */
  readonly measures: readonly string[];
  readonly rows: readonly Row[];
}

/** Dimensions come first among the columns, and the rows of totals have the same columns. */
export interface Table {
  readonly columns: readonly Column[];
  readonly rows: readonly Row[];
  readonly totals: readonly Totals[];
  readonly hasMore: boolean;
}

export function totalsBy({ totals }: Table, names: readonly string[]): Totals | undefined {
  return totals.find(({ by }) => by.length === names.length && by.every((name) => names.includes(name)));
}

/** The rows, with each subtotal after the last row of its group. Subtotals are by the first cell. */
export function withSubtotals(rows: readonly Line[], subtotals: readonly Row[] = []): Line[] {
  const byGroup = new Map(subtotals.map((cells) => [cells[0], cells]));
  const lines: Line[] = [];
  for (const [index, line] of rows.entries()) {
    lines.push(line);
    const subtotal = rows[index + 1]?.cells[0] !== line.cells[0] && byGroup.get(line.cells[0]);
    if (subtotal) lines.push({ kind: 'subtotal', cells: subtotal, depth: 1 });
  }
  return lines;
}

export function sheetOf(table: Table, subtotalsBy?: string): Sheet {
  const { columns, rows } = table;
  const depth = columns.filter((column) => !column.isMeasure).length;
  const lines = rows.map((cells): Line => ({ kind: 'row', cells, depth }));
  const [total] = totalsBy(table, [])?.rows ?? [];
  return {
    columns,
    lines: subtotalsBy ? withSubtotals(lines, totalsBy(table, [subtotalsBy])?.rows) : lines,
    total: total && { kind: 'total', cells: total, depth: 0 },
  };
}

/** The dimension values that a cell stands for. */
export function pinsOf({ columns }: Sheet, { cells, depth }: Line, { under }: SheetColumn): Pin[] {
  const ofLine = columns.slice(0, depth).map((column, index) => ({ column, value: cells[index] ?? null }));
  return under?.pin ? [...ofLine, under.pin] : ofLine;
}
