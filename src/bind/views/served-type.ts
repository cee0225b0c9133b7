// The type in which a view's field is served. GraphQL, the SQL port, exports and filters must all agree on it.
import { type DataType, servedType, TYPES } from '../../query/data-type.ts';
import type { Comparison, Take } from '../../query/query.ts';
import type { ViewField, ViewMeasure } from '../generation.ts';

export function servedTypeOf(field: ViewField): DataType {
  return servedType(field.kind === 'measure' ? resultTypeOf(field) : field.type);
}

/** `over` and `as` change a measure's type: the average or the share of a count is a decimal. */
export function resultTypeOf({ type, arguments: { over, as } = {} }: ViewMeasure): DataType {
  const taken = over ? takenType(servedType(type), over.take) : type;
  return as ? comparedType(servedType(taken), as) : taken;
}

export function comparedType(type: DataType, comparison: Comparison): DataType {
  if (comparison === 'RANK') return TYPES.bigint;
  if (type.kind === 'float') return TYPES.float;
  return comparison === 'CHANGE' && type.kind !== 'decimal' ? TYPES.bigint : TYPES.decimal;
}

export function takenType(type: DataType, take: Take): DataType {
  if (take === 'SUM') return comparedType(type, 'CHANGE');
  return take === 'AVG' || take === 'MEDIAN' ? comparedType(type, 'SHARE') : type;
}

/** The format of a measure that is shown `as` something: a share of revenue is no currency. */
export function formatAs(comparison: Comparison | undefined, format: string | undefined): string | undefined {
  if (comparison === 'RANK') return undefined;
  return comparison === 'SHARE' || comparison === 'PERCENT_CHANGE' ? 'percent' : format;
}
