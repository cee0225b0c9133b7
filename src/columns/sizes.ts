// Which bases are large enough to copy, and which queries read so little of one that an index is faster.
import { LRUCache } from 'lru-cache';
import type { Generation } from '../bind/generation.ts';
import type { Database } from '../db/database.ts';
import { firstValue, type Request, run } from '../db/send.ts';
import { evaluationSettings, localSettingsSql, type ReadTransaction } from '../engine/transaction.ts';
import type { WorkPlan } from '../engine/work.ts';
import { remember } from '../query/collections.ts';
import type { Statement } from '../sql/print.ts';
import { type Sql, sql, text } from '../sql/tree.ts';

/** A small table is counted again after this long. */
const RECOUNT_MS = 30_000;
const ASK_MS = 5000;
/** A copy scans about this many rows in the time of one unit of Postgres's estimated cost. */
const ROWS_PER_COST = 1000;
/** No plan costs less than this. */
const LEAST_COST = 20;
/** A statement that has once been selective is taken to be so, whatever its values, for this long. */
const SELECTIVE_MS = 3000;
/** In the same units, what it takes to get one row out of DuckDB and into Postgres. */
const COST_OF_HANDING_ROW = 0.3;
/** Fewer are handed over without asking Postgres for an estimate. */
const MANY_HANDED_ROWS = 20_000;

interface Estimate {
  readonly cost: number;
  readonly rows: number;
}

export class Sizes {
  readonly #database: Database;
  readonly #counts = new WeakMap<Generation, Map<string, { isLarge: boolean; at: number }>>();
  readonly #due = new Set<string>();
  readonly #estimates = new LRUCache<string, Estimate>({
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

  async count(generation: Generation, signal: AbortSignal): Promise<void> {
    const least = generation.model.settings.column_min_rows;
    const counts = remember(this.#counts, generation, () => new Map());
    for (const base of this.#due) {
      const source = generation.tables.get(base)?.source;
      const statement = source && sql`select true from ${source} as counted offset ${text(String(least - 1))} limit 1`;
      // A base that takes long to count takes long to query.
      const isLarge = !!statement && (await this.#givesRow(statement, generation, signal).catch(() => true));
      counts.set(base, { isLarge, at: performance.now() });
      this.#due.delete(base);
    }
  }

  #givesRow(statement: Sql, { model }: Generation, signal: AbortSignal): Promise<boolean> {
    const settings = { ...evaluationSettings(model.settings), statement_timeout: String(ASK_MS) };
    return this.#database.builds.begin('read only', async (tx) => {
      await run(tx, `select ${localSettingsSql(settings)}`);
      return (await run(tx, statement).signal(signal)).length > 0;
    });
  }

  /**
   * Whether Postgres expects to answer sooner than a copy of so many rows is scanned. With `keepsEachRow`, the copy would
   * also have to hand over at least the rows of the answer.
   */
  async isSelective(plans: readonly WorkPlan[], rows: number, keepsEachRow: boolean): Promise<boolean> {
    if (rows / ROWS_PER_COST < LEAST_COST) return false;
    const { backend, reader } = this.#database;
    const explain = (request: Request) =>
      firstValue(backend.withTimeLimit(reader, ASK_MS), request).catch(() => undefined);
    let spare = rows / ROWS_PER_COST;
    for (const { statement } of plans) {
      const estimate = this.#estimates.get(statement.text) ?? (await this.#estimate(statement, explain));
      spare += (keepsEachRow ? estimate.rows * COST_OF_HANDING_ROW : 0) - estimate.cost;
      if (spare <= 0) return false;
      if (!this.#estimates.has(statement.text)) this.#estimates.set(statement.text, estimate, { ttl: SELECTIVE_MS });
    }
    return true;
  }

  /** Whether Postgres expects to answer from the tables sooner than from so many rows that a copy hands it. */
  async isQuickerThanHanding(plans: readonly WorkPlan[], rows: number, transaction: ReadTransaction): Promise<boolean> {
    if (rows < MANY_HANDED_ROWS) return false;
    const explain = async (request: Request) => (await transaction.send([request]))[0]?.[0]?.[0] ?? undefined;
    let spare = rows * COST_OF_HANDING_ROW;
    for (const { statement } of plans) spare -= (await this.#estimate(statement, explain)).cost;
    return spare > 0;
  }

  async #estimate(statement: Statement, explain: (request: Request) => Promise<string | undefined>): Promise<Estimate> {
    const key = JSON.stringify(statement);
    const known = this.#estimates.get(key);
    if (known) return known;
    const answer = await explain({ text: `explain (format json) ${statement.text}`, values: statement.values });
    const plan = answer && JSON.parse(answer)[0].Plan;
    const estimate = plan ? { cost: plan['Total Cost'], rows: plan['Plan Rows'] } : { cost: Infinity, rows: 0 };
    this.#estimates.set(key, estimate);
    return estimate;
  }
}
