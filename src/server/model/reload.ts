import { statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startLoop } from '../../db/loop.ts';
import { isModelFile } from '../../model/files.ts';
import { type LoadedModel, loadModel } from '../../model/load.ts';
import { isLeftOut, type Model, type Problem } from '../../model/model.ts';
import { formatProblems } from '../../model/problems.ts';
import { withSourceTables } from '../../pipeline/load/source-tables.ts';
import { BaseviewError } from '../../query/errors.ts';
import type { Runtime } from '../runtime.ts';
import { type Binding, isCurrent } from './binding.ts';
import { confirmForeignKeys } from './foreign-keys.ts';

const FILES_PAUSE_MS = 400;
const CATALOG_PAUSE_MS = 2000;
/** How long files must stay the same before they are taken to be fully written. */
const SETTLE_MS = 100;
const KEPT = 'The model was not reloaded, so the last good one is still served.';

/** Files are polled because change events are lost on mounted volumes and when a folder or a link is replaced. */
export async function filesStamp(folder: string): Promise<string> {
  const paths = (await readdir(folder, { recursive: true }).catch(() => [])).filter(isModelFile).sort();
  return JSON.stringify(paths.map((path) => [path, fileStamp(join(folder, path))]));
}

/** Synchronous, since for hundreds of files that takes a fifth of the processor's time. */
function fileStamp(path: string): number[] {
  try {
    const { ino, size, ctimeMs } = statSync(path);
    return [ino, size, ctimeMs];
  } catch {
    return [];
  }
}

/** Follows the model's files from the given stamp on, and the database's catalog. Returns a function that stops. */
export function followModel(runtime: Runtime, firstStamp: string): () => Promise<unknown> {
  const { modelFolder, database, models, webhooks, log } = runtime;
  let seen: string | undefined = firstStamp;
  /** An edit that a change to the database may yet make good, such as one that names a table still to be made. */
  let waitingEdit: Binding | undefined;

  async function reloadIfChanged(): Promise<void> {
    const stamp = await filesStamp(modelFolder);
    if (stamp === seen) return;
    database.activity.touch();
    await sleep(SETTLE_MS);
    const loaded = await withSourceTables(await loadModel(modelFolder, undefined, runtime.env), runtime);
    if (stamp !== (await filesStamp(modelFolder))) return;
    const problems = await adopt(loaded);
    seen = stamp;
    if (problems.length === 0) return;
    models.refuse({ model: loaded.model, problems });
    log.error(`${KEPT}\n${formatProblems(loaded.model, problems)}`);
  }

  /** Serves the edit, or gives the reasons why not. */
  async function adopt(loaded: LoadedModel): Promise<readonly Problem[]> {
    waitingEdit = undefined;
    const served = models.current().model;
    const emptied = emptiedFiles(served, loaded.model);
    if (emptied.length > 0) return emptied;
    const edit = await models.bindEdit(loaded);
    waitingEdit = edit;
    const refusals = [...edit.refusals, ...removedAlwaysProfiles(served, loaded.model)];
    if (refusals.length > 0) return refusals;
    try {
      await webhooks.prepare(edit.model, edit.generation);
    } catch (error) {
      if (error instanceof BaseviewError) return [{ at: [], message: error.message }];
      throw error;
    }
    await models.replace(edit);
    waitingEdit = undefined;
    log.info('Reloaded the model');
    if (models.warnings()) log.warn(models.warnings());
    return [];
  }

  async function followCatalog(): Promise<void> {
    await models.refresh();
    if (waitingEdit && !(await isCurrent(waitingEdit, database))) seen = undefined;
  }

  const warn = (message: string) => (err: unknown) => log.warn({ err }, message);
  const loops = [
    startLoop({
      step: reloadIfChanged,
      pauseMs: FILES_PAUSE_MS,
      onFailure: warn('Could not reload the model; trying again'),
    }),
    startLoop({
      step: followCatalog,
      pauseMs: CATALOG_PAUSE_MS,
      whileActive: database.activity,
      beforeCallers: true,
      onFailure: warn("Could not read the database's catalog"),
    }),
    confirmForeignKeys(runtime),
  ];
  return () => Promise.all(loops.map((loop) => loop.stop()));
}

/** An editor or a deployment empties a file before it writes it. The file may hold the rules that protect the rest. */
function emptiedFiles(served: Model, edited: Model): Problem[] {
  const hadContent = new Set(served.files.filter(({ text }) => text.trim()).map(({ path }) => path));
  const hint = 'If it is meant to hold nothing, delete it.';
  return edited.files
    .filter(({ path, text }) => hadContent.has(path) && !text.trim())
    .map((file) => ({ at: [], location: { file }, message: 'This file has become empty', hint }));
}

/** Losing an `always` profile opens every tenant's rows to every other, so a missing file must not be enough to do it. */
function removedAlwaysProfiles(served: Model, edited: Model): Problem[] {
  const isRemoved = (name: string) => !edited.profiles.get(name)?.always && !isLeftOut(edited, ['profiles', name]);
  return [...served.profiles]
    .filter(([name, { always }]) => always && isRemoved(name))
    .map(([name]) => ({
      at: ['profiles', name],
      message: `A reload cannot remove the "always" profile "${name}"`,
      hint: 'Put it back, or restart the server to go on without it.',
    }));
}
