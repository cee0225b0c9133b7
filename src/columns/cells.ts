// Rows as Postgres's COPY writes them. Values stay bytes, as making a string of each would take most of the time to copy.
import type { TextRow } from '../db/send.ts';

/** One column of a chunk. The value of a row is the UTF-8 from its start to its end, and is null if its end is -1. */
export interface Cells {
  readonly bytes: Buffer;
  readonly starts: Int32Array;
  readonly ends: Int32Array;
}

/** As many rows as DuckDB takes at once, by column. */
export type Chunk = readonly Cells[];

const CHUNK_ROWS = 2048;
const BATCH_BYTES = 3 * 2 ** 20;
const [TAB, NEWLINE, BACKSLASH, CAPITAL_N] = [9, 10, 92, 78];
const UNESCAPED = new Map(
  [...'bfnrtv'].map((letter, index) => [letter.charCodeAt(0), '\b\f\n\r\t\v'.charCodeAt(index)]),
);

export function textAt({ bytes, starts, ends }: Cells, row: number): string | null {
  const end = ends[row] as number;
  return end < 0 ? null : bytes.toString('utf8', starts[row], end);
}

export function textsOf(cells: Cells): (string | null)[] {
  return Array.from(cells.ends, (_, row) => textAt(cells, row));
}

/** The output of a COPY, in batches of whole lines. */
export async function* batchesOf(stream: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let [pieces, size] = [[] as Buffer[], 0];
  for await (const piece of stream) {
    size += piece.length;
    const end = size < BATCH_BYTES ? 0 : piece.lastIndexOf(NEWLINE) + 1;
    if (end > 0) {
      yield Buffer.concat([...pieces, piece.subarray(0, end)]);
      [pieces, size] = [[], piece.length - end];
    }
    pieces.push(piece.subarray(end));
  }
  if (size > 0) yield Buffer.concat(pieces);
}

export function batchOf(rows: readonly TextRow[]): Buffer {
  const escaped = (value: string | null): string =>
    value?.replaceAll('\\', '\\\\').replaceAll('\t', '\\t').replaceAll('\n', '\\n') ?? '\\N';
  return Buffer.from(rows.map((row) => `${row.map(escaped).join('\t')}\n`).join(''));
}

/** Escapes are undone in place, so a batch can be read only once. Each chunk lasts until the next is asked for. */
export function* chunksOf(bytes: Buffer, width: number): Generator<Chunk> {
  const [starts, ends] = [new Int32Array(width * CHUNK_ROWS), new Int32Array(width * CHUNK_ROWS)];
  for (let at = 0; at < bytes.length; ) {
    const [rows, next] = split(bytes, at, starts, ends);
    at = next;
    yield Array.from({ length: width }, (_, column) => {
      const range = [column * CHUNK_ROWS, column * CHUNK_ROWS + rows] as const;
      return { bytes, starts: starts.subarray(...range), ends: ends.subarray(...range) };
    });
  }
}

function split(bytes: Buffer, from: number, starts: Int32Array, ends: Int32Array): [rows: number, next: number] {
  let [at, row] = [from, 0];
  for (; row < CHUNK_ROWS && at < bytes.length; row++) {
    for (let cell = row; cell < starts.length; cell += CHUNK_ROWS) {
      const start = at;
      let hasEscape = false;
      for (let byte = bytes[at] ?? NEWLINE; byte !== TAB && byte !== NEWLINE; byte = bytes[++at] ?? NEWLINE)
        if (byte === BACKSLASH) hasEscape = true;
      starts[cell] = start;
      ends[cell] = hasEscape ? undoEscapes(bytes, start, at) : at;
      at++;
    }
  }
  return [row, at];
}

/** Gives the value's new end. */
function undoEscapes(bytes: Buffer, start: number, end: number): number {
  if (bytes[start] === BACKSLASH && bytes[start + 1] === CAPITAL_N) return -1;
  let written = start;
  for (let at = start; at < end; at++) {
    const isEscape = bytes[at] === BACKSLASH;
    const byte = bytes[isEscape ? ++at : at] as number;
    bytes[written++] = isEscape ? (UNESCAPED.get(byte) ?? byte) : byte;
  }
  return written;
}
