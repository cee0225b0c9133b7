import type { Generation, View, ViewField } from '../bind/generation.ts';
import { callsOf } from '../bind/views/measure-parts.ts';
import type { Database } from '../db/database.ts';
import { run } from '../db/send.ts';
import type { LoggedPattern, QueryPattern } from '../engine/query-log.ts';
import { evaluationSettings, localSettingsSql } from '../engine/transaction.ts';
import { relationKey } from '../freshness/change-log.ts';
import { createReadsFinder } from '../freshness/reads.ts';
import type { RollupConfig } from '../model/schema/rollups.ts';
import { splitOf } from '../plan/aggregates.ts';
import { defineRollup } from '../plan/rollup/definition.ts';
import type { RollupPart } from '../plan/rollup/part.ts';
import { certain, groupBy } from '../query/collections.ts';
import { isTimeKind } from '../query/data-type.ts';
import { isWithinDay } from '../query/periods.ts';
import { zoneName } from '../query/time-zone.ts';
import { printInline } from '../sql/print.ts';
import { holes } from '../sql/tree.ts';
import { wantedTracking } from './tracking.ts';

export interface RollupAdvice {
  readonly name: string;
  readonly config: RollupConfig;
  readonly queries: readonly LoggedPattern[];
  /** Counted, not estimated. */
  readonly rows: number;
  readonly rawRows: number;
  /** What it reads whose changes Baseview would not notice. */
  readonly untracked: readonly string[];
}

type Size = Pick<RollupAdvice, 'rows' | 'rawRows' | 'untracked'>;
type Time = NonNullable<RollupConfig['time']>;

/** Sizing a candidate runs its query once, so only the costliest are looked at. */
const MOST_CANDIDATES = 12;
const MOST_ROLLUPS = 5;
/** A rollup is worth keeping if it has at most this share of the raw rows. */
const LARGEST_SHARE = 0.1;

function union(...lists: readonly (readonly string[])[]): string[] {
  return [...new Set(lists.flat())].sort();
}

/** Takes the costliest queries first. A later candidate is merged into an earlier rollup if that then stays small. */
export async function adviseRollups(
  patterns: readonly LoggedPattern[],
  generation: Generation,
  database: Database,
): Promise<RollupAdvice[]> {
  const candidates = patterns.flatMap((logged) => {
    const config = rollupFor(logged.pattern, generation);
    return config && ![...generation.model.rollups.values()].some((own) => covers(own, config))
      ? [{ config, logged }]
      : [];
  });
  const advice: RollupAdvice[] = [];
  const ifSmall = async (config: RollupConfig | undefined): Promise<(Size & { config: RollupConfig }) | undefined> => {
    const size = config && (await measure(config, generation, database));
    return config && size && size.rows <= LARGEST_SHARE * size.rawRows ? { config, ...size } : undefined;
  };
  for (const alike of groupBy(candidates, ({ config }) => JSON.stringify(config)).slice(0, MOST_CANDIDATES)) {
    const [{ config }] = alike;
    const queries = alike.map(({ logged }) => logged);
    let placed = false;
    for (const [index, earlier] of advice.entries()) {
      const grown = await ifSmall(merged(earlier.config, config, generation));
      if (grown) advice[index] = { ...earlier, ...grown, queries: [...earlier.queries, ...queries] };
      placed = grown !== undefined;
      if (placed) break;
    }
    const own = placed || advice.length === MOST_ROLLUPS ? undefined : await ifSmall(config);
    if (own) advice.push({ ...own, name: '', queries });
  }
  const taken = new Set(generation.model.rollups.keys());
  return advice.map((each) => ({ ...each, name: newName(each.config, taken) }));
}

function newName({ view, dimensions, time }: RollupConfig, taken: Set<string>): string {
  const by = time?.grain ?? dimensions[0];
  const stem = by === undefined ? `${view}_total` : `${view}_by_${by}`;
  let name = stem;
  for (let number = 2; taken.has(name); number++) name = `${stem}_${number}`;
  taken.add(name);
  return name;
}

/** The smallest rollup that would answer queries of this pattern. */
function rollupFor(pattern: QueryPattern, generation: Generation): RollupConfig | undefined {
  const view = certain(generation.views.get(pattern.view), pattern.view);
  const measures = pattern.fields.filter((name) => view.fields.get(name)?.kind === 'measure');
  const dimensions = pattern.fields.filter((name) => !measures.includes(name));
  if (measures.length === 0) return undefined;
  const field = dimensions.find(
    (name) => isTimeKind(certain(view.fields.get(name), name).type.kind) && !pattern.grains[name]?.includes(null),
  );
  const zone =
    pattern.timeZone === zoneName(generation.model.settings.time_zone) ? {} : { time_zone: pattern.timeZone };
  const time = field === undefined ? undefined : { field, grain: grainFor(pattern, field), ...zone };
  const held = union(dimensions, fieldsForRules(view, pattern.profiles, generation)).filter((name) => name !== field);
  return { view: view.name, dimensions: held, time, measures: union(measures) };
}

/** Filters on a time are taken to name whole days. */
function grainFor({ grains, filtered }: QueryPattern, field: string): Time['grain'] {
  const asked = [...new Set(grains[field]?.filter((grain) => grain !== null))];
  const finest = asked.includes('MINUTE') ? 'MINUTE' : asked.find(isWithinDay);
  const [only = 'DAY'] = asked.length === 1 && !filtered.includes(field) ? asked : [];
  return (finest ?? only).toLowerCase() as Time['grain'];
}

/** The view's dimensions that are just what these profiles' row rules read. */
function fieldsForRules(view: View, profiles: readonly string[], generation: Generation): string[] {
  const rules = profiles.flatMap((name) => [...(generation.profiles.get(name)?.rules ?? [])]);
  const read = rules.flatMap(([table, rule]) =>
    holes(rule).flatMap((each) => (each.kind === 'field' ? [`${each.path.at(-1) ?? table}.${each.name}`] : [])),
  );
  const isRead = (field: ViewField): boolean =>
    field.kind === 'dimension' &&
    [...field.byBase].some(([base, { expression }]) => {
      const [only] = holes(expression);
      return (
        expression.length === 1 && only?.kind === 'field' && read.includes(`${only.path.at(-1) ?? base}.${only.name}`)
      );
    });
  return [...view.fields.values()].filter(isRead).map(({ name }) => name);
}

function covers(own: RollupConfig, need: RollupConfig): boolean {
  const same = (pick: (config: RollupConfig) => unknown): boolean =>
    JSON.stringify(pick(own)) === JSON.stringify(pick(need));
  return (
    same(({ view, dimensions, time }) => [view, union(dimensions), time?.field, time?.grain, time?.time_zone]) &&
    need.measures.every((name) => own.measures.includes(name))
  );
}

/** One rollup for both, if it would answer whatever each does. More dimensions would spoil a measure that does not add up. */
function merged(a: RollupConfig, b: RollupConfig, generation: Generation): RollupConfig | undefined {
  const [first, second] = [a.time ?? b.time, b.time ?? a.time];
  if (a.view !== b.view || first?.field !== second?.field || first?.time_zone !== second?.time_zone) return undefined;
  const grains = [first?.grain, second?.grain];
  const finest: Time['grain'] = (['minute', 'hour'] as const).find((grain) => grains.includes(grain)) ?? 'day';
  const time = first && (first.grain === second?.grain ? first : { ...first, grain: finest });
  const both: RollupConfig = {
    view: a.view,
    dimensions: union(a.dimensions, b.dimensions),
    time,
    measures: union(a.measures, b.measures),
  };
  const addsUp = (name: string): boolean => {
    const field = generation.views.get(a.view)?.fields.get(name);
    const bases = generation.views.get(a.view)?.bases ?? [];
    return field?.kind === 'measure' && callsOf(field).every(({ call }) => splitOf(call) && bases.includes(call.home));
  };
  return [a, b].every((each) => covers(both, each) || each.measures.every(addsUp)) ? both : undefined;
}

async function measure(config: RollupConfig, generation: Generation, database: Database): Promise<Size | undefined> {
  const { parts } = defineRollup(generation, 'advised', config);
  const reads = await createReadsFinder(database, database.sql, generation).find(
    parts.map(({ statement }) => statement),
  );
  if (parts.length === 0 || reads.volatile) return undefined;
  const baseOf = ({ scan }: RollupPart): string =>
    printInline(certain(generation.tables.get(scan.base), scan.base).source);
  const most = (sources: readonly string[]): string =>
    `greatest(${union(sources)
      .map((source) => `(select count(*) from ${source} as counted)`)
      .join(', ')})`;
  const [counts = []] = await database.sql.begin('read only', async (tx) => {
    await run(
      tx,
      `select ${localSettingsSql({ ...evaluationSettings(generation.model.settings), statement_timeout: '0' })}`,
    );
    return run(tx, `select ${most(parts.map(({ statement }) => `(${statement})`))}, ${most(parts.map(baseOf))}`);
  });
  const tables = [...generation.tables.values()];
  const tracking = await wantedTracking(generation, database);
  const willBeTracked = tracking.flatMap(({ relation, refusal }) => (refusal ? [] : relationKey(relation)));
  const untracked = reads.relations.flatMap(({ detection, key }) => {
    const table = tables.find(({ relation }) => relation && relationKey(relation) === key)?.modelTable;
    return detection !== 'snapshot' || willBeTracked.includes(key) ? [] : [table ?? key];
  });
  return { rows: Number(counts[0]), rawRows: Number(counts[1]), untracked };
}
