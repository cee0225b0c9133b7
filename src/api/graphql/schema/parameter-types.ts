// The input type of a view's `with` argument.
import { assertInputType, GraphQLInputObjectType, type GraphQLSchema } from 'graphql';
import type { View } from '../../../bind/generation.ts';
import { parametersOf } from '../../../plan/parameters.ts';
import { PARAMETER_TYPES } from '../../../query/parameters.ts';
import { typeNames } from './value-types.ts';

export interface ParameterShape {
  readonly name: string;
  readonly scalar: string;
  readonly description: string;
}

export function parameterShapes(view: View): ParameterShape[] {
  return parametersOf(view).map(({ name, type, description, default: usual, values }) => {
    const notes = [
      description,
      values && `One of: ${values.join(', ')}.`,
      usual === undefined ? 'No default.' : `The default is ${usual}.`,
    ];
    return {
      name,
      scalar: type === 'interval' ? 'String' : typeNames(PARAMETER_TYPES[type].type).scalar,
      description: notes.filter(Boolean).join(' '),
    };
  });
}

/** Nothing for a view with no parameters, as GraphQL has no empty types. */
export function withType(
  prefix: string,
  parameters: readonly ParameterShape[],
  fixed: GraphQLSchema,
): GraphQLInputObjectType | undefined {
  const fields = parameters.map(({ name, scalar, description }) => [
    name,
    { type: assertInputType(fixed.getType(scalar)), description },
  ]);
  if (fields.length === 0) return undefined;
  return new GraphQLInputObjectType({ name: `${prefix}With`, fields: Object.fromEntries(fields) });
}
