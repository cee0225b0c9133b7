import type { Node } from 'libpg-query';
import { nameParts, qualifiedName } from './parse.ts';

// `||` is left out: with an array on either side, it ignores a null.
const STRICT_OPERATORS = new Set('+ - * / % ^ = <> < <= > >= -> ->> #> #>> ~ ~* ~~ ~~*'.split(' '));
const STRICT_FUNCTIONS = new Set(
  `abs btrim ceil date_part date_trunc extract floor initcap left length lower replace right round split_part
   substr substring timezone to_char trunc upper`.split(/\s+/),
);

/** Whether an expression is certain to be null when every name in it is null. False means "not known". */
export function isStrict(node: Node | undefined): boolean {
  if (!node) return false;
  if ('ColumnRef' in node) return true;
  if ('TypeCast' in node) return isStrict(node.TypeCast.arg);
  if ('A_Expr' in node) {
    const { kind, name, lexpr, rexpr } = node.A_Expr;
    const isOperator = kind === 'AEXPR_OP' || kind === 'AEXPR_LIKE' || kind === 'AEXPR_ILIKE';
    return isOperator && STRICT_OPERATORS.has(nameParts(name).join()) && (isStrict(lexpr) || isStrict(rexpr));
  }
  if (!('FuncCall' in node)) return false;
  const { schema = 'pg_catalog', name } = qualifiedName(node.FuncCall.funcname);
  return schema === 'pg_catalog' && STRICT_FUNCTIONS.has(name) && (node.FuncCall.args ?? []).some(isStrict);
}
