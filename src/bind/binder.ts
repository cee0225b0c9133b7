import type { CatalogReading } from '../db/catalog/latest.ts';
import type { RelationsBehind } from '../db/catalog/relation-links.ts';
import type { Model } from '../model/model.ts';
import type { DataType } from '../query/data-type.ts';
import type { FunctionKinds, ParsedExpression } from '../sql/expression.ts';
import type { QualifiedName } from '../sql/parse.ts';
import type { Template } from '../sql/tree.ts';
import type { Describer } from './describe.ts';
import type { Pending, Report } from './faults.ts';
import type {
  AggregateCall,
  Generation,
  Join,
  ParameterReference,
  Path,
  TableDimension,
  ViewMeasure,
} from './generation.ts';
import type { Connections, Outline } from './outlines.ts';
import type { Reusable } from './reuse.ts';
import type { Site, Tasks } from './tasks.ts';

/** What a bound field, join or view depends on, directly or through other definitions. */
export interface Uses {
  /** The tables that a query must join or aggregate to compute it. */
  readonly tables: readonly string[];
  /** The tables of the model that its subqueries read. */
  readonly subqueried: readonly string[];
  readonly tableMeasures: ViewMeasure['tableMeasures'];
  /** Characters of SQL once every name is written out. */
  readonly size: number;
  readonly depth: number;
  /** It reads a column whose type can change with no change to the model. */
  readonly provisional: boolean;
  /** The bases of the dimensions made from measures that it reads. */
  readonly aggregated: readonly string[];
  readonly parameters: readonly string[];
  /** It reads through a join to the nearest row in time, which depends on the rows that the caller may see. */
  readonly sequenced: boolean;
  /** Set if it reads a table whose types are known, but which has not been built. */
  readonly unbuilt?: Pending;
}

export interface Bound<Value> {
  readonly value: Value;
  readonly uses: Uses;
}

export interface Typed<Hole> {
  readonly template: Template<Hole>;
  readonly type: DataType;
  readonly uses: Uses;
}

/** An aggregate call, and the tables named on the way to its home, which is the last of them. */
export interface RoutedAggregate {
  readonly call: AggregateCall;
  readonly route: Path;
}

export interface BindOptions {
  /** The planned SQL of each `query` table that is not stored. The planner needs a generation, so this takes two rounds. */
  readonly savedQueries?: ReadonlyMap<string, string>;
  /** The catalog, if it has just been read for this model. */
  readonly catalog?: CatalogReading;
  /** Tables that must not be read, and why. */
  readonly withheld?: ReadonlyMap<string, string>;
  /** The `localNames` of earlier bindings. */
  readonly localNames?: Iterable<string>;
  /** A field that no longer binds keeps the type that it had here, so that a query of it is still valid GraphQL. */
  readonly previous?: Generation;
  /** From an earlier binding to the same database. What has not changed since is not bound again. */
  readonly reusable?: Reusable;
}

/** The state of one binding of a model. */
export interface Binder extends Connections {
  readonly model: Model;
  /** Where the tables that Baseview fills are stored. */
  readonly dataSchema: string;
  readonly outlines: ReadonlyMap<string, Outline>;
  /** The `definitionsFingerprint`, read before anything was described. */
  readonly definitions: string;
  readonly describer: Describer;
  readonly kindOf: FunctionKinds;
  readonly relationsBehind: RelationsBehind;
  readonly report: Report;
  readonly options: BindOptions;
  /** The places of the bare names in subqueries that mean the subquery's column, although the model has such a field too. */
  readonly localNames: Set<string>;
  readonly earlierLocalNames: ReadonlySet<string>;
  /** For a table whose materialized rows depend on the clock, or a view over one: that materialized table. */
  frozenClock(table: string): Promise<string | undefined>;
  readonly dimensions: Tasks<Bound<TableDimension>>;
  readonly measures: Tasks<Typed<RoutedAggregate | ParameterReference>>;
  readonly joins: Tasks<Bound<Join>>;
  /** Dimensions and joins are defined in terms of each other, so the code that they share reaches both through here. */
  bindDimension(outline: Outline, name: string, asker: Site): Promise<Bound<TableDimension>>;
  bindJoin(child: Outline, parent: string, asker: Site): Promise<Bound<Join>>;
  /** Parsed SQL, by its text: many tables say `count(*)`, and many views name the same field. */
  readonly parsed: Map<string, ParsedExpression>;
  /** The relations that subqueries read, by the entry that they are written in, such as `tables.orders`. */
  readonly subqueryReads: Map<string, QualifiedName[]>;
}

const NONE: readonly never[] = [];

/** Most unions here add nothing new, and then share the list that they were given. */
function union<Item>(one: readonly Item[], other: readonly Item[] = NONE): readonly Item[] {
  if (one.length === 0 || one === other) return other;
  return other.length === 0 || (other.length === 1 && one.includes(other[0] as Item))
    ? one
    : [...new Set([...one, ...other])];
}

export function combine(all: readonly Partial<Uses>[]): Uses {
  const sum: { -readonly [Key in keyof Uses]: Uses[Key] } = {
    tables: NONE,
    subqueried: NONE,
    tableMeasures: NONE,
    aggregated: NONE,
    parameters: NONE,
    size: 0,
    depth: 0,
    provisional: false,
    sequenced: false,
    unbuilt: undefined,
  };
  for (const uses of all) {
    sum.tables = union(sum.tables, uses.tables);
    sum.subqueried = union(sum.subqueried, uses.subqueried);
    sum.tableMeasures = union(sum.tableMeasures, uses.tableMeasures);
    sum.aggregated = union(sum.aggregated, uses.aggregated);
    sum.parameters = union(sum.parameters, uses.parameters);
    sum.size += uses.size ?? 0;
    sum.depth = Math.max(sum.depth, uses.depth ?? 0);
    sum.provisional ||= uses.provisional ?? false;
    sum.sequenced ||= uses.sequenced ?? false;
    sum.unbuilt ??= uses.unbuilt;
  }
  return sum;
}
