import { type Placement, placementOf } from '../db/citus.ts';
import { REFERENCE } from '../model/schema/pipeline.ts';
import { printInline } from '../sql/print.ts';
import { parameter, sql } from '../sql/tree.ts';
import { type Column, namesOf } from './columns.ts';
import { changed, oidOf, relation, run, type Target, type Writer } from './writer.ts';

export async function placement(writer: Writer, table: string): Promise<Placement | undefined> {
  return writer.database.citus ? placementOf(writer.tx, printInline(relation(writer, table))) : undefined;
}

/** Citus cannot analyze a reference table in a transaction that has used it, so that is left to autovacuum. */
export async function analyzeTable(writer: Writer, table: string): Promise<void> {
  if ((await placement(writer, table))?.column !== null) await run(writer, sql`analyze ${relation(writer, table)}`);
}

/** The column that Citus is to shard the table by, if there is one. */
export function shardColumn({ database }: Writer, { distributeBy }: Target): string | undefined {
  return database.citus && distributeBy !== REFERENCE ? distributeBy : undefined;
}

/** Hands a table to Citus's workers, unless they have it. Without Citus it stays where it is. */
export async function distribute(writer: Writer, target: Target, columns: readonly Column[]): Promise<void> {
  if (!writer.database.citus || !target.distributeBy || (await placement(writer, target.name))) return;
  const column = shardColumn(writer, target);
  if (column && (!namesOf(columns).includes(column) || (target.key.length && !target.key.includes(column)))) {
    const wanted = target.key.length ? `part of its key (${target.key.join(', ')})` : 'one of its columns';
    throw new Error(`${target.name} cannot be distributed by ${column}, which is not ${wanted}.`);
  }
  const table = oidOf(relation(writer, target.name));
  await run(
    writer,
    column
      ? sql`select create_distributed_table(${table}, ${parameter(column)})`
      : sql`select create_reference_table(${table})`,
  );
  await run(writer, sql`select truncate_local_data_after_distributing_table(${table})`);
  await changed(writer, target.name);
}
