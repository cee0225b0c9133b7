import type { DataType } from '../query/data-type.ts';
import type { Statement } from '../sql/print.ts';
import type { Sql } from '../sql/tree.ts';
import type { BoundScan, ColumnScan } from './columns/column-scan.ts';

/** A database error that holds this text means that a window or `fill` met more periods than its limit. */
export const TOO_MANY_PERIODS = 'baseview: too many periods';

export interface ResultColumn {
  readonly alias: string;
  /** The served type. Unknown for the SQL port's formulas and aggregates, which only Postgres can type. */
  readonly type: DataType | undefined;
}

/** Must give no row in the query's snapshot, or the query fails with KEY_NOT_UNIQUE. Its one row is the duplicate. */
export interface KeyCheck<Form> {
  readonly table: string;
  readonly columns: readonly string[];
  readonly statement: Form;
}

interface PlanOf<Form> {
  /** Its columns are named c0, c1 and so on. With `countRows`, the count follows as one more. */
  readonly statement: Form;
  readonly keyChecks: readonly KeyCheck<Form>[];
  readonly columns: readonly ResultColumn[];
  /** The entries of `model.tables` that it reads directly. */
  readonly tables: readonly string[];
  /** The bases behind each measure column. */
  readonly bases: readonly { readonly alias: string; readonly bases: readonly string[] }[];
  /** The view's fields that the query uses anywhere, and the profiles that took part. */
  readonly fields: readonly string[];
  readonly profiles: readonly string[];
  /** The zone in which timestamptz values are to be shown. The statement itself runs in the model's zone. */
  readonly timeZone: string;
  /** The names of the rollups that it reads, as callers are shown them. */
  readonly rollup: string | null;
  /** The `storage` of each rollup part that it reads. */
  readonly rollupTables: readonly string[];
  readonly rollupsPassedOver: readonly { readonly name: string; readonly reason: string }[];
  /** The scans that are left to column copies. The statement cannot run until their results have been put into it. */
  readonly columnScans: readonly ColumnScan[];
  /** Why a scan is not left to a column copy, if one is not. */
  readonly columnsPassedOver: string | undefined;
}

export type Plan = PlanOf<Sql>;

export interface CompiledPlan extends PlanOf<Statement> {
  readonly columnScans: readonly BoundScan[];
}
