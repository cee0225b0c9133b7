// Which rows have changed since a stamp. Triggers log the old and new values of a table's key and join columns, so a
// reader can bring what it keeps up to date at a cost that follows the change.
import type { ISql } from 'postgres';
import type { Database } from '../db/database.ts';
import { LOCKS, takeLock } from '../db/locks.ts';
import { type Connection, prepared, type Request, run, type TextRow } from '../db/send.ts';
import { stateNames } from '../db/state/tables.ts';
import { quoteLiteral, quoteName } from '../sql/print.ts';
import { namedBy, renameRelations } from '../sql/statement.ts';
import { type Sql, text } from '../sql/tree.ts';
import { STARTED_AT_SQL } from './catalog.ts';
import { prunedSql, type Relation, relationKey, unseenSql } from './change-log.ts';
import type { Reads } from './reads.ts';
import type { Stamp } from './stamp.ts';
import { structureSql } from './structure.ts';

export interface Changes {
  /** Of the snapshot in which they were read. */
  readonly stamp: Stamp;
  /** Why nothing that was computed at the earlier stamp can be trusted, if so. */
  readonly outdated: string | undefined;
  /** By relation key, for the logged relations that have changed. */
  readonly changed: ReadonlyMap<string, RelationChanges>;
}

export interface RelationChanges {
  /** How many versions of rows are logged. An update logs two. */
  readonly rowCount: number;
  /** The columns that `changedRowsSql` can give. None if any row may have changed. */
  readonly columns: readonly string[];
}

interface Logged {
  readonly key: string;
  readonly rowCount: number | null;
  /** Each set of columns that some statement logged. */
  readonly columnSets: readonly (readonly string[])[] | null;
  readonly isPruned: boolean;
}

/** Call it in a repeatable-read transaction, after `reads.lock`. Without `since`, it gives only the stamp. */
export async function readChanges(
  tx: ISql,
  database: Pick<Database, 'schemas'>,
  reads: Reads,
  since: Stamp | undefined,
): Promise<Changes> {
  return changesIn((await run(tx, changesRequest(database, reads, since)))[0], since);
}

/** The statement of `readChanges`, for a caller that sends it along with others. `changesIn` reads its row. */
export function changesRequest(database: Pick<Database, 'schemas'>, reads: Reads, since: Stamp | undefined): Request {
  return prepared(changesStatement(database, reads), [since?.snapshot ?? null]);
}

export function changesIn(row: TextRow | undefined, since: Stamp | undefined): Changes {
  const [snapshot = '', lineage = '', structure, logged] = (row ?? []).map((value) => value ?? '');
  const stamp = { snapshot, lineage, structure };
  const outdated = whyOutdated(since, stamp);
  const changed = (outdated ? [] : (JSON.parse(logged || '[]') as Logged[])).map(
    (each) => [each.key, { rowCount: each.rowCount ?? 0, columns: columnsOf(each) }] as const,
  );
  return { stamp, outdated, changed: new Map(changed) };
}

function whyOutdated(since: Stamp | undefined, now: Stamp): string | undefined {
  if (!since) return 'it has not been read yet';
  if (since.lineage !== now.lineage) return 'the database has restarted';
  return since.structure === now.structure ? undefined : 'a table under it has been altered';
}

function columnsOf({ columnSets, isPruned }: Logged): string[] {
  const [first = [], ...others] = isPruned ? [] : (columnSets ?? []);
  return first.filter((column) => others.every((set) => set.includes(column)));
}

/** Where a relation has triggers, they log every write, and the table writer's own entries add nothing. */
function changesStatement({ schemas }: Pick<Database, 'schemas'>, reads: Reads): string {
  const snapshot = '$1::pg_snapshot';
  const relations = reads.relations.filter(({ detection }) => detection === 'log');
  const keys = relations.map(({ key }) => quoteLiteral(key)).join(', ');
  const haveTriggers = relations.map(({ facts }) => facts.hasTriggers).join(', ');
  return `select pg_current_snapshot(), ${STARTED_AT_SQL}, ${structureSql(reads.objects, schemas)}, (
    select json_agg(logged) from (
      select r.key, unseen.*, exists (select from ${prunedSql(schemas.state, 'r.key', snapshot)}) as "isPruned"
      from unnest(array[${keys}]::text[], array[${haveTriggers}]::boolean[]) r (key, has_triggers), lateral (
        select sum(l.row_count) as "rowCount", json_agg(distinct array(select json_object_keys(l.changed))) as "columnSets"
        from ${unseenSql(schemas.state, 'r.key', snapshot)} where l.by_trigger or not r.has_triggers) unseen
    ) logged where "columnSets" is not null or "isPruned")`;
}

/**
 * A query for the old and new values that these columns, given with their types, have had in the rows that changed since
 * a stamp. It is complete in a snapshot in which `readChanges` has named all the columns.
 */
export function changedRowsSql(
  stateSchema: string,
  key: string,
  columns: ReadonlyMap<string, string>,
  since: Stamp,
): Sql {
  const entries = unseenSql(stateSchema, quoteLiteral(key), `${quoteLiteral(since.snapshot)}::pg_snapshot`);
  return text(loggedRowsSql(entries, columns));
}

/** A query for the distinct rows in some entries of the log, which are given as SQL to follow FROM and are named `l`. */
export function loggedRowsSql(entries: string, columns: ReadonlyMap<string, string>): string {
  if (columns.size === 0) return `select from ${entries} limit 1`;
  const names = [...columns.keys()];
  const lists = names.map((column) => `json_array_elements(l.changed -> ${quoteLiteral(column)})`);
  const pairs = names.map((column) => `${quoteLiteral(column)}, v.${quoteName(column)}`);
  const record = [...columns].map(([column, type]) => `${quoteName(column)} ${type}`);
  return `select distinct r.* from ${entries},
    rows from (${lists.join(', ')}) v (${names.map((column) => quoteName(column)).join(', ')}),
    json_to_record(json_build_object(${pairs.join(', ')})) r (${record.join(', ')})`;
}

/**
 * Whether a statement reads a relation by this many joins and in no other way. If a subquery, a view or a function reads
 * it too, a changed row can affect results that its keys do not lead to.
 */
export function isReadOnlyByJoins(relation: Relation, joins: number, statement: string, reads: Reads): boolean {
  let mentions = 0;
  renameRelations(statement, (each) => void (each.name === relation.name && mentions++));
  const indirect = reads.relations.flatMap(({ facts }) => facts.queries.flatMap((each) => namedBy(each).relations));
  return !reads.readsInFunctions && mentions === joins && !indirect.some((each) => each.name === relation.name);
}

/** No reader's lock keeps a partition from being attached, and Postgres reads it even in a snapshot from before. */
export async function hasLatePartition(tx: ISql, { objects }: Reads): Promise<boolean> {
  if (!objects.partitioned?.length) return false;
  const late = await run(
    tx,
    `select from unnest('{${objects.partitioned.join(',')}}'::oid[]) root (oid), pg_partition_tree(root.oid) tree
     where tree.level > 0 and not exists (select from pg_inherits where inhrelid = tree.relid)`,
  );
  return late.length > 0;
}

/** Erases the values that the log holds of these relations. Their entries then say that any row may have changed. */
export async function forgetChangedRows(
  tx: Connection,
  database: Database,
  relations: readonly Relation[],
): Promise<void> {
  // Pruning would lock the same entries in another order.
  await takeLock(tx, LOCKS.changeLogPruning(database), 'shared');
  await run(tx, {
    text: `update ${stateNames(database).changeLog} set changed = null, rows = null, row_count = null
      where relation in (select json_array_elements_text($1)) and (changed is not null or rows is not null)`,
    values: [JSON.stringify(relations.map(relationKey))],
  });
}
