// Which tables are filled with the same rows from outside the database.
import { normalize } from 'node:path';
import { type QualifiedName, SqlSyntaxError } from '../sql/parse.ts';
import { namedBy, parseRelationName } from '../sql/statement.ts';
import type { ModelTable } from './model.ts';
import type { LoadEntry } from './schema/pipeline.ts';

export function sharesEvents({ config: one }: ModelTable, { config: other }: ModelTable): boolean {
  if (one.webhook === undefined || one.webhook !== other.webhook) return false;
  return !one.events || !other.events || one.events.some((type) => other.events?.includes(type));
}

/** Whether a table takes in the same source table, file or output as the other does. */
export function repeatsOrigin(table: ModelTable, other: ModelTable): boolean {
  return entriesOf(table).some((entry) => entriesOf(other).some((otherEntry) => repeatsEntry(entry, otherEntry)));
}

const entriesOf = ({ config }: ModelTable): readonly LoadEntry[] => config.load ?? config.backfill ?? [];

function repeatsEntry(entry: LoadEntry, other: LoadEntry): boolean {
  if (entry.file !== undefined) return other.file !== undefined && normalize(entry.file) === normalize(other.file);
  if (entry.command) return JSON.stringify(entry.command) === JSON.stringify(other.command);
  if (entry.source !== other.source) return false;
  if (other.table === undefined) return entry.sql === other.sql;
  const wanted = parseRelationName(other.table);
  return relationsOf(entry).some(
    ({ schema, name }) => name === wanted?.name && (!schema || !wanted.schema || schema === wanted.schema),
  );
}

function relationsOf({ table, sql = '' }: LoadEntry): readonly QualifiedName[] {
  if (table !== undefined) return [parseRelationName(table) ?? []].flat();
  try {
    return namedBy(sql).relations;
  } catch (error) {
    // MySQL's own syntax cannot be read here.
    if (error instanceof SqlSyntaxError) return [];
    throw error;
  }
}
