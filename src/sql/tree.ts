import { remember } from '../query/collections.ts';

/** SQL as plain data. Only `print` turns it into text. */
export type Sql = Text | Name | Parameter | Sequence | Select;

/** Trusted SQL: Baseview's own, or the model's after parsing. */
export interface Text {
  readonly kind: 'text';
  readonly text: string;
}

export interface Name {
  readonly kind: 'name';
  readonly parts: readonly string[];
}

/** A value in Postgres's text form, or a list of them. */
export type Value = string | null | readonly string[];

export interface Parameter {
  readonly kind: 'parameter';
  readonly value: Value;
  readonly type: string | undefined;
  /** Names where the value came from, so that a cached plan can take another. */
  readonly slot: string | undefined;
}

export interface Sequence {
  readonly kind: 'sequence';
  readonly parts: readonly Sql[];
  /** Given if it is known to be a whole expression, which could be computed apart from what surrounds it. */
  readonly form?: Form;
}

export type Form =
  | { readonly kind: 'expression' }
  /** Its parameters take few values, so it may be treated as a literal. */
  | { readonly kind: 'constant' }
  | { readonly kind: 'and' | 'or'; readonly operands: readonly Sql[] }
  /** True unless the operand is. */
  | { readonly kind: 'not'; readonly operand: Sql }
  /** The value where the condition holds, and otherwise null. */
  | { readonly kind: 'guarded'; readonly condition: Sql; readonly value: Sql };

export function withForm(form: Form, expression: Sql): Sql {
  return expression.kind === 'sequence' ? { ...expression, form } : expression;
}

export interface SelectClauses {
  readonly with?: readonly { readonly name: string; readonly query: Sql }[];
  readonly distinct?: boolean | readonly Sql[];
  readonly columns: readonly Sql[];
  readonly from?: Sql;
  readonly where?: readonly Sql[];
  readonly groupBy?: readonly Sql[];
  readonly having?: readonly Sql[];
  readonly orderBy?: readonly Sql[];
  readonly limit?: Sql;
  readonly offset?: Sql;
}

export interface Select extends SelectClauses {
  readonly kind: 'select';
}

export function text(trusted: string): Text {
  return { kind: 'text', text: trusted };
}

export function name(...parts: string[]): Name {
  return { kind: 'name', parts };
}

export function parameter(value: Value, type?: string, slot?: string): Parameter {
  return { kind: 'parameter', value, type, slot };
}

export function select(clauses: SelectClauses): Select {
  return { kind: 'select', ...clauses };
}

export function sql(strings: TemplateStringsArray, ...holes: Sql[]): Sql {
  const parts: Sql[] = [];
  strings.forEach((piece, index) => {
    if (piece) parts.push(text(piece));
    const hole = holes[index];
    if (hole) parts.push(hole);
  });
  return { kind: 'sequence', parts };
}

export function join(items: readonly Sql[], separator = ', '): Sql {
  const between = text(separator);
  return { kind: 'sequence', parts: items.flatMap((item, index) => (index ? [between, item] : [item])) };
}

export const TRUE = text('true');
export const FALSE = text('false');
export const NULL = text('null');

export function and(conditions: readonly Sql[]): Sql {
  return combine(conditions, 'and', TRUE, FALSE);
}

export function or(conditions: readonly Sql[]): Sql {
  return combine(conditions, 'or', FALSE, TRUE);
}

function combine(conditions: readonly Sql[], kind: 'and' | 'or', neutral: Sql, decisive: Sql): Sql {
  if (conditions.includes(decisive)) return decisive;
  const needed = [...new Set(conditions)].filter((condition) => condition !== neutral);
  if (needed.length <= 1) return needed[0] ?? neutral;
  return withForm({ kind, operands: needed }, sql`(${join(needed, ` ${kind} `)})`);
}

/** SQL text with holes for what it refers to. */
export type Template<Hole> = readonly (string | Hole)[];

export function fill<Hole extends object>(template: Template<Hole>, hole: (hole: Hole) => Sql): Sql {
  return { kind: 'sequence', parts: template.map((part) => (typeof part === 'string' ? text(part) : hole(part))) };
}

export function holes<Hole extends object>(template: Template<Hole>): Hole[] {
  return template.filter((part) => typeof part !== 'string');
}

/** Whether a tree holds a node that passes the test, such as the name of a certain table. */
export function someNode(tree: Sql, test: (node: Sql) => boolean): boolean {
  return test(tree) || childrenOf(tree).some((child) => someNode(child, test));
}

/** The tree with some nodes replaced. What holds none of them is the same object as before, and what was shared still is. */
export function replaceNodes(tree: Sql, replacement: (node: Sql) => Sql | undefined): Sql {
  const done = new Map<Sql, Sql>();
  const visit = (node: Sql): Sql => remember(done, node, () => replacement(node) ?? withChildren(node, visit));
  return visit(tree);
}

function withChildren(node: Sql, visit: (child: Sql) => Sql): Sql {
  if (childrenOf(node).every((child) => visit(child) === child)) return node;
  if (node.kind !== 'select') return { kind: 'sequence', parts: childrenOf(node).map(visit) };
  const { with: definitions, ...clauses } = node;
  const visited = Object.entries(clauses).map(([clause, body]) => {
    if (typeof body !== 'object') return [clause, body];
    return [clause, 'kind' in body ? visit(body) : body.map(visit)];
  });
  return { ...Object.fromEntries(visited), with: definitions?.map((each) => ({ ...each, query: visit(each.query) })) };
}

export function childrenOf(node: Sql): readonly Sql[] {
  if (node.kind === 'sequence') return node.parts;
  if (node.kind !== 'select') return [];
  const { kind: _, with: definitions = [], ...clauses } = node;
  const inClauses = Object.values(clauses)
    .flat()
    .filter((each) => typeof each === 'object');
  return [...definitions.map(({ query }) => query), ...inClauses];
}
