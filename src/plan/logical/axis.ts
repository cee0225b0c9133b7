import { uniqueBy } from '../../query/collections.ts';
import { badQuery } from '../../query/errors.ts';
import { addsUpTo, GRAIN_LENGTHS, isUneven, isWithinDay, nestsIn } from '../../query/periods.ts';
import type { Dimension, Grain, Where } from '../../query/query.ts';
import { intersection, rangeOfTest, type TimeRange } from '../../query/time-range.ts';
import { type FieldDimension, fieldsIn, fieldsInFilter, leavesOf, testsIn } from '../../query/walk.ts';
import type { Context } from '../context.ts';
import { dimensionType } from '../dimensions.ts';
import { type DateTable, dateTablesOf, dayUnder, possibleDateTables, viewTimeOf } from './date-tables.ts';
import {
  addTimeUnder,
  calendarsOf,
  isSameField,
  type RelatedTimeFields,
  relatedTimeFields,
  timeUnder,
} from './related-times.ts';
import { onlyField, pathKey } from './steps.ts';
import { timeFormulaOf } from './time-formulas.ts';
import { groupLayout } from './time-groups.ts';
import { grainOf, timeLabel } from './time-labels.ts';

export const MAX_PERIODS = 100_000;

/** The time field along which windows move and `fill` fills. */
export interface Axis {
  readonly field: string;
  readonly related: RelatedTimeFields;
  /** The grain of its periods. Without one, the whole range is the only period. */
  readonly grain: Grain | undefined;
  /** The finest grain that the query selects. Parts and calendar columns can make `grain` finer. */
  readonly selected: Grain | undefined;
  /** A period is a run of the grain's periods in which `dimensions` stay the same, such as a week cut by a new year. */
  readonly hasRuns: boolean;
  /** Some of `dimensions` or `periodFilters` read `related.dateTable`, so only the database can find the runs. */
  readonly readsDateTable: boolean;
  /** The date table's boolean columns that group or filter rows, and have no part in the periods. */
  readonly flags: readonly string[];
  /** The tables that group or filter rows, and would have to move with the time if they were date tables. */
  readonly doubtfulTables: readonly DateTable[];
  readonly range: TimeRange;
  /** The selected dimensions that a period decides: its grains, and parts and calendar columns no finer than it. */
  readonly dimensions: readonly Dimension[];
  /** Conditions on such dimensions. Like the range, they pick periods. */
  readonly periodFilters: readonly Where[];
  /** All other conditions. */
  readonly rowFilters: readonly Where[];
}

/**
 * `purpose` names what needs the axis, for errors. A window gives its measure's `base`, and may then take its periods
 * from parts and calendar columns. `fill` takes them only from a selected grain.
 */
export function findAxis(
  dimensions: readonly Dimension[],
  filters: readonly Where[],
  purpose: string,
  context: Context,
  base?: string,
): Axis {
  const field = axisField(dimensions, filters, purpose, context, base);
  const selected = finestGrain(field, dimensions, purpose, context);
  const related = relatedTimeFields(field, base, context);
  const isBound = (filter: Where): boolean => related.sameTime.includes(boundedField(filter, context) ?? '');
  const range = intersection(filters.filter(isBound).flatMap((filter) => rangeOf(filter, context) ?? []));
  const conditions = filters.filter((filter) => !isBound(filter));

  const tested = conditions
    .flatMap(testsIn)
    .flatMap(({ subject, test }) => (test.operator === 'isNull' ? [] : subject));
  const used = new Set([...dimensions, ...tested].flatMap(fieldsIn));
  const ofDateTable = [...used].filter((name) => base !== undefined && related.dateTable?.columns.has(name));
  const flags = ofDateTable.filter((name) => context.dimension(name).type.kind === 'boolean');
  const others = [...used].filter((name) => !related.sameTime.includes(name) && !related.formulas.has(name));
  const doubtfulTables =
    base === undefined ? [] : possibleDateTables(onlyField(context.expressionOf(field, base)), others, base, context);
  const readsDateTable = ofDateTable.length > flags.length && !(selected && isWithinDay(selected));

  const axisBy = (grain: Grain | undefined): Axis => {
    const isLookedUp = (name: string): boolean => readsDateTable && ofDateTable.includes(name) && !flags.includes(name);
    const isDecided = (dimension: Dimension): boolean => {
      const leaves = leavesOf(dimension);
      return (
        leaves.length > 0 && leaves.every((leaf) => isLookedUp(leaf.name) || isDecidedBy(leaf, grain, related, context))
      );
    };
    const picksPeriods = (filter: Where): boolean =>
      testsIn(filter).some(({ test }) => test.operator !== 'isNull') &&
      testsIn(filter).every(
        ({ subject }) => isDecided(subject) && !(subject.kind === 'field' && related.sameTime.includes(subject.name)),
      );
    const periodFilters = conditions.filter(picksPeriods);
    const rowFilters = conditions.filter((filter) => !picksPeriods(filter));
    const decided = dimensions.filter(isDecided);
    const layout = { grain, selected, hasRuns: readsDateTable, readsDateTable, flags, doubtfulTables };
    return { field, related, ...layout, range, dimensions: decided, periodFilters, rowFilters };
  };
  const axis = readsDateTable
    ? axisOfDateTable(axisBy('DAY'), selected, purpose, context)
    : (base !== undefined && axisOfLabels(selected, axisBy, purpose, context)) || axisBy(selected);

  const tests = axis.rowFilters.flatMap(testsIn).filter(({ test }) => test.operator !== 'isNull');
  if (tests.some(({ subject }) => namesTimes(subject, related, context))) throw notOneRange(field, purpose, context);
  const unmoved = tests.flatMap(({ subject }) => fieldsIn(subject)).find((name) => mayNameTimes(name, axis));
  if (base !== undefined && unmoved !== undefined) {
    throw badQuery(
      `${purpose} cannot tell which stretch of time the filter on ${unmoved} stands for, and so cannot move it. ` +
        "Filter on the time with during, or put the condition in the measure's own where.",
    );
  }
  if (axis.grain) checkPeriodCount(range, axis.grain, purpose);
  return axis;
}

/** Whether the field is made of the time in a way that may tie each value to one stretch, as a fiscal year's name does. */
export function mayNameTimes(field: string, { related, flags }: Axis): boolean {
  return related.opaque.includes(field) && !related.weekly.includes(field) && !flags.includes(field);
}

/** A filter on weekdays cuts into longer periods, and so filters their rows, as it does when the grain is WEEK. */
function filtersOnDays({ periodFilters, related }: Axis, context: Context): Where[] {
  const isDaily = (leaf: FieldDimension): boolean => {
    const label = timeLabel(leaf, related, context);
    return label?.grain === 'DAY' && label.recurs;
  };
  return periodFilters.filter((filter) => testsIn(filter).every(({ subject }) => leavesOf(subject).every(isDaily)));
}

function withRowFilters(axis: Axis, filters: readonly Where[]): Axis {
  const periodFilters = axis.periodFilters.filter((filter) => !filters.includes(filter));
  return { ...axis, periodFilters, rowFilters: [...axis.rowFilters, ...filters] };
}

function axisOfDateTable(daily: Axis, selected: Grain | undefined, purpose: string, context: Context): Axis {
  const subjects = daily.periodFilters.flatMap(testsIn).map(({ subject }) => subject);
  checkCalendarZone({ ...daily, dimensions: [...daily.dimensions, ...subjects] }, purpose, context);
  return selected === 'DAY' ? daily : withRowFilters(daily, filtersOnDays(daily, context));
}

const COARSEST_FIRST = [
  'YEAR',
  'FISCAL_YEAR',
  'ISO_YEAR',
  'QUARTER',
  'FISCAL_QUARTER',
  'MONTH',
  'WEEK',
  'DAY',
  'HOUR',
] as const;

/**
 * The axis whose periods are the groups of as many parts and calendar columns as possible, each group being one
 * unbroken stretch of time. Nothing if they give no finer periods than the selected grain does.
 */
function axisOfLabels(
  selected: Grain | undefined,
  axisBy: (grain: Grain | undefined) => Axis,
  purpose: string,
  context: Context,
): Axis | undefined {
  const labelsOf = (axis: Axis): Dimension[] => axis.dimensions.filter(({ kind }) => kind !== 'formula');
  const given = axisBy(selected);
  const isDate = context.dimension(given.field).type.kind === 'date';
  const finer = COARSEST_FIRST.filter((grain) => !selected || nestsIn(grain, selected, context.calendar))
    .filter((grain) => !(isDate && grain === 'HOUR'))
    .map((grain) => ({ ...axisBy(grain), grain }))
    .filter((axis) => labelsOf(axis).length > labelsOf(given).length);
  const candidates = uniqueBy(finer, (axis) => JSON.stringify(labelsOf(axis)));
  for (const axis of candidates.sort((a, b) => labelsOf(b).length - labelsOf(a).length)) {
    const dimensions = labelsOf(axis);
    const layoutUnder = (filters: readonly Where[]) => groupLayout({ ...axis, dimensions, filters }, context);
    const cutting = filtersOnDays(axis, context);
    const uncut = withRowFilters(axis, cutting);
    const filtersRows = cutting.length > 0 && layoutUnder(uncut.periodFilters) === 'runs';
    const layout = filtersRows ? 'runs' : layoutUnder(axis.periodFilters);
    if (layout === 'gaps') continue;
    checkCalendarZone(axis, purpose, context);
    if (layout === 'periods') return axis;
    return { ...(filtersRows ? uncut : axis), hasRuns: true, dimensions };
  }
  return undefined;
}

function isDecidedBy(
  leaf: FieldDimension,
  grain: Grain | undefined,
  related: RelatedTimeFields,
  context: Context,
): boolean {
  const label = timeLabel(leaf, related, context);
  return grain !== undefined && label !== undefined && nestsIn(grain, label.grain, context.calendar);
}

/** Calendars and formulas read a time in the model's zone, so in another zone their months are not the time's months. */
function checkCalendarZone({ related, dimensions }: Axis, purpose: string, context: Context): void {
  if (context.calendar.zone === context.sessionZone) return;
  const kinds = new Set(related.sameTime.map((name) => context.dimension(name).type.kind));
  const readsCalendar =
    kinds.has('date') || dimensions.flatMap(leavesOf).some(({ name }) => !related.sameTime.includes(name));
  if (!readsCalendar || !kinds.has('timestamptz')) return;
  throw badQuery(
    `${purpose} cannot follow a calendar or formula in the time zone ${context.calendar.zone}, as its days are those ` +
      `of ${context.sessionZone}. Ask in that zone, or select the time with a grain.`,
  );
}

/** Whether the dimension has one value throughout each period of the field's grain. */
export function decidedBy(dimension: Dimension, field: string, grain: Grain | undefined, context: Context): boolean {
  const leaves = leavesOf(dimension);
  return (
    grain !== undefined &&
    leaves.length > 0 &&
    leaves.every((leaf) => {
      const own = leaf.name === field ? grainOf(leaf, context) : undefined;
      return own !== undefined && addsUpTo(grain, own, context.calendar);
    })
  );
}

/** The time field that the condition limits to one range, if it does. */
export function boundedField(filter: Where, context: Context): string | undefined {
  return filter.kind === 'test' && filter.subject.kind === 'field' && rangeOf(filter, context)
    ? filter.subject.name
    : undefined;
}

export function rangeOf(filter: Where, context: Context): TimeRange | undefined {
  if (filter.kind !== 'test' || filter.subject.kind !== 'field') return undefined;
  return context.isTime(filter.subject.name) ? rangeOfTest(filter.test, context.calendar) : undefined;
}

function axisField(
  dimensions: readonly Dimension[],
  filters: readonly Where[],
  purpose: string,
  context: Context,
  base: string | undefined,
): string {
  // A date that is `date_trunc('month', …)`, or a date table's `month_start`, names a month and not its first day.
  const isLabel = (name: string): boolean => {
    if (base === undefined) return false;
    const day = dayUnder(name, base, context);
    return day ? !isSameField(day, onlyField(context.expressionOf(name, base))) : !!timeFormulaOf(name, base, context);
  };
  const grained = dimensions.flatMap((each) => (each.kind === 'grain' ? [each.name] : []));
  const bounded = filters.flatMap((filter) => boundedField(filter, context) ?? []);
  const dates = dimensions.flatMap((each) =>
    each.kind === 'field' && grainOf(each, context) && !isLabel(each.name) ? [each.name] : [],
  );
  const parts = dimensions.flatMap((each) => (each.kind === 'part' ? [each.name] : []));
  const named = [grained, bounded, dates, parts].find((names) => names.length > 0);
  const candidates = [...new Set(named ?? (base === undefined ? [] : timesUnder(dimensions, filters, base, context)))];
  const chosen = candidates.length === 1 ? candidates[0] : candidates.find((name) => name === context.view.time);
  if (chosen !== undefined) return chosen;
  throw badQuery(
    candidates.length === 0
      ? `${purpose} needs a time axis. Select a time field with a grain, or bound one in where.`
      : `${purpose} could follow ${candidates.join(' or ')}. Use only one of them, or make one the view's time.`,
  );
}

/**
 * The times that the selected calendar columns and formulas are made of, and the days of the date tables whose columns
 * are selected or filtered. Of several, the view's time is preferred.
 */
function timesUnder(
  dimensions: readonly Dimension[],
  filters: readonly Where[],
  base: string,
  context: Context,
): string[] {
  const isOnDateTable = (name: string): boolean => dayUnder(name, base, context) !== undefined;
  const names = [...dimensions.flatMap(fieldsIn), ...filters.flatMap(fieldsInFilter).filter(isOnDateTable)];
  const isFlag = (name: string): boolean => isOnDateTable(name) && context.dimension(name).type.kind === 'boolean';
  const found = names
    .filter((name) => !isFlag(name))
    .flatMap((name) => {
      const under = timeUnder(name, base, context);
      return under ? [{ name, ...under }] : [];
    });
  const viewTime = viewTimeOf(base, context);
  const dateTables = dateTablesOf(viewTime, base, context).map(({ path }) => pathKey(path));
  const calendars = [...calendarsOf(viewTime, base, context), ...dateTables];
  const preferred = found.filter(({ time }) => isSameField(time, viewTime) || calendars.includes(pathKey(time.path)));
  const chosen = uniqueBy(preferred.length > 0 ? preferred : found, ({ time }) => pathKey([...time.path, time.name]));
  return chosen.map(({ name, timeType }) => addTimeUnder(name, timeType, context));
}

function finestGrain(
  field: string,
  dimensions: readonly Dimension[],
  purpose: string,
  context: Context,
): Grain | undefined {
  const grains = dimensions.flatMap((each) => {
    if (each.kind === 'part' || each.kind === 'formula' || each.name !== field) return [];
    dimensionType(each, context);
    const grain = grainOf(each, context);
    if (!grain) throw badQuery(`${purpose} works on periods, so ${field} must be selected with a grain.`);
    return [grain];
  });
  const finest = grains.find((fine) => grains.every((coarse) => nestsIn(fine, coarse, context.calendar)));
  if (finest || grains.length === 0) return finest;
  throw badQuery(
    `${purpose} needs one series of periods, and ${grains.join(' and ')} cut across each other. Drop one.`,
  );
}

/** Whether the subject tells particular times apart, unlike a weekday or a month of any year. */
function namesTimes(subject: Dimension, related: RelatedTimeFields, context: Context): boolean {
  return leavesOf(subject).some((leaf) => {
    const label = timeLabel(leaf, related, context);
    if (label) return !label.recurs && (leaf.kind !== 'part' || leaf.part.endsWith('YEAR'));
    return related.sameTime.includes(leaf.name) || (related.opaque.includes(leaf.name) && context.isTime(leaf.name));
  });
}

function notOneRange(field: string, purpose: string, context: Context): Error {
  if (context.addedDimensions.has(field)) {
    return badQuery(
      `${purpose} needs each group to be one unbroken stretch of time that the filter keeps whole. ` +
        'Select the year too, or filter on a time with during.',
    );
  }
  return badQuery(
    `${purpose} needs the filter on ${field} to be one range. Use during, gt, gte, lt or lte at the top of where.`,
  );
}

const SHORTEST_MINUTES = { minutes: 1, hours: 60, days: 1440, months: 28 * 1440 };

function checkPeriodCount({ start, end }: TimeRange, grain: Grain, purpose: string): void {
  if (!start || !end || isUneven(grain)) return;
  const { unit, count } = GRAIN_LENGTHS[grain];
  const { minutes } = start.wall.until(end.wall, { largestUnit: 'minutes' });
  if (minutes / (SHORTEST_MINUTES[unit] * count) > MAX_PERIODS) throw badQuery(tooManyPeriods(purpose));
}

export function tooManyPeriods(purpose: string): string {
  return `${purpose} would make more than ${MAX_PERIODS} periods. Use a coarser grain, or a narrower time filter.`;
}
