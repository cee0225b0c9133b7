// Writes many rows as JSON in UTF-8, byte by byte. Joining strings and then encoding them takes twice as long.
import type { AnswerColumn, Row } from '../engine/api.ts';
import type { TypeKind } from '../query/data-type.ts';
import type { JsonStyle } from './cells.ts';
import { cellsOf, type RowTemplate } from './json-rows.ts';

const [SPACE, QUOTE, COMMA, LETTER_T, BACKSLASH, TILDE] = [32, 34, 44, 84, 92, 126] as const;
/** Node's own encoder is quicker for a longer text. */
const SHORT_TEXT = 100;
/** The kinds that `jsonWriter` only puts in quotes, unless they need escapes. A timestamp also gets its T. */
const QUOTED: readonly TypeKind[] = ['text', 'other', 'date', 'timestamp'];

/** What `jsonRowWriter` gives for these rows, with commas between them. Nothing if that takes over `mostBytes`. */
export function jsonRowBytes(
  rows: readonly Row[],
  template: RowTemplate,
  columns: readonly AnswerColumn[],
  style: JsonStyle,
  mostBytes: number,
): Buffer | undefined {
  const laidOut = cellsOf(template, columns, style);
  const cells = laidOut.cells.map(({ before, place, write, kind }) => {
    return { before: Buffer.from(before), place, write, isQuoted: QUOTED.includes(kind), hasT: kind === 'timestamp' };
  });
  const after = Buffer.from(laidOut.after);
  const fixedBytes = cells.reduce((sum, { before }) => sum + before.length + 2, after.length + 1);
  let likelyBytes = fixedBytes * rows.length;
  for (const row of rows) for (const { place } of cells) likelyBytes += row[place]?.length ?? 2;

  const output = new Output(Math.min(likelyBytes, mostBytes));
  for (const row of rows) {
    if (output.length > 0) output.addByte(COMMA);
    for (const { before, place, write, isQuoted, hasT } of cells) {
      output.addBytes(before);
      const value = row[place];
      if (value === null || value === undefined) output.addText('null');
      else if (!isQuoted || !output.addPlainInQuotes(value, hasT)) output.addText(write(value));
      if (output.length > mostBytes) return undefined;
    }
    output.addBytes(after);
  }
  return output.finish();
}

class Output {
  length = 0;
  #bytes: Buffer;

  constructor(likelyBytes: number) {
    this.#bytes = Buffer.allocUnsafe(likelyBytes + SHORT_TEXT);
  }

  addByte(byte: number): void {
    this.#withRoom(1)[this.length++] = byte;
  }

  addBytes(added: Buffer): void {
    const bytes = this.#withRoom(added.length);
    let end = this.length;
    for (let at = 0; at < added.length; at++) bytes[end++] = added[at] as number;
    this.length = end;
  }

  addText(text: string): void {
    if (text.length <= SHORT_TEXT) {
      const bytes = this.#withRoom(text.length);
      let [at, end] = [0, this.length];
      for (; at < text.length && text.charCodeAt(at) <= TILDE; at++) bytes[end++] = text.charCodeAt(at);
      if (at === text.length) {
        this.length = end;
        return;
      }
    }
    this.length += this.#withRoom(Buffer.byteLength(text)).write(text, this.length);
  }

  /** Adds nothing, and gives false, unless the text is short and is ASCII that needs no escapes. */
  addPlainInQuotes(text: string, hasT: boolean): boolean {
    if (text.length > SHORT_TEXT) return false;
    const bytes = this.#withRoom(text.length + 2);
    let end = this.length;
    let lacksT = hasT;
    bytes[end++] = QUOTE;
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code < SPACE || code > TILDE || code === QUOTE || code === BACKSLASH) return false;
      bytes[end++] = lacksT && code === SPACE ? LETTER_T : code;
      lacksT &&= code !== SPACE;
    }
    bytes[end++] = QUOTE;
    this.length = end;
    return true;
  }

  /** The cache counts only the result's length, so much unused room is not left attached to it. */
  finish(): Buffer {
    const written = this.#bytes.subarray(0, this.length);
    return this.length < 0.8 * this.#bytes.length ? Buffer.from(written) : written;
  }

  #withRoom(count: number): Buffer {
    if (this.length + count > this.#bytes.length) {
      const larger = Buffer.allocUnsafe(Math.ceil(1.5 * (this.length + count)));
      this.#bytes.copy(larger, 0, 0, this.length);
      this.#bytes = larger;
    }
    return this.#bytes;
  }
}
