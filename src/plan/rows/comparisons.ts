// Recognises SQL that only compares values. It cannot raise an error, and gives the same result every time.
import type { RowExpression } from '../../bind/generation.ts';
import { holes } from '../../sql/tree.ts';
import type { Context } from '../context.ts';

const WORDS = 'is|not|and|or|in|between|distinct|from|null|true|false|case|when|then|else|end';
const COMPARISON = new RegExp(String.raw`^(?:i?like\s*'[^'\\]*'|'[^']*'|(?:${WORDS}|\d+)\b|[\s<>=!(),.])*$`, 'i');

/** Looks at the expression's own text, and not at the fields that it names. */
export function onlyCompares(expression: RowExpression): boolean {
  return COMPARISON.test(expression.map((part) => (typeof part === 'string' ? part : ' 0 ')).join(''));
}

/** Follows the fields that the expression names, down to stored columns. */
export function onlyComparesColumns(table: string, expression: RowExpression, context: Context): boolean {
  return (
    onlyCompares(expression) &&
    holes(expression).every((each) => {
      if (each.kind !== 'field') return each.kind === 'column';
      const { name, dimensions } = context.tableAt(table, each.path);
      const definition = dimensions.get(each.name)?.definition;
      return definition?.kind === 'formula'
        ? definition.writtenIn !== undefined || onlyComparesColumns(name, definition.expression, context)
        : definition?.kind === 'column';
    })
  );
}
