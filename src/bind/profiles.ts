import { isLeftOut, type ModelPath } from '../model/model.ts';
import type { ProfileConfig } from '../model/schema/profiles.ts';
import { suggest } from '../model/suggest.ts';
import type { RowSyntax } from '../sql/expression.ts';
import { holes } from '../sql/tree.ts';
import { type Binder, type Bound, combine, type Typed } from './binder.ts';
import { bindDimension, hasDimension, missingField, tableScope } from './dimensions.ts';
import { Fault, fault, isFailure, NotYet, type Place } from './faults.ts';
import type { Profile, RowExpression, RowReference, View } from './generation.ts';
import { bindJoin } from './joins.ts';
import type { Outline } from './outlines.ts';
import { outlineOf } from './routes.ts';
import { type NameScope, readRow, requireCondition, typeRow } from './typing.ts';

const ADMIN_PREFIX = 'baseview:';

export function isUnconditional(rule: string): boolean {
  return rule.trim().toLowerCase() === 'true';
}

/** `views` are those that the profile binds: the ones it grants or, for an `always` profile, that any other does. */
export async function bindProfile(
  binder: Binder,
  name: string,
  config: ProfileConfig,
  views: readonly View[],
): Promise<Profile> {
  const { report } = binder;
  const at = ['profiles', name];
  if (name.startsWith(ADMIN_PREFIX))
    report.add({ at, within: 'key', message: `Profile names that start with "${ADMIN_PREFIX}" are reserved` });
  const [rules, masks, hidden, joins] = await Promise.all([
    Promise.all(
      [...config.rows].map(([table, text]) =>
        report.attempt(() => bindRule(binder, table, text, [...at, 'rows', table])),
      ),
    ),
    Promise.all(
      [...config.mask].map(([field, text]) =>
        report.attempt(() => bindMask(binder, field, text, [...at, 'mask', field])),
      ),
    ),
    Promise.all(
      config.hide.map((field, index) =>
        report.attempt(() => namedField(binder, field, { at: [...at, 'hide', index] })),
      ),
    ),
    report.attempt(() => joinsToRules(binder, config, views, { at })),
  ]);
  const outcomes = [...rules, ...masks, joins].flatMap((outcome) => outcome ?? []);
  const reason = outcomes
    .map((outcome) => (isFailure(outcome) ? outcome : outcome.uses.unbuilt))
    .find((each) => each instanceof NotYet);
  if (reason)
    report.add({
      at,
      within: 'key',
      ...reason.details,
      warning: true,
      message: `Profile "${name}" cannot be applied: ${reason.message}`,
    });
  const sound = <Value>(list: readonly (Bound<Value> | Fault | NotYet | undefined)[]) =>
    list.flatMap((each) => (!each || isFailure(each) ? [] : [each.value]));
  const masksByTable = new Map<string, Map<string, RowExpression>>();
  for (const { table, name, expression } of sound(masks))
    masksByTable.set(table, (masksByTable.get(table) ?? new Map()).set(name, expression));
  const expressions = [...sound(rules), ...sound(masks)].map(({ expression }) => expression);
  return {
    name,
    always: config.always,
    views: config.always ? [] : views.map((view) => view.name),
    rules: new Map(sound(rules).map(({ table, expression }) => [table, expression])),
    hidden: hidden.flatMap((field) => (isFailure(field) ? [] : { table: field.table, name: field.name })),
    masks: masksByTable,
    claims: expressions.flatMap((expression) =>
      holes(expression).flatMap((hole) => (hole.kind === 'claim' ? hole.claim : [])),
    ),
    unavailable: reason?.message,
  };
}

/** The views that a profile lists, with `*` written out. */
export function grantedViews({ model, report }: Binder, name: string, config: ProfileConfig): string[] {
  config.views.forEach((view, index) => {
    if (view === '*' || model.views.has(view) || isLeftOut(model, ['views', view])) return;
    report.add({
      at: ['profiles', name, 'views', index],
      message: `Unknown view "${view}"`,
      hint: suggest(view, model.views.keys()),
    });
  });
  return [...model.views.keys()].filter((view) => config.views.includes('*') || config.views.includes(view));
}

interface Restriction {
  readonly table: string;
  readonly expression: RowExpression;
}

async function bindRule(
  binder: Binder,
  table: string,
  text: string,
  at: ModelPath,
): Promise<Bound<Restriction> | undefined> {
  const outline = outlineOf(binder, table, { at, within: 'key' });
  if (isUnconditional(text)) return undefined;
  const { template, uses } = requireCondition(await bindSecured(binder, outline, text, at, (syntax) => syntax), { at });
  return { value: { table, expression: template }, uses };
}

async function bindMask(
  binder: Binder,
  field: string,
  text: string,
  at: ModelPath,
): Promise<Bound<Restriction & { name: string }>> {
  const place = { at, within: 'key' } as const;
  const { table, name } = namedField(binder, field, place);
  const outline = outlineOf(binder, table, place);
  if (!hasDimension(outline, name) && outline.measures.has(name)) {
    throw fault(
      place,
      `"${field}" is a measure, and only dimensions can be masked`,
      'Hide it, or mask the columns that it reads.',
    );
  }
  const { type } = (await bindDimension(binder, outline, name, place)).value;
  const { template, uses } = await bindSecured(binder, outline, text, at, (syntax) => [
    '(',
    ...syntax,
    `)::${type.sql}`,
  ]);
  return { value: { table, name, expression: template }, uses };
}

/** Binds SQL that may use the caller's claims. */
async function bindSecured(
  binder: Binder,
  outline: Outline,
  text: string,
  at: ModelPath,
  wrap: (syntax: RowSyntax) => RowSyntax,
): Promise<Typed<RowReference>> {
  const fields = tableScope(binder, outline);
  const scope: NameScope<RowReference> = {
    ...fields,
    async resolve(syntax, site) {
      const [first, ...rest] = syntax.parts;
      if (first?.value !== 'claims' || rest.length === 0) return fields.resolve(syntax, site);
      const path = rest.map(({ written }) => written);
      const namesake = binder.graph.reach(outline.name, 'claims') && binder.outlines.get('claims');
      if (namesake && hasDimension(namesake, path[0] ?? '')) {
        throw fault(
          site,
          `"${syntax.text}" could be a claim of the token or a field of the table "claims"`,
          'Give the table another name in the model.',
        );
      }
      return { kind: 'claim', hole: (type, list) => ({ kind: 'claim', claim: { path, type, list } }) };
    },
  };
  const { syntax } = readRow(binder, text, { at }, 'Put it in a subquery.');
  const typed = await typeRow(binder, wrap(syntax), scope, { at });
  if (typed.uses.aggregated.length === 0) return typed;
  throw fault(
    { at },
    'A rule or mask cannot use a dimension that is made from a measure',
    'Its value depends on the rules. Use a subquery.',
  );
}

/** Reads `table.field`. A column that has yet to arrive counts, so that it is hidden from the moment that it does. */
function namedField(binder: Binder, text: string, place: Place): { table: string; name: string } {
  const [, table = '', name] = /^"?([^."]+)"?\."?(.+?)"?$/.exec(text) ?? [];
  if (name === undefined) throw fault(place, `Expected table.field, not "${text}"`);
  const outline = binder.outlines.get(table);
  if (outline && (hasDimension(outline, name) || outline.measures.has(name))) return { table, name };
  const missing = missingField(binder, outlineOf(binder, table, place), name, place);
  if (missing instanceof Fault) throw missing;
  binder.report.add({
    ...place,
    ...missing.details,
    warning: true,
    message: `This has no effect for now: ${missing.message}`,
  });
  return { table, name };
}

/** A rule reaches a base only along joins, so it cannot be applied while one of them waits for a column. */
async function joinsToRules(
  binder: Binder,
  config: ProfileConfig,
  views: readonly View[],
  place: Place,
): Promise<Bound<undefined>> {
  const ruled = [...config.rows].filter(([, rule]) => !isUnconditional(rule)).map(([table]) => table);
  const leadsToRule = (table: string): boolean => binder.graph.ancestors(table).some((each) => ruled.includes(each));
  const bases = views.filter((view) => !view.unavailable).flatMap((view) => view.bases);
  const children = new Set(ruled.length > 0 ? bases.flatMap((base) => binder.graph.ancestors(base)) : []);
  const joins = [...children].flatMap((table) => {
    const child = binder.outlines.get(table);
    return child
      ? [...child.joins.keys()].filter(leadsToRule).map((parent) => bindJoin(binder, child, parent, place))
      : [];
  });
  return { value: undefined, uses: combine((await Promise.all(joins)).map(({ uses }) => uses)) };
}
