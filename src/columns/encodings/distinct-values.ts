import { randomInt } from 'node:crypto';
import type { Cells } from '../cells.ts';

const FNV_PRIME = 0x01000193;
const EMPTY = -1;

/**
 * Numbers each distinct value in the order of arrival. A Map would need a string for every cell that is looked up, and
 * three times the memory for every value that is kept.
 */
export class DistinctValues {
  size = 0;
  nullCode: number | undefined;
  /** The values one after another. That of a code runs from its offset to the next. */
  #bytes = Buffer.alloc(256);
  #offsets = new Uint32Array(16);
  /** Codes by hash, with linear probing. It is at most half full. */
  #table = new Int32Array(32).fill(EMPTY);
  /** Nobody can then prepare values that all collide. */
  readonly #seed = randomInt(2 ** 31);

  get bytes(): number {
    return this.#bytes.length + this.#offsets.byteLength + this.#table.byteLength;
  }

  text(code: number): string | null {
    return code === this.nullCode ? null : this.#bytes.toString('utf8', this.#offsets[code], this.#offsets[code + 1]);
  }

  find(text: string): number | undefined {
    const bytes = Buffer.from(text);
    const code = this.#table[this.#placeOf(bytes, 0, bytes.length)];
    return code === EMPTY ? undefined : code;
  }

  /** Adds the values that are new. `beforeNew` is called before the first of them. */
  codesOf({ bytes, starts, ends }: Cells, beforeNew?: () => void): number[] {
    const codes = new Array<number>(ends.length);
    let pending = beforeNew;
    for (let row = 0; row < ends.length; row++) {
      const start = starts[row] as number;
      const end = ends[row] as number;
      if (end < 0) this.nullCode ??= this.#append(bytes, 0, 0);
      const known = end < 0 ? (this.nullCode as number) : (this.#table[this.#placeOf(bytes, start, end)] as number);
      if (known === EMPTY) {
        pending?.();
        pending = undefined;
      }
      codes[row] = known === EMPTY ? this.add(bytes, start, end) : known;
    }
    return codes;
  }

  add(bytes: Buffer, start: number, end: number): number {
    const place = this.#placeOf(bytes, start, end);
    const known = this.#table[place] as number;
    if (known !== EMPTY) return known;
    const code = this.#append(bytes, start, end);
    this.#table[place] = code;
    if (2 * this.size > this.#table.length) this.#growTable();
    return code;
  }

  /** Where in the table the value is, or would go. */
  #placeOf(bytes: Buffer, start: number, end: number): number {
    const table = this.#table;
    const kept = this.#bytes;
    const offsets = this.#offsets;
    let hash = this.#seed;
    for (let at = start; at < end; at++) hash = Math.imul(hash ^ (bytes[at] as number), FNV_PRIME);
    for (let place = hash ^ (hash >>> 15); ; place++) {
      place &= table.length - 1;
      const code = table[place] as number;
      if (code === EMPTY) return place;
      let own = offsets[code] as number;
      if ((offsets[code + 1] as number) - own !== end - start) continue;
      let at = start;
      while (at < end && kept[own++] === bytes[at]) at++;
      if (at === end) return place;
    }
  }

  #append(bytes: Buffer, start: number, end: number): number {
    const used = this.#offsets[this.size] as number;
    const needed = used + end - start;
    if (needed > this.#bytes.length) this.#bytes = Buffer.concat([this.#bytes], Math.ceil(needed * 1.5));
    if (this.size + 1 === this.#offsets.length) {
      const offsets = new Uint32Array(2 * this.#offsets.length);
      offsets.set(this.#offsets);
      this.#offsets = offsets;
    }
    bytes.copy(this.#bytes, used, start, end);
    this.#offsets[this.size + 1] = needed;
    return this.size++;
  }

  #growTable(): void {
    this.#table = new Int32Array(2 * this.#table.length).fill(EMPTY);
    for (let code = 0; code < this.size; code++) {
      if (code === this.nullCode) continue;
      this.#table[this.#placeOf(this.#bytes, this.#offsets[code] as number, this.#offsets[code + 1] as number)] = code;
    }
  }
}
