import type { BaseDimension, Path, RowExpression, RowReference } from '../../bind/generation.ts';
import { CALENDAR_COLUMNS } from '../../bind/tables/calendar.ts';
import { type DataType, isTimeKind, TYPES } from '../../query/data-type.ts';
import { badQuery } from '../../query/errors.ts';
import { holes } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { type DateTable, dateTableAt, dateTablesOf, dayUnder, isByDateKey, isKeyedBeside } from './date-tables.ts';
import { type FieldReference, onlyField, pathKey, samePath } from './steps.ts';
import { recursWeekly, type TimeFormula, timeFormulaOf } from './time-formulas.ts';

/** The query's fields that are derived from a time field. A window must move them along with its periods. */
export interface RelatedTimeFields {
  /** The field, and those that are the same time: under another name, or by joining the calendar whose date it is. */
  readonly sameTime: readonly string[];
  /** The fields that are a column of the calendar row for that time, each with the column's name. */
  readonly calendar: ReadonlyMap<string, string>;
  readonly formulas: ReadonlyMap<string, TimeFormula>;
  /** The others that the model's own SQL or date table makes of the time alone. Only the database knows their values. */
  readonly opaque: readonly string[];
  /** Those of `opaque` whose values come round every week, such as a formula for mornings. */
  readonly weekly: readonly string[];
  /** The user's own table for the time's days, with those of `opaque` that are its columns. */
  readonly dateTable: DateTable | undefined;
}

/** As `base` sees the fields; without one, as the first base that reaches the field does. */
export function relatedTimeFields(field: string, base: string | undefined, context: Context): RelatedTimeFields {
  const from = base ?? [...context.dimension(field).byBase.keys()][0] ?? '';
  const own = context.expressionOf(field, from);
  const calendars = calendarsOf(onlyField(own), from, context);
  const ownPath = pathKey(onlyField(own)?.path ?? []);
  const originsOf = (expression: RowExpression): string =>
    [...new Set(origins(expression, [], from, context))].sort().join();
  const related = {
    sameTime: [field],
    calendar: new Map<string, string>(),
    formulas: new Map<string, TimeFormula>(),
    opaque: [] as string[],
  };
  for (const other of context.fields.map((name) => context.field(name))) {
    const expression = other.kind === 'dimension' && other.name !== field && other.byBase.get(from)?.expression;
    if (!expression) continue;
    const reference = onlyField(expression);
    const formula = timeFormulaOf(other.name, from, context);
    const isOnCalendar = reference && calendars.includes(pathKey(reference.path));
    const leadsToOwn = onlyField(own)?.name === 'date' && calendarsOf(reference, from, context).includes(ownPath);
    if (leadsToOwn || JSON.stringify(expression) === JSON.stringify(own)) related.sameTime.push(other.name);
    else if (isOnCalendar && CALENDAR_COLUMNS.has(reference.name)) related.calendar.set(other.name, reference.name);
    else if (formula && isSameField(formula.time, onlyField(own))) related.formulas.set(other.name, formula);
    else if (
      originsOf(expression) === originsOf(own) ||
      isKeyedBeside(reference, onlyField(own), from, context) ||
      (context.isTime(other.name) && isKeyedBeside(onlyField(own), reference, from, context))
    ) {
      related.opaque.push(other.name);
    }
  }
  const weekly = related.opaque.filter((name) => recursWeekly(name, from, context));
  return { ...related, weekly, dateTable: dateTableOf(onlyField(own), related.opaque, from, context) };
}

/** Of the time's date tables, the one that has the most of the fields. */
function dateTableOf(
  time: FieldReference | undefined,
  fields: readonly string[],
  base: string,
  context: Context,
): DateTable | undefined {
  const tables = dateTablesOf(time, base, context).map((place) => dateTableAt(place, fields, base, context));
  return tables.sort((a, b) => b.columns.size - a.columns.size)[0];
}

/** Whether a window may have to move the field: it is a time, or is made of one. */
export function isOfSomeTime(field: string, context: Context): boolean {
  const bases = [...context.dimension(field).byBase.keys()];
  return context.isTime(field) || bases.some((base) => timeUnder(field, base, context));
}

/** The stored columns that decide an expression. A table that is joined by a time or a date key is decided by it. */
function origins(expression: RowExpression, at: Path, base: string, context: Context): string[] {
  return holes(expression).flatMap((reference) => {
    if (reference.kind !== 'field' && reference.kind !== 'column') return [];
    const path = reference.kind === 'field' ? [...at, ...reference.path] : at;
    for (const [index, step] of path.entries()) {
      const child = path.slice(0, index);
      const join = context.tableAt(base, child).joins.get(step);
      const matched = join?.by.length === 1 && context.table(step).columns.get(join.to[0] ?? join.between?.[0] ?? '');
      if (join && matched && (isTimeKind(matched.kind) || isByDateKey(join, context)))
        return origins(join.by.flat(), child, base, context);
    }
    const definition = context.tableAt(base, path).dimensions.get(reference.name)?.definition;
    const isFormula = reference.kind === 'field' && definition?.kind === 'formula';
    return isFormula ? origins(definition.expression, path, base, context) : [pathKey([...path, reference.name])];
  });
}

/** The paths of the calendars whose date the field is, or that are joined by it. */
export function calendarsOf(field: Omit<FieldReference, 'kind'> | undefined, base: string, context: Context): string[] {
  if (!field) return [];
  const table = context.tableAt(base, field.path);
  if (table.isCalendar) return field.name === 'date' ? [pathKey(field.path)] : [];
  const isField = (each: RowReference): boolean =>
    each.kind === 'field' && each.path.length === 0 && each.name === field.name;
  return [...table.joins.values()]
    .filter(({ parent, by }) => context.table(parent).isCalendar && by.flatMap(holes).some(isField))
    .map(({ parent }) => pathKey([...field.path, parent]));
}

export function isSameField(a: FieldReference, b: FieldReference | undefined): boolean {
  return a.name === b?.name && samePath(a.path, b.path);
}

/** The time that the field is made of: the date of its calendar or date table, or what its formula reads. */
export function timeUnder(
  field: string,
  base: string,
  context: Context,
): { time: FieldReference; timeType: DataType } | undefined {
  const path = onlyField(context.expressionOf(field, base))?.path;
  const isOnCalendar = path && context.tableAt(base, path).isCalendar;
  const time = isOnCalendar ? ({ kind: 'field', path, name: 'date' } as const) : dayUnder(field, base, context);
  return time ? { time, timeType: TYPES.date } : timeFormulaOf(field, base, context);
}

/** A query by year and month may name no time. This adds the one that such a field is made of, and gives its name. */
export function addTimeUnder(field: string, type: DataType, context: Context): string {
  const byBase = new Map<string, BaseDimension>();
  for (const base of context.dimension(field).byBase.keys()) {
    const under = timeUnder(field, base, context);
    if (!under) continue;
    if (context.grant.access.role.hides(context.tableAt(base, under.time.path).name, under.time.name)) {
      throw badQuery(`A window by ${field} needs the date that it is made of, which your profile hides.`);
    }
    byBase.set(base, { expression: [under.time], type: under.timeType });
  }
  const name = `the time under ${field}`;
  context.addedDimensions.set(name, { kind: 'dimension', name, label: name, type, byBase });
  return name;
}
