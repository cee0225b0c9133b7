import { type Binder, type Bound, combine, type RoutedAggregate } from '../binder.ts';
import { fault } from '../faults.ts';
import type { Described, OwnedAggregate, TableDimension } from '../generation.ts';
import type { Outline } from '../outlines.ts';
import { outlineOf, pathAlong, physicalOf } from '../routes.ts';
import type { Site } from '../tasks.ts';
import { ownCallsOf } from '../views/measure-parts.ts';
import { bindFormula, mapCalls } from './measures.ts';
import { ownRows, usesOfPath } from './rows.ts';

/** A measure computed for each row of `owner`. */
export async function bindMeasureDimension(
  binder: Binder,
  owner: Outline,
  presented: Described,
  text: string,
  site: Site,
): Promise<Bound<TableDimension>> {
  const { key, provenKey } = physicalOf(owner);
  if (key.length === 0 && !provenKey) {
    throw fault(site, `To compute a measure for each of its rows, "${owner.name}" needs a "key"`);
  }
  const { template, type, uses } = await bindFormula(binder, text, site, { outline: owner, on: String(site.at[1]) });
  if (ownCallsOf(template).length === 0) throw fault(site, '"measure" must name a measure, such as orders.order_count');
  const formula = mapCalls(template, (aggregate) => withOwnerPaths(binder, owner.name, aggregate, site));
  const paths = ownCallsOf(formula).flatMap(({ base, homePath, ownerPath }) =>
    [homePath, ownerPath].map((path) => usesOfPath(binder, outlineOf(binder, base, site), path, site)),
  );
  const all = combine([
    uses,
    ownRows(owner),
    ...(await Promise.all(paths)),
    { aggregated: ownCallsOf(formula).map(({ base }) => base) },
  ]);
  const definition = { kind: 'measure', formula, tableMeasures: uses.tableMeasures } as const;
  return { value: { ...presented, type, definition }, uses: all };
}

function withOwnerPaths(binder: Binder, owner: string, { call, route }: RoutedAggregate, site: Site): OwnedAggregate {
  const upward = route.length === 1 ? binder.graph.reach(call.home, owner) : undefined;
  const downward = binder.graph.reach(owner, route[0] ?? call.home);
  const ownerPath = upward && (upward.plain || !downward?.plain) && pathAlong(binder, call.home, [owner], site);
  if (ownerPath) return { call, base: call.home, homePath: [], ownerPath };
  const homePath = pathAlong(binder, owner, route, site);
  if (homePath) return { call, base: owner, homePath, ownerPath: [] };
  throw fault(site, `"${call.home}" and "${owner}" are not related`, 'One of them must reach the other by joins.');
}
