// The kind of a table says where its rows come from and what Baseview keeps for it. It is worked out here, once, when
// the model is loaded, so that the rest of the code reads the answers instead of testing the table's keys.
import type { LoadEntry } from './schema/pipeline.ts';
import type { Settings } from './schema/settings.ts';
import type { TableConfig } from './schema/tables.ts';

/** The keys that say where a table's rows come from. A table has exactly one. */
export const ORIGINS = ['from', 'calendar', 'webhook', 'load', 'sql', 'query'] as const;
export type Origin = (typeof ORIGINS)[number];

/**
 * Each origin belongs to one of three kinds:
 * - `external`: Baseview only reads it, and has nothing under its name in the data schema.
 * - `ingested`: its rows come from outside the database, and Baseview stores them.
 * - `derived`: it is computed from other tables, and is either stored or a view.
 */
type TableOrigin =
  | { readonly kind: 'external'; readonly origin: 'from'; readonly from: string }
  | { readonly kind: 'external'; readonly origin: 'calendar'; readonly calendar: NonNullable<TableConfig['calendar']> }
  | { readonly kind: 'ingested'; readonly origin: 'webhook'; readonly webhook: string }
  | { readonly kind: 'ingested'; readonly origin: 'load'; readonly load: readonly LoadEntry[] }
  | { readonly kind: 'derived'; readonly origin: 'sql'; readonly sql: string }
  | { readonly kind: 'derived'; readonly origin: 'query'; readonly query: NonNullable<TableConfig['query']> };

/** The names of the tables that the model asks Baseview to keep beside a table. */
export interface Companions {
  readonly history?: string;
  readonly snapshots?: string;
  readonly changes?: string;
  /** The names of a webhook table's lists start with this. Which lists there are depends on the events received. */
  readonly listPrefix?: string;
}

interface TableFacts {
  readonly name: string;
  readonly config: TableConfig;
  /** Baseview stores its rows in a table of the data schema. False for external tables and for views. */
  readonly isStored: boolean;
  /** It is computed in each statement that reads it, even if it could be a view. See computed.ts. */
  readonly isAlwaysInlined?: boolean;
  /** A pipeline run makes it. True for loads and derived tables; events fill a webhook table without a run. */
  readonly isBuilt: boolean;
  /** It follows its source's replication log (`incremental: changes`). */
  readonly isReplicated: boolean;
  /** Events or replicated changes that are waiting for it are applied before a query reads it. */
  readonly isLive: boolean;
  /** `history`, with `settings.history` applied. */
  readonly keepsHistory: boolean;
  readonly companions: Companions;
  /** The model tables that its `sql` or `query` reads directly, or that its command is given. */
  readonly inputs: readonly string[];
  /** The webhook and replicated tables that a query of it reads: itself, or those behind it if it is a view. */
  readonly streamingInputs: readonly string[];
}

export type ModelTable = TableOrigin & TableFacts;
export type TableOf<Of extends Origin> = Extract<ModelTable, { origin: Of }>;
export type ModelTables = ReadonlyMap<string, ModelTable>;

export const historyName = (table: string): string => `${table}_history`;
export const changesName = (table: string): string => `${table}_changes`;
export const snapshotsName = (table: string): string => `${table}_snapshots`;

/** Every companion that may exist for a table, whether this model asks for it or an earlier one did. */
export const companionNames = (table: string): string[] =>
  [changesName, historyName, snapshotsName].map((nameFor) => nameFor(table));

/** The companions that a model can name and query: the table's history and its snapshots. */
export const readableCompanions = ({ companions: { history, snapshots } }: ModelTable): string[] =>
  [history, snapshots].filter((name) => name !== undefined);

/** Reads a name such as `orders_history`, whether or not the model asks for that companion. */
export function parseCompanionName(name: string): { owner: string; role: 'history' | 'snapshots' } | undefined {
  const [, owner, role] = /^(.+)_(history|snapshots)$/.exec(name) ?? [];
  return owner === undefined ? undefined : { owner, role: role === 'history' ? role : 'snapshots' };
}

/** The table that a name would belong to, going by its spelling alone. For when that table is not in the model. */
export function presumedOwner(name: string): string {
  const [root = name, list] = name.split('__');
  return list === undefined ? (parseCompanionName(name)?.owner ?? name) : root;
}

/** The table that a name's rows come from: itself, or the owner of a history, snapshots or a webhook's list. */
export function ownerOf(tables: ModelTables, name: string): ModelTable | undefined {
  const own = tables.get(name);
  if (own) return own;
  const owner = tables.get(parseCompanionName(name)?.owner ?? '');
  if (owner && readableCompanions(owner).includes(name)) return owner;
  for (let end = name.lastIndexOf('__'); end > 0; end = name.lastIndexOf('__', end - 1)) {
    const root = tables.get(name.slice(0, end));
    if (root?.companions.listPrefix) return root;
  }
  return undefined;
}

/** The model's tables that have one of these origins, inputs first. */
export function tablesOf<Of extends Origin>(tables: ModelTables, ...origins: Of[]): TableOf<Of>[] {
  return [...tables.values()].filter((table): table is TableOf<Of> => origins.some((each) => each === table.origin));
}

/** The webhook and replicated tables that a query of these tables reads, directly or through views. */
export function streamingInputsOf(tables: ModelTables, names: readonly string[]): ModelTable[] {
  const inputs = new Set(names.flatMap((name) => ownerOf(tables, name)?.streamingInputs ?? []));
  return [...inputs].flatMap((input) => tables.get(input) ?? []);
}

/** Classifies an entry of `tables`, or gives nothing if it has no origin. `withInputs` completes it. */
export function classifyTable(name: string, config: TableConfig, settings: Settings): ModelTable | undefined {
  const origin = originOf(config);
  if (!origin) return undefined;
  const isWebhook = origin.origin === 'webhook';
  const isStored = origin.kind === 'derived' ? isMaterialized(config) : origin.kind === 'ingested';
  const isReplicated = config.incremental === 'changes';
  // A load of one table takes that table's primary key.
  const mayHaveKey = config.key !== undefined || (config.load?.length === 1 && config.load[0]?.table !== undefined);
  const keepsHistory = config.history ?? (settings.history && isStored && mayHaveKey && !config.valid);
  return {
    ...origin,
    name,
    config,
    isStored,
    isBuilt: origin.kind !== 'external' && !isWebhook,
    isReplicated,
    isLive: isWebhook ? config.live !== false : isReplicated && config.live === true,
    keepsHistory,
    companions: {
      history: keepsHistory ? historyName(name) : undefined,
      snapshots: config.snapshot && snapshotsName(name),
      changes: isReplicated ? changesName(name) : undefined,
      listPrefix: isWebhook ? `${name}__` : undefined,
    },
    inputs: [],
    streamingInputs: isWebhook || isReplicated ? [name] : [],
  };
}

/** Gives a table its inputs, which must be complete themselves. A view reads whatever its inputs read. */
export function withInputs(table: ModelTable, inputs: readonly ModelTable[]): ModelTable {
  const behind = table.isStored ? table.streamingInputs : inputs.flatMap((input) => input.streamingInputs);
  return { ...table, inputs: inputs.map(({ name }) => name), streamingInputs: [...new Set(behind)] };
}

function originOf({ from, calendar, webhook, load, sql, query }: TableConfig): TableOrigin | undefined {
  if (from !== undefined) return { kind: 'external', origin: 'from', from };
  if (calendar !== undefined) return { kind: 'external', origin: 'calendar', calendar };
  if (webhook !== undefined) return { kind: 'ingested', origin: 'webhook', webhook };
  if (load !== undefined) return { kind: 'ingested', origin: 'load', load };
  if (sql !== undefined) return { kind: 'derived', origin: 'sql', sql };
  return query && { kind: 'derived', origin: 'query', query };
}

/** Unless `materialize` says otherwise, a saved query is stored, and SQL is a view until a key needs its rows stored. */
function isMaterialized({
  materialize,
  query,
  history,
  incremental,
  late_arriving,
  distribute_by,
}: TableConfig): boolean {
  if (materialize) return materialize === 'table';
  return Boolean(query || history || incremental || late_arriving || distribute_by);
}
