// Finds the table and the field that a written name means, and explains a name that means nothing.
import { isPartLeftOut } from '../../model/model.ts';
import type { Presentation } from '../../model/schema/fields.ts';
import { didYouMean, suggest } from '../../model/suggest.ts';
import { parseInclusion } from '../../model/wide-views.ts';
import type { NameSyntax } from '../../sql/expression.ts';
import type { Binder } from '../binder.ts';
import { Fault, fault, isFailure, type Pending } from '../faults.ts';
import type { Described, Path } from '../generation.ts';
import type { Outline } from '../outlines.ts';
import { checkedRoute, spelling } from '../routes.ts';
import type { Site } from '../tasks.ts';
import { quoteLonger } from './quoting.ts';

export function described(name: string, presentation: Presentation = {}): Described {
  const { label = labelOf(name), description, format, group, deprecated, meta } = presentation;
  return { name, label, description, format, group, deprecated, meta };
}

export function dimensionNames(outline: Outline): string[] {
  return [
    ...new Set([...(isFailure(outline.physical) ? [] : outline.physical.columns.keys()), ...outline.dimensions.keys()]),
  ];
}

export function hasDimension({ physical, dimensions }: Outline, name: string): boolean {
  return dimensions.has(name) || (!isFailure(physical) && physical.columns.has(name));
}

/** Why a table has no such field. */
export function missingField(binder: Binder, outline: Outline, name: string, site: Site): Fault | Pending {
  const entries = [outline.aliasOf ?? outline.name, outline.modelTable.name];
  const isBroken = entries.some((table) =>
    ['dimensions', 'measures'].some((map) => isPartLeftOut(binder.model, ['tables', table, map, name])),
  );
  if (isBroken) return new Fault();
  if (isFailure(outline.physical)) return outline.physical;
  const others = [...dimensionNames(outline), ...outline.measures.keys()].filter((other) => other !== name);
  const hint = outline.dimensions.has(name)
    ? (didYouMean(name, others) ?? 'Give it "sql" to make it a formula.')
    : (quoteLonger(name, others) ?? suggest(name, others));
  return outline.physical.awaits?.(name) ?? fault(site, `Table "${outline.name}" has no field "${name}"`, hint);
}

/** The tables that qualify a name, as seen from `outline`; empty if the name is its own. A view has no `outline`. */
export function qualifiersOf(
  binder: Binder,
  outline: Outline | undefined,
  syntax: NameSyntax,
  site: Site,
  on?: string,
): Path {
  const written = syntax.parts.slice(0, -1);
  if (!outline && written.length === 0) throw unqualified(binder, syntax, site);
  const route = written.map((part) => spelling(part, (name) => binder.outlines.has(name)));
  if (!outline || (route[0] !== on && route[0] !== outline.name)) return checkedRoute(binder, route, site);
  return route.length > 1 ? checkedRoute(binder, route.with(0, outline.name), site) : [];
}

function unqualified(binder: Binder, syntax: NameSyntax, site: Site): Fault {
  const [, viewName, section, field] = site.at;
  const view = binder.model.views.get(String(viewName));
  const bases = view?.base ?? [];
  const reached = bases
    .flatMap((base) => binder.graph.ancestors(base))
    .flatMap((name) => binder.outlines.get(name) ?? []);
  const name = fieldName(syntax, () => false);
  if (view?.include.some((entry) => entry.startsWith('!') && parseInclusion(entry).name === name)) {
    const reader = section === 'fields' ? `The field "${field}"` : 'The filter';
    const hint =
      section === 'fields' ? `Leave "${field}" out too, or write it anew.` : `Write "${name}" as table.field.`;
    return fault(site, `${reader} reads "${name}", which this view leaves out`, hint);
  }
  const owner = reached.find((outline) => hasDimension(outline, name) || outline.measures.has(name));
  const hint = owner ? `Did you mean "${owner.name}.${name}"?` : 'In a view, write each name as table.field.';
  return fault(site, `"${name}" needs the name of its table`, hint);
}

export function fieldName({ parts }: NameSyntax, exists: (name: string) => boolean): string {
  return spelling(parts.at(-1) ?? { value: '', written: '' }, exists);
}

/** `order_count` and `orderCount` become "Order count". */
function labelOf(name: string): string {
  const words = name
    .replace(/[a-z][A-Z](?=[a-z])/g, (pair) => `${pair[0]} ${pair[1]?.toLowerCase()}`)
    .replace(/_+/g, ' ')
    .trim();
  return words ? words.charAt(0).toUpperCase() + words.slice(1) : name;
}
