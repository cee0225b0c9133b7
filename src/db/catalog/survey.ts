import type { Sql } from 'postgres';
import { didYouMean } from '../../model/suggest.ts';
import type { DataType } from '../../query/data-type.ts';
import { describeTypes } from './data-types.ts';
import { readRelations } from './relations.ts';

export interface SurveyedColumn {
  readonly name: string;
  readonly type: DataType;
  readonly notNull: boolean;
  readonly isEnum: boolean;
  readonly comment?: string;
}

export interface ForeignKey {
  readonly columns: readonly string[];
  /** The `from` of the table that it refers to. */
  readonly parent: string;
  readonly parentColumns: readonly string[];
  /** Given if the database does not declare it: the share of the child's values that the parent has. */
  readonly matchedShare?: number;
}

export interface SurveyedTable {
  readonly name: string;
  readonly schema: string;
  /** Its schema and name, quoted where they must be. */
  readonly from: string;
  readonly comment?: string;
  /** Those that this role may read. */
  readonly columns: readonly SurveyedColumn[];
  readonly primaryKey: readonly string[];
  /** The database does not declare `primaryKey`. */
  readonly isKeyGuessed?: boolean;
  readonly unique: readonly (readonly string[])[];
  readonly foreignKeys: readonly ForeignKey[];
}

interface Details {
  readonly schema: string;
  readonly name: string;
  readonly from: string;
  readonly comment: string | null;
  readonly columns: readonly { name: string; isEnum: boolean; comment: string | null }[] | null;
  readonly foreignKeys: readonly ForeignKey[] | null;
}

/** The tables and views of some schemas, without partitions and what extensions own. Baseview's `own` are never suggested. */
export async function survey(
  sql: Sql,
  schemas: readonly string[],
  own: readonly string[] = [],
): Promise<SurveyedTable[]> {
  const [relations, details] = await Promise.all([
    readRelations(sql, { names: [], schemas }),
    readDetails(sql, schemas),
  ]);
  const types = await describeTypes(
    sql,
    relations.flatMap(({ columns }) => columns.map(({ oid }) => oid)),
  );
  const byName = new Map(relations.map((relation) => [`${relation.schema}\0${relation.name}`, relation]));
  const tables = details.flatMap(({ schema, name, from, ...detail }): SurveyedTable[] => {
    const relation = byName.get(`${schema}\0${name}`);
    if (!relation?.readable) return [];
    const columns = (detail.columns ?? []).flatMap(({ name, isEnum, comment }) => {
      const { oid = 0, notNull = false } = relation.columns.find((column) => column.name === name) ?? {};
      const type = types.get(oid);
      return type ? { name, type, notNull, isEnum, comment: comment ?? undefined } : [];
    });
    const { primaryKey, unique } = relation;
    return [
      {
        schema,
        name,
        from,
        comment: detail.comment ?? undefined,
        columns,
        primaryKey,
        unique,
        foreignKeys: detail.foreignKeys ?? [],
      },
    ];
  });
  const empty = schemas.find((schema) => !tables.some((table) => table.schema === schema));
  if (empty !== undefined) throw await noTables(sql, empty, own);
  return tables;
}

async function readDetails(sql: Sql, schemas: readonly string[]): Promise<Details[]> {
  const columnNames = (relation: 'conrelid' | 'confrelid', numbers: 'conkey' | 'confkey') => sql`
    array(select attname from unnest(${sql(numbers)}) with ordinality as k (attnum, place)
      join pg_attribute using (attnum) where attrelid = ${sql(relation)} order by place)`;
  // Before Postgres had partitions, they were made by inheritance: such a table adds no columns to its parent's.
  const rows = await sql`
    with recursive partitions as (
      select inhparent as whole, inhrelid as part from pg_inherits
      where not exists (select from pg_attribute where attrelid = inhrelid and attnum > 0 and attinhcount = 0 and not attisdropped)
    ), parts as (
      select * from partitions union select p.whole, below.part from parts p join partitions below on below.whole = p.part
    )
    select json_build_object(
      'schema', n.nspname, 'name', c.relname, 'from', format('%I.%I', n.nspname, c.relname),
      'comment', obj_description(c.oid, 'pg_class'),
      'columns', (
        select json_agg(json_build_object('name', attname, 'isEnum', typcategory = 'E', 'comment', col_description(c.oid, attnum)) order by attnum)
        from pg_attribute join pg_type t on t.oid = atttypid
        where attrelid = c.oid and attnum > 0 and not attisdropped and has_column_privilege(c.oid, attnum, 'select')),
      'foreignKeys', (
        select json_agg(json_build_object('columns', own, 'parentColumns', theirs, 'parent', parent) order by place, label)
        from (
          select ${columnNames('conrelid', 'conkey')} as own, ${columnNames('confrelid', 'confkey')} as theirs,
            format('%s.%I', p.relnamespace::regnamespace, p.relname) as parent, min(conkey) as place, min(conname::text) as label
          from pg_constraint join pg_class p on p.oid = confrelid
          where conrelid = any (c.oid || array(select part from parts where whole = c.oid)) and contype = 'f' and conparentid = 0
          group by 1, 2, 3
        ) declared))::text as details
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where n.nspname = any (${schemas}::text[]) and c.relkind in ('r', 'p', 'v', 'm', 'f') and c.relispopulated
      and c.oid not in (select part from partitions)
      and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')
    order by c.relname, n.nspname`;
  return rows.map((row) => JSON.parse(row.details));
}

async function noTables(sql: Sql, schema: string, own: readonly string[]): Promise<Error> {
  const rows = await sql`
    select distinct table_schema::text as name from information_schema.tables
    where table_schema !~ '^(pg_|information_schema$)' and table_schema <> all (${own}::text[]) order by 1`;
  const others = rows.map((row) => String(row.name));
  const listed =
    others.length > 0 ? `Name one of these with --schema: ${others.join(', ')}.` : 'Nor has any other schema.';
  return new Error(`Schema "${schema}" has no tables that this role may read. ${didYouMean(schema, others) ?? listed}`);
}
