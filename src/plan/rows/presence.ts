import type { Where } from '../../query/query.ts';
import type { FieldReader } from '../dimensions.ts';
import type { Node } from './joins.ts';

/**
 * Whether the filter only says that the node's key is not null, which holds for each of its rows. That is how a query
 * asks if there are any children, and without the test Postgres can answer from an index alone.
 */
export function testsOnlyForRow(filter: Where, node: Node, read: FieldReader): boolean {
  if (filter.kind === 'and') return filter.filters.every((each) => testsOnlyForRow(each, node, read));
  if (filter.kind !== 'test' || filter.subject.kind !== 'field') return false;
  if (filter.test.operator !== 'isNull' || filter.test.isNull) return false;
  const { sql } = read(filter.subject.name);
  return sql.kind === 'name' && sql.parts[0] === node.alias && !!node.table.provenKey?.includes(sql.parts[1] ?? '');
}
