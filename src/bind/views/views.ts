import { isPartLeftOut, type ModelPath } from '../../model/model.ts';
import type { ViewConfig } from '../../model/schema/views.ts';
import { suggest } from '../../model/suggest.ts';
import { isTimeKind } from '../../query/data-type.ts';
import { type Binder, type Bound, combine, type Uses } from '../binder.ts';
import { Fault, isFailure, type Outcome, Pending, Withheld } from '../faults.ts';
import { described } from '../fields/names.ts';
import { ownRows } from '../fields/rows.ts';
import { requireCondition } from '../fields/typing.ts';
import type { RowExpression, View } from '../generation.ts';
import type { Outline } from '../outlines.ts';
import { outlineOf, unreached } from '../routes.ts';
import { expandIncludes } from './includes.ts';
import type { Siblings } from './siblings.ts';
import { bindViewExpression, firstUnreached, seenFrom } from './view-dimensions.ts';
import { ViewFields } from './view-fields.ts';
import { checkArguments } from './view-measures.ts';

/** Its `value` lacks the fields that have faults, so that checking what names them reports nothing a second time. */
export interface BoundView extends Bound<View> {
  readonly fault: Fault | undefined;
  readonly ifBroken: Pick<View, 'fields' | 'readyFields'>;
}

/** The view as it is served if it, or something that it uses, has an error. */
export function brokenView({ value, ifBroken }: BoundView, reason: string): View {
  return { ...value, ...ifBroken, unavailable: reason, isMismatched: true };
}

export async function bindView(binder: Binder, name: string, asWritten: ViewConfig): Promise<BoundView> {
  const { report } = binder;
  const at = ['views', name];
  const included = await expandIncludes(binder, name, asWritten);
  const config = { ...asWritten, fields: included.fields };
  const names = [...new Set(config.base)];
  const found = await Promise.all(
    names.map((base, index) => report.attempt(() => outlineOf(binder, base, { at: [...at, 'base', index] }))),
  );
  const bases = (): Outline[] =>
    found.map((base) => {
      if (isFailure(base)) throw base;
      return base;
    });
  const siblings = new ViewFields(binder, name, included, bases);
  const [rows, filters, fields] = await Promise.all([
    report.attempt(() => ({ uses: combine(bases().map(ownRows)) })),
    report.attempt(() => bindFilters(binder, bases(), config.filter, [...at, 'filter'], siblings)),
    siblings.bindAll(),
  ]);
  const outcomes = [rows, filters, ...included.failures, ...fields.map(({ outcome }) => outcome)];
  const uses = combine(outcomes.flatMap((outcome) => (isFailure(outcome) ? [] : outcome.uses)));
  const waiting = outcomes.filter((outcome) => outcome instanceof Pending);
  const reason = waiting.find(({ details }) => details.failsCheck) ?? waiting[0] ?? uses.unbuilt;
  if (reason) {
    const field = rows === reason ? undefined : fields.find(({ outcome }) => outcome === reason);
    report.warn(
      field ? { at: siblings.placeOf(field.name) } : { at, within: 'key' },
      `View "${name}" cannot answer`,
      reason,
    );
  }
  const byName = (some: typeof fields) => new Map(some.map(({ name, field }) => [name, field]));
  const allFields = byName(fields);
  const sound = fields.filter(({ outcome }) => !(outcome instanceof Fault));
  const readyFields = [rows, filters].every(isReady)
    ? fields.filter(({ outcome }) => isReady(outcome)).map(({ name }) => name)
    : [];
  const view: View = {
    ...described(name, config),
    bases: names,
    time: config.time,
    filters: isFailure(filters) ? new Map() : filters.value,
    filterParameters: isFailure(filters) ? [] : filters.uses.parameters,
    parameters: [...binder.model.parameters]
      .filter(([each]) => uses.parameters.includes(each))
      .map(([each, written]) => ({ ...written, ...described(each, written) })),
    hierarchies: [...config.hierarchies].map(([each, { levels, label }]) => ({
      ...described(each, { label }),
      levels,
    })),
    fields: sound.length === fields.length ? allFields : byName(sound),
    unavailable: reason?.message,
    isMismatched: reason instanceof Withheld,
    readyFields: reason && readyFields,
  };
  // While an entry of `include` gives no fields, nobody can tell whether a name is among them.
  if (included.failures.length === 0) await checkCrossReferences(binder, view, config);
  return {
    value: view,
    uses,
    fault: outcomes.find((outcome) => outcome instanceof Fault),
    ifBroken: { fields: allFields, readyFields },
  };
}

function isReady(outcome: Outcome<{ readonly uses: Uses }>): boolean {
  return !isFailure(outcome) && !outcome.uses.unbuilt;
}

async function bindFilters(
  binder: Binder,
  bases: readonly Outline[],
  text: string | undefined,
  at: ModelPath,
  siblings: Siblings,
): Promise<Bound<Map<string, RowExpression>>> {
  const filters = new Map<string, RowExpression>();
  if (text === undefined) return { value: filters, uses: combine([]) };
  const entry = await bindViewExpression(binder, text, { at }, siblings);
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

async function checkCrossReferences({ model, report }: Binder, view: View, config: ViewConfig): Promise<void> {
  const at = ['views', view.name];
  const fields = [...view.fields.values()];
  const isBroken = (name: string) =>
    !view.fields.has(name) && (config.fields.has(name) || isPartLeftOut(model, [...at, 'fields', name]));
  const isDimension = (name: string) => view.fields.get(name)?.kind === 'dimension' || isBroken(name);
  for (const field of fields) {
    const fixed = field.kind === 'measure' && field.arguments;
    if (fixed)
      await report.attempt(() => checkArguments(fixed, isDimension, fields, { at: [...at, 'fields', field.name] }));
  }
  const dimensions = fields.filter(({ kind }) => kind === 'dimension').map(({ name }) => name);
  const requireDimensions = (names: readonly string[] = [], ...place: ModelPath): void => {
    for (const [index, name] of names.entries()) {
      const message = `"${name}" is not a dimension of this view`;
      if (!isDimension(name)) report.add({ at: [...at, ...place, index], message, hint: suggest(name, dimensions) });
    }
  };
  for (const [name, { requires }] of config.fields) requireDimensions(requires, 'fields', name, 'requires');
  for (const { name, levels } of view.hierarchies) requireDimensions(levels, 'hierarchies', name, 'levels');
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
