import { createMongoAbility, type MongoAbility, type RawRuleOf } from '@casl/ability';
import { LRUCache } from 'lru-cache';
import type { Generation, Profile, View, ViewField } from '../bind/generation.ts';
import { remember } from '../query/collections.ts';
import { Hidden } from './hidden.ts';

type ViewAbility = MongoAbility<['read', string]>;

/** What a set of profiles may see, whatever the claims. All callers with those profiles share it. */
export interface Role {
  readonly key: string;
  /** A row is visible if one of these allows it. */
  readonly profiles: readonly Profile[];
  /** These bind on top of the others. */
  readonly always: readonly Profile[];
  /** The granted views, holding only the fields that may be used. */
  readonly views: ReadonlyMap<string, View>;
  /** Equal for roles of one generation that see the same views and fields. */
  readonly schemaKey: string;
  /** The profiles that grant the view and every one of the fields. */
  profilesFor(view: string, fields: readonly string[]): Profile[];
  /** Whether any of the profiles hides this field of a table. */
  hides(table: string, name: string): boolean;
}

const roles = new WeakMap<Generation, LRUCache<string, Role>>();

export function roleOf(generation: Generation, profiles: readonly Profile[], always: readonly Profile[]): Role {
  const key = JSON.stringify(profiles.map(({ name }) => name));
  const known = remember(roles, generation, () => new LRUCache<string, Role>({ max: 500 }));
  return remember(known, key, () => makeRole(key, generation, profiles, always));
}

function makeRole(key: string, generation: Generation, profiles: readonly Profile[], always: readonly Profile[]): Role {
  const hiddenByAlways = always.map((profile) => new Hidden(generation, profile));
  const granting = profiles.map((profile) => {
    const hidden = new Hidden(generation, profile);
    return { profile, hidden, ability: abilityOf(generation, profile, [hidden, ...hiddenByAlways]) };
  });
  const hidden = [...granting.map((each) => each.hidden), ...hiddenByAlways];
  const profilesFor = (view: string, fields: readonly string[]): Profile[] =>
    granting
      .filter(({ ability }) => ability.can('read', view) && fields.every((field) => ability.can('read', view, field)))
      .map(({ profile }) => profile);

  const views = new Map<string, View>();
  for (const view of generation.views.values()) {
    const fields = [...view.fields.values()].filter(({ name }) => profilesFor(view.name, [name]).length > 0);
    if (fields.length > 0) views.set(view.name, narrowed(view, fields, hidden));
  }
  const outline = [...views.values()].map(({ name, fields }) =>
    fields.size === generation.views.get(name)?.fields.size ? name : `${name}(${[...fields.keys()]})`,
  );
  const hides = (table: string, name: string): boolean => hidden.some((each) => each.dimension(table, name));
  return { key, profiles, always, views, schemaKey: outline.join(), profilesFor, hides };
}

function abilityOf(generation: Generation, profile: Profile, hidden: readonly Hidden[]): ViewAbility {
  const rules: RawRuleOf<ViewAbility>[] = [];
  for (const view of profile.views.flatMap((name) => generation.views.get(name) ?? [])) {
    rules.push({ action: 'read', subject: view.name });
    const fields = [...view.fields.values()].filter((field) => hidden.some((each) => each.viewField(view, field)));
    if (fields.length === 0) continue;
    rules.push({ action: 'read', subject: view.name, fields: fields.map(({ name }) => name), inverted: true });
  }
  // CASL's own name for "any subject" is `all`, which a view may be called.
  return createMongoAbility<ViewAbility>(rules, { anySubjectType: '*' });
}

function narrowed(view: View, fields: readonly ViewField[], hidden: readonly Hidden[]): View {
  const visible = new Map(fields.map((field) => [field.name, withoutHiddenOrder(field, hidden)]));
  const time = view.time !== undefined && visible.has(view.time) ? view.time : undefined;
  return { ...view, fields: visible, time };
}

/** Sorting by a hidden field would show how its values compare. */
function withoutHiddenOrder(field: ViewField, hidden: readonly Hidden[]): ViewField {
  if (field.kind === 'measure') return field;
  const entries = [...field.byBase];
  const leaks = entries.some(([base, { sortBy }]) =>
    hidden.some((each) => each.expression(base, sortBy?.expression ?? [])),
  );
  if (!leaks) return field;
  return { ...field, byBase: new Map(entries.map(([base, { expression, type }]) => [base, { expression, type }])) };
}
