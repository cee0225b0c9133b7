import { type Field, fieldOf, isNumber, isTime, type ValueType, type View } from '../api/catalog.ts';
import type { Filter, Operator } from './exploration.ts';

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

/** The operators offered for a type, with their wording. The first is the default. */
export function operatorsFor(type: ValueType): Operators {
  if (isTime(type)) return { ...TIMES, ...NULLS };
  if (isNumber(type)) return { ...NUMBERS, ...NULLS };
  if (type === 'JSON') return NULLS;
  return { ...(type === 'TEXT' ? TEXTS : LISTS), ...NULLS };
}

const VALUES_NAMED = 3;

export function describeFilter({ operator, values }: Filter, { type }: Field): string {
  const named = values.slice(0, VALUES_NAMED).join(operator === 'between' ? ' and ' : ', ');
  const more = values.length > VALUES_NAMED ? ` and ${values.length - VALUES_NAMED} more` : '';
  return `${operatorsFor(type)[operator] ?? operator} ${named}${more}`.trim();
}

/** A number stays text where JavaScript would change its digits. */
export function operandOf(text: string, type: ValueType): unknown {
  if (type === 'BOOLEAN' && (text === 'true' || text === 'false')) return text === 'true';
  const number = Number.parseFloat(text);
  const exact = String(number) === text || ((type === 'FLOAT' || type === 'INT') && Number(text) === number);
  return isNumber(type) && exact ? number : text;
}

function testOf({ operator, values }: Filter, type: ValueType): Condition {
  const operands = values.map((value) => operandOf(value, type));
  // The API skips a missing operand but refuses a null one, so an edited link cannot lose a filter unnoticed.
  const [first = null, second = null] = operands;
  if (operator === 'in' || operator === 'notIn') return { [operator]: operands };
  if (operator === 'isNull' || operator === 'notNull') return { isNull: operator === 'isNull' };
  return operator === 'between' ? { gte: first, lte: second } : { [operator]: first };
}

export function conditionOf(filters: readonly Filter[], view: View): Condition | undefined {
  if (filters.length === 0) return undefined;
  return Object.fromEntries(
    filters.map((filter) => [filter.field, testOf(filter, fieldOf(view, filter.field)?.type ?? 'OTHER')]),
  );
}
