// The rows that a measure counts. They go through the same operators as the measure itself does, and are then
// aggregated by home row instead of by group, so the records always agree with the cell that they are behind.
import type { Path, ViewAggregate } from '../bind/generation.ts';
import { certain, uniqueBy } from '../query/collections.ts';
import { TYPES } from '../query/data-type.ts';
import { badQuery } from '../query/errors.ts';
import { type CellValue, type Dimension, isMeasure, type Query, type Test } from '../query/query.ts';
import { conjuncts, dimensionKey, fieldsIn, leavesOf } from '../query/walk.ts';
import { or, type Sql, sql, TRUE } from '../sql/tree.ts';
import { filterSql, not } from './conditions.ts';
import type { Context } from './context.ts';
import { dimensionType } from './dimensions.ts';
import { type GroupReader, type PlacedMeasure, placeValue } from './formulas.ts';
import { chooseBase } from './logical/bases.ts';
import { type Branch, Branches, rowsScan } from './logical/branches.ts';
import { callsIn, expandMeasure, isArithmetic } from './logical/measures.ts';
import type { Aggregate } from './logical/scan.ts';
import { gathering } from './logical/segments.ts';
import { distinctPaths, fieldReferences, samePath, startsWith, stepsOnPath } from './logical/steps.ts';
import { aggregate, closed } from './operators/aggregate.ts';
import { groupedRows, type Scanned } from './operators/branches.ts';
import { once } from './operators/once.ts';
import { pick } from './operators/pick.ts';
import { scanRaw } from './operators/scan.ts';
import { fenced, isRest } from './operators/segment.ts';
import type { Call } from './operators/stream.ts';
import type { ViewRows } from './rows/view-rows.ts';

export interface CountedRows {
  readonly query: Query;
  /** Grouped by the cell's dimensions. */
  readonly branch: Branch;
  readonly homePath: Path;
  /** Those of the branch's aggregates that are above zero for a row that is counted. */
  readonly counts: readonly Aggregate[];
  /** Given if it is selected. */
  readonly measure: PlacedMeasure | undefined;
}

/** Rows with the values that were to be carried along, in order. */
export interface Listing {
  readonly from: Sql;
  readonly where: readonly Sql[];
  readonly values: readonly Sql[];
  readonly measure?: Sql | undefined;
}

/** A measure of several tables or windows, such as `revenue / order_count`, has the records of its first call. */
export function decideCounted(query: Query, name: string, listed: readonly Dimension[], context: Context): CountedRows {
  const { view, where, keep, cell = [] } = query;
  const columns = cell.map(({ dimension }) => ({ alias: '', expression: dimension }));
  const placer = new Branches({ view, columns, where, keep }, context);
  const value = expandMeasure({ kind: 'measure', name }, context);
  const calls = callsIn(value).map((call) => ({
    ...placer.placeCall(countOf(call.aggregate), call.measure, call.modifiers),
    rows: JSON.stringify({ ...call.modifiers, where: [] }),
    homePaths: call.aggregate.homePaths,
  }));
  const first = certain(calls[0], 'a call');
  if (!first.aggregate) throw badQuery(`${name} has no value here, as the query cuts the periods that its rows cover.`);
  const { base } = first;
  const homePath = certain(first.homePaths.get(base), 'a home');
  const alike = calls.filter(
    (each) => each.base === base && each.rows === first.rows && samePath(each.homePaths.get(base) ?? [], homePath),
  );
  checkListed(listed, name, base, homePath, context);

  const isSelected = query.columns.some(({ expression }) => isMeasure(expression));
  if (isSelected && !(alike.length === calls.length && isArithmetic(value))) {
    throw badQuery(`${name} has no value for a single record, as its parts count different rows. Leave it out.`);
  }
  const measure = isSelected ? placeValue(value, placer, context) : undefined;
  const counts = alike.flatMap((each) => each.aggregate ?? []);
  const isWanted = ({ aggregates }: Branch): boolean =>
    aggregates.some((each) => counts.includes(each) || (isSelected && each.aggregation.kind === 'call'));
  const branches = placer.close([]).filter(isWanted);
  const branch = {
    ...certain(branches[0], 'a branch'),
    aggregates: uniqueBy(
      branches.flatMap(({ aggregates }) => aggregates),
      ({ id }) => id,
    ),
    steps: distinctPaths(branches.flatMap(({ steps }) => steps)),
    once: homePath,
  };
  return { query, branch, homePath, counts, measure };
}

/** The call that counts the rows which this one takes. `count(x)` does not take a row whose `x` is null. */
function countOf({ call, homePaths }: ViewAggregate): ViewAggregate {
  const { id, home, name, filter, pick } = call;
  const operands = name === 'count' ? call.arguments : ['*'];
  const counting = { id: `rows of ${id}`, home, name: 'count', distinct: false, arguments: operands, filter, pick };
  return { call: { ...counting, type: TYPES.bigint }, homePaths };
}

/** The columns must not change the rows: these are the ones behind the number. */
function checkListed(listed: readonly Dimension[], measure: string, base: string, home: Path, context: Context): void {
  chooseBase({ measure, pinnedBase: base, fields: listed.flatMap(fieldsIn) }, context);
  const isDecided = ({ path }: { path: Path }): boolean =>
    startsWith(path, home) && stepsOnPath(base, path, context).every((step) => step.length <= home.length);
  const isAbove = ({ path }: { path: Path }): boolean => isOwnersOf(path, home, base, context);
  const repeating = listed
    .flatMap(leavesOf)
    .find(
      ({ name }) =>
        !fieldReferences(context.expressionOf(name, base)).every((each) => isDecided(each) || isAbove(each)),
    );
  if (!repeating) return;
  throw badQuery(
    `A record of ${measure} can have many values of ${repeating.name}, which would repeat it. Leave that out.`,
  );
}

/** Whether the path leads to the parent from which the home was reached by `has_many`, or to a parent of that. */
function isOwnersOf(path: Path, home: Path, base: string, context: Context): boolean {
  const parting = home.findIndex((step, index) => path[index] !== step);
  const down = (each: Path): number => stepsOnPath(base, each, context).filter((step) => step.length > parting).length;
  return parting >= 0 && down(home) === home.length - parting && down(path) === 0;
}

/** One row for each home row that is counted. Each of `carried` must have one value for such a row. */
export function countedRows(
  counted: CountedRows,
  view: ViewRows,
  carried: readonly Sql[],
  candidates: Scanned['candidates'],
  context: Context,
): Listing {
  const { branch, counts, measure } = counted;
  const scanned = scanRaw(rowsScan(branch, context), context, view);
  const key = certain(scanned.identity, 'an identity');
  const stream = { ...scanned, identity: [...key, ...carried] };
  const filters = conjuncts(counted.query.where);
  const sources = { streams: new Map([[branch, stream]]), candidates, making: [branch] };
  const [rows] = groupedRows([branch], filters, sources, context);
  const picked = fenced(pick(certain(rows, 'the rows'), context), context);

  const identity = certain(picked.identity, 'an identity');
  const carrier: Call = { inputs: identity, condition: TRUE, whole: () => TRUE };
  const where = [...picked.where, ...cellConditions(counted, picked.groups, context)];
  const isRepeated = counted.homePath.length + branch.steps.length > 0;
  const ownKey = isRepeated ? identity.slice(0, key.length) : undefined;
  const single = once({ ...picked, where, groups: [], identity: ownKey, calls: [carrier, ...picked.calls] }, context);
  const [{ inputs: groups } = carrier, ...calls] = single.calls;
  const records = closed(aggregate({ ...single, identity: undefined, groups, calls }, context), 'records', context);

  const found: GroupReader = {
    aggregate: ({ id }) => certain(records.values[branch.aggregates.findIndex((each) => each.id === id)], 'a value'),
    group: () => certain<Sql>(undefined, 'a group'),
    rank: () => certain<Sql>(undefined, 'a rank'),
  };
  return {
    from: records.from,
    where: [or(counts.map((count) => sql`${found.aggregate(count)} > 0`))],
    values: records.groups.slice(key.length),
    measure: measure?.value(found),
  };
}

/** A dimension that the measure ignores is not among the groups, and has no condition. */
function cellConditions({ query, branch }: CountedRows, groups: readonly Sql[], context: Context): Sql[] {
  const keys = branch.dimensions.map(dimensionKey);
  const group = (dimension: Dimension): Sql => certain(groups[keys.indexOf(dimensionKey(dimension))], 'a group');
  const conditionsOf = ({ dimension, value, isOther }: CellValue): Sql[] => {
    if (dimension.kind === 'formula' || !keys.includes(dimensionKey(dimension))) return [];
    const [keep] = gathering(branch.keeps, [dimension]);
    if (keep && (isOther ?? value === keep.other)) return [isRest(keep, group)];
    if (isOther) throw badQuery(`cell asks for the rest of ${dimension.name}, but keep has no "other" for it.`);
    const test: Test = value === null ? { operator: 'isNull', isNull: true } : { operator: 'eq', value };
    const subject = { label: dimension.name, sql: group(dimension), type: dimensionType(dimension, context) };
    const matches = filterSql({ kind: 'test', subject, test }, { subject: (each) => each, none: () => TRUE }, context);
    return keep ? [matches, not(isRest(keep, group))] : [matches];
  };
  return query.cell?.flatMap(conditionsOf) ?? [];
}
