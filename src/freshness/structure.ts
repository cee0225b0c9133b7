// DDL can change a result with no write to show for it. So a stamp includes the structure of what was read: a text made
// of catalog entries, which changes with any such DDL. Most entries are represented by their `xmin`, which also shows a
// change that has since been undone, such as a trigger that was off for a moment.
//
// The first part of a structure is the definition. It covers what the model was bound against, and what gives the SQL
// its meaning. The rest covers how rows are stored and how their changes are logged.
import { createHash } from 'node:crypto';
import type { Schemas } from '../db/settings.ts';
import type { CatalogObjects } from '../db/state/changes.ts';
import { quoteLiteral } from '../sql/print.ts';
import { CLUSTER_SQL, RECOVERED_AT_SQL } from './stamp.ts';

export const TRIGGER_EVENTS = ['insert', 'update', 'delete', 'truncate'] as const;
/** The trigger that logs other people's writes to a table that Baseview fills. */
export const HAND_WRITE_TRIGGER = 'baseview_written_by_hand';

/** Each state schema has its own triggers, so that several installations can share a database. */
export function triggerName(stateSchema: string, event: (typeof TRIGGER_EVENTS)[number]): string {
  return `baseview_${createHash('sha256').update(stateSchema).digest('hex').slice(0, 8)}_${event}`;
}

export function triggerNamesSql(stateSchema: string): string {
  return TRIGGER_EVENTS.map((event) => quoteLiteral(triggerName(stateSchema, event))).join(', ');
}

/** SQL for an array of the oids of a table and of its partitions and heirs, at any depth. */
export function partsSql(oid: string): string {
  return `array(with recursive part (oid) as (
    select ${oid} union select inhrelid from pg_inherits, part where inhparent = part.oid) select oid from part)`;
}

/** SQL over `pg_class c` for why statement triggers would miss writes to it, if they would. */
export function untrackableSql(parts = partsSql('c.oid')): string {
  return `case
    when c.relkind in ('v', 'm') then 'a view'
    when c.relkind = 'f' then 'a foreign table'
    when c.relkind not in ('r', 'p') then 'not a table'
    when c.relispartition then 'a partition'
    when c.relkind = 'r' and (c.relhassubclass or exists (select from pg_inherits i where i.inhrelid = c.oid))
      then 'part of an inheritance tree'
    when c.relkind = 'p' and exists (select from pg_foreign_table f where f.ftrelid = any(${parts}))
      then 'partitioned into a foreign table'
    when exists (select from pg_subscription_rel s where s.srrelid = any(${parts})) then 'a target of logical replication'
  end`;
}

const xminsOf = (rows: string): string => `(select sum(x.xmin::text::bigint) from ${rows})`;
const COLUMNS_SQL = xminsOf('pg_attribute x where x.attrelid = c.oid and x.attnum > 0');
/** A foreign key is enforced by triggers on both its tables. */
const FOREIGN_KEYS_SQL = xminsOf('pg_trigger x where x.tgrelid = c.oid and x.tgconstrrelid <> 0');
const isFilledSql = ({ data }: Schemas): string =>
  `c.relnamespace = to_regnamespace(quote_ident(${quoteLiteral(data)}))`;

/**
 * SQL over `pg_class c`. The columns of a table that Baseview fills are left out, because events can add them faster than
 * a query can be planned again.
 */
export function relationDefinitionSql(schemas: Schemas): string {
  return `concat_ws(':', c.oid, c.relnamespace::regnamespace, c.relname, pg_table_is_visible(c.oid), c.relhassubclass,
    (select sum(i.indexrelid::bigint) from pg_index i where i.indrelid = c.oid and i.indisunique and i.indisvalid),
    case when (${isFilledSql(schemas)}) is not true then ${COLUMNS_SQL} end,
    case when c.relhasrules then ${xminsOf('pg_rewrite x where x.ev_class = c.oid')} end,
    case when c.relhastriggers then ${FOREIGN_KEYS_SQL} end,
    case when c.relrowsecurity then concat(row_security_active(c.oid), ${xminsOf('pg_policy x where x.polrelid = c.oid')}) end)`;
}

/** A crash empties an unlogged table, and no trigger fires for that. */
const emptiedAtSql = (table: string): string => `case when ${table}.relpersistence = 'u' then ${RECOVERED_AT_SQL} end`;

/** SQL over `pg_class c`. It leaves the partitions to `partitionsSql`, so that other tables are spared that search. */
export function relationStorageSql(schemas: Schemas): string {
  const triggers = `${triggerNamesSql(schemas.state)}, '${HAND_WRITE_TRIGGER}'`;
  return `concat_ws(':', c.relfilenode, ${emptiedAtSql('c')}, ${untrackableSql('array[c.oid]')},
    case when ${isFilledSql(schemas)} then ${COLUMNS_SQL} end,
    case when c.relhassubclass then ${xminsOf('pg_inherits x where x.inhparent = c.oid')} end,
    case when c.relhastriggers then ${xminsOf(`pg_trigger x where x.tgrelid = c.oid and x.tgname in (${triggers})`)} end)`;
}

/**
 * SQL over `pg_class c`, for a partitioned table. Attaching, detaching or dropping a partition changes its rows, and no
 * trigger fires for that.
 */
export function partitionsSql({ state }: Schemas): string {
  const triggers = xminsOf(`pg_trigger x where x.tgrelid = i.inhrelid and x.tgname in (${triggerNamesSql(state)})`);
  return `concat((select md5(string_agg(concat_ws(':', i.inhrelid, i.xmin, p.relfilenode, ${emptiedAtSql('p')}, ${triggers},
      exists (select from pg_subscription_rel s where s.srrelid = i.inhrelid)), ';' order by i.inhrelid))
    from pg_inherits i join pg_class p on p.oid = i.inhrelid where i.inhrelid = any(${partsSql('c.oid')})))`;
}

/** SQL over `pg_proc p`. Its namesakes count, since a new overload can take over its calls. */
export const FUNCTION_DEFINITION_SQL = `concat_ws(':', p.oid, ${xminsOf('pg_proc x where x.proname = p.proname')})`;

export const ENUM_LABELS_SQL = `concat(${xminsOf('pg_enum x')})`;

/** Triggers skip the log while they cannot write to it. This shows that it has been renamed or its rights have changed. */
export function changeLogSql({ state }: Schemas): string {
  return `concat((select concat_ws(':', n.xmin, c.xmin, ${COLUMNS_SQL}) from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where n.nspname = ${quoteLiteral(state)} and c.relname = 'change_log'))`;
}

/** The pieces of a structure, each as its SQL above gave it. Lists are in the order of their oids. */
export interface StructurePieces {
  /** Two restores of one dump give the same oids and xmins, so the cluster is named too. */
  readonly cluster: string;
  readonly enumLabels: string | undefined;
  readonly changeLog: string | undefined;
  readonly relations: readonly {
    readonly definition: string;
    readonly storage: string;
    readonly partitions: string | null;
  }[];
  readonly functions: readonly { readonly definition: string }[];
}

export function structureOf({ cluster, enumLabels, changeLog, relations, functions }: StructurePieces): string {
  const joined = (pieces: readonly (string | undefined)[]): string =>
    pieces.filter((piece) => piece !== undefined).join(';');
  const definitions = [...relations, ...functions].map(({ definition }) => definition);
  const partitions = relations.flatMap((relation) => relation.partitions ?? []);
  const storage = joined([changeLog, ...relations.map(({ storage }) => storage), ...partitions]);
  return `${joined([cluster, enumLabels, ...definitions])}\n${storage}`;
}

/** SQL for what `structureOf` would give now. */
export function structureSql(
  { relations, partitioned = [], functions, enumLabels, changeLog }: CatalogObjects,
  schemas: Schemas,
): string {
  const each = (piece: string, from: string, oids: readonly number[]): string =>
    oids.length === 0
      ? 'null'
      : `(select string_agg(${piece}, ';' order by oid) from ${from} where oid in (${oids.join(', ')}))`;
  return `concat_ws(';', ${CLUSTER_SQL}, ${enumLabels ? ENUM_LABELS_SQL : 'null'},
      ${each(relationDefinitionSql(schemas), 'pg_class c', relations)}, ${each(FUNCTION_DEFINITION_SQL, 'pg_proc p', functions)})
    || chr(10) || concat_ws(';', ${changeLog ? changeLogSql(schemas) : 'null'}, ${each(relationStorageSql(schemas), 'pg_class c', relations)},
      ${each(partitionsSql(schemas), 'pg_class c', partitioned)})`;
}

export function definitionIn(structure = ''): string {
  return structure.slice(0, structure.lastIndexOf('\n'));
}

/** Postgres's statistics can show a write this late: a session that goes idle reports within ten seconds. */
export const WRITE_COUNTS_LAG_MS = 15_000;

/**
 * SQL for a digest of the write statistics of these relations and their partitions. It needs no trigger, but is late.
 * Where statistics are turned off, any commit changes it.
 */
export function writeCountsSql(oids: readonly number[]): string {
  return `concat((
    with recursive part (oid) as (
      select unnest('{${oids.join(',')}}'::oid[]) union select inhrelid from pg_inherits, part where inhparent = part.oid)
    select md5(string_agg(concat_ws(' ', pg_relation_filenode(oid), pg_stat_get_tuples_inserted(oid),
      pg_stat_get_tuples_updated(oid), pg_stat_get_tuples_deleted(oid)), ',' order by oid)) from part),
    case when not current_setting('track_counts')::boolean then pg_current_snapshot() end)`;
}
