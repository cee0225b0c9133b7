// How a measure's value for a group relates to its values for the parts of that group.
import type { Node } from 'libpg-query';
import { remember } from '../../query/collections.ts';
import { parseExpression } from '../../sql/expression.ts';
import { nameParts, SqlSyntaxError } from '../../sql/parse.ts';
import type { ViewAggregate, ViewMeasure } from '../generation.ts';

/** From the most that can be said to the least. schema.graphql explains each. */
const ADDITIVITIES = ['SUM', 'AMOUNT', 'NONE'] as const;

export type Additivity = (typeof ADDITIVITIES)[number];

/** A term that reads no rows is a constant, and may scale an amount. */
type Term = Additivity | 'CONSTANT' | 'ZERO';

const isConstant = (term: Term | undefined): boolean => term === 'CONSTANT' || term === 'ZERO';

const known = new WeakMap<ViewMeasure, Additivity>();

export function additivityOf(measure: ViewMeasure): Additivity {
  const { as, over } = measure.arguments ?? {};
  if (as) return 'NONE';
  if (over) return over.take === 'SUM' ? 'AMOUNT' : 'NONE';
  return remember(known, measure, () => additivityOfFormula(measure.formula));
}

function additivityOfFormula(formula: ViewMeasure['formula']): Additivity {
  // Each part stands in the text as a column that is named by its index.
  const text = formula.map((part, index) => (typeof part === 'string' ? part : ` "${index}" `)).join('');
  const partAt = (index: number): Term => {
    const part = formula[index];
    if (typeof part !== 'object') return 'NONE';
    if ('call' in part) return additivityOfCall(part);
    return part.kind === 'parameter' ? 'CONSTANT' : additivityOf(part);
  };
  try {
    const term = termOf(parseExpression(text).tree, partAt);
    return term === 'SUM' || term === 'AMOUNT' ? term : 'NONE';
  } catch (error) {
    // A field of an unavailable view has no formula, and one that is written out in full can pass the parser's limits.
    if (error instanceof SqlSyntaxError) return 'NONE';
    throw error;
  }
}

function additivityOfCall({ call: { name, distinct } }: ViewAggregate): Additivity {
  if (name !== 'sum' && name !== 'count') return 'NONE';
  return distinct ? 'AMOUNT' : 'SUM';
}

/** What terms give that are added up, or of which one is chosen. */
function combined(terms: readonly Term[]): Term {
  if (terms.every(isConstant)) return 'CONSTANT';
  if (terms.includes('CONSTANT')) return 'NONE';
  return ADDITIVITIES.findLast((each) => terms.includes(each)) ?? 'NONE';
}

function termOf(node: Node | undefined, partAt: (index: number) => Term): Term {
  const of = (inner: Node | undefined): Term => termOf(inner, partAt);
  if (!node) return 'ZERO';
  if ('ColumnRef' in node) return partAt(Number(nameParts(node.ColumnRef.fields)[0]));
  if ('A_Const' in node) return node.A_Const.ival && !node.A_Const.ival.ival ? 'ZERO' : 'CONSTANT';
  if ('CoalesceExpr' in node) return combined(node.CoalesceExpr.args?.map(of) ?? []);
  // A cast can round, as `round` does, and rounded parts need not add up.
  if ('TypeCast' in node) return rounded(of(node.TypeCast.arg));
  if ('FuncCall' in node && nameParts(node.FuncCall.funcname).at(-1) === 'round') {
    return rounded(of(node.FuncCall.args?.[0]));
  }
  if (!('A_Expr' in node)) return 'NONE';
  const { kind, name, lexpr, rexpr } = node.A_Expr;
  const [left, right] = [of(lexpr), of(rexpr)];
  const [operator] = nameParts(name);
  if (isConstant(left) && isConstant(right)) return 'CONSTANT';
  if (kind !== 'AEXPR_OP') return 'NONE';
  if (operator === '+' || operator === '-') return combined([left, right]);
  if (operator === '*' && isConstant(left)) return right;
  return (operator === '*' || operator === '/') && isConstant(right) ? left : 'NONE';
}

const rounded = (term: Term): Term => (term === 'SUM' ? 'AMOUNT' : term);
