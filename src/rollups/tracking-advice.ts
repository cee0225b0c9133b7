// When `settings.track_changes` would help, for `check`, `advise` and `init` to say so.
import type { Generation } from '../bind/generation.ts';
import type { Database } from '../db/database.ts';
import { canKeepState } from '../db/migrate.ts';
import { firstValue, prepared } from '../db/send.ts';
import { clusterFacts, type RelationFacts, relationFacts } from '../freshness/catalog.ts';
import { type Relation, relationKey } from '../freshness/change-log.ts';
import { createReadsFinder, detectedBy } from '../freshness/reads.ts';
import { partsSql } from '../freshness/structure.ts';
import { printInline } from '../sql/print.ts';
import { trackedFromTables, whyUntrackable } from './tracking.ts';

export const TRACK_ALL = '"settings: { track_changes: true }"';

/** A smaller table is read so quickly that triggers on it are not worth suggesting. */
const LARGE_ROWS = 100_000;
const MOST_NAMED = 5;

/** The keys of the relations that the setting would add to those being tracked. */
export async function trackableKeys(generation: Generation, database: Database): Promise<Set<string>> {
  const already = trackedFromTables(generation);
  const added = [...trackedFromTables(generation, { track_changes: true })].filter(([key]) => !already.has(key));
  const relations = added.map(([, { relation }]) => relation);
  return new Set((await trackable(relations, database)).map(relationKey));
}

/** A sentence that names the views which the setting would help, among the large ones and those that are `queried`. */
export async function adviseTracking(
  generation: Generation,
  database: Database,
  queried: ReadonlySet<string> = new Set(),
): Promise<string | undefined> {
  const keys = await trackableKeys(generation, database);
  if (keys.size === 0) return undefined;
  const finder = createReadsFinder(database, database.sql, generation);
  const helped: string[] = [];
  for (const { name, bases, unavailable } of generation.views.values()) {
    if (unavailable) continue;
    const tables = bases.flatMap((base) => generation.tables.get(base) ?? []);
    const reads = await finder.find(tables.map(({ source }) => `select from ${printInline(source)} as base`));
    const untracked = detectedBy(reads, 'snapshot');
    if (reads.volatile || untracked.length === 0 || !untracked.every((each) => keys.has(relationKey(each)))) continue;
    if (queried.has(name) || (await large(untracked, database)).length > 0) helped.push(name);
  }
  return advice(helped);
}

/** The same for tables that have no model yet. */
export async function adviseTrackingOfTables(
  tables: readonly Relation[],
  database: Database,
): Promise<string | undefined> {
  return advice((await large(await trackable(tables, database), database)).map(({ name }) => name));
}

function advice(names: readonly string[]): string | undefined {
  if (names.length === 0) return undefined;
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '';
  const gain =
    'It adds triggers to the tables, so that column copies, cached answers and rollups can follow their changes.';
  return `To speed up queries of ${names.slice(0, MOST_NAMED).join(', ')}${more}, add ${TRACK_ALL} to the model. ${gain}`;
}

async function trackable(relations: readonly Relation[], database: Database): Promise<RelationFacts[]> {
  const { sql, schemas } = database;
  if (relations.length === 0 || !(await canKeepState(sql, schemas))) return [];
  const cluster = await clusterFacts(sql, schemas);
  const found = await Promise.all(
    relations.map(async (relation) => {
      const facts = await relationFacts(sql, schemas, relation);
      return facts && !(await whyUntrackable(facts, cluster, database)) ? [facts] : [];
    }),
  );
  return found.flat();
}

/** It goes by Postgres's estimates. The count of live rows stands in for a table that has not been analyzed yet. */
async function large(tables: readonly RelationFacts[], { sql }: Database): Promise<RelationFacts[]> {
  const text = `select sum(greatest(reltuples, pg_stat_get_live_tuples(oid))) from pg_class
    where relkind = 'r' and oid = any(${partsSql('$1::oid')})`;
  const rows = await Promise.all(tables.map(({ oid }) => firstValue(sql, prepared(text, [String(oid)]))));
  return tables.filter((_, index) => Number(rows[index]) >= LARGE_ROWS);
}
