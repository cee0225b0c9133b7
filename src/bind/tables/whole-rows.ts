// In `select to_jsonb(d) from discounts d`, the bare `d` is a whole row, but only if no column has that name. Postgres looks
// for one in the enclosing queries too, so the meaning could change once the query is written into another.
import type { Node } from 'libpg-query';
import { PostgresError, type Sql } from 'postgres';
import { describeStatement } from '../../db/send.ts';
import { nameParts, tokenize, tokenOffset, walk } from '../../sql/parse.ts';
import { quoteName } from '../../sql/print.ts';
import { walkInScope } from '../../sql/scope.ts';
import { parseQuery } from '../../sql/statement.ts';

const AMBIGUOUS_COLUMN = '42702';

/** The bare names in a query that are also the names of its relations. Each is a column or a whole row. */
export function possibleWholeRows(query: string): string[] {
  const names = new Set<string>();
  walkInScope(parseQuery(query), (node, { rangeNames }) => {
    const [name] = 'ColumnRef' in node && node.ColumnRef.fields?.length === 1 ? nameParts(node.ColumnRef.fields) : [];
    if (name && rangeNames.includes(name)) names.add(name);
    return true;
  });
  return [...names];
}

/**
 * The query with each whole row written as `d.*`, which no column can capture. Only Postgres knows which are whole rows:
 * inside a query that has each name twice, it points at the first that is no column of the query's own.
 */
export async function withWholeRowsSpelled(query: string, names: readonly string[], sql: Sql): Promise<string> {
  if (names.length === 0) return query;
  const columns = `(select ${names.map((name) => `null as ${quoteName(name)}`).join(', ')})`;
  const before = `select from ${columns} one, ${columns} two where exists (`;
  const error = await describeStatement(sql, `${before}${query})`).then(
    () => undefined,
    (cause: unknown) => (cause instanceof PostgresError ? cause : Promise.reject(cause)),
  );
  // Any other fault is reported when the table is bound.
  if (error?.code !== AMBIGUOUS_COLUMN) return query;
  const offset = [...`${before}${query}`].slice(0, Number(error.position) - 1).join('').length - before.length;
  const spelled = spelledAt(query, offset, names);
  return spelled ? withWholeRowsSpelled(spelled, names, sql) : query;
}

function spelledAt(query: string, offset: number, names: readonly string[]): string | undefined {
  const tokens = tokenize(query);
  const isIt = (node: Node | undefined): boolean =>
    node !== undefined &&
    'ColumnRef' in node &&
    tokenOffset(tokens, node.ColumnRef) === offset &&
    names.includes(nameParts(node.ColumnRef.fields).join('.'));
  const uncast = (node: Node | undefined): Node | undefined =>
    node && 'TypeCast' in node ? uncast(node.TypeCast.arg) : node;
  let [isFound, namesOutput] = [false, false];
  walk(parseQuery(query), (node) => {
    isFound ||= isIt(node);
    namesOutput ||= 'ResTarget' in node && !node.ResTarget.name && isIt(uncast(node.ResTarget.val));
    return true;
  });
  const name = tokens.list.find((token) => token.offset === offset)?.text;
  if (!isFound || !name) return undefined;
  // In a list, `d.*` alone would stand for each of the row's columns.
  const row = namesOutput ? `(select coalesce(${name}.*) as ${name})` : `coalesce(${name}.*)`;
  return `${query.slice(0, offset)}${row}${query.slice(offset + name.length)}`;
}
