// A rollup's stamp is stored beside its rows. Comparing it with the change log, in the reader's own snapshot, shows
// which of the rollup's periods are out of date.
import type { TextRow } from '../db/send.ts';
import type { Schemas } from '../db/settings.ts';
import type { Periods, RollupPart } from '../plan/rollup/part.ts';
import { type Trace, tracesOf } from '../plan/rollup/tracing.ts';
import { printInline, quoteLiteral, quoteName } from '../sql/print.ts';
import { name, sql, text } from '../sql/tree.ts';
import { prunedSql, relationKey, unseenSql } from './change-log.ts';
import { isReadOnlyByJoins, loggedRowsSql } from './changed-rows.ts';
import type { Reads, ReadsFinder } from './reads.ts';
import { structureSql } from './structure.ts';

/** One of a rollup's tables, with what is needed to tell how far it is out of date. */
export interface WatchedPart {
  readonly part: RollupPart;
  readonly reads: Reads;
  /** Why it can never be known to be exact, if so. */
  readonly fault: string | undefined;
  /** By relation, the statement that finds the periods which its changes have dirtied. */
  readonly periodStatements: ReadonlyMap<string, string>;
}

export interface WatchedParts {
  readonly parts: readonly WatchedPart[];
  /** Of all the parts together. */
  readonly reads: Reads;
  readonly statesStatement: string;
}

export interface PartState {
  readonly rowCount: number;
  readonly ageMs: number;
  /** Why none of its rows can be trusted, if so. */
  readonly outdated: string | undefined;
  /** Whether that reason is only its age. */
  readonly isTooOld: boolean;
  /** Whether it has yet to be built for the tables as they are now. */
  readonly unbuilt: boolean;
  /** Statements for `dirtyPeriods`; none if nothing has changed. */
  readonly pending: readonly string[];
}

export async function watchParts(
  all: readonly RollupPart[],
  finder: ReadsFinder,
  schemas: Schemas,
): Promise<WatchedParts> {
  const parts = await Promise.all(all.map((part) => watchPart(part, finder, schemas)));
  const reads = await finder.find(all.map(({ statement }) => statement));
  return { parts, reads, statesStatement: statesStatement(parts, reads, schemas) };
}

async function watchPart(part: RollupPart, finder: ReadsFinder, schemas: Schemas): Promise<WatchedPart> {
  const reads = await finder.find([part.statement]);
  const unnoticed = reads.relations.find(({ detection }) => detection === 'snapshot');
  const fault = reads.unrepeatable ?? (unnoticed && `changes to ${unnoticed.facts.name} are not tracked`);
  const traces = tracesOf(part).filter((trace) => isComplete(trace, part, reads));
  const statements = traces.map(
    (trace) => [relationKey(trace.relation), periodsStatement(trace, part, schemas.state)] as const,
  );
  return { part, reads, fault, periodStatements: new Map(statements) };
}

/** A trace finds every dirty period only if the relation's changed rows are logged, and nothing but its joins reads it. */
function isComplete({ relation, joins, through }: Trace, part: RollupPart, reads: Reads): boolean {
  const relationOf = (key: string) => reads.relations.find((source) => source.key === key);
  const own = relationOf(relationKey(relation));
  return (
    own?.detection === 'log' &&
    own.facts.hasTriggers &&
    isReadOnlyByJoins(relation, joins, part.statement, reads) &&
    through.every((table) => !table.relation || relationOf(relationKey(table.relation))?.detection !== 'age')
  );
}

/**
 * Gives a row of (false, period) for each dirty period, and (true, null) if any period may be dirty. That is so if the
 * log has been pruned, or if an older trigger logged rows without a column that the trace needs.
 */
function periodsStatement(trace: Trace, part: RollupPart, stateSchema: string): string {
  const key = quoteLiteral(relationKey(trace.relation));
  const snapshot = `(select snapshot::pg_snapshot from ${quoteName(stateSchema, 'rollup_states')} where storage = ${quoteLiteral(part.storage)})`;
  const needed = `array[${[...trace.columns.keys()].map(quoteLiteral).join(', ')}]::text[]`;
  const hasColumns = `array(select json_object_keys(changed)) @> ${needed}`;
  return printInline(sql`with _unseen as materialized (select l.changed from ${text(unseenSql(stateSchema, key, snapshot))} where l.by_trigger),
_logged as (${text(loggedRowsSql('_unseen l', trace.columns))})
select distinct * from (${trace.periods(name('_logged'), name(stateSchema, part.storage))}
union all select true, null from _unseen where changed is null or not ${text(hasColumns)}
union all select true, null from ${text(prunedSql(stateSchema, key, snapshot))}) as found`);
}

/**
 * SQL over `rollup_states s` for whether nothing has committed since its last rebuild, except refreshes of rollups. Such a
 * rollup has not aged, however long ago that was.
 */
function nothingCommittedSql(stateSchema: string): string {
  const [rebuilt, now] = ['s.rebuild_snapshot::pg_snapshot', 'pg_current_snapshot()'];
  const next = (snapshot: string): string => `pg_snapshot_xmax(${snapshot})::text::bigint`;
  return `s.rebuild_snapshot is not null and not exists (
    select from (select generate_series(${next(rebuilt)}, least(${next(now)} - 1, ${next(rebuilt)} + 10000))
      union all select pg_snapshot_xip(${rebuilt})::text::bigint) unseen (xid)
    where pg_visible_in_snapshot(xid::text::xid8, ${now})
      and xid % 4294967296 not in (select r.xmin::text::bigint from ${quoteName(stateSchema, 'rollup_states')} r))`;
}

/** Its first row holds the structure of `reads`, which must cover the parts. Then comes one for each part that is built. */
export function statesStatement(parts: readonly WatchedPart[], reads: Reads, schemas: Schemas): string {
  const stateSchema = schemas.state;
  const snapshot = 's.snapshot::pg_snapshot';
  const storages = parts.map(({ part }) => quoteLiteral(part.storage)).join(', ');
  return `select null, ${structureSql(reads.objects, schemas)}, null, null, null, null
    union all
    select s.storage, s.structure, s.row_count, extract(epoch from clock_timestamp() - s.refreshed_at) * 1000,
      (select json_agg(r.key) from unnest(s.relations) r (key)
       where (select true from ${unseenSql(stateSchema, 'r.key', snapshot)} limit 1)
          or (select true from ${prunedSql(stateSchema, 'r.key', snapshot)}))::text,
      ${reads.maxAgeMs < Infinity ? nothingCommittedSql(stateSchema) : 'false'}
    from ${quoteName(stateSchema, 'rollup_states')} s
    where s.storage = any(array[${storages}]::text[]) and to_regclass(format('%I.%I', ${quoteLiteral(stateSchema)}, s.storage)) is not null`;
}

/** Whether the catalog is still as it was when `reads` was worked out. If not, the states mean nothing. */
export function structureHolds(rows: readonly TextRow[], reads: Reads): boolean {
  return rows.find(([storage]) => storage === null)?.[1] === reads.structure;
}

export function partState({ part, reads, fault, periodStatements }: WatchedPart, rows: readonly TextRow[]): PartState {
  const [, structure, rowCount, age, changedKeys, nothingCommitted] =
    rows.find(([storage]) => storage === part.storage) ?? [];
  const changed: string[] = JSON.parse(changedKeys ?? '[]');
  const untraced = reads.relations.find(({ key }) => changed.includes(key) && !periodStatements.has(key));
  const unbuilt = structure !== reads.structure;
  const ageMs = nothingCommitted === 't' && !reads.agesWithoutWrites ? 0 : Number(age ?? 0);
  const reasons = [
    fault,
    unbuilt && (structure ? 'a table under it has been altered since it was built' : 'it has not been built yet'),
    untraced && `${untraced.facts.name} has changed since it was refreshed`,
  ];
  const outdated = reasons.find((reason) => typeof reason === 'string');
  const isTooOld = !outdated && ageMs > reads.maxAgeMs;
  return {
    rowCount: Number(rowCount ?? 0),
    ageMs,
    outdated: outdated ?? (isTooOld ? 'it is older than max_staleness allows' : undefined),
    isTooOld,
    unbuilt,
    pending: changed.flatMap((key) => periodStatements.get(key) ?? []),
  };
}

/** From the results of a state's pending statements. Nothing if any period may be dirty, or more than `most` are. */
export function dirtyPeriods(results: readonly (readonly TextRow[])[], most: number): Periods | undefined {
  const rows = results.flat();
  const periods = [...new Set(rows.map(([, period]) => period ?? null))].sort();
  return periods.length > most || rows.some(([any]) => any === 't') ? undefined : periods;
}
