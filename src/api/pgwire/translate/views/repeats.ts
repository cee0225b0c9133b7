// A subquery that cannot be merged gives plain rows, in which a customer's credit stands once for each of their orders.
// Adding that column up would give a plausible number that is many times too large, so it is refused.
import type { ViewField } from '../../../../bind/generation.ts';
import { repeatsInRows } from '../../../../plan/logical/field-questions.ts';
import { refusal } from '../../errors.ts';
import { type Block, outputsOf } from '../block.ts';
import { type Expr, isForm, replaceParts, viewFieldsIn } from '../expr.ts';
import type { Context } from '../scope.ts';

const COUNTS_REPEATS = /^(sum|avg|stddev.*|var.*|percentile.*|corr|covar.*|regr.*)$/;

/** The parts whose values make up the expression's. The conditions of a CASE only pick rows. */
function valueParts(expr: Expr): readonly Expr[] {
  if (isForm(expr, 'case')) return expr.args.filter((_, index) => index % 2 === 1 || index === expr.args.length - 1);
  return expr.kind === 'form' && !expr.role && expr.op !== 'select' ? expr.args : [];
}

interface Read {
  readonly field: ViewField;
  readonly block: Block;
}

/** The view's fields that the value is made of, through any number of subqueries. */
function fieldsBehind(expr: Expr, block: Block | undefined, seen: Set<Expr>): Read[] {
  if (seen.has(expr)) return [];
  if (expr.kind === 'field') return block ? [{ field: expr.field, block }] : [];
  seen.add(expr);
  if (expr.kind === 'column') return expr.origins?.flatMap((each) => fieldsBehind(each.expr, each.block, seen)) ?? [];
  return valueParts(expr).flatMap((part) => fieldsBehind(part, block, seen));
}

/** A window function runs over the rows that the block lists, which repeat a parent's column in the same way. */
export function checkWindowsNotRepeated(block: Block, context: Context): void {
  for (const output of outputsOf(block)) {
    replaceParts(output, (part) => {
      if (part.kind !== 'form' || part.role !== 'window') return undefined;
      checkNotRepeated(part.op, part.args.slice(0, 1), context, block);
      return part;
    });
  }
}

/** `rows` is the block whose rows the call runs over, if its inputs read that block's view directly. */
export function checkNotRepeated(name: string, inputs: readonly Expr[], context: Context, rows?: Block): void {
  if (!COUNTS_REPEATS.test(name)) return;
  const seen = new Set<Expr>();
  const reads = inputs.flatMap((input) => fieldsBehind(input, rows, seen));
  context.output.spend(seen.size);
  for (const block of new Set(reads.map((each) => each.block))) {
    const fields = reads.flatMap((each) => (each.block === block ? each.field : []));
    const shown = outputsOf(block).flatMap(viewFieldsIn);
    const filtered = block.where.flatMap(viewFieldsIn);
    if (!block.view || !repeatsInRows(block.view, fields, { shown, filtered }, context.access)) continue;
    throw refusal(
      '42803',
      `${name}() would count each value of "${fields[0]?.name}" once for every row that repeats it`,
      'Aggregate it in the query that reads the view, with a GROUP BY, or write SELECT DISTINCT there with its key.',
    );
  }
}
