// Decides who computes each expression of a scan. One that is the same for every query becomes a column, which Postgres
// computes while copying. One that holds an operand or a claim is a lookup, which Postgres computes when the query runs,
// over the distinct values of the columns inside it.
import { certain, remember } from '../../query/collections.ts';
import { print, printInline } from '../../sql/print.ts';
import { join, name, type Parameter, parameter, replaceNodes, type Sql, select, sql, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import type { Node } from '../rows/joins.ts';
import type { Rows } from '../rows/rows.ts';
import { type List, type Lookup, positionsOf } from './column-scan.ts';
import { CopiedRows, NotCopyable, variablesIn } from './copied-rows.ts';
import { type CopyColumn, distinctJoins } from './copy-shape.ts';

/** Values that Postgres is sent as a list. They get the type and collation of `like`, or else the given type. */
export type ListedAs = { readonly like: Sql } | { readonly type: string };

/** What the rows of a list are read for, and which of the scan's lists they are. */
interface Outer {
  readonly expressions: CopiedExpressions;
  readonly list: number;
}

export class CopiedExpressions {
  readonly rows: CopiedRows;
  /** These two are the scan's, and so are shared with its lists. */
  readonly lookups: Lookup[];
  readonly lists: List[];
  readonly #outer: Outer | undefined;
  readonly #from: Sql;
  readonly #context: Context;

  /** Make it last: whatever is read afterwards would not be joined. */
  constructor(rows: Rows, base: Node, context: Context, outer?: Outer) {
    this.rows = new CopiedRows(rows, base, context);
    this.lookups = outer?.expressions.lookups ?? [];
    this.lists = outer?.expressions.lists ?? [];
    this.#outer = outer;
    this.#from = rows.joins.from(base);
    this.#context = context;
  }

  canCopy(expression: Sql): boolean {
    return variablesIn(expression).length === 0 && this.rows.readsOnlyRow(expression);
  }

  /** The expression, with each of its largest whole parts that can be copied replaced. */
  overColumns(expression: Sql, replace: (part: Sql) => Sql): Sql {
    return replaceNodes(expression, (node) => {
      const isWhole = node.kind === 'name' ? node.parts.length === 2 : node.kind === 'sequence' && node.form;
      return isWhole && this.canCopy(node) && this.rows.readsRow(node) ? replace(node) : undefined;
    });
  }

  /** Computes the expression for each distinct combination of the columns in it. */
  lookUp(expression: Sql): number {
    if (this.#readsOuter(expression)) throw new NotCopyable("a test of a list's rows also reads their parent");
    if (this.#couldProbe(expression)) throw new NotCopyable("a caller's parameter must not be tried on hidden rows");
    const inputs = new Map<string, { part: Sql; index: number }>();
    const computed = this.overColumns(expression, (part) =>
      listedValue(remember(inputs, printInline(part), () => ({ part, index: inputs.size })).index),
    );
    return this.lookUpOver(
      [...inputs.values()].map(({ part }) => part),
      () => computed,
    );
  }

  /** `compute` is given a value of the first of the inputs. */
  lookUpOver(inputs: readonly Sql[], compute: (value: Sql) => Sql, isRelative = false): number {
    const [only, other] = inputs;
    const column = {
      ...(only && !other ? this.rows.column(only) : this.#combined(inputs)),
      storedAs: 'coded' as const,
    };
    const { query, parameters } = this.listed(only ? inputs.map((like) => ({ like })) : [{ type: 'text' }]);
    const computed = compute(listedValue(0));
    const statement = print(sql`select json_agg(item order by place) from (
      select (${computed})::text as item, place from (${query}) as listed) as items`);
    const positions = parameters.flatMap((each) => positionsOf(each, statement));
    const expression = print(sql`select ${computed}`).text;
    return this.lookups.push({ statement, expression, column, list: this.#outer?.list, positions, isRelative }) - 1;
  }

  /** Puts the distinct values in order. Those that Postgres takes as equal share a rank. */
  ranks(value: Sql): number {
    return this.lookUpOver([value], (each) => sql`dense_rank() over (order by ${each})`, true);
  }

  /** Has Postgres read a test's operand, or list of them, and write it in its usual way. */
  operands(operand: Parameter): number {
    const list = operand.type?.endsWith('[]') ? operand : sql`array[${operand}]`;
    const statement = print(sql`select to_json(${list}::text[])`);
    return this.lookups.push({ statement, expression: statement.text, positions: [] }) - 1;
  }

  /** A query of the rows of some lists, which are left as parameters. Its columns are v0, v1 and so on, and `place`. */
  listed(columns: readonly ListedAs[]): { query: Sql; parameters: Parameter[] } {
    const parameters = columns.map(() => parameter(null));
    const types = name(this.#context.alias('_types'));
    // No row is read from the tables. COALESCE gives an untyped parameter the type and collation of its other argument.
    const lists = columns.map((column, index) => {
      const list = certain(parameters[index], 'a list');
      if ('type' in column) return sql`${list}::${text(column.type)}[]`;
      return sql`coalesce(${list}, array(select ${name(`v${index}`)} from ${types}))`;
    });
    // A domain may forbid the null of a missing parent. CASE has the domain's base type.
    const likes = columns.flatMap((column, index) =>
      'like' in column ? [sql`case when true then ${column.like} end as ${name(`v${index}`)}`] : [],
    );
    const typing = sql`with ${types} as not materialized (${select({ columns: likes, from: this.#from, where: [text('false')] })})\n`;
    const names = join([...columns.map((_, index) => name(`v${index}`)), name('place')]);
    const rows = sql`select * from unnest(${join(lists)}) with ordinality as lists (${names})`;
    return { query: likes.length > 0 ? sql`${typing}${rows}` : rows, parameters };
  }

  /** If `1 / (salary - params.guess)` failed on a hidden row, `meta.engine` would tell the caller so. */
  #couldProbe(expression: Sql): boolean {
    const { grant, parameters } = this.#context;
    if ([...grant.anyOf, ...grant.allOf].every(({ rules }) => rules.size === 0)) return false;
    const given = new Set<unknown>(parameters.read.values());
    return variablesIn(expression).some((each) => each.kind === 'parameter' && !each.slot && given.has(each.value));
  }

  #readsOuter(expression: Sql): boolean {
    const outer = this.#outer?.expressions;
    return outer !== undefined && (outer.rows.readsRow(expression) || outer.#readsOuter(expression));
  }

  #combined(inputs: readonly Sql[]): CopyColumn {
    const columns = inputs.map((input) => this.rows.column(input));
    const parts = columns.map(({ expression }) => expression);
    // A cast to text would cut the padding of char(n).
    const texts = parts.map((part) => `case when num_nonnulls(${part}) = 1 then concat(${part}) end`);
    const joins = distinctJoins(columns.flatMap((each) => each.joins));
    return { expression: `json_build_array(${texts.join(', ')})::text`, joins, parts };
  }
}

function listedValue(index: number): Sql {
  return name('listed', `v${index}`);
}
