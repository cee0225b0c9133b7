import { suggest } from '../model/suggest.ts';
import type { Renames } from '../tables/shape.ts';

const MAX_NAME_BYTES = 63;

export function checkNames(columns: readonly string[]): void {
  const seen = new Set<string>();
  for (const column of columns) {
    if (seen.has(column)) throw new Error(`Two columns are named ${column}. Give one another name.`);
    if (Buffer.byteLength(column) > MAX_NAME_BYTES) {
      throw new Error(`The column name ${column} is over ${MAX_NAME_BYTES} bytes. Shorten it with "rename".`);
    }
    seen.add(column);
  }
}

/** Stored columns that still have their original names are renamed, so that they keep their values and history. */
export function renamesOf(pairs: readonly (readonly [original: string, name: string])[]): Renames {
  const inUse = new Set(pairs.map(([, name]) => name));
  return new Map(pairs.filter(([original]) => !inUse.has(original)));
}

export function requireColumn(role: string, column: string, columns: readonly string[]): void {
  if (columns.includes(column)) return;
  throw new Error(`The ${role} "${column}" is not among the columns. ${suggest(column, columns) ?? ''}`.trim());
}
