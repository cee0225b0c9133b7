// Writes a scan as DuckDB's SQL: filter the rows, keep each home row once, group, and leave out what cannot be shown.
import { PassedOver } from '../engine/column-copies.ts';
import type { ColumnScan, Condition, Group } from '../plan/columns/column-scan.ts';
import { remember } from '../query/collections.ts';
import { type Reading, sizeOf } from './encodings/encoding.ts';
import { conditionSql, itemsOf, type ScanSource, translated } from './scan-conditions.ts';
import { type Finalists, finalistsSql, type Guess, shortlistSql } from './scan-shortlist.ts';
import { countDistinct, fitsInBits, type TakenTotal, takeTotal } from './scan-totals.ts';
import { decodeOnce, requireOneSpelling } from './spellings.ts';

/** One of the lists that Postgres is to get. `places` is selected just after `value`. */
export type Output = Pick<Reading, 'value' | 'places' | 'decode' | 'supports'>;

export interface ScanQuery {
  /** The last gives the result. */
  readonly statements: readonly string[];
  readonly outputs: readonly Output[];
  /** Its key is the result's last column. */
  readonly guess?: Guess | undefined;
}

export interface ScanLimits {
  readonly rows: number;
  /** The memory that it may group in. */
  readonly bytes: number;
  /** Given if the scan follows the leader of its contest. */
  readonly finalists: Finalists | undefined;
  readonly mayGuess: boolean;
}

/** `value` and `places` are its names once the rows have been grouped. */
interface ReadGroup extends Reading {
  readonly stored: Reading;
  /** SQL for its value, given that of the stored column. */
  readonly through: ((code: string) => string) | undefined;
}

/** Grouping by days first, and only then by months, pays if it leaves this many times fewer rows to translate. */
const LEAST_SAVING = 16;
/** About what DuckDB needs for each row that it tells apart, and for each of that row's columns. */
const HASHED_BYTES = { row: 48, column: 12 };
const MOST_SLICES = 32;
/** DuckDB's longest string of bits. */
const MOST_BITS = 1e9;

export function scanQuery(scan: ColumnScan, source: ScanSource, limits: ScanLimits): ScanQuery {
  const groups = scan.groups.map((group, index) => readGroup(group, `group_${index}`, source));
  if (scan.isFinal && groups.some(({ isExact, places }) => !isExact || places))
    throw new PassedOver('only Postgres can tell which values of a dimension are equal');
  const where = [conditionSql(scan.where, source), ...finalistsSql(scan.groups, limits.finalists, source)];
  const rows = `${source.table.name} where ${where.join(' and ')}`;
  if (scan.keepsRepeats)
    return { statements: [`select ${groupColumns(groups)} from ${rows} limit ${limits.rows}`], outputs: groups };

  const { totals, statements, grouped } = groupedRows(scan, groups, rows, source, limits);
  const outputs = [...groups, ...totals];
  const { clauses, guess } = shortlistSql(scan, groups, totals, source, limits.mayGuess);
  const shown = [...outputs.flatMap(namesOf), ...(guess ? [guess.key] : [])].join(', ');
  // No WITH here: DuckDB 2.0 can wait for ever on a large one that is read twice.
  const last = `select ${shown} from (${grouped}) ${clauses} limit ${Math.min(limits.rows, guess?.rows ?? Infinity)}`;
  return { statements: [...statements, last], outputs, guess };
}

function namesOf({ value, places }: Output): string[] {
  return places ? [value, places] : [value];
}

function readGroup({ column, through, shown }: Group, name: string, source: ScanSource): ReadGroup {
  const stored = source.table.encodingOf(column).reading();
  const own = { ...stored, value: name, places: stored.places && `${name}_places`, stored, through: undefined };
  if (shown) {
    requireOneSpelling(stored, shown.ranks === undefined ? [] : itemsOf(shown.ranks, source));
    return { ...own, isExact: true, decode: decodeOnce(stored) };
  }
  if (through === undefined) return own;
  const numbers = new Map<string | null, number>();
  const codes = itemsOf(through, source).map((item) => remember(numbers, item, () => numbers.size));
  const values = [...numbers.keys()];
  return {
    value: name,
    isExact: true,
    span: { least: 0, most: Math.max(0, values.length - 1) },
    decode: (code) => values[Number(code)] ?? null,
    stored,
    through: (code) => translated(code, codes),
  };
}

function groupColumns(groups: readonly ReadGroup[], translates = true): string[] {
  return groups.flatMap(({ value, places, stored, through }) => [
    `${through && translates ? through(stored.value) : stored.value} as ${value}`,
    ...(places ? [`${stored.places} as ${places}`] : []),
  ]);
}

function selectGroups(groups: readonly string[], aggregates: readonly string[], from: string): string {
  const groupBy = groups.length > 0 ? ` group by ${groups.map((_, index) => index + 1).join(', ')}` : '';
  return `select ${[...groups, ...aggregates].join(', ')} from ${from}${groupBy}`;
}

function groupedRows(
  scan: ColumnScan,
  groups: readonly ReadGroup[],
  rows: string,
  source: ScanSource,
  limits: ScanLimits,
): { totals: TakenTotal[]; statements: string[]; grouped: string } {
  const { table } = source;
  const countOf = (some: readonly Reading[]): number => some.reduce((count, { span }) => count * sizeOf(span), 1);
  const mostBits = Math.min(MOST_BITS, Math.min(limits.bytes, 32 * table.rows) / countOf(groups));
  const identity = scan.identity?.map((column) => table.encodingOf(column).reading());
  // To count each home row once is to count their distinct keys.
  const [key, other] = identity ?? [];
  const countsKeys = key && !other && fitsInBits(key, mostBits) && scan.totals.every(({ kind }) => kind === 'count');
  const once = countsKeys ? undefined : identity;

  // A home row counts once, and passes a condition if any of its repeats does.
  const conditions = new Map<string, string>();
  const passes = (condition: Condition): string => {
    const written = conditionSql(condition, source);
    return !once || written === 'true' ? written : remember(conditions, written, () => `passes_${conditions.size}`);
  };
  const totals = scan.totals.map((total, index) => {
    const taking = { name: `total_${index}`, condition: passes(total.condition), source, mostBits };
    return countsKeys ? countDistinct(key, taking) : takeTotal(total, taking);
  });
  const parts = totals.flatMap((total) => total.parts);
  const taken = parts.map(({ name, taken }) => `${taken} as ${name}`);
  const combined = parts.map(({ name, combined }) => `${combined} as ${name}`);
  const names = groups.flatMap(namesOf);

  const isCountedOnce = identity !== undefined || scan.totals.some(({ kind }) => kind === 'distinct');
  const storedCount = countOf(groups.map(({ stored }) => stored));
  if (!isCountedOnce && groups.some(({ through }) => through) && storedCount * LEAST_SAVING <= table.rows) {
    const finer = selectGroups(groupColumns(groups, false), taken, rows);
    const periods = groups.flatMap((each) =>
      each.through ? `${each.through(each.value)} as ${each.value}` : namesOf(each),
    );
    return { totals, statements: [], grouped: selectGroups(periods, combined, `(${finer})`) };
  }

  const inputs = [...(scan.identity ?? []), ...scan.totals.flatMap((total) => ('column' in total ? total.column : []))];
  const carried = [...new Set(inputs.flatMap((column) => table.encodingOf(column).stored.map(({ name }) => name)))];
  function groupedOf(some: string): string {
    if (!once) return selectGroups(groupColumns(groups), taken, some);
    const anyPasses = [...conditions].map(([written, name]) => `bool_or(${written}) as ${name}`);
    return selectGroups(names, taken, `(${selectGroups([...groupColumns(groups), ...carried], anyPasses, some)})`);
  }

  const counted = scan.totals.flatMap((total) =>
    total.kind === 'distinct' ? table.encodingOf(total.column).reading() : [],
  );
  const by = once?.[0] ?? counted.find((each) => !fitsInBits(each, mostBits));
  const hashedBytes = table.rows * (HASHED_BYTES.row + HASHED_BYTES.column * (names.length + carried.length));
  const count = Math.min(MOST_SLICES, Math.ceil(hashedBytes / limits.bytes));
  if (!by || count <= 1 || counted.some(({ value }) => value !== by.value))
    return { totals, statements: [], grouped: groupedOf(rows) };
  const statements = slicesOf(by, count).map(
    (slice, index) =>
      `${index === 0 ? 'create or replace temp table slices as' : 'insert into slices'} ${groupedOf(`${rows} and ${slice}`)}`,
  );
  return { totals, statements, grouped: selectGroups(names, combined, 'slices') };
}

/** Conditions that share the rows out by a column, so that telling its values apart takes a fraction of the memory. */
function slicesOf({ value, span }: Reading, count: number): string[] {
  return Array.from({ length: count }, (_, index) => {
    if (!span) return `hash(${value}) % ${count} = ${index}`;
    const start = (place: number): number => span.least + Math.ceil((sizeOf(span) / count) * place);
    if (index === 0) return `(${value} < ${start(1)} or ${value} is null)`;
    return `${value} >= ${start(index)}${index + 1 < count ? ` and ${value} < ${start(index + 1)}` : ''}`;
  });
}
