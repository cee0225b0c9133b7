import { certain } from '../../query/collections.ts';
import type { DataType } from '../../query/data-type.ts';
import type { Take } from '../../query/query.ts';
import { join, type Sql, sql, TRUE, text } from '../../sql/tree.ts';
import { type Call, combiningCall } from './stream.ts';

/** The call that sums up the values of finer groups. `order` sorts those groups, for FIRST and LAST. */
export function takeCall(take: Take | 'COUNT', value: Sql, order: readonly Sql[], type: DataType): Call {
  const typed = (taken: Sql): Sql => sql`(${taken})::${text(type.sql)}`;
  const combined = (combiner: string, part: Sql): Call =>
    combiningCall({ combiners: [combiner], finish: ([taken]) => typed(certain(taken, 'a part')) }, [part]);
  const whole = (inputs: Sql[], call: (value: Sql, order: Sql[]) => Sql): Call => ({
    inputs,
    condition: TRUE,
    whole: ([first, ...keys]) => typed(call(certain(first, 'a value'), keys)),
  });
  switch (take) {
    case 'COUNT':
      return combined('sum', text('1'));
    case 'SUM':
    case 'MIN':
    case 'MAX':
      return combined(take.toLowerCase(), value);
    case 'AVG':
      return whole([value], (each) => sql`avg(${each})`);
    case 'MEDIAN':
      return whole([value], (each) => median(typed(each)));
    case 'FIRST':
    case 'LAST': {
      const direction = text(take === 'FIRST' ? 'asc' : 'desc nulls last');
      const sorted = (keys: Sql[]): Sql => join(keys.map((key) => sql`${key} ${direction}`));
      return whole([value, ...order], (each, keys) => sql`(array_agg(${each} order by ${sorted(keys)}))[1]`);
    }
  }
}

/** `percentile_cont` would round a decimal to a float. Of an even number of values, just past half is the upper middle one. */
function median(value: Sql): Sql {
  const middles = sql`(percentile_disc(array[0.5, 0.500000000001]) within group (order by ${value}))`;
  return sql`(${middles}[1] + ${middles}[2]) * 0.5`;
}
