// Binds a model's files to the database as it is now, and decides whether a process may start with the result.
import { isDeepStrictEqual } from 'node:util';
import { type BindResult, bindModel } from '../../bind/bind.ts';
import type { BindOptions } from '../../bind/binder.ts';
import { areCalendarsCurrent } from '../../bind/calendars/own-calendars.ts';
import { catalogFingerprint } from '../../bind/fingerprint.ts';
import type { Generation } from '../../bind/generation.ts';
import { readCatalog } from '../../bind/tables/read-tables.ts';
import type { Database } from '../../db/database.ts';
import { type LoadedModel, parseModel } from '../../model/load.ts';
import { errorsOf, formatProblems, hasErrors, newErrors } from '../../model/problems.ts';
import { tablesOf } from '../../model/table-kind.ts';
import { savedQuerySql } from '../../pipeline/derive/saved-query.ts';
import { BaseviewError } from '../../query/errors.ts';
import { acceptedFiles, acceptedLocalNames } from './accepted.ts';

/** Its problems are those of loading and of binding. */
export interface Binding extends BindResult, LoadedModel {
  readonly loaded: LoadedModel;
  /** Read before binding, so that a change made meanwhile is noticed next time. */
  readonly fingerprint: string;
  readonly savedQueries: ReadonlyMap<string, string>;
}

export async function bind(loaded: LoadedModel, database: Database, options: BindOptions = {}): Promise<Binding> {
  const { model } = loaded;
  const catalog = await readCatalog(model, database);
  const { fingerprint } = catalog;
  const localNames = options.localNames ?? (await acceptedLocalNames(database));
  let savedQueries = options.savedQueries ?? new Map<string, string>();
  // A saved query is planned from a generation, and another may read it. Each round settles one more of such a chain.
  for (let roundsLeft = tablesOf(model.tables, 'query').length; ; roundsLeft--) {
    const bound = await bindModel(model, database, { ...options, catalog, localNames, savedQueries });
    const planned = planSavedQueries(bound.generation);
    if (roundsLeft === 0 || isDeepStrictEqual(planned, savedQueries)) {
      return { ...bound, loaded, model, fingerprint, savedQueries, problems: [...loaded.problems, ...bound.problems] };
    }
    savedQueries = planned;
  }
}

/** False once the catalog or an own calendar has changed, or a saved query's period, such as "last 7 days", has moved on. */
export async function isCurrent(binding: Binding, database: Database): Promise<boolean> {
  if (!isDeepStrictEqual(planSavedQueries(binding.generation), binding.savedQueries)) return false;
  if ((await catalogFingerprint(binding.model, database)) !== binding.fingerprint) return false;
  return areCalendarsCurrent(binding.generation, database);
}

/** The SQL of each `query` table that is not stored. One that cannot be planned is left out, and building it says why. */
function planSavedQueries(generation: Generation): Map<string, string> {
  const planned = new Map<string, string>();
  for (const table of tablesOf(generation.model.tables, 'query')) {
    try {
      if (!table.isStored) planned.set(table.name, savedQuerySql(generation, table));
    } catch (error) {
      if (!(error instanceof BaseviewError)) throw error;
    }
  }
  return planned;
}

/** Its errors or, if it has none, its warnings. */
export function problemsOf({ model, problems }: LoadedModel): string {
  return formatProblems(model, hasErrors(problems) ? errorsOf(problems) : problems);
}

export function refuseErrors(checked: LoadedModel, advice = ''): void {
  if (hasErrors(checked.problems)) throw new Error(`The model cannot be used.\n\n${problemsOf(checked)}${advice}`);
}

export const RETYPE_ADVICE =
  '\n\nIf a loaded column has the wrong type, correct its source or set "types" or "nulls", then run "baseview build --full-refresh".';

/** Binds as if the loaded and derived columns had no types yet, which is how a full refresh will find them. */
export function bindUntyped(loaded: LoadedModel, database: Database): Promise<Binding> {
  return bind({ ...loaded, model: { ...loaded.model, retyping: true } }, database);
}

/** Whether all of a binding's errors are the database's doing: files that were accepted earlier now have them too. */
export async function hasOnlyInheritedErrors(binding: Binding, database: Database): Promise<boolean> {
  if (!hasErrors(binding.problems)) return true;
  if (hasErrors(binding.loaded.problems) || !binding.isServable) return false;
  for (const files of await acceptedFiles(database)) {
    const earlier = await bind(parseModel(files, [], binding.model.sourceTables), database);
    if (newErrors(binding.problems, earlier.problems).length === 0) return true;
  }
  return false;
}
