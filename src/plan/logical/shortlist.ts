// Which groups of a branch can still be in the answer, given the query's `having`, order and page. A shortcut may leave
// the others out, which matters where there are very many, as for the top ten of a million customers.
import { isNumberKind } from '../../query/data-type.ts';
import { type Dimension, type Having, isMeasure, type Query } from '../../query/query.ts';
import { conjuncts } from '../../query/walk.ts';
import type { GroupedQuery } from '../groups.ts';
import type { Branch } from './branches.ts';
import { aliasedColumn, selectedDimensions } from './order.ts';
import type { Aggregate } from './scan.ts';

const OPERATORS = ['eq', 'gt', 'gte', 'lt', 'lte'] as const;

export interface Shortlist {
  /** Those tests of `having` that compare one aggregate with a number. */
  readonly having: readonly AggregateTest[];
  readonly first: First | undefined;
}

export interface AggregateTest {
  readonly aggregate: Aggregate;
  readonly operator: (typeof OPERATORS)[number];
  readonly value: string;
}

/** The first `count` groups by the query's first sort key, with their ties, for each combination of `per`. */
export interface First {
  readonly by: Aggregate | Dimension;
  readonly descending: boolean;
  readonly count: number;
  readonly per: readonly Dimension[];
  /** Other branches make groups too, in which the aggregate that `by` names is zero or null. */
  readonly hasRivals: boolean;
}

export function withShortlists(decided: GroupedQuery): GroupedQuery {
  const { query, branches, ranks, placer, sorts } = decided;
  const isPlain = ({ window, level, keeps }: Branch): boolean => !window && !level && keeps.length === 0;
  // Each of these makes a group's values, or its place, depend on other groups.
  const readsOthers = query.fill || ranks.length > 0 || (sorts.size > 0 && placer.dimensions.length > 1);
  if (readsOthers || placer.dimensions.length === 0 || !branches.every(isPlain)) return decided;

  const hasRivals = branches.filter(({ makesRows }) => makesRows).length > 1;
  const tests = conjuncts(query.having);
  const having = hasRivals ? [] : tests.flatMap((each) => aggregateTest(each, decided) ?? []);
  const shortlist = { having, first: having.length === tests.length ? firstOf(decided, hasRivals) : undefined };
  if (having.length === 0 && !shortlist.first) return decided;
  return { ...decided, branches: branches.map((each) => (each.makesRows ? { ...each, shortlist } : each)) };
}

function aggregateTest(filter: Having, { query, measure, branches }: GroupedQuery): AggregateTest | undefined {
  if (filter.kind !== 'test' || !('value' in filter.test)) return undefined;
  const { subject, test } = filter;
  const tested = subject.kind === 'alias' ? aliasedColumn(subject.alias, query, 'having') : subject;
  const aggregate = isMeasure(tested) ? measure(tested).only : undefined;
  const operator = OPERATORS.find((each) => each === test.operator);
  const kind = aggregate?.type?.kind;
  if (!aggregate || !operator || !kind || !isNumberKind(kind) || kind === 'float') return undefined;
  return makesRowsWith(aggregate, branches) ? { aggregate, operator, value: test.value } : undefined;
}

function makesRowsWith(aggregate: Aggregate, branches: readonly Branch[]): boolean {
  return branches.some(({ makesRows, aggregates }) => makesRows && aggregates.includes(aggregate));
}

function firstOf({ query, order, measure, branches, sorts }: GroupedQuery, hasRivals: boolean): First | undefined {
  const per = query.limitPer?.fields.flatMap((field) => selectedDimensions(field, query, 'limitPer')) ?? [];
  const count = query.limitPer?.count ?? lastRowOf(query);
  const key = order.find(({ by }) => isMeasure(by) || !per.includes(by));
  if (!key || !count) return undefined;
  const { descending } = key;
  if (!isMeasure(key.by)) return sorts.size > 0 ? undefined : { by: key.by, descending, count, per, hasRivals: false };
  const by = measure(key.by).only;
  if (!by || !makesRowsWith(by, branches) || (hasRivals && (!descending || per.length > 0))) return undefined;
  return { by, descending, count, per, hasRivals };
}

function lastRowOf({ limit, offset = 0, countRows }: Query): number | undefined {
  return limit === undefined || countRows ? undefined : limit + offset;
}
