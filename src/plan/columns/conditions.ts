// A scan's rules and filters as conditions on a copy. The copy itself compares only what cannot be read in two ways:
// numbers, times, and texts for equality. Postgres decides every other test, in a lookup.
import { certain } from '../../query/collections.ts';
import { type DataType, isNumberKind, isTimeKind, TYPES, UUID_OID } from '../../query/data-type.ts';
import type { Dimension, Test, Where } from '../../query/query.ts';
import { keepsPeriodsWhole, rangeOfTest } from '../../query/time-range.ts';
import type { FieldDimension, TestOf } from '../../query/walk.ts';
import { FALSE, type Parameter, type Sql, sql, TRUE } from '../../sql/tree.ts';
import { fieldFilterSql } from '../conditions.ts';
import type { Context } from '../context.ts';
import { dimensionType } from '../dimensions.ts';
import { decidedBy } from '../logical/axis.ts';
import type { ViewRows } from '../rows/view-rows.ts';
import { bound, type Typed } from '../time-sql.ts';
import type { Comparison, Condition } from './column-scan.ts';
import { findNodes } from './copied-rows.ts';
import type { CopiedExpressions } from './expressions.ts';

export interface Reading {
  readonly base: string;
  readonly view: ViewRows;
  readonly copied: CopiedExpressions;
  readonly context: Context;
}

const COMPARISONS: Partial<Record<Test['operator'], Comparison>> = {
  eq: '=',
  ne: '=',
  in: '=',
  notIn: '=',
  lt: '<',
  lte: '<=',
  gt: '>',
  gte: '>=',
};
const VARCHAR_OID = 1043;

export function allOf(conditions: readonly Condition[]): Condition {
  return { kind: 'and', conditions };
}

export function negated(condition: Condition): Condition {
  return { kind: 'not', condition };
}

/** Holds where the SQL is true. A fence is not needed: if a hidden row makes it fail, Postgres answers. */
export function conditionOf(condition: Sql, copied: CopiedExpressions): Condition {
  if (condition === TRUE || condition === FALSE) return { kind: condition === TRUE ? 'and' : 'or', conditions: [] };
  const form = condition.kind === 'sequence' ? condition.form : undefined;
  const within = (each: Sql): Condition => conditionOf(each, copied);
  if (form && 'operands' in form) return { kind: form.kind, conditions: form.operands.map(within) };
  if (copied.canCopy(condition)) return { kind: 'true', column: copied.rows.column(condition) };
  if (form?.kind === 'guarded') return allOf([form.condition, form.value].map(within));
  return lookedUp(copied.lookUp(condition), copied);
}

function lookedUp(lookup: number, { lookups }: CopiedExpressions): Condition {
  return { kind: 'lookup', column: certain(lookups[lookup]?.column, 'a column'), lookup };
}

/** For a filter that has none of the caller's own formulas. */
export function filterCondition(filter: Where, reading: Reading): Condition {
  const { view, copied } = reading;
  switch (filter.kind) {
    case 'and':
    case 'or':
      return { kind: filter.kind, conditions: filter.filters.map((each) => filterCondition(each, reading)) };
    case 'not':
      return negated(filterCondition(filter.filter, reading));
    case 'test':
      return testCondition(filter, reading) ?? lookedUp(copied.lookUp(view.condition(filter)), copied);
    default:
      return conditionOf(view.condition(filter), copied);
  }
}

/** A time field as its base has it, if that can be copied. */
function storedTime(field: string, { base, view, copied, context }: Reading): Typed | undefined {
  const { expression, type } = certain(context.dimension(field).byBase.get(base), field);
  const value = view.rows.values.seen(view.rows.joins.base, expression);
  return isTimeKind(type.kind) && copied.canCopy(value) ? { sql: value, type } : undefined;
}

/** The day of a time field in the query's zone, if that can be copied. Days are few, and decide all longer periods. */
export function dayOf(field: string, reading: Reading): Sql | undefined {
  return storedTime(field, reading) && reading.view.dimension({ kind: 'grain', name: field, grain: 'DAY' });
}

function testCondition(filter: TestOf<Dimension>, reading: Reading): Condition | undefined {
  const { subject, test } = filter;
  const { view, copied, context } = reading;
  if (subject.kind === 'formula') return undefined;
  const day =
    context.isTime(subject.name) && isByDay(subject, test, context) ? dayOf(subject.name, reading) : undefined;
  if (day) {
    const testOf = (value: Sql): Sql => fieldFilterSql(filter, () => ({ sql: value, type: TYPES.date }), context);
    return lookedUp(copied.lookUpOver([day], testOf), copied);
  }
  if (subject.kind !== 'field') return undefined;
  if (context.isTime(subject.name)) return rangeCondition(subject.name, test, reading);

  const value = view.dimension(subject);
  if (!copied.canCopy(value)) return undefined;
  if (test.operator === 'isNull') {
    const isNull: Condition = { kind: 'null', column: copied.rows.column(value) };
    // A row value whose fields are all null is null too.
    if (dimensionType(subject, context).kind === 'other') return undefined;
    return test.isNull ? isNull : negated(isNull);
  }
  const operator = COMPARISONS[test.operator];
  if (!operator || !canCompare(dimensionType(subject, context), operator)) return undefined;
  const [operand, other] = findNodes(view.condition(filter), (node) => node.kind === 'parameter');
  if (!operand || other) return undefined;
  const compared = comparison(value, operator, operand, copied);
  return test.operator === 'ne' || test.operator === 'notIn' ? negated(compared) : compared;
}

function isByDay(subject: FieldDimension, test: Test, context: Context): boolean {
  if (subject.kind === 'field') return keepsPeriodsWhole(test, 'DAY', context.calendar);
  return decidedBy(subject, subject.name, 'DAY', context);
}

function canCompare({ kind, oid, looseCollation }: DataType, operator: Comparison): boolean {
  if (isNumberKind(kind)) return true;
  return operator === '=' && !looseCollation && [TYPES.text.oid, VARCHAR_OID, UUID_OID].includes(oid);
}

function rangeCondition(field: string, test: Test, reading: Reading): Condition | undefined {
  const { copied, context } = reading;
  const [time, range] = [storedTime(field, reading), rangeOfTest(test, context.calendar)];
  if (!time || !range || time.type.kind === 'date') return undefined;
  const ends = [['>=', range.start] as const, ['<', range.end] as const];
  return allOf(
    ends.flatMap(([operator, end]) =>
      end ? comparison(time.sql, operator, bound(end, time.type, context) as Parameter, copied) : [],
    ),
  );
}

function comparison(value: Sql, operator: Comparison, operand: Parameter, copied: CopiedExpressions): Condition {
  return { kind: 'compare', column: copied.rows.column(value), operator, operands: copied.operands(operand) };
}

export function isPresent(value: Sql, copied: CopiedExpressions): Condition {
  return conditionOf(sql`num_nonnulls(${value}) = 1`, copied);
}
