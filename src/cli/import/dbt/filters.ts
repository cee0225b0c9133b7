// MetricFlow's filters are SQL with calls in Jinja, such as `{{ Dimension('customer__region') }} = 'EU'`.
import type { Node } from 'libpg-query';
import { parseExpression } from '../../../sql/expression.ts';
import { nameParts, splice } from '../../../sql/parse.ts';
import type { Entry } from '../entry.ts';
import { GRAINS, grainAt } from './sql.ts';

/** A call such as `TimeDimension('metric_time', 'month').descending(True)`. */
export interface Call {
  /** The dimension's or entity's whole name, or the metric's. */
  readonly name: string;
  readonly grain?: string;
  readonly part?: string;
  /** Set for `Metric()`. */
  readonly groupBy?: readonly string[];
  readonly isDescending: boolean;
}

const CALL = /^\s*(Dimension|TimeDimension|Entity|Metric)\(([^()]*)\)((?:\s*\.\w+\([^()]*\))*)\s*$/;
const ARGUMENT = /(?:(\w+)\s*=\s*)?(\[[^\]]*\]|'[^']*'|"[^"]*"|\w+)/g;
const POSITIONS: Readonly<Record<string, readonly string[]>> = {
  Dimension: ['name', 'entity_path'],
  TimeDimension: ['name', 'time_granularity_name', 'entity_path', 'descending', 'date_part_name'],
  Entity: ['name', 'entity_path'],
  Metric: ['name', 'group_by'],
};
const METHODS: Readonly<Record<string, string>> = { grain: 'time_granularity_name', date_part: 'date_part_name' };
const OPERATORS: Readonly<Record<string, string>> = {
  '=': 'eq',
  '<>': 'ne',
  '>': 'gt',
  '>=': 'gte',
  '<': 'lt',
  '<=': 'lte',
};

export function readCall(text: string, entry: Entry): Call {
  const [, kind = '', inside = '', chain = ''] =
    CALL.exec(text) ?? entry.refuse(`only dbt can fill in {{ ${text.trim()} }}`);
  const words = (written: string): string[] =>
    written
      .toLowerCase()
      .match(/\w+/g)
      ?.filter((word) => word !== 'none') ?? [];
  const given = new Map<string, string[]>();
  [...inside.matchAll(ARGUMENT)].forEach(([, keyword, value = ''], index) => {
    const key =
      keyword?.replace(/^(time_dimension|dimension|entity|metric)_name$/, 'name') ?? POSITIONS[kind]?.[index] ?? '';
    given.set(key, words(value));
  });
  for (const [, method = '', value = ''] of chain.matchAll(/\.(\w+)\(([^()]*)\)/g))
    given.set(METHODS[method] ?? method, words(value));
  const unknown = [...given.keys()].find((key) => ![...Object.values(POSITIONS).flat()].includes(key));
  if (unknown !== undefined) entry.refuse(`${kind}() takes no "${unknown}"`);
  const parts = [...(given.get('entity_path') ?? []), ...(given.get('name') ?? [])].flatMap((part) => part.split('__'));
  const isSuffix =
    parts.length > 1 && GRAINS.includes(parts.at(-1) ?? '') && (parts.length > 2 || parts[0] === 'metric_time');
  const suffix = isSuffix ? parts.pop() : undefined;
  const grain = given.get('time_granularity_name')?.[0] ?? suffix;
  return {
    name: parts.join('__'),
    grain: grain && grainAt(entry, grain),
    part: given.get('date_part_name')?.[0],
    groupBy: kind === 'Metric' ? (given.get('group_by') ?? []) : undefined,
    isDescending: given.get('descending')?.[0] === 'true',
  };
}

/** A filter is text or a list of it, and all must hold. */
export function filtersAt(entry: Entry): Entry[] {
  return entry
    .at('where_filters')
    .or(entry)
    .items()
    .map((each) => each.at('where_sql_template').or(each));
}

export function callsIn(filter: Entry): Call[] {
  return [...filter.text().matchAll(/\{\{(.*?)\}\}/gs)].map(([, call = '']) => readCall(call, filter));
}

/** The filter as one SQL condition, with `sqlOf` each call in its place. */
export function conditionOf(filter: Entry, sqlOf: (call: Call) => string): string {
  if (filter.text().includes('{%')) filter.refuse('its filter holds Jinja, which only dbt can fill in');
  const sql = filter.text().replace(/\{\{(.*?)\}\}/gs, (_, call) => sqlOf(readCall(call, filter)));
  return splice(parseExpression(sql).tokens, []).join('');
}

type Where = Record<string, unknown>;

/**
 * A condition over a view's fields as a `where`, if it only compares them with constants. `accepts` says whether a
 * `where` would read a constant for that field as SQL does.
 */
export function asWhere(condition: string, accepts: (field: string, constant: unknown) => boolean): Where | undefined {
  const test = (subject: Node | undefined, operators: Where): Where | undefined => {
    const [field, ...more] = subject && 'ColumnRef' in subject ? nameParts(subject.ColumnRef.fields) : [];
    if (field === undefined || more.length > 0) return undefined;
    const { isNull, ...comparisons } = operators;
    const isExact = Object.values(comparisons)
      .flat()
      .every((constant) => constant !== undefined && accepts(field, constant));
    // A `where` keeps the nulls that SQL's `<>` and `not in` drop.
    return isExact
      ? { [field]: 'ne' in operators || 'notIn' in operators ? { ...operators, isNull: false } : operators }
      : undefined;
  };
  const read = (node: Node): Where | undefined => {
    if ('ColumnRef' in node) return test(node, { eq: true });
    if ('NullTest' in node) return test(node.NullTest.arg, { isNull: node.NullTest.nulltesttype === 'IS_NULL' });
    if ('BoolExpr' in node) {
      const { boolop, args = [] } = node.BoolExpr;
      if (boolop === 'NOT_EXPR') return test(args[0], { eq: false });
      const parts = args.map(read);
      if (!parts.every((part) => part !== undefined)) return undefined;
      return boolop === 'OR_EXPR' ? { or: parts } : allOf(parts);
    }
    if (!('A_Expr' in node)) return undefined;
    const { kind, name, lexpr, rexpr } = node.A_Expr;
    const operator = OPERATORS[nameParts(name).join('.')];
    if (kind === 'AEXPR_OP' && operator) return test(lexpr, { [operator]: constantOf(rexpr) });
    if (kind !== 'AEXPR_IN' || !rexpr || !('List' in rexpr)) return undefined;
    return test(lexpr, { [operator === 'eq' ? 'in' : 'notIn']: (rexpr.List.items ?? []).map(constantOf) });
  };
  return read(parseExpression(condition).tree);
}

export function allOf(wheres: readonly Where[]): Where | undefined {
  const keys = wheres.flatMap(Object.keys);
  if (keys.length === 0) return undefined;
  return new Set(keys).size === keys.length ? Object.assign({}, ...wheres) : { and: wheres };
}

function constantOf(node: Node | undefined): string | number | boolean | undefined {
  const { ival, fval, sval, boolval } = node && 'A_Const' in node ? node.A_Const : {};
  if (ival) return ival.ival ?? 0;
  if (fval?.fval) return String(Number(fval.fval)) === fval.fval ? Number(fval.fval) : undefined;
  if (boolval) return boolval.boolval ?? false;
  return sval && (sval.sval ?? '');
}
