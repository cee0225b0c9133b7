import pluralize from 'pluralize';
import { Document, YAMLMap } from 'yaml';
import type { Generation } from '../bind/generation.ts';
import type { Database } from '../db/database.ts';
import { type LoggedPattern, readQueryLog } from '../engine/query-log.ts';
import { relationKey } from '../freshness/change-log.ts';
import { certain, groupBy } from '../query/collections.ts';
import { adviseRollups, type RollupAdvice } from './advice-rollups.ts';
import { indexStatement, lacksIndex, type StoredColumn, storedColumn } from './indexes.ts';
import { adviseTracking } from './tracking-advice.ts';

interface IndexAdvice {
  readonly statement: string;
  readonly queries: readonly LoggedPattern[];
}

/** A smaller table is read about as fast without an index. */
const LEAST_INDEXED_ROWS = 10_000;
/** A filter on a column with fewer values keeps too many rows for an index to help. */
const LEAST_DISTINCT_VALUES = 50;

function cost(queries: readonly LoggedPattern[]): string {
  const runs = queries.reduce((sum, each) => sum + each.runs, 0);
  const seconds = queries.reduce((sum, each) => sum + each.totalMs, 0) / 1000;
  return `${runs.toLocaleString('en')} ${runs === 1 ? 'query' : 'queries'} that took ${seconds.toFixed(1)} s`;
}

/** YAML that can be saved into the model as it is. What is not part of a model is in its comments. */
export async function advise(generation: Generation, database: Database): Promise<string> {
  const fits = ({ pattern }: LoggedPattern): boolean => {
    const view = generation.views.get(pattern.view);
    if (pattern.isRolledUp) return false;
    return view !== undefined && !view.unavailable && pattern.fields.every((field) => view.fields.has(field));
  };
  const patterns = (await readQueryLog(database)).filter(fits);
  const queried = new Set(patterns.map(({ pattern }) => pattern.view));
  const tracking = (await adviseTracking(generation, database, queried))?.replace(/.+/, '# $&\n') ?? '';
  if (patterns.length === 0) {
    return `# No queries have been logged yet. A server saves its log every minute, and when it stops.\n${tracking}`;
  }
  const rollups = await adviseRollups(patterns, generation, database);
  const indexes = await adviseIndexes(patterns, generation, database);
  const untracked = [...new Set(rollups.flatMap((each) => each.untracked))];
  return [
    rollups.length > 0 ? rollupsYaml(rollups) : `# No new rollup would help the ${cost(patterns)}.\n`,
    tracking,
    untracked.length > 0
      ? `# These rollups need "track_changes: true" or "max_staleness" on: ${untracked.join(', ')}.\n`
      : '',
    indexes.map(({ statement, queries }) => `# For the filters of ${cost(queries)}:\n#   ${statement}\n`).join(''),
  ]
    .filter(Boolean)
    .join('\n');
}

function rollupsYaml(rollups: readonly RollupAdvice[]): string {
  const document = new Document();
  const all = new YAMLMap();
  for (const { name, config, queries, rows, rawRows } of rollups) {
    const { view, dimensions, time, measures } = config;
    const flow = (value: unknown) => document.createNode(value, { flow: true });
    const key = document.createNode(name);
    key.commentBefore = ` For ${cost(queries)}: ${rows.toLocaleString('en')} ${pluralize('row', rows)} in place of ${rawRows.toLocaleString('en')}.`;
    all.set(
      key,
      document.createNode({ view, dimensions: flow(dimensions), time: time && flow(time), measures: flow(measures) }),
    );
  }
  document.contents = document.createNode({ rollups: all });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

async function adviseIndexes(
  patterns: readonly LoggedPattern[],
  generation: Generation,
  database: Database,
): Promise<IndexAdvice[]> {
  const uses = patterns.flatMap((logged) => {
    const { view, filtered, bases } = logged.pattern;
    const from = bases.length > 0 ? bases : certain(generation.views.get(view), view).bases;
    const columns = filtered.flatMap((field) =>
      from.flatMap((base) => storedColumn(generation, view, field, base) ?? []),
    );
    return columns.map((column) => ({ column, logged }));
  });
  const advice: IndexAdvice[] = [];
  for (const alike of groupBy(uses, ({ column }) => indexStatement(column))) {
    const [{ column }] = alike;
    if (!(await lacksIndex(column, database.sql)) || !(await isSelective(column, database))) continue;
    advice.push({ statement: indexStatement(column), queries: [...new Set(alike.map(({ logged }) => logged))] });
  }
  return advice;
}

async function isSelective({ relation, column }: StoredColumn, { sql }: Database): Promise<boolean> {
  const rows = await sql`
    select from pg_class c, pg_stats s
    where c.oid = to_regclass(${relationKey(relation)}) and c.reltuples >= ${LEAST_INDEXED_ROWS}
      and (s.schemaname, s.tablename, s.attname) = (${relation.schema}, ${relation.name}, ${column})
      and greatest(s.n_distinct, -s.n_distinct * c.reltuples) >= ${LEAST_DISTINCT_VALUES}`;
  return rows.length > 0;
}
