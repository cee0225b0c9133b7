import { readFileSync } from 'node:fs';
import { buildASTSchema, type EnumValueDefinitionNode, type GraphQLSchema, Kind, parse, visit } from 'graphql';
import { LRUCache } from 'lru-cache';
import { remember } from '../../../query/collections.ts';
import { SCALARS } from './scalars.ts';

const SOURCE = new URL('../../../../schema.graphql', import.meta.url);
const ENUMS_OF_GRAINS = ['Grain', 'TimeUnit', 'ToDate'];
const built = new LRUCache<string, GraphQLSchema>({ max: 20 });

/** schema.graphql, with or without the fields for admins, and with a model's own grains. Callers' schemas share its types. */
export function fixedSchema(isAdmin: boolean, ownGrains: readonly string[] = []): GraphQLSchema {
  return remember(built, `${isAdmin} ${ownGrains}`, () => build(isAdmin, ownGrains));
}

function build(isAdmin: boolean, ownGrains: readonly string[]): GraphQLSchema {
  const added = ownGrains.map(
    (value): EnumValueDefinitionNode => ({ kind: Kind.ENUM_VALUE_DEFINITION, name: { kind: Kind.NAME, value } }),
  );
  const document = visit(parse(readFileSync(SOURCE, 'utf8'), { noLocation: true }), {
    FieldDefinition: ({ directives = [] }) =>
      !isAdmin && directives.some(({ name }) => name.value === 'admin') ? null : undefined,
    EnumTypeDefinition: (node) =>
      ENUMS_OF_GRAINS.includes(node.name.value) ? { ...node, values: [...(node.values ?? []), ...added] } : undefined,
  });
  const schema = buildASTSchema(document, { assumeValid: true });
  for (const [name, behaviour] of Object.entries(SCALARS)) Object.assign(schema.getType(name) ?? {}, behaviour);
  return schema;
}
