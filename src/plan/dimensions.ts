import { type DataType, isTimeKind, servedType, TYPES } from '../query/data-type.ts';
import { badQuery } from '../query/errors.ts';
import { isOwnGrain, isWithinDay } from '../query/periods.ts';
import type { Dimension, PrintedSql } from '../query/query.ts';
import type { FieldDimension } from '../query/walk.ts';
import { quoteLiteral } from '../sql/print.ts';
import { fill, parameter, type Sql, sql, text } from '../sql/tree.ts';
import type { Context } from './context.ts';
import { periodStart, type Typed, timeAs, timePart } from './time-sql.ts';

/** Gives a view's dimension, by name, in the type that its source has. */
export type FieldReader = (field: string) => Typed;

/** The type in which a dimension is served. Fails if the grain or part does not fit the field. */
export function dimensionType(dimension: FieldDimension, context: Context): DataType {
  const { type } = context.dimension(dimension.name);
  if (dimension.kind === 'field') return type;
  if (!isTimeKind(type.kind)) throw badQuery(`${dimension.name} is not a time, so it takes no ${dimension.kind}.`);
  if (dimension.kind === 'grain' && isOwnGrain(dimension.grain)) context.calendar.ownGrains.require(dimension.grain);
  const needsClock = dimension.kind === 'grain' ? isWithinDay(dimension.grain) : dimension.part === 'HOUR';
  if (needsClock && type.kind === 'date') {
    throw badQuery(`${dimension.name} is a date and has no hours or minutes. Use a day or more.`);
  }
  if (dimension.kind === 'part') return TYPES.integer;
  return needsClock ? type : TYPES.date;
}

export function dimensionSql(dimension: Dimension, read: FieldReader, context: Context): Sql {
  if (dimension.kind === 'formula')
    return sql`(${printedSql(dimension.sql, (each) => dimensionSql(each, read, context))})`;
  const type = dimensionType(dimension, context);
  const value = read(dimension.name);
  if (dimension.kind === 'part') return timePart(value, dimension.part, context).sql;
  if (dimension.kind === 'field') return servedAs(value, type, context);
  const time = isWithinDay(dimension.grain) ? { sql: servedAs(value, type, context), type } : value;
  return periodStart(time, dimension.grain, context).sql;
}

export function printedSql(printed: PrintedSql, dimension: (dimension: Dimension) => Sql): Sql {
  return fill(printed, (part) => (part.kind === 'literal' ? parameter(part.value, part.type) : dimension(part)));
}

export function served(value: Typed): Typed {
  const type = servedType(value.type);
  if (value.type.kind === 'interval') return { sql: sql`trim_scale(extract(epoch from ${value.sql}))`, type };
  if (type.oid === value.type.oid) return value;
  return { sql: type.kind === 'json' ? asJsonb(value) : sql`(${value.sql})::${text(type.sql)}`, type };
}

const ESCAPED_NUL_OR_SURROGATE = String.raw`\\u(0000|d[89a-f])`;
const NUL_OR_LONE_SURROGATE = String.raw`\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..`;

/** A `json` value may hold `\u0000` or half a surrogate pair, which `jsonb` refuses. Each is served as U+FFFD. */
function asJsonb({ sql: value, type }: Typed): Sql {
  if (type.sql !== 'json' && type.sql !== 'json[]') return sql`to_jsonb(${value})`;
  const literal = (content: string): Sql => text(quoteLiteral(content));
  const written = sql`to_json(${value})::text`;
  // With each escaped backslash spelt as a code, every backslash that is left starts an escape.
  const unambiguous = sql`replace(${written}, ${literal('\\\\')}, ${literal('\\u005c')})`;
  const mended = sql`regexp_replace(${unambiguous}, ${literal(NUL_OR_LONE_SURROGATE)}, ${literal('\\\\ufffd')}, 'gi')`;
  return sql`(case when ${written} ~* ${literal(ESCAPED_NUL_OR_SURROGATE)} then ${mended} else ${written} end)::jsonb`;
}

function servedAs(value: Typed, type: DataType, context: Context): Sql {
  if (isTimeKind(type.kind)) return timeAs(value, type, context);
  const own = served(value);
  return own.type.oid === type.oid ? own.sql : sql`(${own.sql})::${text(type.sql)}`;
}
