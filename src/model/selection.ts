import { badQuery } from '../query/errors.ts';
import type { Model } from './model.ts';
import { suggest } from './suggest.ts';

export interface Selection {
  readonly select?: readonly string[];
  readonly exclude?: readonly string[];
}

const TERM = /^(?:(\d*)\+)?(?:(tag|source):)?([^+]+)(?:\+(\d*))?$/;

/** The tables that a selection names, inputs first. With nothing to select by, it is all of them. */
export function selectTables(model: Model, { select = [], exclude = [] }: Selection): string[] {
  const selected = select.length ? union(model, select) : new Set(model.tables.keys());
  const excluded = union(model, exclude);
  return [...model.tables.keys()].filter((table) => selected.has(table) && !excluded.has(table));
}

/** The tables, and all that they read or that reads them, up to some number of steps away. */
export function related(
  model: Model,
  tables: Iterable<string>,
  way: 'inputs' | 'dependents',
  steps = Infinity,
): Set<string> {
  const found = new Set(tables);
  const all = [...model.tables.values()];
  for (let step = 0, size = 0; step < steps && found.size > size; step++) {
    size = found.size;
    const next =
      way === 'inputs'
        ? all.flatMap((table) => (found.has(table.name) ? table.inputs : []))
        : all.flatMap((table) => (table.inputs.some((input) => found.has(input)) ? table.name : []));
    for (const table of next) found.add(table);
  }
  return found;
}

/** A space means "or" and a comma "and". */
function union(model: Model, patterns: readonly string[]): Set<string> {
  const alternatives = patterns.flatMap((pattern) => pattern.trim().split(/\s+/));
  return new Set(
    alternatives.flatMap((alternative) => {
      const [first = [], ...others] = alternative.split(',').map((term) => matching(model, term));
      return [...first].filter((table) => others.every((other) => other.has(table)));
    }),
  );
}

function matching(model: Model, term: string): Set<string> {
  const [, before, method, value, after] = TERM.exec(term) ?? [];
  if (value === undefined) {
    throw badQuery(`Cannot read the selection "${term}". Write name, name+, +name, name+1, tag:x or source:x.`);
  }
  const labelled = [...model.tables.values()].map(({ name, config }) => {
    const sources = (config.load ?? []).flatMap((entry) => entry.source ?? []);
    return { name, labels: method === 'tag' ? (config.tags ?? []) : method === 'source' ? sources : [name] };
  });
  const pattern = new RegExp(`^${value.replace(/[^\w*]/g, '\\$&').replace(/\*+/g, '.*')}$`);
  const named = labelled.filter(({ labels }) => labels.some((label) => pattern.test(label))).map(({ name }) => name);
  if (!named.length) {
    const hint = suggest(value, new Set(labelled.flatMap(({ labels }) => labels)));
    throw badQuery(`No table has the ${method ?? 'name'} "${value}". ${hint ?? ''}`.trim());
  }
  const steps = (written: string | undefined): number => (written === '' ? Infinity : Number(written ?? 0));
  return new Set([
    ...related(model, named, 'inputs', steps(before)),
    ...related(model, named, 'dependents', steps(after)),
  ]);
}
