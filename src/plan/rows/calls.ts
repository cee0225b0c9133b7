import type { AggregateCall, RowExpression } from '../../bind/generation.ts';
import { certain } from '../../query/collections.ts';
import { fill, holes, type Sql, sql, text } from '../../sql/tree.ts';
import { filtered, isZeroOverNoRows, partsSql, splitOf } from '../aggregates.ts';
import type { Call } from '../operators/stream.ts';
import type { Node } from './joins.ts';
import type { Values } from './values.ts';

/** The model's aggregate call over the rows of its home. `condition` must fail where the home has no row. */
export function callOn(call: AggregateCall, home: Node, condition: Sql, values: Values): Call {
  const { name, distinct, withinGroup, filter, pick } = call;
  // Only bare fields are carried through subqueries. `1 / x` must wait for its own FILTER to leave out the zeros.
  const references = [call.arguments, withinGroup ?? [], filter ?? []].flatMap(holes);
  const carried = references.filter(({ kind }) => kind !== 'table' && kind !== 'parameter');
  const written = (expression: RowExpression, inputs: readonly Sql[]): Sql =>
    fill(expression, (each) => inputs[carried.indexOf(each)] ?? values.seen(home, [each]));
  const conditions = (inputs: readonly Sql[], only: Sql): Sql[] =>
    filter ? [only, sql`(${written(filter, inputs)})`] : [only];

  const whole = (inputs: readonly Sql[], only: Sql): Sql => {
    const ordered = withinGroup ? sql` within group (${written(withinGroup, inputs)})` : text('');
    const head = sql`${text(name)}(${text(distinct ? 'distinct ' : '')}${written(call.arguments, inputs)})${ordered}`;
    const value = filtered(head, conditions(inputs, only));
    return pick ? sql`case when bool_or(${only}) then ${withZero(value, name)} end` : value;
  };
  const split = splitOf(call);
  return {
    inputs: carried.map((each) => values.seen(home, [each])),
    condition,
    pick: pick && {
      end: pick.end,
      by: values.seen(home, pick.by),
      per: pick.per.map((each) => values.seen(home, each)),
    },
    whole,
    split: split && {
      ...split,
      parts: (inputs, only) => partsSql(call, written(call.arguments, inputs), conditions(inputs, only)),
    },
  };
}

function withZero(value: Sql, name: string): Sql {
  return isZeroOverNoRows(name) ? sql`coalesce(${value}, '0')` : value;
}

/** The call's value for a group, given what was found for it. Over no rows, `first` and `last` stay null. */
export function overNoRows(found: Sql | undefined, { name, pick }: AggregateCall): Sql {
  const value = certain(found, 'a value');
  return pick ? value : withZero(value, name);
}
