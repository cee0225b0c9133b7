import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { request } from '../api/client.ts';

export type Status = 'RUNNING' | 'SUCCEEDED' | 'FAILED' | 'SKIPPED' | 'PASSED' | 'WARNED';

export interface Message {
  readonly level: 'ERROR' | 'WARNING' | 'NOTE';
  readonly text: string;
}

export interface PipelineTable {
  readonly name: string;
  readonly origin: string;
  readonly inputs: readonly string[];
  readonly tags: readonly string[];
  readonly status: Status | null;
  readonly messages: readonly Message[];
  readonly refreshedAt: string | null;
}

export interface Step {
  readonly table: string;
  readonly status: Status;
  readonly rows: number | null;
  readonly durationMs: number | null;
  readonly messages: readonly Message[];
}

export interface Run {
  readonly id: string;
  readonly trigger: string;
  readonly status: Status;
  readonly startedAt: string;
  readonly finishedAt: string | null;
  readonly steps: readonly Step[];
}

export interface TestOutcome {
  readonly table: string;
  readonly name: string;
  readonly status: Status;
  readonly failures: number | null;
  readonly message: string | null;
  readonly heldBack: boolean;
  readonly ranAt: string;
}

export interface Webhook {
  readonly name: string;
  readonly provider: string;
  readonly unsetSecrets: readonly string[];
  readonly tables: readonly WebhookTable[];
}

export interface WebhookTable {
  readonly table: string;
  readonly pending: number;
  readonly setAside: number;
  readonly newestRowAt: string | null;
}

export interface Rollup {
  readonly name: string;
  readonly view: string;
  readonly rows: number | null;
  readonly refreshedAt: string | null;
  readonly error: string | null;
}

export interface ColumnCopy {
  readonly base: string;
  readonly views: readonly string[];
  readonly state: 'COPYING' | 'READY' | 'UNAVAILABLE';
  readonly reason: string | null;
  readonly rows: number;
  readonly bytes: number;
  readonly lagMs: number | null;
  readonly queries: number;
}

export interface Delivery {
  readonly id: string;
  readonly webhook: string;
  readonly eventId: string | null;
  readonly eventType: string | null;
  readonly receivedAt: string;
  readonly bytes: number;
}

export interface SetAsideEvent {
  readonly table: string;
  readonly reason: string;
  readonly delivery: Delivery;
}

export interface Pipeline {
  readonly tables: readonly PipelineTable[];
  readonly rollups: readonly Rollup[];
  readonly columnCopies: readonly ColumnCopy[];
  readonly tests: readonly TestOutcome[];
  readonly webhooks: readonly Webhook[];
  readonly deliveries: readonly Delivery[];
  readonly setAside: readonly SetAsideEvent[];
}

/** How many deliveries and set-aside events are listed. */
export const NEWEST = 100;

const MESSAGES = 'messages { level text }';
export const RUN = `{ id trigger status startedAt finishedAt steps { table status rows durationMs ${MESSAGES} } }`;
const DELIVERY = '{ id webhook eventId eventType receivedAt bytes }';

const PIPELINE = `{
  admin {
    tables { name origin inputs tags status ${MESSAGES} refreshedAt }
    rollups { name view rows refreshedAt error }
    columnCopies { base views state reason rows bytes lagMs queries }
    tests { table name status failures message heldBack ranAt }
    webhooks { name provider unsetSecrets tables { table pending setAside newestRowAt } }
    deliveries(limit: ${NEWEST}) ${DELIVERY}
    setAside(limit: ${NEWEST}) { table reason delivery ${DELIVERY} }
  }
}`;

export const POLL_MS = 3000;

export function usePipeline(): UseQueryResult<Pipeline> {
  return useQuery({
    queryKey: ['pipeline'],
    queryFn: async ({ signal }) => (await request<{ admin: Pipeline }>(PIPELINE, {}, signal)).admin,
    refetchInterval: POLL_MS,
  });
}
