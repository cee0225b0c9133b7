// Binding again only what a change touches. A table or a view binds to the same result if it is written as before, and
// every table that it could read is stored and written as before. "Could read" errs on the wide side: it is every table
// whose name is a word in the entry, and all that those could read or join to.
import { isDeepStrictEqual } from 'node:util';
import type { Model, Problem } from '../model/model.ts';
import { hasErrors } from '../model/problems.ts';
import { remember } from '../query/collections.ts';
import { identifiersIn, wordsIn } from '../sql/statement.ts';
import type { Binder } from './binder.ts';
import { isFailure } from './faults.ts';
import type { Table } from './generation.ts';
import type { Outline } from './outlines.ts';
import type { BoundView } from './views/views.ts';

/** What a binding leaves for the next one. It is plain data, since a closure would keep every earlier binding alive. */
export interface Reusable {
  /** What any entry may depend on: the settings, and the database's functions, operators and types. */
  readonly shared: unknown;
  /** Every name that had an outline. A table that must be bound again in any case has no value. */
  readonly tables: ReadonlyMap<string, { readonly basis: unknown; readonly table: Table } | undefined>;
  readonly views: ReadonlyMap<string, { readonly basis: unknown; readonly view: BoundView }>;
}

export interface Unchanged {
  table(outline: Outline): Table | undefined;
  view(name: string): BoundView | undefined;
}

/** Gives nothing after an error, as an error can reach past the entry in which it is reported. */
export function reusableOf(
  binder: Binder,
  tables: readonly (Table | undefined)[],
  views: readonly BoundView[],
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
  return { shared: sharedBasis(binder), tables: new Map(keptTables), views: new Map(keptViews) };
}

export function findUnchanged(binder: Binder, earlier: Reusable | undefined): Unchanged {
  if (!earlier || !isSound(binder, binder.report.problems) || !isSame(earlier.shared, sharedBasis(binder))) {
    return { table: () => undefined, view: () => undefined };
  }
  const touched = touchedTables(binder, earlier);
  return {
    table({ name, physical }) {
      const table = touched.has(name) ? undefined : earlier.tables.get(name)?.table;
      return table && !isFailure(physical) ? { ...table, estimatedRows: physical.estimatedRows } : undefined;
    },
    view(name) {
      const [config, kept] = [binder.model.views.get(name), earlier.views.get(name)];
      const isUnchanged = kept && isSame(kept.basis, config) && !namesIn(config).some((each) => touched.has(each));
      return isUnchanged ? kept.view : undefined;
    },
  };
}

function isSound({ model, incomplete }: Binder, problems: readonly Problem[]): boolean {
  return model.leftOut.length === 0 && incomplete.size === 0 && !hasErrors(problems);
}

function sharedBasis({ model, definitions }: Binder): unknown {
  return [model.settings, model.parameters, definitions];
}

/** All of an outline that binding reads. A table whose rows are still to come has none. */
function basisOf({ physical, ...written }: Outline): unknown {
  if (isFailure(physical) || physical.unbuilt) return undefined;
  return [written, { ...physical, awaits: physical.awaits !== undefined, estimatedRows: undefined }];
}

/** The tables that are new, gone or changed, and all that could read them. */
function touchedTables({ model, outlines }: Binder, earlier: Reusable): Set<string> {
  const touched = new Set([...earlier.tables.keys()].filter((name) => !outlines.has(name)));
  const readers = new Map<string, string[]>();
  for (const outline of outlines.values()) {
    const kept = earlier.tables.get(outline.name);
    if (!kept || !isSame(kept.basis, basisOf(outline))) touched.add(outline.name);
    for (const read of couldRead(model, outline)) {
      if (outlines.has(read) || touched.has(read)) remember(readers, read, () => []).push(outline.name);
    }
  }
  for (const name of touched) for (const reader of readers.get(name) ?? []) touched.add(reader);
  return touched;
}

function couldRead(model: Model, { name, modelTable, aliasOf, inheritsFrom, joins, hasMany }: Outline): string[] {
  return [
    ...[modelTable.name, aliasOf ?? name, inheritsFrom ?? name],
    ...[...modelTable.inputs, ...joins.keys(), ...hasMany.keys()],
    ...[modelTable.config, model.additions.get(name), model.aliases.get(name)].flatMap(namesIn),
  ];
}

const namesByEntry = new WeakMap<object, readonly string[]>();

/** Everything in an entry that could be the name of a table. */
function namesIn(entry: object | undefined): readonly string[] {
  if (!entry) return [];
  return remember(namesByEntry, entry, () => {
    const texts = textsIn(entry);
    return [...new Set(texts.flatMap((text) => [text, ...wordsIn(text), ...identifiersIn(text)]))];
  });
}

function textsIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? [value] : [];
  return (value instanceof Map ? [...value.values()] : Object.values(value)).flatMap(textsIn);
}

/** Unlike Node's deep equality, this minds the order of a map, which is the order of columns and fields. */
function isSame(one: unknown, other: unknown): boolean {
  if (one === other) return true;
  if (one instanceof Map && other instanceof Map) return isSame([...one], [...other]);
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((item, index) => isSame(item, other[index]));
  }
  const arePlain = [one, other].every((each) => each && Object.getPrototypeOf(each) === Object.prototype);
  return arePlain
    ? isSame(Object.entries(one as object), Object.entries(other as object))
    : isDeepStrictEqual(one, other);
}
