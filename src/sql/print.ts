import { and, join, name, type Parameter, type Select, type Sql, sql, TRUE, text, type Value } from './tree.ts';

/** What is sent to Postgres. Every value is text, so the driver converts nothing. */
export interface Statement {
  readonly text: string;
  readonly values: readonly (string | null)[];
}

export interface PrintedStatement extends Statement {
  readonly parameters: readonly Parameter[];
}

export function quoteName(...parts: string[]): string {
  return parts.map((part) => `"${part.replaceAll('"', '""')}"`).join('.');
}

/** For statements that take no parameters: DDL, SET and COPY. */
export function quoteLiteral(value: string): string {
  const quoted = `'${value.replaceAll("'", "''")}'`;
  return value.includes('\\') ? `E${quoted.replaceAll('\\', '\\\\')}` : quoted;
}

export function valueText(value: Value): string | null {
  if (value === null || typeof value === 'string') return value;
  return `{${value.map((item) => `"${item.replace(/["\\]/g, '\\$&')}"`).join(',')}}`;
}

export function print(tree: Sql): PrintedStatement {
  const parameters: Parameter[] = [];
  // Equal parameters share a number, so that Postgres sees repeated expressions as equal.
  const numbers = new Map<string, number>();
  const printed = render(tree, (each) => {
    const identity = each.slot ?? `=${JSON.stringify(each.value)}`;
    const key = `${each.type} ${identity}`;
    const number = numbers.get(key) ?? parameters.push(each);
    // An untyped parameter takes its type from its place, so it is never shared.
    if (each.type === undefined) return `$${number}`;
    numbers.set(key, number);
    return `$${number}::${each.type}`;
  });
  return { text: printed, parameters, values: parameters.map((each) => valueText(each.value)) };
}

/** Prints values as literals, for view definitions and for people to read. */
export function printInline(tree: Sql): string {
  return render(tree, ({ value, type }) => {
    const content = valueText(value);
    return `${content === null ? 'null' : quoteLiteral(content)}${type === undefined ? '' : `::${type}`}`;
  });
}

function render(node: Sql, placeholder: (parameter: Parameter) => string): string {
  switch (node.kind) {
    case 'text':
      return node.text;
    case 'name':
      return quoteName(...node.parts);
    case 'parameter':
      return placeholder(node);
    case 'sequence': {
      let printed = '';
      for (const part of node.parts) printed += render(part, placeholder);
      return printed;
    }
    case 'select':
      return render(clausesOf(node), placeholder);
  }
}

function clausesOf(node: Select): Sql {
  const clauses: Sql[] = [];
  const add = (keyword: string, body: Sql | undefined): void => {
    if (body && body !== TRUE) clauses.push(sql`${text(keyword)} ${body}`);
  };
  const list = (items: readonly Sql[] = []): Sql | undefined => (items.length ? join(items) : undefined);
  add('with', list(node.with?.map((each) => sql`${name(each.name)} as (${each.query})`)));
  clauses.push(sql`select ${distinctOf(node)}${join(node.columns)}`);
  add('from', node.from);
  add('where', and(node.where ?? []));
  add('group by', list(node.groupBy));
  add('having', and(node.having ?? []));
  add('order by', list(node.orderBy));
  add('limit', node.limit);
  add('offset', node.offset);
  return join(clauses, '\n');
}

function distinctOf({ distinct }: Select): Sql {
  if (typeof distinct === 'object') return sql`distinct on (${join(distinct)}) `;
  return text(distinct ? 'distinct ' : '');
}
