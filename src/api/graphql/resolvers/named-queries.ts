import {
  assertObjectType,
  type GraphQLArgument,
  type GraphQLInputField,
  type GraphQLInputType,
  getNullableType,
  isEnumType,
  isInputObjectType,
  isListType,
} from 'graphql';
import type { Access } from '../../../access/access.ts';
import { isMapping } from '../../../model/merge.ts';
import { queriesFor } from '../../named-queries.ts';
import { fixedSchema } from '../schema/fixed.ts';

export function describeQueries(access: Access, view?: string): object[] {
  const inputs = assertObjectType(fixedSchema(false).getType('Query')).getFields().query?.args ?? [];
  return queriesFor(access, view).map(([name, { label, description, input }]) => ({
    name,
    label: label ?? name.replaceAll('_', ' '),
    description,
    view: input.view,
    query: asVariables(input, inputs),
  }));
}

/** A model may write `month` for `MONTH` and one value for a list. GraphQL's variables are stricter. */
function asVariables(written: object, inputs: readonly (GraphQLArgument | GraphQLInputField)[]): object {
  const entries = Object.entries(written).map(([key, value]) => {
    const type = inputs.find(({ name }) => name === key)?.type;
    return [key, type && value !== null ? asVariable(value, type) : value];
  });
  return Object.fromEntries(entries);
}

function asVariable(value: unknown, wanted: GraphQLInputType): unknown {
  const type = getNullableType(wanted);
  if (isListType(type)) return [value].flat().map((item) => asVariable(item, type.ofType));
  if (isEnumType(type)) return String(value).toUpperCase();
  return isInputObjectType(type) && isMapping(value) ? asVariables(value, Object.values(type.getFields())) : value;
}
