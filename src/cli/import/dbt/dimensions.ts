// The dimensions of the view `metrics`, under MetricFlow's names, such as `metric_time` and `customer__region`.
import { remember, uniqueBy } from '../../../query/collections.ts';
import { identifier } from '../../init/naming.ts';
import { oneOrList } from '../draft.ts';
import type { Node, Route } from './joins.ts';
import type { Dimension, Element } from './semantic-models.ts';

export const METRIC_TIME = 'metric_time';

/** What a name means for one base. */
export interface Meaning {
  readonly base: Node;
  readonly route: Route;
  readonly element: Element | Dimension;
  /** MetricFlow also knows the name, but it only repeats another. It is served if a filter or a saved query uses it. */
  readonly isRepeat?: boolean;
}

/** Every name that MetricFlow would accept for the measures of a base. */
export function meaningsFor(base: Node): Map<string, Meaning> {
  const meanings = new Map<string, Meaning>();
  const here: Route = { entities: [], path: [], end: base };
  const add = (prefix: readonly string[], route: Route, element: Element, isRepeat?: boolean): void => {
    remember(meanings, [...prefix, element.name].join('__'), () => ({ base, route, element, isRepeat }));
  };
  const { entities, dimensions, primaryEntity } = base.table.model;
  if (base.time) meanings.set(METRIC_TIME, { base, route: here, element: base.time });
  for (const entity of entities) add([], here, entity);
  const own = [primaryEntity ?? [], entities.filter(({ type }) => type !== 'foreign').map(({ name }) => name)].flat();
  for (const prefix of own) {
    for (const dimension of dimensions) add([prefix], here, dimension);
    for (const entity of entities) add([prefix], here, entity, true);
  }
  for (const route of base.routes) {
    const { model } = route.end.table;
    for (const element of [...model.entities, ...model.dimensions]) {
      if (!route.entities.includes(element.name) || 'stored' in element) add(route.entities, route, element);
    }
  }
  return meanings;
}

/**
 * A view's field for one name. Each base takes the first entry that it reaches, so the meanings come children first, and
 * the paths are spelled out if a base would otherwise take another's entry.
 */
export function dimensionField(meanings: readonly Meaning[]): { sql: unknown; label?: string; description?: string } {
  const entryOf = ({ route, element }: Meaning, path: readonly string[]): string =>
    route.end.table.value(element, path.map(identifier).join('.'));
  const short = uniqueBy(meanings, (meaning) => entryOf(meaning, [meaning.route.end.name]));
  const takesItsOwn = ({ base, route, element }: Meaning): boolean => {
    const taken = short.find((each) => base.reached.has(each.route.end.name));
    return taken?.route.end === route.end && taken.element === element;
  };
  const entries = meanings.every(takesItsOwn)
    ? short.map((meaning) => entryOf(meaning, [meaning.route.end.name]))
    : meanings.map((meaning) => entryOf(meaning, [meaning.base.name, ...meaning.route.path]));
  const elements = uniqueBy(
    meanings.map(({ element }) => element),
    ({ label, description }) => `${label} ${description}`,
  );
  const { label, description } = elements.length === 1 ? (elements[0] as Element) : ({} as Partial<Element>);
  return { sql: oneOrList(entries), label, description };
}
