import type { Generation, Table } from '../bind/generation.ts';
import { placementOf } from '../db/citus.ts';
import type { Database } from '../db/database.ts';
import { type ClusterFacts, clusterFacts, type RelationFacts, relationFacts } from '../freshness/catalog.ts';
import { type Relation, relationKey } from '../freshness/change-log.ts';
import { installedTracking, syncTriggers, type Tracking } from '../freshness/triggers.ts';
import type { Settings } from '../model/schema/settings.ts';
import { type ModelTable, tablesOf } from '../model/table-kind.ts';
import { slicingColumns } from '../pipeline/derive/slicing-columns.ts';
import { rollupsOf } from '../plan/rollup/definition.ts';
import { tracesOf } from '../plan/rollup/tracing.ts';
import { storedColumn } from '../plan/rows/joins.ts';
import { groupBy, remember } from '../query/collections.ts';
import type { DataType } from '../query/data-type.ts';

export interface WantedTracking extends Tracking {
  /** The table of the model that asks for it with its own `track_changes`. Only such a table's refusal is an error. */
  readonly table: string | undefined;
  /** Why it cannot have triggers, if it cannot. */
  readonly refusal: string | undefined;
}

/** A table's own `track_changes` or `max_staleness` overrides `settings.track_changes`. */
export function wantsTracking({ origin, config }: ModelTable, settings: Pick<Settings, 'track_changes'>): boolean {
  return origin === 'from' && (config.track_changes ?? (settings.track_changes && !config.max_staleness));
}

/** The `from` tables that are to be tracked under these settings, by their relation's key. */
export function trackedFromTables(
  { model, tables }: Generation,
  settings: Pick<Settings, 'track_changes'> = model.settings,
): Map<string, { relation: Relation; table: string | undefined }> {
  const entries = tablesOf(model.tables, 'from').flatMap((table) => {
    const relation = tables.get(table.name)?.relation;
    return relation ? [{ ...table, relation }] : [];
  });
  const tracked: ReturnType<typeof trackedFromTables> = new Map();
  for (const alike of groupBy(entries, ({ relation }) => relationKey(relation))) {
    const [{ relation }] = alike;
    const explicit = alike.find(({ config }) => config.track_changes);
    const isDeclined = alike.some(({ config }) => config.track_changes === false);
    if (explicit || (!isDeclined && alike.some((table) => wantsTracking(table, settings))))
      tracked.set(relationKey(relation), { relation, table: explicit?.name });
  }
  return tracked;
}

/** The text of these types depends on the settings of the writer's session, so a logged value might not find its row. */
function isLoggedExactly({ kind, sql }: DataType): boolean {
  return kind !== 'float' && kind !== 'interval' && kind !== 'array' && !/^money$|range"?$/.test(sql);
}

/**
 * By relation key, the columns by which column copies find changed rows: each table's key, and what joins to it match.
 * Its own join columns count too if it has no key, or if a query may step down to it from that parent.
 */
function identifyingColumns(generation: Generation): Map<string, Set<string>> {
  const { tables } = generation;
  const found = new Map<string, Set<string>>();
  const add = (table: Table | undefined, columns: readonly string[]): void => {
    if (!table?.relation) return;
    const known = remember(found, relationKey(table.relation), () => new Set());
    for (const column of columns) {
      const type = table.columns.get(column);
      if (type && isLoggedExactly(type)) known.add(column);
    }
  };
  for (const { input, columns } of slicingColumns(generation)) add(input, columns);
  const children = new Set([...tables.values()].flatMap(({ hasMany }) => hasMany));
  for (const table of tables.values()) {
    add(table, [...table.key, ...(table.provenKey ?? [])]);
    for (const { parent, by, to } of table.joins.values()) {
      add(tables.get(parent), to);
      if (table.key.length === 0 || children.has(table.name))
        add(
          table,
          by.flatMap((expression) => storedColumn(expression, table) ?? []),
        );
    }
  }
  return found;
}

/**
 * Has the changed rows logged of those of these relations that Baseview fills. They get triggers only once something
 * needs them, so that small tables pay nothing. The keeper looks after the triggers from then on.
 */
export async function logChangedRows(
  generation: Generation,
  database: Database,
  relations: readonly Relation[],
): Promise<void> {
  const filled = relations.filter(({ schema }) => schema === database.schemas.data);
  if (filled.length === 0 || database.citus || !database.writable) return;
  const keys = new Set(filled.map(relationKey));
  const wanted = (await wantedTracking(generation, database, filled)).filter(
    ({ relation, refusal }) => keys.has(relationKey(relation)) && !refusal,
  );
  const [failure] = await syncTriggers(database, wanted, { repairOnly: true });
  if (failure) throw failure.error;
}

/** The tracked `from` tables, and those that Baseview fills where a rollup or a column copy can use the changed rows. */
export async function wantedTracking(
  generation: Generation,
  database: Database,
  toBeCopied: readonly Relation[] = [],
): Promise<WantedTracking[]> {
  const wanted = new Map(
    [...trackedFromTables(generation)].map(([key, each]) => [key, { ...each, columns: new Set<string>() }]),
  );
  const addIfFilled = ({ schema, name }: Relation): void => {
    const relation = { schema, name };
    if (schema === database.schemas.data)
      remember(wanted, relationKey(relation), () => ({ relation, table: undefined, columns: new Set<string>() }));
  };
  for (const { relation, columns } of rollupsOf(generation).flatMap(({ parts }) => parts.flatMap(tracesOf))) {
    addIfFilled(relation);
    for (const column of columns.keys()) wanted.get(relationKey(relation))?.columns.add(column);
  }
  const identifying = identifyingColumns(generation);
  const sliced = slicingColumns(generation).flatMap(({ input, isAskedFor }) => (isAskedFor && input.relation) || []);
  for (const relation of [...toBeCopied, ...sliced, ...(await installedTracking(database))])
    if (identifying.get(relationKey(relation))?.size) addIfFilled(relation);
  for (const [key, { columns }] of wanted) for (const column of identifying.get(key) ?? []) columns.add(column);
  if (wanted.size === 0) return [];
  const cluster = await clusterFacts(database.sql, database.schemas);
  return Promise.all(
    [...wanted.values()].map(async ({ relation, table, columns }) => {
      const facts = await relationFacts(database.sql, database.schemas, relation);
      const refusal = facts ? await whyUntrackable(facts, cluster, database) : 'it does not exist';
      return { relation, table, columns: [...columns].sort(), refusal };
    }),
  );
}

export async function whyUntrackable(
  facts: RelationFacts,
  cluster: ClusterFacts,
  { sql }: Database,
): Promise<string | undefined> {
  const kind =
    cluster.citus && (await placementOf(sql, relationKey(facts))) ? 'a distributed table' : facts.untrackable;
  if (kind) return `it is ${kind}, where triggers would miss writes`;
  if (facts.queries.length > 0) return "row-level security limits what Baseview's role sees of it";
  return facts.hasTriggers || facts.canAddTriggers
    ? undefined
    : `Baseview's role does not own it${facts.kind === 'p' ? ' and all its partitions' : ''}, so cannot add triggers`;
}
