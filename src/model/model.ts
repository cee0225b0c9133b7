import type { SelectorConfig, SourceConfig } from './schema/pipeline.ts';
import type { RollupConfig } from './schema/rollups.ts';
import type { Settings } from './schema/settings.ts';
import type { TableConfig } from './schema/tables.ts';
import type { WebhookConfig } from './schema/webhooks.ts';

/** The keys that lead to a value in the merged YAML, such as `['tables', 'orders', 'joins', 'customers']`. */
export type ModelPath = readonly (string | number)[];

export interface Problem {
  readonly at: ModelPath;
  readonly message: string;
  readonly hint?: string;
  /** A warning is printed but does not stop the model from loading. */
  readonly warning?: boolean;
}

export type Origin = 'from' | 'calendar' | 'webhook' | 'load' | 'sql' | 'query';

export interface ModelTable {
  readonly name: string;
  readonly origin: Origin;
  readonly config: TableConfig;
  /** The model tables that its `sql` or `query` reads directly. */
  readonly inputs: readonly string[];
  /** `history`, with `settings.history` applied. */
  readonly keepsHistory: boolean;
}

/** The model as written: merged and checked as far as is possible without a database. */
export interface Model {
  readonly settings: Settings;
  /** Tables with an origin of their own, inputs first. */
  readonly tables: ReadonlyMap<string, ModelTable>;
  readonly webhooks: ReadonlyMap<string, WebhookConfig>;
  readonly sources: ReadonlyMap<string, SourceConfig>;
  readonly selectors: ReadonlyMap<string, SelectorConfig>;
  readonly rollups: ReadonlyMap<string, RollupConfig>;
}
