import type { AggregateCall, ViewMeasure } from '../../../../bind/generation.ts';
import { hasValuePerRow } from '../../../../plan/logical/homes.ts';
import { isNumberKind } from '../../../../query/data-type.ts';
import type { Measure, RowSummary, Where } from '../../../../query/query.ts';
import { refusal } from '../../errors.ts';
import { fieldType, isShownAsText } from '../../types.ts';
import {
  bareMeasureIn,
  castTo,
  type Expr,
  type Form,
  form,
  hasRole,
  isFixed,
  isForm,
  mapArgs,
  readsField,
  readsMeasure,
} from '../expr.ts';
import type { Context } from '../scope.ts';
import { asFilter, isZero, orElse } from './case-filters.ts';
import { whereOf } from './filters.ts';

/** An aggregate as a column of a query. */
export interface Aggregated {
  readonly measure: Measure;
  readonly type: string | undefined;
  readonly neverNull: boolean;
}

/** Adds the column to the query, and gives its value for the statement around. */
export type AddColumn = (column: Aggregated) => Expr;

/** These say something true of any list of values, so unlike a sum they may be taken of a measure that does not add up. */
export const isRowSummary = (name: string): name is RowSummary => name === 'min' || name === 'max' || name === 'avg';

/** The arguments of an aggregate call and what it orders by, and apart from them the condition of its FILTER. */
export function inputsOf({ args, aggregate }: Form): { inputs: readonly Expr[]; conditions: readonly Expr[] } {
  return aggregate?.filtered
    ? { inputs: args.slice(0, -1), conditions: args.slice(-1) }
    : { inputs: args, conditions: [] };
}

/** The measure's formula, if that is one aggregate call and nothing more. */
function ownCall({ formula }: ViewMeasure): AggregateCall | undefined {
  const [only, ...others] = formula.filter((part) => typeof part !== 'string' || /[^()\s]/.test(part));
  return typeof only === 'object' && 'call' in only && !others.length ? only.call : undefined;
}

function isNeverNull(field: ViewMeasure, { generation }: Context): boolean {
  const call = ownCall(field);
  if (!call || call.pick || field.arguments || generation.tables.get(call.home)?.period) return false;
  return (call.name === 'count' || call.name === 'sum') && isNumberKind(call.type.kind);
}

export function checkRowCondition(condition: Expr, place: string): void {
  const measure = bareMeasureIn(condition);
  if (measure) {
    const hint = `To filter on it, group by a dimension and write HAVING measure(${measure}) > 0.`;
    throw refusal('42803', `the measure "${measure}" cannot be used in ${place}`, hint);
  }
  if (hasRole(condition, 'aggregate', 'window', 'set') || readsMeasure(condition)) {
    const message = `aggregate, window and set-returning functions are not allowed in ${place}`;
    throw refusal('42803', message, 'Use HAVING, or an outer query.');
  }
}

function filterOf(conditions: readonly Expr[], context: Context): { where: Where } | undefined {
  for (const condition of conditions) checkRowCondition(condition, "an aggregate's filter");
  return conditions.length ? { where: whereOf(conditions, context) } : undefined;
}

export function namedMeasure(
  field: ViewMeasure,
  conditions: readonly Expr[],
  add: AddColumn,
  context: Context,
  perRow?: RowSummary,
): Expr {
  const { name: own } = fieldType(field);
  const type = perRow !== 'avg' ? own : field.type.kind === 'float' ? 'float8' : 'numeric';
  const filter = filterOf(conditions, context);
  const measure = {
    kind: 'measure',
    name: field.name,
    ...(filter && { arguments: filter }),
    ...(perRow && { perRow }),
  } as const;
  const neverNull = !perRow && isNeverNull(field, context);
  return castTo(add({ measure, type: isShownAsText(field) ? undefined : type, neverNull }), type);
}

/** Whether the call stands for the measure itself: it is `measure()`, `sum()` or the measure's own aggregate. */
export function meansTheMeasure(call: Form, field: ViewMeasure): boolean {
  const { op, aggregate } = call;
  const own = ownCall(field);
  const isOwn = op === own?.name && (own.distinct || !aggregate?.distinct);
  return inputsOf(call).inputs.length === 1 && (op === 'measure' || isOwn || (op === 'sum' && !aggregate?.distinct));
}

function cannotApply({ op, aggregate }: Form, { name }: ViewMeasure): Error {
  const written = `${op}(${aggregate?.distinct ? 'distinct ' : ''}…)`;
  const hint = `Write measure(${name}) or sum(${name}). To aggregate its values, group it in a subquery first.`;
  return refusal('42803', `${written} cannot be applied to the measure "${name}", which is already an aggregate`, hint);
}

function hasFractions(expr: Expr): boolean {
  if (['numeric', 'float4', 'float8'].includes(expr.type ?? '')) return true;
  return isForm(expr, '+', '-', '*', '/', 'prefix -', 'coalesce') && expr.args.some(hasFractions);
}

/** Whether the sum of the expression is the expression of the sums. That of `m + 1` is not, nor that of `units / 2`. */
function isLinear(expr: Expr): boolean {
  if (isForm(expr, '+', '-', 'prefix -', 'prefix +')) return expr.args.every(readsMeasure);
  if (isForm(expr, '*')) return expr.args.some(isFixed);
  return isForm(expr, '/') && expr.args.slice(1).every(isFixed) && hasFractions(expr);
}

/** Sees through what tools put between an aggregate and its measure: a cast, `coalesce(…, 0)`, a `case`, or arithmetic. */
function overMeasure(call: Form, input: Expr, conditions: readonly Expr[], add: AddColumn, context: Context): Expr {
  const over = (inner: Expr, ...more: Expr[]): Expr => overMeasure(call, inner, [...conditions, ...more], add, context);
  if (input.kind === 'field' && input.field.kind === 'measure') {
    const { field } = input;
    if (meansTheMeasure(call, field)) return namedMeasure(field, conditions, add, context);
    if (!isRowSummary(call.op) || call.aggregate?.distinct || !hasValuePerRow(field)) throw cannotApply(call, field);
    return namedMeasure(field, conditions, add, context, call.op);
  }
  const [first, second, ...more] = input.kind === 'form' ? input.args : [];
  const { type } = input;
  if (isForm(input, 'cast') && first && (type === 'numeric' || type === 'float8')) return castTo(over(first), type);
  const filter = asFilter(call, input);
  if (filter && readsMeasure(filter.value)) return filter.finish(over(filter.value, filter.condition));
  if (call.op === 'sum') {
    if (isForm(input, 'coalesce') && first && second && isZero(second) && !more.length)
      return orElse(over(first), second);
    if (isLinear(input)) return mapArgs(input, (arg) => (readsMeasure(arg) ? over(arg) : arg));
  }
  const name = bareMeasureIn(input) ?? 'x';
  const hint = `Compute with the measure after aggregating, as in measure(${name}) / 2 + 1.`;
  throw refusal('42803', `${call.op}() cannot be applied to this expression over the measure "${name}"`, hint);
}

/** Whether the call only counts rows, like `count(*)` and `sum(case when c then 1 else 0 end)`. */
export function countsRows(call: Form): boolean {
  const givesConstants = (input: Expr): boolean => {
    if (!isForm(input, 'case', 'cast')) return !readsField(input);
    return input.args.every((arg, index) => (index % 2 === 0 && index < input.args.length - 1) || givesConstants(arg));
  };
  return inputsOf(call).inputs.every(givesConstants);
}

/** The aggregates for which a row with a null is as good as no row. */
const SKIPS_NULLS = /^(count|sum|avg|min|max|stddev.*|var.*)$/;

function overDimensions(call: Form, conditions: readonly Expr[], add: AddColumn, context: Context): Expr {
  const [input, ...others] = call.args;
  const filter = input && !others.length && SKIPS_NULLS.test(call.op) ? asFilter(call, input) : undefined;
  if (filter && readsField(filter.value)) {
    const narrowed = mapArgs(call, () => filter.value) as Form;
    return filter.finish(overDimensions(narrowed, [...conditions, filter.condition], add, context));
  }
  const measure: Measure = {
    kind: 'aggregate',
    functionName: call.op,
    distinct: call.aggregate?.distinct ?? false,
    sql: context.output.print(call),
    countsBaseRows: countsRows(call),
    ...filterOf(conditions, context),
  };
  return add({ measure, type: call.type, neverNull: false });
}

/** The value of an aggregate call, from the columns that it adds to the query. */
export function aggregated(call: Form, add: AddColumn, context: Context): Expr {
  if (call.args.some((arg) => hasRole(arg, 'aggregate', 'window', 'set'))) {
    throw refusal('42803', 'aggregate function calls cannot be nested', 'Put the inner one in a subquery.');
  }
  const { inputs, conditions } = inputsOf(call);
  const input = inputs.find(readsMeasure);
  if (input) return overMeasure(call, input, conditions, add, context);
  return overDimensions(withoutFilter(call), conditions, add, context);
}

function withoutFilter(call: Form): Form {
  if (!call.aggregate?.filtered) return call;
  const parts = call.parts.slice(0, call.parts.lastIndexOf(FILTER_OPENING));
  return form(call.op, call.type, parts, { ...call, aggregate: { ...call.aggregate, filtered: false } });
}

export const FILTER_OPENING = ' filter (where ';
