import { dependencyOrder, JoinGraph } from '../model/graph.ts';
import { isLeftOut, type Model, type ModelPath, type ModelTable } from '../model/model.ts';
import type { DimensionConfig, MeasureConfig } from '../model/schema/fields.ts';
import { type JoinConfig, sequencesAmong } from '../model/schema/joins.ts';
import type { AliasConfig, TableConfig } from '../model/schema/tables.ts';
import { unknownName } from '../model/suggest.ts';
import { historyName, ownerOf, parseCompanionName, presumedOwner, readableCompanions } from '../model/table-kind.ts';
import { remember } from '../query/collections.ts';
import type { Outcome, Report } from './faults.ts';
import type { Table } from './generation.ts';
import { notArrived } from './tables/filled-tables.ts';
import type { PhysicalTable } from './tables/physical-table.ts';
import type { WebhookList } from './tables/webhook-tables.ts';

export interface Written<Config> {
  readonly config: Config;
  readonly at: ModelPath;
  /** The table that it is written on. An alias, a history and snapshots inherit what is written on their table. */
  readonly on: string;
}

/** A table, alias, list or companion before binding: how it is stored, and all that the model says about it, unresolved. */
export interface Outline {
  readonly name: string;
  readonly modelTable: ModelTable;
  readonly aliasOf?: string;
  readonly inheritsFrom?: string;
  readonly description?: string;
  readonly physical: Outcome<PhysicalTable>;
  readonly joins: Map<string, Written<JoinConfig>>;
  readonly hasMany: Map<string, ModelPath>;
  readonly dimensions: ReadonlyMap<string, Written<DimensionConfig>>;
  readonly measures: ReadonlyMap<string, Written<MeasureConfig>>;
  readonly period?: Written<NonNullable<Table['period']>>;
}

type Outlines = Map<string, Outline>;

type WrittenByName<Config> = ReadonlyMap<string, Written<Config>>;

const NOTHING_WRITTEN: WrittenByName<never> = new Map<string, never>();
/** An entry that a reload leaves alone keeps these objects, so that it is quick to see that it is unchanged. */
const writtenByConfigs = new WeakMap<object, Map<string, WrittenByName<unknown>>>();

function written<Config>(configs: ReadonlyMap<string, Config>, at: ModelPath, on: string): WrittenByName<Config> {
  if (configs.size === 0) return NOTHING_WRITTEN;
  // Through a YAML anchor, several tables can have one entry.
  const byTable = remember(writtenByConfigs, configs, () => new Map());
  const place = () => new Map([...configs].map(([name, config]) => [name, { config, at: [...at, name], on }]));
  return remember(byTable, on, place) as WrittenByName<Config>;
}

function united<Config>(inherited: WrittenByName<Config>, own: WrittenByName<Config>): WrittenByName<Config> {
  return inherited.size === 0 ? own : new Map([...inherited, ...own]);
}

function withJoins(outline: Outline, config: TableConfig | AliasConfig, at: ModelPath): Outline {
  return {
    ...outline,
    description: config.description ?? outline.description,
    joins: new Map([...outline.joins, ...written(config.joins, [...at, 'joins'], outline.name)]),
    hasMany: new Map([
      ...outline.hasMany,
      ...config.has_many.map((child, index) => [child, [...at, 'has_many', index]] as const),
    ]),
  };
}

function withEntry(outline: Outline, config: TableConfig | undefined): Outline {
  if (!config) return outline;
  const { name } = outline;
  const at = ['tables', name];
  const [period] = [...config.period].map(([field, unit]) => ({
    config: { field, unit },
    at: [...at, 'period', field],
    on: name,
  }));
  return {
    ...withJoins(outline, config, at),
    dimensions: united(outline.dimensions, written(config.dimensions, [...at, 'dimensions'], name)),
    measures: united(outline.measures, written(config.measures, [...at, 'measures'], name)),
    period: period ?? outline.period,
  };
}

const CALENDAR_DIMENSIONS = new Map([['month_name', { sort_by: 'month' }]]);

export function outlineModel(
  model: Model,
  physicalTables: ReadonlyMap<string, Outcome<PhysicalTable>>,
  lists: readonly WebhookList[],
): Outlines {
  const outlines: Outlines = new Map();
  const bare = (name: string, modelTable: ModelTable): Outline => {
    const physical = physicalTables.get(name) ?? notArrived(name);
    const isCalendar = modelTable.origin === 'calendar';
    return {
      name,
      modelTable,
      physical,
      joins: new Map(),
      hasMany: new Map(),
      dimensions: isCalendar ? written(CALENDAR_DIMENSIONS, ['tables', name, 'calendar'], name) : NOTHING_WRITTEN,
      measures: NOTHING_WRITTEN,
    };
  };
  for (const table of model.tables.values()) {
    const own = withEntry(bare(table.name, table), table.config);
    outlines.set(table.name, own);
    for (const name of readableCompanions(table)) {
      outlines.set(name, withEntry(inheriting(own, bare(name, table)), model.additions.get(name)));
    }
  }
  // A list that the model names gets an outline even before an event has brought it, so that what uses it can wait.
  const entries = [...model.additions.values(), ...[...model.tables.values()].map(({ config }) => config)];
  const named = [...entries, ...model.aliases.values()].flatMap(({ joins, has_many }) => [
    ...joins.keys(),
    ...has_many,
  ]);
  named.push(...[...model.aliases.values()].map(({ of }) => of));
  const awaited = [...new Set([...model.additions.keys(), ...named])].sort();
  for (const name of [...lists.map((list) => list.name), ...awaited]) {
    if (outlines.has(name)) continue;
    const stored = lists.find((list) => list.name === name);
    const owner = ownerOf(model.tables, name) ?? model.tables.get(stored?.modelTable ?? '');
    if (!owner) continue;
    const original = outlines.get((stored ? stored.historyOf : likelyOriginal(name, owner)) ?? '');
    const originalsParent =
      original && (lists.find((list) => list.name === original.name)?.parent ?? likelyParent(original.name, outlines));
    const { by = [], to = [] } = stored ?? {};
    const parent = stored?.parent ?? (originalsParent ? historyName(originalsParent) : likelyParent(name, outlines));
    const list = withEntry(
      original ? inheriting(original, bare(name, owner)) : bare(name, owner),
      model.additions.get(name),
    );
    // A list's history belongs to the history of that list's parent, and not to the parent's current rows.
    list.joins.delete(originalsParent ?? '');
    list.joins.set(parent, { config: { by: [...by], to: [...to] }, at: ['tables', owner.name], on: name });
    outlines.get(parent)?.hasMany.set(name, ['tables', owner.name]);
    outlines.set(name, list);
  }
  for (const [name, config] of model.aliases) {
    const table = outlines.get(config.of);
    if (!table || table.aliasOf || outlines.has(name)) continue;
    const alias = { ...table, name, aliasOf: table.name, joins: new Map(), hasMany: new Map() };
    outlines.set(name, withJoins(alias, config, ['aliases', name]));
  }
  return outlines;
}

/** A history or snapshots table has the fields, joins, rules and masks of the table that it is kept for. */
function inheriting(original: Outline, { name, physical }: Outline): Outline {
  return {
    ...original,
    name,
    physical,
    inheritsFrom: original.name,
    joins: new Map(original.joins),
    hasMany: new Map(),
  };
}

/** The list that a name such as `orders__lines_history` would be the history of, before any event has brought it. */
function likelyOriginal(name: string, { keepsHistory }: ModelTable): string | undefined {
  const companion = parseCompanionName(name);
  return keepsHistory && companion?.role === 'history' ? companion.owner : undefined;
}

/** The parent of a list that no event has brought yet: the longest known name that its own starts with. */
function likelyParent(list: string, outlines: Outlines): string {
  return (
    [...outlines.keys()].filter((name) => list.startsWith(`${name}__`)).sort((a, b) => b.length - a.length)[0] ?? ''
  );
}

/** Whether a name that has no outline was reported while loading. */
export function isBrokenTable(model: Model, name: string): boolean {
  const entries = [name, presumedOwner(name)].map((table) => ['tables', table]);
  return model.aliases.has(name) || [...entries, ['aliases', name]].some((at) => isLeftOut(model, at));
}

export interface Connections {
  readonly graph: JoinGraph;
  /** Tables that lost a join to a problem, and so may be meant to reach more than they do. */
  readonly incomplete: ReadonlySet<string>;
}

/** Reports and removes the joins that lead nowhere or in a circle. */
export function connect(model: Model, outlines: Outlines, report: Report): Connections {
  const lostJoin = model.leftOut.filter((path) => path[2] === 'joins').map((path) => String(path[1]));
  const incomplete = new Set(lostJoin);
  const exists = (name: string, at: ModelPath, from: Outline): boolean => {
    if (outlines.has(name)) return true;
    incomplete.add(from.name);
    if (!isBrokenTable(model, name)) {
      report.add({ at, within: 'key', ...unknownName('table', name, outlines.keys()) });
    }
    return false;
  };
  for (const outline of outlines.values()) {
    for (const [parent, { at }] of outline.joins) if (!exists(parent, at, outline)) outline.joins.delete(parent);
  }
  for (const cycle of dependencyOrder(outlines.keys(), (name) => outlines.get(name)?.joins.keys() ?? []).cycles) {
    const [child = '', parent = ''] = cycle.slice(-2);
    const role = `${outlines.get(parent)?.aliasOf ?? parent}`;
    const hint = `Join to an alias instead: add "other_${parent}: ${role}" under "aliases".`;
    const at = outlines.get(child)?.joins.get(parent)?.at ?? [];
    report.add({ at, within: 'key', message: `These joins form a cycle: ${cycle.join(' → ')}`, hint });
    outlines.get(child)?.joins.delete(parent);
    incomplete.add(child);
  }
  for (const outline of outlines.values()) {
    for (const [child, at] of outline.hasMany) {
      const back = exists(child, at, outline) ? joinUpTo(outline, outlines.get(child)) : undefined;
      if (back && !sequencesOf(outlines.get(child)).includes(back)) continue;
      outline.hasMany.delete(child);
      if (!outlines.has(child)) continue;
      incomplete.add(outline.name);
      const [message, hint] = back
        ? ['"has_many" cannot follow a join with "after" or "before"', `Make "${child}" a base of the view.`]
        : [`"${child}" has no join to "${outline.name}"`, `Add "${outline.name}" to the joins of "${child}".`];
      if (!incomplete.has(child)) report.add({ at, message, hint });
    }
  }
  const nodes = [...outlines.values()].map((outline) => {
    const { name, joins, hasMany, aliasOf } = outline;
    const sequences = sequencesOf(outline);
    return [name, { parents: [...joins.keys()], sequences, hasMany: [...hasMany.keys()], aliasOf }] as const;
  });
  return { graph: new JoinGraph(new Map(nodes)), incomplete };
}

function sequencesOf(outline: Outline | undefined): string[] {
  return sequencesAmong([...(outline?.joins ?? [])].map(([parent, { config }]) => [parent, config]));
}

/** The name of the child's join along which a query steps down from `parent`. */
export function joinUpTo(parent: Outline, child: Outline | undefined): string | undefined {
  return [parent.name, parent.aliasOf].find((name) => name !== undefined && child?.joins.has(name));
}
