// What the catalog says about the relations and functions that a statement names.

import type { ISql } from 'postgres';
import { FIRST_USER_OID } from '../db/catalog/relations.ts';
import { prepared, selectRows } from '../db/send.ts';
import type { Schemas } from '../db/settings.ts';
import type { QualifiedName } from '../sql/parse.ts';
import type { Relation } from './change-log.ts';
import { CLUSTER_SQL, RECOVERED_AT_SQL } from './stamp.ts';
import {
  changeLogSql,
  ENUM_LABELS_SQL,
  FUNCTION_DEFINITION_SQL,
  HAND_WRITE_TRIGGER,
  partitionsSql,
  partsSql,
  relationDefinitionSql,
  relationStorageSql,
  TRIGGER_EVENTS,
  triggerNamesSql,
  untrackableSql,
} from './structure.ts';

export interface RelationFacts extends Relation {
  readonly oid: number;
  /** `pg_class.relkind`. */
  readonly kind: string;
  /** The queries of a view, or of the row policies that bind this role. */
  readonly queries: readonly string[];
  /** Why statement triggers would miss writes to it, if they would. */
  readonly untrackable: string | null;
  /** Whether it, or one of its partitions or heirs, is a foreign table. */
  readonly hasForeignPart: boolean;
  /** Whether a column's type is not one of Postgres's own, and so may be or hold an enum. */
  readonly hasUserTypes: boolean;
  /** Whether it and all its partitions have working triggers that log under its name. */
  readonly hasTriggers: boolean;
  readonly logsHandWrites: boolean;
  readonly canAddTriggers: boolean;
  readonly canLock: boolean;
  readonly definition: string;
  readonly storage: string;
  /** The structure of its partitions, if it is partitioned. */
  readonly partitions: string | null;
}

/** Names are matched in the catalog, since a cast to regclass fails for a schema that only a view's owner may use. */
export async function relationFacts(
  sql: ISql,
  schemas: Schemas,
  { schema, name }: QualifiedName,
): Promise<RelationFacts | undefined> {
  const key = `format('"%s"."%s"', replace(n.nspname, '"', '""'), replace(c.relname, '"', '""'))`;
  const working = `pg_trigger t where t.tgenabled = 'A'`;
  const text = `
    select c.oid, n.nspname as schema, c.relname as name, c.relkind as kind, ${untrackableSql('parts')} as untrackable,
      case when c.relkind = 'v' then array[pg_get_viewdef(c.oid)] else array(
        select 'select ' || pg_get_expr(p.polqual, c.oid) from pg_policy p
        where p.polrelid = c.oid and p.polqual is not null and row_security_active(c.oid)) end as queries,
      exists (select from pg_foreign_table f where f.ftrelid = any(parts)) as "hasForeignPart",
      exists (select from pg_attribute a where a.attrelid = c.oid and a.atttypid >= ${FIRST_USER_OID}) as "hasUserTypes",
      (select count(*) from ${working} and t.tgrelid = any(parts) and t.tgname in (${triggerNamesSql(schemas.state)})
        and t.tgargs = convert_to(${key}, getdatabaseencoding()) || decode('00', 'hex')
      ) = ${TRIGGER_EVENTS.length} * cardinality(parts) as "hasTriggers",
      exists (select from ${working} and t.tgrelid = c.oid and t.tgname = '${HAND_WRITE_TRIGGER}') as "logsHandWrites",
      (select bool_and(pg_has_role(p.relowner, 'usage') and has_schema_privilege(p.relnamespace, 'usage'))
       from pg_class p where p.oid = any(parts)) as "canAddTriggers",
      c.relkind in ('r', 'p') and has_schema_privilege(n.oid, 'usage') and has_table_privilege(c.oid, 'select') as "canLock",
      ${relationDefinitionSql(schemas)} as definition, ${relationStorageSql(schemas)} as storage,
      case when c.relkind = 'p' then ${partitionsSql(schemas)} end as partitions
    from pg_class c join pg_namespace n on n.oid = c.relnamespace, lateral (select ${partsSql('c.oid')} as parts offset 0) tree
    where c.relname = $2 and coalesce(n.nspname = $1, pg_table_is_visible(c.oid))`;
  return (await selectRows<RelationFacts>(sql, prepared(text, [schema ?? null, name])))[0];
}

export interface FunctionFacts {
  readonly oid: number;
  readonly builtIn: boolean;
  readonly volatility: 'i' | 's' | 'v';
  readonly definition: string;
  /** The users' own functions that its body calls or, for an aggregate, that do its work. */
  readonly calls: readonly QualifiedName[];
  /** The relations that its body may read. */
  readonly reads: readonly QualifiedName[];
  readonly readsClock: boolean;
  /** Whether its body runs SQL that it puts together as text, which may read anything. */
  readonly runsText: boolean;
}

/** Patterns for a function's body. Matching words works in any language, and finds more than it reads sooner than less. */
const IN_BODY = {
  comment: String.raw`--[^\n]*|/\*([^*]|\*(?!/))*\*/`,
  word: String.raw`"([^"]+)"|([\w$]+)`,
  call: String.raw`(?:"([^"]+)"|([\w$]+))\s*\(`,
  /** All of a query from its first FROM on. */
  from: String.raw`\m(?:select|perform)\M(?:(?!\mfrom\M)[^;])*\mfrom\M([^;]*)`,
  clock: String.raw`\m((now|timeofday|\w+(?<!to|make)_timestamp)\s*\(|(current_(date|time|timestamp)|localtime(stamp)?)\M)`,
  execute: String.raw`\m(execute\s|query_to_xml\w*\s*\()`,
};

const wordsSql = (text: string, pattern: string): string =>
  `array(select coalesce(word[1], lower(word[2]))::name from regexp_matches(${text}, ${pattern}, 'g') word)`;

/** An extension's functions change only with the extension, so their bodies are not followed. */
const FUNCTION_FACTS = `
  select p.oid, n.nspname = 'pg_catalog' as "builtIn", coalesce(step.provolatile, p.provolatile) as volatility,
    ${FUNCTION_DEFINITION_SQL} as definition, coalesce(body ~* $7, false) as "readsClock",
    coalesce(body ~* $8, false) as "runsText",
    (select coalesce(json_agg(json_build_object('schema', s.nspname, 'name', f.proname)), '[]')
     from pg_proc f join pg_namespace s on s.oid = f.pronamespace
     where f.oid >= ${FIRST_USER_OID} and f.oid <> p.oid and (f.proname = any(${wordsSql('body', '$5')})
       or f.oid in (a.aggtransfn, a.aggfinalfn, a.aggcombinefn, a.aggmtransfn, a.aggminvtransfn, a.aggmfinalfn))) as calls,
    (select coalesce(json_agg(json_build_object('schema', s.nspname, 'name', c.relname)), '[]')
     from regexp_matches(body, $6, 'gi') query, pg_class c join pg_namespace s on s.oid = c.relnamespace
     where c.relname = any(${wordsSql('query[1]', '$4')}) and c.relkind in ('r', 'p', 'v', 'm', 'f') and c.oid >= ${FIRST_USER_OID}
       and (pg_table_is_visible(c.oid) or s.nspname = any(${wordsSql(`concat(query[1], ' ', p.proconfig)`, '$4')})
         or strpos(p.proconfig::text, s.nspname) > 0)) as reads
  from pg_proc p join pg_namespace n on n.oid = p.pronamespace
    left join pg_aggregate a on a.aggfnoid = p.oid left join pg_proc step on step.oid = a.aggtransfn
    left join lateral (
      select regexp_replace(coalesce(pg_get_function_sqlbody(p.oid), p.prosrc), $3, ' ', 'g') as body
      where p.oid >= ${FIRST_USER_OID} and not exists (
        select from pg_depend d where d.classid = 'pg_proc'::regclass and d.objid = p.oid and d.deptype = 'e')
    ) source on true
  where p.proname = $2 and coalesce(n.nspname = $1, n.nspname = any(current_schemas(true)))`;

/** Every overload of a name. An aggregate is always marked immutable, so its step function's volatility is used. */
export async function functionFacts(sql: ISql, { schema, name }: QualifiedName): Promise<FunctionFacts[]> {
  const { comment, word, call, from, clock, execute } = IN_BODY;
  const values = [schema ?? null, name, comment, word, call, from, clock, execute];
  return selectRows<FunctionFacts>(sql, prepared(FUNCTION_FACTS, values));
}

export interface ClusterFacts {
  readonly id: string;
  readonly standby: boolean;
  readonly citus: boolean;
  readonly startedAt: string;
  readonly enumLabels: string;
  readonly changeLog: string;
  /** The names of the users' own enums and domains. */
  readonly userTypes: readonly string[];
  /** The users' own operators, each with the function behind it. */
  readonly operators: readonly (QualifiedName & { readonly symbol: string })[];
  /** The functions behind the users' own casts, each with the type that it gives. An implicit one has no type. */
  readonly casts: readonly (QualifiedName & { readonly type: string | null })[];
}

/** SQL for when the server started. A crash, a failover or a restore changes it, and may give transaction ids out again. */
export const STARTED_AT_SQL = `concat(extract(epoch from pg_postmaster_start_time()), '/', ${RECOVERED_AT_SQL})`;

export async function clusterFacts(sql: ISql, schemas: Schemas): Promise<ClusterFacts> {
  const [facts] = await selectRows<ClusterFacts>(
    sql,
    `select ${CLUSTER_SQL}::text as id, pg_is_in_recovery() as standby, ${STARTED_AT_SQL} as "startedAt",
       exists (select from pg_extension where extname = 'citus') as citus,
       ${ENUM_LABELS_SQL} as "enumLabels", ${changeLogSql(schemas)} as "changeLog",
       array(select typname::text from pg_type where oid >= ${FIRST_USER_OID} and typtype in ('e', 'd')) as "userTypes",
       (select coalesce(json_agg(json_build_object('symbol', o.oprname, 'schema', n.nspname, 'name', p.proname)), '[]')
        from pg_operator o join pg_proc p on p.oid = o.oprcode join pg_namespace n on n.oid = p.pronamespace
        where o.oid >= ${FIRST_USER_OID} and not exists (
          select from pg_depend d where d.classid = 'pg_operator'::regclass and d.objid = o.oid and d.deptype = 'e')) as operators,
       (select coalesce(json_agg(json_build_object('schema', n.nspname, 'name', p.proname,
          'type', case when k.castcontext <> 'i' then t.typname end)), '[]')
        from pg_cast k join pg_type t on t.oid = k.casttarget join pg_proc p on p.oid = k.castfunc
          join pg_namespace n on n.oid = p.pronamespace
        where p.oid >= ${FIRST_USER_OID} and not exists (
          select from pg_depend d where d.classid = 'pg_proc'::regclass and d.objid = p.oid and d.deptype in ('e', 'i'))) as casts`,
  );
  return facts as ClusterFacts;
}
