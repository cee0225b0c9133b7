// Which comparisons a copy may make by itself: of numbers, and of texts and UUIDs for equality.
import { type DataType, isNumberKind, TYPES, UUID_OID } from '../../query/data-type.ts';
import type { Name, Parameter, Sql } from '../../sql/tree.ts';
import type { Comparison } from './column-scan.ts';
import type { CopiedRows } from './copied-rows.ts';

const VARCHAR_OID = 1043;
const WRITTEN_TYPES = new Map<string, DataType>(
  [TYPES.integer, TYPES.bigint, TYPES.decimal, TYPES.text].map((type) => [type.sql, type]),
);
/** `?` is the column and `$` the operand, each with any parentheses and spaces taken out. */
const SIMPLE = /^(?:\?(?<operator>=|<|<=|>|>=)\$|\$=\?|\?=any\$)$/i;

export function canCompare({ kind, oid, looseCollation }: DataType, operator: Comparison): boolean {
  if (isNumberKind(kind)) return true;
  return operator === '=' && !looseCollation && [TYPES.text.oid, VARCHAR_OID, UUID_OID].includes(oid);
}

/** Whether Postgres compares values of the two types without rounding either. */
export function areComparable(a: DataType, b: DataType): boolean {
  const family = ({ kind, oid }: DataType): string | number => {
    if (isNumberKind(kind) && kind !== 'float') return 'number';
    return oid === VARCHAR_OID ? TYPES.text.oid : oid;
  };
  return canCompare(a, '=') && canCompare(b, '=') && family(a) === family(b);
}

/**
 * The parts of a condition that only compares a stored column with a claim or a parameter, as most row rules do. The
 * copy can then find a tenant's rows without asking Postgres about every other tenant.
 */
export function simpleComparison(
  condition: Sql,
  rows: CopiedRows,
): { value: Name; operator: Comparison; operand: Parameter } | undefined {
  const leaves = leavesOf(condition);
  const written = leaves.map((leaf) => (leaf.kind === 'text' ? leaf.text : leaf.kind === 'parameter' ? '$' : '?'));
  const match = SIMPLE.exec(written.join('').replace(/[\s()]/g, ''));
  const value = leaves.find((leaf) => leaf.kind === 'name');
  const operand = leaves.find((leaf) => leaf.kind === 'parameter');
  const type = value && rows.typeOf(value);
  if (!match || !value || !type || !operand?.type) return undefined;
  const operator = (match.groups?.operator ?? '=') as Comparison;
  const itemType = operand.type.replace(/\[\]$/, '');
  const other = itemType === type.sql ? type : WRITTEN_TYPES.get(itemType);
  return other && areComparable(type, other) && canCompare(type, operator) ? { value, operator, operand } : undefined;
}

function leavesOf(node: Sql): Sql[] {
  return node.kind === 'sequence' ? node.parts.flatMap(leavesOf) : [node];
}
