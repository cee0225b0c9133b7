import { certain, remember } from '../../query/collections.ts';
import { dimensionsInSql } from '../../query/walk.ts';
import { and, holes, type Sql } from '../../sql/tree.ts';
import { filtered } from '../aggregates.ts';
import type { Context } from '../context.ts';
import { printedSql } from '../dimensions.ts';
import { type Aggregate, type Scan, SPLIT_OF_SORT } from '../logical/scan.ts';
import { callOn } from '../rows/calls.ts';
import type { Node } from '../rows/joins.ts';
import { ViewRows } from '../rows/view-rows.ts';
import { scanWithEarlyTotals } from './early-totals.ts';
import { steered } from './steering.ts';
import { type Call, combiningCall, type Stream } from './stream.ts';

/** The scan's rows, from a rollup or a column copy if one gives exactly the same answer. */
export function scan(what: Scan, context: Context): Stream {
  return scanWithShortcut(what, context) ?? steered(scanRaw(what, context), what, context);
}

/** The scan's rows, if there is a quicker way to them than joining every base row. */
export function scanWithShortcut(what: Scan, context: Context): Stream | undefined {
  const { rollups, columns } = context.options;
  return rollups?.streamFor(what, context) ?? columns?.streamFor(what, context) ?? scanWithEarlyTotals(what, context);
}

export function scanRaw(
  what: Scan,
  context: Context,
  view = new ViewRows(what.base, what.steps, what.once, context).joinFilteredFirst(what.filters),
): Stream {
  const groups = what.dimensions.map((dimension) => view.dimension(dimension));
  const conditions = new Map<string, Sql>();
  const calls = what.aggregates.map((each) => callOf(each, view, conditions));
  const home = what.once && view.rows.at(what.once);
  const identity = home && view.rows.joins.identity(home);
  const repeats = home && repeatsOf(home, what, context);
  return { ...view.relation(what.filters), groups, calls, identity, repeats };
}

function callOf({ aggregation, where }: Aggregate, view: ViewRows, conditions: Map<string, Sql>): Call {
  if (aggregation.kind === 'sort') return combiningCall(SPLIT_OF_SORT, [view.sortValue(aggregation.field)]);
  if (aggregation.kind === 'take') throw new Error('A finer level is taken from its groups, and never from tables.');
  const home = view.rows.at(aggregation.homePath);
  const condition = remember(conditions, JSON.stringify([home.alias, where]), () =>
    and([view.rows.values.present(home), ...where.map((filter) => view.condition(filter))]),
  );
  if (aggregation.kind === 'call') return callOn(aggregation.call, home, condition, view.rows.values);
  const dimensions = dimensionsInSql(aggregation.call.sql);
  const whole = (inputs: readonly Sql[], only: Sql): Sql => {
    const call = printedSql(aggregation.call.sql, (each) => certain(inputs[dimensions.indexOf(each)], 'an input'));
    return filtered(call, [only]);
  };
  return { inputs: dimensions.map((each) => view.dimension(each)), condition, whole };
}

const FEW_REPEATS = 10;

function repeatsOf(home: Node, what: Scan, context: Context): Stream['repeats'] {
  if (inputsMayVary(home, what, context)) return 'unlike';
  const sharesCondition = what.aggregates.every(
    ({ aggregation, where }) => where.length === 0 && !(aggregation.kind === 'call' && aggregation.call.pick),
  );
  const [baseRows = 0, homeRows = 0] = [context.table(what.base).estimatedRows, home.table.estimatedRows];
  return sharesCondition && baseRows <= homeRows * FEW_REPEATS ? 'few' : 'many';
}

/** A mask that only some profiles lift, a parent read as of the child's time and a sort value depend on the base row. */
function inputsMayVary(home: Node, { aggregates }: Scan, context: Context): boolean {
  if (context.grant.anyOf.length > 1 || home.instant) return true;
  return aggregates.some(({ aggregation }) => {
    if (aggregation.kind !== 'call') return aggregation.kind === 'sort';
    const { call } = aggregation;
    return [call.arguments, call.withinGroup ?? [], call.filter ?? []].flatMap(holes).some((each) => {
      if (each.kind !== 'field') return false;
      const { type } = certain(context.tableAt(call.home, each.path).dimensions.get(each.name), each.name);
      return type.kind === 'json' || type.kind === 'other' || type.kind === 'array';
    });
  });
}
