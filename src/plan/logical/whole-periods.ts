import type { Path, Table } from '../../bind/generation.ts';
import { CALENDAR_COLUMNS } from '../../bind/tables/calendar.ts';
import { badQuery } from '../../query/errors.ts';
import { GRAIN_LENGTHS, isUneven, lengthOf, nestsIn, requireGrains } from '../../query/periods.ts';
import type { Dimension, Grain, Span, Where } from '../../query/query.ts';
import { keepsPeriodsWhole } from '../../query/time-range.ts';
import { type FieldDimension, fieldsIn, fieldsInFilter, leavesOf, testsIn } from '../../query/walk.ts';
import type { Context } from '../context.ts';
import { type DatePlace, type DateTable, dateTableAt, dateTablesOf, keyedDateTables } from './date-tables.ts';
import { calendarsOf } from './related-times.ts';
import type { Scan } from './scan.ts';
import { fieldReferences, pathKey, samePath } from './steps.ts';
import { grainOf } from './time-labels.ts';
import { movesWholePeriods, type Window } from './window.ts';

interface MeasureRows extends Pick<Scan, 'base' | 'dimensions' | 'filters'> {
  readonly homePath: Path;
  readonly window: Window | undefined;
}

/** Whether the home's rows each stand for a period (a month's budget) that the query would cut into. */
export function cutsPeriods({ base, homePath, dimensions, filters, window }: MeasureRows, context: Context): boolean {
  const home = context.tableAt(base, homePath);
  const { period } = home;
  if (!period) return false;
  const { calendar } = context;
  const referencesOf = (field: string) => fieldReferences(context.expressionOf(field, base));
  const isPeriod = (field: string): boolean =>
    referencesOf(field).some(({ name, path }) => name === period.field && samePath(path, homePath));
  const time = { path: homePath, name: period.field };
  const [calendars, dateTables] = [calendarsOf(time, base, context), dateTablesOf(time, base, context)];
  const calendarFields = (field: string): string[] =>
    referencesOf(field).flatMap(({ name, path }) => {
      if (calendars.includes(pathKey(path))) return [name];
      // Of a date table's columns, only the day has a known meaning: that of a calendar's date.
      return dateTables.some((each) => each.day === name && samePath(each.path, path)) ? ['date'] : [];
    });
  const isPeriodTime = (field: string): boolean =>
    context.isTime(field) && (isPeriod(field) || calendarFields(field).length > 0);
  const isCoarse = (grain: Grain | undefined): boolean => grain !== undefined && nestsIn(period.unit, grain, calendar);
  const inOtherZone = (field: string): boolean =>
    context.dimension(field).byBase.get(base)?.type.kind === 'timestamptz' && calendar.zone !== context.sessionZone;

  const isLeftToStatement = (field: string): boolean =>
    dateTables.some((place) => dateTableAt(place, [field], base, context).columns.size > 0);

  const cuts = (leaf: FieldDimension): boolean => {
    if (!isPeriodTime(leaf.name)) {
      const isFine = (column: string): boolean => !isCoarse(CALENDAR_COLUMNS.get(column)?.grain);
      return !isLeftToStatement(leaf.name) && calendarFields(leaf.name).some(isFine);
    }
    // With no grain, a field that only this table gives names its periods; a shared one names days.
    const { byBase } = context.dimension(leaf.name);
    if (leaf.kind === 'field' && byBase.size === 1 && isPeriod(leaf.name)) return false;
    return inOtherZone(leaf.name) || !isCoarse(grainOf(leaf, context));
  };
  const tests = filters.flatMap(testsIn);
  const boundsTime = (subject: Dimension) => subject.kind === 'field' && isPeriodTime(subject.name);
  const filterCuts = tests.some(
    ({ subject, test }) =>
      subject.kind === 'field' &&
      boundsTime(subject) &&
      (inOtherZone(subject.name) || !keepsPeriodsWhole(test, period.unit, calendar)),
  );
  const cutting = [...dimensions, ...tests.map(({ subject }) => subject).filter((each) => !boundsTime(each))].filter(
    (each) => leavesOf(each).some(cuts),
  );
  if (filterCuts || cutting.some((each) => each.kind !== 'formula')) return true;
  const [unknown] = cutting.flatMap(leavesOf).filter(cuts);
  if (unknown) throw mayCut(unknown.name, home.name, period.unit);
  return window !== undefined && isPeriodTime(window.axis.field) && windowCuts(window, period.unit, context);
}

/** A date table's columns that may cut into the home's periods, as its `week` cuts into months. Only its rows can tell. */
export interface PossibleCut {
  readonly home: Table;
  readonly dateTable: DateTable;
  /** The table is joined by a key, which need not stand for the day of the period. */
  readonly isByKey: boolean;
  /** Each must keep one value throughout a period. */
  readonly labels: readonly Dimension[];
  /** Together they must keep or drop each period whole. */
  readonly filters: readonly Where[];
}

export function possibleCuts({ base, homePath, dimensions, filters }: MeasureRows, context: Context): PossibleCut[] {
  const home = context.tableAt(base, homePath);
  if (!home.period) return [];
  const fields = [...dimensions.flatMap(fieldsIn), ...filters.flatMap(fieldsInFilter)];
  const cutAt = (place: DatePlace, isByKey: boolean): PossibleCut[] => {
    const dateTable = dateTableAt(place, fields, base, context);
    const isOnTable = (field: string): boolean => dateTable.columns.has(field);
    const own = filters.filter(
      (filter) => fieldsInFilter(filter).length > 0 && fieldsInFilter(filter).every(isOnTable),
    );
    const mixed = filters
      .filter((filter) => !own.includes(filter))
      .flatMap(testsIn)
      .map(({ subject }) => subject);
    const labels = [...dimensions, ...mixed].flatMap((each): Dimension[] =>
      fieldsIn(each).length > 0 && fieldsIn(each).every(isOnTable)
        ? [each]
        : leavesOf(each).filter(({ name }) => isOnTable(name)),
    );
    return dateTable.columns.size > 0 ? [{ home, dateTable, isByKey, labels, filters: own }] : [];
  };
  return [
    ...dateTablesOf({ path: homePath, name: home.period.field }, base, context).flatMap((place) => cutAt(place, false)),
    ...keyedDateTables(homePath, base, context).flatMap((place) => cutAt(place, true)),
  ];
}

/** A formula may well keep periods whole, and then a null would be wrong. */
function mayCut(field: string, table: string, unit: Grain): Error {
  const period = unit.toLowerCase();
  return badQuery(
    `Each row of ${table} covers a whole ${period}, which this expression over ${field} may cut. ` +
      `Write it over date_trunc('${period}', ${field}), or compare ${field} itself with constants.`,
  );
}

export function windowCuts({ ago, rolling, toDate }: Window, unit: Grain, { calendar }: Context): boolean {
  requireGrains([unit], calendar);
  const isWhole = (span: Span): boolean =>
    isUneven(span.unit) || isUneven(unit)
      ? isUneven(span.unit) && nestsIn(unit, span.unit, calendar)
      : movesWholePeriods(lengthOf(span.count, span.unit), GRAIN_LENGTHS[unit]);
  const spansAreWhole = [ago, rolling].every((span) => span === undefined || isWhole(span));
  return !spansAreWhole || (toDate !== undefined && toDate !== 'ALL' && !nestsIn(unit, toDate, calendar));
}
