import type { ParameterReference, ViewAggregate, ViewMeasure } from '../../bind/generation.ts';
import { comparedType, takenType } from '../../bind/views/served-type.ts';
import { type DataType, isNumberKind, isTimeKind, servedType } from '../../query/data-type.ts';
import { badQuery } from '../../query/errors.ts';
import { PART_SUFFIX } from '../../query/input/filters.ts';
import { sumOfSpans, variesInLength } from '../../query/periods.ts';
import type {
  Calculation,
  Comparison,
  DimensionAggregate,
  Literal,
  Measure,
  MeasureArguments,
  NamedMeasure,
  Over,
  Span,
  ToDateStart,
  Where,
} from '../../query/query.ts';
import { holes, type Template } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { type FirstPeriod, firstPeriodUnder } from './first-period.ts';
import { summaryOfRows } from './homes.ts';

/** All that a measure's arguments, and those fixed in its field, change about its rows. */
export interface Modifiers {
  readonly where: readonly Where[];
  readonly ago?: Span | undefined;
  readonly rolling?: Span | undefined;
  readonly toDate?: ToDateStart | undefined;
  readonly atStartOf?: FirstPeriod | undefined;
  readonly ignoring: readonly string[];
  readonly ignoringAliases: readonly string[];
  readonly ignoringFilters: readonly string[];
}

/** A measure as arithmetic over aggregate calls, each taken with its own modifiers. */
export type MeasureValue = { readonly type: DataType } & (
  | {
      readonly kind: 'call';
      readonly aggregate: ViewAggregate;
      readonly measure: string;
      readonly modifiers: Modifiers;
    }
  | { readonly kind: 'formula'; readonly formula: Template<MeasureValue | Literal | ParameterReference> }
  /** In the type that callers get: an interval as seconds, say. */
  | { readonly kind: 'served'; readonly of: MeasureValue }
  | { readonly kind: 'rank'; readonly of: MeasureValue; readonly measure: string; readonly among: Modifiers }
  | { readonly kind: 'over'; readonly of: Expansion; readonly over: Over; readonly modifiers: Modifiers }
);

export type CallValue = Extract<MeasureValue, { kind: 'call' }>;
export type OverValue = Extract<MeasureValue, { kind: 'over' }>;

/** A measure that further arguments can still be applied to. They reach each of its parts. */
export interface Expansion {
  /** For errors. */
  readonly name: string;
  under(modifiers: Modifiers): MeasureValue;
}

export const UNMODIFIED: Modifiers = { where: [], ignoring: [], ignoringAliases: [], ignoringFilters: [] };

const MAX_SPAN_COUNT = 100_000;

export function expandMeasure(measure: Exclude<Measure, DimensionAggregate>, context: Context): MeasureValue {
  const { ignoring = [], ignoringFilters = [] } = measure.arguments ?? {};
  for (const name of [...ignoring, ...ignoringFilters]) checkIgnorable(name, context);
  const expansion = measure.kind === 'measure' ? ofNamed(measure, context) : ofCalculation(measure, context);
  return servedValue(expansion.under(UNMODIFIED));
}

export function servedValue(value: MeasureValue): MeasureValue {
  return { kind: 'served', of: value, type: servedType(value.type) };
}

export function callsIn(value: MeasureValue): CallValue[] {
  if (value.kind === 'call') return [value];
  return partsOf(value).flatMap(callsIn);
}

/** Whether the value is computed from its own group's calls alone, with no rank or finer level. */
export function isArithmetic(value: MeasureValue): boolean {
  return value.kind !== 'rank' && value.kind !== 'over' && partsOf(value).every(isArithmetic);
}

function partsOf(value: MeasureValue): MeasureValue[] {
  if (value.kind === 'call') return [];
  if (value.kind === 'over') return [value.of.under(value.modifiers)];
  return value.kind === 'formula' ? valuesIn(value.formula) : [value.of];
}

/** The parts of a formula that are computed, and not merely bound. */
export function valuesIn(formula: Template<MeasureValue | Literal | ParameterReference>): MeasureValue[] {
  return holes(formula).filter((part) => part.kind !== 'literal' && part.kind !== 'parameter');
}

function ofNamed({ name, perRow, arguments: asked = {} }: NamedMeasure, context: Context): Expansion {
  const named = context.measure(name);
  const field = perRow ? summaryOfRows(named, perRow) : named;
  const fixed = field.arguments ?? {};
  // A bare `as` compares what the field fixes: revenue_last_year(as: CHANGE).
  const comparesFixed = asked.as && asked.as !== 'RANK' && !fixed.as && givenNames(asked).length === 1;
  if (comparesFixed) return withArguments(ofFormula(field), { ...fixed, as: asked.as });
  return withArguments(ofField(field), asked);
}

function ofCalculation({ formula, type, arguments: asked }: Calculation, context: Context): Expansion {
  const under = (modifiers: Modifiers): MeasureValue => ({
    kind: 'formula',
    type,
    formula: formula.map((part) =>
      typeof part === 'string' || part.kind !== 'measure' ? part : servedValue(ofNamed(part, context).under(modifiers)),
    ),
  });
  return withArguments({ name: '_formula', under }, asked);
}

function ofField(field: ViewMeasure): Expansion {
  return withArguments(ofFormula(field), field.arguments);
}

/** The field without the arguments that it fixes. */
function ofFormula({ name, formula, type }: ViewMeasure): Expansion {
  const under = (modifiers: Modifiers): MeasureValue => ({
    kind: 'formula',
    type,
    formula: formula.map((part) => {
      if (typeof part === 'string') return part;
      if ('formula' in part) return ofField(part).under(modifiers);
      if (!('call' in part)) return part;
      return { kind: 'call', aggregate: part, measure: name, modifiers, type: part.call.type };
    }),
  });
  return { name, under };
}

/**
 * `as` compares the measure with and without the arguments beside it, and both sides keep any from further out or in:
 * `ytd(ago: 1 YEAR, as: CHANGE)` compares two years to date. Both sides also keep `over`, which says what is measured.
 */
function withArguments(measure: Expansion, { over, as, ...layer }: MeasureArguments = {}): Expansion {
  const { name } = measure;
  const under = (outer: Modifiers): MeasureValue => {
    if (as === 'RANK') return ranked(measure, over, layer, outer);
    const modified = modifiedBy(measure, over, layer, outer);
    if (!as) return modified;
    checkComparison(as, layer, name, modified.type);
    return compared(as, modifiedBy(measure, over, {}, outer), modified, layer.where !== undefined);
  };
  return { name, under };
}

/** A `rolling` or `toDate` beside `over` is taken for each finer period: the peak of a rolling count, say. */
function modifiedBy(
  measure: Expansion,
  over: Over | undefined,
  layer: MeasureArguments,
  outer: Modifiers,
): MeasureValue {
  if (!over) return measure.under(combine(outer, layer, measure.name));
  const { rolling, toDate, ...others } = layer;
  const of = withArguments(measure, { rolling, toDate });
  const type = takenType(checkedForTake(of, over), over.take);
  return { kind: 'over', of, over, modifiers: combine(outer, others, measure.name), type };
}

function checkedForTake(measure: Expansion, { take }: Over): DataType {
  const { name } = measure;
  const type = servedType(measure.under(UNMODIFIED).type);
  const isOrdered = isTimeKind(type.kind) || type.kind === 'text';
  if (!isNumberKind(type.kind) && take !== 'FIRST' && take !== 'LAST' && !(isOrdered && /MIN|MAX/.test(take))) {
    throw badQuery(`${name} is not a number, so over cannot take its ${take}.`);
  }
  return type;
}

/** Here `ignoring` says which rows compete, and leaves the value as it is. */
function ranked(measure: Expansion, over: Over | undefined, layer: MeasureArguments, outer: Modifiers): MeasureValue {
  const { ignoring = [], ignoringAliases = [], ...others } = layer;
  const of = servedValue(modifiedBy(measure, over, others, outer));
  const among = { ...UNMODIFIED, ignoring, ignoringAliases };
  return { kind: 'rank', of, measure: measure.name, among, type: comparedType(of.type, 'RANK') };
}

function compared(as: Comparison, plain: MeasureValue, modified: MeasureValue, isPart: boolean): MeasureValue {
  const type = comparedType(servedType(plain.type), as);
  const cast = (value: MeasureValue): Template<MeasureValue> => ['(', servedValue(value), `)::${type.sql}`];
  const [a, b] = as === 'SHARE' && isPart ? [cast(modified), cast(plain)] : [cast(plain), cast(modified)];
  const change = ['(', ...a, ' - ', ...b, ')'];
  if (as === 'CHANGE') return { kind: 'formula', formula: change, type };
  const formula = as === 'SHARE' ? [...a, ' / nullif(', ...b, ', 0)'] : [...change, ' / nullif(abs(', ...b, '), 0)'];
  return { kind: 'formula', formula, type };
}

function givenNames(layer: MeasureArguments): string[] {
  return Object.entries(layer).flatMap(([name, value]) => (value === undefined ? [] : [name]));
}

function checkComparison(comparison: Comparison, layer: MeasureArguments, name: string, type: DataType): void {
  const others = givenNames(layer);
  if (!isNumberKind(servedType(type).kind)) {
    throw badQuery(`${name} is not a number, so it cannot be shown as ${comparison}.`);
  }
  if (others.length === 0) {
    throw badQuery(`${name}(as: ${comparison}) has nothing to compare with. Add ago, ignoring or where.`);
  }
  if (comparison === 'SHARE' && layer.where && others.length > 1) {
    throw badQuery(`${name}(as: SHARE) takes where alone: with ${others.join(' and ')}, neither is the whole.`);
  }
}

function checkIgnorable(name: string, context: Context): void {
  const isPartTwin = !context.view.fields.has(name) && name.endsWith(PART_SUFFIX);
  context.dimension(isPartTwin ? name.slice(0, -PART_SUFFIX.length) : name);
}

function combine(outer: Modifiers, layer: MeasureArguments, name: string): Modifiers {
  const spans = [outer.rolling, outer.toDate, layer.rolling, layer.toDate].filter((each) => each !== undefined);
  if (spans.length > 1) {
    throw badQuery(
      `${name} is given two starts for its window, counting any that its field fixes. Use one rolling or toDate.`,
    );
  }
  checkSpan(layer.ago, 'ago', 0);
  checkSpan(layer.rolling, 'rolling', 1);
  return {
    where: layer.where ? [...outer.where, layer.where] : outer.where,
    ago: addSpans(outer.ago, layer.ago, name),
    rolling: outer.rolling ?? layer.rolling,
    toDate: outer.toDate ?? layer.toDate,
    atStartOf: firstPeriodUnder(outer, layer, name),
    ignoring: [...outer.ignoring, ...(layer.ignoring ?? [])],
    ignoringAliases: [...outer.ignoringAliases, ...(layer.ignoringAliases ?? [])],
    ignoringFilters: [...outer.ignoringFilters, ...(layer.ignoringFilters ?? [])],
  };
}

function checkSpan(span: Span | undefined, argument: string, least: number): void {
  if (!span) return;
  const most = variesInLength(span.unit) ? MAX_SPAN_COUNT / 100 : MAX_SPAN_COUNT;
  if (!Number.isInteger(span.count) || span.count < least || span.count > most) {
    throw badQuery(`The count of ${argument} must be a whole number from ${least} to ${most}, not ${span.count}.`);
  }
}

function addSpans(outer: Span | undefined, inner: Span | undefined, name: string): Span | undefined {
  if (!outer || !inner) return outer ?? inner;
  const sum = sumOfSpans(outer, inner);
  if (sum) return sum;
  const [own, given] = [inner, outer].map(({ unit }) => `${unit.toLowerCase()}s`);
  throw badQuery(`${name} already looks back in ${own}, which do not add up with ${given}.`);
}
