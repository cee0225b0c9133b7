import { and, count, desc, eq, gt, isNotNull, lt, min, not, sql as raw } from 'drizzle-orm';
import type { Generation } from '../../bind/generation.ts';
import type { Database } from '../../db/database.ts';
import { stateOf } from '../../db/state/tables.ts';
import { secretsOf } from '../../pipeline/webhooks/receive/receiver.ts';
import { badQuery } from '../../query/errors.ts';
import { newestRowAt } from './newest-rows.ts';

/** How much of an event's body is shown. */
const SHOWN_BYTES = 200_000;

export interface WebhookLag {
  readonly table: string;
  readonly pending: number;
  readonly lagSeconds: number;
  readonly setAside: number;
}

export interface Webhook {
  readonly name: string;
  readonly provider: string;
  readonly lastReceivedAt: Date | null;
  readonly unsetSecrets: readonly string[];
  readonly tables: readonly (WebhookLag & { newestRowAt(): Promise<Date | null> })[];
}

export interface Delivery {
  readonly id: number;
  readonly webhook: string;
  readonly eventId: string;
  readonly eventType: string | null;
  readonly receivedAt: Date;
  /** 0 once the event has expired or been erased. */
  readonly bytes: number;
}

export interface SetAsideEvent {
  readonly table: string;
  readonly reason: string;
  readonly delivery: Delivery;
}

function deliveryColumns(database: Database) {
  const { seq, webhook, eventId, repeatedId, eventType, receivedAt, body } = stateOf(database).webhookEvents;
  const bytes = raw<number>`coalesce(octet_length(${body}), 0)`;
  // An event that repeats another's id is stored under a made-up one.
  const sentId = raw<string>`coalesce(${repeatedId}, ${eventId})`;
  return { id: seq, webhook, eventId: sentId, eventType, receivedAt, bytes };
}

export async function listWebhooks(
  database: Database,
  { model }: Generation,
  env: NodeJS.ProcessEnv,
): Promise<Webhook[]> {
  const lags = database.writable ? await readLags(database) : [];
  return Promise.all(
    [...model.webhooks].map(async ([name, config]) => {
      const [newest] = await listDeliveries(database, { webhook: name, limit: 1 });
      const tables = lags
        .filter(({ table }) => model.tables.get(table)?.config.webhook === name)
        .map((lag) => ({ ...lag, newestRowAt: () => newestRowAt(database, lag.table) }));
      const unsetSecrets = secretsOf(config, env).length > 0 ? [] : config.secret_env;
      return { name, provider: config.provider, lastReceivedAt: newest?.receivedAt ?? null, unsetSecrets, tables };
    }),
  );
}

function readLags(database: Database): Promise<WebhookLag[]> {
  const { orm } = database;
  const { webhookTargets: targets, webhookPending, webhookSetAside, webhookEvents: events } = stateOf(database);
  const waiting = orm
    .select({ pending: count().as('pending'), oldest: min(webhookPending.seq).as('oldest') })
    .from(webhookPending)
    .where(eq(webhookPending.target, targets.id))
    .as('waiting');
  return orm
    .select({
      table: targets.tableName,
      pending: waiting.pending,
      lagSeconds: raw<number>`coalesce(extract(epoch from clock_timestamp() - ${events.receivedAt}), 0)::float8`,
      setAside: orm.$count(webhookSetAside, eq(webhookSetAside.target, targets.id)),
    })
    .from(targets)
    .crossJoinLateral(waiting)
    .leftJoin(events, eq(events.seq, waiting.oldest))
    .where(not(targets.staged))
    .orderBy(targets.tableName);
}

export async function listDeliveries(
  database: Database,
  { webhook, before, limit }: { webhook?: string | null; before?: string | null; limit: number },
): Promise<Delivery[]> {
  if (before && !/^\d{1,18}$/.test(before)) throw badQuery('"before" takes the id of a delivery.');
  if (!database.writable) return [];
  const { orm } = database;
  const events = stateOf(database).webhookEvents;
  const ofWebhook = webhook ? eq(events.webhook, webhook) : undefined;
  // This finds from the index that a webhook has had no delivery, which saves a walk through every other's.
  const anyDelivery =
    ofWebhook &&
    isNotNull(
      orm
        .select({ id: min(events.eventId) })
        .from(events)
        .where(ofWebhook),
    );
  // Backfilled rows are stored as events with negative numbers, and are not deliveries.
  const inRange = and(gt(events.seq, 0), before ? lt(events.seq, raw`${before}::bigint`) : undefined);
  return orm
    .select(deliveryColumns(database))
    .from(events)
    .where(and(inRange, ofWebhook, anyDelivery))
    .orderBy(desc(events.seq))
    .limit(limit);
}

export async function readBody(database: Database, { delivery }: { delivery: string }): Promise<string | undefined> {
  if (!/^-?\d{1,18}$/.test(delivery)) throw badQuery('"delivery" takes the id of a delivery.');
  if (!database.writable) return undefined;
  const events = stateOf(database).webhookEvents;
  const [event] = await database.orm
    .select({ start: raw<Uint8Array | null>`substr(${events.body}, 1, ${SHOWN_BYTES})` })
    .from(events)
    .where(eq(events.seq, raw`${delivery}::bigint`));
  return event?.start ? new TextDecoder().decode(event.start) : undefined;
}

export async function listSetAside(
  database: Database,
  { table, limit }: { table?: string | null; limit: number },
): Promise<SetAsideEvent[]> {
  if (!database.writable) return [];
  const { webhookTargets: targets, webhookSetAside: setAside, webhookEvents: events } = stateOf(database);
  return database.orm
    .select({ table: targets.tableName, reason: setAside.reason, delivery: deliveryColumns(database) })
    .from(setAside)
    .innerJoin(targets, eq(targets.id, setAside.target))
    .innerJoin(events, eq(events.seq, setAside.seq))
    .where(and(not(targets.staged), table ? eq(targets.tableName, table) : undefined))
    .orderBy(desc(setAside.seq), targets.tableName)
    .limit(limit);
}
