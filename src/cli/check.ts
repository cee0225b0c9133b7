import { checkQueries } from '../api/named-queries.ts';
import type { Database } from '../db/database.ts';
import { canKeepState } from '../db/migrate.ts';
import { loadModel } from '../model/load.ts';
import type { Model, ModelTable } from '../model/model.ts';
import { formatProblems, hasErrors } from '../model/problems.ts';
import { withSourceTables } from '../pipeline/load/source-tables.ts';
import { checkDistribution } from '../pipeline/run/distribution-checks.ts';
import { checkSpeed } from '../rollups/checks.ts';
import { wantsTracking } from '../rollups/tracking.ts';
import { adviseTracking } from '../rollups/tracking-advice.ts';
import { bind } from '../server/model/binding.ts';
import { accessReport } from './access-report.ts';
import { counted } from './wording.ts';

/** Prints every problem of the model, and says whether it passed. */
export async function check(database: Database, options: { model: string; access?: boolean }): Promise<boolean> {
  const loaded = await withSourceTables(await loadModel(options.model), { database, modelFolder: options.model });
  const { model, generation, problems: found } = await bind(loaded, database);
  const queries = hasErrors(found) ? [] : checkQueries(generation);
  const speed = hasErrors(found) ? [] : await checkSpeed(generation, database);
  const distribution = hasErrors(found) ? [] : await checkDistribution(generation, database);
  const problems = [...found, ...queries, ...speed, ...distribution]
    .filter(({ unbuilt }) => !unbuilt)
    .map((problem) => (problem.failsCheck ? { ...problem, warning: false } : problem));
  const errors = problems.filter((problem) => !problem.warning).length;
  if (problems.length > 0) console.error(`${formatProblems(model, problems)}\n`);
  if (errors > 0) {
    console.error(`Found ${counted(errors, 'error')}.`);
    return false;
  }
  const sizes = [
    counted(model.tables.size, 'table'),
    counted(model.views.size, 'view'),
    counted(model.profiles.size, 'profile'),
  ];
  console.log(`The model is sound: ${sizes.join(', ')}.`);
  const unbuilt = new Set(found.flatMap((problem) => problem.unbuilt ?? []));
  if (unbuilt.size > 0) {
    console.log(`Some views wait for "baseview serve" or "baseview build" to build: ${[...unbuilt].join(', ')}.`);
  }
  const tracking = await adviseTracking(generation, database);
  if (tracking) console.log(tracking);
  await listWhatIsOff(database, model);
  if (options.access) console.log(`\n${accessReport(generation)}`);
  return true;
}

async function listWhatIsOff({ sql, schemas }: Database, { tables, rollups, settings }: Model): Promise<void> {
  if (await canKeepState(sql, schemas)) return;
  const named = (keep: (table: ModelTable) => unknown) => [...tables.values()].filter(keep).map(({ name }) => name);
  const features = {
    'tables that Baseview fills': named(({ kind }) => kind !== 'external'),
    rollups: [...rollups.keys()],
    track_changes: named((table) => wantsTracking(table, settings)),
  };
  console.log('This database role cannot write, so only "from" and "calendar" tables serve. These are off:');
  for (const [feature, names] of Object.entries(features)) {
    console.log(`  ${feature}${names.length > 0 ? `: ${names.join(', ')}` : ' (the model has none)'}`);
  }
}
