// A column copy is the result of one query: a base with its joins, and a column for each expression that scans have
// needed. All of it is SQL in which equal joins have equal aliases, whichever query or caller they were written for.

import type { Table } from '../../bind/generation.ts';
import { uniqueBy } from '../../query/collections.ts';
import type { DataType } from '../../query/data-type.ts';

export interface CopyColumn {
  readonly expression: string;
  /** All the joins that it needs, directly or not. */
  readonly joins: readonly CopyJoin[];
  /** Whatever its type, it must have a dictionary, or must do without one so that it can be matched with another copy's. */
  readonly storedAs?: 'coded' | 'text' | undefined;
  /** If it is a JSON list of the texts of other expressions, those. */
  readonly parts?: readonly string[];
}

export interface CopyJoin {
  readonly clause: string;
  /** More than that of any join that it reads. */
  readonly depth: number;
  /** A constraint proves that it finds one row at most, so it can be added to a copy without changing its rows. */
  readonly isPlain: boolean;
  readonly traces: readonly KeyTrace[];
}

/** When a row of the relation changes, only those rows of the copy do in which `held` equals its old or new `logged`. */
export interface KeyTrace {
  readonly relation: NonNullable<Table['relation']>;
  readonly logged: ReadonlyMap<string, DataType>;
  readonly held: readonly string[];
}

/** What decides the rows of a copy. Scans of the same shape share one. */
export interface CopyShape {
  readonly id: string;
  readonly base: string;
  /** What follows FROM. */
  readonly source: string;
  /** The joins that may repeat base rows, and those that they need. */
  readonly joins: readonly CopyJoin[];
  /** By which its rows are found in Postgres. */
  readonly key: KeyTrace | undefined;
  /** Statements that give a row if a parent's key is not unique. */
  readonly keyChecks: readonly string[];
}

export const BASE_ALIAS = 'base';
/** Stands for `now()` where it picks the versions of rows. Unlike other uses of the clock, a copy can follow that. */
export const MOMENT = '(select at from baseview_moment)';

export function columnKey({ expression, storedAs }: CopyColumn): string {
  return `${storedAs ?? 'plain'} ${expression}`;
}

/** In an order in which they can be written. */
export function distinctJoins(joins: readonly CopyJoin[]): CopyJoin[] {
  return uniqueBy(joins, ({ clause }) => clause).sort((a, b) => a.depth - b.depth || (a.clause < b.clause ? -1 : 1));
}

export function joinsOf(shape: CopyShape, columns: readonly CopyColumn[]): CopyJoin[] {
  return distinctJoins([...shape.joins, ...columns.flatMap(({ joins }) => joins)]);
}

export function selectFromCopied(
  shape: CopyShape,
  joins: readonly CopyJoin[],
  expressions: readonly string[],
  moment = 'now()',
): string {
  const lines = [`select ${expressions.join(', ')}`, `from ${shape.source}`, ...joins.map(({ clause }) => clause)];
  const statement = lines.join('\n');
  return statement.includes(MOMENT) ? `with baseview_moment as (select ${moment} as at)\n${statement}` : statement;
}
