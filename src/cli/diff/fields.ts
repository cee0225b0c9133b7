// What clients would lose: views and fields that go, change type, or are taken from a profile.
import { roleOf } from '../../access/role.ts';
import { typeNames } from '../../api/graphql/schema/value-types.ts';
import type { Generation, Profile, View, ViewField } from '../../bind/generation.ts';
import { servedTypeOf } from '../../bind/views/served-type.ts';
import type { LoggedPattern } from '../../engine/query-log.ts';
import { isBound } from '../access-report.ts';
import { counted } from '../wording.ts';
import type { Change, Models } from './changes.ts';
import { alwaysProfiles } from './sight.ts';

/** `log` is left out if this database keeps none. */
export function fieldChanges(models: Models, log: readonly LoggedPattern[] | undefined): Change[] {
  const { before, after } = models;
  const changes: Change[] = [];
  const breaks = (view: string, field: string, what: string, profile?: string): void => {
    changes.push({
      kind: 'breaks',
      subject: `${view}.${field}`,
      text: `${what}${log ? `; ${recentUse(log, view, field, profile)}` : ''}`,
    });
  };
  for (const [view, { fields }] of before.views) {
    for (const [name, field] of fields) {
      const now = after.views.get(view)?.fields.get(name);
      if (!now) breaks(view, name, after.views.has(view) ? 'removed' : 'removed with its view');
      else if (isBound(field) && isBound(now) && typeOf(field) !== typeOf(now))
        breaks(view, name, `was ${typeOf(field)}, and is now ${typeOf(now)}`);
    }
  }
  for (const [name, profile] of before.profiles) {
    if (profile.always) continue;
    const kept = viewsOf(after, after.profiles.get(name));
    for (const [view, { fields }] of viewsOf(before, profile)) {
      for (const field of fields.keys()) {
        const now = after.views.get(view)?.fields.get(field);
        if (now && isBound(now) && !kept.get(view)?.fields.has(field))
          breaks(view, field, `taken from profile ${name}`, name);
      }
    }
    changes.push(...newClaims(models, profile));
  }
  return [...changes, ...additions(models)];
}

function viewsOf(generation: Generation, profile: Profile | undefined): ReadonlyMap<string, View> {
  return profile && !profile.always ? roleOf(generation, [profile], alwaysProfiles(generation)).views : new Map();
}

function typeOf(field: ViewField): string {
  return `a ${field.kind} of type ${typeNames(servedTypeOf(field)).valueType}`;
}

function recentUse(log: readonly LoggedPattern[], view: string, field: string, profile?: string): string {
  const uses = log.filter(
    ({ pattern }) =>
      pattern.view === view && pattern.fields.includes(field) && (!profile || pattern.profiles.includes(profile)),
  );
  if (uses.length === 0) return 'no use in the query log';
  const runs = uses.reduce((sum, use) => sum + use.runs, 0);
  const last = new Date(Math.max(...uses.map(({ lastRunAt }) => lastRunAt))).toISOString().slice(0, 10);
  const profiles = new Set(uses.flatMap(({ pattern }) => pattern.profiles));
  return `${counted(runs, 'logged use')}, the last on ${last}, by ${[...profiles].sort().join(', ')}`;
}

/** A token that lacks a claim of its profile grants nothing. */
function newClaims({ before, after }: Models, { name }: Profile): Change[] {
  const claimsIn = (generation: Generation): string[] => {
    const profile = generation.profiles.get(name);
    const profiles = profile ? [profile, ...alwaysProfiles(generation)] : [];
    return profiles.flatMap(({ claims }) => claims.map(({ path }) => path.join('.')));
  };
  const known = claimsIn(before);
  const added = new Set(claimsIn(after).filter((claim) => !known.includes(claim)));
  return [...added].map((claim) => ({ kind: 'breaks', subject: name, text: `its tokens now need the claim ${claim}` }));
}

function additions({ before, after }: Models): Change[] {
  return [...after.views].flatMap(([view, { fields }]): Change[] => {
    const known = before.views.get(view)?.fields;
    if (!known) return [{ kind: 'adds', subject: view, text: `a view of ${counted(fields.size, 'field')}` }];
    const added = [...fields.values()].filter(({ name }) => !known.has(name));
    return added.map(({ name, kind }) => ({ kind: 'adds', subject: `${view}.${name}`, text: `a ${kind}` }));
  });
}
