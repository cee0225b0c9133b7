import type { Generation, Profile, View } from '../bind/generation.ts';
import { remember } from '../query/collections.ts';
import { BaseviewError } from '../query/errors.ts';
import type { Value } from '../sql/tree.ts';
import { ADMIN_PROFILE, type Caller } from './caller.ts';
import { claimSlot, claimValue } from './claims.ts';
import { type Role, roleOf } from './role.ts';

/** What one caller may see. Only `accessFor` makes one, and no plan can be made without it. */
class Access {
  readonly generation: Generation;
  readonly isAdmin: boolean;
  readonly role: Role;
  readonly #claims: ReadonlyMap<string, Value>;

  constructor(generation: Generation, isAdmin: boolean, role: Role, claims: ReadonlyMap<string, Value>) {
    this.generation = generation;
    this.isAdmin = isAdmin;
    this.role = role;
    this.#claims = claims;
  }

  /** The granted views, holding only the fields that may be used. */
  get views(): ReadonlyMap<string, View> {
    return this.role.views;
  }

  /** Equal for callers who are served the same schema. */
  get schemaKey(): string {
    return `${this.generation.id} ${this.isAdmin} ${this.role.schemaKey}`;
  }

  claim(slot: string): Value | undefined {
    return this.#claims.get(slot);
  }
}

export type { Access };

const accesses = new WeakMap<Generation, WeakMap<Caller, Access>>();

/** Fails with FORBIDDEN if none of the caller's profiles applies. */
export function accessFor(generation: Generation, caller: Caller): Access {
  const byCaller = remember(accesses, generation, () => new WeakMap<Caller, Access>());
  return remember(byCaller, caller, () =>
    caller.profiles.includes(ADMIN_PROFILE) ? adminAccess(generation) : restrictedAccess(generation, caller),
  );
}

/** For seeing what the queries of a profile would read, and never for running one. Every claim is null. */
export function accessWithoutClaims(generation: Generation, profile: Profile): Access {
  const always = [...generation.profiles.values()].filter((each) => each.always);
  const claims = [profile, ...always].flatMap((each) => each.claims).map((use) => [claimSlot(use), null] as const);
  return new Access(generation, false, roleOf(generation, [profile], always), new Map(claims));
}

function adminAccess(generation: Generation): Access {
  const everything: Profile = {
    name: ADMIN_PROFILE,
    always: false,
    views: [...generation.views.keys()],
    rules: new Map(),
    hidden: [],
    masks: new Map(),
    claims: [],
    unavailableViews: new Map(),
  };
  return new Access(generation, true, roleOf(generation, [everything], []), new Map());
}

function restrictedAccess(generation: Generation, caller: Caller): Access {
  const claims = new Map<string, Value>();
  const lacking = new Set<string>();
  const hasClaims = (profile: Profile): boolean =>
    profile.claims.every((use) => {
      const value = claimValue(use, caller.claims);
      if (value === undefined) lacking.add(`"${use.path.join('.')}" (${use.list ? 'a list of ' : ''}${use.type.sql})`);
      else claims.set(claimSlot(use), value);
      return value !== undefined;
    });

  const defined = [...generation.profiles.values()];
  const always = defined.filter((profile) => profile.always);
  const own = defined.filter((profile) => !profile.always && caller.profiles.includes(profile.name)).filter(hasClaims);
  if (own.length > 0 && always.every(hasClaims)) {
    return new Access(generation, false, roleOf(generation, own, always), claims);
  }
  throw new BaseviewError(
    'FORBIDDEN',
    lacking.size > 0
      ? `This token grants nothing: a claim is missing, null or of the wrong type. Give it ${[...lacking].join(' or ')}.`
      : `This token grants nothing: its "${generation.model.settings.profiles_claim}" claim names no profile that grants a view.`,
  );
}
