import DataLoader from 'dataloader';
import postgres, { type Sql } from 'postgres';
import { collated, describeTypes } from '../db/catalog/data-types.ts';
import { COLLATION_NAME } from '../db/catalog/relations.ts';
import { describeStatement, firstValue } from '../db/send.ts';
import type { DataType } from '../query/data-type.ts';

export const UNDEFINED_COLUMN = '42703';
export const GROUPING_ERROR = '42803';
export const UNTYPED_PARAMETER = '42P18';

/** Postgres will not accept the SQL. */
export class RejectedSql extends Error {
  readonly code: string;
  /** Characters from the start of the SQL that was asked about. */
  readonly offset: number | undefined;
  readonly hint: string | undefined;

  constructor(error: postgres.PostgresError, statement: string, prefix: string) {
    super(error.message);
    this.code = error.code;
    // In older versions of Postgres, the hint begins by repeating the message.
    this.hint = error.hint?.replace(/^No \w+ matches [^.]*\. /, '');
    const before = error.position && [...statement].slice(0, Number(error.position) - 1).join('');
    this.offset = before === undefined ? undefined : before.length - prefix.length;
  }

  /** No such function or operator for these types, a mismatch, a cast that does not exist, or an unreadable literal. */
  get isTypeError(): boolean {
    return /^(42883|42804|42846|42725|22)/.test(this.code);
  }
}

export interface Description {
  readonly columns: readonly (readonly [name: string, type: DataType])[];
  readonly parameters: readonly DataType[];
}

/** Below Postgres's limit of 1,664 columns. */
const BATCH_SIZE = 1000;
/** Classes of error that say nothing about the SQL: connections, conflicts, resources, shutdown, I/O. */
const SERVER_TROUBLE = /^(08|28|40|53|55|57|58)/;

function isRejection(error: unknown): error is postgres.PostgresError {
  return error instanceof postgres.PostgresError && !SERVER_TROUBLE.test(error.code);
}

interface PlanNode {
  readonly 'Node Type': string;
  readonly 'Total Cost': number;
  readonly Plans?: readonly PlanNode[];
}

/** Learns types with the protocol's Describe message, which runs nothing and so needs no right to write. */
export class Describer {
  readonly #sql: Sql;
  readonly #types: DataLoader<number, DataType>;
  readonly #expressions: DataLoader<string, DataType>;
  readonly #plans: DataLoader<string, PlanNode | undefined>;
  #looseCollations: Promise<readonly unknown[]> | undefined;

  constructor(sql: Sql) {
    this.#sql = sql;
    this.#types = new DataLoader(async (oids) => {
      const types = await describeTypes(sql, oids);
      return oids.map((oid) => types.get(oid) ?? new Error(`The type with oid ${oid} was dropped`));
    });
    this.#expressions = new DataLoader((texts) => this.#typesOf(texts), { maxBatchSize: BATCH_SIZE });
    this.#plans = new DataLoader((queries) => Promise.all(queries.map((query) => this.#planOf(query))));
  }

  type(oid: number): Promise<DataType> {
    return this.#types.load(oid);
  }

  async elementType(array: DataType): Promise<DataType> {
    const [row] = await this.#sql`select typelem::text from pg_catalog.pg_type where oid = ${array.oid}`;
    return this.type(Number(row?.typelem));
  }

  /** Expressions asked about together are described in one statement. They can have no parameters. */
  typeOf(expression: string): Promise<DataType> {
    return this.#expressions.load(expression);
  }

  /** An expression's type with its collation, which Describe does not tell. The expression is not evaluated. */
  async withCollation(type: DataType, expression: string): Promise<DataType> {
    if (type.kind !== 'text' && type.kind !== 'array') return type;
    this.#looseCollations ??= this.#sql`select from pg_catalog.pg_collation where not collisdeterministic`;
    if (!(await this.#looseCollations).length) return type;
    const query = `
      select ${COLLATION_NAME} as name from pg_catalog.pg_collation where not collisdeterministic
      and oid = (select pg_collation_for((case when false then (${expression}) end)::text)::regcollation)`;
    return collated(type, await firstValue(this.#sql, query));
  }

  expression(text: string): Promise<Description> {
    return this.#describe('select (', text, ')');
  }

  query(text: string): Promise<Description> {
    return this.#describe('', text, '');
  }

  /** The kinds of step in Postgres's plan for a query, such as `Seq Scan`, or nothing if it refuses the query. */
  async planSteps(query: string): Promise<string[] | undefined> {
    const stepsOf = (node: PlanNode): string[] => [node['Node Type'], ...(node.Plans ?? []).flatMap(stepsOf)];
    const plan = await this.#plans.load(query);
    return plan && stepsOf(plan);
  }

  /** What Postgres expects a query to cost, in its own units, or nothing if it refuses the query. */
  async cost(query: string): Promise<number | undefined> {
    return (await this.#plans.load(query))?.['Total Cost'];
  }

  async #planOf(query: string): Promise<PlanNode | undefined> {
    try {
      return JSON.parse((await firstValue(this.#sql, `explain (format json) ${query}`)) ?? '')[0].Plan;
    } catch (error) {
      if (isRejection(error)) return undefined;
      throw error;
    }
  }

  async #typesOf(expressions: readonly string[]): Promise<(DataType | Error)[]> {
    try {
      const { columns } = await this.expression(expressions.join('), ('));
      return columns.map(([, type]) => type);
    } catch (error) {
      if (!(error instanceof RejectedSql)) throw error;
      if (expressions.length === 1) return [error];
      const middle = expressions.length >> 1;
      const halves = [expressions.slice(0, middle), expressions.slice(middle)];
      return (await Promise.all(halves.map((half) => this.#typesOf(half)))).flat();
    }
  }

  async #describe(prefix: string, text: string, suffix: string): Promise<Description> {
    const statement = prefix + text + suffix;
    try {
      const { columns, types } = await describeStatement(this.#sql, statement);
      const [columnTypes, parameters] = await Promise.all([
        Promise.all((columns ?? []).map(async ({ name, type }) => [name, await this.type(type)] as const)),
        Promise.all(types.map((oid) => this.type(oid))),
      ]);
      return { columns: columnTypes, parameters };
    } catch (error) {
      if (!isRejection(error)) throw error;
      throw new RejectedSql(error, statement, prefix);
    }
  }
}

/** A null of this type. A collation goes in a subquery, which makes it implicit like a column's, so it overrides no other. */
export function placeholder({ sql, looseCollation }: DataType): string {
  return looseCollation ? `(select null::${sql} collate ${looseCollation})` : `(null::${sql})`;
}
