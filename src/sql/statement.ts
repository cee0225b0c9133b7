import type { Node, RangeVar } from 'libpg-query';
import {
  parseStatements,
  type QualifiedName,
  qualifiedName,
  type Splice,
  SqlSyntaxError,
  splice,
  type Tokens,
  tokenIndex,
  tokenize,
  walk,
} from './parse.ts';
import { quoteName } from './print.ts';
import { refuseRoleWords } from './role-words.ts';
import { relationAt, walkInScope } from './scope.ts';

export interface Named {
  readonly relations: readonly QualifiedName[];
  readonly functions: readonly QualifiedName[];
  /** It uses `current_date` or the like, or a literal such as `'today'`. Calls such as `now()` are among `functions`. */
  readonly readsClock: boolean;
}

const CLOCK_LITERAL = /^\s*(now|today|tomorrow|yesterday)\b/i;

/** What a statement names, apart from its own `with` queries. */
export function namedBy(statement: string): Named {
  const relations = new Map<string, QualifiedName>();
  const functions = new Map<string, QualifiedName>();
  let readsClock = false;
  const add = (found: Map<string, QualifiedName>, name: QualifiedName) => found.set(JSON.stringify(name), name);
  walkInScope(parseStatements(statement), (node, scope) => {
    const relation = relationAt(node, scope);
    if (relation) add(relations, relationName(relation));
    if ('FuncCall' in node) add(functions, qualifiedName(node.FuncCall.funcname));
    if ('SQLValueFunction' in node) readsClock ||= /TIME|DATE/.test(node.SQLValueFunction.op ?? '');
    if ('A_Const' in node) readsClock ||= CLOCK_LITERAL.test(node.A_Const.sval?.sval ?? '');
    return true;
  });
  return { relations: [...relations.values()], functions: [...functions.values()], readsClock };
}

export function relationName({ schemaname, relname = '' }: RangeVar): QualifiedName {
  return { schema: schemaname, name: relname };
}

/** Reads `name` or `schema.name`, with Postgres's rules for quotes and case. */
export function parseRelationName(text: string): QualifiedName | undefined {
  const parts = /^\s*(?:("(?:[^"]|"")+"|[^."]+)\.)?("(?:[^"]|"")+"|[^."]+?)\s*$/.exec(text);
  if (!parts?.[2]) return undefined;
  return { schema: parts[1] && identifierValue(parts[1]), name: identifierValue(parts[2]) };
}

/** The name that an identifier stands for. Postgres folds only ASCII letters. */
export function identifierValue(written: string): string {
  if (written.startsWith('"')) return written.slice(1, -1).replaceAll('""', '"');
  return written.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** Refuses what would write or lock, and parameters, which nothing would fill. */
export function refuseSideEffects(tree: Node): void {
  walk(tree, (node) => {
    if ('ParamRef' in node) throw new SqlSyntaxError('Parameters such as $1 are not allowed here', 0);
    const writes = ['InsertStmt', 'UpdateStmt', 'DeleteStmt', 'MergeStmt', 'intoClause', 'lockingClause'];
    if (writes.some((key) => key in node)) throw new SqlSyntaxError('This SQL may only read, not write or lock', 0);
    return true;
  });
}

/** Reads exactly one SELECT. */
export function parseQuery(query: string): Node {
  const [statement, ...others] = parseStatements(query);
  if (!statement || others.length > 0 || !('SelectStmt' in statement)) {
    throw new SqlSyntaxError('Expected one SELECT statement', 0);
  }
  refuseSideEffects(statement);
  refuseRoleWords(statement, () => tokenize(query));
  return statement;
}

/** Replaces a relation's name with a source, under the old name unless it has an alias. */
export function relationSplice<Hole>(tokens: Tokens, relation: RangeVar, source: string | Hole): Splice<Hole> {
  const start = tokenIndex(tokens, relation);
  const end = start + 1 + 2 * [relation.catalogname, relation.schemaname].filter(Boolean).length;
  const parts = relation.alias ? [source] : [source, ` as ${quoteName(relation.relname ?? '')}`];
  const isTableCommand = tokens.list[start - 1]?.text.toLowerCase() === 'table';
  return isTableCommand ? { start: start - 1, end, parts: ['select * from ', ...parts] } : { start, end, parts };
}

/** One SELECT, with no comment or semicolon, in which each relation that `sourceOf` knows is replaced by that SQL. */
export function renameRelations(query: string, sourceOf: (relation: QualifiedName) => string | undefined): string {
  const tree = parseQuery(query);
  const tokens = tokenize(query);
  const splices: Splice<never>[] = [];
  walkInScope(tree, (node, scope) => {
    const relation = relationAt(node, scope);
    const source = relation && sourceOf(relationName(relation));
    if (relation && source) splices.push(relationSplice<never>(tokens, relation, source));
    return true;
  });
  const isText = (token: { text: string }): boolean => token.text !== ';';
  return splice(tokens, splices, tokens.list.findIndex(isText), tokens.list.findLastIndex(isText) + 1).join('');
}

/** Where the token at `offset` in a renamed query stands in the query as it was written. */
export function sameTokenIn(written: string, renamed: string, offset: number): number | undefined {
  const before = tokenize(renamed).list.filter((token) => token.offset <= offset);
  const text = before.at(-1)?.text;
  const earlier = before.filter((token) => token.text === text).length - 1;
  const matches = tokenize(written).list.filter((token) => token.text === text);
  return (matches[earlier] ?? matches.at(-1))?.offset;
}
