import type { PendingQuery, Row, Sql } from 'postgres';
import type { FunctionKinds } from '../../sql/expression.ts';
import type { QualifiedName } from '../../sql/parse.ts';
import { valueText } from '../../sql/print.ts';

/** Postgres gives this oid to the first object that it did not come with. */
export const FIRST_USER_OID = 16384;

export interface CatalogColumn {
  readonly name: string;
  readonly oid: number;
  readonly notNull: boolean;
  /** Its collation, as SQL, if that takes texts that differ as equal. */
  readonly looseCollation: string | null;
}

/** One table's side of a foreign key that Postgres has validated and is enforcing there. */
export interface ForeignKeyEnd {
  /** Equal on both sides, if their columns also have the same types and collations. */
  readonly id: string;
  /** Changes when this side's triggers are switched off or on. */
  readonly version: string;
  readonly isParent: boolean;
  readonly columns: readonly string[];
}

/** What Postgres last found out about a table's rows, and how it can look them up. It decides speed, never an answer. */
export interface Statistics {
  /** For each analysed column, the share of the rows that have its commonest value. */
  readonly commonest: ReadonlyMap<string, number>;
  /** The columns with which an index over all the rows begins. */
  readonly indexed: readonly string[];
  /** All the columns of each such index. */
  readonly indexes: readonly (readonly string[])[];
}

export interface CatalogRelation {
  readonly oid: number;
  readonly schema: string;
  readonly name: string;
  /** The search path finds it without its schema. */
  readonly visible: boolean;
  readonly readable: boolean;
  readonly columns: readonly CatalogColumn[];
  readonly primaryKey: readonly string[];
  /** Sets of columns that no two rows can share, the primary key first. */
  readonly unique: readonly (readonly string[])[];
  /** The columns that begin an index and are null in no row. */
  readonly neverNull: readonly string[];
  readonly foreignKeys: readonly ForeignKeyEnd[];
  readonly estimatedRows?: number;
  readonly statistics: Statistics;
}

/** The relations that have one of these names or are in one of these schemas. */
export interface RelationFilter {
  readonly names: readonly string[];
  readonly schemas: readonly string[];
}

/** Of a row of `pg_collation`. */
export const COLLATION_NAME = "collnamespace::regnamespace::text || '.' || quote_ident(collname)";

/** Whether an index tells apart values that one of its columns takes as equal, such as `a` and `A`. */
const IS_STRICTER = `exists (
  select from unnest(indkey::int2[], indcollation::oid[], indclass::oid[]) as part (attnum, collation_oid, class_oid)
  join pg_catalog.pg_attribute a on a.attrelid = indrelid and a.attnum = part.attnum
  join pg_catalog.pg_type t on t.oid = a.atttypid
  join pg_catalog.pg_opclass o on o.oid = class_oid
  join pg_catalog.pg_collation c on c.oid = a.attcollation
  where (not c.collisdeterministic and c.oid <> collation_oid) or (t.typsend::text ~ 'citextsend$' and o.opcintype = 'text'::regtype))`;

/** The `pg_class` rows of the relations, each with its `nspname` and whether it is `visible` and `readable`. */
export function relationRows(sql: Sql, wanted: RelationFilter | readonly number[]): PendingQuery<Row[]> {
  // A subquery is hashed, while planning `= any` of thousands of constants takes longer than running it.
  const among = (names: readonly string[]) => sql`(select unnest(${valueText(names)}::text::name[]))`;
  const isWanted =
    'names' in wanted
      ? sql`(c.relname in ${among(wanted.names)} or n.nspname in ${among(wanted.schemas)})`
      : sql`c.oid in (select unnest(${valueText(wanted.map(String))}::text::oid[]))`;
  return sql`
    select c.oid, c.xmin as version, nspname, relname, relkind, reltuples, relrowsecurity,
      relhasindex, relhasrules, relhastriggers, relhassubclass, pg_table_is_visible(c.oid) as visible,
      has_schema_privilege(relnamespace, 'usage') and has_any_column_privilege(c.oid, 'select') as readable
    from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
    where c.relkind in ('r', 'p', 'v', 'm', 'f') and c.relpersistence <> 't' and ${isWanted}`;
}

/** Of a child `c` and its constraint `k`. The bits of `tgtype` are: 1 for each row, 2 before, 8 delete and 16 update. */
const MAY_CANCEL_CASCADE = `exists (
  select from (values (8, confdeltype = 'c'), (16, confdeltype in ('n', 'd') or confupdtype in ('c', 'n', 'd'))) as action (event, cascades)
  where cascades and (c.relhasrules
    or exists (select from pg_catalog.pg_trigger where tgrelid = c.oid and tgtype & (3 + event) = 3 + event)))`;

/**
 * Of `c`, from `relationRows`. A foreign key counts only where it makes the child's values stand for the parent's:
 * - its triggers are on, and logical replication, which bypasses them, does not write to the table;
 * - no trigger or rule on the child can cancel a cascade, as one for soft deletes does;
 * - no heir adds rows that it does not cover, no partition has triggers of its own to turn off, and no policy hides the parent's;
 * - values that are equal look alike, which `1.0` and `1.00` do not.
 */
const FOREIGN_KEYS = `(
  select json_agg(json_build_object('id', concat(k.oid, ' ', types), 'isParent', is_parent, 'columns', names,
    'version', (select sum(xmin::text::bigint)::text from pg_catalog.pg_trigger where tgrelid = c.oid and tgconstraint = k.oid))
    order by k.oid, is_parent)
  from pg_catalog.pg_constraint k,
    lateral (values (false, conrelid, conkey), (true, confrelid, confkey)) as side (is_parent, relation, numbers),
    lateral (
      select json_agg(attname order by place) as names, array_agg(array[atttypid, attcollation] order by place) as types,
        bool_and(atttypid = any ('{int2, int4, int8, uuid, date, text, varchar}'::regtype[]) and collisdeterministic is not false)
          as are_exact
      from unnest(numbers) with ordinality as part (attnum, place) join pg_catalog.pg_attribute using (attnum)
        left join pg_catalog.pg_collation on pg_collation.oid = attcollation
      where attrelid = c.oid) as parts
  where c.relhastriggers and c.relkind = 'r' and not has_heirs and not exists (select from pg_catalog.pg_subscription_rel where srrelid = c.oid)
    and k.oid = any (array(
      select tgconstraint from pg_catalog.pg_trigger where tgrelid = c.oid group by 1 having bool_and(tgenabled in ('O', 'A'))))
    and contype = 'f' and convalidated and conparentid = 0 and relation = c.oid and are_exact
    and not case when is_parent then c.relrowsecurity else ${MAY_CANCEL_CASCADE} end)`;

/** Of a row of `pg_attribute`. From Postgres 18 on, `not null` can be added without checking the rows that are there. */
const IS_NOT_NULL = `attnotnull and (current_setting('server_version_num')::int < 180000 or not exists (
  select from pg_catalog.pg_constraint where conrelid = attrelid and contype = 'n' and not convalidated and attnum = any (conkey)))`;

/** Of `c`, from `relationRows`. A negative `n_distinct` is a share of the rows. */
const COMMONEST = `(
  select json_agg(json_build_array(attname, coalesce(most_common_freqs[1],
    1 / greatest(n_distinct, -n_distinct * c.reltuples, 1))) order by inherited)
  from pg_catalog.pg_stats where c.reltuples > 0 and schemaname = c.nspname and tablename = c.relname)`;

interface RelationJson extends Pick<CatalogRelation, 'oid' | 'schema' | 'name' | 'visible' | 'readable'> {
  readonly hasHeirs: boolean;
  readonly columns: readonly [
    number: number,
    name: string,
    oid: number,
    notNull: boolean,
    looseCollation: string | null,
  ][];
  readonly indexes: readonly [columns: number[], primary: boolean, unique: boolean][] | null;
  readonly foreignKeys: readonly ForeignKeyEnd[] | null;
  readonly estimatedRows: number | null;
  readonly commonest: readonly [column: string, share: number][] | null;
}

/** `wanted` may be a list of oids. Partial, invalid, deferred and expression indexes prove nothing. */
export async function readRelations(sql: Sql, wanted: RelationFilter | readonly number[]): Promise<CatalogRelation[]> {
  const rows = await sql<{ relation: RelationJson }[]>`
    with wanted as materialized (
      select *, relkind = 'r' and exists (select from pg_catalog.pg_inherits where inhparent = c.oid) as has_heirs
      from (${relationRows(sql, wanted)}) as c
    ), columns as (
      select attrelid as oid, json_agg(json_build_array(attnum, attname, atttypid::int8, ${sql.unsafe(IS_NOT_NULL)},
        ${sql.unsafe(COLLATION_NAME)}) order by attnum) as list
      from pg_catalog.pg_attribute left join pg_catalog.pg_collation c on c.oid = attcollation and not collisdeterministic
      where attrelid = any (array(select oid from wanted)) and attnum > 0 and not attisdropped
      group by 1
    ), indexes as (
      select indrelid as oid, json_agg(
        json_build_array((indkey::int2[])[0:indnkeyatts - 1], indisprimary,
          indisunique and indisvalid and indimmediate and not ${sql.unsafe(IS_STRICTER)})
        order by indisprimary desc, indnkeyatts, indkey::text) as list
      from pg_catalog.pg_index
      where indrelid = any (array(select oid from wanted)) and (indisvalid or indisprimary) and indpred is null and indexprs is null
        and (indisunique or pg_catalog.pg_index_has_property(indexrelid, 'index_scan'))
      group by 1
    )
    select json_build_object(
      'oid', c.oid::int8, 'schema', nspname, 'name', relname, 'hasHeirs', has_heirs, 'visible', visible, 'readable', readable,
      'columns', coalesce(columns.list, '[]'), 'indexes', indexes.list, 'foreignKeys', ${sql.unsafe(FOREIGN_KEYS)},
      'estimatedRows', case when relkind <> 'v' and reltuples >= 0 then reltuples::float8 end,
      'commonest', ${sql.unsafe(COMMONEST)}) as relation
    from wanted c left join columns using (oid) left join indexes using (oid)
    order by nspname, relname`;
  return rows.map(({ relation }) => relationOf(relation));
}

function relationOf({ columns, hasHeirs, commonest, ...json }: RelationJson): CatalogRelation {
  const { oid, schema, name, visible, readable } = json;
  const indexes = json.indexes ?? [];
  const names = new Map(columns.map(([number, name]) => [number, name]));
  const named = (numbers: number[] = []): string[] => numbers.flatMap((number) => names.get(number) ?? []);
  const indexed = indexes.flatMap(([numbers]) => named(numbers.slice(0, 1)));
  return {
    ...{ oid, schema, name, visible, readable },
    columns: columns.map(([, name, oid, notNull, looseCollation]) => ({ name, oid, notNull, looseCollation })),
    primaryKey: named(indexes.find(([, primary]) => primary)?.[0]),
    // A parent's indexes do not cover the rows of the tables that inherit from it.
    unique: indexes.filter(([, , unique]) => unique && !hasHeirs).map(([numbers]) => named(numbers)),
    neverNull: columns.flatMap(([, name, , notNull]) => (notNull && !hasHeirs && indexed.includes(name) ? name : [])),
    foreignKeys: json.foreignKeys ?? [],
    estimatedRows: json.estimatedRows ?? undefined,
    statistics: {
      commonest: new Map(commonest),
      indexed,
      indexes: indexes.map(([numbers]) => named(numbers)),
    },
  };
}

export function isNamed(
  relation: Pick<CatalogRelation, 'schema' | 'name' | 'visible'>,
  { schema, name }: QualifiedName,
): boolean {
  return relation.name === name && (schema === undefined ? relation.visible : relation.schema === schema);
}

interface FunctionRow {
  readonly schema: string;
  readonly name: string;
  readonly visible: boolean;
  readonly kind: ReturnType<FunctionKinds>;
  readonly count: number;
}

/** Tells aggregates and set-returning functions from the rest, by name and, where overloads differ, by arguments. */
export async function readFunctionKinds(sql: Sql): Promise<FunctionKinds> {
  const rows = await sql<FunctionRow[]>`
    select distinct nspname::text as schema, proname::text as name, nspname = any (current_schemas(true)) as visible,
      case when prokind = 'a' then 'aggregate' when proretset then 'set' else 'plain' end as kind, pronargs as count
    from pg_catalog.pg_proc p join pg_catalog.pg_namespace n on n.oid = pronamespace
    where prokind in ('a', 'f') and proname in (select proname from pg_catalog.pg_proc where prokind = 'a' or proretset)
    order by kind`;
  const byName = new Map<string, FunctionRow[]>();
  for (const row of rows) byName.set(row.name, [...(byName.get(row.name) ?? []), row]);
  return (name, argumentCount) => {
    const overloads = byName.get(name.name)?.filter((row) => isNamed(row, name)) ?? [];
    return (overloads.find((row) => row.count === argumentCount) ?? overloads[0])?.kind ?? 'plain';
  };
}

/** Which of these names are those of functions or types that the database's users have defined, outside any extension. */
export async function readOwnDefinitions(sql: Sql, names: readonly string[]): Promise<Set<string>> {
  if (names.length === 0) return new Set();
  const rows = await sql<{ name: string }[]>`
    select name::text from (
      select tableoid, oid, proname, pronamespace from pg_catalog.pg_proc
      union all select tableoid, oid, typname, typnamespace from pg_catalog.pg_type where typrelid = 0
    ) as defined (class, id, name, namespace)
    where name = any (${[...new Set(names)]}::text[]::name[]) and namespace <> 'pg_catalog'::regnamespace
      and not exists (select from pg_catalog.pg_depend where classid = class and objid = id and deptype = 'e')`;
  return new Set(rows.map(({ name }) => name));
}
