// Writes a scan as DuckDB's SQL. It names only the copy's own columns, and holds no values but numbers.
import type { DuckDBValue } from '@duckdb/node-api';
import { PassedOver } from '../engine/column-copies.ts';
import type { ColumnScan, Condition, Group, Total } from '../plan/columns/column-scan.ts';
import type { CopyColumn } from '../plan/columns/copy-shape.ts';
import { certain, remember } from '../query/collections.ts';
import type { Encoding, Reading } from './encodings/encoding.ts';
import { Dictionary } from './encodings/texts.ts';
import type { Items } from './lookups.ts';

/** One of the lists that Postgres is to get. `places` is selected just after `value`. */
export type Output = Pick<Reading, 'value' | 'places' | 'decode'>;

export interface ScanQuery {
  readonly text: string;
  readonly outputs: readonly Output[];
}

export interface ScanSource {
  readonly table: string;
  readonly lookups: readonly Items[];
  encodingOf(column: CopyColumn): Encoding;
}

export function scanQuery(scan: ColumnScan, source: ScanSource, limit: number): ScanQuery {
  const { identity, keepsRepeats, isFinal } = scan;
  const where = conditionSql(scan.where, source);
  const groups = scan.groups.map((group) => groupOutput(group, source));
  if (isFinal && groups.some(({ isExact, places }) => !isExact || places))
    throw new PassedOver('only Postgres can tell which values of a dimension are equal');

  // A home row counts once, and passes a condition if any of its repeats does.
  const conditions = new Map<string, string>();
  const passes = (condition: Condition): string => {
    const written = conditionSql(condition, source);
    if (!identity || written === 'true') return written;
    return remember(conditions, written, () => `passes_${conditions.size}`);
  };
  const totals = scan.totals.map((total) => totalOutput(total, passes(total.condition), source));
  let from = `${source.table} where ${where}`;
  if (identity) {
    const inputs = scan.totals.flatMap((total) => ('column' in total ? total.column : []));
    const stored = [...identity, ...inputs].flatMap((column) =>
      source.encodingOf(column).stored.map(({ name }) => name),
    );
    const columns = [
      ...groups.map(({ value }, index) => `${value} as group_${index}`),
      ...new Set(stored),
      ...[...conditions].map(([written, name]) => `bool_or(${written}) as ${name}`),
    ];
    from = `(select ${columns.join(', ')} from ${from} group by all)`;
  }
  const shown = identity ? groups.map((group, index) => ({ ...group, value: `group_${index}` })) : groups;
  const outputs = [...shown, ...totals];
  const grouped = shown.flatMap(selected);
  const grouping =
    keepsRepeats || grouped.length === 0 ? '' : `group by ${grouped.map((_, index) => index + 1).join(', ')}`;
  return { text: `select ${outputs.flatMap(selected).join(', ')} from ${from} ${grouping} limit ${limit}`, outputs };
}

function selected({ value, places }: Output): string[] {
  return places ? [value, places] : [value];
}

/** It may be null where the condition is false. */
function conditionSql(condition: Condition, source: ScanSource): string {
  switch (condition.kind) {
    case 'and':
    case 'or': {
      const [neutral, decisive] = condition.kind === 'and' ? ['true', 'false'] : ['false', 'true'];
      const parts = condition.conditions.map((each) => conditionSql(each, source)).filter((each) => each !== neutral);
      if (parts.includes(decisive)) return decisive;
      return parts.length === 0 ? neutral : `(${parts.join(` ${condition.kind} `)})`;
    }
    case 'not': {
      const inner = conditionSql(condition.condition, source);
      return inner === 'false' ? 'true' : `((${inner}) is not true)`;
    }
    case 'true': {
      const dictionary = dictionaryOf(source.encodingOf(condition.column));
      return dictionary.where(dictionary.values, 't');
    }
    case 'null':
      return source.encodingOf(condition.column).isNull();
    case 'lookup':
      return dictionaryOf(source.encodingOf(condition.column)).where(itemsOf(condition.lookup, source), 'true');
    case 'compare': {
      const operands = itemsOf(condition.operands, source).filter((each) => each !== null);
      return source.encodingOf(condition.column).compare(condition.operator, operands);
    }
  }
}

function itemsOf(lookup: number, { lookups }: ScanSource): Items {
  return certain(lookups[lookup], 'a lookup');
}

function dictionaryOf(encoding: Encoding): Dictionary {
  if (encoding instanceof Dictionary) return encoding;
  throw new PassedOver('a field has too many distinct values');
}

/** SQL for the number at the code's place in the list. */
function translated(code: string, numbers: readonly (number | null)[]): string {
  return `([${numbers.map(String).join(', ')}]::integer[])[${code} + 1]`;
}

function groupOutput({ column, through }: Group, source: ScanSource): Reading {
  const reading = source.encodingOf(column).reading();
  if (through === undefined) return reading;
  const numbers = new Map<string | null, number>();
  const codes = itemsOf(through, source).map((item) => remember(numbers, item, () => numbers.size));
  const values = [...numbers.keys()];
  return { value: translated(reading.value, codes), isExact: true, decode: (code) => values[Number(code)] ?? null };
}

function totalOutput(total: Total, condition: string, source: ScanSource): Output {
  const only = condition === 'true' ? '' : ` filter (where ${condition})`;
  if (total.kind === 'count') return { value: `count(*)${only}`, decode: String };
  const encoding = source.encodingOf(total.column);
  const { value, places, isExact, supports, decode } = encoding.reading();
  if (total.kind === 'distinct') {
    if (!isExact) throw new PassedOver('only Postgres can tell which of the counted values are equal');
    // A dictionary gives null a code too.
    const isNull = encoding instanceof Dictionary ? encoding.isNull() : 'false';
    const counted = isNull === 'false' ? only : ` filter (where ${condition} and not (${isNull}))`;
    return { value: `count(distinct ${value})${counted}`, decode: String };
  }
  if (total.kind === 'sum') {
    if (supports !== 'sum') throw new PassedOver('only Postgres can add up these values');
    return { value: `sum(${value})${only}`, places: places && `max(${places})${only}`, decode: finite(decode) };
  }
  const { kind, ranks } = total as Extract<Total, { ranks: number }>;
  if (supports)
    return { value: `${kind}(${value})${only}`, places: places && `arg_${kind}(${places}, ${value})${only}`, decode };
  const { values } = dictionaryOf(encoding);
  const order = itemsOf(ranks, source).map((rank, code) => (values[code] === null ? null : Number(rank)));
  return { value: `arg_${kind}(${value}, ${translated(value, order)})${only}`, decode };
}

/** Postgres raises an error where a sum of floats overflows. */
function finite(decode: Reading['decode']): Reading['decode'] {
  return (value: NonNullable<DuckDBValue>, places) => {
    if (typeof value === 'number' && !Number.isFinite(value)) throw new PassedOver('a sum of floats is not finite');
    return decode(value, places);
  };
}
