// Turns a view's `include` into fields, now that each table's columns are known.
import type { ModelPath } from '../../model/model.ts';
import type { ViewConfig, ViewFieldConfig } from '../../model/schema/views.ts';
import { unknownName } from '../../model/suggest.ts';
import { type Inclusion, parseInclusion } from '../../model/wide-views.ts';
import { PART_SUFFIX } from '../../query/input/filters.ts';
import { quoteName } from '../../sql/print.ts';
import type { Binder } from '../binder.ts';
import { Fault, fault, isFailure, type Pending } from '../faults.ts';
import { dimensionNames, missingField } from '../fields/names.ts';
import type { Outline } from '../outlines.ts';
import { checkedRoute, outlineOf, physicalOf } from '../routes.ts';
import { nameFault, RESERVED_FIELDS } from './api-names.ts';

export interface AllFields {
  /** The included fields, and then those that are written out. */
  readonly fields: ReadonlyMap<string, ViewFieldConfig>;
  /** Where each included field is asked for. */
  readonly includedAt: ReadonlyMap<string, ModelPath>;
  /** Of the entries that could not be expanded. */
  readonly failures: readonly (Fault | Pending)[];
}

interface Entry extends Inclusion {
  readonly at: ModelPath;
}

export async function expandIncludes(binder: Binder, view: string, config: ViewConfig): Promise<AllFields> {
  const entries = config.include.map((text, index) => ({
    ...parseInclusion(text),
    at: ['views', view, 'include', index],
  }));
  const exclusions = entries.filter(({ isExcluded }) => isExcluded);
  const included = new Map<string, Entry>();
  const include = (entry: Entry): void => {
    for (const name of namesOf(binder, entry)) {
      if (config.fields.has(name) || exclusions.some((each) => excludes(each, entry, name))) continue;
      const isTwin = name.endsWith(PART_SUFFIX) && included.has(name.slice(0, -PART_SUFFIX.length));
      // A column that a migration adds must not stop the view from being served.
      if (entry.name === '*' && (name.startsWith('_') || isTwin || nameFault(name, RESERVED_FIELDS))) continue;
      const earlier = included.get(name);
      if (earlier && earlier.route.join() !== entry.route.join()) throw includedTwice(name, earlier, entry);
      included.set(name, earlier ?? entry);
    }
  };
  const check = (entry: Entry): void => (entry.route.length > 0 ? checkExclusion : checkDropped)(binder, entry, config);
  // Each attempt runs to its end before the next starts, so the fields keep the order of the entries.
  const outcomes = await Promise.all(
    entries.map((entry) => binder.report.attempt(() => (entry.isExcluded ? check(entry) : include(entry)))),
  );
  const fields = [...included].map(([name, { route }]): [string, ViewFieldConfig] => [
    name,
    { sql: [[...route, name].map((part) => (/^[a-z_][a-z\d_]*$/.test(part) ? part : quoteName(part))).join('.')] },
  ]);
  return {
    fields: new Map([...fields, ...config.fields]),
    includedAt: new Map([...included].map(([name, { at }]) => [name, at])),
    failures: outcomes.filter(isFailure),
  };
}

function tableOf(binder: Binder, entry: Entry): Outline {
  return outlineOf(binder, checkedRoute(binder, entry.route, entry).at(-1) ?? '', entry);
}

function fieldsOf(outline: Outline): string[] {
  return [...new Set([...dimensionNames(outline), ...outline.measures.keys()])];
}

function namesOf(binder: Binder, entry: Entry): string[] {
  if (entry.name !== '*') return [entry.name];
  const outline = tableOf(binder, entry);
  physicalOf(outline);
  return fieldsOf(outline);
}

/** `!countries.name` also holds for `customers.countries.*`. */
function excludes(exclusion: Entry, { route }: Entry, name: string): boolean {
  const isSameTable = exclusion.route.every((table, index) => route.at(index - exclusion.route.length) === table);
  return isSameTable && (exclusion.name === '*' || exclusion.name === name);
}

/** An exclusion that names nothing is a typo or a renamed column, and either would show what was meant to be left out. */
function checkExclusion(binder: Binder, entry: Entry, config: ViewConfig): void {
  const outline = tableOf(binder, entry);
  if (entry.name !== '*' && !fieldsOf(outline).includes(entry.name)) {
    const missing = missingField(binder, outline, entry.name, entry);
    if (missing instanceof Fault || missing.details.failsCheck) throw missing;
  }
  const inclusions = config.include.map(parseInclusion).filter(({ isExcluded }) => !isExcluded);
  if (inclusions.some((each) => excludes(entry, { ...each, at: [] }, entry.name))) return;
  const hint = 'To drop a field that is written out in the view that this one extends, give its name alone: "!name".';
  throw fault(entry, `Nothing is included from "${entry.route.join('.')}"`, hint);
}

function checkDropped(binder: Binder, entry: Entry, config: ViewConfig): void {
  const known = new Set<string>();
  for (let view: ViewConfig | undefined = config; view; view = binder.model.views.get(view.extends ?? '')) {
    if (view !== config) for (const name of view.fields.keys()) known.add(name);
  }
  for (const each of config.include.map(parseInclusion)) {
    if (!each.isExcluded) for (const name of namesOf(binder, { ...each, at: entry.at })) known.add(name);
  }
  if (known.has(entry.name)) return;
  const { message, hint } = unknownName('field', entry.name, known);
  throw fault(entry, message, hint);
}

function includedTwice(name: string, earlier: Entry, later: Entry): Fault {
  const [first, second] = [earlier, later].map(({ route }) => [...route, name].join('.'));
  const hint = `Add "!${second}", and give that field another name under "fields" if you need it.`;
  return fault(later, `Both ${first} and ${second} would be the field "${name}"`, hint);
}
