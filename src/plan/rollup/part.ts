import type { Path, ViewDimension } from '../../bind/generation.ts';
import { certain } from '../../query/collections.ts';
import type { DataType } from '../../query/data-type.ts';
import type { Grain } from '../../query/query.ts';
import type { Context } from '../context.ts';
import type { Scan } from '../logical/scan.ts';

/** What one of a rollup's tables holds: the groups of one scan, as an admin sees them. */
export interface PartLayout {
  /** Its dimensions are `fields`, then the time's periods. */
  readonly scan: Scan;
  readonly fields: readonly string[];
  /** `zone` is given if the periods depend on one. */
  readonly time: { readonly field: string; readonly grain: Grain; readonly zone: string | undefined } | undefined;
  /** The parents for which each group also says whether they exist. */
  readonly parents: readonly Path[];
  /** An admin's context in the rollup's zone, for one statement. */
  newContext(): Context;
}

/** A rollup is stored as one table for each scan that its measures need. */
export interface RollupPart extends PartLayout {
  readonly rollup: string;
  /** The table's name in the state schema. */
  readonly storage: string;
  /** The query that gives all its rows. */
  readonly statement: string;
  /** The defaults of the parameters that it reads. Its rows are right for no other values. */
  readonly parameters: ReadonlyMap<string, string>;
}

/** Periods as Postgres's text for their starts. Rows with no time are in the period null. */
export type Periods = readonly (string | null)[];

export const COLUMNS = {
  period: 'period',
  field: (index: number): string => `field_${index}`,
  parent: (index: number): string => `has_parent_${index}`,
  value: (aggregate: number, piece: number): string => `value_${aggregate}_${piece}`,
};

/** A part may hold fields that are hidden from the caller, and so missing from the context's view. */
export function heldDimension(field: string, { generation, view }: Context): ViewDimension {
  const found = generation.views.get(view.name)?.fields.get(field);
  return certain(found?.kind === 'dimension' ? found : undefined, field);
}

/** A field is stored as its source has it, unless that cannot be grouped by. */
export function storedType(field: string, base: string, context: Context): DataType {
  const { type, byBase } = heldDimension(field, context);
  const own = certain(byBase.get(base), field).type;
  return own.kind === 'json' || own.kind === 'array' ? type : own;
}
