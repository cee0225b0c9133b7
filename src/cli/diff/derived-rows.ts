// A `sql:` table can show a profile more with no change to any rule or field, as when its query loses a condition. The
// form of two queries seldom proves anything, so their rows are compared.
import type { Generation, Table, View } from '../../bind/generation.ts';
import { callsOf } from '../../bind/views/measure-parts.ts';
import type { Database } from '../../db/database.ts';
import { runTrials } from '../../engine/trial.ts';
import { remember } from '../../query/collections.ts';
import { BaseviewError } from '../../query/errors.ts';
import { printInline, quoteName } from '../../sql/print.ts';
import { text } from '../../sql/tree.ts';
import type { Change, Models } from './changes.ts';
import { Sight } from './sight.ts';

export async function derivedRowChanges({ before, after }: Models, database: Database): Promise<Change[]> {
  const redefined = [...after.tables.values()].flatMap((table) => {
    const old = before.tables.get(table.name);
    const isQuery = old && !old.relation && !table.relation;
    return isQuery && printInline(old.source) !== printInline(table.source) ? { old, table } : [];
  });
  const outcomes = new Map<string, Promise<boolean>>();
  const changes: Change[] = [];
  for (const profile of redefined.length > 0 ? after.profiles.values() : []) {
    const sight = new Sight(after, profile);
    const known = before.profiles.get(profile.name)?.views ?? [];
    const views = profile.views.filter((name) => known.includes(name) && !profile.unavailableViews.has(name));
    for (const view of views.flatMap((name) => after.views.get(name) ?? []).filter(({ unavailable }) => !unavailable)) {
      for (const { old, table } of redefined) {
        const columns = shownColumns(sight, view, table)?.filter((column) => old.columns.has(column));
        if (!columns) continue;
        const statement = newRowsSql(old, table, columns);
        if (!(await remember(outcomes, statement, () => mayFindRows(statement, after, database)))) continue;
        const what = columns.length > 0 ? `rows, or values of ${columns.join(', ')},` : 'rows';
        const found = `more of ${view.name}: the query of ${table.name} gives ${what} that it did not`;
        changes.push({ kind: 'exposes', subject: profile.name, text: found });
      }
    }
  }
  return changes;
}

/**
 * The columns that the view's dimensions show, or that decide which rows are seen. One that is only added up is a number
 * that moves. Gives nothing if the view does not read the table.
 */
function shownColumns(sight: Sight, view: View, table: Table): string[] | undefined {
  const fields = sight.fieldsOf(view);
  const values = fields.flatMap((field) => (field.kind === 'dimension' ? sight.valuesOf(field) : []));
  const conditions = view.bases.flatMap((base) => sight.conditionsOn(view, base));
  const shown = [...values, ...conditions].map(({ sql }) => sql).join(' ');
  const columns = [...table.columns.keys()].filter((column) => shown.includes(quoteName(table.name, column)));
  const isCounted =
    view.bases.includes(table.name) ||
    fields.some((field) => field.kind === 'measure' && callsOf(field).some(({ call }) => call.home === table.name));
  return columns.length > 0 || isCounted ? columns : undefined;
}

/** As text, since a column may have another type now, or one that cannot be compared. */
function newRowsSql(old: Table, table: Table, columns: readonly string[]): string {
  const selected = ['1', ...columns.map((column) => `${quoteName(column)}::text`)].join(', ');
  const rowsOf = ({ source }: Table): string => `select ${selected} from ${printInline(source)} t`;
  return `select 1 from (${rowsOf(table)} except all ${rowsOf(old)}) added limit 1`;
}

/** If the rows cannot be compared, there may be new ones. */
async function mayFindRows(statement: string, { model }: Generation, database: Database): Promise<boolean> {
  const plan = { statement: text(statement), keyChecks: [] };
  try {
    const [rows = []] = await runTrials(database, [{ plan, settings: model.settings }]);
    return rows.length > 0;
  } catch (error) {
    if (error instanceof BaseviewError) return true;
    throw error;
  }
}
