// A materialized table holds its rows as of its last refresh. If they depend on the clock, as with
// `select … from grants where expires_at > now()`, a rule that read the table would go on granting access after the
// grant had expired.

import { FIRST_USER_OID } from '../../db/catalog/relations.ts';
import type { Database } from '../../db/database.ts';
import { ownGrainsOf } from '../../model/grain-checks.ts';
import { readsOfQuery } from '../../model/inputs.ts';
import type { Model } from '../../model/model.ts';
import { type ModelTable, ownerOf } from '../../model/table-kind.ts';
import { remember } from '../../query/collections.ts';
import { isRelativePeriod } from '../../query/time-range.ts';
import { type QualifiedName, SqlSyntaxError } from '../../sql/parse.ts';
import { type Named, namedBy } from '../../sql/statement.ts';
import { spellings } from '../tables/read-tables.ts';

/** Gives a function that finds the materialized, clock-dependent table that a name is, or reads through views. */
export function frozenClockFinder(model: Model, database: Database): (name: string) => Promise<string | undefined> {
  const known = new Map<string, Promise<boolean>>();
  const inputsOf = ({ inputs }: ModelTable) => inputs.flatMap((input) => model.tables.get(input) ?? []);

  function dependsOnClock(table: ModelTable): Promise<boolean> {
    return remember(known, table.name, async () => {
      if (table.kind === 'ingested') return false;
      const found = await Promise.all([
        readsClockItself(model, database, table),
        ...inputsOf(table).map(dependsOnClock),
      ]);
      return found.includes(true);
    });
  }

  return async (name) => {
    const reached = new Set([ownerOf(model.tables, model.aliases.get(name)?.of ?? name)]);
    for (const table of reached) {
      if (table?.kind !== 'derived') continue;
      if (!table.isStored) for (const input of inputsOf(table)) reached.add(input);
      else if (await dependsOnClock(table)) return table.name;
    }
    return undefined;
  };
}

async function readsClockItself(model: Model, database: Database, table: ModelTable): Promise<boolean> {
  if (table.origin === 'from') return isClockBehind(database, spellings(table.from), []);
  const { expressions, words } = readsOfQuery(model, table.config.query);
  const named =
    table.origin === 'sql' ? [namedBy(table.sql)] : expressions.flatMap(({ text }) => namedByExpression(text));
  if (words.some((word) => isRelativePeriod(word, ownGrainsOf(model))) || named.some(({ readsClock }) => readsClock))
    return true;
  const relations = named
    .flatMap((each) => each.relations)
    .filter(({ schema, name }) => schema || !model.tables.has(name));
  return isClockBehind(
    database,
    relations,
    named.flatMap(({ functions }) => functions),
  );
}

function namedByExpression(text: string): Named[] {
  try {
    return [namedBy(`select ${text}`)];
  } catch (error) {
    if (error instanceof SqlSyntaxError) return [];
    throw error;
  }
}

/** A function's body can be in any language, so the definitions in the catalog are searched as text. */
const READS_CLOCK = String.raw`\m(now|timeofday|(clock|statement|transaction)_timestamp)\s*\(|\m(current_(date|time|timestamp)|localtime|localtimestamp)\M|\mage\s*\([^,]*\)|'(now|today|tomorrow|yesterday)'`;

/**
 * Whether these functions or views use the clock, or any that they use in turn. Postgres does not record what a function's
 * body uses, so that is taken to be every function and view whose name is a word in it.
 */
async function isClockBehind(
  { sql }: Database,
  relations: readonly QualifiedName[],
  functions: readonly QualifiedName[],
): Promise<boolean> {
  const found = await sql`
    with recursive read (class, id) as (
      select c.tableoid, c.oid from json_to_recordset(${JSON.stringify(relations)}::text::json) as named (schema text, name text)
      join pg_catalog.pg_class c on c.relname = named.name and c.relkind = 'v'
      join pg_catalog.pg_namespace n on n.oid = c.relnamespace
      where coalesce(n.nspname = named.schema, pg_table_is_visible(c.oid))
      union
      select tableoid, oid from pg_catalog.pg_proc where proname = any (${functions.map(({ name }) => name)}::text[]::name[])
      union
      select behind.* from read, lateral (
        select d.refclassid, d.refobjid from pg_catalog.pg_class c
        join pg_catalog.pg_rewrite r on r.ev_class = c.oid
        join pg_catalog.pg_depend d on d.classid = r.tableoid and d.objid = r.oid
        where c.tableoid = read.class and c.oid = read.id and c.relkind = 'v'
        union all
        select named.tableoid, named.oid from pg_catalog.pg_proc p,
          regexp_split_to_table(lower(pg_get_functiondef(p.oid)), '[^[:alnum:]_]+') as word, (
            select tableoid, oid, proname as name from pg_catalog.pg_proc
            union all select tableoid, oid, relname from pg_catalog.pg_class where relkind = 'v'
          ) as named
        where p.tableoid = read.class and p.oid = read.id and p.prokind = 'f' and lower(named.name) = word
          and ${FIRST_USER_OID} <= least(p.oid::bigint, named.oid::bigint)
      ) as behind
    )
    select from read
    left join pg_catalog.pg_class c on c.tableoid = class and c.oid = id and c.relkind = 'v'
    left join pg_catalog.pg_proc p on p.tableoid = class and p.oid = id and p.prokind = 'f'
      and p.pronamespace <> 'pg_catalog'::regnamespace
    where coalesce(pg_get_viewdef(c.oid), pg_get_functiondef(p.oid)) ~* ${READS_CLOCK}`;
  return found.length > 0;
}
