// What each profile would newly see: views, fields and rows. A field shows nothing new if the profile could have worked
// it out from the view as it was, so a rename, a new ratio of old measures or a new mask is no finding.
import type { Profile, View, ViewField } from '../../bind/generation.ts';
import { isBound } from '../access-report.ts';
import type { Change, Models } from './changes.ts';
import { implies } from './implication.ts';
import { type Input, Sight, type Value } from './sight.ts';

/** One view as one profile sees it, in one of the models. */
interface Seen {
  readonly sight: Sight;
  readonly view: View;
}

export function accessChanges(models: Models): Change[] {
  return [...models.after.profiles.values()]
    .filter(({ always }) => !always)
    .flatMap((profile) =>
      newlySeen(models, profile).map((text): Change => ({ kind: 'exposes', subject: profile.name, text })),
    );
}

function newlySeen({ before, after }: Models, profile: Profile): string[] {
  const earlier = before.profiles.get(profile.name);
  const [sight, oldSight] = [new Sight(after, profile), earlier && new Sight(before, earlier)];
  return profile.views.flatMap((name) => {
    const [view, oldView] = [after.views.get(name), earlier?.views.includes(name) && before.views.get(name)];
    if (!view) return [];
    if (!oldSight || !oldView)
      return `the view ${name}, with ${sight
        .fieldsOf(view)
        .map((field) => field.name)
        .join(', ')}`;
    const [then, now] = [
      { sight: oldSight, view: oldView },
      { sight, view },
    ];
    if (
      oldView.unavailable ||
      view.unavailable ||
      earlier?.unavailableViews.has(name) ||
      profile.unavailableViews.has(name)
    ) {
      return [...newNames(then, now), ...rewrittenLimits({ before, after }, profile, name)];
    }
    return [...newRows(then, now), ...newChoices(oldView, view), ...newFields(then, now)];
  });
}

function newRows(then: Seen, now: Seen): string[] {
  const found = now.view.bases.flatMap((base) => {
    const oldBase = then.view.bases.find(
      (each) => each === base || then.sight.identityOf(each) === now.sight.identityOf(base),
    );
    if (!oldBase) return `the rows of ${base}, a new base of ${now.view.name}`;
    const conditions = now.sight.conditionsOn(now.view, base);
    const sqls = conditions.map(({ sql }) => sql);
    const old = then.sight.conditionsOn(then.view, oldBase);
    const more = `more rows of ${base} in ${now.view.name}`;
    const lost = old.find(({ sql }) => !implies(sqls, sql));
    if (lost)
      return `${more}: ${lost.origin} ${changeOf(lost.sql, conditions.find(({ origin }) => origin === lost.origin)?.sql)}`;
    const moved = old.find(({ sql }) => then.sight.zonesOf(sql) !== now.sight.zonesOf(sql));
    if (!moved) return [];
    const [was, is] = [then, now].map(({ sight }) => sight.zonesOf(moved.sql));
    return `perhaps ${more}: ${moved.origin} read times in ${was}, and now does in ${is}`;
  });
  return [...new Set(found)];
}

function changeOf(old: string, now: string | undefined): string {
  if (now === undefined) return `was ${readable(old)}, and no longer applies`;
  const [was, is] = [old, now].map(readable);
  return was === is ? `is still ${was}, but reads another relation or query` : `was ${was}, and is now ${is}`;
}

/** A caller sets the parameters of a view's filter, so their lists of values are all that limits its rows. */
function newChoices(old: View, view: View): string[] {
  return view.parameters.flatMap(({ name, values }) => {
    const known = old.parameters.find((each) => each.name === name)?.values;
    const added = values?.filter((value) => !known?.includes(value)) ?? ['any value'];
    const isWider = known && added.length > 0 && view.filterParameters.includes(name);
    return isWider
      ? `more rows in ${view.name}: the parameter ${name} of its filter now takes ${added.join(', ')}`
      : [];
  });
}

/** Leaves out the quotes and schemas of the names that `Sight` has written. */
function readable(sql: string): string {
  return sql.replace(/"(?:\w+\.)?(\w+)"\."([\w.]+)"/g, '$1.$2').replace(/\s+/g, ' ');
}

function newFields(then: Seen, now: Seen): string[] {
  const oldValues = new Map(then.sight.fieldsOf(then.view).map((field) => [field.name, then.sight.valuesOf(field)]));
  const known = new Set([...oldValues.values()].flat().map(({ sql }) => sql));
  const read = new Set(
    [...oldValues]
      .flatMap(([name, values]) => (then.view.fields.get(name)?.kind === 'measure' ? values : []))
      .flatMap(({ inputs }) => inputs.map(({ sql }) => sql)),
  );
  const isShown = (field: ViewField, { sql, inputs }: Value): boolean => {
    if (known.has(sql)) return true;
    const isKnown = (input: Input): boolean =>
      known.has(`(${input.sql})`) || input.columns.every((column) => known.has(column));
    const redefined = field.kind === 'measure' ? oldValues.get(field.name) : undefined;
    if (!redefined) return inputs.every(isKnown) && (field.kind === 'dimension' || inputs.length > 0);
    // A measure that is redefined is only a number that moves if the profile's measures read its columns already.
    return inputs.every((input) => isKnown(input) || read.has(input.sql));
  };
  return now.sight.fieldsOf(now.view).flatMap((field) => {
    const unseen = now.sight.valuesOf(field).filter((value) => !isShown(field, value));
    if (unseen.length === 0) return [];
    const name = `${now.view.name}.${field.name}`;
    if (!oldValues.has(field.name))
      return `${name}, which is ${then.view.fields.has(field.name) ? 'no longer hidden' : 'new'}`;
    const columns = new Set(unseen.flatMap(({ inputs }) => inputs.flatMap((input) => input.columns)));
    return `${name}, whose definition or mask now shows more of ${readable([...columns].join(', '))}`;
  });
}

/** Where a view does not bind in both models, all that can be compared is what is written. */
function newNames(then: Seen, now: Seen): string[] {
  const known = then.sight.fieldsOf(then.view).map(({ name }) => name);
  const added = now.sight.fieldsOf(now.view).filter(({ name }) => !known.includes(name));
  return added.map((field) => `${now.view.name}.${field.name}${isBound(field) ? '' : ', once its data has arrived'}`);
}

function rewrittenLimits(models: Models, { name }: Profile, view: string): string[] {
  const [then = [], now = []] = [models.before, models.after].map(({ model }) => {
    const filter = model.views.get(view)?.filter;
    const limits = [...model.profiles].flatMap(([each, { always, rows, hide, mask }]) => {
      if (each !== name && !always) return [];
      return [
        ...[...rows].map(([table, rule]) => `the rule on ${table} (${rule})`),
        ...hide.map((field) => `the hiding of ${field}`),
        ...[...mask].map(([field, sql]) => `the mask on ${field} (${sql})`),
      ];
    });
    return filter ? [...limits, `its filter (${filter})`] : limits;
  });
  return then
    .filter((limit) => !now.includes(limit))
    .map((limit) => `perhaps more of ${view}, as ${limit} is changed or gone`);
}
