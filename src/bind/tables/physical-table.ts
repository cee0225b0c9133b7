import type { ForeignKeyEnd } from '../../db/catalog/relations.ts';
import type { DataType } from '../../query/data-type.ts';
import { quoteName } from '../../sql/print.ts';
import type { Sql } from '../../sql/tree.ts';
import { placeholder } from '../describe.ts';
import type { Pending } from '../faults.ts';
import type { Table, Versions } from '../generation.ts';

/** How a table is stored: all that is known of it before its formulas and joins are read. */
export interface PhysicalTable {
  readonly source: Sql;
  readonly relation?: Table['relation'];
  readonly estimatedRows?: number;
  readonly statistics?: Table['statistics'];
  readonly neverNull?: Table['neverNull'];
  readonly columns: ReadonlyMap<string, DataType>;
  readonly key: readonly string[];
  /** Sets of columns that constraints prove unique. */
  readonly unique: readonly (readonly string[])[];
  readonly provenKey?: readonly string[];
  readonly foreignKeys?: readonly ForeignKeyEnd[];
  readonly versions?: Versions;
  /** Its types are known, but it has no rows to read yet. */
  readonly unbuilt?: Pending;
  /** If a column that it lacks may still come, from an event or a build, this gives what is being waited for. */
  readonly awaits?: (column: string) => Pending | undefined;
  /** Columns whose types can change with no change to the model, so that a type error over them is no fault. */
  readonly provisional?: ReadonlySet<string>;
}

/** A query with these columns and no tables, to describe other SQL over. */
export function emptyQuery(columns: PhysicalTable['columns']): string {
  return `(select ${[...columns].map(([name, type]) => `${placeholder(type)} as ${quoteName(name)}`).join(', ')})`;
}
