// `over` computes a measure at a finer level and sums those values up. The finer level is a grouped query of its own.
// Its groups take the place of a scan's rows in one branch, so every later operator treats them as it does any rows.
import { certain, uniqueBy } from '../query/collections.ts';
import { TYPES } from '../query/data-type.ts';
import { badQuery } from '../query/errors.ts';
import { isStartOf, nestsIn } from '../query/periods.ts';
import { type Dimension, type Grain, isWindow, type Over, type Query } from '../query/query.ts';
import { boundsOf } from '../query/time-range.ts';
import { dimensionKey } from '../query/walk.ts';
import { type Sql, sql } from '../sql/tree.ts';
import type { Context } from './context.ts';
import type { GroupReader, PlacedMeasure } from './formulas.ts';
import { boundedField } from './logical/axis.ts';
import { Branches, type Groups, type MeasureRows, rowsScan } from './logical/branches.ts';
import { type MeasureValue, type OverValue, servedValue, UNMODIFIED } from './logical/measures.ts';
import { gathering } from './logical/segments.ts';
import { windowCuts } from './logical/whole-periods.ts';
import { timeDimension, type Window } from './logical/window.ts';

/** Measures that have the same finer groups share one level, which grows as they are placed. */
export interface Level {
  groups: Groups;
  readonly measures: PlacedMeasure[];
  /** The dimensions that `over` names. FIRST and LAST go by them. */
  readonly finer: readonly Dimension[];
}

type Place = (value: MeasureValue, branches: Branches) => PlacedMeasure;
type FinerRows = Pick<MeasureRows, 'dimensions' | 'filters' | 'keeps'>;

export function placeOver(value: OverValue, branches: Branches, place: Place, context: Context): PlacedMeasure {
  const { of, over, modifiers, type } = value;
  const finer = finerDimensions(over, of.name, branches, context);
  const levelOf = (rows: FinerRows, measure: MeasureValue): Level => {
    const placer = new Branches(finerQuery(rows, finer, over, context), context);
    const measures = [place(measure, placer)];
    return { groups: placer.groups(measures), measures, finer };
  };
  const unmoved = servedValue(of.under({ ...UNMODIFIED, where: modifiers.where }));

  const given = branches.rowsUnder(modifiers, of.name);
  const isMoved = over.grain && isWindow(modifiers);
  const moved = isMoved ? branches.windowed(given, modifiers, of.name, baseOf(levelOf(given, unmoved))) : given;
  const window = moved.window && windowOverPeriods(moved.window, certain(finer[0], 'a time'), of.name, context);
  // Where the finer groups are by a segment's own field, each of the rest is computed apart and gathered afterwards.
  const gatheredLater = gathering(given.keeps, finer);
  const rows = { ...(window ? moved : given), window, keeps: gatheredLater };
  const finerRows = {
    dimensions: rowsScan(rows, context).dimensions,
    filters: rowsScan(window ? moved : given, context).filters,
    keeps: given.keeps.filter((keep) => !gatheredLater.includes(keep)),
  };
  const measure = window
    ? unmoved
    : servedValue(of.under({ ...modifiers, ignoring: [], ignoringAliases: [], ignoringFilters: [] }));

  const own = levelOf(finerRows, measure);
  const kept = finerRows.keeps.map((keep) => branches.keeps.indexOf(keep));
  const identity = JSON.stringify([finer, over.fill, kept, own.groups.placer.keys]);
  // Filled periods add no rows to the answer, and only give values to those that it has.
  const makesRows = rows.makesRows && (!over.fill || branches.dimensions.length === 0);
  const { level, add } = branches.placeLevel(identity, { ...rows, makesRows, base: baseOf(own), level: own });
  if (level !== own) {
    level.measures.push(place(measure, level.groups.placer));
    level.groups = level.groups.placer.groups(level.measures);
  }
  const index = level.measures.length - 1;
  const taken = add({ kind: 'take', take: over.take, measure: index }, type);
  // Like any sum it is 0 over nothing. It stays null where the values are, as a month's budget is by day.
  const count = over.take === 'SUM' && add({ kind: 'take', take: 'COUNT', measure: 0 }, TYPES.bigint);
  const written = (found: GroupReader): Sql =>
    count
      ? sql`case when ${found.aggregate(count)} > 0 then ${found.aggregate(taken)} else 0 end`
      : found.aggregate(taken);
  return { type, bases: certain(level.measures[index], 'a measure').bases, ranks: [], value: written };
}

function baseOf({ groups }: Level): string {
  return certain(groups.branches[0], 'a branch').base;
}

function finerQuery(
  { dimensions, filters, keeps }: FinerRows,
  finer: readonly Dimension[],
  { fill }: Over,
  { view }: Context,
): Query {
  const columns = uniqueBy([...dimensions, ...finer], dimensionKey).map((expression) => ({ alias: '', expression }));
  return { view: view.name, columns, where: { kind: 'and', filters }, keep: keeps, fill };
}

/** With a grain, the time comes first. */
function finerDimensions(
  { grain, fields = [] }: Over,
  measure: string,
  branches: Branches,
  context: Context,
): Dimension[] {
  const time = grain && timeOf(fields, measure, branches, context);
  const others = fields.filter((name) => name !== time).map((name): Dimension => ({ kind: 'field', name }));
  return time === undefined ? others : [timeDimension(time, grain), ...others];
}

/** The time among `fields`, else the one that a window would follow, else the view's. */
function timeOf(
  fields: readonly string[],
  measure: string,
  { dimensions, filters }: Branches,
  context: Context,
): string {
  const { time, fields: visible } = context.view;
  const choices = [
    fields.filter((name) => context.isTime(name)),
    dimensions.flatMap((each) => (each.kind === 'grain' ? each.name : [])),
    filters.flatMap((filter) => boundedField(filter, context) ?? []),
    time !== undefined && visible.has(time) ? [time] : [],
  ];
  const times = [...new Set(choices.find((names) => names.length > 0))];
  const chosen = times.length === 1 ? times[0] : times.find((name) => name === time);
  if (chosen !== undefined) return chosen;
  throw badQuery(`${measure} with over cannot tell which time its grain is of. Name one time in the fields of over.`);
}

/**
 * A window moves over finished periods: the best day of last month is the best of that month's own days. This gives
 * the window that does so, or nothing if moving each finer period by itself comes to the same.
 */
function windowOverPeriods(window: Window, time: Dimension, measure: string, context: Context): Window | undefined {
  const { axis, atom, rolling, toDate, atStartOf } = window;
  const { calendar } = context;
  if (time.kind !== 'grain' || time.name !== axis.field) return undefined;
  const { grain } = time;
  const isShift = !rolling && !toDate;
  if (atom && (nestsIn(grain, atom, calendar) || (isShift && axis.grain === atom && !axis.hasRuns))) return window;
  if (!windowCuts(window, grain, context)) {
    if (holdsWholePeriods(window, grain, context)) return { ...window, atom: grain };
    if (isShift && !atStartOf) return undefined;
  }
  throw badQuery(
    `${measure} is taken over each ${grain}, and its window would start or end inside one. ` +
      'Use a finer grain in over, or select, filter and move by whole periods.',
  );
}

function holdsWholePeriods({ axis }: Window, grain: Grain, { calendar }: Context): boolean {
  const isCoarser = !axis.grain || nestsIn(grain, axis.grain, calendar);
  return isCoarser && boundsOf(axis.range).every(({ wall }) => isStartOf(wall, grain, calendar));
}
