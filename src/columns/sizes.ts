// Which bases are large enough to copy, and which queries read so little of one that an index is faster.
import { LRUCache } from 'lru-cache';
import type { Generation } from '../bind/generation.ts';
import type { Database } from '../db/database.ts';
import { firstValue } from '../db/send.ts';
import type { WorkPlan } from '../engine/work.ts';
import { remember } from '../query/collections.ts';
import { sql, text } from '../sql/tree.ts';

/** A small table is counted again after this long. */
const RECOUNT_MS = 30_000;
const ASK_MS = 5000;
/** A copy scans about this many rows in the time of one unit of Postgres's estimated cost. */
const ROWS_PER_COST = 1000;
/** No plan costs less than this. */
const LEAST_COST = 20;
/** A statement that has once been selective is taken to be so, whatever its values, for this long. */
const SELECTIVE_MS = 1000;

export class Sizes {
  readonly #database: Database;
  readonly #counts = new WeakMap<Generation, Map<string, { isLarge: boolean; at: number }>>();
  readonly #due = new Set<string>();
  readonly #costs = new LRUCache<string, number>({
    maxSize: 4_000_000,
    sizeCalculation: (_, key) => key.length,
    ttl: 60_000,
  });

  constructor(database: Database) {
    this.#database = database;
  }

  /** Postgres's estimate at the time of binding may be missing or old, so a base that looks small is due to be counted. */
  isLarge(base: string, generation: Generation): boolean {
    const least = generation.model.settings.column_min_rows;
    if ((generation.tables.get(base)?.estimatedRows ?? 0) >= least) return true;
    const counted = this.#counts.get(generation)?.get(base);
    if (!counted || (!counted.isLarge && performance.now() - counted.at > RECOUNT_MS)) this.#due.add(base);
    return counted?.isLarge ?? false;
  }

  get hasCountsDue(): boolean {
    return this.#due.size > 0;
  }

  async count(generation: Generation): Promise<void> {
    const least = generation.model.settings.column_min_rows;
    const counts = remember(this.#counts, generation, () => new Map());
    for (const base of this.#due) {
      const source = generation.tables.get(base)?.source;
      const statement = source && sql`select true from ${source} as counted offset ${text(String(least - 1))} limit 1`;
      const { backend, builds } = this.#database;
      // A base that takes long to count takes long to query.
      const isLarge =
        !!statement && (await firstValue(backend.withTimeLimit(builds, ASK_MS), statement).catch(() => 't')) === 't';
      counts.set(base, { isLarge, at: performance.now() });
      this.#due.delete(base);
    }
  }

  /** Whether Postgres expects to answer sooner than a copy of so many rows is scanned. */
  async isSelective(plans: readonly WorkPlan[], rows: number): Promise<boolean> {
    const most = rows / ROWS_PER_COST;
    if (most < LEAST_COST) return false;
    const { backend, reader } = this.#database;
    let total = 0;
    for (const { statement } of plans) {
      const key = JSON.stringify(statement);
      let cost = this.#costs.get(statement.text) ?? this.#costs.get(key);
      if (cost === undefined) {
        const request = { text: `explain (format json) ${statement.text}`, values: statement.values };
        const plan = await firstValue(backend.withTimeLimit(reader, ASK_MS), request).catch(() => undefined);
        cost = plan ? Number(JSON.parse(plan)[0].Plan['Total Cost']) : Infinity;
        this.#costs.set(key, cost);
        if (cost < most) this.#costs.set(statement.text, cost, { ttl: SELECTIVE_MS });
      }
      total += cost;
      if (total >= most) return false;
    }
    return true;
  }
}
