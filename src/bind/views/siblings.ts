// In a view's SQL, a name with no table before it is another field of that view: a sibling.
import { certain } from '../../query/collections.ts';
import type { DataType } from '../../query/data-type.ts';
import type { NameSyntax } from '../../sql/expression.ts';
import { joinText } from '../../sql/parse.ts';
import type { Template } from '../../sql/tree.ts';
import type { Bound } from '../binder.ts';
import type { Resolved } from '../fields/typing.ts';
import type { RowExpression, RowReference, ViewDimension, ViewField } from '../generation.ts';
import type { Site } from '../tasks.ts';

export type FieldOf<Kind> = Extract<ViewField, { kind: Kind }>;

export interface Siblings {
  /** The field that the name means at this site, if any. */
  nameOf(name: NameSyntax, site: Site): string | undefined;
  /** Fails if the field is of the other kind, or waits for the one that asks. */
  bind<Kind extends ViewField['kind']>(name: string, kind: Kind, site: Site): Promise<Bound<FieldOf<Kind>>>;
}

/** Each base has its own SQL for a dimension, so it stays whole until `withSiblingsFrom` knows the base. */
export function siblingDimension({ value, uses }: Bound<ViewDimension>): Resolved<ViewDimension> {
  return { kind: 'value', template: [value], type: sourceType(value), uses };
}

export function isSibling(part: string | RowReference | ViewDimension): part is ViewDimension {
  return typeof part !== 'string' && part.kind === 'dimension';
}

export function withSiblingsFrom(base: string, template: Template<RowReference | ViewDimension>): RowExpression {
  const written = template.flatMap((part): RowExpression => {
    if (!isSibling(part)) return [part];
    const { expression, type } = certain(part.byBase.get(base), `${part.name} from ${base}`);
    const shared = sourceType(part);
    if (type.oid !== shared.oid) return ['((', ...expression, `)::${shared.sql})`];
    return expression.length === 1 ? expression : ['(', ...expression, ')'];
  });
  return joinText(written);
}

/** The type before it is served, so that an interval is still an interval. Only kinds of time differ between bases. */
function sourceType({ type: served, byBase }: ViewDimension): DataType {
  const [first, ...others] = [...byBase.values()].map(({ type }) => type);
  return first && others.every(({ oid }) => oid === first.oid) ? first : served;
}
