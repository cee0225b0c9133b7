// Records are single rows: those of a base, or with `recordsOf` those that a measure counts.
import type { Path } from '../bind/generation.ts';
import { certain, remember } from '../query/collections.ts';
import { badQuery } from '../query/errors.ts';
import { type Expression, isMeasure, type Keep, type Query, type Where } from '../query/query.ts';
import { conjuncts, dimensionKey, fieldsIn, fieldsInFilter } from '../query/walk.ts';
import { type Sql, text } from '../sql/tree.ts';
import type { Context } from './context.ts';
import { type CountedRows, countedRows, decideCounted, type Listing } from './counted-rows.ts';
import { decideSelections, type Selections, sourcesOf } from './groups.ts';
import { firstBaseReaching } from './logical/bases.ts';
import { askedOrder, dimensionsOf, type SortedBy } from './logical/order.ts';
import { keptDimension } from './logical/segments.ts';
import { joinedSteps, stepsOfDimension } from './logical/steps.ts';
import type { Scanned } from './operators/branches.ts';
import type { SortKey, Unsorted } from './operators/finish.ts';
import { segment } from './operators/segment.ts';
import { Subquery } from './operators/stream.ts';
import { ViewRows } from './rows/view-rows.ts';

/** A `records` query in domain terms. */
export interface Records {
  readonly base: string;
  readonly order: readonly SortedBy[];
  readonly selections: Selections;
  readonly counted: CountedRows | undefined;
}

export function decideRecords(query: Query, context: Context): Records {
  const { recordsOf } = query;
  const measure = query.columns.find(({ expression }) => isMeasure(expression) && !isRecordsOf(expression, query));
  if (measure) {
    throw badQuery(
      `records are single rows and take dimensions only; ${measure.alias} is a measure. ` +
        'The one exception is the measure that recordsOf names, without arguments.',
    );
  }
  const grouping = (['having', 'limitPer', 'fill'] as const).find((argument) => query[argument]);
  if (grouping) throw badQuery(`${grouping} works on groups, and records are single rows. Ask for them separately.`);
  const order = recordOrder(query, context);
  const dimensions = [...dimensionsOf(query), ...order.flatMap(({ by }) => (isMeasure(by) ? [] : by))];
  if (recordsOf !== undefined) {
    const counted = decideCounted(query, recordsOf, dimensions, context);
    return {
      base: counted.branch.base,
      order,
      counted,
      selections: decideSelections(counted.branch.keeps, query, context),
    };
  }
  if (query.cell) throw badQuery('cell picks the rows behind one value of a measure, so it needs recordsOf.');
  const keeps = query.keep?.filter(({ other }) => other === undefined) ?? [];
  const fields = [...dimensions.flatMap(fieldsIn), ...fieldsInFilter(query.where), ...keeps.map(({ field }) => field)];
  const selections = decideSelections(keeps, query, context);
  return { base: firstBaseReaching(fields, context), order, selections, counted: undefined };
}

function isRecordsOf(expression: Expression, { recordsOf }: Query): boolean {
  return expression.kind === 'measure' && expression.name === recordsOf && !expression.arguments;
}

/** Holds the place of the measure's value, which is known only once the rows have been aggregated. */
const MEASURE = text('measure');

export function recordRows(query: Query, records: Records, context: Context): Unsorted {
  const { base, order: asked, counted } = records;
  const filters = conjuncts(query.where);
  const keeps = [...records.selections.keys()];
  const selected = query.columns.map(({ expression }) => expression);
  const listed = [...selected, ...asked.map(({ by }) => by), ...keeps.map(keptDimension)];
  const needed = listed.flatMap((each) => (isMeasure(each) ? [] : stepsOfDimension(base, each, context)));
  const steps = counted?.branch.steps ?? joinedSteps(base, needed, filters, context);
  const home = counted?.homePath ?? [];
  const view = new ViewRows(base, steps, counted || steps.length > 0 ? home : undefined, context);
  view.joinFilteredFirst(counted?.branch.filters ?? filters);

  const values = new Map<string, Sql>();
  const read = (expression: Expression): Sql =>
    isMeasure(expression) ? MEASURE : remember(values, dimensionKey(expression), () => view.dimension(expression));
  const sortKeys = ({ by, descending }: SortedBy): SortKey[] => {
    const hasSortBy = by.kind === 'field' && context.dimension(by.name).byBase.get(base)?.sortBy;
    return [...(hasSortBy ? [view.sortValue(by.name)] : []), read(by)].map((value) => ({ value, descending }));
  };
  const byColumns = dimensionsOf(query).flatMap((by) => sortKeys({ by, descending: false }));
  const order = [...asked.flatMap(sortKeys), ...(asked.length > 0 ? keyOrder(view, home, context) : []), ...byColumns];
  const columns = selected.map(read);

  const carried = [...new Set([...columns, ...order.map(({ value }) => value)])].filter((each) => each !== MEASURE);
  const { candidates } = sourcesOf([], records.selections, context);
  const listing = counted
    ? countedRows(counted, view, carried, candidates, context)
    : baseRows(view, carried, { filters, keeps, repeats: steps.length > 0 }, candidates, context);
  const outside = (value: Sql): Sql =>
    certain(value === MEASURE ? listing.measure : listing.values[carried.indexOf(value)], 'a column');
  return {
    from: listing.from,
    where: listing.where,
    columns: columns.map(outside),
    order: order.map((key) => ({ ...key, value: outside(key.value) })),
  };
}

/** One row for each base row, and for each of its `has_many` children that is selected. */
function baseRows(
  view: ViewRows,
  carried: readonly Sql[],
  { filters, keeps, repeats }: { filters: readonly Where[]; keeps: readonly Keep[]; repeats: boolean },
  candidates: Scanned['candidates'],
  context: Context,
): Listing {
  const tested = keeps.map(keptDimension);
  const groups = tested.map((each) => view.dimension(each));
  const key = repeats ? view.rows.joins.identity(view.rows.joins.base) : [];
  const all = { groups, calls: [], identity: [...carried, ...key], ...view.relation(filters) };
  const { from, where, identity = [] } = segment(all, { keeps, from: tested, to: [] }, candidates, context);
  if (!repeats) return { from, where, values: identity };
  const distinct = new Subquery('records', context);
  const values = identity.map(distinct.column);
  return { from: distinct.from({ distinct: true, from, where }), where: [], values };
}

/** A field's `orderBy` serves its rows too, so entries that name measures which the records lack are passed over here. */
function recordOrder(query: Query, context: Context): SortedBy[] {
  const orderBy = query.orderBy?.filter(
    ({ by }) => by.kind !== 'alias' || query.columns.some(({ alias }) => alias === by.alias),
  );
  const hasMeasure = query.columns.some(({ expression }) => isMeasure(expression));
  return askedOrder({ ...query, orderBy }, context).filter(
    ({ by }) => !isMeasure(by) || (hasMeasure && isRecordsOf(by, query)),
  );
}

/** The order of a key that is hidden or masked would show something of it, so it is read as the caller sees it. */
function keyOrder({ rows }: ViewRows, home: Path, context: Context): SortKey[] {
  const node = rows.at(home);
  const { key, name: table, dimensions } = node.table;
  return key
    .filter((name) => dimensions.has(name) && !context.grant.access.role.hides(table, name))
    .map((name) => ({ value: rows.values.seenField(node, name), descending: false }));
}
