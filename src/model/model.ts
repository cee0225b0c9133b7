import type { Document } from 'yaml';
import type { ParameterConfig } from './schema/parameters.ts';
import type { SelectorConfig, SourceConfig } from './schema/pipeline.ts';
import type { ProfileConfig } from './schema/profiles.ts';
import type { QueryConfig } from './schema/queries.ts';
import type { RollupConfig } from './schema/rollups.ts';
import type { Settings } from './schema/settings.ts';
import type { AliasConfig, TableConfig } from './schema/tables.ts';
import type { ViewConfig } from './schema/views.ts';
import type { WebhookConfig } from './schema/webhooks.ts';
import { unknownName } from './suggest.ts';
import type { ModelTable, Origin } from './table-kind.ts';

/** The keys that lead to a value in the merged YAML, such as `['tables', 'orders', 'joins', 'customers']`. */
export type ModelPath = readonly (string | number)[];

export interface ModelFile {
  readonly path: string;
  readonly text: string;
}

export interface YamlSource {
  readonly file: ModelFile;
  readonly document: Document;
}

/** By section, then by name: where each entry, or each setting, was written. */
export type Locations = ReadonlyMap<string, ReadonlyMap<string, YamlSource>>;

export interface Location {
  readonly file: ModelFile;
  /** Characters from the start of the file. Left out if the whole file is meant. */
  readonly offset?: number;
}

export interface Problem {
  readonly at: ModelPath;
  /** Points at the last key of `at`, or at this many characters into its value. The default is the value. */
  readonly within?: 'key' | number;
  /** Takes the place of `at` for what never became part of the merged YAML. */
  readonly location?: Location;
  readonly message: string;
  readonly hint?: string;
  /** A warning is printed but does not stop the model from loading. */
  readonly warning?: boolean;
  /** A warning that `check` counts as an error: it is more likely a typo than a table that waits for its next build. */
  readonly failsCheck?: boolean;
  /** A warning that only says that this table is not built yet. */
  readonly unbuilt?: string;
}

export type { ModelTable, Origin };

export interface SourceTable {
  /** What the model is to call it. */
  readonly name: string;
  /** As a load's `table`. */
  readonly table: string;
}

/** By source, the tables that its patterns match. A source that could not be asked is left out. */
export type SourceTables = ReadonlyMap<string, readonly SourceTable[]>;

/** The model as written: merged and checked as far as is possible without a database. */
export interface Model {
  /** A full refresh is about to give loaded and derived columns their types anew. */
  readonly retyping?: boolean;
  readonly settings: Settings;
  /** Tables with an origin of their own, inputs first. */
  readonly tables: ReadonlyMap<string, ModelTable>;
  /** Entries of `tables` with no origin, which add to a webhook table's list, a history or snapshots. */
  readonly additions: ReadonlyMap<string, TableConfig>;
  readonly aliases: ReadonlyMap<string, AliasConfig>;
  /** The fields that `include` brings are known only to a bound view. */
  readonly views: ReadonlyMap<string, ViewConfig>;
  readonly parameters: ReadonlyMap<string, ParameterConfig>;
  readonly profiles: ReadonlyMap<string, ProfileConfig>;
  readonly webhooks: ReadonlyMap<string, WebhookConfig>;
  readonly sources: ReadonlyMap<string, SourceConfig>;
  readonly selectors: ReadonlyMap<string, SelectorConfig>;
  readonly rollups: ReadonlyMap<string, RollupConfig>;
  readonly queries: ReadonlyMap<string, QueryConfig>;
  /** What was left out because of a problem, so that naming it raises no second one. */
  readonly leftOut: readonly ModelPath[];
  readonly locations: Locations;
  /** What it was made from. `parseModel` makes the same model of these again. */
  readonly files: readonly ModelFile[];
  readonly sourceTables: SourceTables;
}

/** Whether this, or what holds it, has already been reported and left out. */
export function isLeftOut(model: Pick<Model, 'leftOut'>, path: ModelPath): boolean {
  return model.leftOut.some((dropped) => dropped.every((key, index) => key === path[index]));
}

/** Whether exactly this was left out. Use it for a field of an entry that loaded, which an unreadable file cannot hold. */
export function isPartLeftOut(model: Pick<Model, 'leftOut'>, path: ModelPath): boolean {
  return model.leftOut.some((dropped) => dropped.join('\0') === path.join('\0'));
}

/** The problem with naming a view that the model lacks, unless that view's own problem has been reported. */
export function checkViewExists(model: Model, view: string, at: ModelPath): Problem[] {
  if (model.views.has(view) || isLeftOut(model, ['views', view])) return [];
  return [{ at, ...unknownName('view', view, model.views.keys()) }];
}
