// What a statement really reads: the tables under its views and row policies, its functions, and what those call or read.
import type { ISql } from 'postgres';
import type { Generation } from '../bind/generation.ts';
import type { Database } from '../db/database.ts';
import type { CatalogObjects } from '../db/state/changes.ts';
import type { QualifiedName } from '../sql/parse.ts';
import {
  type ClusterFacts,
  clusterFacts,
  type FunctionFacts,
  functionFacts,
  type RelationFacts,
  relationFacts,
} from './catalog.ts';
import { relationKey } from './change-log.ts';
import { namesIn } from './names.ts';
import { structureOf } from './structure.ts';

/**
 * How a change to a relation's rows is noticed:
 * - `log`: its writers append to the change log.
 * - `age`: it is not, as `max_staleness` allows results up to some age.
 * - `snapshot`: any commit in the cluster is taken to have changed it.
 * - `definition`: it is a view, which changes only with its definition and the relations under it.
 */
export type ChangeDetection = 'log' | 'age' | 'snapshot' | 'definition';

export interface ReadRelation {
  readonly key: string;
  readonly facts: RelationFacts;
  readonly detection: ChangeDetection;
}

/** Everything that decides a statement's result, apart from its text and parameters. */
export interface Reads {
  /** In the order of their oids. */
  readonly relations: readonly ReadRelation[];
  /** Whether some of them are read inside a function, where no plan of the statement shows them. */
  readonly readsInFunctions: boolean;
  /** The least `max_staleness` among the relations. */
  readonly maxAgeMs: number;
  /** Whether what `max_staleness` covers can change with no commit here, as a foreign table or a view of the clock can. */
  readonly agesWithoutWrites: boolean;
  /** Why the result can change though no data has, if it can. */
  readonly volatile: string | undefined;
  /** Whether it calls what can differ even between two rows, as `random()` can and `now()` cannot. */
  readonly variesByRow: boolean;
  /** Why the result can never be reused: it is volatile, or its data can change unnoticed. */
  readonly unrepeatable: string | undefined;
  readonly objects: CatalogObjects;
  /** The structure of those objects when they were looked up. */
  readonly structure: string;
  readonly cluster: ClusterFacts;
  /** The statement to run before taking a snapshot. Without it, a concurrent truncate or rewrite makes a table look empty. */
  readonly lock: string | undefined;
}

export interface ReadsFinder {
  find(statements: readonly string[]): Promise<Reads>;
  /** How many relations and users' functions it has looked up so far. */
  lookUpCount(): number;
}

/** Most stable built-ins depend only on settings that Baseview fixes. These also read the clock or the server's state. */
const READS_SERVER_STATE =
  /^(now|pg_.*|txid_.*|has_.*_privilege|.*_timestamp|current_setting|inet_.*|.*_to_xml.*|.*_description|to_reg.*)$/;
const PURE_ANYWAY = new Set(['to_timestamp', 'make_timestamp', 'pg_typeof', 'pg_size_pretty', 'pg_column_size']);

function isRepeatable(name: string, { builtIn, volatility }: FunctionFacts): boolean {
  if (volatility !== 's') return volatility === 'i';
  return builtIn && (PURE_ANYWAY.has(name) || !READS_SERVER_STATE.test(name));
}

/** By relation. Where two tables of the model share one, the stricter wins. */
function stalenessAllowed({ model, tables }: Generation): Map<string, number> {
  const allowed = new Map<string, number>();
  for (const table of tables.values()) {
    if (!table.relation) continue;
    const key = relationKey(table.relation);
    const milliseconds = model.tables.get(table.modelTable)?.config.max_staleness ?? 0;
    allowed.set(key, Math.min(milliseconds, allowed.get(key) ?? Infinity));
  }
  return allowed;
}

/**
 * Remembers each look-up for as long as it lives, so make a new one when the catalog has changed. Without a generation,
 * no table is allowed to be stale.
 */
export function createReadsFinder(database: Database, sql: ISql, generation?: Generation): ReadsFinder {
  const staleness = generation ? stalenessAllowed(generation) : new Map<string, number>();
  const lookUps = new Map<string, Promise<unknown>>();
  let lookUpCount = 0;

  function remembered<Found>(key: string, lookUp: () => Promise<Found>): Promise<Found> {
    const known = lookUps.get(key) as Promise<Found> | undefined;
    if (known) return known;
    const found = lookUp();
    lookUps.set(key, found);
    const forget = (): boolean => lookUps.delete(key);
    found.then((value) => value === undefined && forget(), forget);
    return found;
  }

  const relationNamed: Catalog['relationNamed'] = (name) =>
    remembered(`relation ${JSON.stringify(name)}`, async () => {
      const facts = await relationFacts(sql, database.schemas, name);
      if (facts) lookUpCount++;
      return facts;
    });

  const functionsNamed: Catalog['functionsNamed'] = (name) =>
    remembered(`function ${JSON.stringify(name)}`, async () => {
      const overloads = await functionFacts(sql, name);
      lookUpCount += overloads.filter(({ builtIn }) => !builtIn).length;
      return overloads;
    });

  return {
    lookUpCount: () => lookUpCount,
    async find(statements) {
      const cluster = await remembered('cluster', () => clusterFacts(sql, database.schemas));
      return findReads(statements, { database, cluster, staleness, relationNamed, functionsNamed });
    },
  };
}

interface Catalog {
  readonly database: Database;
  readonly cluster: ClusterFacts;
  readonly staleness: ReadonlyMap<string, number>;
  relationNamed(name: QualifiedName): Promise<RelationFacts | undefined>;
  functionsNamed(name: QualifiedName): Promise<FunctionFacts[]>;
}

function detectionFor(facts: RelationFacts, { database, cluster, staleness }: Catalog): ChangeDetection {
  // Citus allows no triggers on distributed tables, so there Baseview's own record of its writes has to do.
  const isFilled =
    facts.schema === database.schemas.data && facts.kind !== 'v' && (facts.logsHandWrites || cluster.citus);
  const isTracked = facts.hasTriggers && !facts.untrackable && facts.queries.length === 0;
  if ((isFilled || isTracked) && database.writable && !cluster.standby) return 'log';
  if (staleness.get(relationKey(facts))) return 'age';
  return facts.kind === 'v' ? 'definition' : 'snapshot';
}

/** In each visit, `mayBeStale` says that the thing visited is under a view with `max_staleness`, and so may be stale too. */
async function findReads(statements: readonly string[], catalog: Catalog): Promise<Reads> {
  const { cluster, staleness } = catalog;
  const relations = new Map<number, ReadRelation>();
  const functions = new Map<number, FunctionFacts>();
  const visitedBodies = new Set<string>();
  const volatileCalls: string[] = [];
  const unwatchable: string[] = [];
  let variesByRow = false;
  let [readsClock, castsToUserType, agesWithoutWrites, maxAgeMs] = [false, false, false, Infinity];

  async function visitRelation(name: QualifiedName, mayBeStale: boolean): Promise<void> {
    const facts = await catalog.relationNamed(name);
    if (!facts) return void unwatchable.push(`${name.name} does not exist`);
    const key = relationKey(facts);
    const detection = mayBeStale ? 'age' : detectionFor(facts, catalog);
    if (detection === 'age' && !mayBeStale) maxAgeMs = Math.min(maxAgeMs, staleness.get(key) ?? 0);
    if (detection === 'age') agesWithoutWrites ||= whyUnwatchable(facts, cluster).length > 0;
    const known = relations.get(facts.oid);
    if (known && (mayBeStale || known.detection === detection)) return;
    relations.set(facts.oid, { key, facts, detection });
    if (detection === 'snapshot') unwatchable.push(...whyUnwatchable(facts, cluster));
    await Promise.all(facts.queries.map((query) => visitStatement(query, detection === 'age')));
  }

  async function visitCall(name: QualifiedName, mayBeStale: boolean): Promise<void> {
    const overloads = await catalog.functionsNamed(name);
    variesByRow ||= !mayBeStale && overloads.some(({ volatility }) => volatility === 'v');
    const isVolatile = overloads.some((facts) => !isRepeatable(name.name, facts));
    if (isVolatile) noteVolatile(`${name.name}() can give another result each time`, mayBeStale);
    await visitBodies(name, mayBeStale);
  }

  /** Inside an immutable function, calls that are only stable are taken on trust: wrapping them is a common idiom. */
  async function visitBodies(name: QualifiedName, mayBeStale: boolean): Promise<void> {
    for (const facts of await catalog.functionsNamed(name)) {
      if (facts.builtIn || visitedBodies.has(`${facts.oid} ${mayBeStale}`)) continue;
      visitedBodies.add(`${facts.oid} ${mayBeStale}`);
      functions.set(facts.oid, facts);
      if (facts.readsClock) noteClock(mayBeStale);
      if (facts.runsText) noteVolatile(`${name.name}() runs SQL that it puts together as text`, mayBeStale);
      await Promise.all([
        ...facts.calls.map((called) => visitBodies(called, mayBeStale)),
        ...facts.reads.map((read) => visitRelation(read, mayBeStale)),
      ]);
    }
  }

  function noteVolatile(reason: string, mayBeStale: boolean): void {
    if (mayBeStale) agesWithoutWrites = true;
    else volatileCalls.push(reason);
  }

  function noteClock(mayBeStale: boolean): void {
    if (mayBeStale) agesWithoutWrites = true;
    else readsClock = true;
  }

  async function visitStatement(statement: string, mayBeStale: boolean): Promise<void> {
    const names = namesIn(statement, cluster);
    if (names.readsClock) noteClock(mayBeStale);
    castsToUserType ||= names.castsToUserType;
    await Promise.all([
      ...names.relations.map((name) => visitRelation(name, mayBeStale)),
      ...names.functions.map((name) => visitCall(name, mayBeStale)),
      ...names.possibleCasts.map(({ schema, name }) => visitBodies({ schema, name }, mayBeStale)),
    ]);
  }

  await Promise.all(statements.map((statement) => visitStatement(statement, false)));
  const volatile = volatileCalls[0] ?? (readsClock ? 'it reads the clock' : undefined);
  return {
    ...describeObjects(inOidOrder(relations), inOidOrder(functions), castsToUserType, cluster),
    maxAgeMs,
    agesWithoutWrites,
    volatile,
    variesByRow,
    unrepeatable: volatile ?? unwatchable[0],
  };
}

function describeObjects(
  relations: readonly ReadRelation[],
  functions: readonly FunctionFacts[],
  castsToUserType: boolean,
  cluster: ClusterFacts,
): Pick<Reads, 'relations' | 'readsInFunctions' | 'objects' | 'structure' | 'cluster' | 'lock'> {
  const facts = relations.map((each) => each.facts);
  const objects: CatalogObjects = {
    relations: facts.map(({ oid }) => oid),
    partitioned: facts.filter(({ partitions }) => partitions !== null).map(({ oid }) => oid),
    functions: functions.map(({ oid }) => oid),
    enumLabels: castsToUserType || functions.length > 0 || facts.some(({ hasUserTypes }) => hasUserTypes),
    changeLog: relations.some(({ detection }) => detection === 'log'),
  };
  const structure = structureOf({
    cluster: cluster.id,
    enumLabels: objects.enumLabels ? cluster.enumLabels : undefined,
    changeLog: objects.changeLog ? cluster.changeLog : undefined,
    relations: facts,
    functions,
  });
  const tables = facts.filter(({ canLock }) => canLock).map(relationKey);
  const lock = tables.length === 0 ? undefined : `lock ${tables.join(', ')} in access share mode`;
  return {
    relations,
    readsInFunctions: functions.some(({ reads }) => reads.length > 0),
    objects,
    structure,
    cluster,
    lock,
  };
}

/** The relations whose changes are noticed in one of these ways. */
export function detectedBy({ relations }: Reads, ...detections: ChangeDetection[]): RelationFacts[] {
  return relations.filter(({ detection }) => detections.includes(detection)).map(({ facts }) => facts);
}

/** Why this relation can change with no commit that the cluster's snapshot would show, if it can. */
function whyUnwatchable(facts: RelationFacts, cluster: ClusterFacts): string[] {
  if (facts.hasForeignPart) return [`${facts.name} is a foreign table`];
  if (facts.kind === 'S') return [`${facts.name} is a sequence`];
  return cluster.standby || cluster.citus ? [`commits to ${facts.name} happen on another server`] : [];
}

function inOidOrder<Item>(items: ReadonlyMap<number, Item>): Item[] {
  return [...items].sort(([a], [b]) => a - b).map(([, item]) => item);
}
