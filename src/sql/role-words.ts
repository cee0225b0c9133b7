// Postgres reads a bare `user` or `current_role` as `current_user`, so that `count(distinct user)` is 1, and so is
// `select count(*) from user`. In a model they mean a column or table, and must never give the database role.
import type { Node } from 'libpg-query';
import { SqlSyntaxError, type Tokens, tokenOffset, walk } from './parse.ts';

const WORDS = new Map([
  ['SVFOP_USER', 'user'],
  ['SVFOP_CURRENT_ROLE', 'current_role'],
]);

export function roleWordAt(node: Node): { word: string; location?: number } | undefined {
  if (!('SQLValueFunction' in node)) return undefined;
  const { op = '', location } = node.SQLValueFunction;
  const word = WORDS.get(op);
  return word === undefined ? undefined : { word, location };
}

function refuse(node: Node, tokens: () => Tokens): true {
  const found = roleWordAt(node);
  if (!found) return true;
  const hint = `Write "${found.word}" in double quotes for the table or column, or current_user for the role.`;
  throw new SqlSyntaxError(`Without quotes, ${found.word} is the database role`, tokenOffset(tokens(), found), hint);
}

/** For a statement, whose names only Postgres resolves. */
export function refuseRoleWords(tree: Node, tokens: () => Tokens): void {
  walk(tree, (node) => refuse(node, tokens));
}

/** For an expression, in which they are otherwise read as names of columns. */
export function refuseRoleWordsAsTables(tree: Node, tokens: Tokens): void {
  walk(tree, (node) => {
    const calls = 'RangeFunction' in node ? (node.RangeFunction.functions ?? []) : [];
    return calls
      .flatMap((call) => ('List' in call && call.List.items) || [])
      .every((item) => refuse(item, () => tokens));
  });
}
