import { and, join, type Sql, sql, text } from '../../sql/tree.ts';
import { filtered } from '../aggregates.ts';
import type { Context } from '../context.ts';
import { type Call, type Stream, Subquery } from './stream.ts';

/** Narrows each `first` or `last` call to the rows at that end of its group. No row is removed, so no group is. */
export function pick(stream: Stream, context: Context): Stream {
  if (!stream.calls.some((call) => call.pick)) return stream;
  const subquery = new Subquery('picked', context);
  const narrowed = (call: Call): Call => {
    if (!call.pick) return subquery.call(call);
    const { end, by, per } = call.pick;
    const edge = filtered(sql`${text(end === 'last' ? 'max' : 'min')}(${by})`, [call.condition]);
    const atEdge = sql`${by} = ${edge} over (${partition([...stream.groups, ...per])})`;
    return subquery.call({ ...call, pick: undefined, condition: and([call.condition, atEdge]) });
  };
  const groups = stream.groups.map(subquery.column);
  const identity = stream.identity?.map(subquery.column);
  const calls = stream.calls.map(narrowed);
  return {
    ...stream,
    from: subquery.from({ from: stream.from, where: stream.where }),
    where: [],
    groups,
    identity,
    calls,
  };
}

export function partition(by: readonly Sql[]): Sql {
  return by.length > 0 ? sql`partition by ${join(by)}` : text('');
}
