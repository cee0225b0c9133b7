import type { Statistics } from '../db/catalog/relations.ts';
import type { Path } from '../model/graph.ts';
import type { Model } from '../model/model.ts';
import type { ReportedProblem } from '../model/problems.ts';
import type { Presentation } from '../model/schema/fields.ts';
import type { ParameterConfig } from '../model/schema/parameters.ts';
import type { DataType } from '../query/data-type.ts';
import type { MeasureArguments, ParameterReference } from '../query/query.ts';
import type { Sql, Template } from '../sql/tree.ts';
import type { OwnCalendar } from './calendars/own-calendars.ts';

/** The model with every name resolved and every type learned from Postgres. It never changes; a reload makes another. */
export interface Generation {
  /** Differs between any two generations in one process. */
  readonly id: number;
  readonly model: Model;
  /** Tables, aliases, webhook lists, histories and snapshots whose columns are known. */
  readonly tables: ReadonlyMap<string, Table>;
  /**
   * The derived tables that are not stored and read something of the application's, each as a query in brackets. They
   * have no view in the database, which would tie them to the application's objects.
   */
  readonly inlined: ReadonlyMap<string, Sql>;
  /** The periods of each table that declares `grains`. */
  readonly calendars: readonly OwnCalendar[];
  readonly views: ReadonlyMap<string, View>;
  readonly profiles: ReadonlyMap<string, Profile>;
}

/** The generation being served. */
export interface LiveModel {
  current(): Generation;
  /** Binds again if the database's catalog has changed, and gives the newest generation. */
  refresh(): Promise<Generation>;
  problems(): ModelProblems;
  /** Returns a function that stops listening. */
  onChange(listener: (generation: Generation) => void): () => void;
}

/** Errors only. Both lists are empty while all is well. */
export interface ModelProblems {
  /** Why the files, as they now are, are not being served. */
  readonly refused: readonly ReportedProblem[];
  /** What a change to the database has broken in the model that is being served. */
  readonly served: readonly ReportedProblem[];
}

export type { ParameterReference, Path };

export interface ClaimUse {
  readonly path: readonly string[];
  /** The type of the value, or of each value of a list. */
  readonly type: DataType;
  readonly list: boolean;
}

export type RowReference =
  | ParameterReference
  /** A dimension of the table at the end of the path. */
  | { readonly kind: 'field'; readonly path: Path; readonly name: string }
  /** The stored column, inside the formula that replaces it. */
  | { readonly kind: 'column'; readonly name: string }
  | { readonly kind: 'claim'; readonly claim: ClaimUse }
  /** A model table in a subquery's FROM. It is printed as its bare source; the text after it gives the alias. */
  | { readonly kind: 'table'; readonly name: string };

/** SQL for one row of a table. It has no comments, and whoever embeds it adds the brackets. */
export type RowExpression = Template<RowReference>;

export interface TypedExpression {
  readonly expression: RowExpression;
  readonly type: DataType;
}

export interface Described extends Presentation {
  readonly name: string;
  readonly label: string;
}

interface DescribedField extends Described {
  /** The parameters that it reads, however indirectly. */
  readonly parameters?: readonly string[];
}

/** `name([distinct] arguments) [within group (withinGroup)] [filter (where filter)]`, over rows of `home`. */
export interface AggregateCall {
  /** Equal for equal calls on one home, in every generation. */
  readonly id: string;
  readonly home: string;
  /** As it is to be printed; built-in names are lower case with no schema. */
  readonly name: string;
  readonly distinct: boolean;
  /** What stands in the brackets after any `distinct`: `*`, or the arguments and any `order by`. */
  readonly arguments: RowExpression;
  /** What stands in the brackets of `within group`, starting with `order by`. */
  readonly withinGroup?: RowExpression;
  readonly filter?: RowExpression;
  readonly type: DataType;
  readonly pick?: {
    readonly end: 'first' | 'last';
    readonly by: RowExpression;
    readonly per: readonly RowExpression[];
  };
}

/** An aggregate call in a `measure:` dimension. The table with that dimension is its owner, as customers are of lifetime value. */
export interface OwnedAggregate {
  readonly call: AggregateCall;
  /** The table that the call is computed from: its home if that reaches the owner, else the owner. Both paths start here. */
  readonly base: string;
  readonly homePath: Path;
  readonly ownerPath: Path;
}

export type DimensionDefinition =
  | { readonly kind: 'column' }
  /** `strict`: it is certain to be null when all that it reads is null. */
  | {
      readonly kind: 'formula';
      readonly expression: RowExpression;
      readonly strict: boolean;
      /** Given if it only reads the `timestamp` column of its own name as an instant: the zone of that column. */
      readonly writtenIn?: string;
    }
  | {
      readonly kind: 'measure';
      readonly formula: Template<OwnedAggregate | ParameterReference>;
      readonly tableMeasures: ViewMeasure['tableMeasures'];
    };

export interface TableDimension extends Described {
  readonly type: DataType;
  readonly definition: DimensionDefinition;
}

/** How a join finds the nearest row in time. Of the parent's rows with equal `to`, it takes the first from `start` on. */
export interface Sequence extends Pick<Join, 'by' | 'to' | 'comparedAs'> {
  readonly direction: 'after' | 'before';
  readonly start: RowExpression;
  /** The furthest time that it may find. */
  readonly limit?: RowExpression;
  /** Of the parent. */
  readonly time: TypedExpression;
  /** The type of `start` and `limit`, in which times are compared. */
  readonly type: DataType;
  /** The parent's columns that order rows of the same time. */
  readonly ties: readonly string[];
  /** The child's row is among the parent's, and must not find itself. */
  readonly isWithinTable: boolean;
  /** Each of `by` has a type with which an index on its column can be searched. */
  readonly suitsIndex: boolean;
}

export interface Join {
  readonly parent: string;
  /** If it has one, `to` is the parent's key, and `by` is empty: the key is searched for, and the child does not hold it. */
  readonly sequence?: Sequence;
  /** Matched to `to`, in order. A range join has one more: the value that the range must hold. */
  readonly by: readonly RowExpression[];
  /** Stored columns of the parent. */
  readonly to: readonly string[];
  /** For each of `to`, the SQL type and collation in which it is compared, if values that differ can be equal there. */
  readonly comparedAs: readonly (string | undefined)[];
  /** A time is matched to a date by its day. */
  readonly isByDay: boolean;
  readonly between?: readonly [low: string, high: string];
  readonly asOf?: TypedExpression;
  /** A constraint proves that `to` is unique among the parent's rows (its current rows, if it keeps history). */
  readonly provenUnique: boolean;
  /** A foreign key proves that a child whose `by` columns are not null has a parent, with the very same values. */
  readonly hasForeignKey: boolean;
  /** Up to this many of the parent's keys are best looked up one by one, where Postgres would not do so by itself. */
  readonly lookUps?: number;
}

export interface Versions {
  /** Every version. It has all the table's columns, and `from` and `to`, in which null is open. */
  readonly source: Sql;
  readonly from: string;
  readonly to: string;
  /** Baseview keeps them (`history`): they cannot overlap, and the table's own source holds only current rows. */
  readonly kept: boolean;
}

export interface Table {
  readonly name: string;
  readonly description?: string;
  /** For an alias, the table that it renames. */
  readonly aliasOf?: string;
  /** For a history or snapshots, the table whose rules, hides and masks it inherits. */
  readonly inheritsFrom?: string;
  /** The entry of `model.tables` that its rows come from. */
  readonly modelTable: string;
  /** What follows FROM: a relation's name, or a query in brackets. */
  readonly source: Sql;
  readonly relation?: { readonly schema: string; readonly name: string };
  /** Postgres's own estimate at the time of binding, if it has one. */
  readonly estimatedRows?: number;
  readonly statistics?: Statistics;
  /** The stored columns that begin an index and are null in no row. */
  readonly neverNull?: readonly string[];
  readonly isCalendar: boolean;
  /** The zone in which its `timestamp` columns are written, if the model gives one. */
  readonly timestampZone?: string;
  readonly columns: ReadonlyMap<string, DataType>;
  readonly key: readonly string[];
  /** Columns that constraints prove unique and not null, if there are any. */
  readonly provenKey?: readonly string[];
  readonly versions?: Versions;
  readonly period?: { readonly field: string; readonly unit: 'DAY' | 'WEEK' | 'MONTH' | 'QUARTER' | 'YEAR' };
  readonly joins: ReadonlyMap<string, Join>;
  /** Children that a query may step down to, along the child's join to this table (or to what this is an alias of). */
  readonly hasMany: readonly string[];
  /** Columns and formulas. */
  readonly dimensions: ReadonlyMap<string, TableDimension>;
}

/** A dimension as one base sees it: paths start at that base. */
export interface BaseDimension extends TypedExpression {
  readonly sortBy?: TypedExpression;
}

export interface ViewDimension extends DescribedField {
  readonly kind: 'dimension';
  /** The served type that the entries of all bases share; mixed time kinds give the finest. */
  readonly type: DataType;
  /** Has no entry for a base that does not reach it. */
  readonly byBase: ReadonlyMap<string, BaseDimension>;
}

export interface ViewAggregate {
  readonly call: AggregateCall;
  /** The path to the call's home from each base that reaches it. */
  readonly homePaths: ReadonlyMap<string, Path>;
}

export interface ViewMeasure extends DescribedField {
  readonly kind: 'measure';
  /** The formula's own type. `servedTypeOf` gives the type that callers get. */
  readonly type: DataType;
  /**
   * Named measures are written out in brackets, but for the view's own that fix arguments. `/` is already true division
   * that gives null for zero.
   */
  readonly formula: Template<ViewAggregate | ViewMeasure | ParameterReference>;
  /** Every table measure that the formula was written from, however deep, so that hiding one hides this. */
  readonly tableMeasures: readonly { readonly table: string; readonly name: string }[];
  readonly arguments?: MeasureArguments;
  /** Dimensions whose values must never be added up together, such as a currency. It includes those of its parts. */
  readonly requires?: readonly string[];
}

export type ViewField = ViewDimension | ViewMeasure;

export type Parameter = ParameterConfig & Described;

export interface Hierarchy extends Described {
  /** Dimensions, from the coarsest to the finest. A caller's view may lack some of them. */
  readonly levels: readonly string[];
}

export interface View extends Described {
  readonly bases: readonly string[];
  readonly time?: string;
  /** The view's filter as each base sees it; empty if it has none. */
  readonly filters: ReadonlyMap<string, RowExpression>;
  readonly filterParameters: readonly string[];
  /** All that its filter and fields read. `parametersOf` gives those that a caller may know of. */
  readonly parameters: readonly Parameter[];
  readonly hierarchies: readonly Hierarchy[];
  /** If the view is unavailable, a field that is not bound has nothing to compute it from, and its last type or `json`. */
  readonly fields: ReadonlyMap<string, ViewField>;
  /** Why it cannot answer, for admins: a table that is not built, say, or a column that has been dropped. */
  readonly unavailable?: string;
  /** It is unavailable because the database does not match the model, and not merely because data has yet to arrive. */
  readonly isMismatched?: boolean;
  /** If it is unavailable, the fields that wait for nothing. */
  readonly readyFields?: readonly string[];
}

export interface Profile {
  readonly name: string;
  readonly always: boolean;
  /** With `*` written out. */
  readonly views: readonly string[];
  /** By table or alias, as written. A rule of `true` has no entry. */
  readonly rules: ReadonlyMap<string, RowExpression>;
  readonly hidden: readonly { readonly table: string; readonly name: string }[];
  /** By table or alias, then field. Each has the field's type; in it, the field's own name is a `field` reference. */
  readonly masks: ReadonlyMap<string, ReadonlyMap<string, RowExpression>>;
  /** Every claim in its rules and masks. */
  readonly claims: readonly ClaimUse[];
  /** The views for which a rule, mask or hide cannot be applied, and why. Its callers get UNAVAILABLE from those. */
  readonly unavailableViews: ReadonlyMap<string, string>;
}
