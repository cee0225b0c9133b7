import type { ViewDimension } from '../../../../bind/generation.ts';
import { POSTGRES_PARTS } from '../../../../query/periods.ts';
import { type Dimension, GRAINS, type Grain } from '../../../../query/query.ts';
import { isShownAsText } from '../../types.ts';
import {
  castTo,
  constantText,
  type Expr,
  fieldValue,
  hasRole,
  isForm,
  isTime,
  mapArgs,
  readsField,
  readsMeasure,
} from '../expr.ts';
import type { Context } from '../scope.ts';

/** An expression as a dimension of a query. Its value is the dimension's, cast to `castTo` if that is given. */
export interface PlainDimension {
  readonly dimension: Exclude<Dimension, { kind: 'formula' }>;
  readonly field: ViewDimension;
  /** The type of the dimension's value. */
  readonly type: string | undefined;
  readonly castTo?: string;
}

const HOLDS_ANY_PART = ['int4', 'int8', 'numeric', 'float8'];

export function isDimension(expr: Expr): boolean {
  return readsField(expr) && !readsMeasure(expr) && !hasRole(expr, 'aggregate', 'window', 'set');
}

/** The time field in an expression that keeps its date and, unless `dateOnly`, its reading of the clock. */
function timeField(expr: Expr | undefined, dateOnly: boolean): ViewDimension | undefined {
  if (!expr || !isTime(expr.type)) return undefined;
  if (expr.kind === 'field')
    return expr.field.kind === 'dimension' && (dateOnly || expr.type !== 'date') ? expr.field : undefined;
  return isForm(expr, 'cast') && dateOnly ? timeField(expr.args[0], dateOnly) : undefined;
}

function atGrain(field: ViewDimension, grain: Grain, castTo?: string): PlainDimension {
  const isDate = grain !== 'MINUTE' && grain !== 'HOUR';
  const dimension =
    grain === 'DAY' && field.type.kind === 'date'
      ? ({ kind: 'field', name: field.name } as const)
      : ({ kind: 'grain', name: field.name, grain } as const);
  return { dimension, field, type: isDate ? 'date' : field.type.kind, castTo };
}

function truncation(
  unit: string | undefined,
  value: Expr | undefined,
  type: string,
  { generation }: Context,
): PlainDimension | undefined {
  // Besides Postgres's own units, it takes fiscal_year, iso_year and the grains of the model's calendars.
  const grain = [...GRAINS, ...generation.calendars.flatMap(({ grains }) => grains)].find((each) => each === unit);
  // Postgres's weeks always start on Monday.
  if (!grain || (grain === 'WEEK' && generation.model.settings.week_start !== 'monday')) return undefined;
  const field = timeField(value, grain !== 'MINUTE' && grain !== 'HOUR');
  return field && atGrain(field, grain, type);
}

function afterCast(value: Expr, type: string, context: Context): PlainDimension | undefined {
  const inner = plainDimension(value, context);
  const isLossless =
    inner?.dimension.kind === 'part' ? HOLDS_ANY_PART.includes(type) : inner?.type === 'date' && isTime(type);
  if (inner && isLossless) return { ...inner, castTo: type };
  const field = type === 'date' ? timeField(value, true) : undefined;
  return field && atGrain(field, 'DAY');
}

/** Finds the field, grain or part that means the same, which rollups, indexes and measures over time can use. */
export function plainDimension(expr: Expr, context: Context): PlainDimension | undefined {
  if (expr.kind === 'field' && expr.field.kind === 'dimension') {
    const typing = isShownAsText(expr.field) ? { type: undefined, castTo: 'text' } : { type: expr.type };
    return { dimension: { kind: 'field', name: expr.field.name }, field: expr.field, ...typing };
  }
  if (expr.kind !== 'form' || !expr.type || !expr.args[0] || expr.args.length > 2) return undefined;
  const [first, second] = expr.args;
  const unit = constantText(first)?.toUpperCase();
  if (expr.op === 'cast') return afterCast(first, expr.type, context);
  if (expr.op === 'date_trunc') return truncation(unit, second, expr.type, context);
  if ((expr.op === 'trunc' || expr.op === 'floor') && !second) {
    return isForm(first, 'extract', 'date_part') ? plainDimension(first, context) : undefined;
  }
  const part = expr.op === 'extract' || expr.op === 'date_part' ? POSTGRES_PARTS.get(unit ?? '') : undefined;
  const field = part && timeField(second, part !== 'HOUR');
  return field && { dimension: { kind: 'part', name: field.name, part }, field, type: 'int4', castTo: expr.type };
}

/** The patterns of `to_char` that a period decides, coarsest first. */
const PERIOD_PATTERNS: readonly (readonly [Grain, RegExp])[] = [
  ['YEAR', /^(?:"[^"\\]*"|[^a-z"\\]|FM|Y)*$/i],
  ['QUARTER', /^(?:"[^"\\]*"|[^a-z"\\]|FM|Y|Q)*$/i],
  ['MONTH', /^(?:"[^"\\]*"|[^a-z"\\]|FM|TM|Y|Q|MM|MONTH|MON)*$/i],
];

function readingOf({ dimension, field, type, castTo: wanted }: PlainDimension): Expr {
  const value = { ...fieldValue(field), reading: dimension, type };
  return wanted ? castTo(value, wanted) : value;
}

/** The same value, computed from grains and parts of times wherever those decide it. */
function coarsened(expr: Expr, context: Context): Expr {
  if (expr.kind !== 'form') return expr;
  const plain = plainDimension(expr, context);
  if (plain && plain.dimension.kind !== 'field') return readingOf(plain);
  const [time, pattern] = expr.op === 'to_char' ? expr.args : [];
  const [grain] = PERIOD_PATTERNS.find(([, decided]) => decided.test(constantText(pattern) ?? 'unknown')) ?? [];
  const field = grain && timeField(time, true);
  return mapArgs(expr, (arg) =>
    field && arg === time ? readingOf(atGrain(field, grain, 'timestamp')) : coarsened(arg, context),
  );
}

/** An expression that no plain dimension means. The planner can still see which periods it keeps whole. */
export function formulaDimension(expr: Expr, context: Context): Dimension {
  return { kind: 'formula', sql: context.output.print(coarsened(expr, context)) };
}
