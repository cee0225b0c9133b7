import type { ISql } from 'postgres';
import { quoteLiteral, quoteName } from '../sql/print.ts';

/** How Citus keeps a table. */
export interface Placement {
  /** Null for a table of which every node has a copy. */
  readonly column: string | null;
  /** Tables of one group have their equal values on the same node. */
  readonly group: number;
}

/** Nothing for a table that only the coordinator has. Ask only where Citus is installed. */
export async function placementOf(sql: ISql, qualified: string): Promise<Placement | undefined> {
  const [placement] = await sql<Placement[]>`
    select column_to_column_name(logicalrelid, partkey) as column, colocationid as group
    from pg_dist_partition where logicalrelid = to_regclass(${qualified}) and (partkey is not null or repmodel = 't')`;
  return placement;
}

/** Statements that make workers evaluate SQL as this transaction does. Citus passes on SET LOCAL, but not `set_config`. */
export function workerSettings(values: Readonly<Record<string, string>>): string[] {
  const settings = Object.entries({ 'citus.propagate_set_commands': 'local', ...values });
  return settings.map(([name, value]) => `set local ${quoteName(name)} = ${quoteLiteral(value)}`);
}

/**
 * Workers commit one after another, and no snapshot spans them. Queries lock what they read, so a writer that takes
 * these locks last is seen whole or not at all, and no answer is cached under a version that it lacks.
 */
export async function holdOffReaders(tx: ISql, stateSchema: string): Promise<void> {
  const changed = await tx<{ name: string }[]>`
    select logicalrelid::text as name from pg_dist_partition
    where logicalrelid in (
      select to_regclass(relation) from ${tx.identifier(stateSchema, 'change_log')}
      where xid = pg_current_xact_id_if_assigned())
    order by logicalrelid::oid`;
  if (changed.length) await tx.unsafe(`lock ${changed.map(({ name }) => name).join(', ')} in access exclusive mode`);
}
