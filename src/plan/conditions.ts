import { type DataType, isCitext, isNumberKind, isTimeKind, isUuid, TYPES, UUID_OID } from '../query/data-type.ts';
import { badQuery } from '../query/errors.ts';
import type { Dimension, Filter, Test, Where } from '../query/query.ts';
import { namedRange, rangeOfTest } from '../query/time-range.ts';
import { operandsOf } from '../query/walk.ts';
import { and, or, type Sql, sql, text, type Value, withForm } from '../sql/tree.ts';
import { containsSql, isComparableArray } from './arrays.ts';
import type { Context } from './context.ts';
import { dimensionSql, dimensionType, type FieldReader, served } from './dimensions.ts';
import { hasOnlyAscii, likePattern, regularExpression } from './text-search.ts';
import { bound, type Typed, withinRange } from './time-sql.ts';

/** What a test is applied to. Only Postgres knows the type of the SQL port's formulas. */
export interface Subject {
  readonly label: string;
  readonly sql: Sql;
  readonly type: DataType | undefined;
  /** An array as it is stored, before it is served as JSON. */
  readonly array?: Typed | undefined;
  readonly stored?: Typed['stored'];
}

export interface FilterParts<Of> {
  subject(subject: Of): Subject;
  none(filter: Filter<Of>): Sql;
}

/** The condition may be null where the filter is false; whatever negates it says `is not true`. */
export function filterSql<Of>(filter: Filter<Of>, parts: FilterParts<Of>, context: Context): Sql {
  switch (filter.kind) {
    case 'and':
      return and(filter.filters.map((each) => filterSql(each, parts, context)));
    case 'or':
      return or(filter.filters.map((each) => filterSql(each, parts, context)));
    case 'not':
      return not(filterSql(filter.filter, parts, context));
    case 'none':
      return parts.none(filter.filter);
    case 'test':
      return testSql(parts.subject(filter.subject), filter.test, context);
  }
}

/** A filter on dimensions. Unless `none` says otherwise, a row has one value of each, so `none` is `not`. */
export function fieldFilterSql(filter: Where, read: FieldReader, context: Context, none?: (filter: Where) => Sql): Sql {
  const subject = (dimension: Dimension): Subject => dimensionSubject(dimension, read, context);
  return filterSql(filter, { subject, none: none ?? ((inner) => not(fieldFilterSql(inner, read, context))) }, context);
}

export function not(condition: Sql): Sql {
  return withForm({ kind: 'not', operand: condition }, sql`(${condition}) is not true`);
}

function dimensionSubject(dimension: Dimension, read: FieldReader, context: Context): Subject {
  if (dimension.kind === 'formula') {
    return { label: 'The expression', sql: dimensionSql(dimension, read, context), type: undefined };
  }
  const [label, type] = [dimension.name, dimensionType(dimension, context)];
  // Bounds are converted to the column's type, and not the other way round, for its index.
  if (dimension.kind === 'field' && isTimeKind(type.kind)) return { label, ...served(read(label)) };
  const stored = type.kind === 'json' ? read(label) : undefined;
  const array = stored && isComparableArray(stored.type) ? stored : undefined;
  return { label, sql: dimensionSql(dimension, read, context), type, array };
}

const SYMBOLS = { eq: '=', ne: 'is distinct from', gt: '>', gte: '>=', lt: '<', lte: '<=' } as const;

function testSql(subject: Subject, test: Test, context: Context): Sql {
  if (test.operator === 'isNull') return sql`${subject.sql} is ${text(test.isNull ? 'null' : 'not null')}`;
  const { type } = subject;
  if (type === undefined) {
    if (test.operator === 'eq' && test.value === 'true') return subject.sql;
    throw badQuery(`${subject.label} can only be tested for being true.`);
  }
  if (isTimeKind(type.kind)) return timeTest({ ...subject, type }, subject.label, test, context);
  if (type.kind === 'json' && test.operator === 'contains') {
    return containsSql(subject.array?.sql ?? subject.sql, subject.array?.type ?? type, test, context);
  }
  const operand = (): Sql => {
    const cast = `${operandType(type, test)}${'values' in test ? '[]' : ''}`;
    return context.operand(test, cast, (each) => checkedOperand(each, subject.label, type));
  };
  switch (test.operator) {
    case 'in':
      return sql`${subject.sql} = any(${operand()})`;
    case 'notIn':
      return not(sql`${subject.sql} = any(${operand()})`);
    case 'contains':
    case 'startsWith':
    case 'endsWith':
    case 'like':
      return patternTest(subject, type, test, context);
    case 'during':
      throw badQuery(`${subject.label} is not a time, so during does not apply to it.`);
    default:
      return sql`${subject.sql} ${text(SYMBOLS[test.operator])} ${operand()}`;
  }
}

function timeTest(time: Typed, label: string, test: Test, context: Context): Sql {
  const range = rangeOfTest(test, context.calendar);
  if (range) return withinRange(time, range, context);
  if (test.operator === 'ne') return not(timeTest(time, label, { operator: 'eq', value: test.value }, context));
  if (!('values' in test)) throw badQuery(`${label} is a time, so ${test.operator} does not apply to it.`);
  const matches = test.values.map((value) => {
    const each = namedRange(value, context.calendar);
    const isOneDate = time.type.kind === 'date' && /^\d{4}-\d\d-\d\d$/.test(value);
    return isOneDate && each.start
      ? sql`${time.sql} = ${bound(each.start, time.type, context)}`
      : withinRange(time, each, context);
  });
  return test.operator === 'in' ? or(matches) : not(or(matches));
}

const INET_OID = 869;

/** The text that callers are shown. A cast would add `/32` to an address. */
function shownText(value: Sql, { oid }: DataType): Sql {
  if (oid === TYPES.text.oid) return value;
  return oid === INET_OID ? sql`abbrev(${value})` : sql`(${value})::text`;
}

function patternTest(subject: Subject, type: DataType, test: Test, context: Context): Sql {
  if (type.kind !== 'text' && type.kind !== 'other') {
    throw badQuery(`${subject.label} is not text, so ${test.operator} does not apply to it.`);
  }
  const shown = shownText(subject.sql, type);
  // Under a loose collation Postgres refuses ILIKE and regular expressions, and before version 18 LIKE too.
  const value = type.looseCollation ? sql`(${shown}) collate "default"` : shown;
  const matches = (operator: string, patternOf: (written: string, operator: Test['operator']) => string): Sql => {
    const bind = (each: Test): string =>
      patternOf(String(checkedOperand(each, subject.label, TYPES.text)), each.operator);
    return sql`${value} ${text(operator)} ${context.operand(test, 'text', bind)}`;
  };
  if (test.operator !== 'like')
    return hasOnlyAscii(test) ? matches('ilike', likePattern) : matches('~', regularExpression);
  return matches(isCitext(type) ? 'ilike' : 'like', (written) => {
    // Postgres raises this error only on reaching a row that matches so far, which could be a hidden one.
    if (!written.replaceAll('\\\\', '').endsWith('\\')) return written;
    throw badQuery(`The like pattern for ${subject.label} ends with a backslash. Write \\\\ to match one.`);
  });
}

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?$/i;

/** The smallest type that holds all the operands. A whole-number column is compared with 2.5 as a numeric, exactly. */
export function narrowestType(test: Test): 'integer' | 'bigint' | 'numeric' {
  const operands = operandsOf(test);
  if (operands.every((operand) => /^-?\d{1,9}$/.test(operand))) return 'integer';
  return operands.every((operand) => /^-?\d{1,18}$/.test(operand)) ? 'bigint' : 'numeric';
}

/** The column's own type where the operands fit it, as Postgres hashes a long list only then. */
function operandType(type: DataType, test: Test): string {
  if (type.kind !== 'integer' && type.kind !== 'bigint') return type.sql;
  const narrowest = narrowestType(test);
  return narrowest === 'integer' ? type.kind : narrowest;
}

function checkedOperand(test: Test, label: string, type: DataType): Value {
  for (const operand of operandsOf(test)) {
    const shown = JSON.stringify(operand.slice(0, 80));
    if (operand.includes('\0')) throw badQuery(`The filter on ${label} holds a NUL character, which no text can have.`);
    if (isNumberKind(type.kind) && !NUMBER.test(operand)) throw badQuery(`${label} is a number, and ${shown} is not.`);
    if (type.oid === UUID_OID && !isUuid(operand)) throw badQuery(`${label} is a UUID, and ${shown} is not.`);
    if (type.labels?.includes(operand) === false) throw badQuery(`${label} is an enum with no value ${shown}.`);
    if (type.kind === 'boolean' && operand !== 'true' && operand !== 'false') {
      throw badQuery(`${label} is true or false, and ${shown} is neither.`);
    }
  }
  return 'values' in test ? test.values : (operandsOf(test)[0] ?? null);
}
