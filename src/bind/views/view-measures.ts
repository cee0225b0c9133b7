import type { ViewFieldConfig } from '../../model/schema/views.ts';
import { suggest } from '../../model/suggest.ts';
import { BaseviewError } from '../../query/errors.ts';
import { parseWhere } from '../../query/input/filters.ts';
import type { MeasureArguments } from '../../query/query.ts';
import { fieldsInFilter, filterOfBothSides, keepsOneValue } from '../../query/walk.ts';
import { type Binder, type Bound, combine, type RoutedAggregate } from '../binder.ts';
import { fault, type Place } from '../faults.ts';
import { bindFormula } from '../fields/measures.ts';
import { usesOfPath } from '../fields/rows.ts';
import { type Resolved, withinLimits } from '../fields/typing.ts';
import type { ParameterReference, Path, ViewAggregate, ViewField, ViewMeasure } from '../generation.ts';
import type { Outline } from '../outlines.ts';
import { outlineOf, pathAlong, unreached } from '../routes.ts';
import type { Site } from '../tasks.ts';
import { ownCallsOf } from './measure-parts.ts';
import { resultTypeOf } from './served-type.ts';
import type { Siblings } from './siblings.ts';

type Part = ViewAggregate | ViewMeasure | ParameterReference;
type Computed = Pick<ViewMeasure, 'type' | 'formula' | 'tableMeasures' | 'arguments' | 'requires'>;

export async function bindViewMeasure(
  binder: Binder,
  bases: readonly Outline[],
  config: ViewFieldConfig,
  { at, task }: Site,
  siblings: Siblings,
): Promise<Bound<Computed>> {
  const [text = '', second] = config.sql;
  if (second !== undefined)
    throw fault({ at }, 'A list of entries is for dimensions', 'Add the measures up instead, as in a.x + b.y.');
  if (config.sort_by) throw fault({ at: [...at, 'sort_by'], within: 'key' }, '"sort_by" is for dimensions');
  const names = bases.map(({ name }) => name);
  if (config.base !== undefined && !names.includes(config.base)) {
    throw fault({ at: [...at, 'base'] }, `"${config.base}" is not a base of this view`, suggest(config.base, names));
  }
  const site = { at: [...at, 'sql'], task };
  const inherited = new Set<string>();
  const partNamed = async (name: string, here: Site): Promise<Resolved<Part>> => {
    const bound = await siblings.bind(name, 'measure', here);
    for (const each of bound.value.requires ?? []) inherited.add(each);
    return asPart(bound, here);
  };
  const { template, type, uses } = await bindFormula<Part>(binder, text, site, undefined, (syntax, here) => {
    const name = siblings.nameOf(syntax, here);
    return name === undefined ? undefined : partNamed(name, here);
  });
  const formula = template.map((part) => {
    if (typeof part === 'string') return part;
    if ('route' in part) return withPaths(binder, config.base ? [config.base] : names, part, site);
    return config.base ? pinned(part, config.base, { at: [...at, 'base'] }) : part;
  });
  const steps = ownCallsOf(formula).flatMap(({ homePaths }) =>
    [...homePaths].map(([base, path]) => usesOfPath(binder, outlineOf(binder, base, site), path, site)),
  );
  const fixed = fixedArguments(config, { at });
  return {
    value: {
      type,
      formula,
      tableMeasures: uses.tableMeasures,
      arguments: fixed,
      requires: requiredBy(config, [...inherited].sort(), fixed),
    },
    uses: combine([uses, ...(await Promise.all(steps))]),
  };
}

/** A field needs what its parts do, unless it sees to that itself: by a filter, or by converting each value under `over`. */
function requiredBy({ requires = [] }: ViewFieldConfig, inherited: string[], fixed: MeasureArguments = {}): string[] {
  const unmet = [...requires, ...inherited.filter((name) => !fixed.over?.fields?.includes(name))];
  return [...new Set(unmet)].filter((name) => !keepsOneValue(filterOfBothSides(fixed), name));
}

/** A field that fixes no arguments is written out in place. Any other stays whole, as they apply to its calls alone. */
function asPart({ value: field, uses }: Bound<ViewMeasure>, site: Site): Resolved<Part> {
  const template = field.arguments ? [field] : field.formula;
  // The planner writes a part out wherever it is named, and twice over for `as`.
  const size = uses.size * (field.arguments?.as ? 2 : 1);
  return { kind: 'value', template, type: resultTypeOf(field), uses: withinLimits({ ...uses, size }, site) };
}

function pinned(part: Part, base: string, place: Place): Part {
  if ('formula' in part) {
    return {
      ...part,
      formula: part.formula.map((each) => (typeof each === 'string' ? each : pinned(each, base, place))),
    };
  }
  if (!('call' in part)) return part;
  const path = part.homePaths.get(base);
  if (!path) throw fault(place, `"${base}" cannot answer the measure of "${part.call.home}" that this is built on`);
  return { call: part.call, homePaths: new Map([[base, path]]) };
}

function withPaths(
  binder: Binder,
  bases: readonly string[],
  { call, route }: RoutedAggregate,
  site: Site,
): ViewAggregate {
  const homePaths = new Map<string, Path>();
  for (const base of bases) {
    const path = pathAlong(binder, base, route, site);
    if (path) homePaths.set(base, path);
  }
  if (homePaths.size === 0) throw unreached(binder, bases, route[0] ?? call.home, site);
  return { call, homePaths };
}

function fixedArguments(config: ViewFieldConfig, { at }: Place): MeasureArguments | undefined {
  const {
    ago,
    rolling,
    to_date: toDate,
    at_start_of: atStartOf,
    over,
    ignoring,
    ignoring_filters: ignoringFilters,
    as,
  } = config;
  try {
    const all = {
      where: parseWhere(config.where),
      ago,
      rolling,
      toDate,
      atStartOf,
      over,
      ignoring,
      ignoringFilters,
      as,
    };
    const given = Object.entries(all).filter(([, value]) => value !== undefined);
    return given.length > 0 ? Object.fromEntries(given) : undefined;
  } catch (error) {
    throw error instanceof BaseviewError ? fault({ at: [...at, 'where'] }, error.message) : error;
  }
}

/** Checks a measure's fixed arguments against the other fields of its view. */
export function checkArguments(
  fixed: MeasureArguments,
  isDimension: (name: string) => boolean,
  fields: readonly ViewField[],
  { at }: Place,
): void {
  const dimensions = fields.filter(({ kind }) => kind === 'dimension').map(({ name }) => name);
  const named = {
    where: fieldsInFilter(fixed.where),
    over: fixed.over?.fields,
    ignoring: fixed.ignoring,
    ignoring_filters: fixed.ignoringFilters,
  };
  for (const [key, names = []] of Object.entries(named)) {
    const unknown = names.find((name) => !isDimension(name));
    if (unknown)
      throw fault({ at: [...at, key] }, `"${unknown}" is not a dimension of this view`, suggest(unknown, dimensions));
  }
  if (fixed.rolling && fixed.toDate)
    throw fault({ at: [...at, 'to_date'], within: 'key' }, 'A measure takes "rolling" or "to_date", not both');
  if (fixed.as && fixed.as !== 'RANK' && Object.keys(fixed).every((key) => key === 'as' || key === 'over')) {
    const hint = 'Add "ago", "where", "ignoring" or the like.';
    throw fault({ at: [...at, 'as'] }, '"as" needs something to compare with', hint);
  }
}
