// `contains` on a dimension whose values are lists: a Postgres array, or JSON.
import type { DataType } from '../query/data-type.ts';
import type { Test } from '../query/query.ts';
import { operandsOf } from '../query/walk.ts';
import { type Sql, sql } from '../sql/tree.ts';
import type { Context } from './context.ts';

const JSON_SCALAR = /^(true|false|-?(0|[1-9]\d{0,99})(\.\d{1,100})?([eE][+-]?\d{1,3})?)$/;

/** Whether Postgres can test the array as it is stored. That compares elements in their own type, and can use an index. */
export function isComparableArray({ kind, sql: name }: DataType): boolean {
  return kind === 'array' && !/^jsonb?\[/.test(name);
}

/** Whether one of the list's elements equals the operand. */
export function containsSql(list: Sql, type: DataType, test: Test, context: Context): Sql {
  if (type.kind === 'array') return sql`${list} @> ${context.operand(test, type.sql, operandsOf)}`;
  // Operands are text, so `7` finds both the string and the number.
  const listsOfOne = (each: Test): string[] =>
    operandsOf(each).flatMap((operand) => [
      JSON.stringify([operand]),
      ...(JSON_SCALAR.test(operand) ? [`[${operand}]`] : []),
    ]);
  return sql`${list} @> any(${context.operand(test, 'jsonb[]', listsOfOne)})`;
}
