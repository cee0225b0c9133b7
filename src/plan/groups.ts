import { certain, remember } from '../query/collections.ts';
import { type DataType, TYPES } from '../query/data-type.ts';
import { badQuery } from '../query/errors.ts';
import {
  type AliasReference,
  type Dimension,
  type Expression,
  isMeasure,
  type Keep,
  type Measure,
  type Query,
} from '../query/query.ts';
import { conjuncts, dimensionKey, fieldsIn, testsIn } from '../query/walk.ts';
import { and, FALSE, parameter, type Sql, select, sql, TRUE, text } from '../sql/tree.ts';
import { filterSql, type Subject } from './conditions.ts';
import type { Context } from './context.ts';
import { dimensionType } from './dimensions.ts';
import { type GroupReader, type PlacedMeasure, placeMeasure } from './formulas.ts';
import { type GroupValues, groupValues, scanningBranches } from './group-values.ts';
import { type Branch, Branches, type Groups } from './logical/branches.ts';
import { expandMeasure } from './logical/measures.ts';
import { aliasedColumn, orderOf, type SortedBy, selectedDimensions } from './logical/order.ts';
import { gathering, keptDimension, selectionQuery } from './logical/segments.ts';
import { MONTH_NAMES } from './logical/time-labels.ts';
import { type Scanned, scanBranches } from './operators/branches.ts';
import { limitPer, type SortKey, sortedPage, type Unsorted } from './operators/finish.ts';
import { type Candidates, isRest } from './operators/segment.ts';
import { Subquery } from './operators/stream.ts';

/** A grouped query in domain terms: everything is decided, and refused if it must be, but no SQL is written. */
export interface GroupedQuery extends Groups {
  readonly order: readonly SortedBy[];
  readonly selections: Selections;
  measure(measure: Measure): PlacedMeasure;
}

/** For each segment that makes a difference, the query that chooses its values. */
export type Selections = ReadonlyMap<Keep, GroupedQuery>;

export function decideGroups(query: Query, context: Context): GroupedQuery {
  const placer = new Branches(query, context);
  const placed = new Map<string, PlacedMeasure>();
  const measure = (each: Measure): PlacedMeasure =>
    remember(placed, JSON.stringify(each), () => placeMeasure(each, placer, context));
  const order = orderOf(query, context);
  const expressions = [
    ...query.columns.map(({ expression }) => expression),
    ...testsIn(query.having).map(({ subject }) => havingMeasure(subject, query)),
    ...order.map(({ by }) => by),
  ];
  const groups = placer.groups(expressions.filter(isMeasure).map(measure));
  const [only, other] = groups.branches;
  const isOneScan = only && !other && !only.window && !only.level && only.keeps.length === 0;
  const hasHaving = conjuncts(query.having).length > 0 && isOneScan && !query.fill && groups.ranks.length === 0;
  const branches = groups.branches.map((each) => ({ ...each, hasHaving }));
  return { ...groups, branches, order, selections: decideSelections(placer.keeps, query, context), measure };
}

/** A column that can hold the name of a segment's rest is text. */
export function columnType(
  expression: Expression,
  groups: GroupedQuery | undefined,
  context: Context,
): DataType | undefined {
  if (isMeasure(expression))
    return expression.kind === 'aggregate' ? undefined : expandMeasure(expression, context).type;
  if (gathering(groups?.query.keep, [expression]).length > 0) return TYPES.text;
  return expression.kind === 'formula' ? undefined : dimensionType(expression, context);
}

export function decideSelections(keeps: readonly Keep[], query: Query, context: Context): Selections {
  return new Map(keeps.map((keep) => [keep, decideGroups(selectionQuery(keep, query), context)]));
}

/** Starts a statement: reads the tables for all its branches at once, so that they can share scans, and chooses its segments. */
export function sourcesOf(branches: readonly Branch[], selections: Selections, context: Context): Scanned {
  // `having` often picks among many values, such as customers. Adding those up by further dimensions first was measured
  // to cost more than a second scan.
  const sharesScan = ({ top, field }: Keep): boolean =>
    top !== undefined ||
    branches.every(({ dimensions }) => dimensions.flatMap(fieldsIn).every((name) => name === field));
  const selecting = (shares: boolean): Branch[] =>
    [...selections].flatMap(([keep, selection]) => (sharesScan(keep) === shares ? scanningBranches(selection) : []));
  const streams = new Map([
    ...scanBranches([...branches, ...selecting(true)], context),
    ...scanBranches(selecting(false), context),
  ]);
  const candidates = new Map<Keep, Candidates>();
  for (const [keep, selection] of selections) {
    const values = groupValues(selection, { streams, candidates }, context);
    candidates.set(keep, candidatesOf(keep, selection, values, context));
  }
  return { streams, candidates };
}

function candidatesOf(keep: Keep, selection: GroupedQuery, values: GroupValues, context: Context): Candidates {
  const relationOf = (rows: Unsorted, isKept: Sql): Sql =>
    context.share('candidates', sortedPage({ ...rows, columns: [...rows.columns, isKept] }, selection.query));
  if (keep.top) return { relation: relationOf(shownRows(selection, values, context), TRUE), keepsAbsent: FALSE };

  const { grouped, aggregates, readerOf } = values;
  const passes = (found: GroupReader): Sql => sql`(${and(havingSql(selection, found, context))}) is true`;
  const found = readerOf(grouped);
  const columns = [found.group(keptDimension(keep))];
  const rows = { ...grouped, groups: grouped.aggregated ? grouped.groups : undefined, columns, order: [] };
  // OFFSET 0 keeps Postgres from computing the measures over no rows before it needs to, as `ln(0)` would fail.
  const nothing = new Subquery('nothing', context);
  const types = [...aggregates.map(({ type }) => certain(type, 'a type').sql), ...selection.ranks.map(() => 'bigint')];
  const absent = passes(
    readerOf({ ...grouped, values: types.map((type) => nothing.column(sql`null::${text(type)}`)) }),
  );
  const keepsAbsent = sql`(${select({ columns: [absent], from: nothing.from({ offset: text('0') }) })})`;
  return { relation: relationOf(rows, passes(found)), keepsAbsent };
}

/** Writes each branch, merges them, and applies formulas, `having` and `limitPer`. Sorting and paging come after. */
export function groupRows(decided: GroupedQuery, context: Context): Unsorted {
  const sources = sourcesOf(scanningBranches(decided), decided.selections, context);
  return shownRows(decided, groupValues(decided, sources, context), context);
}

function shownRows(decided: GroupedQuery, { grouped, readerOf }: GroupValues, context: Context): Unsorted {
  const { query, placer, sorts } = decided;
  const found = readerOf(grouped);
  const measures = new Map<PlacedMeasure, Sql>();
  const rests = new Map(placer.gathering.map((keep) => [keep.field, { keep, test: isRest(keep, found.group) }]));
  const restOf = (expression: Expression) => (expression.kind === 'field' ? rests.get(expression.name) : undefined);
  const valueFor = (expression: Expression): Sql => {
    if (!isMeasure(expression)) return found.group(expression);
    const measure = decided.measure(expression);
    return remember(measures, measure, () => measure.value(found));
  };
  const columnFor = (expression: Expression): Sql => {
    const [value, rest] = [valueFor(expression), restOf(expression)];
    if (!rest) return value;
    return sql`case when ${rest.test} then ${parameter(rest.keep.other ?? '', 'text')} else (${value})::text end`;
  };

  const having = havingSql(decided, found, context);
  const { wholeGroups } = grouped;
  const early = wholeGroups && and(havingSql(decided, readerOf({ ...grouped, values: wholeGroups.values }), context));
  const where = early
    ? [...grouped.where, sql`case when ${wholeGroups.when} then ${early} else true end`]
    : grouped.where;

  const order = decided.order.flatMap(({ by, descending }): SortKey[] => {
    const sort = by.kind === 'field' ? sorts.get(by.name) : undefined;
    const first =
      sort && by.kind === 'field' ? sortValue(by.name, valueFor(by), found.aggregate(sort), decided.branches) : [];
    const keys = [...first, valueFor(by)].map((value) => ({ value, descending }));
    const rest = restOf(by);
    return rest ? [{ value: rest.test, descending: false }, ...keys] : keys;
  });
  const columns = query.columns.map(({ expression }) => columnFor(expression));
  const rows: Unsorted = grouped.aggregated
    ? { from: grouped.from, where, groups: grouped.groups, having, columns, order }
    : { from: grouped.from, where: [...where, ...having], columns, order };
  if (!query.limitPer) return rows;
  const per = query.limitPer.fields.flatMap((field) => selectedDimensions(field, query, 'limitPer'));
  return limitPer(
    rows,
    per.flatMap((each) => [valueFor(each), restOf(each)?.test ?? []].flat()),
    query.limitPer.count,
    context,
  );
}

/** What a dimension with a `sort_by` is sorted by first, given the least such value of each group's rows. */
function sortValue(field: string, value: Sql, least: Sql, branches: readonly Branch[]): Sql[] {
  const isField = (each: Dimension): boolean => dimensionKey(each) === field;
  const axis = branches.find(({ window }) => window?.axis.dimensions.some(isField))?.window?.axis;
  // Over all groups with this value, so that they stay together and filled ones get it too.
  if (!axis || axis.related.dateTable?.columns.has(field)) return [sql`min(${least}) over (partition by ${value})`];
  // A window counts January's rows towards March, so the rows cannot say where March belongs.
  const isMonthName = axis.related.calendar.get(field) === 'month_name';
  return isMonthName ? [sql`array_position(${parameter(MONTH_NAMES, 'text[]')}, ${value})`] : [];
}

function havingSql({ query, measure }: GroupedQuery, found: GroupReader, context: Context): Sql[] {
  const subject = (each: Measure | AliasReference): Subject => {
    const tested = havingMeasure(each, query);
    const { type, value } = measure(tested);
    return {
      label: tested.kind === 'measure' ? tested.name : tested.kind === 'calculation' ? 'The formula' : 'The aggregate',
      sql: value(found),
      type,
    };
  };
  return conjuncts(query.having).map((filter) => filterSql(filter, { subject, none: refuseNone }, context));
}

function havingMeasure(subject: Measure | AliasReference, query: Query): Measure {
  const expression = subject.kind === 'alias' ? aliasedColumn(subject.alias, query, 'having') : subject;
  if (isMeasure(expression)) return expression;
  throw badQuery('having takes measures, and the alias that it names is a dimension. Filter on that in where.');
}

function refuseNone(): never {
  throw badQuery('none looks at rows, so it belongs in where. In having, use not.');
}
