// Places the aggregate calls of each measure in branches, and writes the arithmetic around them.
import { certain } from '../query/collections.ts';
import type { DataType } from '../query/data-type.ts';
import type { Dimension, DimensionAggregate, Measure } from '../query/query.ts';
import { fill, parameter, type Sql, sql, text } from '../sql/tree.ts';
import { unlessCut } from './calendars/whole-periods.ts';
import type { Context } from './context.ts';
import { served } from './dimensions.ts';
import { placeOver } from './levels.ts';
import type { Branches } from './logical/branches.ts';
import { expandMeasure, type MeasureValue, valuesIn } from './logical/measures.ts';
import { checkRequirements } from './logical/requirements.ts';
import type { Aggregate } from './logical/scan.ts';
import { overNoRows } from './rows/calls.ts';

/** Where the values of one group ended up. */
export interface GroupReader {
  group(dimension: Dimension): Sql;
  aggregate(aggregate: Aggregate): Sql;
  rank(rank: Rank): Sql;
}

/** A measure whose aggregates have been placed in branches. */
export interface PlacedMeasure {
  readonly type: DataType | undefined;
  readonly bases: readonly string[];
  /** The ranks that it reads. One that ranks by another comes after it. */
  readonly ranks: readonly Rank[];
  /** Given if the measure is no more than this aggregate. */
  readonly only?: Aggregate | undefined;
  value(found: GroupReader): Sql;
}

/** A group's place among those that have the same values of `per`. */
export interface Rank {
  readonly of: PlacedMeasure;
  readonly per: readonly Dimension[];
}

export function placeMeasure(measure: Measure, branches: Branches, context: Context): PlacedMeasure {
  if (measure.kind === 'aggregate') return placePrinted(measure, branches);
  const value = expandMeasure(measure, context);
  checkRequirements(measure, branches, context);
  return placeValue(value, branches, context);
}

function placePrinted(call: DimensionAggregate, branches: Branches): PlacedMeasure {
  const { base, aggregate } = branches.placePrinted(call);
  const value = (found: GroupReader): Sql => {
    const taken = found.aggregate(certain(aggregate, 'an aggregate'));
    return call.functionName === 'count' ? sql`coalesce(${taken}, 0)` : taken;
  };
  return { type: undefined, bases: [base], ranks: [], only: aggregate, value };
}

export function placeValue(measure: MeasureValue, branches: Branches, context: Context): PlacedMeasure {
  const { type } = measure;
  switch (measure.kind) {
    case 'call': {
      const { base, aggregate, cuts } = branches.placeCall(measure.aggregate, measure.measure, measure.modifiers);
      const value = (found: GroupReader): Sql =>
        aggregate
          ? unlessCut(overNoRows(found.aggregate(aggregate), measure.aggregate.call), cuts, context)
          : sql`null::${text(type.sql)}`;
      return { type, bases: [base], ranks: [], only: cuts?.length ? undefined : aggregate, value };
    }
    case 'served': {
      const of = placeValue(measure.of, branches, context);
      return { ...of, type, value: (found) => served({ sql: of.value(found), type: measure.of.type }).sql };
    }
    case 'rank': {
      const { ignoring, ignoringAliases } = measure.among;
      const isAmongAll = ignoring.length + ignoringAliases.length === 0;
      const per = isAmongAll ? [] : branches.keptDimensions(measure.among, measure.measure);
      const rank = { of: placeValue(measure.of, branches, context), per };
      return { type, bases: rank.of.bases, ranks: [...rank.of.ranks, rank], value: (found) => found.rank(rank) };
    }
    case 'over':
      return placeOver(measure, branches, (value, finer) => placeValue(value, finer, context), context);
    case 'formula':
      return placeFormula(measure, branches, context);
  }
}

function placeFormula(
  { formula, type }: Extract<MeasureValue, { kind: 'formula' }>,
  branches: Branches,
  context: Context,
): PlacedMeasure {
  const placed = new Map([...new Set(valuesIn(formula))].map((part) => [part, placeValue(part, branches, context)]));
  const value = (found: GroupReader): Sql => {
    const written = fill(formula, (part) => {
      if (part.kind === 'literal') return parameter(part.value, part.type);
      if (part.kind === 'parameter') return context.parameters.sql(part.name);
      return certain(placed.get(part), 'a part').value(found);
    });
    return formula.length > 1 ? sql`(${written})` : written;
  };
  const parts = [...placed.values()];
  return {
    type,
    bases: [...new Set(parts.flatMap(({ bases }) => bases))],
    ranks: parts.flatMap(({ ranks }) => ranks),
    only: formula.length === 1 ? parts[0]?.only : undefined,
    value,
  };
}
