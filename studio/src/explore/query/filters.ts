import { type Field, fieldOf, isNumber, isTime, measureOf, type ValueType, type View } from '../../api/catalog.ts';
import type { Filter, Operator, Test } from './exploration.ts';
import { argumentsText } from './literals.ts';

export type Condition = Readonly<Record<string, unknown>>;

type Operators = Partial<Record<Operator, string>>;

const NULLS: Operators = { isNull: 'has no value', notNull: 'has a value' };
const LISTS: Operators = { in: 'is', notIn: 'is not' };
const TEXTS: Operators = { ...LISTS, contains: 'contains', startsWith: 'starts with' };
const TIMES: Operators = { during: 'during', between: 'between', gte: 'on or after', lte: 'on or before' };
const NUMBERS: Operators = {
  gte: 'at least',
  lte: 'at most',
  gt: 'above',
  lt: 'below',
  between: 'between',
  eq: 'equals',
  ne: 'is not',
};

/** The operators offered for a field, with their wording. The first is the default. */
export function operatorsFor({ type, isArray }: Field): Operators {
  if (isArray) return { contains: 'contains', ...NULLS };
  if (isTime(type)) return { ...TIMES, ...NULLS };
  if (isNumber(type)) return { ...NUMBERS, ...NULLS };
  if (type === 'JSON') return NULLS;
  return { ...(type === 'TEXT' ? TEXTS : LISTS), ...NULLS };
}

const VALUES_NAMED = 3;

export function describeTest({ operator, values }: Test, field: Field): string {
  const named = values.slice(0, VALUES_NAMED).join(operator === 'between' ? ' and ' : ', ');
  const more = values.length > VALUES_NAMED ? ` and ${values.length - VALUES_NAMED} more` : '';
  return `${operatorsFor(field)[operator] ?? operator} ${named}${more}`.trim();
}

export function testsOf(filter: Filter): Test[] {
  if ('written' in filter) return [];
  return 'any' in filter ? filter.any : [filter];
}

/** The filter that passes what any of the tests does. */
export const anyOf = (tests: Test[]): Filter | undefined => (tests.length > 1 ? { any: tests } : tests[0]);

export function describeFilter(filter: Filter, view: View): string {
  if ('written' in filter) return argumentsText(filter.written, true);
  const describe = (test: Test): string => {
    const field = fieldOf(view, test.field);
    return field ? `${field.label} ${describeTest(test, field)}` : test.field;
  };
  return testsOf(filter).map(describe).join(' or ');
}

/** A name that the view lacks is a calculated column's, and those are measures. */
export function isOnMeasures(filter: Filter, view: View): boolean {
  if ('written' in filter) return filter.onMeasures ?? false;
  return testsOf(filter).some(({ field }) => measureOf(view, field) || !fieldOf(view, field));
}

/** Whether a range ends before it starts, so that no row could pass. */
export function isBackwards({ operator, values: [from = '', to = ''] }: Test, { type }: Field): boolean {
  if (operator !== 'between') return false;
  // A date stands for its whole day, so only as much of the two is compared as both have.
  return isNumber(type) ? Number(from) > Number(to) : from.slice(0, to.length) > to;
}

/** A number stays text where JavaScript would change its digits. */
export function operandOf(text: string, type: ValueType): unknown {
  if (type === 'BOOLEAN' && (text === 'true' || text === 'false')) return text === 'true';
  const number = Number.parseFloat(text);
  const exact = String(number) === text || ((type === 'FLOAT' || type === 'INT') && Number(text) === number);
  return isNumber(type) && exact ? number : text;
}

function operatorsOf({ operator, values }: Test, type: ValueType): Condition {
  const operands = values.map((value) => operandOf(value, type));
  // The API skips a missing operand but refuses a null one, so an edited link cannot lose a filter unnoticed.
  const [first = null, second = null] = operands;
  if (operator === 'in' || operator === 'notIn') return { [operator]: operands };
  if (operator === 'isNull' || operator === 'notNull') return { isNull: operator === 'isNull' };
  return operator === 'between' ? { gte: first, lte: second } : { [operator]: first };
}

export function conditionOf(filter: Filter, view: View): Condition {
  if ('written' in filter) return filter.written;
  if ('any' in filter) return { or: filter.any.map((test) => conditionOf(test, view)) };
  const field = fieldOf(view, filter.field);
  if (field) return { [field.name]: operatorsOf(filter, field.type) };
  return { alias: { name: filter.field, ...operatorsOf(filter, 'DECIMAL') } };
}

/** Conditions stand side by side, unless two of them have the same key. */
export function allOf(conditions: readonly Condition[]): Condition | undefined {
  if (conditions.length === 0) return undefined;
  const entries = conditions.flatMap((condition) => Object.entries(condition));
  return new Map(entries).size === entries.length ? Object.fromEntries(entries) : { and: conditions };
}
