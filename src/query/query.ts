import type { DataType } from './data-type.ts';

export const GRAINS = [
  'MINUTE',
  'HOUR',
  'DAY',
  'WEEK',
  'MONTH',
  'QUARTER',
  'YEAR',
  'FISCAL_QUARTER',
  'FISCAL_YEAR',
  'ISO_YEAR',
] as const;
export const PARTS = [
  'HOUR',
  'DAY_OF_WEEK',
  'DAY_OF_MONTH',
  'ISO_WEEK',
  'MONTH',
  'QUARTER',
  'YEAR',
  'ISO_YEAR',
] as const;
export const TIME_UNITS = ['MINUTE', 'HOUR', 'DAY', 'WEEK', 'MONTH', 'QUARTER', 'YEAR', 'ISO_YEAR'] as const;
export const TO_DATE_STARTS = ['WEEK', 'MONTH', 'QUARTER', 'YEAR', 'FISCAL_YEAR', 'ISO_YEAR', 'ALL'] as const;
export const COMPARISONS = ['CHANGE', 'PERCENT_CHANGE', 'SHARE', 'RANK'] as const;
export const TAKES = ['SUM', 'AVG', 'MIN', 'MAX', 'MEDIAN', 'FIRST', 'LAST'] as const;
const COMPARING = ['eq', 'ne', 'gt', 'gte', 'lt', 'lte'] as const;
export const VALUE_OPERATORS = [...COMPARING, 'contains', 'startsWith', 'endsWith', 'like', 'during'] as const;

/** The name, in upper case, of a grain that one of the model's tables declares. */
export type OwnGrain = string & { readonly isOwnGrain: true };
export type Grain = (typeof GRAINS)[number] | OwnGrain;
export type Part = (typeof PARTS)[number];
export type TimeUnit = (typeof TIME_UNITS)[number] | OwnGrain;
export type ToDateStart = (typeof TO_DATE_STARTS)[number] | OwnGrain;
export type Comparison = (typeof COMPARISONS)[number];

export type Take = (typeof TAKES)[number];

export interface Span {
  readonly count: number;
  readonly unit: TimeUnit;
}

/** One of the model's parameters. Each query gives it a value, which is bound. */
export interface ParameterReference {
  readonly kind: 'parameter';
  readonly name: string;
}

/** A bound value inside SQL that the SQL port printed. */
export interface Literal {
  readonly kind: 'literal';
  readonly value: string | null;
  /** The type to cast it to; without one Postgres decides. */
  readonly type?: string;
}

/** SQL that Baseview printed from allow-listed nodes, around dimensions and values. Never a caller's own text. */
export type PrintedSql = readonly (string | Dimension | Literal)[];

export type Dimension =
  | { readonly kind: 'field'; readonly name: string }
  | { readonly kind: 'grain'; readonly name: string; readonly grain: Grain }
  | { readonly kind: 'part'; readonly name: string; readonly part: Part }
  | { readonly kind: 'formula'; readonly sql: PrintedSql };

/** An aggregate of aggregates: the measure is computed for finer groups, and `take` sums those values up. */
export interface Over {
  readonly grain?: Grain;
  readonly fields?: readonly string[];
  readonly take: Take;
  /** Periods with no rows count too. */
  readonly fill?: boolean;
}

export interface MeasureArguments {
  readonly where?: Where;
  readonly ago?: Span;
  readonly rolling?: Span;
  readonly toDate?: ToDateStart;
  readonly atStartOf?: Grain;
  readonly over?: Over;
  readonly ignoring?: readonly string[];
  readonly ignoringAliases?: readonly string[];
  readonly ignoringFilters?: readonly string[];
  readonly as?: Comparison;
}

export function isWindow({
  ago,
  rolling,
  toDate,
  atStartOf,
}: Partial<Record<'ago' | 'rolling' | 'toDate' | 'atStartOf', unknown>> = {}): boolean {
  return (ago ?? rolling ?? toDate ?? atStartOf) !== undefined;
}

export function onlyFilters(given: MeasureArguments = {}): boolean {
  return Object.entries(given).every(([name, value]) => name === 'where' || value === undefined);
}

/** The SQL port's aggregate call over dimensions. Like a measure, it counts each row of their own table once. */
export interface DimensionAggregate {
  readonly kind: 'aggregate';
  readonly functionName: string;
  readonly distinct: boolean;
  /** The call, without its FILTER. */
  readonly sql: PrintedSql;
  /** It runs over the base's rows, like `count(*)`: any dimensions in it only say which of them count. */
  readonly countsBaseRows: boolean;
  readonly where?: Where;
}

export type RowSummary = 'min' | 'max' | 'avg';

export interface NamedMeasure {
  readonly kind: 'measure';
  readonly name: string;
  readonly arguments?: MeasureArguments;
  /** Takes the measure for each row of its own table, and gives this summary of those values. */
  readonly perRow?: RowSummary;
}

/** A caller's formula over the view's measures. */
export interface Calculation {
  readonly kind: 'calculation';
  /** Printed from allow-listed nodes, like `PrintedSql`. */
  readonly formula: readonly (string | NamedMeasure | Literal | ParameterReference)[];
  readonly type: DataType;
  readonly arguments?: MeasureArguments;
}

export type Measure = NamedMeasure | Calculation | DimensionAggregate;

export type Expression = Dimension | Measure;

export function isMeasure(expression: Expression): expression is Measure {
  return expression.kind === 'measure' || expression.kind === 'calculation' || expression.kind === 'aggregate';
}

export function argumentsGiven(expression: Expression): MeasureArguments {
  return ('arguments' in expression && expression.arguments) || {};
}

export type ValueOperator = (typeof VALUE_OPERATORS)[number];

/** Operands are text, so that no digit is lost. The planner checks them against the subject's type. */
export type Test =
  | { readonly operator: ValueOperator; readonly value: string }
  | { readonly operator: 'in' | 'notIn'; readonly values: readonly string[] }
  | { readonly operator: 'isNull'; readonly isNull: boolean };

/** Two-valued: a null never matches a comparison, so `ne`, `notIn` and `not` keep null rows. */
export type Filter<Subject> =
  | { readonly kind: 'and' | 'or'; readonly filters: readonly Filter<Subject>[] }
  | { readonly kind: 'not' | 'none'; readonly filter: Filter<Subject> }
  | { readonly kind: 'test'; readonly subject: Subject; readonly test: Test };

/** Names one of the query's own columns. */
export interface AliasReference {
  readonly kind: 'alias';
  readonly alias: string;
}

export type Where = Filter<Dimension>;
export type Having = Filter<Measure | AliasReference>;

export interface Column {
  /** Unique in its query. The planner gives it no other meaning, and it never reaches SQL. */
  readonly alias: string;
  readonly expression: Expression;
}

export interface Ordering {
  /** A column, or a view's field by name: a selected dimension (each of its grains, in turn) or any measure. */
  readonly by: AliasReference | { readonly kind: 'name'; readonly name: string } | Measure;
  readonly descending: boolean;
}

/** Keeps the rows of some of a dimension's values, which are chosen under the query's own `where`. */
export interface Keep {
  readonly field: string;
  readonly having?: Having;
  readonly top?: { readonly by: string; readonly count: number; readonly descending: boolean };
  /** The other values are not dropped, but form one group with this name. */
  readonly other?: string;
}

/** The value that a dimension has in one cell of an answer. */
export interface CellValue {
  readonly dimension: Dimension;
  readonly value: string | null;
  /** Whether it is the group that a `keep` made of the rest. By default, that is so if `value` is that group's name. */
  readonly isOther?: boolean;
}

/** What every interface hands the engine. Plain data, so it can be compared and used as a key. */
export interface Query {
  readonly view: string;
  /** May be empty, when only the number of groups is wanted. */
  readonly columns: readonly Column[];
  /** One row for each base row, instead of one for each group. */
  readonly records?: boolean;
  /** A measure: the records are the rows that it counts, and it can be selected. */
  readonly recordsOf?: string;
  /** With `recordsOf`: only the rows that the measure counts in this group. */
  readonly cell?: readonly CellValue[];
  /** With no measures: the groups of every base that reaches the fields, and not only of the first. */
  readonly fromEveryBase?: boolean;
  readonly where?: Where;
  readonly keep?: readonly Keep[];
  readonly having?: Having;
  readonly orderBy?: readonly Ordering[];
  /** `fields` names selected dimensions, by field name or by alias. */
  readonly limitPer?: { readonly fields: readonly string[]; readonly count: number };
  readonly fill?: boolean;
  readonly limit?: number;
  readonly offset?: number;
  /** Also count the rows before `offset` and `limit`. */
  readonly countRows?: boolean;
  readonly timeZone?: string;
  /** Values for the model's parameters, by name. */
  readonly with?: Readonly<Record<string, string>>;
  /** Fields that other parts of the same answer use. They decide which profiles take part, so that all parts agree. */
  readonly answeredWith?: readonly string[];
}
