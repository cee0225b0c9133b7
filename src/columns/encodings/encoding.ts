// An encoding keeps one column's values in DuckDB, in a form from which Postgres's text comes back unchanged.
import type { DuckDBValue } from '@duckdb/node-api';
import type { Comparison } from '../../plan/columns/column-scan.ts';
import type { Cells } from '../cells.ts';

export type EncodingKind = 'integer' | 'number' | 'wide' | 'float' | 'time' | 'coded' | 'text';
export type StoredType = 'INTEGER' | 'BIGINT' | 'HUGEINT' | 'UTINYINT' | 'DOUBLE' | 'VARCHAR';

/** How to read a column as it is now. Rows that are added later may need another reading. */
export interface Reading {
  /** DuckDB's SQL for the value. */
  readonly value: string;
  /** SQL for a decimal's number of places, if that differs between rows. */
  readonly places?: string;
  /** Whether DuckDB takes two values as equal just when Postgres does. */
  readonly isExact: boolean;
  /** Whether it also orders them as Postgres does, and whether it can add them up. */
  readonly supports?: 'order' | 'sum';
  /** Given if the values are whole numbers: none is outside these two. */
  readonly span?: Span | undefined;
  /** For exact numbers, how many of the value's digits come after the point. */
  readonly scale?: number;
  /** Whether `compare` finds the values that `decode` gives. */
  readonly isSearchable?: boolean;
  decode(value: NonNullable<DuckDBValue>, places?: DuckDBValue): string | null;
}

export interface Span {
  readonly least: number;
  readonly most: number;
}

/** Values for one of DuckDB's columns. It casts them if their type is not the column's. */
export interface Encoded {
  readonly type: StoredType;
  readonly values: readonly DuckDBValue[];
}

export interface Encoding {
  /** Its columns in DuckDB. */
  readonly stored: readonly { readonly name: string; readonly type: StoredType }[];
  /** Gives a list for each of `stored`, or throws Unfit. */
  encode(cells: Cells): Encoded[];
  reading(): Reading;
  /** SQL that is true where the value compares so with one of these, which are as Postgres writes them. */
  compare(operator: Comparison, operands: readonly string[]): string;
  isNull(): string;
}

/** A value that the encoding cannot hold. The message does not show it. */
export class Unfit extends Error {
  readonly instead: EncodingKind | undefined;

  constructor(reason: string, instead?: EncodingKind) {
    super(reason);
    this.instead = instead;
  }
}

export function sizeOf(span: Span | undefined): number {
  return span ? span.most - span.least + 1 : Infinity;
}

export function comparisonSql(value: string, operator: Comparison, literals: readonly string[]): string {
  if (literals.length === 0) return 'false';
  return literals.length === 1 ? `${value} ${operator} ${literals[0]}` : `${value} in (${literals.join(', ')})`;
}
