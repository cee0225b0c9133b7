// Views that are written in terms of others (`extends`) or of whole tables (`include`).
import { remember } from '../query/collections.ts';
import { dependencyOrder } from './graph.ts';
import { isLeftOut } from './model.ts';
import type { ViewConfig, WrittenView } from './schema/views.ts';
import { unknownName } from './suggest.ts';
import type { Findings } from './validate.ts';

/** One entry of `include`, such as `customers.*` or `!customers.email`. */
export interface Inclusion {
  readonly isExcluded: boolean;
  /** The tables before the last dot. It is empty in `!margin`, which drops a field of the extended view. */
  readonly route: readonly string[];
  /** A field's name, or `*`. */
  readonly name: string;
}

export function parseInclusion(entry: string): Inclusion {
  const route = entry.replace(/^!/, '').split('.');
  return { isExcluded: entry.startsWith('!'), name: route.pop() ?? '', route };
}

/** The SQL that `include` may give a field of this name. Only the database knows which columns a table has. */
export function includedSql({ include }: ViewConfig, field: string): string[] {
  return include
    .map(parseInclusion)
    .filter(({ isExcluded, name }) => !isExcluded && (name === '*' || name === field))
    .map(({ route }) => [...route, field].join('.'));
}

/** Writes each extended view into those that extend it. */
export function withExtendedViews(
  written: ReadonlyMap<string, WrittenView>,
  findings: Findings,
): Map<string, ViewConfig> {
  const { order, cycles } = dependencyOrder(written.keys(), (name) => [written.get(name)?.extends ?? []].flat());
  for (const cycle of cycles) {
    const message = `These views extend each other: ${cycle.join(' → ')}`;
    findings.problems.push({ at: ['views', cycle[0] ?? '', 'extends'], message });
  }
  const views = new Map<string, ViewConfig>();
  for (const name of order) {
    const view = written.get(name);
    if (!view) continue;
    const parent = view.extends === undefined ? undefined : views.get(view.extends);
    if (view.extends === undefined || parent) {
      views.set(name, extended(name, view, parent, findings));
      continue;
    }
    if (!written.has(view.extends) && !isLeftOut(findings, ['views', view.extends])) {
      findings.problems.push({ at: ['views', name, 'extends'], ...unknownName('view', view.extends, written.keys()) });
    }
    findings.leftOut.push(['views', name]);
  }
  const asWritten = [...written.keys()].flatMap((name) => {
    const view = views.get(name);
    return view ? [[name, view] as const] : [];
  });
  return new Map(asWritten);
}

/** A view that a reload leaves alone stays the same object, by which it is known to be unchanged. */
const plainViews = new WeakMap<WrittenView, ViewConfig>();

function extended(name: string, view: WrittenView, parent: ViewConfig | undefined, findings: Findings): ViewConfig {
  if (!parent) return remember(plainViews, view, () => ({ ...view, base: view.base ?? [] }));
  const { leftOut } = findings;
  for (const [section, owner, ...part] of [...leftOut]) {
    if (section === 'views' && owner === view.extends) leftOut.push(['views', name, ...part]);
  }
  const dropped = view.include.map(parseInclusion).flatMap((each) => (each.route.length === 0 ? each.name : []));
  const inherited = [...parent.fields].filter(([field]) => !dropped.includes(field));
  return {
    ...view,
    base: view.base ?? parent.base,
    time: view.time ?? parent.time,
    description: view.description ?? parent.description,
    meta: view.meta ?? parent.meta,
    // A line break ends any comment.
    filter:
      view.filter && parent.filter ? `(${view.filter}\n) and (${parent.filter}\n)` : (view.filter ?? parent.filter),
    // The view's own entries come first, so that each keeps the position at which it is written.
    include: [...view.include, ...parent.include],
    fields: new Map([...inherited, ...view.fields]),
    hierarchies: new Map([...parent.hierarchies, ...view.hierarchies]),
  };
}
