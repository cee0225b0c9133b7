import type { Path, ViewAggregate } from '../../bind/generation.ts';
import { certain, remember, uniqueBy } from '../../query/collections.ts';
import type { DataType } from '../../query/data-type.ts';
import { badQuery } from '../../query/errors.ts';
import { PART_SUFFIX } from '../../query/input/filters.ts';
import {
  type Dimension,
  type DimensionAggregate,
  isMeasure,
  type Keep,
  type Query,
  type Where,
} from '../../query/query.ts';
import {
  conjuncts,
  dimensionKey,
  dimensionsInSql,
  type FieldDimension,
  fieldsIn,
  fieldsInFilter,
  leavesOf,
  testsIn,
} from '../../query/walk.ts';
import { ignoresRepeats } from '../aggregates.ts';
import type { Context } from '../context.ts';
import type { PlacedMeasure, Rank } from '../formulas.ts';
import type { Level } from '../levels.ts';
import { findAxis } from './axis.ts';
import { chooseBase, firstBaseReaching, reachesAll } from './bases.ts';
import { withFirstPeriods } from './first-period.ts';
import { homeOfFields } from './homes.ts';
import type { Modifiers } from './measures.ts';
import { dimensionsOf } from './order.ts';
import type { Aggregate, Aggregation, Scan } from './scan.ts';
import { checkKeep, checkOffAxis, gathering, hasDimension, keptDimension, keptNullFlag } from './segments.ts';
import { joinedSteps, stepsOfDimension, stepsOfFilter, stepsOnPath } from './steps.ts';
import { cutsPeriods, type PossibleCut, possibleCuts } from './whole-periods.ts';
import { coveringFilters, timeDimension, type Window, windowOf } from './window.ts';

/** The rows that a measure is taken over, whichever base has them. With a window, `filters` leaves out the time filter. */
export interface MeasureRows extends Pick<Scan, 'dimensions' | 'filters'> {
  readonly keeps: readonly Keep[];
  readonly window: Window | undefined;
  /** If not, it only gives values to the rows of other branches, as the total behind a share does. */
  readonly makesRows: boolean;
}

/** A scan and how its groups enter the answer. */
export interface Branch extends Scan, MeasureRows {
  /** Given if its rows are the groups of a finer query, and not those of its base. */
  readonly level?: Level;
}

/** The rows behind an aggregate, before it is known which other aggregates share them. */
type BranchRows = MeasureRows & Pick<Branch, 'base'>;

export interface Placed {
  readonly base: string;
  /** Missing where the value is null for every group. */
  readonly aggregate: Aggregate | undefined;
  /** What would make it null, and only the database can tell. */
  readonly cuts?: readonly PossibleCut[];
}

/** A query's groups, once all its measures are placed. */
export interface Groups {
  readonly query: Query;
  readonly placer: Branches;
  readonly branches: readonly Branch[];
  /** By the name of the dimension that has a `sort_by`. */
  readonly sorts: ReadonlyMap<string, Aggregate>;
  readonly ranks: readonly Rank[];
}

/** What is read to get a branch's rows, before its segments and its window are applied. */
export function rowsScan<Rows extends MeasureRows>(
  branch: Rows,
  context: Context,
): Rows & Pick<Scan, 'regrouped' | 'mergedFields'> {
  const { keeps, window } = branch;
  const flags = keeps.map(keptNullFlag);
  const own = beforeWindow(branch).filter((each) => !hasDimension(flags, each));
  const tested = uniqueBy(keeps.map(keptDimension), dimensionKey).filter((each) => !hasDimension(own, each));
  const mergedFields = [...tested.flatMap(fieldsIn), ...gathering(keeps, own).map(({ field }) => field)];
  if (!window && mergedFields.length === 0) return branch;
  const filters = [...branch.filters, ...(window ? coveringFilters(withFirstPeriods(window, context), context) : [])];
  return { ...branch, regrouped: true, mergedFields, dimensions: [...tested, ...own], filters };
}

/** A window reads a wider range than the query shows, and keeps each row's own time in place of the period. */
export function beforeWindow({ window, dimensions }: MeasureRows): readonly Dimension[] {
  if (!window) return dimensions;
  const others = dimensions.filter((dimension) => !window.axis.dimensions.includes(dimension));
  return [...others, timeDimension(window.axis.field, window.atom)];
}

/** Sorts a query's aggregate calls into branches: those that can be read from the same rows share one. */
export class Branches {
  /** The query's distinct dimensions, in selection order, and then those that its segments add. */
  readonly dimensions: readonly Dimension[];
  readonly filters: readonly Where[];
  /** The segments that make a difference, and those of them that put the rest in one group. */
  readonly keeps: readonly Keep[];
  readonly gathering: readonly Keep[];
  readonly #query: Query;
  readonly #context: Context;
  readonly #branches = new Map<string, Branch & { aggregates: Aggregate[] }>();
  readonly #basesUsed: string[] = [];

  constructor(query: Query, context: Context) {
    const { keep = [] } = query;
    for (const each of keep) checkKeep(each, context);
    const selected = dimensionsOf(query);
    this.gathering = gathering(keep, selected);
    this.keeps = keep.filter((each) => each.other === undefined || this.gathering.includes(each));
    this.dimensions = uniqueBy([...selected, ...this.gathering.map(keptNullFlag)], dimensionKey);
    this.filters = conjuncts(query.where);
    this.#query = query;
    this.#context = context;
    if (query.fill && this.keeps.length > 0) {
      checkOffAxis(this.keeps, findAxis(this.dimensions, this.filters, 'fill', context), 'fill');
    }
  }

  /** The query's rows, less the dimensions and filters that the measure ignores. */
  rowsUnder(modifiers: Modifiers, measure: string): MeasureRows {
    const { ignoringFilters } = modifiers;
    const dimensions = this.keptDimensions(modifiers, measure);
    const filters = this.filters.filter((filter) => !isIgnored(filter, ignoringFilters));
    const gathered = gathering(this.keeps, dimensions);
    const keeps = this.keeps.filter((keep) =>
      keep.other === undefined ? !ignoringFilters.includes(keep.field) : gathered.includes(keep),
    );
    const isWhole =
      dimensions.length === this.dimensions.length &&
      filters.length === this.filters.length &&
      keeps.length === this.keeps.length;
    return { dimensions, filters, keeps, window: undefined, makesRows: isWhole || this.dimensions.length === 0 };
  }

  /** The rows with the measure's window, if it has one. */
  windowed(rows: MeasureRows, modifiers: Modifiers, measure: string, base: string): MeasureRows {
    const window = windowOf(modifiers, rows.dimensions, rows.filters, { measure, base }, this.#context);
    if (!window) return rows;
    checkOffAxis(rows.keeps, window.axis, measure);
    return { ...rows, filters: window.axis.rowFilters, window };
  }

  placeCall({ call, homePaths }: ViewAggregate, measure: string, modifiers: Modifiers): Placed {
    const context = this.#context;
    const given = this.rowsUnder(modifiers, measure);
    const fields = [...fieldsOf(given), ...modifiers.where.flatMap(fieldsInFilter)];
    const base = chooseBase({ measure, home: call.home, homePaths, fields }, context);
    const homePath = certain(homePaths.get(base), `the path to ${call.home}`);
    const rows = { ...this.windowed(given, modifiers, measure, base), base };
    const { window } = rows;
    this.#basesUsed.push(base);
    const dimensions = [...given.dimensions, ...given.keeps.map(keptDimension)];
    const counted = { base, homePath, dimensions, filters: [...given.filters, ...modifiers.where], window };
    if (cutsPeriods(counted, context)) return { base, aggregate: undefined };
    const needed = [
      ...stepsOnPath(base, homePath, context),
      ...(window ? stepsOfDimension(base, { kind: 'field', name: window.axis.field }, context) : []),
      ...modifiers.where.flatMap((filter) => stepsOfFilter(base, filter, context)),
    ];
    const home = ignoresRepeats(call) ? undefined : homePath;
    const aggregation: Aggregation = { kind: 'call', call, homePath };
    const identity = JSON.stringify([call.id, homePath, modifiers.where]);
    const aggregate = this.#add(rows, needed, home, identity, {
      aggregation,
      where: modifiers.where,
      type: call.type,
    });
    return { base, aggregate, cuts: possibleCuts(counted, context) };
  }

  /** Finds or adds the branch over a finer level. `identity` is equal for levels that have the same groups. */
  placeLevel(
    identity: string,
    rows: BranchRows & { level: Level },
  ): { level: Level; add(aggregation: Aggregation, type: DataType): Aggregate } {
    const key = `${this.#keyOf(rows)} ${identity}`;
    const branch = remember(this.#branches, key, () => ({ ...rows, steps: [], once: undefined, aggregates: [] }));
    this.#basesUsed.push(branch.base);
    return {
      level: certain(branch.level, 'a level'),
      add: (aggregation, type) =>
        added(branch.aggregates, { id: `${key} ${JSON.stringify(aggregation)}`, aggregation, where: [], type }),
    };
  }

  /** Equal for two placers of one query if their branches read the same rows. */
  get keys(): string[] {
    return [...this.#branches.keys()].sort();
  }

  placePrinted(call: DimensionAggregate): Placed {
    const context = this.#context;
    const inputs = dimensionsInSql(call.sql);
    const where = call.where ? [call.where] : [];
    const { base, homePath } = this.#rowsOfPrinted(call);
    const needed = [
      ...inputs.flatMap((input) => stepsOfDimension(base, input, context)),
      ...where.flatMap((filter) => stepsOfFilter(base, filter, context)),
    ];
    const countsRepeats = !ignoresRepeats({ name: call.functionName, distinct: call.distinct });
    if (countsRepeats && !homePath) throw noHome(call);
    const home = countsRepeats ? homePath : undefined;
    const fields = { aggregation: { kind: 'printed', call, homePath: home ?? [] }, where, type: undefined } as const;
    return { base, aggregate: this.#add(this.#whole(base), needed, home, JSON.stringify(call), fields) };
  }

  /** The base is chosen as for a measure on the table that holds the call's dimensions. */
  #rowsOfPrinted(call: DimensionAggregate): { base: string; homePath: Path | undefined } {
    const context = this.#context;
    const fields = [...fieldsOf(this), ...fieldsIn(call)];
    const first = firstBaseReaching(fields, context);
    if (call.countsBaseRows) return { base: first, homePath: [] };
    const inputs = dimensionsInSql(call.sql).flatMap(fieldsIn);
    const homePaths = new Map<string, Path>();
    const firstPath = homeOfFields(inputs, first, context);
    if (!firstPath) return { base: first, homePath: undefined };
    const home = firstPath.at(-1) ?? first;
    for (const base of context.view.bases) {
      const path = homeOfFields(inputs, base, context);
      if (path && (path.at(-1) ?? base) === home) homePaths.set(base, path);
    }
    const base = chooseBase({ home, homePaths, fields }, context);
    return { base, homePath: homePaths.get(base) };
  }

  groups(measures: readonly PlacedMeasure[]): Groups {
    const sorts = sortAggregates(this.dimensions, this.#context);
    const ranks = [...new Set(measures.flatMap((measure) => measure.ranks))];
    return { query: this.#query, placer: this, branches: this.close([...sorts.values()]), sorts, ranks };
  }

  /** Gives the branches, adding one if none makes rows. The `sort_by` values are taken in every branch that does. */
  close(sorts: readonly Aggregate[]): Branch[] {
    if (![...this.#branches.values()].some(({ makesRows }) => makesRows)) {
      const fields = fieldsOf(this);
      const own = this.#basesUsed.find((base) => reachesAll(base, fields, this.#context));
      const first = own ?? firstBaseReaching(fields, this.#context);
      const bases = this.#query.fromEveryBase ? this.#context.view.bases : [first];
      for (const base of bases) {
        if (reachesAll(base, fields, this.#context)) this.#branchFor(this.#whole(base), [], undefined);
      }
    }
    return [...this.#branches.values()].map((branch) =>
      branch.makesRows ? { ...branch, aggregates: [...branch.aggregates, ...sorts] } : branch,
    );
  }

  #whole(base: string): BranchRows {
    return {
      base,
      dimensions: this.dimensions,
      filters: this.filters,
      keeps: this.keeps,
      window: undefined,
      makesRows: true,
    };
  }

  #add(
    rows: BranchRows,
    needed: Path[],
    home: Path | undefined,
    identity: string,
    fields: Omit<Aggregate, 'id'>,
  ): Aggregate {
    const { key, aggregates } = this.#branchFor(rows, needed, home);
    return added(aggregates, { id: `${key} ${identity}`, ...fields });
  }

  #branchFor(rows: BranchRows, needed: Path[], home: Path | undefined): { key: string; aggregates: Aggregate[] } {
    const { base, dimensions, filters, keeps } = rows;
    const grouped = [...dimensions, ...keeps.map(keptDimension)].flatMap((dimension) =>
      stepsOfDimension(base, dimension, this.#context),
    );
    const steps = joinedSteps(base, [...needed, ...grouped], filters, this.#context);
    const once = home && (home.length > 0 || steps.length > 0) ? home : undefined;
    const key = JSON.stringify([base, steps, once]) + this.#keyOf(rows);
    return {
      key,
      aggregates: remember(this.#branches, key, () => ({ ...rows, steps, once, aggregates: [] })).aggregates,
    };
  }

  #keyOf({ dimensions, filters, keeps, window }: MeasureRows): string {
    // Filters go by position and not by value, so that the plan holds for other operands.
    const positions = [
      filters.map((each) => this.filters.indexOf(each)),
      keeps.map((each) => this.keeps.indexOf(each)),
    ];
    return JSON.stringify([dimensions.map(dimensionKey), positions, window]);
  }

  /** The query's dimensions, less those that the measure ignores. */
  keptDimensions({ ignoring, ignoringAliases }: Modifiers, measure: string): Dimension[] {
    const aliased = ignoringAliases.flatMap((alias) => {
      const { expression } = this.#query.columns.find((column) => column.alias === alias) ?? {};
      if (expression && isMeasure(expression)) throw badQuery(`${measure} cannot ignore ${alias}: it is a measure.`);
      const flags = expression ? gathering(this.keeps, [expression]).map(keptNullFlag) : [];
      return expression ? [expression, ...flags].map(dimensionKey) : [];
    });
    return this.dimensions.filter(
      (each) => !aliased.includes(dimensionKey(each)) && !leavesOf(each).some((leaf) => isNamed(leaf, ignoring)),
    );
  }
}

function noHome({ functionName, sql }: DimensionAggregate): Error {
  const names = [...new Set(dimensionsInSql(sql).flatMap(fieldsIn))].join(' and ');
  return badQuery(
    `${functionName} would count some rows twice: no one table has a row for each ${names}. Take them separately.`,
  );
}

function isNamed({ kind, name }: FieldDimension, names: readonly string[]): boolean {
  return names.includes(name) || (kind === 'part' && names.includes(name + PART_SUFFIX));
}

function isIgnored(filter: Where, names: readonly string[]): boolean {
  const leaves = testsIn(filter).flatMap(({ subject }) => leavesOf(subject));
  return leaves.length > 0 && leaves.every((leaf) => isNamed(leaf, names));
}

function added(aggregates: Aggregate[], aggregate: Aggregate): Aggregate {
  const known = aggregates.find(({ id }) => id === aggregate.id);
  if (!known) aggregates.push(aggregate);
  return known ?? aggregate;
}

function fieldsOf({ dimensions, filters, keeps }: Pick<MeasureRows, 'dimensions' | 'filters' | 'keeps'>): string[] {
  return [...dimensions.flatMap(fieldsIn), ...filters.flatMap(fieldsInFilter), ...keeps.map(({ field }) => field)];
}

function sortAggregates(dimensions: readonly Dimension[], context: Context): Map<string, Aggregate> {
  const sorts = new Map<string, Aggregate>();
  for (const dimension of dimensions) {
    if (dimension.kind !== 'field') continue;
    const { name: field, byBase } = context.dimension(dimension.name);
    const [first, ...others] = [...byBase.values()].map(({ sortBy }) => sortBy?.type);
    if (!first || !others.every((type) => type?.kind === first.kind)) continue;
    sorts.set(field, { id: `sort ${field}`, aggregation: { kind: 'sort', field }, where: [], type: first });
  }
  return sorts;
}
