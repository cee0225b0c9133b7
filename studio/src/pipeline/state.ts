import {
  type UseMutationResult,
  type UseQueryResult,
  useMutation,
  useQuery,
  useQueryClient,
} from '@tanstack/react-query';
import { request } from '../api/client.ts';

export type Status = 'RUNNING' | 'SUCCEEDED' | 'FAILED' | 'SKIPPED' | 'PASSED' | 'WARNED';

export interface PipelineTable {
  readonly name: string;
  readonly origin: string;
  readonly inputs: readonly string[];
  readonly tags: readonly string[];
  readonly status: Status | null;
  readonly message: string | null;
  readonly refreshedAt: string | null;
}

export interface Step {
  readonly table: string;
  readonly status: Status;
  readonly rows: number | null;
  readonly durationMs: number | null;
  readonly message: string | null;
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
  readonly ranAt: string;
}

export interface Webhook {
  readonly name: string;
  readonly provider: string;
  readonly lastReceivedAt: string | null;
  readonly tables: readonly { readonly table: string; readonly pending: number; readonly setAside: number }[];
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
  readonly runs: readonly Run[];
  readonly tests: readonly TestOutcome[];
  readonly webhooks: readonly Webhook[];
  readonly deliveries: readonly Delivery[];
  readonly setAside: readonly SetAsideEvent[];
}

/** How many deliveries and set-aside events are listed. */
export const NEWEST = 100;

const DELIVERY = '{ id webhook eventId eventType receivedAt bytes }';

const PIPELINE = `{
  admin {
    tables { name origin inputs tags status message refreshedAt }
    runs { id trigger status startedAt finishedAt steps { table status rows durationMs message } }
    tests { table name status failures message ranAt }
    webhooks { name provider lastReceivedAt tables { table pending setAside } }
    deliveries(limit: ${NEWEST}) ${DELIVERY}
    setAside(limit: ${NEWEST}) { table reason delivery ${DELIVERY} }
  }
}`;

const KEY = ['pipeline'];
const POLL_MS = 3000;

export function usePipeline(): UseQueryResult<Pipeline> {
  return useQuery({
    queryKey: KEY,
    queryFn: async ({ signal }) => (await request<{ admin: Pipeline }>(PIPELINE, {}, signal)).admin,
    refetchInterval: POLL_MS,
  });
}

/** Does some work on the server, and gives a sentence on how it went. */
export type Action = () => Promise<string>;
export type Actions = UseMutationResult<string, Error, Action>;

export function useActions(): Actions {
  const client = useQueryClient();
  return useMutation({
    mutationFn: (action: Action) => action(),
    // A build can also make views available, so the catalog is read again with the rest.
    onSettled: () => client.invalidateQueries(),
  });
}

const BUILD = `mutation ($select: [String!], $fullRefresh: Boolean) {
  build(select: $select, fullRefresh: $fullRefresh) { status steps { table status message } }
}`;

export async function build(options: { select?: string[]; fullRefresh?: boolean }): Promise<string> {
  const { status, steps } = (await request<{ build: Run }>(BUILD, options)).build;
  const failed = steps.find((step) => step.status === 'FAILED');
  if (status === 'FAILED') throw new Error(failed ? `${failed.table} failed: ${failed.message}` : 'The build failed.');
  return steps.length > 0 ? 'The build succeeded.' : 'There was nothing to build.';
}

export async function replay(table: string): Promise<string> {
  await request('mutation ($table: String!) { replay(table: $table) }', { table });
  return `${table} was rebuilt from its events.`;
}

const RETRY = 'mutation ($table: String!, $deliveries: [ID!]) { retry(table: $table, deliveries: $deliveries) }';

export async function retry({ table, delivery }: SetAsideEvent): Promise<string> {
  await request(RETRY, { table, deliveries: [delivery.id] });
  return `The event was offered to ${table} again. If it still does not fit, it stays on the list.`;
}
