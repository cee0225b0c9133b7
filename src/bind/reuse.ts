// Binding again only what a change touches. A table or a view binds to the same result if it is written as before, and
// every table that it could read is stored and written as before. "Could read" errs on the wide side: it is every table
// whose name is a word in the entry, and all that those could read or join to.
import { isDeepStrictEqual } from 'node:util';
import { roughShape } from '../db/catalog/latest.ts';
import type { Model, Problem } from '../model/model.ts';
import { hasErrors } from '../model/problems.ts';
import { mayName, withReaders } from '../model/words.ts';
import { remember } from '../query/collections.ts';
import type { Binder } from './binder.ts';
import { isFailure } from './faults.ts';
import type { Profile, Table } from './generation.ts';
import type { Outline } from './outlines.ts';
import type { BoundView } from './views/views.ts';

/** What a binding leaves for the next one. It is plain data, since a closure would keep every earlier binding alive. */
export interface Reusable {
  /** What any entry may depend on: the settings, and the database's functions, operators and types. */
  readonly shared: unknown;
  /** Every name that had an outline. A table that must be bound again in any case has no value. */
  readonly tables: ReadonlyMap<string, { readonly basis: unknown; readonly table: Table } | undefined>;
  readonly views: ReadonlyMap<string, { readonly basis: unknown; readonly view: BoundView }>;
  /** The views that each profile was found to cover safely, given how the tables are related. */
  readonly profiles: ReadonlyMap<string, { readonly basis: unknown; readonly views: ReadonlySet<object> }>;
  readonly relationships: unknown;
}

export interface Unchanged {
  table(outline: Outline): Table | undefined;
  view(name: string): BoundView | undefined;
  /** Those of these views against which the profile has to be checked. */
  uncheckedViews<Each extends object>(profile: string, views: readonly Each[]): readonly Each[];
}

export interface CheckedProfile {
  readonly profile: Profile;
  readonly views: readonly object[];
}

/** Gives nothing after an error, as an error can reach past the entry in which it is reported. */
export function reusableOf(
  binder: Binder,
  tables: readonly (Table | undefined)[],
  views: readonly BoundView[],
  profiles: readonly CheckedProfile[],
): Reusable | undefined {
  const { model, outlines, report, subqueryReads } = binder;
  const { problems } = report;
  if (!isSound(binder, problems)) return undefined;
  // Binding these also reports a warning, or notes what a subquery reads, which may be a relation outside the model.
  const unsettled = new Set([...problems.map(({ at }) => at.slice(0, 2).join('.')), ...subqueryReads.keys()]);
  const keptTables = [...outlines.values()].map((outline, index) => {
    const [{ name }, table, basis] = [outline, tables[index], basisOf(outline)];
    const isSettled = table && basis && !unsettled.has(`tables.${name}`) && !unsettled.has(`aliases.${name}`);
    return [name, isSettled ? { basis, table } : undefined] as const;
  });
  const keptViews = views
    .filter(({ value }) => !unsettled.has(`views.${value.name}`))
    .map((view) => [view.value.name, { basis: model.views.get(view.value.name), view }] as const);
  const keptProfiles = profiles
    .filter(({ profile }) => profile.unavailableViews.size === 0)
    .map(({ profile: { name }, views }) => [name, { basis: model.profiles.get(name), views: new Set(views) }] as const);
  return {
    shared: sharedBasis(binder),
    tables: new Map(keptTables),
    views: new Map(keptViews),
    profiles: new Map(keptProfiles),
    relationships: relationshipsOf(binder),
  };
}

export function findUnchanged(binder: Binder, earlier: Reusable | undefined): Unchanged {
  if (!earlier || !isSound(binder, binder.report.problems) || !isSame(earlier.shared, sharedBasis(binder))) {
    return { table: () => undefined, view: () => undefined, uncheckedViews: (_, views) => views };
  }
  const touched = touchedTables(binder, earlier);
  let areRelatedAlike: boolean | undefined;
  return {
    table({ name, physical }) {
      const table = touched.has(name.toLowerCase()) ? undefined : earlier.tables.get(name)?.table;
      if (!table || isFailure(physical)) return undefined;
      return { ...table, estimatedRows: physical.estimatedRows, statistics: physical.statistics };
    },
    view(name) {
      const [config, kept] = [binder.model.views.get(name), earlier.views.get(name)];
      const isUnchanged = kept && isSame(kept.basis, config) && !mayName(config, touched);
      return isUnchanged ? kept.view : undefined;
    },
    uncheckedViews(profile, views) {
      const kept = earlier.profiles.get(profile);
      areRelatedAlike ??= isSame(earlier.relationships, relationshipsOf(binder));
      const isAsBefore = kept && areRelatedAlike && isSame(kept.basis, binder.model.profiles.get(profile));
      return isAsBefore ? views.filter((view) => !kept.views.has(view)) : views;
    },
  };
}

function isSound({ model, incomplete }: Binder, problems: readonly Problem[]): boolean {
  return model.leftOut.length === 0 && incomplete.size === 0 && !hasErrors(problems);
}

function sharedBasis({ model, definitions }: Binder): unknown {
  return [model.settings, model.parameters, definitions];
}

const relationshipsByBinder = new WeakMap<Binder, unknown>();

/**
 * All that lets one table show the rows of another, which need not be one that it reads: where each has its rows from,
 * and how they join. A new column, measure or view changes none of it. Call it once every table and view is bound.
 */
function relationshipsOf(binder: Binder): unknown {
  const { model, outlines, subqueryReads, options } = binder;
  if (model.profiles.size === 0) return undefined;
  const ofTable = ({ name, aliasOf, inheritsFrom, modelTable, physical, joins, dimensions }: Outline): unknown => [
    [name, aliasOf, inheritsFrom, ...joins.keys()],
    modelTable.origin === 'from'
      ? modelTable.from
      : { ...modelTable.config, measures: undefined, dimensions: undefined },
    modelTable.inputs,
    isFailure(physical) || physical.relation,
    modelTable.origin === 'webhook' && [...dimensions.keys()],
  ];
  return remember(relationshipsByBinder, binder, () => [
    options.catalog?.surroundings,
    JSON.stringify([...subqueryReads].filter(([entry]) => !entry.startsWith('profiles.')).sort()),
    [...outlines.values()].map(ofTable),
  ]);
}

/** All of an outline that binding reads. A table whose rows are still to come has none. */
function basisOf({ physical, ...written }: Outline): unknown {
  if (isFailure(physical) || physical.unbuilt) return undefined;
  return [
    written,
    { ...physical, awaits: physical.awaits !== undefined, estimatedRows: undefined, statistics: roughShape(physical) },
  ];
}

/** The tables that are new, gone or changed, and all that could read them, in lower case. */
function touchedTables({ model, outlines }: Binder, earlier: Reusable): Set<string> {
  const all = [...outlines.values()];
  const gone = [...earlier.tables.keys()].filter((name) => !outlines.has(name));
  const changed = all.filter((outline) => {
    const kept = earlier.tables.get(outline.name);
    return !kept || !isSame(kept.basis, basisOf(outline));
  });
  return withReaders([...gone, ...changed.map(({ name }) => name)], all, (each, names) =>
    couldRead(model, each, names),
  );
}

function couldRead(model: Model, outline: Outline, names: ReadonlySet<string>): boolean {
  const { name, modelTable, aliasOf = name, inheritsFrom = name, joins, hasMany } = outline;
  const linked = [modelTable.name, aliasOf, inheritsFrom, ...modelTable.inputs, ...joins.keys(), ...hasMany.keys()];
  return (
    linked.some((each) => names.has(each.toLowerCase())) ||
    [modelTable.config, model.additions.get(name), model.aliases.get(name)].some((entry) => mayName(entry, names))
  );
}

/** Unlike Node's deep equality, this minds the order of a map, which is the order of columns and fields. */
function isSame(one: unknown, other: unknown): boolean {
  if (one === other) return true;
  if (typeof one !== 'object' || typeof other !== 'object' || !one || !other) return Object.is(one, other);
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((item, index) => isSame(item, other[index]));
  }
  if (one instanceof Map && other instanceof Map) {
    const entries = other.entries();
    for (const entry of one) if (!isSame(entry, entries.next().value)) return false;
    return one.size === other.size;
  }
  if (!isPlain(one) || !isPlain(other)) return isDeepStrictEqual(one, other);
  const keys = Object.keys(one);
  return isSame(keys, Object.keys(other)) && keys.every((key) => isSame(one[key], other[key]));
}

function isPlain(value: object): value is Record<string, unknown> {
  return Object.getPrototypeOf(value) === Object.prototype;
}
