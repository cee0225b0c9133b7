// Models often spell a part of a time as a formula: `extract(month from ordered_at)`, `date_trunc('month', ordered_at)`
// or `to_char(ordered_at, 'YYYY-MM')`. Recognising these lets a window treat them as it does a calendar's columns.
import type { Node } from 'libpg-query';
import type { Path, RowExpression, Table } from '../../bind/generation.ts';
import { remember } from '../../query/collections.ts';
import { type DataType, isTimeKind } from '../../query/data-type.ts';
import { POSTGRES_GRAINS, POSTGRES_PARTS } from '../../query/periods.ts';
import type { Grain, Part } from '../../query/query.ts';
import { parseStatements, qualifiedName, walk, withoutPositions } from '../../sql/parse.ts';
import { holes } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { type FieldReference, onlyField } from './steps.ts';

export type TimeReading = { readonly grain: Grain } | { readonly part: Part };

export interface TimeFormula {
  /** Its one hole is the time. */
  readonly template: RowExpression;
  readonly type: DataType;
  readonly time: FieldReference;
  readonly timeType: DataType;
  /** The formula tells two times apart exactly when one of these does. */
  readonly readings: readonly TimeReading[];
}

const known = new WeakMap<RowExpression, readonly TimeReading[]>();

/** Nothing unless the view's field is such a formula, written in the view or on a table. */
export function timeFormulaOf(field: string, base: string, context: Context): TimeFormula | undefined {
  const entry = context.dimension(field).byBase.get(base);
  const named = entry && onlyField(entry.expression);
  const definition = named && context.tableAt(base, named.path).dimensions.get(named.name)?.definition;
  const template = definition?.kind === 'formula' ? definition.expression : entry?.expression;
  const [hole, ...others] = holes(template ?? []);
  if (!entry || !template || hole?.kind !== 'field' || others.length > 0 || onlyField(template)) return undefined;
  const time = { ...hole, path: [...(named?.path ?? []), ...hole.path] };
  const timeType = context.tableAt(base, time.path).dimensions.get(time.name)?.type;
  if (!timeType || !isTimeKind(timeType.kind)) return undefined;
  const readings = remember(known, template, () => readingsOf(parsed(template)));
  // Postgres's weeks always start on Monday.
  const isOtherWeek =
    context.calendar.weekStart !== 1 && readings.some((each) => 'grain' in each && each.grain === 'WEEK');
  return readings.length > 0 && !isOtherWeek ? { template, type: entry.type, time, timeType, readings } : undefined;
}

/** The expression with each formula of the table's dimensions written out. */
function writtenOut(
  expression: RowExpression,
  tableAt: (path: Path) => Table | undefined,
  at: Path = [],
): RowExpression {
  return expression.flatMap((part): RowExpression => {
    if (typeof part === 'string' || part.kind !== 'field') return [part];
    const path = [...at, ...part.path];
    const definition = tableAt(path)?.dimensions.get(part.name)?.definition;
    return definition?.kind === 'formula'
      ? ['(', ...writtenOut(definition.expression, tableAt, path), ')']
      : [{ ...part, path }];
  });
}

/** Whether the value is the table's time of that name, or the day on which it falls. */
export function isDayOf(value: RowExpression, time: string, table: Table): boolean {
  const [written, own] = [value, [{ kind: 'field', path: [], name: time } as const]].map((each) =>
    writtenOut(each, (path) => (path.length === 0 ? table : undefined)),
  ) as [RowExpression, RowExpression];
  const withoutDateCasts = (node: Node | undefined): Node | undefined =>
    node && 'TypeCast' in node && qualifiedName(node.TypeCast.typeName?.names).name === 'date'
      ? withoutDateCasts(node.TypeCast.arg)
      : node;
  const spelling = (each: RowExpression): string =>
    JSON.stringify(holes(each)) + withoutPositions(withoutDateCasts(parsed(each)));
  return spelling(written) === spelling(own);
}

const WEEKLY_UNITS = /^(dow|isodow|hour|minute|second)$/i;
const WEEKLY_PATTERN = /^(\W|FM|TM|DAY|DY|ID|D\b|HH24|HH12|HH|MI|SS|AM|PM)*$/i;

/** Whether the field reads no more of a time than its weekday and clock, so that its values come round every week. */
export function recursWeekly(field: string, base: string, context: Context): boolean {
  let readsMore = false;
  const expression = writtenOut(context.expressionOf(field, base), (path) => context.tableAt(base, path));
  walk(parsed(expression), (node) => {
    if (isTheTime(node)) readsMore = true;
    if (!('FuncCall' in node)) return undefined;
    const { name } = qualifiedName(node.FuncCall.funcname);
    const [first, second] = node.FuncCall.args ?? [];
    const isPart = (name === 'extract' || name === 'date_part') && WEEKLY_UNITS.test(textOf(first));
    return isPart || (name === 'to_char' && WEEKLY_PATTERN.test(textOf(second) || 'unknown')) ? false : undefined;
  });
  return !readsMore;
}

function parsed(template: RowExpression): Node | undefined {
  const [statement] = parseStatements(
    `select ${template.map((part) => (typeof part === 'string' ? part : ' t ')).join('')}`,
  );
  const [target] = statement && 'SelectStmt' in statement ? (statement.SelectStmt.targetList ?? []) : [];
  return target && 'ResTarget' in target ? target.ResTarget.val : undefined;
}

const isTheTime = (node: Node | undefined): boolean => !!node && 'ColumnRef' in node;
const textOf = (node: Node | undefined): string => (node && 'A_Const' in node && node.A_Const.sval?.sval) || '';

function readingsOf(node: Node | undefined): TimeReading[] {
  if (node && 'TypeCast' in node) {
    const { arg, typeName } = node.TypeCast;
    const type = typeName?.typmods ? '' : qualifiedName(typeName?.names).name;
    if (type === 'date' && isTheTime(arg)) return [{ grain: 'DAY' }];
    const keepsApart = (each: TimeReading): boolean =>
      'part' in each ? /^(int[248]|numeric|text)$/.test(type) : type === 'date' && each.grain !== 'HOUR';
    const readings = readingsOf(arg);
    return readings.every(keepsApart) ? readings : [];
  }
  if (!node || !('FuncCall' in node) || node.FuncCall.args?.length !== 2) return [];
  const { schema = 'pg_catalog', name } = qualifiedName(node.FuncCall.funcname);
  const [first, second] = node.FuncCall.args;
  if (schema !== 'pg_catalog') return [];
  if (name === 'to_char') return isTheTime(first) ? readingsOfPattern(textOf(second)) : [];
  const unit = isTheTime(second) ? textOf(first).toUpperCase() : '';
  const grain = name === 'date_trunc' && POSTGRES_GRAINS.find((each) => each === unit && each !== 'MINUTE');
  const part = (name === 'extract' || name === 'date_part') && POSTGRES_PARTS.get(unit);
  return grain ? [{ grain }] : part ? [{ part }] : [];
}

const PATTERN_PARTS: ReadonlyMap<string, Part> = new Map([
  ['YYYY', 'YEAR'],
  ['IYYY', 'ISO_YEAR'],
  ['Q', 'QUARTER'],
  ['MM', 'MONTH'],
  ['MON', 'MONTH'],
  ['MONTH', 'MONTH'],
  ['IW', 'ISO_WEEK'],
  ['DD', 'DAY_OF_MONTH'],
  ['DY', 'DAY_OF_WEEK'],
  ['DAY', 'DAY_OF_WEEK'],
  ['HH24', 'HOUR'],
]);

function readingsOfPattern(pattern: string): TimeReading[] {
  const words =
    pattern
      .replace(/"[^"]*"/g, ' ')
      .toUpperCase()
      .match(/[A-Z]+\d*/g) ?? [];
  const parts = words.flatMap((word) => PATTERN_PARTS.get(word.replace(/^FM/, '')) ?? []);
  return parts.length === words.length ? parts.map((part) => ({ part })) : [];
}
