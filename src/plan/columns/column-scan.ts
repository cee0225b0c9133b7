// What the planner asks of a column copy, as plain data. Nothing in it depends on how DuckDB reads SQL: each expression
// is for Postgres to compute, and the copy only filters, groups and adds up the values.
import type { PrintedStatement, Statement } from '../../sql/print.ts';
import type { Parameter } from '../../sql/tree.ts';
import type { CopyColumn, CopyShape } from './copy-shape.ts';

/** A small statement by which Postgres gives a JSON list of texts, so that its own rules decide what they are. */
export interface Lookup {
  readonly statement: Statement;
  /** A select of its expression alone, which shows whether the result can be kept. */
  readonly expression: string;
  /** If given, the list has an item for each of this column's distinct values. Otherwise it is a test's operands. */
  readonly column?: CopyColumn;
  /** The column is one of this list's, and not of the scan's own copy. */
  readonly list?: number | undefined;
  /** Where in the statement's values the distinct values go: one list for each of the column's parts. */
  readonly positions: readonly number[];
  /** Whether an item depends on the other values, as a rank does. */
  readonly isRelative?: boolean;
}

export type Comparison = '=' | '<' | '<=' | '>' | '>=';

/** Never null. A number stands for one of the scan's lookups. */
export type Condition =
  | { readonly kind: 'and' | 'or'; readonly conditions: readonly Condition[] }
  | { readonly kind: 'not'; readonly condition: Condition }
  | { readonly kind: 'true' | 'null'; readonly column: CopyColumn }
  | { readonly kind: 'lookup'; readonly column: CopyColumn; readonly lookup: number }
  /** One of the rows of the scan's list of this number has the same `keys`. */
  | { readonly kind: 'exists'; readonly list: number; readonly keys: readonly CopyColumn[] }
  /** `=` holds if any of the operands is equal. */
  | { readonly kind: 'compare'; readonly column: CopyColumn; readonly operator: Comparison; readonly operands: number };

/** The `has_many` children that pass a filter. They are read from a copy of their own. */
export interface List {
  readonly shape: CopyShape;
  readonly where: Condition;
  readonly keys: readonly CopyColumn[];
}

export interface Group {
  readonly column: CopyColumn;
  /** The lookup that turns the column's values into the group's, as days into months. */
  readonly through?: number;
  /** Given if the caller is shown its values. `ranks` is the lookup that orders them, if two that differ could be equal. */
  readonly shown?: { readonly ranks: number | undefined } | undefined;
}

export type Total = { readonly condition: Condition } & (
  | { readonly kind: 'count' }
  | { readonly kind: 'sum' | 'distinct'; readonly column: CopyColumn }
  /** `ranks` is the lookup that puts the column's distinct values in order, if it is not one of numbers or times. */
  | { readonly kind: 'min' | 'max'; readonly column: CopyColumn; readonly ranks: number }
);

/** A test of `having`. A number stands for one of the scan's totals or lookups. */
export interface Bound {
  readonly total: number;
  readonly operator: Comparison;
  readonly operands: number;
}

/** Only the first `count` groups in this order, and those that tie with the last of them, can be in the answer. */
export interface Leading {
  readonly by: { readonly total: number; readonly isNullZero: boolean } | { readonly group: number };
  readonly descending: boolean;
  readonly count: number;
  /** The count is for each combination of these groups. */
  readonly per: readonly number[];
}

export interface ColumnScan {
  readonly view: string;
  readonly shape: CopyShape;
  readonly lookups: readonly Lookup[];
  readonly where: Condition;
  readonly lists: readonly List[];
  readonly groups: readonly Group[];
  readonly totals: readonly Total[];
  /** These three leave out groups that Postgres would drop anyway, so a copy is free to ignore them. */
  readonly having: readonly Bound[];
  readonly leading: Leading | undefined;
  /** The scans of one query that have this in common need only those groups that the one with `leading` gives. */
  readonly contest: object | undefined;
  /** The result has the groups' values for each row, and no totals. */
  readonly keepsRepeats: boolean;
  /** If given, rows that agree in these count once in a group. */
  readonly identity: readonly CopyColumn[] | undefined;
  /** The result's rows cannot be added up again, so values that Postgres takes as equal must be in one group already. */
  readonly isFinal: boolean;
  /** The parameters of the query's statement that take the result: a list for each group, and then for each total. */
  readonly outputs: readonly Parameter[];
}

export interface BoundScan extends ColumnScan {
  /** For each of `outputs`, its places among the statement's values. */
  readonly positions: readonly (readonly number[])[];
}

export function positionsOf(wanted: Parameter, { parameters }: PrintedStatement): number[] {
  return parameters.flatMap((each, position) => (each === wanted ? [position] : []));
}

/** The scans whose results the statement reads. `bind` gives a lookup the operands and claims of the present query. */
export function bindScans(
  scans: readonly ColumnScan[],
  statement: PrintedStatement,
  bind: (lookup: PrintedStatement) => Statement = (lookup) => lookup,
): BoundScan[] {
  return scans
    .map((scan) => ({
      ...scan,
      lookups: scan.lookups.map((each) => ({ ...each, statement: bind(each.statement as PrintedStatement) })),
      positions: scan.outputs.map((output) => positionsOf(output, statement)),
    }))
    .filter(({ positions }) => positions.flat().length > 0);
}

export function leavesOfCondition(condition: Condition): Condition[] {
  if ('conditions' in condition) return condition.conditions.flatMap(leavesOfCondition);
  return condition.kind === 'not' ? leavesOfCondition(condition.condition) : [condition];
}

/** What a scan needs of one copy. */
export interface Need {
  readonly shape: CopyShape;
  readonly columns: readonly CopyColumn[];
}

/** First of its own copy, and then of each list's. */
export function needsOf({ shape, where, lists, groups, totals, identity = [] }: ColumnScan): Need[] {
  const conditions = [where, ...totals.map(({ condition }) => condition)];
  const taken = [...groups, ...totals].flatMap((each) => ('column' in each ? each.column : []));
  return [
    { shape, columns: [...identity, ...conditions.flatMap(columnsOfCondition), ...taken] },
    ...lists.map((list) => ({ shape: list.shape, columns: [...list.keys, ...columnsOfCondition(list.where)] })),
  ];
}

function columnsOfCondition(condition: Condition): CopyColumn[] {
  return leavesOfCondition(condition).flatMap((each) => {
    if (each.kind === 'exists') return each.keys;
    return 'column' in each ? each.column : [];
  });
}
