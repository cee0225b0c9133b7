import type { AggregateCall } from '../bind/generation.ts';
import { certain } from '../query/collections.ts';
import { and, type Sql, sql, TRUE, text } from '../sql/tree.ts';

/** How the parts of an aggregate, taken over pieces of a group, are put together again. */
export interface Split {
  /** The aggregate function that combines each part. */
  readonly combiners: readonly string[];
  finish(combined: readonly Sql[]): Sql;
}

const OWN_COMBINERS = new Set(['min', 'max', 'bool_and', 'bool_or', 'every', 'bit_and', 'bit_or']);

/** Whether a row that is seen twice changes nothing. */
export function ignoresRepeats({
  name,
  distinct,
  withinGroup,
}: Pick<AggregateCall, 'name' | 'distinct' | 'withinGroup'>): boolean {
  return distinct || (OWN_COMBINERS.has(name) && !withinGroup);
}

export function isZeroOverNoRows(name: string): boolean {
  return name === 'count' || name === 'sum';
}

/** Nothing for distinct counts, medians, first and last rows, and whatever else cannot be added up. */
export function splitOf(
  call: Pick<AggregateCall, 'name' | 'distinct' | 'withinGroup' | 'pick' | 'type'>,
): Split | undefined {
  const { name, distinct, withinGroup, pick, type } = call;
  if (withinGroup || pick) return undefined;
  const typed = (value: Sql): Sql => sql`(${value})::${text(type.sql)}`;
  const only = (parts: readonly Sql[]): Sql => certain(parts[0], 'a part');
  if (OWN_COMBINERS.has(name)) return { combiners: [name], finish: only };
  if (distinct) return undefined;
  if (isZeroOverNoRows(name)) return { combiners: ['sum'], finish: (parts) => typed(only(parts)) };
  if (name !== 'avg') return undefined;
  return {
    combiners: ['sum', 'sum'],
    finish: ([total, count]) =>
      typed(sql`${certain(total, 'a sum')} / nullif(${certain(count, 'a count')}, 0)::numeric`),
  };
}

/** The parts that `splitOf` combines. */
export function partsSql(call: AggregateCall, inputs: Sql, conditions: readonly Sql[]): Sql[] {
  if (call.name !== 'avg') return [filtered(sql`${text(call.name)}(${inputs})`, conditions)];
  // An average of reals is taken in double precision, and a plain sum of them is not.
  const summed = call.type.kind === 'float' ? sql`(${inputs})::double precision` : inputs;
  return [filtered(sql`sum(${summed})`, conditions), filtered(sql`count(${inputs})`, conditions)];
}

export function filtered(aggregate: Sql, conditions: readonly Sql[]): Sql {
  const condition = and(conditions);
  return condition === TRUE ? aggregate : sql`${aggregate} filter (where ${condition})`;
}
