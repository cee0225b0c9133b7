// A scan's conditions as DuckDB's SQL, which names only the copies' own columns and holds no values but numbers.
import { PassedOver } from '../engine/column-copies.ts';
import type { Condition, List } from '../plan/columns/column-scan.ts';
import type { CopyColumn } from '../plan/columns/copy-shape.ts';
import { certain } from '../query/collections.ts';
import type { Encoding } from './encodings/encoding.ts';
import { Dictionary } from './encodings/texts.ts';
import type { Items } from './lookups.ts';

/** A copy, as it was when the query's snapshot was taken. */
export interface Table {
  readonly name: string;
  readonly rows: number;
  encodingOf(column: CopyColumn): Encoding;
}

export interface ScanSource {
  readonly table: Table;
  readonly lists: readonly (List & { readonly table: Table })[];
  readonly lookups: readonly Items[];
}

/** It may be null where the condition is false. */
export function conditionSql(condition: Condition, source: ScanSource): string {
  const { encodingOf } = source.table;
  switch (condition.kind) {
    case 'and':
    case 'or': {
      const [neutral, decisive] = condition.kind === 'and' ? ['true', 'false'] : ['false', 'true'];
      const parts = condition.conditions.map((each) => conditionSql(each, source)).filter((each) => each !== neutral);
      if (parts.includes(decisive)) return decisive;
      return parts.length === 0 ? neutral : `(${[...new Set(parts)].join(` ${condition.kind} `)})`;
    }
    case 'not': {
      const inner = conditionSql(condition.condition, source);
      if (inner === 'true' || inner === 'false') return String(inner === 'false');
      return condition.condition.kind === 'null' ? `(not ${inner})` : `((${inner}) is not true)`;
    }
    case 'true':
      return dictionaryOf(encodingOf(condition.column)).compare('=', ['t']);
    case 'null':
      return encodingOf(condition.column).isNull();
    case 'lookup':
      return dictionaryOf(encodingOf(condition.column)).where(itemsOf(condition.lookup, source));
    case 'compare':
      return encodingOf(condition.column).compare(condition.operator, operandsOf(condition.operands, source));
    case 'exists':
      return existsSql(condition.keys, certain(source.lists[condition.list], 'a list'), source);
  }
}

function existsSql(keys: readonly CopyColumn[], list: ScanSource['lists'][number], source: ScanSource): string {
  const { table } = list;
  const where = conditionSql(list.where, { ...source, table });
  if (where === 'false') return where;
  const matches = keys.map((key, index) => {
    const own = source.table.encodingOf(key).reading();
    const other = table.encodingOf(certain(list.keys[index], 'a key')).reading();
    if (!own.isExact || !other.isExact || own.scale !== other.scale)
      throw new PassedOver("only Postgres can match a list's keys with their parents");
    return { own: own.value, other: `${other.value} as key_${index}` };
  });
  const children = `select ${matches.map(({ other }) => other).join(', ')} from ${table.name} where ${where}`;
  return `exists (select 1 from (${children}) where ${matches.map(({ own }, index) => `key_${index} = ${own}`).join(' and ')})`;
}

export function itemsOf(lookup: number, { lookups }: ScanSource): Items {
  return certain(lookups[lookup], 'a lookup');
}

export function operandsOf(lookup: number, source: ScanSource): string[] {
  return itemsOf(lookup, source).filter((each) => each !== null);
}

export function dictionaryOf(encoding: Encoding): Dictionary {
  if (encoding instanceof Dictionary) return encoding;
  throw new PassedOver('a field has too many distinct values');
}

/** SQL for the number at the code's place in the list. DuckDB reads a long list much faster from a string. */
export function translated(code: string, numbers: readonly (number | null)[]): string {
  return `('[${numbers.map(String).join(',')}]'::integer[])[${code} + 1]`;
}
