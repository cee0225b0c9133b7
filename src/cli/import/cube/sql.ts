// The SQL in Cube's YAML. Each reference in braces is first made a quoted name, so that Postgres's parser can read the
// whole: `{CUBE}.id = {users.id}` becomes `"{CUBE}".id = "{users.id}"`. That is the form in which the importer holds SQL.
import { type Identifier, parseExpression, rowSyntax } from '../../../sql/expression.ts';
import { nameParts, splice, type Token, tokenize, tokenOffset } from '../../../sql/parse.ts';
import { relationAt, walkInScope } from '../../../sql/scope.ts';
import { parseQuery } from '../../../sql/statement.ts';
import type { Template } from '../../../sql/tree.ts';
import { identifier } from '../../init/naming.ts';
import { type Entry, Unmappable } from '../entry.ts';

/** A member, such as `{users.id}`, or a column, such as `{users}.id` or a bare `id`. */
export interface Reference {
  /** What the braces hold, split at the dots. */
  readonly names: readonly string[];
  readonly column?: Identifier;
  /** A bare name in a subquery, which may be the subquery's own. */
  readonly mayBeLocal?: boolean;
  readonly inSubquery?: boolean;
}

/** Gives the rows of a cube as SQL that can follow `from`. */
export type SourceOf = (cube: string, entry: Entry) => string;

const ESCAPES: Readonly<Record<string, string>> = { n: '\n', t: '\t', r: '\r' };

/** Cube reads such text as one of Python's format strings, in which a backslash escapes the next character. */
export function filledIn(entry: Entry, fill: (reference: string) => string): string {
  const written = entry.text();
  if (written.includes('{{')) entry.refuse('it holds Jinja, which only Cube can fill in');
  return written.replace(/\\(.)|\{([^}]*)\}/gs, (_, escaped: string | undefined, reference: string) =>
    escaped === undefined ? fill(reference.trim()) : (ESCAPES[escaped] ?? escaped),
  );
}

/** For the SQL of a whole cube, which can name only another cube's. */
export function withSources(entry: Entry, sourceOf: SourceOf, fill?: (reference: string) => string): string {
  return filledIn(entry, (reference) => {
    const [, cube] = /^(\w+)\.sql\(\)$/.exec(reference) ?? [];
    if (cube) return sourceOf(cube, entry);
    const [context] = /^(FILTER_PARAMS|FILTER_GROUP|SQL_UTILS|[A-Z]+_CONTEXT)\b/.exec(reference) ?? [];
    if (context) entry.refuse(`its SQL uses ${context}, which has no counterpart`);
    return fill && /^\w+(\.\w+)*$/.test(reference)
      ? fill(reference)
      : entry.refuse(`{${reference}} has no counterpart`);
  });
}

/** A query with a schema before each relation, since in a model a bare name would mean the model's table of that name. */
export function withSchemas(query: string, schema: string): string {
  const tokens = tokenize(query);
  const offsets: number[] = [];
  walkInScope(parseQuery(query), (node, scope) => {
    const relation = relationAt(node, scope);
    if (relation && !relation.schemaname) offsets.push(tokenOffset(tokens, relation));
    return true;
  });
  const end = tokens.list.find(({ text }) => text === ';')?.offset;
  const starts = [0, ...offsets.sort((a, b) => a - b)];
  return starts
    .map((start, index) => query.slice(start, starts[index + 1] ?? end))
    .join(`${identifier(schema)}.`)
    .trim();
}

/** One expression, on one line and without comments, so that it can be put inside another. */
export function expressionAt(entry: Entry, sourceOf: SourceOf): string {
  const written = withSources(entry, sourceOf, (reference) => `"{${reference}}"`);
  // Cube takes one word for a column, even a reserved one.
  if (/^[A-Za-z_]\w*$/.test(written) && !/^(true|false|null)$/i.test(written)) return identifier(written.toLowerCase());
  return splice(parseExpression(written).tokens, []).join('');
}

export function referencesOf(sql: string): Template<Reference> {
  return rowSyntax(parseExpression(sql)).map((part) => {
    if (typeof part !== 'string' && part.kind === 'name') {
      const [first, second, ...others] = part.parts as [Identifier, ...Identifier[]];
      const names = /^\{(.+)\}$/.exec(first.value)?.[1]?.split('.');
      if (others.length > 0) throw new Unmappable(`${part.text} names no column of a cube`);
      const inSubquery = Boolean(part.from?.length);
      if (names ?? second) return { names: names ?? [first.value], column: second, inSubquery };
      return { names: [], column: first, mayBeLocal: part.mayBeLocal };
    }
    const text = typeof part === 'string' ? part : part.text;
    if (/"\{[\w.]+\}"/.test(text)) throw new Unmappable('it has a reference in braces where no value can stand');
    return text;
  });
}

/** The conditions that `and` joins at the top of this one. */
export function conjunctsOf(sql: string): string[] {
  const { tree } = parseExpression(sql);
  return 'BoolExpr' in tree && tree.BoolExpr.boolop === 'AND_EXPR' ? splitAt(sql, 'and').flatMap(conjunctsOf) : [sql];
}

/** The two sides of `a = b`. */
export function sidesOf(sql: string): string[] | undefined {
  const { tree } = parseExpression(sql);
  const isEquality = 'A_Expr' in tree && tree.A_Expr.kind === 'AEXPR_OP' && nameParts(tree.A_Expr.name).join() === '=';
  return isEquality ? splitAt(sql, '=') : undefined;
}

/** Splits at an operator that is known to be the outermost, inside any brackets around the whole. */
function splitAt(sql: string, operator: string): string[] {
  const { tokens } = parseExpression(sql);
  const found = outermost(tokens.list, operator);
  if (found.length === 0) return splitAt(splice(tokens, [], 1, tokens.list.length - 1).join(''), operator);
  return [-1, ...found].map((start, index) => splice(tokens, [], start + 1, found[index]).join(''));
}

function outermost(tokens: readonly Token[], operator: string): number[] {
  let [depth, inBetween] = [0, false];
  return tokens.flatMap(({ text }, index) => {
    const word = tokens[index - 1]?.text === '.' ? '' : text.toLowerCase();
    if (['(', '[', 'case'].includes(word)) depth++;
    if ([')', ']', 'end'].includes(word)) depth--;
    if (depth > 0) return [];
    const isFound = word === operator && !inBetween;
    inBetween = word === 'between' || (inBetween && word !== 'and');
    return isFound ? index : [];
  });
}

/** Joins conditions, with brackets around those that would otherwise come apart. */
export function joined(conditions: readonly string[], operator: 'and' | 'or'): string {
  const isLoose = (condition: string) => conditions.length > 1 && 'BoolExpr' in parseExpression(condition).tree;
  return conditions.map((condition) => (isLoose(condition) ? `(${condition})` : condition)).join(` ${operator} `);
}
