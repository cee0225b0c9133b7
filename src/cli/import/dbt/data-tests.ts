// What a dbt model's tests and constraints say about its key and its parents.
import { identifierValue } from '../../../sql/statement.ts';
import type { Entry } from '../entry.ts';
import type { Origin } from '../omissions.ts';
import { isEnabled, nameOf, type Relation } from './project.ts';
import type { Reading } from './semantic-models.ts';

export interface Reference extends Origin {
  readonly by: readonly string[];
  readonly parent: Relation;
  readonly to: readonly string[];
}

interface Assertion {
  readonly entry: Entry;
  /** A test's name without its package, or a constraint's type. */
  readonly kind: string;
  readonly settings: Entry;
  /** The columns that it is about. */
  readonly columns: readonly string[];
}

/** The name that Postgres has for a column. */
export function columnName(column: Entry): string {
  return column.at('quote').value === true ? nameOf(column) : nameOf(column).toLowerCase();
}

function columnNames(list: Entry): string[] {
  return list.items().map(({ value }) => identifierValue(String(value)));
}

function assertionsOf(model: Entry): Assertion[] {
  return [...model.at('columns').items(), model].flatMap((owner) => {
    const own = owner === model ? [] : [columnName(owner)];
    const tests = [...owner.at('data_tests').items(), ...owner.at('tests').items()].flatMap((entry) => {
      const named = entry.at('test_name').value ?? (typeof entry.value === 'string' ? entry.value : undefined);
      const body = named ? entry : entry.at(entry.keys()[0] ?? '');
      // A test with `where` says nothing of the other rows.
      if (body.at('config', 'where').or(body.at('where')).exists || !isEnabled(body)) return [];
      const settings = body.at('arguments').or(body);
      const listed = columnNames(settings.at('combination_of_columns').or(settings.at('column_name')));
      return {
        entry,
        kind: String(named ?? entry.keys()[0]).replace(/^.*\./, ''),
        settings,
        columns: listed.length ? listed : own,
      };
    });
    const constraints = owner
      .at('constraints')
      .items()
      .map((entry) => {
        return {
          entry,
          kind: String(entry.at('type').value),
          settings: entry,
          columns: own.length ? own : columnNames(entry.at('columns')),
        };
      });
    return [...constraints, ...tests];
  });
}

/** A primary key, or else unique columns, of which those that are never null come first. */
export function testedKey(model: Entry): readonly string[] {
  const assertions = assertionsOf(model).filter(
    ({ columns }) => columns.length > 0 && columns.every((column) => !/[(|]/.test(column)),
  );
  const of = (...kinds: string[]) =>
    assertions.filter(({ kind }) => kinds.includes(kind)).map(({ columns }) => columns);
  const unique = of('unique', 'unique_combination_of_columns');
  const notNull = of('not_null').flat();
  return (
    of('primary_key')[0] ??
    unique.find((columns) => columns.every((column) => notNull.includes(column))) ??
    unique[0] ??
    []
  );
}

export function testedReferences(model: Entry, { project, omissions }: Reading): Reference[] {
  return assertionsOf(model)
    .filter(({ kind }) => kind === 'relationships' || kind === 'foreign_key')
    .flatMap(({ entry, settings, columns: by }) => {
      const origin = { entry, what: `the relationship of ${nameOf(model)}.${by.join(', ')}` };
      const to = columnNames(settings.at('field').or(settings.at('to_columns')));
      return (
        omissions.attempt(origin, () => {
          if (by.length === 0 || by.length !== to.length) entry.refuse('it does not name the columns of both sides');
          return { ...origin, by, to, parent: project.relationAt(settings.at('to')) };
        }) ?? []
      );
    });
}
