// Every aggregate call has a home: the table whose rows it counts, each once in a group. The model says what the home
// of a measure is. This file works it out for the calls that a statement on the SQL port makes up.
import type { AggregateCall, Path, RowExpression, ViewMeasure } from '../../bind/generation.ts';
import { measuresIn, ownCallsOf } from '../../bind/views/measure-parts.ts';
import { certain } from '../../query/collections.ts';
import { isNumberKind, TYPES } from '../../query/data-type.ts';
import { badQuery } from '../../query/errors.ts';
import { onlyFilters, type RowSummary } from '../../query/query.ts';
import type { Context } from '../context.ts';
import { fieldReferences, startsWith, stepsOnPath } from './steps.ts';

/**
 * The path to the coarsest table whose row decides all the fields: customers for `credit`, and orders for
 * `credit * amount`. Nothing if there is none, as for the fields of two different lists.
 */
export function homeOfFields(fields: readonly string[], base: string, context: Context): Path | undefined {
  const paths = fields.flatMap((field) => fieldReferences(context.expressionOf(field, base))).map(({ path }) => path);
  const [first = []] = paths;
  const parting = first.findIndex((step, index) => paths.some((path) => path[index] !== step));
  const shared = parting < 0 ? first : first.slice(0, parting);
  // Below the table that they share, only a child's row decides its parent's as well.
  const children = paths
    .flatMap((path) => stepsOnPath(base, path, context))
    .filter((step) => step.length > shared.length);
  const deepest = children.reduce((a, b) => (b.length > a.length ? b : a), shared);
  const stepsDown = new Set(children.map((step) => step.length)).size;
  const isOneDescent =
    children.every((step) => startsWith(deepest, step)) && stepsDown === deepest.length - shared.length;
  return isOneDescent ? deepest : undefined;
}

/** The aggregates that give back their argument over one row. */
const KEEP_ONE_VALUE = ['sum', 'min', 'max', 'avg'];

/** Whether the measure has a value for a single row of one table, as `sum(amount) - sum(cost)` has. */
export function hasValuePerRow(field: ViewMeasure): boolean {
  const calls = ownCallsOf(field.formula).map(({ call }) => call);
  return (
    onlyFilters(field.arguments) &&
    measuresIn(field).length === 1 &&
    new Set(calls.map(({ home }) => home)).size === 1 &&
    calls.every(({ name, pick }) => KEEP_ONE_VALUE.includes(name) && !pick)
  );
}

/** The measure whose one call summarises this measure's value for each row: `avg(amount)` for `sum(amount)`. */
export function summaryOfRows(field: ViewMeasure, summary: RowSummary): ViewMeasure {
  const isAveraged = isNumberKind(field.type.kind) || field.type.kind === 'interval';
  if (!hasValuePerRow(field) || (summary === 'avg' && !isAveraged)) {
    throw badQuery(
      `${field.name} has no value for a single row that ${summary} could take. Group it in a subquery first.`,
    );
  }
  const aggregates = ownCallsOf(field.formula);
  const rowValue = ({ name, arguments: input, filter, type }: AggregateCall): RowExpression => {
    const value = [...(filter ? ['case when ', ...filter, ' then '] : []), '(', ...input, filter ? ') end' : ')'];
    // Alone, a row with no value is skipped, as in SQL. In a formula it is the 0 that the measure would be.
    const counted = name === 'sum' && aggregates.length > 1 ? ['coalesce(', ...value, ", '0')"] : value;
    return ['(', ...counted, `)::${type.sql}`];
  };
  const input = field.formula.flatMap((part): RowExpression => {
    if (typeof part === 'string') return [part];
    return 'call' in part ? rowValue(part.call) : part.kind === 'parameter' ? [part] : [];
  });
  const { call, homePaths } = certain(aggregates[0], 'a call');
  const keepsType = summary !== 'avg' || field.type.kind === 'interval';
  const type = keepsType ? field.type : field.type.kind === 'float' ? TYPES.float : TYPES.decimal;
  const id = JSON.stringify([summary, call.home, input]);
  const summarising = { id, home: call.home, name: summary, distinct: false, arguments: input, type };
  return { ...field, type, formula: [{ call: summarising, homePaths }] };
}
