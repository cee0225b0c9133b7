// Follows the catalog at a cost that suits frequent asking. Nothing is read if no transaction has ended since the last
// time. Otherwise each relation gives a short version, and only those with a new one are read in full.
import { createHash } from 'node:crypto';
import type { Sql } from 'postgres';
import { certain } from '../../query/collections.ts';
import { valueText } from '../../sql/print.ts';
import { firstValue, prepared } from '../send.ts';
import { type CatalogRelation, FIRST_USER_OID, type RelationFilter, readRelations, relationRows } from './relations.ts';

export interface CatalogReading {
  /** One that has not changed is the same object as in the reading before. */
  readonly relations: readonly CatalogRelation[];
  /**
   * Changes with the views and parent tables behind the relations, by which a table can show another's protected rows,
   * with the functions that have one of the wanted names, and with the labels of enums.
   */
  readonly surroundings: string;
  /** A digest of that, of the relations' columns, keys and indexes, and roughly of their sizes. */
  readonly fingerprint: string;
}

interface KnownRelation {
  readonly relation: CatalogRelation;
  readonly digest: string;
}

interface LastReading {
  readonly moment: string | undefined;
  readonly wanted: RelationFilter;
  /** By version, which begins with the oid. */
  readonly known: ReadonlyMap<string, KnownRelation>;
  /** What every version rests on. */
  readonly era: string;
  readonly reading: CatalogReading;
}

/** Another cluster may have given other rows the same transaction ids, so the server's start is part of each comparison. */
const STARTED = 'extract(epoch from pg_postmaster_start_time())';
const MOMENT = prepared(`select concat(${STARTED}, ' ', pg_current_snapshot())`);

const lastReadings = new WeakMap<Sql, LastReading>();

export async function readLatest(sql: Sql, wanted: RelationFilter): Promise<CatalogReading> {
  const last = lastReadings.get(sql);
  const moment = await firstValue(sql, MOMENT);
  if (last && last.moment === moment && isSameFilter(last.wanted, wanted)) return last.reading;

  const { era, versions, surroundings } = await readVersions(sql, wanted);
  const earlier = last?.era === era ? last.known : new Map<string, KnownRelation>();
  const changed = versions.filter((version) => !earlier.has(version)).map((version) => Number.parseInt(version, 10));
  const read = new Map((changed.length > 0 ? await readRelations(sql, changed) : []).map((each) => [each.oid, each]));
  const known = new Map<string, KnownRelation>();
  for (const version of versions) {
    const relation = read.get(Number.parseInt(version, 10));
    // One that has been dropped meanwhile is in neither.
    const entry = relation ? { relation, digest: digestOf(relation) } : earlier.get(version);
    if (entry) known.set(version, entry);
  }
  const entries = [...known.values()];
  const reading = {
    relations: entries.map(({ relation }) => relation),
    surroundings,
    fingerprint: hash(entries.map(({ digest }) => digest).join('') + surroundings),
  };
  lastReadings.set(sql, { moment, wanted, known, era, reading });
  return reading;
}

function isSameFilter(one: RelationFilter, other: RelationFilter): boolean {
  const isSame = (these: readonly string[], those: readonly string[]): boolean =>
    these.length === those.length && these.every((name, index) => name === those[index]);
  return isSame(one.names, other.names) && isSame(one.schemas, other.schemas);
}

function digestOf(relation: CatalogRelation): string {
  const { estimatedRows, statistics, ...definition } = relation;
  return hash(JSON.stringify([definition, roughShape(relation)]));
}

/** Below this, any plan is quick. */
export const SMALL_TABLE_ROWS = 1000;

/** Changes when plans should be chosen anew: a table has grown or shrunk about fourfold, or its indexes have changed. */
export function roughShape({
  estimatedRows = 0,
  statistics,
}: Pick<Partial<CatalogRelation>, 'estimatedRows' | 'statistics'>): string {
  if (estimatedRows <= SMALL_TABLE_ROWS) return '';
  return JSON.stringify([Math.ceil(Math.log2(estimatedRows / SMALL_TABLE_ROWS) / 2), statistics?.indexes]);
}

function hash(text: string): string {
  return createHash('sha256').update(text).digest('base64');
}

/** Any change to a row of the catalog gives it a new `xmin`. */
const xminsOf = (rows: string): string => `(select sum(x.xmin::text::bigint) from pg_catalog.${rows})`;

/** Of `c`, from `relationRows`. It changes with anything that `readRelations` tells of the relation. */
const VERSION = `concat(c.oid, ' ', version, nspname, visible, readable, reltuples,
  ' ', ${xminsOf('pg_attribute x where attrelid = c.oid and attnum > 0')},
  ' ', case when relhasindex then
    (select sum(xmin::text::bigint + indisvalid::int) from pg_catalog.pg_index where indrelid = c.oid) end,
  ' ', case when relhassubclass then exists (select from pg_catalog.pg_inherits where inhparent = c.oid) end,
  ' ', case when relhastriggers then concat(exists (select from pg_catalog.pg_subscription_rel where srrelid = c.oid), (
    select sum(t.xmin::text::bigint + coalesce(k.xmin::text::bigint, 0))
    from pg_catalog.pg_trigger t left join pg_catalog.pg_constraint k on k.oid = tgconstraint where tgrelid = c.oid)) end)`;

interface Versions {
  readonly era: string;
  readonly versions: readonly string[];
  readonly surroundings: string;
}

async function readVersions(sql: Sql, wanted: RelationFilter): Promise<Versions> {
  const [row] = await sql<Versions[]>`
    with recursive wanted as materialized (${relationRows(sql, wanted)}),
    links (relation, source, version) as (
      select 0::oid, oid, '' from wanted where relhasrules or oid in (select inhrelid from pg_catalog.pg_inherits)
      union
      select links.source, behind.* from links, lateral (
        select d.refobjid, r.xmin::text from pg_catalog.pg_rewrite r join pg_catalog.pg_depend d
          on d.classid = 'pg_rewrite'::regclass and d.objid = r.oid and d.refclassid = 'pg_class'::regclass
        where r.ev_class = links.source
        union all select inhparent, '' from pg_catalog.pg_inherits where inhrelid = links.source
      ) as behind
    )
    select concat(${sql.unsafe(STARTED)}, ' ',
        ${sql.unsafe(xminsOf(`pg_collation x where oid >= ${FIRST_USER_OID}`))}) as era,
      (select coalesce(json_agg(${sql.unsafe(VERSION)} order by oid), '[]') from wanted c) as versions,
      concat(
        (select json_agg(links order by relation, source) from links),
        (select json_agg(array[oid::text, xmin::text] order by oid) from pg_catalog.pg_proc
          where oid >= ${FIRST_USER_OID} and proname in (select unnest(${valueText(wanted.names)}::text::name[]))),
        (select json_agg(array[enumtypid::regtype::text, enumlabel::text] order by oid) from pg_catalog.pg_enum)
      ) as surroundings`;
  return certain(row, 'the versions');
}
