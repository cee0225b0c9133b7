import type { ModelTable } from './model.ts';

/** Postgres cuts a longer name without a word. */
export const MAX_NAME_BYTES = 63;

interface Naming {
  readonly rename?: Readonly<Record<string, string>>;
  readonly prefix?: string;
}

/** The table's name for a column of its origin. A column that the key or cursor names as it is takes no prefix. */
export function columnNamer({ config }: ModelTable, entry: Naming = {}): (original: string) => string {
  const cursor = typeof config.incremental === 'object' ? config.incremental.cursor : undefined;
  const fixed = new Set([...(config.key ?? []), cursor]);
  const apply = (column: string, { rename = {}, prefix = '' }: Naming): string =>
    (Object.hasOwn(rename, column) ? rename[column] : undefined) ?? (fixed.has(column) ? column : prefix + column);
  return (original) => apply(apply(original, entry), config);
}
