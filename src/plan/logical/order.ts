import { badQuery } from '../../query/errors.ts';
import { type Dimension, type Expression, isMeasure, type Ordering, type Query } from '../../query/query.ts';
import type { Context } from '../context.ts';

export interface SortedBy {
  readonly by: Expression;
  readonly descending: boolean;
}

/** The query's own order, then its dimensions in selection order, so that pages are stable. */
export function orderOf(query: Query, context: Context): SortedBy[] {
  return [...askedOrder(query, context), ...dimensionsOf(query).map((by) => ({ by, descending: false }))];
}

export function askedOrder(query: Query, context: Context): SortedBy[] {
  return (query.orderBy ?? []).flatMap(({ by, descending }) =>
    expressionsOf(by, query, context).map((each) => ({ by: each, descending })),
  );
}

export function dimensionsOf({ columns }: Query): Dimension[] {
  return columns.flatMap(({ expression }) => (isMeasure(expression) ? [] : [expression]));
}

function expressionsOf(by: Ordering['by'], query: Query, context: Context): Expression[] {
  if (by.kind === 'alias') return [aliasedColumn(by.alias, query, 'orderBy')];
  if (by.kind !== 'name') return [by];
  if (context.field(by.name).kind === 'measure') return [{ kind: 'measure', name: by.name }];
  return query.records ? [{ kind: 'field', name: by.name }] : selectedDimensions(by.name, query, 'orderBy');
}

export function aliasedColumn(alias: string, { columns }: Query, argument: string): Expression {
  const column = columns.find((each) => each.alias === alias);
  if (column) return column.expression;
  const known = columns.map((each) => each.alias).join(', ');
  throw badQuery(
    `${argument} names the alias "${alias.slice(0, 100)}", which is not selected. The columns are: ${known}.`,
  );
}

/** The selected dimensions that a name means: a field's values and grains, failing that its parts, or an alias. */
export function selectedDimensions(name: string, query: Query, argument: string): Dimension[] {
  const own = dimensionsOf(query).filter((each) => each.kind !== 'formula' && each.name === name);
  const aliased = dimensionsOf({ ...query, columns: query.columns.filter(({ alias }) => alias === name) });
  const found = [own.filter(({ kind }) => kind !== 'part'), own, aliased].find((each) => each.length > 0);
  if (found) return found;
  throw badQuery(
    `${argument} names ${name.slice(0, 100)}, which is not a selected dimension. Select it, or leave it out.`,
  );
}
