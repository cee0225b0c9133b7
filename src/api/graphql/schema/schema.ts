// A caller's schema. A view's types take a few kilobytes for each field, and most callers use few of their views, so the
// schema lists every name but makes a view's types only when something first looks one of them up.
import { assertObjectType, GraphQLObjectType, GraphQLSchema, GraphQLString } from 'graphql';
import type { View } from '../../../bind/generation.ts';
import { typePrefix } from '../../../bind/views/api-names.ts';
import { parametersOf } from '../../../plan/parameters.ts';
import { certain } from '../../../query/collections.ts';
import { fixedSchema } from './fixed.ts';
import { ViewTypeStore } from './view-type-store.ts';
import { TYPE_SUFFIXES, USED_BY_VIEWS, type ViewTypes } from './view-types.ts';

/** The schema of a caller who sees these views. */
export function buildSchema(
  views: ReadonlyMap<string, View>,
  isAdmin: boolean,
  store = new ViewTypeStore(),
  ownGrains: readonly string[] = [],
): GraphQLSchema {
  const fixed = fixedSchema(isAdmin, ownGrains);
  const shown = [...views.values()].filter((view) => view.fields.size > 0);
  // The constructor visits every field, so it is given placeholders that keep the views' places.
  const placeholders = Object.fromEntries(shown.map(({ name }) => [name, { type: GraphQLString }]));
  const root = (name: string): GraphQLObjectType => {
    const { fields } = assertObjectType(fixed.getType(name)).toConfig();
    return new GraphQLObjectType({ name, fields: { ...placeholders, ...fields } });
  };
  const [query, subscription] = [root('Query'), root('Subscription')];
  const schema = new GraphQLSchema({
    query,
    subscription,
    mutation: isAdmin ? fixed.getMutationType() : undefined,
    types: Object.values(fixed.getTypeMap()).filter(({ name }) => USED_BY_VIEWS.test(name)),
    directives: fixed.getDirectives().filter(({ name }) => name !== 'admin'),
    // The model's own checks have settled the names, and checking again would make every type.
    assumeValid: true,
  });
  for (const view of shown) {
    let made: ViewTypes | undefined;
    const types = (): ViewTypes => {
      made ??= store.typesOf(view, fixed);
      return made;
    };
    const prefix = typePrefix(view.name);
    for (const each of [query, subscription]) defineGetter(each.getFields(), view.name, () => types().rootField);
    for (const suffix of TYPE_SUFFIXES) defineGetter(schema.getTypeMap(), prefix + suffix, () => types().named[suffix]);
    if (parametersOf(view).length > 0)
      defineGetter(schema.getTypeMap(), `${prefix}With`, () => certain(types().parameters, 'the type of with'));
  }
  return schema;
}

function defineGetter<Value>(map: Readonly<Record<string, Value>>, key: string, get: () => NoInfer<Value>): void {
  Object.defineProperty(map, key, { get, enumerable: true });
}
