// A column copy stands in for the Rows operator. It hands Postgres lists of values, and the rest of the plan is as ever.
//
// Where the copy can take all of a scan's aggregates, the lists hold their parts for each group. Otherwise they hold the
// rows that pass the filters, and Postgres takes the aggregates, which pays if those are few.
import { certain, remember } from '../../query/collections.ts';
import { isTimeKind, TYPES } from '../../query/data-type.ts';
import type { Dimension, Where } from '../../query/query.ts';
import { fieldsIn } from '../../query/walk.ts';
import { and, name, type Sql, sql } from '../../sql/tree.ts';
import { ignoresRepeats } from '../aggregates.ts';
import type { AvailableColumns, Context } from '../context.ts';
import { dimensionSql, dimensionType, printedSql } from '../dimensions.ts';
import { decidedBy } from '../logical/axis.ts';
import type { Scan } from '../logical/scan.ts';
import { samePath, stepsOfFilter } from '../logical/steps.ts';
import { scanRaw } from '../operators/scan.ts';
import type { Call, Stream } from '../operators/stream.ts';
import { hasNone, isDecidedByHome } from '../rollup/match.ts';
import { ViewRows } from '../rows/view-rows.ts';
import type { ColumnScan, Group } from './column-scan.ts';
import { canCompare } from './comparisons.ts';
import { allOf, conditionOf, dayOf, filterCondition, type Reading } from './conditions.ts';
import { NotCopyable } from './copied-rows.ts';
import { CopiedExpressions, type ListedAs } from './expressions.ts';
import { ALL_GROUPS, narrowingOf } from './shortlist.ts';
import { hasFormula, type TakenCall, takeAggregate } from './totals.ts';

/** Leaves each scan that it can to a copy, unless `passedOver` has a reason for its base. */
export function offerColumns(passedOver: ReadonlyMap<string, string>): AvailableColumns {
  return {
    key: JSON.stringify([...passedOver]),
    streamFor(scan, context) {
      try {
        const reason = passedOver.get(scan.base);
        if (reason === undefined) return read(scan, context);
        context.columnsPassedOver ??= reason;
      } catch (error) {
        if (!(error instanceof NotCopyable)) throw error;
        context.columnsPassedOver ??= error.message;
      }
      return undefined;
    },
  };
}

function read(scan: Scan, context: Context): Stream {
  const { base, steps, once, filters } = scan;
  const isJoined = (filter: Where): boolean =>
    stepsOfFilter(base, filter, context).every((step) => steps.some((joined) => samePath(joined, step)));
  const [own, onLists] = [filters.filter(isJoined), filters.filter((filter) => !isJoined(filter))];
  if (hasFormula({ where: [...onLists, ...own.filter(hasNone)] }))
    throw new NotCopyable('a formula in the query tests a list');

  const view = new ViewRows(base, steps, once, context);
  const written = new Map(own.map((filter) => [filter, view.condition(filter)]));
  const raw = scanRaw({ ...scan, filters: onLists }, context, view);
  const copied = new CopiedExpressions(view.rows, view.rows.joins.base, context);
  const reading: Reading = { base, view, copied, context, locate: (path) => view.rows.at(path) };

  // The caller's own formulas wait for Postgres, which then sees only the rows that the caller may see.
  const late = own.filter((filter) => hasFormula({ where: [filter] }));
  const where = allOf([
    conditionOf(and(raw.where), reading),
    ...own.filter((filter) => !late.includes(filter)).map((filter) => filterCondition(filter, reading)),
  ]);
  const result = new Result(reading);
  const rest = {
    where: late.map((filter) => result.computed(certain(written.get(filter), 'a filter'))),
    groups: scan.dimensions.map((dimension) => result.dimension(dimension)),
  };
  const areGroupsExact = late.length === 0 && rest.groups.every(({ kind }) => kind === 'name');
  const taken = takeAll(scan, raw, areGroupsExact, reading);
  const stream = taken ? { calls: result.totals(taken) } : result.rows(raw);
  if (result.lists.length === 0) throw new NotCopyable('the query reads nothing but the number of rows');

  const areGroupsOwn = areGroupsExact && result.groups.length === scan.dimensions.length;
  const totals = taken?.flatMap((each) => each.totals) ?? [];
  const { query, parameters } = copied.listed(result.lists);
  const identity = taken && raw.identity?.map((each) => copied.rows.column(each));
  const columnScan: ColumnScan = {
    view: context.view.name,
    ...(taken && areGroupsOwn ? narrowingOf(scan, taken, copied) : ALL_GROUPS),
    lookups: copied.lookups,
    lists: copied.lists,
    where,
    groups: result.groups,
    totals: totals.map(({ listedAs: _, ...total }) => total),
    keepsRepeats: !taken && !raw.identity && !scan.aggregates.every(isBlindToRepeats),
    identity,
    isFinal: identity !== undefined || totals.some(({ kind }) => kind === 'distinct'),
    outputs: parameters,
    shape: copied.rows.shape(),
  };
  context.columnScans.push(columnScan);
  return { from: sql`${context.share('copied', query)} as ${name(result.alias)}`, ...rest, ...stream };
}

function isBlindToRepeats({ aggregation }: Scan['aggregates'][number]): boolean {
  if (aggregation.kind === 'printed') return aggregation.call.distinct;
  return aggregation.kind !== 'call' || ignoresRepeats(aggregation.call);
}

/** A distinct count, and a parent's measure, are right only if the copy's groups are the scan's own. */
function takeAll(scan: Scan, raw: Stream, areGroupsExact: boolean, reading: Reading): TakenCall[] | undefined {
  const { base, once, regrouped, mergedFields = [], dimensions, aggregates } = scan;
  const { copied, context } = reading;
  const times = dimensions.flatMap(fieldsIn).filter((field) => context.isTime(field));
  if (raw.identity) {
    const merged = regrouped ? [...times, ...mergedFields] : [];
    const mayMeetAgain = !merged.every((field) => isDecidedByHome(field, base, once ?? [], context));
    if (!areGroupsExact || mayMeetAgain || raw.repeats === 'unlike') return undefined;
  }
  const [lookupCount, listCount] = [copied.lookups.length, copied.lists.length];
  const taken = aggregates.map((aggregate) => takeAggregate(aggregate, reading));
  const countsDistinct = taken.some((each) => each?.totals.some(({ kind }) => kind === 'distinct'));
  if (taken.every((each) => each !== undefined) && !(countsDistinct && (regrouped || !areGroupsExact))) return taken;
  [copied.lookups.length, copied.lists.length] = [lookupCount, listCount];
  return undefined;
}

/** The lists that a copy gives Postgres: its groups first, and then its totals. */
class Result {
  readonly alias: string;
  readonly groups: Group[] = [];
  readonly lists: ListedAs[] = [];
  readonly #reading: Reading;
  readonly #grouped = new Map<string, Sql>();

  constructor(reading: Reading) {
    this.alias = reading.context.alias('copy');
    this.#reading = reading;
  }

  dimension(dimension: Dimension): Sql {
    const { view, copied, context } = this.#reading;
    if (dimension.kind === 'formula') return sql`(${printedSql(dimension.sql, (each) => this.dimension(each))})`;
    const value = view.dimension(dimension);
    const day = dimension.kind === 'field' ? undefined : dayOf(dimension.name, this.#reading);
    if (!day && !copied.canCopy(value)) return this.computed(value);
    if (!day) {
      const type = dimensionType(dimension, context);
      const isPlain = canCompare(type, '=') || isTimeKind(type.kind) || type.kind === 'boolean';
      return this.#column(value, { ranks: isPlain ? undefined : copied.ranks(value) });
    }
    const isDay = dimension.kind === 'grain' && dimension.grain === 'DAY';
    if (isDay || !decidedBy(dimension, dimension.name, 'DAY', context)) return this.#column(value);
    const periodOf = (each: Sql): Sql => dimensionSql(dimension, () => ({ sql: each, type: TYPES.date }), context);
    const through = copied.lookUpOver([day], periodOf);
    this.groups.push({ column: { ...copied.rows.column(day), storedAs: 'coded' }, through });
    return this.#list({ like: value });
  }

  /** The expression as Postgres computes it from the result, which is also grouped by the columns in it. */
  computed(expression: Sql): Sql {
    return this.#reading.copied.overColumns(expression, (part) => this.#column(part));
  }

  totals(taken: readonly TakenCall[]): Call[] {
    return taken.map(({ totals, finish }) => finish(totals.map(({ listedAs }) => this.#list(listedAs))));
  }

  rows({ calls, identity, repeats }: Stream): Pick<Stream, 'calls' | 'identity' | 'repeats'> {
    const known = new Map<Sql, Sql>();
    // Later operators tell a constant, and conditions that are shared, by their identity.
    const computed = (each: Sql): Sql =>
      each.kind === 'text' ? each : remember(known, each, () => this.computed(each));
    return {
      calls: calls.map((call) => ({
        ...call,
        inputs: call.inputs.map(computed),
        condition: computed(call.condition),
        pick: call.pick && { ...call.pick, by: computed(call.pick.by), per: call.pick.per.map(computed) },
      })),
      identity: identity?.map(computed),
      repeats,
    };
  }

  #column(value: Sql, shown?: Group['shown']): Sql {
    const column = this.#reading.copied.rows.column(value);
    return remember(this.#grouped, column.expression, () => {
      this.groups.push({ column, shown });
      return this.#list({ like: value });
    });
  }

  #list(listedAs: ListedAs): Sql {
    return name(this.alias, `v${this.lists.push(listedAs) - 1}`);
  }
}
