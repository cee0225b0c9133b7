// A slice of a query's result is the rows that have one value in some column, such as one customer's. If a filter on that
// column reaches every scan of an input, as `customer_id = …` does, then a slice is computed only from the input's rows
// with that value, whatever the query groups, joins or ranks. Postgres's plan for such a filter is the proof.
import type { Column } from '../../db/column-types.ts';
import type { Relation } from '../../freshness/change-log.ts';
import { remember } from '../../query/collections.ts';
import { quoteName } from '../../sql/print.ts';
import { text } from '../../sql/tree.ts';
import type { Writer } from '../../tables/writer.ts';
import { type PlanNode, queryPlan } from './query-plan.ts';

/** What gives the slice that a row of an input belongs to, in one scan of that input. */
export interface SliceSource {
  readonly alias: string;
  /** SQL over the row, as Postgres prints it. */
  readonly expression: string;
}

/** Postgres passes it down as it would a constant, but cannot build a plan on its value. */
const ANY_VALUE = "current_setting('baseview.slice'::text, true)";
const MARK = '\0';

/** Gives a function that tells an input's sources for a column, or nothing if that column does not slice the input. */
export function sliceSources(
  writer: Writer,
  query: string,
): (column: Column, input: Relation) => Promise<SliceSource[] | undefined> {
  const plans = new Map<string, Promise<PlanNode[]>>();
  const stepsWhere = (condition: string): Promise<PlanNode[]> =>
    remember(plans, condition, () =>
      queryPlan(writer, text(`select * from (${query}) q where ${condition}`)).then(stepsOf),
    );
  return async (column, input) => {
    const whole = await stepsWhere('true');
    const sliced = await stepsWhere(`q.${quoteName(column.name)} = ${ANY_VALUE}::${column.type}`);
    const scansIn = (steps: readonly PlanNode[]): PlanNode[] =>
      steps.filter((step) => step.Schema === input.schema && step['Relation Name'] === input.name);
    // The rows in which the column is null are a slice too, of which the filter proves nothing if it lets Postgres turn an
    // outer join into an inner one, or drop a part of a union. Example: an order whose customer has been deleted.
    const isSameQuery =
      outerJoinsIn(sliced) === outerJoinsIn(whole) && scansIn(sliced).length === scansIn(whole).length;
    const sources = scansIn(sliced).map(sourceIn);
    return isSameQuery && sources.length > 0 && sources.every((each) => each !== undefined) ? sources : undefined;
  };
}

function stepsOf(node: PlanNode): PlanNode[] {
  return [node, ...(node.Plans ?? []).flatMap(stepsOf)];
}

/** How many sides of joins keep the rows that find no match. */
function outerJoinsIn(steps: readonly PlanNode[]): number {
  const sides = ({ 'Join Type': type = '' }: PlanNode): number =>
    type === 'Full' ? 2 : Number(/^(Left|Right)$|Anti/.test(type));
  return steps.reduce((sum, step) => sum + sides(step), 0);
}

function sourceIn(scan: PlanNode): SliceSource | undefined {
  const conditions = [scan['Index Cond'], scan['Recheck Cond'], scan.Filter].flatMap((each) => conjunctsOf(each));
  const expression = conditions
    .map((each) => new RegExp(`^\\(([^${MARK}]+) = \\(*${MARK}(?:\\)::[^()=]+)*\\)$`).exec(each)?.[1])
    // Under another collation, values that are equal here need not be so in the stored table. No whole row is logged,
    // and `$1` is the result of another query.
    .find((each) => each !== undefined && !/ COLLATE |\.\*|\$\d/.test(each));
  return expression && scan.Alias ? { alias: scan.Alias, expression } : undefined;
}

/** Postgres prints `(a = 1)` or `((a = 1) AND (b = 2))`, with brackets around every operator. */
function conjunctsOf(condition = ''): string[] {
  const marked = condition.replaceAll(ANY_VALUE, MARK);
  const parts = [''];
  let depth = 0;
  for (const [token] of marked.matchAll(/'[^']*'|"[^"]*"| AND |./gs)) {
    depth += Number(token === '(') - Number(token === ')');
    if (token === ' AND ' && depth === 1) parts.push('');
    else parts.push(parts.pop() + token);
  }
  return parts.length === 1
    ? parts
    : parts.map((part, index) => part.slice(index ? 0 : 1, index + 1 < parts.length ? undefined : -1));
}
