import { printInline, quoteName } from '../../sql/print.ts';
import type { Describer } from '../describe.ts';
import type { PhysicalTable } from './physical-table.ts';

/** Below this, the table is so small, or a look-up so slow, that reading all of it is as good. */
const LEAST_LOOK_UPS = 10;

/**
 * How many of a parent's keys can be looked up one by one for what it costs to go through them all, by Postgres's
 * estimates. It matters for a query or a view, which Postgres may compute whole to join one row, and for a key that
 * has to be checked.
 */
export async function worthwhileLookUps(
  describer: Describer,
  { source, relation, columns, unbuilt, estimatedRows, statistics }: PhysicalTable,
  key: readonly string[],
  isUnique: boolean,
): Promise<number | undefined> {
  const lacksIndex = estimatedRows !== undefined && !key.some((column) => statistics?.indexed.includes(column));
  if (key.length === 0 || unbuilt || lacksIndex || (relation && isUnique)) return undefined;
  const rows = `from ${printInline(source)} as parent`;
  // In a subquery, a value is not known to the planner, which then reckons with an average one.
  const matches = key.map((column) => `${quoteName(column)} = (select null::${columns.get(column)?.sql})`);
  const [whole = 0, one = Infinity] = await Promise.all([
    describer.cost(`select count(*) ${rows} group by ${key.map((column) => quoteName(column))}`),
    describer.cost(`select ${rows} where ${matches.join(' and ')}`),
  ]);
  const count = Math.floor(whole / Math.max(one, 1));
  return count >= LEAST_LOOK_UPS ? count : undefined;
}
