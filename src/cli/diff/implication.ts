// Proves, from their form alone, that some conditions let through no row that another keeps out. Today's data cannot
// show that, as a rule also holds for tomorrow's. What cannot be proved counts as a widening.
import type { Node } from 'libpg-query';
import { nameParts, parseStatements, withoutPositions } from '../../sql/parse.ts';

type Logic = { readonly all: readonly Logic[] } | { readonly any: readonly Logic[] } | { readonly test: string };

export function implies(conditions: readonly string[], consequence: string): boolean {
  return conditions.includes(consequence) || follows({ all: conditions.map(parse) }, parse(consequence));
}

function follows(given: Logic, wanted: Logic): boolean {
  if ('all' in wanted) return wanted.all.every((part) => follows(given, part));
  if ('any' in given) return given.any.every((part) => follows(part, wanted));
  if ('all' in given && given.all.some((part) => follows(part, wanted))) return true;
  if ('any' in wanted) return wanted.any.some((part) => follows(given, part));
  return 'test' in given && given.test === wanted.test;
}

function parse(condition: string): Logic {
  const [statement] = parseStatements(condition, 'select where ');
  const where = statement && 'SelectStmt' in statement ? statement.SelectStmt.whereClause : undefined;
  return where ? logicOf(where) : { test: condition };
}

function logicOf(node: Node): Logic {
  if ('BoolExpr' in node) {
    const { boolop, args = [] } = node.BoolExpr;
    if (boolop === 'AND_EXPR') return { all: args.map(logicOf) };
    if (boolop === 'OR_EXPR') return { any: args.map(logicOf) };
  }
  if ('A_Expr' in node && nameParts(node.A_Expr.name).join() === '=') {
    const { kind, lexpr, rexpr } = node.A_Expr;
    const equals = (value: Node | undefined): Logic => ({
      test: [lexpr, value].map(withoutPositions).sort().join('='),
    });
    if (kind === 'AEXPR_OP') return equals(rexpr);
    if (kind === 'AEXPR_IN' && rexpr && 'List' in rexpr) return { any: (rexpr.List.items ?? []).map(equals) };
  }
  if ('A_Const' in node && node.A_Const.boolval) return node.A_Const.boolval.boolval ? { all: [] } : { any: [] };
  return { test: withoutPositions(node) };
}
