// Which rows of an incremental `sql` table have to be computed again.
import type { InputsRead } from '../db/state/build.ts';
import { join, name, parameter, type Sql, sql, TRUE, text } from '../sql/tree.ts';
import { namesOf, readShape } from '../tables/columns.ts';
import { run, type Writer } from '../tables/writer.ts';
import { writtenSince } from './horizon.ts';

export interface Increment {
  /** A condition on the query's rows. Without one, its whole result replaces the table. */
  readonly recent?: Sql;
  /** How many rows the inputs that carry the cursor have. */
  readonly stampedRows: number;
}

const COMBINES_ROWS = /"Node Type": "(Aggregate|Group|WindowAgg|Unique|SetOp|Limit)"/;

/**
 * Stamps are not written in order, as loads run side by side and events can be retried. So the watermark is the
 * oldest stamp on any input row that the last build may not have seen.
 */
export async function planIncrement(
  writer: Writer,
  query: string,
  cursor: string,
  now: InputsRead,
  then: InputsRead | undefined,
): Promise<Increment> {
  const unseen = then && writtenSince(then.horizon, now.horizon);
  const scans: Sql[] = [];
  for (const input of now.relations) {
    const source = name(input.schema, input.name);
    const shape = await readShape(writer, source);
    if (shape?.kind !== 'table' || !namesOf(shape.columns).includes(cursor)) continue;
    scans.push(sql`select ${name(cursor)}::timestamptz as stamp, ${unseen ?? TRUE} as unseen from ${source}`);
  }
  if (!scans.length) return { stampedRows: 0 };
  const [[all, untouched, watermark] = []] = await run(
    writer,
    sql`select count(*), count(*) filter (where not unseen), min(stamp) filter (where unseen)
      from (${join(scans, ' union all ')}) stamps`,
  );
  const stampedRows = Number(all);
  if (!unseen) return { stampedRows };
  // A row that leaves a group, by an update or a delete, changes its total and leaves no stamp there.
  if (Number(untouched) !== then.stampedRows && (await combinesRows(writer, query))) return { stampedRows };
  const from = parameter(watermark ?? 'infinity', 'timestamptz');
  return { stampedRows, recent: sql`${name(cursor)} >= ${from} or ${name(cursor)} is null` };
}

/** The plan sees through views, which the query's text does not. */
async function combinesRows(writer: Writer, query: string): Promise<boolean> {
  return COMBINES_ROWS.test((await run(writer, sql`explain (format json) ${text(query)}`)).join());
}
