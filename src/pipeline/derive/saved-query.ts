import { accessFor } from '../../access/access.ts';
import { ADMIN } from '../../access/caller.ts';
import type { Generation, Table } from '../../bind/generation.ts';
import { withReadyFields } from '../../bind/views/saved-queries.ts';
import { run } from '../../db/send.ts';
import type { ModelTable } from '../../model/model.ts';
import type { Plan } from '../../plan/plan.ts';
import { planQuery } from '../../plan/planner.ts';
import { remember } from '../../query/collections.ts';
import { parseQueryInput } from '../../query/input/query.ts';
import { printInline } from '../../sql/print.ts';
import { and, join, name, parameter, type Sql, sql } from '../../sql/tree.ts';
import type { Writer } from '../../tables/writer.ts';

const plainGenerations = new WeakMap<Generation, Generation>();

/** Without what only steers a plan. A table is rebuilt when its SQL changes, which an `analyze` must not bring about. */
function withoutHints(generation: Generation): Generation {
  const plain = ({ estimatedRows, statistics, joins, ...table }: Table): Table => ({
    ...table,
    joins: new Map([...joins].map(([parent, each]) => [parent, { ...each, hasForeignKey: false, lookUps: undefined }])),
  });
  return { ...generation, tables: new Map([...generation.tables].map(([name, table]) => [name, plain(table)])) };
}

function planOf(bound: Generation, { config }: ModelTable, now?: number): Plan {
  const generation = remember(plainGenerations, bound, () => withReadyFields(withoutHints(bound)));
  return planQuery(parseQueryInput(config.query, generation.views), accessFor(generation, ADMIN), { now });
}

/** `now` is the instant at which a period such as "last 7 days" ends. */
export function savedQuerySql(generation: Generation, table: ModelTable, now?: number): string {
  const { statement, columns, keyChecks } = planOf(generation, table, now);
  const selected = columns.map(({ alias }, index) => sql`${name(`c${index}`)} as ${name(alias)}`);
  const rows = sql`select ${join(selected)} from (${statement}) saved`;
  // A stored table's keys are checked when it is built. One that is not stored is computed at every read.
  return printInline(
    table.isStored || !keyChecks.length ? rows : sql`${rows} where ${and(keyChecks.map(failsOnDuplicate))}`,
  );
}

/** Plain SQL cannot raise an error, so a cast that fails carries the message. */
function failsOnDuplicate({ table, columns, statement }: Plan['keyChecks'][number]): Sql {
  const message = parameter(`${table} has a duplicate key (${columns.join(', ')}): `, 'text');
  return sql`not exists (select from (${statement}) duplicate where (${message} || duplicate::text)::boolean)`;
}

/** A parent's duplicate key would inflate the stored numbers, just as it would a caller's. */
export async function checkSavedQuery(generation: Generation, writer: Writer, table: ModelTable): Promise<void> {
  for (const check of planOf(generation, table).keyChecks) {
    const [duplicate] = await run(writer, check.statement);
    if (duplicate)
      throw new Error(`${check.table} has the key (${check.columns.join(', ')}) = (${duplicate.join(', ')}) twice.`);
  }
}
