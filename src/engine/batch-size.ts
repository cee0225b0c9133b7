import type { Row } from './api.ts';

/** The width of rows is unknown until some have come, so a cursor starts with few. */
export const FIRST_BATCH_ROWS = 16;
const MAX_BATCH_ROWS = 5000;
const BATCH_CHARACTERS = 8 * 2 ** 20;
const MAX_GROWTH = 8;

/** How many rows to fetch after these. */
export function nextBatchRows(rows: readonly Row[]): number {
  let characters = 1;
  for (const row of rows) for (const value of row) characters += value?.length ?? 0;
  return Math.min(MAX_BATCH_ROWS, Math.ceil(rows.length * Math.min(MAX_GROWTH, BATCH_CHARACTERS / characters)));
}
