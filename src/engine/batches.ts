import type { Row } from './api.ts';

/** Few, since nothing is known yet of how wide they are. */
export const FIRST_ROWS = 50;
const BATCH_ROWS = 5000;
const BATCH_CHARACTERS = 8 * 2 ** 20;

function charactersOf(rows: readonly Row[]): number {
  let characters = 0;
  for (const row of rows) for (const cell of row) characters += cell?.length ?? 0;
  return characters;
}

/** Reads a cursor, whose `FIRST_ROWS` are given, in batches of a bounded size. Each fetch goes by the width of the last. */
export async function* sizedBatches(
  first: readonly Row[],
  fetch: (count: number) => Promise<readonly Row[]>,
): AsyncGenerator<readonly Row[]> {
  let batch: readonly Row[] = [];
  let held = 0;
  for (let [rows, asked] = [first, FIRST_ROWS]; ; rows = await fetch(asked)) {
    const characters = charactersOf(rows);
    batch = batch.concat(rows);
    held += characters;
    if (rows.length < asked) break;
    if (batch.length >= BATCH_ROWS || held >= BATCH_CHARACTERS) {
      yield batch;
      [batch, held] = [[], 0];
    }
    asked = Math.min(BATCH_ROWS - batch.length, Math.ceil(((BATCH_CHARACTERS - held) * rows.length) / characters));
  }
  if (batch.length > 0) yield batch;
}
