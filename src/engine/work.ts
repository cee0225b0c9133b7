import { isDeepStrictEqual } from 'node:util';
import type { Access } from '../access/access.ts';
import type { Generation } from '../bind/generation.ts';
import type { TextRow } from '../db/send.ts';
import type { FreshnessProblem } from '../freshness/problems.ts';
import type { Stamp } from '../freshness/stamp.ts';
import { bindScans } from '../plan/columns/column-scan.ts';
import { compileQuery } from '../plan/compile.ts';
import type { AvailableColumns, AvailableRollups, PlanOptions } from '../plan/context.ts';
import type { CompiledPlan } from '../plan/plan.ts';
import { planQuery } from '../plan/planner.ts';
import { badQuery } from '../query/errors.ts';
import type { Query } from '../query/query.ts';
import { print, quoteLiteral } from '../sql/print.ts';
import { name, type Sql, sql, text } from '../sql/tree.ts';
import type { Composition } from './api.ts';
import { MAX_COMPOSED_BYTES, TOO_MANY_BYTES } from './errors.ts';

/** What the advisor's log needs to know of one query's plan. */
export type PlanSummary = Pick<CompiledPlan, 'fields' | 'bases' | 'profiles' | 'timeZone' | 'rollup'>;

export interface WorkPlan extends CompiledPlan {
  /** For a composed statement, one for each of its queries. */
  readonly components?: readonly PlanSummary[];
}

/** Rows in Postgres's text form, with the names and type ids of their columns. */
export interface ResultRows extends Array<TextRow> {
  readonly columns: readonly { readonly name: string; readonly type: number }[];
}

/** Statements to be answered from one snapshot. */
export interface PlannedWork {
  readonly generation: Generation;
  readonly isAdmin: boolean;
  readonly views: readonly string[];
  /** Over the raw tables. They say what the answer depends on, however it is then found. */
  readonly plans: readonly WorkPlan[];
  replan(rollups: AvailableRollups | undefined, columns?: AvailableColumns): readonly WorkPlan[];
}

/** What the check of a result against the database has found. */
export interface Confirmation {
  readonly problems: readonly FreshnessProblem[];
  /** If the result may lack later commits, when its oldest rows were read, on the clock of `performance.now()`. */
  readonly staleSince: number | undefined;
}

export interface Outcome extends Confirmation {
  readonly plans: readonly WorkPlan[];
  /** One for each plan. */
  readonly results: readonly ResultRows[];
  /** The length of all their values. */
  readonly characters: number;
  /** About how much memory they take. */
  readonly bytes: number;
  readonly stamp: Stamp;
  /** When its oldest rows were read, on the clock of `performance.now()`. */
  readonly readAt: number;
  /** On the same clock. */
  readonly keepUntil: number;
}

/** Whether two plannings of the same queries would check, run and read the same. */
export function isSameWork(a: PlannedWork, b: PlannedWork): boolean {
  const essentials = ({ plans }: PlannedWork): unknown =>
    plans.map(({ statement, keyChecks, columns }) => [statement, keyChecks, columns]);
  return isDeepStrictEqual(essentials(a), essentials(b));
}

/** The most rows that an answer to this query may hold. */
export function pageSize({ limit }: Query, maxRows: number): number {
  if (limit === undefined) return maxRows;
  if (!Number.isSafeInteger(limit) || limit < 0) throw badQuery('limit must be a whole number, 0 or more.');
  return Math.min(limit, maxRows);
}

function workOf(
  access: Access,
  queries: readonly Query[],
  plan: (options: PlanOptions) => CompiledPlan[],
): PlannedWork {
  const now = Date.now();
  const views = [...new Set(queries.map(({ view }) => view))];
  return {
    generation: access.generation,
    isAdmin: access.isAdmin,
    views,
    plans: plan({ now }),
    replan: (rollups, columns) => plan({ now, rollups, columns }),
  };
}

export function wholeWork(queries: readonly Query[], access: Access): PlannedWork {
  return workOf(access, queries, (options) => queries.map((query) => compileQuery(query, access, options)));
}

/** Asks for one row more than may be given, which shows whether there are more. */
export function pagedWork(queries: readonly Query[], access: Access): PlannedWork {
  const { max_rows } = access.generation.model.settings;
  return wholeWork(
    queries.map((query) => withLimit(query, pageSize(query, max_rows) + 1)),
    access,
  );
}

const limitedQueries = new WeakMap<Query, Query>();

/** A repeated query gives the same object, by which the planner knows it at once. */
function withLimit(query: Query, limit: number): Query {
  const known = limitedQueries.get(query);
  if (known?.limit === limit) return known;
  const limited = { ...query, limit };
  limitedQueries.set(query, limited);
  return limited;
}

export function composedWork(composition: Composition, access: Access): PlannedWork {
  return workOf(access, composition.queries, (options) => [composedPlan(composition, access, options)]);
}

/**
 * A caller's own SQL can make values of any size, so Postgres adds up their bytes, in one more column, and fails before
 * it sends too many. SQL can raise an error only by a bad cast.
 */
function bounded(statement: Sql, maxRows: number): Sql {
  const bytes = name('baseview bytes');
  return sql`select * from (
select page.*, sum(pg_column_size(row(page.*))) over (rows unbounded preceding) as ${bytes}
from (select * from (${statement}) composed limit ${text(String(maxRows))}) page) measured
where case when ${bytes} > ${text(String(MAX_COMPOSED_BYTES))} then (${text(quoteLiteral(TOO_MANY_BYTES))} || ${bytes})::boolean else true end`;
}

function composedPlan(composition: Composition, access: Access, options: PlanOptions): WorkPlan {
  const { max_rows, time_zone } = access.generation.model.settings;
  const plans = composition.queries.map((query) => planQuery(query, access, options));
  const composed = composition.compose(plans.map((plan) => plan.statement));
  const all = (names: readonly (readonly string[])[]): string[] => [...new Set(names.flat())];
  const statement = print(bounded(composed, max_rows + 1));
  return {
    statement,
    columnScans: bindScans(
      plans.flatMap((plan) => plan.columnScans),
      statement,
    ),
    columnsPassedOver: plans.find((plan) => plan.columnsPassedOver)?.columnsPassedOver,
    keyChecks: plans
      .flatMap((plan) => plan.keyChecks)
      .map((check) => ({ ...check, statement: print(check.statement) })),
    columns: [],
    tables: all(plans.map((plan) => plan.tables)),
    bases: [],
    fields: all(plans.map((plan) => plan.fields)),
    profiles: all(plans.map((plan) => plan.profiles)),
    timeZone: time_zone,
    rollup: plans.find((plan) => plan.rollup)?.rollup ?? null,
    rollupTables: all(plans.map((plan) => plan.rollupTables ?? [])),
    rollupsPassedOver: [],
    components: plans.map(({ fields, bases, profiles, timeZone, rollup }) => ({
      fields,
      bases,
      profiles,
      timeZone,
      rollup,
    })),
  };
}
