// Cursor coverage: whether a change to an input is sure to move the cursor of every result row that it affects.
// Only then is it enough to recompute the rows with a recent cursor. The query's plan tells, as it sees through views.
import { text } from '../../sql/tree.ts';
import type { Writer } from '../../tables/writer.ts';
import { type PlanNode, queryPlan } from './query-plan.ts';

/**
 * The changes to an input that the cursor shows.
 * - `all`: each result row comes from one row of the input, and carries its stamp.
 * - `inserts`: a row that leaves a group, or stops matching an outer join, leaves no stamp on the row that it changes.
 * - `none`: even a new row can change result rows whose cursor does not move. Example: a rank.
 */
export type Coverage = 'all' | 'inserts' | 'none';

export interface Scan {
  readonly name: string;
  readonly coverage: Coverage;
}

const GROUPING = ['Aggregate', 'Group'];
const RANKING = ['WindowAgg', 'Unique', 'SetOp', 'Limit', 'Recursive Union'];

/** Each table that the query reads, as often as it does. `position` is that of the cursor among the query's columns. */
export async function scansOf(writer: Writer, query: string, cursor: string, position: number): Promise<Scan[]> {
  const plan = await queryPlan(writer, text(query));
  const stamps = stampsIn(plan.Output?.[position] ?? '');
  const scansUnder = (node: PlanNode, coverage: Coverage): Scan[] => {
    const { 'Relation Name': name, Alias: alias, Plans: children = [] } = node;
    const below = children.flatMap((child) => scansUnder(child, coverageBelow(node, child, coverage)));
    // Postgres leaves the alias out when the query names one relation.
    const isStamped = stamps.includes(`${alias}.${cursor}`) || stamps.includes(cursor);
    return name ? [{ name, coverage: isStamped ? coverage : 'none' }, ...below] : below;
  };
  return scansUnder(plan, 'all');
}

/** The columns of which an expression such as `GREATEST(a._loaded_at, max(b._loaded_at))` is the latest, or else none. */
function stampsIn(expression: string): string[] {
  const terms = expression.split(/\b(?:GREATEST|max)\(|[(),\s]/).filter(Boolean);
  const plain = !/\w\(/.test(expression.replaceAll(/\b(?:GREATEST|max)\(/g, '('));
  return plain && terms.every((term) => /^(\w+\.)?_\w+$/.test(term)) ? terms : [];
}

/** The coverage of a step's input, given that of its output. A grouping or an outer join lowers it by one level. */
function coverageBelow(parent: PlanNode, { 'Parent Relationship': side = '' }: PlanNode, above: Coverage): Coverage {
  const { 'Node Type': type, 'Join Type': join = 'Inner' } = parent;
  if (RANKING.includes(type) || side.endsWith('Plan')) return 'none';
  const lowered = above === 'all' ? 'inserts' : 'none';
  if (GROUPING.includes(type)) return parent['Partial Mode'] === 'Partial' ? above : lowered;
  const isPreserved = join === 'Inner' || (join !== 'Full' && side === (join.startsWith('Right') ? 'Inner' : 'Outer'));
  return isPreserved ? above : lowered;
}
