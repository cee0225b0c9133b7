// A scan's rules and filters as conditions on a copy. The copy itself compares only what cannot be read in two ways:
// numbers, times, and texts for equality. Postgres decides every other test, in a lookup.
import { certain } from '../../query/collections.ts';
import { isNumberKind, isTimeKind, TYPES } from '../../query/data-type.ts';
import type { Dimension, Test, Where } from '../../query/query.ts';
import { keepsPeriodsWhole, rangeOfTest } from '../../query/time-range.ts';
import type { FieldDimension, TestOf } from '../../query/walk.ts';
import { FALSE, type Parameter, type Sql, sql, TRUE } from '../../sql/tree.ts';
import { fieldFilterSql } from '../conditions.ts';
import type { Context } from '../context.ts';
import { dimensionType } from '../dimensions.ts';
import { decidedBy } from '../logical/axis.ts';
import { storedColumn, column as storedValue } from '../rows/joins.ts';
import type { ListTest, Locate, ViewRows } from '../rows/view-rows.ts';
import { bound, type Typed } from '../time-sql.ts';
import type { Comparison, Condition } from './column-scan.ts';
import { areComparable, canCompare, simpleComparison } from './comparisons.ts';
import { findNodes, NotCopyable } from './copied-rows.ts';
import type { CopyColumn } from './copy-shape.ts';
import { CopiedExpressions } from './expressions.ts';

export interface Reading {
  readonly base: string;
  readonly view: ViewRows;
  readonly copied: CopiedExpressions;
  readonly context: Context;
  /** Finds the table at the end of a path. */
  readonly locate: Locate;
}

export const COMPARISONS = {
  eq: '=',
  ne: '=',
  in: '=',
  notIn: '=',
  lt: '<',
  lte: '<=',
  gt: '>',
  gte: '>=',
} as const;

export function allOf(conditions: readonly Condition[]): Condition {
  return { kind: 'and', conditions };
}

export function negated(condition: Condition): Condition {
  return { kind: 'not', condition };
}

/** Holds where the SQL is true. A fence is not needed: if a hidden row makes it fail, Postgres answers. */
export function conditionOf(condition: Sql, reading: Reading): Condition {
  const { view, copied } = reading;
  if (condition === TRUE || condition === FALSE) return { kind: condition === TRUE ? 'and' : 'or', conditions: [] };
  const form = condition.kind === 'sequence' ? condition.form : undefined;
  const within = (each: Sql): Condition => conditionOf(each, reading);
  if (form && 'operands' in form) return { kind: form.kind, conditions: form.operands.map(within) };
  if (form?.kind === 'not') return negated(within(form.operand));
  const listTest = view.listTests.get(condition);
  if (listTest) return listCondition(listTest, reading);
  if (copied.canCopy(condition)) return { kind: 'true', column: copied.rows.column(condition) };
  if (form?.kind === 'guarded') return allOf([form.condition, form.value].map(within));
  const simple = simpleComparison(condition, copied.rows);
  if (simple) return comparison(simple.value, simple.operator, simple.operand, copied);
  return lookedUp(copied.lookUp(condition), copied);
}

/** The children are filtered in their own copy, and matched with the parents by key. */
function listCondition({ node, conditions, filters, locate }: ListTest, outer: Reading): Condition {
  const { view, copied, context } = outer;
  const [parent, { by, to, between }] = [certain(node.from, 'a parent'), certain(node.via, 'a join')];
  const list = copied.lists.length++;
  const own = new CopiedExpressions(view.rows, node, context, { expressions: copied, list });
  const keys = to.map((stored, index): [CopyColumn, CopyColumn] => {
    const expression = certain(by[index], 'a join column');
    const [type, other] = [
      parent.table.columns.get(stored),
      node.table.columns.get(storedColumn(expression, node.table) ?? ''),
    ];
    if (
      !type ||
      !other ||
      !areComparable(type, other) ||
      type.kind === 'float' ||
      !copied.canCopy(storedValue(parent, stored))
    )
      throw new NotCopyable(`only Postgres can match the keys of ${node.table.name} with their parents`);
    const storedAs = isNumberKind(type.kind) ? undefined : 'text';
    return [
      { ...copied.rows.column(storedValue(parent, stored)), storedAs },
      { ...own.rows.column(view.rows.values.real(node, expression)), storedAs },
    ];
  });
  if (between) throw new NotCopyable(`${node.table.name} is a list that is joined on a range`);
  const reading = { ...outer, copied: own, locate };
  const where = allOf([
    ...conditions.slice(to.length).map((each) => conditionOf(each, reading)),
    ...filters.map((each) => filterCondition(each, reading)),
  ]);
  copied.lists[list] = { where, keys: keys.map(([, key]) => key), shape: own.rows.shape() };
  return { kind: 'exists', list, keys: keys.map(([key]) => key) };
}

function lookedUp(lookup: number, { lookups }: CopiedExpressions): Condition {
  return { kind: 'lookup', column: certain(lookups[lookup]?.column, 'a column'), lookup };
}

/** For a filter that has none of the caller's own formulas. */
export function filterCondition(filter: Where, reading: Reading): Condition {
  const { view, copied, locate } = reading;
  switch (filter.kind) {
    case 'and':
    case 'or':
      return { kind: filter.kind, conditions: filter.filters.map((each) => filterCondition(each, reading)) };
    case 'not':
      return negated(filterCondition(filter.filter, reading));
    case 'test':
      return testCondition(filter, reading) ?? lookedUp(copied.lookUp(view.condition(filter, locate)), copied);
    default:
      return conditionOf(view.condition(filter, locate), reading);
  }
}

/** A time field as its base has it, if that can be copied. */
function storedTime(field: string, { base, view, copied, context, locate }: Reading): Typed | undefined {
  const { expression, type } = certain(context.dimension(field).byBase.get(base), field);
  const value = view.rows.values.seen(view.rows.joins.base, expression, locate);
  return isTimeKind(type.kind) && copied.canCopy(value) ? { sql: value, type } : undefined;
}

/** The day of a time field in the query's zone, if that can be copied. Days are few, and decide all longer periods. */
export function dayOf(field: string, reading: Reading): Sql | undefined {
  return (
    storedTime(field, reading) && reading.view.dimension({ kind: 'grain', name: field, grain: 'DAY' }, reading.locate)
  );
}

function testCondition(filter: TestOf<Dimension>, reading: Reading): Condition | undefined {
  const { subject, test } = filter;
  const { view, copied, context, locate } = reading;
  if (subject.kind === 'formula') return undefined;
  const day =
    context.isTime(subject.name) && isByDay(subject, test, context) ? dayOf(subject.name, reading) : undefined;
  if (day) {
    const testOf = (value: Sql): Sql => fieldFilterSql(filter, () => ({ sql: value, type: TYPES.date }), context);
    return lookedUp(copied.lookUpOver([day], testOf), copied);
  }
  if (subject.kind !== 'field') return undefined;
  if (context.isTime(subject.name)) return rangeCondition(subject.name, test, reading);

  const value = view.dimension(subject, locate);
  if (!copied.canCopy(value)) return undefined;
  if (test.operator === 'isNull') {
    const isNull: Condition = { kind: 'null', column: copied.rows.column(value) };
    // A row value whose fields are all null is null too.
    if (dimensionType(subject, context).kind === 'other') return undefined;
    return test.isNull ? isNull : negated(isNull);
  }
  const operator = (COMPARISONS as Partial<Record<Test['operator'], Comparison>>)[test.operator];
  if (!operator || !canCompare(dimensionType(subject, context), operator)) return undefined;
  const [operand, other] = findNodes(view.condition(filter, locate), (node) => node.kind === 'parameter');
  if (!operand || other) return undefined;
  const compared = comparison(value, operator, operand, copied);
  return test.operator === 'ne' || test.operator === 'notIn' ? negated(compared) : compared;
}

function isByDay(subject: FieldDimension, test: Test, context: Context): boolean {
  if (subject.kind === 'field') return keepsPeriodsWhole(test, 'DAY', context.calendar);
  return decidedBy(subject, subject.name, 'DAY', context);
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

export function isPresent(value: Sql, reading: Reading): Condition {
  const { rows } = reading.copied;
  const kind = value.kind === 'name' ? rows.typeOf(value)?.kind : undefined;
  if (kind && kind !== 'other' && kind !== 'array') return negated({ kind: 'null', column: rows.column(value) });
  return conditionOf(sql`num_nonnulls(${value}) = 1`, reading);
}
