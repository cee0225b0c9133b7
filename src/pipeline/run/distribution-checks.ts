import type { Generation, Join, Table } from '../../bind/generation.ts';
import { type Placement, placementOf } from '../../db/citus.ts';
import type { Database } from '../../db/database.ts';
import { relationKey } from '../../freshness/change-log.ts';
import type { Model, Problem } from '../../model/model.ts';
import { REFERENCE } from '../../model/schema/pipeline.ts';
import { holes } from '../../sql/tree.ts';

/** A shard is skewed at this many times the average size, unless it is too small to matter. */
const SKEW = 4;
const SMALL_BYTES = 1_000_000;

/** Where a table is to be placed. Its co-location group is known only once Citus has placed it. */
type Planned = Pick<Placement, 'column'> & Partial<Placement>;

/** Warns of skewed shards, and of joins that cross nodes. */
export async function checkDistribution({ model, tables }: Generation, database: Database): Promise<Problem[]> {
  if (!database.citus) {
    const message = 'This database has no Citus, so "distribute_by" has no effect';
    const asking = [...model.tables.values()].find(({ config }) => config.distribute_by);
    return asking ? [{ at: ['tables', asking.name, 'distribute_by'], warning: true, message }] : [];
  }
  const placements = new Map<string, Planned | undefined>();
  for (const table of tables.values()) placements.set(table.name, await plannedPlacement(table, model, database));
  const problems: Problem[] = [];
  for (const table of tables.values()) {
    const placement = placements.get(table.name);
    if (placement?.column && placement.group !== undefined && !table.aliasOf)
      problems.push(...(await skewed(table, placement.column, database)));
    for (const join of table.inheritsFrom || !placement ? [] : table.joins.values()) {
      problems.push(...scattered(table, join, placement, placements.get(join.parent)));
    }
  }
  return problems.map((problem) => ({ ...problem, warning: true }));
}

/** Where the table will be after the next build, so that a new `distribute_by` is judged before it is applied. */
async function plannedPlacement(table: Table, model: Model, { sql }: Database): Promise<Planned | undefined> {
  const { name, aliasOf, inheritsFrom, modelTable, relation } = table;
  const stored = relation && (await placementOf(sql, relationKey(relation)));
  const wanted = (aliasOf ?? inheritsFrom ?? name) === modelTable && model.tables.get(modelTable)?.config.distribute_by;
  const column = wanted === REFERENCE ? null : wanted;
  return column === false || column === undefined || column === stored?.column ? stored : { column };
}

async function skewed({ name, modelTable, relation }: Table, column: string, { sql }: Database): Promise<Problem[]> {
  const [shards] = await sql<{ largest: number; average: number }[]>`
    select max(result::bigint)::float8 as largest, avg(result::bigint)::float8 as average
    from run_command_on_shards(to_regclass(${relation ? relationKey(relation) : null}), 'select pg_relation_size(%L)')
    where success`;
  if (!shards || shards.largest < Math.max(SMALL_BYTES, SKEW * shards.average)) return [];
  const times = Math.round(shards.largest / shards.average);
  const message = `The shards of "${name}" are skewed: the largest is ${times} times the average`;
  const hint = `A few values of ${column} have most of the rows. Distribute it by a column with more even values.`;
  return [{ at: ['tables', modelTable], within: 'key', message, hint }];
}

/** A problem for a join whose rows may be on different nodes. */
function scattered(table: Table, join: Join, child: Planned | undefined, parent: Planned | undefined): Problem[] {
  if (!child?.column || !parent?.column) return [];
  const matched = join.sequence ?? join;
  const by = matched.by[matched.to.indexOf(parent.column)] ?? [];
  const [only] = holes(by);
  const byShardColumn = by.length === 1 && only && 'name' in only && only.name === child.column;
  if (byShardColumn && (!child.group || !parent.group || child.group === parent.group)) return [];
  const reason = byShardColumn
    ? 'their distribution columns differ in type, or their shards in number'
    : `it does not match ${table.name}.${child.column} to ${join.parent}.${parent.column}`;
  return [
    {
      at: ['tables', table.name, 'joins', join.parent],
      within: 'key',
      message: `The join from "${table.name}" to "${join.parent}" is not co-located: ${reason}`,
      hint: `Citus may refuse it. Distribute both by a column of the join, or make "${join.parent}" a reference table.`,
    },
  ];
}
