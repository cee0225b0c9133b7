// Compares two models on one database. It only reads.
import type { Database } from '../../db/database.ts';
import { canReadState } from '../../db/migrate.ts';
import { readQueryLog } from '../../engine/query-log.ts';
import { withDerivedComputed } from '../../model/computed.ts';
import { type LoadedModel, loadModel, parseModel } from '../../model/load.ts';
import { hasErrors } from '../../model/problems.ts';
import { withSourceTables } from '../../pipeline/load/source-tables.ts';
import { bind, problemsOf, refuseErrors } from '../../server/model/binding.ts';
import { accessChanges } from './access.ts';
import { argumentChanges } from './arguments.ts';
import type { Change } from './changes.ts';
import { derivedRowChanges } from './derived-rows.ts';
import { fieldChanges } from './fields.ts';
import { groupChanges } from './groups.ts';
import { numberChanges } from './numbers.ts';
import { readOldFiles } from './old-model.ts';

/** `old` is a folder or a git revision. Its model may no longer fit the database, as after a migration; the new one must. */
export async function diff(database: Database, old: string, modelFolder: string): Promise<Change[]> {
  const bindComputed = (loaded: LoadedModel) => bind({ ...loaded, model: withDerivedComputed(loaded.model) }, database);
  const loaded = await withSourceTables(await loadModel(modelFolder), { database, modelFolder, mayWrite: false });
  const current = await bindComputed(loaded);
  refuseErrors(current);
  const { files, problems } = await readOldFiles(old, modelFolder);
  const earlier = parseModel(files, problems, loaded.model.sourceTables);
  if (hasErrors(earlier.problems)) throw new Error(`The old model cannot be read.\n\n${problemsOf(earlier)}`);
  const models = { before: (await bindComputed(earlier)).generation, after: current.generation };
  const hasLog = await canReadState(database.sql, database.schemas, 'query_shapes');
  return [
    ...fieldChanges(models, hasLog ? await readQueryLog(database) : undefined),
    ...argumentChanges(models),
    ...accessChanges(models),
    ...(await derivedRowChanges(models, database)),
    ...groupChanges(models),
    ...(await numberChanges(models, database)),
  ];
}
