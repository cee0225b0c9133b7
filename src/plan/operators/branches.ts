import { certain } from '../../query/collections.ts';
import { nestsIn } from '../../query/periods.ts';
import type { Dimension, Keep, Where } from '../../query/query.ts';
import { intersection } from '../../query/time-range.ts';
import type { FieldDimension } from '../../query/walk.ts';
import { join, type Sql, select, sql, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { dimensionSql, dimensionType } from '../dimensions.ts';
import { boundedField, rangeOf } from '../logical/axis.ts';
import { reachesAll } from '../logical/bases.ts';
import { type Branch, beforeWindow, rowsScan } from '../logical/branches.ts';
import { grainOf } from '../logical/time-labels.ts';
import { timeDimension, type Window } from '../logical/window.ts';
import { bound } from '../time-sql.ts';
import { aggregate } from './aggregate.ts';
import type { Answered } from './merge.ts';
import { scan } from './scan.ts';
import { type Candidates, segment } from './segment.ts';
import { type Extent, MICROSECOND, startType } from './series.ts';
import { scanAll } from './shared-scan.ts';
import { spread } from './spread.ts';
import type { Stream } from './stream.ts';

export interface Scanned {
  /** The rows of each branch's `rowsScan`. */
  readonly streams: ReadonlyMap<Branch, Stream>;
  readonly candidates: ReadonlyMap<Keep, Candidates>;
}

/** What a query's branches are answered from. */
export interface Sources extends Scanned {
  /** The branches, at any level, that read tables and make the answer's rows. Periods go on for as long as they do. */
  readonly making: readonly Branch[];
}

/** A branch's rows after its segments, which are grouped by `beforeWindow`. */
interface Read {
  readonly branch: Branch;
  readonly stream: Stream;
}

export function scanBranches(branches: readonly Branch[], context: Context): Map<Branch, Stream> {
  const scans = new Map(branches.map((branch) => [branch, rowsScan(branch, context)]));
  const windowed = new Set([...scans.values()].filter(({ window }) => window));
  const axis = branches.find(({ window }) => window)?.window?.axis.field;
  const streams = scanAll([...scans.values()], windowed, axis, context);
  return new Map([...scans].map(([branch, each]) => [branch, certain(streams.get(each), 'a stream')]));
}

/** Segment, Spread, Pick, Once and Aggregate for each branch. `filters` are the query's own. */
export function answerBranches(
  branches: readonly Branch[],
  filters: readonly Where[],
  sources: Sources,
  context: Context,
): Answered[] {
  return groupedRows(branches, filters, sources, context).map((rows, index) => ({
    grouped: aggregate(rows, context),
    aggregates: certain(branches[index], 'a branch').aggregates,
  }));
}

/** Each branch's rows, with the groups that they count towards. */
export function groupedRows(
  branches: readonly Branch[],
  filters: readonly Where[],
  { streams, candidates, making }: Sources,
  context: Context,
): Stream[] {
  const kept = (branch: Branch, stream: Stream): Stream => {
    const segmenting = { keeps: branch.keeps, from: rowsScan(branch, context).dimensions, to: beforeWindow(branch) };
    return segment(stream, segmenting, candidates, context);
  };
  const readOf = (branch: Branch): Read => ({ branch, stream: kept(branch, certain(streams.get(branch), 'a stream')) });
  const timesOf = (branch: Branch, time: Dimension): Stream => {
    const { filters: own } = rowsScan(branch, context);
    const keeps = branch.keeps.filter(({ other }) => other === undefined);
    const times = {
      ...branch,
      dimensions: [time],
      filters: own,
      keeps,
      window: undefined,
      aggregates: [],
      once: undefined,
    };
    return kept(times, scan(rowsScan(times, context), context));
  };
  return branches.map(readOf).map((read) => {
    const { window } = read.branch;
    if (!window) return read.stream;
    const extent = extentOf(read, window, { making: making.map(readOf), filters, timesOf }, context);
    return spread(read.stream, read.branch, window, extent, context);
  });
}

/** What a window needs to know of the query around it. */
interface Surroundings {
  readonly making: readonly Read[];
  readonly filters: readonly Where[];
  /** A branch's rows once more, with only a time. */
  timesOf(branch: Branch, time: Dimension): Stream;
}

/** A window's periods go on for as long as any branch makes rows, so that a running total never drops to zero. */
function extentOf(own: Read, window: Window, { making, filters, timesOf }: Surroundings, context: Context): Extent {
  const { field, grain } = window.axis;
  const edge = (end: 'min' | 'max', read: Read): Sql[] => {
    if (!grain || !reachesAll(read.branch.base, [field], context)) return [];
    const dimensions = beforeWindow(read.branch);
    const times = dimensions.filter((each) => isTimeOf(each, field));
    const held = times.find((each) => nestsIn(grainOf(each, context) ?? 'MINUTE', grain, context.calendar));
    const finest = held ?? timeDimension(field, grain);
    // A branch that is grouped only by labels, such as year and month, has no time to ask for, so it is read again.
    const stream = held ? read.stream : timesOf(read.branch, finest);
    const value = certain(stream.groups[held ? dimensions.indexOf(held) : 0], 'the time');
    const period = dimensionSql(
      { kind: 'grain', name: field, grain },
      () => ({ sql: sql`${text(end)}(${value})`, type: dimensionType(finest, context) }),
      context,
    );
    return [sql`(${select({ columns: [period], from: stream.from, where: stream.where })})`];
  };
  const shared = (value: Sql): Sql => sql`(select edge from ${context.share('edge', sql`select ${value} as edge`)})`;
  return {
    first: () => shared(certain(edge('min', own)[0], 'the first period')),
    last() {
      // Branches that share their partial aggregates still have their own ranges, so each is asked.
      const edges = making.flatMap((read) => edge('max', read));
      const ranges = filters
        .filter((each) => boundedField(each, context) === field)
        .flatMap((each) => rangeOf(each, context) ?? []);
      const { end } = intersection(ranges);
      if (end && grain)
        edges.push(sql`${bound(end, startType(window.axis, grain, context), context)} - ${MICROSECOND}`);
      return shared(sql`greatest(${join(edges)})`);
    },
  };
}

function isTimeOf(dimension: Dimension, field: string): dimension is FieldDimension {
  return (dimension.kind === 'grain' || dimension.kind === 'field') && dimension.name === field;
}
