// A rule, mask or hide that cannot be bound must not simply be left out. It blocks, for its profile, the views that it
// could bear on, and no others.
import { isSequence } from '../../model/schema/joins.ts';
import type { Binder, Bound } from '../binder.ts';
import { Fault, type Pending } from '../faults.ts';
import type { View } from '../generation.ts';
import type { Outline } from '../outlines.ts';
import { governingNames, rulesOver } from '../routes.ts';

export interface Obstacle {
  /** The table that it is written on. If there is no such table, nobody can tell which views it was meant for. */
  readonly table: string | undefined;
  readonly reason: Fault | Pending;
}

export function blockedViews(
  binder: Binder,
  views: readonly Bound<View>[],
  obstacles: readonly Obstacle[],
): Map<string, Fault | Pending> {
  const blocked = new Map<string, Fault | Pending>();
  for (const view of obstacles.length > 0 ? views : []) {
    const touched = tablesTouched(binder, [view]);
    const isUnplaced = ({ table = '', reason }: Obstacle) => reason instanceof Fault && !binder.outlines.has(table);
    const obstacle = obstacles.find((each) => touched.has(each.table ?? '') || isUnplaced(each));
    if (obstacle) blocked.set(view.value.name, obstacle.reason);
  }
  return blocked;
}

/** The joins, as child and parent, along which the rules on these tables reach the views' rows. */
export function joinsToRules(
  binder: Binder,
  views: readonly Bound<View>[],
  ruled: readonly string[],
): (readonly [Outline, string])[] {
  if (ruled.length === 0) return [];
  const children = [...tablesTouched(binder, views)].flatMap((table) => binder.outlines.get(table) ?? []);
  return children.flatMap((child) =>
    [...child.joins]
      .filter(([parent, { config }]) => !isSequence(config) && rulesOver(binder, parent, ruled).length > 0)
      .map(([parent]) => [child, parent] as const),
  );
}

/** Every table whose rules or masks could bear on one of these views, leaving out the views that cannot answer. */
function tablesTouched(binder: Binder, views: readonly Bound<View>[]): Set<string> {
  const touched = new Set(views.flatMap(({ value, uses }) => (value.unavailable ? [] : [...uses.tables])));
  for (const table of touched) {
    for (const next of [...governingNames(binder, table), ...(binder.outlines.get(table)?.joins.keys() ?? [])])
      touched.add(next);
  }
  return touched;
}
