// Makes a measure dimension cost what the query selects: two customers' revenue reads only those customers' items.
import { join, name, type Sql, select, sql, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { column, type Node } from './joins.ts';

/** A second reading of a query's base, which keeps at least the rows that the query does. */
export interface Selection {
  readonly from: Sql;
  readonly where: readonly Sql[];
  readonly base: Node;
  readonly owner: Node;
}

/** A query is selective if it keeps less than these shares of the base's rows, and of the owners. */
const SHARE_OF_ROWS = 0.05;
const SHARE_OF_OWNERS = 0.25;

/** Whether so many rows are few enough for each to look up its own owner's totals. */
export function areFewFor({ table }: Node, rowCount: number): boolean {
  return rowCount < SHARE_OF_OWNERS * (table.estimatedRows ?? 0);
}

/**
 * The totals of the selected owners if they are few, and otherwise of all. Only the data can tell which, as a plan
 * serves any operands. So the statement has both ways, and Postgres runs one. The search for the owners stops as soon
 * as it has met too many rows, which is why it costs an unselective query next to nothing.
 *
 * `ownerColumns` match the `keys` by which `totalsWhere` groups.
 */
export function forSelectedOwners(
  { from, where, base, owner }: Selection,
  ownerColumns: readonly string[],
  keys: readonly Sql[],
  totalsWhere: (conditions: readonly Sql[]) => Sql,
  context: Context,
): Sql {
  const part = ({ table }: Node, share: number): Sql => text(String(Math.ceil((table.estimatedRows ?? 0) * share) + 1));
  const [rowLimit, ownerLimit] = [part(base, SHARE_OF_ROWS), part(owner, SHARE_OF_OWNERS)];
  const names = ownerColumns.map((_, index) => text(`key${index}`));
  const rows = select({ columns: ownerColumns.map((each) => column(owner, each)), from, where, limit: rowLimit });
  const selected = context.alias('_selected');
  const query = select({
    columns: [...names, text('count(*) as row_count')],
    from: sql`(${rows}) as _rows (${join(names)})`,
    groupBy: names,
  });
  const areFew = sql`(select coalesce(sum(row_count), 0) < ${rowLimit} and count(*) < ${ownerLimit} from ${name(selected)})`;
  const ofFew = totalsWhere([areFew, sql`(${join(keys)}) in (select ${join(names)} from ${name(selected)})`]);
  const ofAll = totalsWhere([sql`not ${areFew}`]);
  return sql`with ${name(selected)} as (${query})\n${ofFew}\nunion all\n${ofAll}`;
}
