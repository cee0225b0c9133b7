import { relative, resolve } from 'node:path';
import type { Logger } from 'pino';
import { createVerifier, type Verifier } from '../access/tokens.ts';
import { type TokenSettings, tokenSettings } from '../access/tokens-settings.ts';
import type { LiveModel } from '../bind/generation.ts';
import { type ColumnService, createColumnService } from '../columns/service.ts';
import type { Database } from '../db/database.ts';
import { signingSecret } from '../db/embedded/secret.ts';
import { openDatabase } from '../db/open.ts';
import type { Unused } from '../db/retention.ts';
import { databaseSettings } from '../db/settings.ts';
import type { Engine } from '../engine/api.ts';
import { createEngine } from '../engine/engine.ts';
import { loadModel } from '../model/load.ts';
import type { Model } from '../model/model.ts';
import { related } from '../model/selection.ts';
import { ownerOf, tablesOf } from '../model/table-kind.ts';
import { withSourceTables } from '../pipeline/load/source-tables.ts';
import type { SlotStatus } from '../pipeline/replicate/retire.ts';
import { claimTables } from '../pipeline/run/background/servers.ts';
import { type Builder, createBuilder } from '../pipeline/run/builder.ts';
import { redefinedTables } from '../pipeline/run/redefined.ts';
import { createWebhookService, type WebhookService } from '../pipeline/webhooks/service.ts';
import { BaseviewError } from '../query/errors.ts';
import { createRollupKeeper, type RollupKeeper } from '../rollups/keeper.ts';
import { createLog } from './log.ts';
import { refuseErrors } from './model/binding.ts';
import { openLiveModel, type ReplaceableModel } from './model/live-model.ts';
import type { RuntimeOptions } from './options.ts';

/**
 * What a command that reads is given. Nothing here can create, redefine or remove a table. It does apply events and
 * changes that are waiting for a table, under that table's stored definition, as any query must.
 */
export interface ReadingRuntime {
  readonly log: Logger;
  readonly env: NodeJS.ProcessEnv;
  readonly database: Database;
  readonly models: LiveModel;
  readonly engine: Engine;
  readonly verifier: Verifier;
  slots(): Promise<SlotStatus[]>;
  /** The replication slots, rollups and triggers that exist although the model does not name them. */
  unused(): Promise<Unused[]>;
  /** For reading tables without the engine. Throws UNAVAILABLE if one is stored under another definition. */
  readyToRead(tables: readonly string[]): Promise<void>;
  close(): Promise<void>;
}

/** All of Baseview's services, joined together. Nothing runs in the background until a server starts it. */
export interface Runtime extends Omit<ReadingRuntime, 'readyToRead' | 'unused'> {
  readonly modelFolder: string;
  readonly tokens: TokenSettings;
  readonly models: ReplaceableModel;
  readonly webhooks: WebhookService;
  readonly builder: Builder;
  readonly rollups: RollupKeeper;
  readonly copies: ColumnService;
  /** Throws if preparing and building these tables would take one away from a running server, unless `takeOver` is set. */
  claim(tables: readonly string[], takeOver?: boolean): Promise<void>;
  /** Brings webhook tables in line with the model, which can take long. Queries must wait for it; deliveries need not. */
  prepare(): Promise<void>;
}

export function modelFolderOf({ model = 'semantic', cwd }: RuntimeOptions): string {
  return cwd === undefined ? model : relative('.', resolve(cwd, model)) || '.';
}

export function openRuntime(options: RuntimeOptions = {}): Promise<Runtime> {
  return joinServices(options, true);
}

export async function openReadingRuntime(options: RuntimeOptions = {}): Promise<ReadingRuntime> {
  const services = await joinServices(options, false);
  const { log, env, database, models, engine, verifier, slots, close, webhooks, builder, rollups } = services;
  const { model } = models.current();
  const withheld = new Map<string, string>();

  async function readyToRead(tables: readonly string[]): Promise<void> {
    const owners = tables.flatMap((name) => ownerOf(model.tables, model.aliases.get(name)?.of ?? name)?.name ?? []);
    const [reason] = [...related(model, owners, 'inputs')].flatMap((table) => withheld.get(table) ?? []);
    if (reason) throw new BaseviewError('UNAVAILABLE', reason);
    await Promise.all([webhooks.catchUp(tables, { all: true }), builder.catchUp(tables)]);
  }

  async function unused(): Promise<Unused[]> {
    return database.writable ? [...(await builder.unused()), ...(await rollups.unused())] : [];
  }

  try {
    webhooks.attach(model);
    const reasons = [
      await redefinedTables({ database, model, models }),
      database.outdated ? awaitingUpgrade(model) : await webhooks.unavailable(),
    ];
    for (const [table, reason] of reasons.flatMap((each) => [...each])) withheld.set(table, reason);
    await models.withhold(withheld);
    return { log, env, database, models, engine, verifier, slots, unused, readyToRead, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Events may be waiting for a webhook table, and they cannot be applied until the state has been migrated. */
function awaitingUpgrade({ tables }: Model): Map<string, string> {
  const reason = (table: string): string =>
    `The table "${table}" was stored by an earlier release. Run "baseview serve" or "baseview build" once to upgrade it.`;
  return new Map(tablesOf(tables, 'webhook').map(({ name }) => [name, reason(name)]));
}

/** Without `mayWrite`, opening neither creates nor migrates Baseview's state, and records nothing about the model. */
async function joinServices(options: RuntimeOptions, mayWrite: boolean): Promise<Runtime> {
  const { env = process.env, cwd = process.cwd(), log = createLog(env), retypes } = options;
  const modelFolder = modelFolderOf(options);
  const files = await loadModel(modelFolder, undefined, env);
  // With no tables to bind there is nothing more to learn, and a command run in the wrong folder leaves nothing there.
  if (files.model.tables.size + files.model.sources.size === 0) refuseErrors(files);
  const settings = databaseSettings(env, cwd);
  const tokens = { ...tokenSettings(env), secret: await signingSecret(env, settings) };
  const database = await openDatabase(mayWrite ? settings : { ...settings, migrate: false });
  try {
    const loaded = await withSourceTables(files, { database, modelFolder, env, mayWrite });
    const models = await openLiveModel({ loaded, database, log, retypes, mayWrite });
    const verifier = createVerifier({ models, ...tokens });
    const webhooks = createWebhookService({ database, models, log, env });
    const rollups = createRollupKeeper({ database, models, log });
    const builder = createBuilder({ database, models, webhooks, rollups, log, env, cwd });
    const catchUp = (tables: readonly string[], signal: AbortSignal) =>
      webhooks.catchUp(tables, { signal }).then(() => builder.catchUp(tables));
    const copies = createColumnService({ database, models, log });
    const engine = createEngine({ database, models, log, catchUp, copies });
    return {
      ...{ log, modelFolder, env, tokens, database, models, engine, webhooks, builder, rollups, copies, verifier },
      slots: builder.slots,
      async claim(tables, takeOver) {
        if (database.writable) await claimTables({ database, models, model: loaded.model }, tables, { takeOver });
      },
      async prepare() {
        await webhooks.prepare(loaded.model, models.current());
        await models.refresh();
      },
      async close() {
        await Promise.allSettled([builder.stop(), rollups.stop(), copies.stop(), webhooks.stop(), engine.close()]);
        await database.close();
      },
    };
  } catch (error) {
    await database.close();
    throw error;
  }
}
