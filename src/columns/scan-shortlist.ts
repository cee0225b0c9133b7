// Keeps from Postgres the groups that `having`, the order and the page would drop. It still applies all of those itself.
import type { DuckDBValue } from '@duckdb/node-api';
import type { ColumnScan, Group } from '../plan/columns/column-scan.ts';
import { certain } from '../query/collections.ts';
import { type Reading, sizeOf } from './encodings/encoding.ts';
import { compareScaled } from './encodings/numbers.ts';
import type { Items } from './lookups.ts';
import { operandsOf, type ScanSource } from './scan-conditions.ts';
import type { TakenTotal } from './scan-totals.ts';

/** With no more groups than this, or than this share of the rows, leaving some out is not worth a second pass. */
const FEW_GROUPS = { count: 500, share: 0.005 };
/** A longer list of values takes DuckDB longer to read than it saves. */
const MOST_FINALISTS = 2000;
/** So many groups beyond the last that is needed are read, in the hope that they include all its ties. */
const SPARE_GROUPS = 200;

export interface Shortlisting {
  /** What follows the FROM clause that gives the groups. */
  readonly clauses: string;
  /** Sorting for the first few groups is three times as quick as ranking them all, but may cut through a tie. */
  readonly guess?: Guess | undefined;
}

export interface Guess {
  /** SQL for what the groups are sorted by. */
  readonly key: string;
  readonly rows: number;
  /** Given that key for each row of the result. */
  wasRight(keys: readonly DuckDBValue[]): boolean;
}

export function shortlistSql(
  { having, leading, contest }: ColumnScan,
  groups: readonly Reading[],
  totals: readonly TakenTotal[],
  source: ScanSource,
  mayGuess: boolean,
): Shortlisting {
  // Postgres would merge some of these groups.
  if (groups.some(({ isExact, places }) => !isExact || places)) return { clauses: '' };
  const tests = having.flatMap(({ total, operator, operands }) => {
    const { value, scale } = certain(totals[total], 'a total');
    if (scale === undefined) return [];
    // Postgres decides about a total over no rows.
    return `(${value} is null or ${compareScaled(value, scale, operator, operandsOf(operands, source))})`;
  });
  const where = tests.length > 0 ? `where ${tests.join(' and ')}` : '';
  const groupCount = groups.reduce((count, { span }) => count * sizeOf(span), 1);
  const few = Math.min(FEW_GROUPS.count, FEW_GROUPS.share * source.table.rows);
  if (!leading || groupCount <= Math.max(few, leading.count) || tests.length < having.length) return { clauses: where };

  const { by, descending, count, per } = leading;
  const sorted = certain('total' in by ? totals[by.total] : groups[by.group], 'a sort key');
  if (!sorted.supports) return { clauses: where };
  const key = 'total' in by && by.isNullZero ? `coalesce(${sorted.value}, 0)` : sorted.value;
  const order = `order by ${key} ${descending ? 'desc' : 'asc'} nulls last`;
  if (mayGuess && per.length === 0 && having.length === 0) {
    const rows = count + SPARE_GROUPS;
    const wasRight: Guess['wasRight'] = (keys) => {
      const last = keys[count - 1];
      // A group that is left out looks like zero beside a rival scan's, and so must not be beaten by zero.
      return keys.length < rows || (String(last) !== String(keys.at(-1)) && (!contest || Number(last) > 0));
    };
    return { clauses: order, guess: { key, rows, wasRight } };
  }
  if (contest) return { clauses: where };
  // A group that Postgres is yet to judge takes no other's place.
  const undecided = having.map(({ total }) => `${totals[total]?.value} is null`);
  const apart = [...per.map((index) => groups[index]?.value), ...undecided];
  const rank = `rank() over (${apart.length > 0 ? `partition by ${apart.join(', ')} ` : ''}${order})`;
  return { clauses: `${where} qualify ${[...undecided, `${rank} <= ${count}`].join(' or ')}` };
}

/** For each of a scan's groups, the only values that can be in the answer, where those are known. */
export type Finalists = readonly (Items | undefined)[];

/** What the result of the leading scan of a contest leaves to the others. A group that it lacks counts as zero. */
export function finalistsOf(
  { groups, leading }: ColumnScan,
  outputs: readonly Partial<Reading>[],
  lists: readonly Items[],
): Finalists | undefined {
  const own = outputs.slice(0, groups.length);
  if (!leading || !('total' in leading.by) || own.some(({ isExact, places }) => !isExact || places)) return undefined;
  const place = groups.length + leading.by.total;
  const ahead = lists[place]?.filter((total) => Number(total) > 0) ?? [];
  if (outputs[place]?.supports !== 'sum' || ahead.length < leading.count) return undefined;
  return own.map(({ isSearchable }, index) => (isSearchable ? lists[index] : undefined));
}

/** Conditions that every row of the finalists' groups passes. */
export function finalistsSql(
  groups: readonly Group[],
  finalists: Finalists | undefined,
  { table }: ScanSource,
): string[] {
  return groups.flatMap(({ column, through }, index) => {
    const values = finalists?.[index] && new Set(finalists[index]);
    const encoding = table.encodingOf(column);
    if (!values || through !== undefined || values.size > MOST_FINALISTS || !encoding.reading().isSearchable) return [];
    const among = encoding.compare(
      '=',
      [...values].filter((each) => each !== null),
    );
    return values.has(null) ? `(${among} or ${encoding.isNull()})` : among;
  });
}
