// The indexes that rollups and filters want.
import type { ISql } from 'postgres';
import type { Generation, Table } from '../bind/generation.ts';
import { readTable } from '../db/catalog/tables.ts';
import type { Database } from '../db/database.ts';
import { run, sqlState } from '../db/send.ts';
import { type Relation, relationKey } from '../freshness/change-log.ts';
import { type Rollup, rollupsOf } from '../plan/rollup/definition.ts';
import { uniqueBy } from '../query/collections.ts';
import { quoteName } from '../sql/print.ts';
import { holes } from '../sql/tree.ts';
import { lockTable, write } from '../tables/writer.ts';

export interface StoredColumn {
  readonly table: Table;
  readonly relation: Relation;
  readonly column: string;
}

/** The columns by which a rollup's changed periods are read. */
export function timeColumns({ view, parts }: Rollup, generation: Generation): StoredColumn[] {
  const columns = parts.flatMap(
    ({ time, scan }) => (time && storedColumn(generation, view, time.field, scan.base)) || [],
  );
  return uniqueBy(columns, indexStatement);
}

/** Indexes the time columns of tables that Baseview fills. A table in a long load is left for the next start or build. */
export async function indexFilledTimes(generation: Generation, database: Database): Promise<void> {
  for (const each of rollupsOf(generation).flatMap((rollup) => timeColumns(rollup, generation))) {
    if (each.relation.schema !== database.schemas.data || !(await lacksIndex(each, database.sql))) continue;
    await write(database, generation.model.settings.time_zone, async (writer) => {
      await writer.tx`set local lock_timeout = '5s'`;
      await lockTable(writer, each.relation.name);
      if (await lacksIndex(each, writer.tx)) await run(writer, indexStatement(each));
    }).catch((error: unknown) => {
      if (sqlState(error) !== '55P03') throw error;
    });
  }
}

/** The stored column behind a view's field, unless the field is a formula. */
export function storedColumn(
  generation: Generation,
  view: string,
  field: string,
  base: string,
): StoredColumn | undefined {
  const found = generation.views.get(view)?.fields.get(field);
  const expression = (found?.kind === 'dimension' && found.byBase.get(base)?.expression) || [];
  const [only] = holes(expression);
  if (expression.length !== 1 || only?.kind !== 'field') return undefined;
  const table = generation.tables.get(only.path.at(-1) ?? base);
  const definition = table?.dimensions.get(only.name)?.definition;
  const isStored = definition?.kind === 'column' || (definition?.kind === 'formula' && definition.writtenIn);
  return isStored && table?.relation ? { table, relation: table.relation, column: only.name } : undefined;
}

/** Whether it is a table's column with which no index begins. */
export async function lacksIndex({ relation, column }: StoredColumn, sql: ISql): Promise<boolean> {
  const table = await readTable(sql, relationKey(relation));
  if (!table || table.kind === 'view' || table.kind === 'foreign') return false;
  return table.columns.some(({ name }) => name === column) && !table.indexedColumns.includes(column);
}

export function indexStatement({ relation, column }: StoredColumn): string {
  return `create index on ${relationKey(relation)} (${quoteName(column)});`;
}
