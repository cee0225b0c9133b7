// From the names that are written to the tables that they mean, and the paths that lead there.

import { unknownName } from '../model/suggest.ts';
import { ownerOf } from '../model/table-kind.ts';
import { remember } from '../query/collections.ts';
import type { Identifier } from '../sql/expression.ts';
import type { Binder } from './binder.ts';
import { Fault, fault, isFailure, type Place } from './faults.ts';
import type { Path } from './generation.ts';
import { isBrokenTable, type Outline } from './outlines.ts';
import { notArrived } from './tables/filled-tables.ts';
import type { PhysicalTable } from './tables/physical-table.ts';

export function outlineOf({ model, outlines }: Binder, name: string, { at, within }: Place): Outline {
  const outline = outlines.get(name);
  if (outline) return outline;
  if (ownerOf(model.tables, name)) throw notArrived(name);
  throw new Fault(
    isBrokenTable(model, name) ? undefined : { at, within, ...unknownName('table', name, outlines.keys()) },
  );
}

export function physicalOf({ physical }: Outline): PhysicalTable {
  if (isFailure(physical)) throw physical;
  return physical;
}

/** Postgres's reading of a name if that exists, and else the name with its case kept. */
export function spelling({ value, written }: Identifier, exists: (name: string) => boolean): string {
  return exists(value) ? value : written;
}

/** Checks the tables that qualify a field. Each after the first must be one step from the one before. */
export function checkedRoute(binder: Binder, names: Path, place: Place): Path {
  const route = names.map((name) => outlineOf(binder, name, place));
  route.forEach(({ name }, index) => {
    const previous = route[index - 1];
    if (!previous || previous.joins.has(name) || previous.hasMany.has(name)) return;
    if (binder.incomplete.has(previous.name)) throw new Fault();
    const [path] = binder.graph.reach(previous.name, name)?.paths ?? [];
    const hint = path?.length ? `Write every step: ${[previous.name, ...path].join('.')}.` : undefined;
    throw fault(place, `"${previous.name}" has no join to "${name}"`, hint);
  });
  return names;
}

/** The path from a table along a route, if it reaches the route's start. It may take `has_many` steps. */
export function pathAlong(binder: Binder, from: string, [start = from, ...rest]: Path, place: Place): Path | undefined {
  const [path, other] = binder.graph.reach(from, start)?.paths ?? [];
  if (path && other) throw ambiguity(from, [path, other], place);
  const whole = path && [...path, ...rest];
  // A path may not visit a table twice: from orders, `customers.orders` would be the customer's other orders too.
  return whole && new Set([from, ...whole]).size > whole.length ? whole : undefined;
}

function ambiguity(from: string, paths: readonly [Path, Path], place: Place): Fault {
  const [first, second] = paths;
  const target = first.at(-1);
  const shown = paths.map((path) => [from, ...path].join(' → ')).join(', and ');
  let shared = 1;
  while (shared < first.length && first.at(-shared - 1) === second.at(-shared - 1)) shared++;
  const spelled = paths.map((path) => [from, ...path].slice(-shared - 1).join('.')).join(' or ');
  const hint = `Spell out the path (${spelled}), or make one of the joins to an alias of "${first.at(-shared)}".`;
  return fault(place, `"${from}" reaches "${target}" by two paths: ${shown}`, hint);
}

export function isPlain({ outlines }: Binder, from: string, path: Path): boolean {
  return path.every((table, index) => outlines.get(path[index - 1] ?? from)?.joins.has(table));
}

/** None of these tables reaches the target. If a broken join may be the cause, that has been reported already. */
export function unreached(binder: Binder, from: readonly string[], target: string, place: Place): Fault {
  if (from.some((table) => binder.graph.ancestors(table).some((each) => binder.incomplete.has(each))))
    return new Fault();
  const [only = ''] = from;
  const subject = from.length > 1 ? `None of the bases (${from.join(', ')}) reaches` : `"${only}" does not reach`;
  const child = from.find((table) => binder.graph.reach(target, table)?.plain);
  let hint = `Joins lead from child to parent: add one that leads to "${target}".`;
  if (binder.outlines.get(only)?.aliasOf) hint = `An alias has only the joins that it declares: give "${only}" one.`;
  if (child && place.at[0] === 'views') hint = `List "${target}" as a base too, or step down to it with "has_many".`;
  else if (child) hint = `"${target}" has many rows for each of "${child}": aggregate them with "measure:".`;
  return fault(place, `${subject} "${target}"`, hint);
}

/** For SQL that must give one value for each row of `from`. */
export function plainPathAlong(binder: Binder, from: string, route: Path, place: Place): Path {
  const [start = from] = route;
  const path = binder.graph.reach(from, start)?.plain ? pathAlong(binder, from, route, place) : undefined;
  if (path && isPlain(binder, from, path)) return path;
  if (!path && !binder.graph.reach(from, start)) throw unreached(binder, [from], start, place);
  const hint = 'Use a subquery here, or name the field in a view.';
  throw fault(place, `"${route.at(-1)}" has many rows for each of "${from}", and one value is needed`, hint);
}

/** The names whose rules, hides and masks hold for a table: its own, and those of what it is an alias or a history of. */
export function governingNames({ outlines }: Binder, table: string): string[] {
  const outline = outlines.get(table);
  return [table, outline?.aliasOf, outline?.inheritsFrom].filter((name) => name !== undefined);
}

/** The tables whose rules hide rows of this one. */
export function rulesOver(binder: Binder, table: string, ruled: readonly string[]): string[] {
  const over = new Set([...governingNames(binder, table), ...rulesHidingChildren(binder, table, ruled)]);
  return ruled.filter((each) => over.has(each));
}

/** Every profile asks about every table. */
const namesAbove = new WeakMap<Binder, Map<string, Set<string>>>();

/** Those of them that hide the table's children too. The rules of an alias's table hide only the alias's own rows. */
export function rulesHidingChildren(binder: Binder, table: string, ruled: readonly string[]): string[] {
  const inherited = (name: string) => (binder.outlines.get(name)?.aliasOf ? [name] : governingNames(binder, name));
  const known = remember(namesAbove, binder, () => new Map<string, Set<string>>());
  const above = remember(known, table, () => new Set(binder.graph.owners(table).flatMap(inherited)));
  return ruled.filter((each) => above.has(each));
}
