import { assertObjectType, GraphQLObjectType, GraphQLSchema } from 'graphql';
import type { View } from '../../bind/generation.ts';
import { fixedSchema } from './fixed.ts';
import { viewField } from './view-types.ts';

/** The schema of a caller who sees these views. It holds only the types that its root fields lead to. */
export function buildSchema(views: ReadonlyMap<string, View>, isAdmin: boolean): GraphQLSchema {
  const fixed = fixedSchema(isAdmin);
  const prefixes = new Set<string>();
  const viewFields = [...views.values()]
    .filter((view) => view.fields.size > 0)
    .map((view) => [view.name, viewField(view, freshPrefix(view.name, prefixes), fixed)] as const);
  const root = (name: string): GraphQLObjectType => {
    const { fields } = assertObjectType(fixed.getType(name)).toConfig();
    return new GraphQLObjectType({ name, fields: { ...Object.fromEntries(viewFields), ...fields } });
  };
  return new GraphQLSchema({
    query: root('Query'),
    subscription: root('Subscription'),
    mutation: isAdmin ? fixed.getMutationType() : undefined,
    // The model's own checks have settled the names, and checking again would double the time.
    assumeValid: true,
  });
}

/** `order_items` gives `OrderItems`; a second view that gives the same has a number added. */
function freshPrefix(viewName: string, taken: Set<string>): string {
  const words = viewName.replace(/(?:^|_)+([^_]?)/g, (_, letter: string) => letter.toUpperCase());
  const plain = /^[A-Z]/.test(words) ? words : `View${words}`;
  let prefix = plain;
  for (let number = 2; taken.has(prefix); number++) prefix = `${plain}${number}`;
  taken.add(prefix);
  return prefix;
}
