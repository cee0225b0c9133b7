// Puts a test's `given` rows in place of its tables' own. They are written into the statement, so nothing is stored.
import type { Generation, Table } from '../../bind/generation.ts';
import { isComputable } from '../../model/computed.ts';
import type { Model } from '../../model/model.ts';
import type { QueryTest } from '../../model/schema/queries.ts';
import { related } from '../../model/selection.ts';
import type { Plan } from '../../plan/plan.ts';
import { groupBy } from '../../query/collections.ts';
import { printInline, quoteLiteral, quoteName } from '../../sql/print.ts';
import { renameRelations } from '../../sql/statement.ts';
import { type Sql, text } from '../../sql/tree.ts';

type Given = QueryTest['given'];
type Rows = readonly Readonly<Record<string, unknown>>[];

/** A derived table has no relation to replace, so it gets the rows as its query. Gives the same model if none is given. */
export function withGivenDerived(generation: Generation, given: Given): Model {
  const { model } = generation;
  const tables = new Map(model.tables);
  let isChanged = false;
  for (const [name, rows] of given) {
    const [written, table] = [tables.get(name), generation.tables.get(name)];
    if (written?.kind !== 'derived' || !table || !isComputable(written)) continue;
    tables.set(name, { ...written, origin: 'sql', sql: queryOfRows(table, rows), inputs: [] });
    isChanged = true;
  }
  return isChanged ? { ...model, tables } : model;
}

/** The plan, reading the given rows wherever it would read those tables' relations. */
export function withGivenRelations(plan: Plan, generation: Generation, given: Given): Plan {
  if (given.size === 0) return plan;
  refuseStoredDependents(plan, generation.model, given);
  const sources = [...given].flatMap(([name, rows]) => {
    const table = generation.tables.get(name);
    if (!table) throw new Error(`The columns of "${name}" are not known yet. Run "baseview build".`);
    refuseRepeatedKey(table, rows);
    return table.relation ? { ...table.relation, source: `(${queryOfRows(table, rows)})` } : [];
  });
  const replaced = (statement: Sql): Sql =>
    text(
      renameRelations(
        printInline(statement),
        ({ schema, name }) =>
          sources.find((each) => each.name === name && (schema ?? each.schema) === each.schema)?.source,
      ),
    );
  const keyChecks = plan.keyChecks.map((check) => ({ ...check, statement: replaced(check.statement) }));
  return { ...plan, statement: replaced(plan.statement), keyChecks };
}

/** Postgres reads the rows as JSON, so it converts every value, lists too, as it would for the real column. */
function queryOfRows({ columns }: Table, rows: Rows): string {
  const definitions = [...columns].map(([name, type]) => `${quoteName(name)} ${type.sql}`);
  return `select * from jsonb_to_recordset(${quoteLiteral(JSON.stringify(rows))}) as given (${definitions.join(', ')})`;
}

/** The planner trusts the real table's constraints, which made-up rows could break. */
function refuseRepeatedKey({ name, provenKey }: Table, rows: Rows): void {
  const keys = provenKey ? rows.map((row) => provenKey.map((column) => row[column] ?? null)) : [];
  const stated = keys.filter((key) => !key.includes(null)).map((key) => key.join(', '));
  const repeated = groupBy(stated, String).find((group) => group.length > 1);
  if (repeated)
    throw new Error(`The given rows of ${name} have the key (${provenKey?.join(', ')}) = (${repeated[0]}) twice.`);
}

function refuseStoredDependents(plan: Plan, model: Model, given: Given): void {
  const read = new Set(plan.tables);
  const dependents = related(model, given.keys(), 'dependents');
  for (const name of read) {
    const table = model.tables.get(name);
    if (!table || given.has(name)) continue;
    if (isComputable(table)) for (const input of table.inputs) read.add(input);
    else if (dependents.has(name))
      throw new Error(`Only a build can make "${name}" from the given rows. Give its rows instead.`);
  }
}
