import { join, type Sql, sql, TRUE } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { type Stream, Subquery } from './stream.ts';

/** Rule 4: keeps one row for each group and home row. A call takes the home row if any of its repeats passes. */
export function once(stream: Stream, context: Context): Stream {
  const { identity, from, where } = stream;
  if (!identity) return stream;
  const subquery = new Subquery('once', context);
  const groups = stream.groups.map(subquery.column);
  for (const column of identity) subquery.column(column);
  const keyPositions = subquery.positions();
  const withInputs = stream.calls.map((call) => ({ ...call, inputs: call.inputs.map(subquery.column) }));
  const allPositions = subquery.positions();

  const key = join([...stream.groups, ...identity]);
  const anyRepeat = new Map<Sql, Sql>([[TRUE, TRUE]]);
  for (const { condition } of stream.calls) {
    if (anyRepeat.has(condition)) continue;
    const any = stream.inputsVary ? sql`bool_or(${condition}) over (partition by ${key})` : sql`bool_or(${condition})`;
    anyRepeat.set(condition, subquery.column(any));
  }
  const calls = withInputs.map((call) => ({ ...call, condition: anyRepeat.get(call.condition) ?? TRUE }));
  if (!stream.inputsVary)
    return { from: subquery.from({ from, where, groupBy: allPositions }), where: [], groups, calls };

  // Of several readings of one home row, always the same one is kept; a mask's null comes last.
  const readings = stream.calls.flatMap(({ inputs }) => inputs.map((input) => sql`(${input})::text desc nulls last`));
  const orderBy = [...keyPositions, ...readings];
  return { from: subquery.from({ distinct: keyPositions, from, where, orderBy }), where: [], groups, calls };
}
