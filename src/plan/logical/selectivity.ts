// How many rows a filter keeps, judged from Postgres's statistics. A plan serves any operands, so each is taken to be
// the commonest value, and a table's selected rows to be those with the most children.
import type { Path, Table } from '../../bind/generation.ts';
import type { Test, Where } from '../../query/query.ts';
import type { Context } from '../context.ts';
import { storedColumn } from '../rows/joins.ts';
import { onlyField } from './steps.ts';

/** It is infinite where nothing is known. */
export function likelyRowCount(base: Table, filters: readonly Where[], context: Context): number {
  const share = likelyShare(base, { kind: 'and', filters }, context);
  return share < 1 ? share * (base.estimatedRows ?? Infinity) : Infinity;
}

/** The share of the base's rows. It is 1 where nothing is known. */
export function likelyShare(base: Table, filter: Where, context: Context): number {
  const shareOf = (each: Where): number => likelyShare(base, each, context);
  if (filter.kind === 'and') return filter.filters.reduce((product, each) => product * shareOf(each), 1);
  if (filter.kind === 'or') return filter.filters.reduce((sum, each) => Math.min(1, sum + shareOf(each)), 0);
  // A time is equal to any of a whole period.
  if (filter.kind !== 'test' || filter.subject.kind !== 'field' || context.isTime(filter.subject.name)) return 1;
  const field = onlyField(context.expressionOf(filter.subject.name, base.name));
  const count = valuesMatched(filter.test);
  return field && count ? Math.min(1, count * shareWithOneValue(base, field.path, field.name, context)) : 1;
}

/** For a test that lists what it keeps: how many values, rounded up so that lists of about one length share a plan. */
export function valuesMatched(test: Test): number | undefined {
  if (test.operator === 'eq') return 1;
  return test.operator === 'in' ? 4 ** Math.ceil(Math.log2(test.values.length || 1) / 2) : undefined;
}

function shareWithOneValue(table: Table, [step, ...rest]: Path, field: string, context: Context): number {
  const commonest = (column: string | undefined): number => table.statistics?.commonest.get(column ?? '') ?? 1;
  if (step === undefined) return table.dimensions.get(field)?.definition.kind === 'column' ? commonest(field) : 1;
  const via = table.joins.get(step);
  if (!via || via.between) return 1;
  const parent = context.table(step);
  const ofParents = shareWithOneValue(parent, rest, field, context);
  // Statistics tell nothing of several columns together.
  if (via.by.length > 1) return ofParents;
  const parents = Math.max(1, ofParents * (parent.estimatedRows ?? Infinity));
  return Math.min(1, parents * commonest(storedColumn(via.by[0] ?? [], table)));
}
