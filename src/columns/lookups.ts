// Runs a scan's lookups in the query's snapshot. The same test over the same values is run once.
import { LRUCache } from 'lru-cache';
import { PassedOver } from '../engine/column-copies.ts';
import type { ReadTransaction } from '../engine/transaction.ts';
import type { Reads } from '../freshness/reads.ts';
import type { Lookup } from '../plan/columns/column-scan.ts';
import type { Statement } from '../sql/print.ts';
import type { Encoding } from './encodings/encoding.ts';
import { Dictionary } from './encodings/texts.ts';

/** An item for each code of the lookup's column, or else its operands. */
export type Items = readonly (string | null)[];

export interface PendingLookup {
  readonly lookup: Lookup;
  readonly encoding: Encoding | undefined;
  /** What its expression reads besides the column. */
  readonly reads: Reads;
}

/** With more distinct values than this, Postgres might as well run the query. */
const MOST_VALUES = 600_000;
const KEPT_ITEMS = 2_000_000;

function quoted(item: string): string {
  return `"${item.includes('"') || item.includes('\\') ? item.replace(/["\\]/g, '\\$&') : item}"`;
}

export function listText(items: Items): string {
  return `{${items.map((item) => (item === null ? 'NULL' : quoted(item))).join(',')}}`;
}

export function withLists(
  { text, values }: Statement,
  lists: readonly (readonly [position: number, list: string])[],
): Statement {
  const filled = [...values];
  for (const [position, list] of lists) filled[position] = list;
  return { text, values: filled };
}

export class Lookups {
  /** By dictionary and statement. Dictionaries only grow, so what is kept stays right for the values that it covers. */
  readonly #kept = new LRUCache<string, Items>({
    maxSize: KEPT_ITEMS,
    sizeCalculation: (items, key) => items.length + Math.ceil(key.length / 8),
  });

  /** A rank is not needed, and is left empty, for a column that has no dictionary. */
  async run(pending: readonly PendingLookup[], transaction: ReadTransaction): Promise<Items[]> {
    const steps = pending.map((each) => this.#stepOf(each));
    const requests = steps.flatMap(({ request }) => request ?? []);
    const results = requests.length > 0 ? await transaction.send(requests) : [];
    return steps.map(({ key, known, request }) => {
      if (!request) return known;
      const items = known.concat(interned(JSON.parse(results.shift()?.[0]?.[0] ?? '[]')));
      if (key !== undefined) this.#kept.set(key, items);
      return items;
    });
  }

  /** Forgets the values of a copy that has been dropped. */
  clear(): void {
    this.#kept.clear();
  }

  #stepOf({ lookup, encoding, reads }: PendingLookup): { key?: string; known: Items; request?: Statement } {
    const { statement, column, positions, isRelative } = lookup;
    const dictionary = encoding instanceof Dictionary ? encoding : undefined;
    if (column && !dictionary) return { known: [] };
    const isRepeatable = reads.relations.length === 0 && !reads.volatile;
    const key = isRepeatable ? JSON.stringify([dictionary?.id, reads.structure, statement]) : undefined;
    const kept = key === undefined ? undefined : this.#kept.get(key);
    if (kept && kept.length >= (dictionary?.size ?? 0)) return { known: kept };
    if (!dictionary) return { key, known: [], request: statement };

    const known = kept && !isRelative ? kept : [];
    if (dictionary.size - known.length > MOST_VALUES)
      throw new PassedOver('a filter or rule tests a field with too many distinct values');
    const values = dictionary.valuesFrom(known.length);
    const combinations = column?.parts?.length ? values.map((value): Items => JSON.parse(value ?? '[]')) : undefined;
    const listOf = (part: number): Items => combinations?.map((each) => each[part] ?? null) ?? values;
    return {
      key,
      known,
      request: withLists(
        statement,
        positions.map((position, part) => [position, listText(listOf(part))]),
      ),
    };
  }
}

/** Most items are the same few texts. */
function interned(items: Items): Items {
  const distinct = new Map<string | null, string | null>();
  return items.map((item) => distinct.get(item) ?? (distinct.set(item, item) && item));
}
