import type { Cell } from '../api/answer.ts';
import { isNumber, isTime } from '../api/catalog.ts';
import type { Formatter } from './format.ts';
import type { Line, SheetColumn } from './sheet.ts';

const CHARACTER = 8.4;
const PADDING = 28;
const SORT_ARROW = 20;
const NARROWEST = 110;
const WIDEST_TEXT = 360;

function greatest(lines: readonly Line[], index: number, size: (cell: string) => number): Cell {
  let best: Cell = null;
  let bestSize = -Infinity;
  for (const { cells } of lines) {
    const cell = cells[index] ?? null;
    const cellSize = cell === null ? -Infinity : size(cell);
    if (cellSize > bestSize) [best, bestSize] = [cell, cellSize];
  }
  return best;
}

/**
 * Widths are fixed up front, or columns would jump as rows scroll in. Only text is ever cut short: a column of
 * numbers or times fits its longest.
 */
export function widthOf(column: SheetColumn, index: number, lines: readonly Line[], format: Formatter): number {
  const sizes = [(cell: string): number => cell.length];
  if (isNumber(column.type)) sizes.push((cell) => Math.abs(Number(cell)));
  const characters = Math.max(...sizes.map((size) => format(greatest(lines, index, size)).length)) + 1;
  const widest = isNumber(column.type) || isTime(column.type) ? Infinity : WIDEST_TEXT;
  const heading = Math.min(
    Math.max(column.label.length, column.under?.label.length ?? 0) * CHARACTER + SORT_ARROW,
    WIDEST_TEXT,
  );
  return Math.ceil(Math.max(NARROWEST, Math.max(heading, Math.min(characters * CHARACTER, widest)) + PADDING));
}
