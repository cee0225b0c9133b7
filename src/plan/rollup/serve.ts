import { certain } from '../../query/collections.ts';
import type { Where } from '../../query/query.ts';
import { testsIn } from '../../query/walk.ts';
import { and, join, name, type Sql, sql, TRUE } from '../../sql/tree.ts';
import { filtered } from '../aggregates.ts';
import { fieldFilterSql } from '../conditions.ts';
import type { AvailableRollups, Context } from '../context.ts';
import { dimensionSql, type FieldReader } from '../dimensions.ts';
import { type Scan, splitOfAggregate } from '../logical/scan.ts';
import { type Call, combiningCall, type Stream } from '../operators/stream.ts';
import { onlyIf } from '../rows/values.ts';
import { columnsOf, contentsOf, inPeriods, periodType } from './contents.ts';
import { withEnumsRestored } from './enum-columns.ts';
import { findAggregates, type StoredAggregate, whyGroupsDiffer } from './match.ts';
import { COLUMNS, type Periods, type RollupPart, storedType } from './part.ts';
import { applyRules } from './rules.ts';

/** A part as one snapshot finds it: out of date in just these periods, or of no use. */
export type RollupOffer = { readonly part: RollupPart } & ({ readonly dirty: Periods } | { readonly unusable: string });

/** Answers each scan from the first of the offers that is exact for it. Their tables are in `schema`. */
export function offerRollups(offers: readonly RollupOffer[], schema: string): AvailableRollups {
  return {
    key: offers
      .map((each) => `${each.part.storage} ${'dirty' in each ? JSON.stringify(each.dirty) : each.unusable}`)
      .join(),
    streamFor(scan, context) {
      let stream: Stream | undefined;
      let chosen: RollupPart | undefined;
      for (const offer of offers) {
        const { part } = offer;
        const found = findAggregates(part, scan);
        if (!found) {
          const lacks = `it does not hold all the query's measures over ${scan.base}`;
          if (!context.rollupsPassedOver.has(part.rollup)) context.rollupsPassedOver.set(part.rollup, lacks);
          continue;
        }
        const outcome =
          whyGroupsDiffer(part, scan, found, context) ??
          (chosen ? `${chosen.rollup} is smaller` : read(offer, schema, scan, found, context));
        if (typeof outcome === 'string') context.rollupsPassedOver.set(part.rollup, outcome);
        else [stream, chosen] = [outcome, part];
      }
      if (chosen) context.rollupsUsed.set(chosen.storage, chosen.rollup);
      return stream;
    },
  };
}

function read(
  offer: RollupOffer,
  schema: string,
  scan: Scan,
  found: readonly StoredAggregate[],
  context: Context,
): Stream | string {
  const { part } = offer;
  const alias = context.alias('rollup');
  const column = (own: string): Sql => name(alias, own);
  const rules = applyRules(part, scan, column, context);
  if ('reason' in rules) return rules.reason;
  if ('unusable' in offer) return offer.unusable;

  const field: FieldReader = (asked) =>
    asked === part.time?.field
      ? { sql: column(COLUMNS.period), type: periodType(part.time, context) }
      : { sql: column(COLUMNS.field(part.fields.indexOf(asked))), type: storedType(asked, scan.base, context) };
  const condition = (filter: Where): Sql => fieldFilterSql(filter, field, context);
  // A formula can fail, and must not do so on a row that the caller may not see.
  const fenced = (filter: Where): Sql =>
    onlyIf(testsIn(filter).some(({ subject }) => subject.kind === 'formula') ? rules.visible : TRUE, condition(filter));
  const calls = found.map(({ index, where }): Call => {
    const split = splitOfAggregate(certain(part.scan.aggregates[index], 'an aggregate'));
    const values = (split?.combiners ?? ['whole']).map((_, piece) => column(COLUMNS.value(index, piece)));
    const only = and(where.map(condition));
    return split ? combiningCall(split, values, only) : { inputs: values, condition: only, whole: theOneValue };
  });
  return {
    from: sql`${rowsOf(part, offer.dirty, schema, context)} as ${name(alias)}`,
    where: [rules.visible, ...scan.filters.map(fenced)],
    groups: scan.dimensions.map((dimension) => dimensionSql(dimension, field, context)),
    calls,
  };
}

function theOneValue(inputs: readonly Sql[], only: Sql): Sql {
  return sql`(${filtered(sql`array_agg(${join(inputs)})`, [only])})[1]`;
}

/** The stored rows, with those of dirty periods computed afresh. */
function rowsOf(part: RollupPart, dirty: Periods, schema: string, context: Context): Sql {
  const storage = withEnumsRestored(name(schema, part.storage), part, context);
  if (!part.time || dirty.length === 0) return storage;
  const own = part.newContext();
  const fresh = contentsOf(part, own, dirty);
  for (const [key, check] of own.keyChecks) context.keyChecks.set(`${part.storage} ${key}`, check);
  const columns = join(columnsOf(part).map((each) => name(each)));
  const isDirty = inPeriods(name(COLUMNS.period), dirty, part.time, own);
  return sql`(select ${columns} from ${storage} as stored where not ${isDirty}\nunion all\n(${fresh}))`;
}
