import { claimPath } from '../../model/claims.ts';
import { checkViewExists, type ModelPath } from '../../model/model.ts';
import type { ProfileConfig } from '../../model/schema/profiles.ts';
import { didYouMean } from '../../model/suggest.ts';
import { type FieldName, ruledTables, splitField } from '../../model/written-sql.ts';
import { type RowSyntax, referencesIn } from '../../sql/expression.ts';
import { quoteName } from '../../sql/print.ts';
import { identifierValue } from '../../sql/statement.ts';
import { holes } from '../../sql/tree.ts';
import type { Binder, Bound, Typed } from '../binder.ts';
import { Fault, fault, isFailure, Pending, type Place, reasonOf } from '../faults.ts';
import { bindDimension } from '../fields/dimensions.ts';
import { bindJoin } from '../fields/joins.ts';
import { dimensionNames, hasDimension, missingField } from '../fields/names.ts';
import { rowResolver } from '../fields/rows.ts';
import { type NameResolver, readRow, requireCondition, typeRow } from '../fields/typing.ts';
import type { Join, Profile, RowExpression, RowReference, View } from '../generation.ts';
import type { Outline } from '../outlines.ts';
import { outlineOf, rulesHidingChildren } from '../routes.ts';
import { blockedViews, joinsToRules, type Obstacle } from './blocked-views.ts';

const ADMIN_PREFIX = 'baseview:';

/**
 * `views` are those that the profile binds: the ones it grants or, for an `always` profile, that any other does.
 * `unchecked` leaves out those that an earlier binding has found sound.
 */
export async function bindProfile(
  binder: Binder,
  name: string,
  config: ProfileConfig,
  views: readonly Bound<View>[],
  unchecked: readonly Bound<View>[],
): Promise<Profile> {
  const { report } = binder;
  const at = ['profiles', name];
  if (name.startsWith(ADMIN_PREFIX)) {
    report.add({ at, within: 'key', message: `Profile names that start with "${ADMIN_PREFIX}" are reserved` });
  }
  const ruled = ruledTables(config);
  const obstacles: Obstacle[] = [];
  const bindPart = async <Value>(
    table: string | undefined,
    work: () => Promise<Bound<Value> | undefined>,
  ): Promise<Value[]> => {
    const outcome = await report.attempt(work);
    const reason = isFailure(outcome) ? outcome : outcome?.uses.unbuilt;
    if (reason) obstacles.push({ table, reason });
    return outcome && !isFailure(outcome) ? [outcome.value] : [];
  };
  const bindHide = async (field: string, index: number): Promise<FieldName[]> => {
    const outcome = await report.attempt(() => namedField(binder, field, { at: [...at, 'hide', index] }));
    // The column may have been renamed, and would then be in plain sight under its new name.
    if (outcome instanceof Fault) obstacles.push({ table: splitField(field)?.table, reason: outcome });
    return [splitField(field) ?? []].flat();
  };
  const [rules, masks, hidden] = await Promise.all([
    Promise.all(
      [...config.rows].map(([table, text]) =>
        bindPart(table, () =>
          bindRule(binder, table, ruled.includes(table) ? text : undefined, [...at, 'rows', table]),
        ),
      ),
    ),
    Promise.all(
      [...config.mask].map(([field, text]) =>
        bindPart(splitField(field)?.table, () => bindMask(binder, field, text, [...at, 'mask', field])),
      ),
    ),
    Promise.all(config.hide.map(bindHide)),
    ...joinsToRules(binder, unchecked, ruled).map(([child, parent]) =>
      bindPart(child.name, () => bindJoinToRule(binder, child, parent, ruled, at)),
    ),
  ]);
  const blocked = blockedViews(binder, views, obstacles);
  const waiting = [...blocked.values()].find((reason) => reason instanceof Pending);
  if (waiting) report.warn({ at, within: 'key' }, `Profile "${name}" cannot be applied`, waiting);
  const masksByTable = new Map<string, Map<string, RowExpression>>();
  for (const { table, name, expression } of masks.flat()) {
    masksByTable.set(table, (masksByTable.get(table) ?? new Map()).set(name, expression));
  }
  const references = [...rules, ...masks].flat().flatMap(({ expression }) => holes(expression));
  return {
    name,
    always: config.always,
    views: config.always ? [] : views.map(({ value }) => value.name),
    rules: new Map(rules.flat().map(({ table, expression }) => [table, expression])),
    hidden: hidden.flat(),
    masks: masksByTable,
    claims: references.flatMap((reference) => (reference.kind === 'claim' ? reference.claim : [])),
    unavailableViews: new Map([...blocked].map(([view, reason]) => [view, reasonOf(reason)])),
  };
}

/** The views that a profile lists, with `*` written out. */
export function grantedViews({ model, report }: Binder, name: string, config: ProfileConfig): string[] {
  for (const [index, view] of config.views.entries()) {
    if (view !== '*') report.add(...checkViewExists(model, view, ['profiles', name, 'views', index]));
  }
  return [...model.views.keys()].filter((view) => config.views.includes('*') || config.views.includes(view));
}

/** A rule on a parent hides its children, so a caller who could steer the join would choose which rows are hidden. */
async function bindJoinToRule(
  binder: Binder,
  child: Outline,
  parent: string,
  ruled: readonly string[],
  at: ModelPath,
): Promise<Bound<Join>> {
  const join = await bindJoin(binder, child, parent, { at });
  const [parameter] = join.uses.parameters;
  const [table] = rulesHidingChildren(binder, parent, ruled);
  if (parameter === undefined || table === undefined) return join;
  throw fault(
    { at: [...at, 'rows', table], within: 'key' },
    `The rule on "${table}" would hide rows of "${child.name}" along a join that reads the parameter "${parameter}"`,
    `Join "${child.name}" to an alias of "${parent}": the rule then hides only the alias's rows.`,
  );
}

interface Restriction {
  readonly table: string;
  readonly expression: RowExpression;
}

/** A rule of `true` has no `text`; its table must still exist. */
async function bindRule(
  binder: Binder,
  table: string,
  text: string | undefined,
  at: ModelPath,
): Promise<Bound<Restriction> | undefined> {
  const outline = outlineOf(binder, table, { at, within: 'key' });
  if (text === undefined) return undefined;
  // A rule over a table that is not built yet cannot be bound, so what it names directly is checked first.
  const named = referencesIn(text).flatMap((each) => (each.kind === 'relation' && !each.schema ? each.name : []));
  await refuseFrozenClock(binder, isFailure(outline.physical) ? [table, ...named] : named, { at });
  const { template, uses } = requireCondition(await bindSecured(binder, outline, text, at, (syntax) => syntax), { at });
  await refuseFrozenClock(binder, [...uses.tables, ...uses.subqueried], { at });
  return { value: { table, expression: template }, uses };
}

async function refuseFrozenClock(binder: Binder, read: readonly string[], place: Place): Promise<void> {
  const frozen = (await Promise.all(read.map(binder.frozenClock))).find(Boolean);
  if (!frozen) return;
  const message = `A row rule cannot read "${frozen}", which is materialized and depends on the clock`;
  throw fault(place, message, 'Its rows can be out of date. Make it a view, with "materialize: view".');
}

async function bindMask(
  binder: Binder,
  field: string,
  text: string,
  at: ModelPath,
): Promise<Bound<Restriction & { name: string }> | undefined> {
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
  const dimension = await binder.report.attempt(() => bindDimension(binder, outline, name, place));
  // No view can show a field that is not bound.
  if (isFailure(dimension)) return undefined;
  const { type } = dimension.value;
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
  const fields = rowResolver(binder, outline);
  const resolver: NameResolver<RowReference> = {
    ...fields,
    async resolve(syntax, site) {
      const path = claimPath(syntax);
      if (!path) return fields.resolve(syntax, site);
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
  const typed = await typeRow(binder, wrap(syntax), resolver, { at });
  const [parameter] = typed.uses.parameters;
  if (parameter !== undefined) {
    const message = `A rule or mask cannot depend on the parameter "${parameter}", whose value callers choose`;
    throw fault({ at }, message, 'Use a claim of the token.');
  }
  if (typed.uses.aggregated.length === 0 && !typed.uses.sequenced) return typed;
  const used = typed.uses.sequenced
    ? 'a row that "after" or "before" finds'
    : 'a dimension that is made from a measure';
  throw fault({ at }, `A rule or mask cannot use ${used}`, 'Its value depends on the rules. Use a subquery.');
}

/** A column that has yet to arrive counts, so that it is hidden from the moment that it does. */
function namedField(binder: Binder, text: string, place: Place): FieldName {
  const field = splitField(text);
  if (!field) throw fault(place, `Expected table.field, not "${text}"`);
  const outline = outlineOf(binder, field.table, place);
  const exists = (name: string): boolean => hasDimension(outline, name) || outline.measures.has(name);
  const folded = identifierValue(field.name);
  // With both "Pay" and pay, a view would read `staff.Pay` as pay while this hid "Pay".
  if (!text.endsWith('"') && folded !== field.name && exists(folded) && exists(field.name)) {
    const hint = `Write ${field.table}.${quoteName(field.name)} or ${field.table}.${folded}.`;
    throw fault(place, `"${text}" could be either of two fields that differ only in case`, hint);
  }
  if (exists(field.name)) return field;
  const missing = missingField(binder, outline, field.name, place);
  if (missing instanceof Fault) throw missing;
  // A loaded table's columns are all known, so a near miss is a typo, which would leave the real field visible.
  const meant = missing.details.failsCheck && didYouMean(field.name, dimensionNames(outline));
  if (meant) throw fault(place, `Table "${field.table}" has no field "${field.name}"`, meant);
  binder.report.warn(place, 'This has no effect for now', missing);
  return field;
}
