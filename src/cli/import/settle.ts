// Makes a draft pass `check`, by taking out and listing whatever the database or the binder refuses.
import { checkQueries } from '../../api/named-queries.ts';
import type { Generation } from '../../bind/generation.ts';
import type { Database } from '../../db/database.ts';
import { parseModel } from '../../model/load.ts';
import type { Problem } from '../../model/model.ts';
import { errorsOf, formatProblems } from '../../model/problems.ts';
import { checkSpeed } from '../../rollups/checks.ts';
import { bind } from '../../server/model/binding.ts';
import { isBound } from '../access-report.ts';
import type { Draft } from './draft.ts';
import type { Omissions, Origin } from './omissions.ts';

const DEPENDS = 'it needs something that was left out';

/** Gives the draft as it then binds. Without a database, only its form can be checked. */
export async function settle(
  draft: Draft,
  omissions: Omissions,
  database: Database | undefined,
): Promise<Generation | undefined> {
  const listed = new Set<Origin>();
  for (;;) {
    const loaded = parseModel(draft.files());
    const binding = database && (await bind(loaded, database));
    const errors = errorsOf((binding ?? loaded).problems);
    const faults = [...errors];
    if (binding && errors.length > 0) faults.push(...dependents(binding.generation));
    else if (binding)
      faults.push(...checkQueries(binding.generation), ...errorsOf(await checkSpeed(binding.generation, database)));
    if (faults.length === 0) return binding?.generation;
    const removed = draft.remove(faults.map(({ at }) => at));
    const removals = faults.flatMap(({ message }, index) => (removed[index] ? { ...removed[index], message } : []));
    if (removals.length === 0)
      throw new Error(`The imported model has errors.\n\n${formatProblems(loaded.model, faults)}`);
    for (const { path, origin, message } of removals) {
      // One thing of the other tool's can be several parts of the model, and the first of them to go is the cause.
      if (!origin || listed.has(origin)) continue;
      listed.add(origin);
      omissions.add(origin, message === DEPENDS ? message : `as ${path.join('.')}, ${message}`);
    }
  }
}

/** These must go in the same round as their cause. With a formula gone, its name could come to mean a column. */
function dependents({ views, profiles }: Generation): Problem[] {
  const fields = [...views.values()].flatMap(({ name, fields }) =>
    [...fields.values()].filter((field) => !isBound(field)).map((field) => ['views', name, 'fields', field.name]),
  );
  const unapplied = [...profiles.values()].filter(({ unavailableViews }) => unavailableViews.size > 0);
  return [...fields, ...unapplied.map(({ name }) => ['profiles', name])].map((at) => ({ at, message: DEPENDS }));
}
