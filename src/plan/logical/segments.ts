// A segment is an entry of `keep`: the values of one dimension that are kept, and what becomes of the rest.
import { badQuery } from '../../query/errors.ts';
import type { Dimension, Keep, Query } from '../../query/query.ts';
import { dimensionKey } from '../../query/walk.ts';
import type { Context } from '../context.ts';
import type { Axis } from './axis.ts';

export function keptDimension({ field }: Keep): Dimension {
  return { kind: 'field', name: field };
}

/**
 * The rest's group has a null in place of the field. This further dimension, which no column shows, tells it from the
 * group of the real nulls, if those are kept. The rest therefore stay apart even from a value that is named "Other".
 */
export function keptNullFlag(keep: Keep): Dimension {
  return { kind: 'formula', sql: ['(', keptDimension(keep), ') is null'] };
}

export function hasDimension(dimensions: readonly Dimension[], wanted: Dimension): boolean {
  return dimensions.some((each) => dimensionKey(each) === dimensionKey(wanted));
}

/** The segments that put the rest in one group. Without its field among the dimensions, such a segment changes nothing. */
export function gathering(keeps: readonly Keep[] = [], dimensions: readonly Dimension[]): Keep[] {
  return keeps.filter((keep) => keep.other !== undefined && hasDimension(dimensions, keptDimension(keep)));
}

/** The query whose groups are the segment's candidates. With `top` it gives only those that are kept. */
export function selectionQuery(keep: Keep, { view, where }: Query): Query {
  const { having, top } = keep;
  const columns = [{ alias: keep.field, expression: keptDimension(keep) }];
  const orderBy = top && [{ by: { kind: 'measure', name: top.by } as const, descending: top.descending }];
  return { view, columns, where, having, orderBy, limit: top?.count };
}

export function checkKeep({ field, top, other }: Keep, context: Context): void {
  if (top) context.measure(top.by);
  if (!context.isTime(field) || other === undefined) return;
  throw badQuery(`${field} is a time, so keep cannot put the rest of its values in a group with a name.`);
}

/** Values of the time axis stand for periods. A window would look for rows in periods that were dropped. */
export function checkOffAxis(keeps: readonly Keep[], { related }: Axis, purpose: string): void {
  const { sameTime, calendar, formulas, opaque, dateTable } = related;
  const onAxis = keeps.find(
    ({ field }) =>
      [sameTime, opaque].some((names) => names.includes(field)) ||
      [calendar, formulas, dateTable?.columns].some((names) => names?.has(field)),
  );
  if (!onAxis) return;
  throw badQuery(`${purpose} moves along the time that ${onAxis.field} is made of, so keep cannot choose its values.`);
}
