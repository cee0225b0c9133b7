// Where an imported metric means something else than in MetricFlow. docs/import-dbt.md has the same list.
import { type Definition, inputsOf } from './definitions.ts';
import type { Table } from './tables.ts';

/** Only those that bear on this project. */
export function differencesOf(definitions: readonly Definition[], tables: readonly Table[]): string[] {
  const inputs = definitions.flatMap(inputsOf);
  const has = (type: Definition['type']): boolean => definitions.some((definition) => definition.type === type);
  const differences: [applies: boolean, text: string][] = [
    [true, 'A sum or count with no rows is 0, where dbt gives null. A metric that is derived from one follows.'],
    [
      [...definitions, ...inputs].some(({ filters }) => filters.length > 0),
      "A metric's filter hides no group: one that it leaves empty is shown, with 0 or null.",
    ],
    [
      definitions.some((each) => each.type === 'derived' && each.sql.includes('/')),
      'In a derived metric, "/" never truncates, and gives null for a divisor of 0.',
    ],
    [
      inputs.some(({ fillsPeriods }) => fillsPeriods),
      'join_to_timespine is up to the query: ask with "fill: true" for the periods that have no rows.',
    ],
    [
      has('cumulative') || inputs.some(({ ago, atStartOf }) => ago ?? atStartOf),
      "Cumulative and offset metrics need metric_time. They stop at the query's upper bound or the last period with rows, not at the end of a time spine.",
    ],
    [
      has('conversion'),
      "A query's filter applies after conversions are credited to events. In dbt it also picks the events that can get the credit.",
    ],
    [
      tables.some(({ model }) => model.measures.some(({ pick }) => pick)),
      "A semi-additive measure takes each group's own first or last time. dbt takes one time for all the groups of a period.",
    ],
    [
      tables.some(({ isVersioned }) => isVersioned),
      'A version with no start has held since always, and a row with no time joins the current version. In dbt, neither joins.',
    ],
  ];
  return definitions.length > 0 ? differences.filter(([applies]) => applies).map(([, text]) => text) : [];
}
