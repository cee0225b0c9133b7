import { createHash } from 'node:crypto';
import { accessFor } from '../../access/access.ts';
import type { Caller } from '../../access/caller.ts';
import type { Generation } from '../../bind/generation.ts';
import { zoneName } from '../../query/time-zone.ts';
import { catalogOf } from './catalog/catalog.ts';
import { parameterDefaults } from './parameters.ts';
import { INITIAL_SETTINGS, type Settings } from './settings.ts';
import type { Environment } from './translate/scope.ts';

export interface Login {
  readonly caller: Caller;
  readonly user: string;
  readonly database: string;
  /** What the client set as it connected, to which RESET returns. */
  readonly settings: Settings;
}

/** All that a session's statements are translated with: the caller's views and catalog, and the session's settings. */
export interface SessionEnvironment extends Omit<Environment, 'parameters' | 'now' | 'evaluated'> {
  /** Equal for environments from which every statement translates alike. */
  readonly key: string;
  readonly isAdmin: boolean;
}

export function environmentOf(generation: Generation, login: Login, set: Settings): SessionEnvironment {
  const access = accessFor(generation, login.caller);
  const { views, role, isAdmin } = access;
  const modelZone = zoneName(generation.model.settings.time_zone);
  const chosen = { ...login.settings, ...set };
  const settings = { ...INITIAL_SETTINGS, TimeZone: modelZone, ...parameterDefaults(access), ...chosen };
  const identity = JSON.stringify([generation.id, isAdmin, role.key, login.user, login.database, chosen]);
  return {
    generation,
    access,
    views,
    isAdmin,
    settings,
    chosen,
    zone: settings.TimeZone === modelZone ? undefined : settings.TimeZone,
    key: createHash('sha256').update(identity).digest('base64'),
    catalog: catalogOf(views, login.user, login.database),
  };
}
