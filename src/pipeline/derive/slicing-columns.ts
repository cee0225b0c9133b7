// The columns of a stored `sql` table's inputs that are worth logging, as they may tell which of its rows a change touches.
// This is a guess from the SQL's text. What the log is then trusted with is proven anew at each build.
import type { Node } from 'libpg-query';
import type { Generation, Table } from '../../bind/generation.ts';
import { type ModelTable, tablesOf } from '../../model/table-kind.ts';
import { nameParts, walk } from '../../sql/parse.ts';
import { identifiersIn, parseQuery } from '../../sql/statement.ts';

export interface SlicingColumns {
  readonly input: Table;
  readonly columns: readonly string[];
  /** The table asks to be incremental, so its input is to be logged even if nothing else needs that. */
  readonly isAskedFor: boolean;
}

export function slicingColumns({ model, tables }: Generation): SlicingColumns[] {
  const stored = tablesOf(model.tables, 'sql').filter(({ isStored, config }) => isStored && config.key);
  return stored.flatMap((table) => {
    const unstored = new Set<ModelTable | undefined>([table]);
    for (const each of unstored) {
      for (const input of each?.inputs.map((name) => model.tables.get(name)) ?? [])
        if (!input?.isStored) unstored.add(input);
    }
    const queries = [...unstored].flatMap((each) => (each?.origin === 'sql' ? each.sql : []));
    const words = new Set(queries.flatMap(identifiersIn));
    const columns = [...namesBehind(table.config.key ?? [], queries.map(parseQuery))];
    return [...tables.values()]
      .filter(({ name, relation }) => name !== table.name && (words.has(name) || words.has(relation?.name ?? '')))
      .map((input) => ({ input, columns, isAskedFor: table.config.incremental !== undefined }));
  });
}

/** The names from which the key is computed, and those that are joined by. */
function namesBehind(key: readonly string[], trees: readonly Node[]): Set<string> {
  const definitions: [name: string, reads: string[]][] = [];
  const joined: string[] = [];
  walk(trees, (node) => {
    if ('ResTarget' in node) {
      const reads = columnsIn(node.ResTarget.val);
      definitions.push([node.ResTarget.name ?? reads[0] ?? '', reads]);
    }
    if ('JoinExpr' in node) joined.push(...nameParts(node.JoinExpr.usingClause));
    const sides =
      'A_Expr' in node && nameParts(node.A_Expr.name)[0] === '=' ? [node.A_Expr.lexpr, node.A_Expr.rexpr] : [];
    if (sides.every((side) => side && 'ColumnRef' in side)) joined.push(...columnsIn(sides));
    return true;
  });
  const names = new Set(key);
  for (const name of names)
    for (const [defined, reads] of definitions) if (defined === name) for (const read of reads) names.add(read);
  return new Set([...names, ...joined]);
}

function columnsIn(tree: unknown): string[] {
  const found: string[] = [];
  walk(tree, (node) => {
    if ('ColumnRef' in node) found.push(...nameParts(node.ColumnRef.fields).slice(-1));
    return true;
  });
  return found;
}
