import type { ModelPath } from '../model/model.ts';
import { isLeftOut } from '../model/model.ts';
import type { Presentation } from '../model/schema/fields.ts';
import { measureArgumentKeys, type ViewConfig, type ViewFieldConfig } from '../model/schema/views.ts';
import { suggest } from '../model/suggest.ts';
import { isTimeKind, TYPES } from '../query/data-type.ts';
import { parseExpression, rowSyntax } from '../sql/expression.ts';
import { holes } from '../sql/tree.ts';
import { type Binder, type Bound, combine, type Uses } from './binder.ts';
import { described, fieldName, hasDimension, ownRows } from './dimensions.ts';
import { Fault, fault, isFailure, NotYet, type Outcome } from './faults.ts';
import type { Described, RowExpression, View, ViewField } from './generation.ts';
import type { Outline } from './outlines.ts';
import { outlineOf, spelling, unreached } from './routes.ts';
import { reading, requireCondition } from './typing.ts';
import { bindEntry, bindViewDimension, firstUnreached, seenFrom } from './view-dimensions.ts';
import { bindViewMeasure, checkArguments } from './view-measures.ts';

export async function bindView(binder: Binder, name: string, config: ViewConfig): Promise<Bound<View>> {
  const { report } = binder;
  const at = ['views', name];
  const names = [...new Set(config.base)];
  const found = await Promise.all(
    names.map((base, index) => report.attempt(() => outlineOf(binder, base, { at: [...at, 'base', index] }))),
  );
  const bases = (): Outline[] =>
    found.map((base) => {
      if (isFailure(base)) throw base;
      return base;
    });
  const [rows, filters, fields] = await Promise.all([
    report.attempt(() => ({ uses: combine(bases().map(ownRows)) })),
    report.attempt(() => bindFilters(binder, bases(), config.filter, [...at, 'filter'])),
    Promise.all(
      [...config.fields].map(([field, written]) => bindField(binder, bases, field, written, [...at, 'fields', field])),
    ),
  ]);
  const outcomes = [rows, filters, ...fields.map(({ outcome }) => outcome)];
  const uses = combine(outcomes.flatMap((outcome) => (isFailure(outcome) ? [] : outcome.uses)));
  const waiting = outcomes.filter((outcome) => outcome instanceof NotYet);
  const reason = waiting.find(({ details }) => details.failsCheck) ?? waiting[0] ?? uses.unbuilt;
  if (reason) {
    const field = fields.find(({ outcome }) => outcome === reason && rows !== reason)?.name;
    const place = field === undefined ? ({ at, within: 'key' } as const) : { at: [...at, 'fields', field] };
    report.add({
      ...place,
      ...reason.details,
      warning: true,
      message: `View "${name}" cannot answer: ${reason.message}`,
    });
  }
  const view: View = {
    ...described(name, config),
    bases: names,
    time: config.time,
    filters: isFailure(filters) ? new Map() : filters.value,
    fields: new Map(fields.flatMap(({ field }) => (field ? [[field.name, field] as const] : []))),
    unavailable: reason?.message,
  };
  await checkCrossReferences(binder, view, config);
  return { value: view, uses };
}

async function bindFilters(
  binder: Binder,
  bases: readonly Outline[],
  text: string | undefined,
  at: ModelPath,
): Promise<Bound<Map<string, RowExpression>>> {
  const filters = new Map<string, RowExpression>();
  if (text === undefined) return { value: filters, uses: combine([]) };
  const entry = await bindEntry(binder, text, { at });
  requireCondition(entry, { at });
  const uses: Uses[] = [];
  for (const base of bases) {
    const filter = await seenFrom(binder, base, [entry]);
    if (!filter) {
      const { problem } = unreached(binder, [base.name], firstUnreached(binder, base, entry) ?? base.name, { at });
      throw new Fault(problem && { ...problem, hint: "Every base must reach all that the view's filter names." });
    }
    filters.set(base.name, filter.template);
    uses.push(filter.uses);
  }
  return { value: filters, uses: combine(uses) };
}

interface FieldOutcome {
  readonly name: string;
  readonly field?: ViewField;
  readonly outcome: Outcome<{ readonly uses: Uses }>;
}

async function bindField(
  binder: Binder,
  bases: () => Outline[],
  name: string,
  config: ViewFieldConfig,
  at: ModelPath,
): Promise<FieldOutcome> {
  let identity: Identity = { kind: 'dimension', presented: described(name, config) };
  const outcome = await binder.report.attempt(async (): Promise<Bound<ViewField>> => {
    identity = identify(binder, name, config, at);
    if (identity.kind === 'measure') {
      const { value, uses } = await bindViewMeasure(binder, bases(), config, { at });
      return { value: { kind: 'measure', ...identity.presented, ...value }, uses };
    }
    const misplaced = ['base', ...Object.keys(measureArgumentKeys)].find((key) => key in config);
    const { value, uses } = await bindViewDimension(binder, bases(), config, { at });
    if (misplaced)
      throw fault(
        { at: [...at, misplaced], within: 'key' },
        `"${misplaced}" is for measures, and "${name}" is a dimension`,
      );
    return { value: { kind: 'dimension', ...identity.presented, ...value }, uses };
  });
  if (outcome instanceof Fault) return { name, outcome };
  return { name, outcome, field: outcome instanceof NotYet ? untyped(identity) : outcome.value };
}

function untyped({ kind, presented }: Identity): ViewField {
  const field = { ...presented, type: TYPES.json };
  return kind === 'measure'
    ? { kind, ...field, formula: [], tableMeasures: [] }
    : { kind, ...field, byBase: new Map() };
}

interface Identity {
  readonly kind: ViewField['kind'];
  readonly presented: Described;
}

/** Tells a measure from a dimension by what it names, which needs no types. */
function identify(binder: Binder, name: string, config: ViewFieldConfig, at: ModelPath): Identity {
  const syntax = reading({ at: [...at, 'sql', 0] }, () => rowSyntax(parseExpression(config.sql[0] ?? '')));
  const named = holes(syntax).flatMap((hole) => {
    const qualifier = hole.kind === 'name' && hole.parts.at(-2);
    const outline = qualifier && binder.outlines.get(spelling(qualifier, (table) => binder.outlines.has(table)));
    if (!outline) return [];
    const field = fieldName(hole, (each) => outline.measures.has(each) || hasDimension(outline, each));
    return [
      {
        field,
        measure: outline.measures.get(field),
        dimension: outline.dimensions.get(field),
        isDimension: hasDimension(outline, field),
      },
    ];
  });
  // A name that is both a column and a measure means the measure, unless the rest can only be dimensions.
  const isMeasure =
    named.some((each) => each.measure && !each.isDimension) ||
    (named.length > 0 && named.every((each) => each.measure));
  const [only] = syntax.length === 1 ? named : [];
  const source: Presentation = (isMeasure ? only?.measure : only?.dimension)?.config ?? {};
  const isVaried = Object.keys(measureArgumentKeys).some((key) => key in config);
  const presentation = {
    label: config.label ?? (only?.field === name ? source.label : undefined),
    description: config.description ?? (isVaried ? undefined : source.description),
    format: config.format ?? (config.as === 'SHARE' || config.as === 'PERCENT_CHANGE' ? 'percent' : source.format),
  };
  return { kind: isMeasure ? 'measure' : 'dimension', presented: described(name, presentation) };
}

async function checkCrossReferences({ model, report }: Binder, view: View, config: ViewConfig): Promise<void> {
  const at = ['views', view.name];
  const fields = [...view.fields.values()];
  const isBroken = (name: string) =>
    !view.fields.has(name) && (config.fields.has(name) || isLeftOut(model, [...at, 'fields', name]));
  const isDimension = (name: string) => view.fields.get(name)?.kind === 'dimension' || isBroken(name);
  for (const field of fields) {
    const fixed = field.kind === 'measure' && field.arguments;
    if (fixed)
      await report.attempt(() => checkArguments(fixed, isDimension, fields, { at: [...at, 'fields', field.name] }));
  }
  const times = fields
    .filter(({ kind, type }) => kind === 'dimension' && (isTimeKind(type.kind) || view.unavailable))
    .map(({ name }) => name);
  if (view.time === undefined || times.includes(view.time) || isBroken(view.time)) return;
  report.add({
    at: [...at, 'time'],
    message: `"${view.time}" is not a time field of this view`,
    hint: suggest(view.time, times),
  });
}
