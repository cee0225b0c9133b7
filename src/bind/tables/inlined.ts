// A Postgres view is bound to the objects that it reads. Over the application's tables, it would go on reading the old
// table after a swap, block `alter table`, and vanish with `drop … cascade`. So a derived table that is not stored and
// reads anything of the application's gets no view: its SQL is written into each statement that reads it.
import { type CatalogRelation, readOwnDefinitions } from '../../db/catalog/relations.ts';
import type { Database } from '../../db/database.ts';
import type { Model, Problem } from '../../model/model.ts';
import { type ModelTable, ownerOf } from '../../model/table-kind.ts';
import type { QualifiedName } from '../../sql/parse.ts';
import { printInline, quoteName } from '../../sql/print.ts';
import { functionsAndTypesIn, renameRelations } from '../../sql/statement.ts';
import { type Sql, text } from '../../sql/tree.ts';
import type { Report } from '../faults.ts';
import { calendar } from './calendar.ts';
import { possibleWholeRows, withWholeRowsSpelled } from './whole-rows.ts';

/** A table that is read twice is written out twice, so a deep stack of them can grow exponentially. */
const MAX_CHARACTERS = 1_000_000;

interface Context {
  readonly model: Model;
  readonly database: Database;
  readonly report: Report;
  readonly savedQueries?: ReadonlyMap<string, string>;
  findRelation(name: QualifiedName): CatalogRelation | undefined;
  relationOf(from: string): QualifiedName | undefined;
}

/** The SQL of each table that gets no view, with every relation under its schema, so that no `with` can capture it. */
export async function inlineTables(context: Context): Promise<Map<string, Sql>> {
  const { model, database, report, savedQueries, findRelation, relationOf } = context;
  const unstored = [...model.tables.values()].flatMap((table) => {
    const query = table.origin === 'sql' ? table.sql : savedQueries?.get(table.name);
    return table.isStored || query === undefined ? [] : { table, query, calls: functionsAndTypesIn(query) };
  });
  const applications = await readOwnDefinitions(
    database.sql,
    unstored.flatMap(({ calls }) => calls),
  );
  const inlined = new Map<string, Sql>();

  function sourceOf(relation: QualifiedName): { source?: string; isApplications: boolean } {
    const name = model.aliases.get(relation.name)?.of ?? relation.name;
    const owner = relation.schema === undefined ? ownerOf(model.tables, name) : undefined;
    if (!owner) {
      const { schema } = findRelation(relation) ?? relation;
      const source = schema && !relation.schema ? quoteName(schema, relation.name) : undefined;
      return { source, isApplications: schema !== database.schemas.data };
    }
    const own: ModelTable | undefined = owner.name === name ? owner : undefined;
    if (own?.origin === 'from') {
      const { schema, name: stored = name } = relationOf(own.from) ?? {};
      return { source: schema ? quoteName(schema, stored) : quoteName(stored), isApplications: true };
    }
    const source =
      own?.origin === 'calendar' ? calendar(own.calendar, model.settings.fiscal_year_start).source : inlined.get(name);
    return {
      source: source ? printInline(source) : quoteName(database.schemas.data, name),
      isApplications: inlined.has(name),
    };
  }

  for (const { table, query, calls } of unstored) {
    let readsApplication = calls.some((name) => applications.has(name));
    const resolved = renameRelations(query, (relation) => {
      const { source, isApplications } = sourceOf(relation);
      readsApplication ||= isApplications;
      return source;
    });
    if (!readsApplication && !table.isAlwaysInlined) continue;
    if (resolved.length > MAX_CHARACTERS) report.add(tooLong(table));
    else
      inlined.set(
        table.name,
        text(`(${await withWholeRowsSpelled(resolved, possibleWholeRows(query), database.sql)})`),
      );
  }
  return inlined;
}

function tooLong({ name, origin }: ModelTable): Problem {
  const message = `With the tables that it reads written out, this is over ${MAX_CHARACTERS} characters long`;
  return { at: ['tables', name, origin], message, hint: 'Give some of those tables "materialize: table".' };
}
