// The aggregate calls that a copy can take itself: counts, sums, averages, least and greatest values, and distinct counts.
import type { AggregateCall } from '../../bind/generation.ts';
import { certain } from '../../query/collections.ts';
import { type DataType, isNumberKind, TYPES } from '../../query/data-type.ts';
import type { DimensionAggregate } from '../../query/query.ts';
import { dimensionsInSql, testsIn } from '../../query/walk.ts';
import { type Sql, sql, TRUE } from '../../sql/tree.ts';
import { filtered, type Split, splitOf } from '../aggregates.ts';
import { dimensionType } from '../dimensions.ts';
import { type Aggregate, SPLIT_OF_SORT } from '../logical/scan.ts';
import { type Call, combiningCall } from '../operators/stream.ts';
import type { Node } from '../rows/joins.ts';
import { onlyIf } from '../rows/values.ts';
import type { ViewRows } from '../rows/view-rows.ts';
import type { Condition, Total } from './column-scan.ts';
import { allOf, conditionOf, filterCondition, isPresent, negated, type Reading } from './conditions.ts';
import type { ListedAs } from './expressions.ts';

/** One aggregate, as the totals that a copy takes and the call by which Postgres finishes it from them. */
export interface TakenCall {
  readonly totals: readonly (Total & { readonly listedAs: ListedAs })[];
  finish(parts: readonly Sql[]): Call;
}

/** A call of one value, or `count(*)` if it has none. */
interface SimpleCall extends Pick<AggregateCall, 'name' | 'distinct' | 'type'> {
  readonly value: Sql | undefined;
  readonly filter: Sql;
}

const EXTREMES: Record<string, 'min' | 'max'> = {
  min: 'min',
  max: 'max',
  bool_and: 'min',
  every: 'min',
  bool_or: 'max',
};
const COUNTED = { type: 'bigint' };

export function hasFormula({ where }: Pick<Aggregate, 'where'>): boolean {
  return where.flatMap(testsIn).some(({ subject }) => subject.kind === 'formula');
}

/** Nothing if Postgres needs the rows themselves. */
export function takeAggregate(aggregate: Aggregate, reading: Reading): TakenCall | undefined {
  const { aggregation, where } = aggregate;
  const { view, copied } = reading;
  if (aggregation.kind === 'sort') {
    const value = view.sortValue(aggregation.field);
    return copied.canCopy(value) ? added(SPLIT_OF_SORT, [extreme('min', value, allOf([]), reading)]) : undefined;
  }
  if ((aggregation.kind !== 'call' && aggregation.kind !== 'printed') || hasFormula(aggregate)) return undefined;
  const home = view.rows.at(aggregation.homePath);
  const call =
    aggregation.kind === 'call' ? modelCall(aggregation.call, home, view) : printedCall(aggregation.call, reading);
  if (!call) return undefined;
  const conditions = [
    ...[view.rows.values.present(home), call.filter].map((each) => conditionOf(each, reading)),
    ...where.map((each) => filterCondition(each, reading)),
  ];
  let { value } = call;
  if (!value)
    return added(certain(splitOf(call), 'a split'), [
      { kind: 'count', condition: allOf(conditions), listedAs: COUNTED },
    ]);
  // A value that only some callers see is added up on the rows where this one does.
  while (!copied.canCopy(value) && value.kind === 'sequence' && value.form?.kind === 'guarded') {
    conditions.push(conditionOf(value.form.condition, reading));
    value = value.form.value;
  }
  if (!copied.canCopy(value)) return undefined;
  // `1 / x` must wait for its own FILTER to leave out the zeros.
  if (value.kind !== 'name' && copied.canCopy(call.filter)) value = onlyIf(call.filter, value);
  return takeCall(call, value, allOf(conditions), reading);
}

function modelCall(call: AggregateCall, home: Node, { rows: { values } }: ViewRows): SimpleCall | undefined {
  const { name, distinct, type, pick, withinGroup } = call;
  if (pick || withinGroup) return undefined;
  const filter = call.filter ? values.seen(home, call.filter) : TRUE;
  const isStar = call.arguments.every((part) => typeof part === 'string' && part.trim() === '*');
  if (isStar) return name === 'count' ? { name, distinct, type, filter, value: undefined } : undefined;
  return { name, distinct, type, filter, value: values.seen(home, call.arguments) };
}

/** The SQL port's `count(*)`, or its call on one bare field. */
function printedCall(
  { functionName: name, distinct, sql: printed }: DimensionAggregate,
  { view, context }: Reading,
): SimpleCall | undefined {
  const written = printed.map((part) => (typeof part === 'string' ? part : part.kind === 'field' ? '?' : '!')).join('');
  const input = /^[\w".]+\((?:distinct )?\(?([?*])\)?\)$/i.exec(written)?.[1];
  const [field] = dimensionsInSql(printed);
  if (input === '*' && name === 'count') return { name, distinct, type: TYPES.bigint, filter: TRUE, value: undefined };
  if (input !== '?' || field?.kind !== 'field') return undefined;
  return {
    name,
    distinct,
    type: resultType(name, dimensionType(field, context)),
    filter: TRUE,
    value: view.dimension(field),
  };
}

function resultType(name: string, input: DataType): DataType {
  if (name === 'count') return TYPES.bigint;
  if (!isNumberKind(input.kind) || (name !== 'sum' && name !== 'avg')) return input;
  if (input.kind === 'float') return name === 'sum' ? input : TYPES.float;
  return name === 'sum' && input.kind === 'integer' ? TYPES.bigint : TYPES.decimal;
}

function takeCall(call: SimpleCall, value: Sql, condition: Condition, reading: Reading): TakenCall | undefined {
  const { name, distinct, type } = call;
  const { copied } = reading;
  const column = copied.rows.column(value);
  if (name === 'count' && distinct)
    return { totals: [{ kind: 'distinct', column, condition, listedAs: COUNTED }], finish };
  const split = splitOf(call);
  if (!split) return undefined;
  const end = Object.hasOwn(EXTREMES, name) ? EXTREMES[name] : undefined;
  if (end) return added(split, [extreme(end, value, condition, reading)]);
  const count = (of: Condition) => ({ kind: 'count', condition: allOf([condition, of]), listedAs: COUNTED }) as const;
  if (name === 'count') return added(split, [count(isPresent(value, reading))]);
  if ((name !== 'sum' && name !== 'avg') || !isNumberKind(type.kind)) return undefined;
  const listedAs = { type: type.kind === 'float' ? 'double precision' : 'numeric' };
  const sum = { kind: 'sum', column, condition, listedAs } as const;
  return added(split, name === 'sum' ? [sum] : [sum, count(negated({ kind: 'null', column }))]);
}

function extreme(
  kind: 'min' | 'max',
  value: Sql,
  condition: Condition,
  { copied }: Reading,
): TakenCall['totals'][number] {
  const ranks = copied.ranks(value);
  return { kind, column: copied.rows.column(value), ranks, condition, listedAs: { like: value } };
}

function added(split: Split, totals: TakenCall['totals']): TakenCall {
  return { totals, finish: (parts) => combiningCall(split, parts) };
}

/** A distinct count has one row for each group, and cannot be taken in pieces. */
function finish(inputs: readonly Sql[]): Call {
  const whole: Call['whole'] = ([count], only) => filtered(sql`max(${certain(count, 'a count')})`, [only]);
  return { inputs, condition: TRUE, whole };
}
