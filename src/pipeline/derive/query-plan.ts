import { run } from '../../db/send.ts';
import { type Sql, sql } from '../../sql/tree.ts';
import type { Writer } from '../../tables/writer.ts';

/** A step of Postgres's plan for a query. */
export interface PlanNode {
  readonly 'Node Type': string;
  readonly 'Parent Relationship'?: string;
  readonly 'Join Type'?: string;
  readonly 'Partial Mode'?: string;
  readonly Schema?: string;
  readonly 'Relation Name'?: string;
  readonly Alias?: string;
  readonly Output?: readonly string[];
  readonly 'Index Cond'?: string;
  readonly 'Recheck Cond'?: string;
  readonly Filter?: string;
  readonly Plans?: readonly PlanNode[];
}

export async function queryPlan(writer: Writer, query: Sql): Promise<PlanNode> {
  return JSON.parse((await run(writer, sql`explain (verbose, format json) ${query}`)).join())[0].Plan;
}
