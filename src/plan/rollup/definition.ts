import { createHash } from 'node:crypto';
import { accessFor } from '../../access/access.ts';
import { ADMIN } from '../../access/caller.ts';
import type { Generation } from '../../bind/generation.ts';
import type { RollupConfig } from '../../model/schema/rollups.ts';
import { remember, uniqueBy } from '../../query/collections.ts';
import { BaseviewError, badQuery } from '../../query/errors.ts';
import { isWithinDay } from '../../query/periods.ts';
import type { Dimension, Grain, Query } from '../../query/query.ts';
import { fieldsInFilter } from '../../query/walk.ts';
import { printInline } from '../../sql/print.ts';
import { Context } from '../context.ts';
import { decideGroups } from '../groups.ts';
import { reachesAll } from '../logical/bases.ts';
import { Branches } from '../logical/branches.ts';
import { type CallValue, callsIn, expandMeasure, UNMODIFIED } from '../logical/measures.ts';
import { type Scan, splitOfAggregate } from '../logical/scan.ts';
import { startsWith } from '../logical/steps.ts';
import { contentsOf, restrictedParents } from './contents.ts';
import { withEnumsAsText } from './enum-columns.ts';
import type { PartLayout, RollupPart } from './part.ts';

export interface Rollup {
  readonly name: string;
  readonly view: string;
  readonly parts: readonly RollupPart[];
  /** Why it has no parts: its view is waiting for data, or its fields do not go together. */
  readonly fault?: BaseviewError;
}

const defined = new WeakMap<Generation, readonly Rollup[]>();

export function rollupsOf(generation: Generation): readonly Rollup[] {
  return remember(defined, generation, () =>
    [...generation.model.rollups].map(([name, config]) => defineRollup(generation, name, config)),
  );
}

export function defineRollup(generation: Generation, name: string, config: RollupConfig): Rollup {
  try {
    const parts = layoutsOf(generation, config).map((layout) => ({ ...layout, ...named(name, layout) }));
    return { name, view: config.view, parts };
  } catch (fault) {
    if (!(fault instanceof BaseviewError)) throw fault;
    return { name, view: config.view, parts: [], fault };
  }
}

/** The name ends in a hash of all that decides the rows, so a changed definition gets a table of its own. */
function named(rollup: string, layout: PartLayout): Omit<RollupPart, keyof PartLayout> {
  const context = layout.newContext();
  const statement = printInline(withEnumsAsText(contentsOf(layout, context), layout, context));
  const types = layout.scan.aggregates.map(({ type }) => type?.sql);
  const hash = createHash('sha256').update(JSON.stringify([rollup, statement, context.sessionZone, types]));
  const readable = rollup.replace(/\W/g, '_').slice(0, 30);
  const storage = `rollup_${readable}_${hash.digest('hex').slice(0, 12)}`;
  return { rollup, storage, statement, parameters: context.parameters.read };
}

function layoutsOf(generation: Generation, config: RollupConfig): PartLayout[] {
  const time = config.time && { field: config.time.field, grain: config.time.grain.toUpperCase() as Grain };
  const queryOf = (fields: readonly string[]): Query => {
    const dimensions: Dimension[] = fields.map((name) => ({ kind: 'field', name }));
    if (time) dimensions.push({ kind: 'grain', name: time.field, grain: time.grain });
    const columns = dimensions.map((expression, index) => ({ alias: `${index}`, expression }));
    return { view: config.view, columns, timeZone: config.time?.time_zone };
  };
  const fields = [...new Set(config.dimensions)];
  const newContext = (): Context => new Context(queryOf(fields), accessFor(generation, ADMIN));
  const context = newContext();

  return scansOf(config, fields, queryOf, context).flatMap((scan) => {
    const held = scan.dimensions.flatMap((each) => (each.kind === 'field' ? [each.name] : []));
    const layout: PartLayout = {
      scan,
      fields: held,
      time: time && timeOf(time, scan, context),
      parents: [],
      newContext,
    };
    return withParents(layout);
  });
}

function timeOf({ field, grain }: { field: string; grain: Grain }, scan: Scan, context: Context): PartLayout['time'] {
  const { type, byBase } = context.dimension(field);
  const own = byBase.get(scan.base)?.type ?? type;
  if (isWithinDay(grain) && own.kind !== type.kind) {
    throw badQuery(`${field} has different types in the view's bases, so it can only be rolled up by a day or more.`);
  }
  return { field, grain, zone: own.kind === 'timestamptz' ? context.calendar.zone : undefined };
}

/**
 * The scans that answer the rollup's own query. A query with fewer dimensions may answer a measure from the measure's
 * home instead, so there are also scans of each such home, by the dimensions that it reaches.
 */
function scansOf(
  config: RollupConfig,
  fields: readonly string[],
  queryOf: (fields: readonly string[]) => Query,
  context: Context,
): Scan[] {
  const placers = new Map<string, { query: Query; branches: Branches }>();
  const place = (by: readonly string[], { aggregate, measure, modifiers }: CallValue): string => {
    const { branches } = remember(placers, JSON.stringify(by), () => {
      const query = queryOf(by);
      return { query, branches: new Branches(query, context) };
    });
    // A fixed filter on a time may mean another period tomorrow.
    const isSteady = !modifiers.where.flatMap(fieldsInFilter).some((each) => context.isTime(each));
    return branches.placeCall(aggregate, measure, { ...UNMODIFIED, where: isSteady ? modifiers.where : [] }).base;
  };
  for (const measure of config.measures) {
    for (const call of callsIn(expandMeasure({ kind: 'measure', name: measure }, context))) {
      const { aggregate } = call;
      const { home } = aggregate.call;
      const base = place(fields, call);
      const timeFields = config.time ? [config.time.field] : [];
      if (base === home || !aggregate.homePaths.has(home) || !reachesAll(home, timeFields, context)) continue;
      place(
        fields.filter((field) => reachesAll(home, [field], context)),
        call,
      );
    }
  }
  return [...placers.values()].flatMap(({ query, branches }) =>
    branches.close([...decideGroups(query, context).sorts.values()]),
  );
}

/**
 * Row rules need to know which parents exist. That splits groups, so aggregates that cannot be added up again get a
 * second layout without it.
 */
function withParents(layout: PartLayout): PartLayout[] {
  const { scan } = layout;
  const parents = restrictedParents(layout).filter((path) => !scan.once || startsWith(path, scan.once));
  const additive = scan.aggregates.filter((each) => splitOfAggregate(each));
  if (parents.length === 0 || !additive.some(({ aggregation }) => aggregation.kind === 'call')) return [layout];
  const secured = { ...layout, scan: { ...scan, aggregates: additive }, parents };
  return uniqueBy([secured, layout], (each) => `${each.scan.aggregates.length}`);
}
