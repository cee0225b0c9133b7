// `diff` and tests of saved queries build nothing, yet must answer by the derived tables as a model now defines them.
import type { Model, ModelTable } from './model.ts';

/** Whether a table's rows are exactly those of its query. Some keys make a build rename, add or drop some. */
export function isComputable({ kind, keepsHistory, config }: ModelTable): boolean {
  const { rename, prefix, late_arriving, on_conflict, incremental } = config;
  return (
    kind === 'derived' && !(keepsHistory || rename || prefix || late_arriving || incremental || on_conflict === 'first')
  );
}

/** The model in which each such table's query is written into the statements that read it, whatever is stored. */
export function withDerivedComputed(model: Model): Model {
  const tables = [...model.tables].map(
    ([name, table]) =>
      [name, isComputable(table) ? { ...table, isStored: false, isAlwaysInlined: true } : table] as const,
  );
  return { ...model, tables: new Map(tables) };
}
