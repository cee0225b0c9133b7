import type { Logger } from 'pino';
import { type Access, accessFor } from '../../access/access.ts';
import type { Generation, LiveModel } from '../../bind/generation.ts';
import type { ColumnService } from '../../columns/service.ts';
import type { Database } from '../../db/database.ts';
import type { Engine, QueryContext } from '../../engine/api.ts';
import type { SlotStatus } from '../../pipeline/replicate/retire.ts';
import type { Builder } from '../../pipeline/run/builder.ts';
import type { WebhookService } from '../../pipeline/webhooks/service.ts';
import { visibleGrains } from '../../plan/calendars/own-grains.ts';
import type { RollupKeeper } from '../../rollups/keeper.ts';
import type { Api } from './operation.ts';
import { buildSchema } from './schema/schema.ts';
import type { ViewTypeStore } from './schema/view-type-store.ts';

/** What the API needs of the running product. */
export interface Services {
  readonly log: Logger;
  readonly env: NodeJS.ProcessEnv;
  readonly database: Database;
  readonly models: LiveModel;
  readonly engine: Engine;
  readonly copies?: ColumnService;
  slots(): Promise<SlotStatus[]>;
  /** A command that only reads has none of these, and so can run no mutation. */
  readonly webhooks?: WebhookService;
  readonly builder?: Builder;
  readonly rollups?: RollupKeeper;
}

/** One caller, asking under one generation of the model. */
export interface Session {
  readonly services: Services;
  readonly log: Logger;
  readonly context: QueryContext;
  readonly generation: Generation;
  readonly access: Access;
  readonly isAdmin: boolean;
}

/** Fails with FORBIDDEN if the caller is granted nothing. */
export function openSession(services: Services, context: QueryContext): Session {
  const generation = services.models.current();
  const access = accessFor(generation, context.caller);
  return { services, log: services.log, context, generation, access, isAdmin: access.isAdmin };
}

export function apiFor({ access, generation }: Pick<Session, 'access' | 'generation'>, store?: ViewTypeStore): Api {
  return {
    schema: buildSchema(access.views, access.isAdmin, store, visibleGrains(access)),
    views: access.views,
    settings: generation.model.settings,
  };
}
