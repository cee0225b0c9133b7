import type { Generation, Table } from '../bind/generation.ts';
import { createReadsFinder, type Reads } from '../changes/reads.ts';
import { type Relation, relationKey } from '../changes/record.ts';
import type { Database } from '../db/database.ts';
import type { Problem } from '../model/model.ts';
import { type Rollup, rollupsOf } from '../plan/rollup/definition.ts';
import { uniqueBy } from '../query/collections.ts';
import { quoteName } from '../sql/print.ts';
import { holes } from '../sql/tree.ts';
import { type WantedTracking, wantedTracking } from './rollup-tracking.ts';

export interface StoredColumn {
  readonly table: Table;
  readonly relation: Relation;
  readonly column: string;
}

/** What would keep `track_changes` or a rollup from working. It needs a sound generation, and only reads. */
export async function checkSpeed(generation: Generation, database: Database): Promise<Problem[]> {
  const wanted = await wantedTracking(generation, database);
  const problems = wanted.flatMap((each) => refusedTracking(each, database));
  const finder = createReadsFinder(database, generation, database.sql);
  for (const rollup of rollupsOf(generation)) {
    const { name, fault, parts } = rollup;
    if (fault && fault.code !== 'UNAVAILABLE')
      problems.push({ at: ['rollups', name], within: 'key', message: fault.message });
    const reads = await finder.find(parts.map(({ statement }) => statement));
    problems.push(...unknowable(name, reads, wanted, database));
    problems.push(...(await unindexedTimes(rollup, generation, database)));
  }
  return problems;
}

function refusedTracking({ table, refusal }: WantedTracking, { writable }: Database): Problem[] {
  if (!table || !refusal) return [];
  const hint = 'Remove it to reuse answers only while nothing commits, or allow older ones with "max_staleness".';
  const message = `Changes to "${table}" cannot be tracked: ${refusal}`;
  return [{ at: ['tables', table, 'track_changes'], within: 'key', message, hint, warning: !writable }];
}

function unknowable(name: string, reads: Reads, wanted: readonly WantedTracking[], { schemas }: Database): Problem[] {
  const at = { at: ['rollups', name], within: 'key' } as const;
  const willBeTracked = new Set(wanted.map(({ relation }) => relationKey(relation)));
  const untracked = reads.sources
    .filter(
      ({ notice, key, facts }) => notice === 'snapshot' && facts.schema !== schemas.data && !willBeTracked.has(key),
    )
    .map(({ facts }) => `${facts.schema}.${facts.name}`);
  if (untracked.length > 0) {
    const hint = 'List each under "tables" with "track_changes: true", or with "max_staleness".';
    return [{ ...at, message: `Rollup "${name}" would not notice changes to ${untracked.join(', ')}`, hint }];
  }
  if (!reads.volatile) return [];
  const hint = 'Leave out the fields that depend on it.';
  return [{ ...at, message: `Rollup "${name}" cannot be stored: ${reads.volatile}`, hint }];
}

async function unindexedTimes(
  { name, view, parts }: Rollup,
  generation: Generation,
  database: Database,
): Promise<Problem[]> {
  const columns = parts.flatMap(
    ({ time, scan }) => (time && storedColumn(generation, view, time.field, scan.base)) || [],
  );
  const problems: Problem[] = [];
  for (const each of uniqueBy(columns, indexStatement)) {
    if (!(await lacksIndex(each, database))) continue;
    problems.push({
      at: ['rollups', name, 'time', 'field'],
      warning: true,
      message: `${each.table.name}.${each.column} has no index, so reading a changed period reads the whole table`,
      hint: `Run: ${indexStatement(each)}`,
    });
  }
  return problems;
}

/** The column that a view's field is, if it is nothing more. */
export function storedColumn(
  generation: Generation,
  view: string,
  field: string,
  base: string,
): StoredColumn | undefined {
  const found = generation.views.get(view)?.fields.get(field);
  const expression = (found?.kind === 'dimension' && found.byBase.get(base)?.expression) || [];
  const [only] = holes(expression);
  if (expression.length !== 1 || only?.kind !== 'field') return undefined;
  const table = generation.tables.get(only.path.at(-1) ?? base);
  const isStored = table?.dimensions.get(only.name)?.definition.kind === 'column';
  return isStored && table.relation ? { table, relation: table.relation, column: only.name } : undefined;
}

/** Whether it is a table's column with which no index begins. */
export async function lacksIndex({ relation, column }: StoredColumn, { sql }: Database): Promise<boolean> {
  const rows = await sql`
    select from pg_class c join pg_attribute a on a.attrelid = c.oid and a.attname = ${column}
    where c.oid = to_regclass(${relationKey(relation)}) and c.relkind in ('r', 'p', 'm')
      and not exists (select from pg_index i where i.indrelid = c.oid and i.indkey[0] = a.attnum and i.indisvalid and i.indpred is null)`;
  return rows.length > 0;
}

export function indexStatement({ relation, column }: StoredColumn): string {
  return `create index on ${relationKey(relation)} (${quoteName(column)});`;
}
