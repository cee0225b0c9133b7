// The `timestamp` columns that `settings.timestamp_zone` has read as instants (see bind/calendars/timestamp-zone.ts).
import type { Path, RowExpression } from '../../bind/generation.ts';
import { quoteLiteral } from '../../sql/print.ts';
import { name, type Sql, sql, text } from '../../sql/tree.ts';
import { onlyField } from '../logical/steps.ts';
import type { Node } from '../rows/joins.ts';
import type { Rows } from '../rows/rows.ts';
import type { Typed } from '../time-sql.ts';

/** The stored column, as an instant if it is such a one. */
export function columnAsInstant({ table, alias }: Pick<Node, 'table' | 'alias'>, column: string): Sql {
  const zone = table.columns.get(column)?.kind === 'timestamp' ? table.timestampZone : undefined;
  return zone ? sql`(${name(alias, column)} at time zone ${text(quoteLiteral(zone))})` : name(alias, column);
}

/** The column that the expression reads as an instant, if it is no more than that, and the caller sees it as it is. */
export function storedTime(expression: RowExpression, rows: Rows, locate: (path: Path) => Node): Typed['stored'] {
  const field = onlyField(expression);
  if (!field) return undefined;
  const node = locate(field.path);
  const definition = node.table.dimensions.get(field.name)?.definition;
  const zone = definition?.kind === 'formula' ? definition.writtenIn : undefined;
  return zone && rows.values.isSeenAsReal(node, [{ ...field, path: [] }])
    ? { sql: name(node.alias, field.name), zone }
    : undefined;
}
