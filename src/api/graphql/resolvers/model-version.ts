import { createHash } from 'node:crypto';
import type { Generation } from '../../../bind/generation.ts';
import { remember } from '../../../query/collections.ts';

const versions = new WeakMap<Generation, string>();

/** A digest of the files and of what the database adds to them, so that servers with the same model give the same one. */
export function modelVersion(generation: Generation): string {
  return remember(versions, generation, () => {
    const hash = createHash('sha256');
    for (const { text } of generation.model.files) hash.update(JSON.stringify(text));
    for (const { name, unavailable } of generation.views.values()) hash.update(JSON.stringify([name, unavailable]));
    for (const { name, columns } of generation.tables.values()) {
      hash.update(JSON.stringify([name, [...columns].map(([column, type]) => [column, type.sql])]));
    }
    return hash.digest('hex').slice(0, 16);
  });
}
