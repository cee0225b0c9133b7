// The tools take the arguments of GraphQL's own fields, so their JSON Schemas are written from schema.graphql.
import {
  type GraphQLInputType,
  getNullableType,
  isEnumType,
  isInputObjectType,
  isListType,
  isNonNullType,
} from 'graphql';
import { certain } from '../../query/collections.ts';
import { VALUE_OPERATORS } from '../../query/query.ts';

export type JsonSchema = Readonly<Record<string, unknown>>;

/** An argument of a GraphQL field, or a field of an input type. */
export interface Input {
  readonly name: string;
  readonly type: GraphQLInputType;
  readonly description?: string | null;
}

const SCALAR_TYPES: Readonly<Record<string, string>> = { Int: 'integer', Boolean: 'boolean', String: 'string' };
const FILTERS = ['where', 'having'];
const FILTER_REFERENCE = { $ref: '#/$defs/filter' };
const OPERAND = { type: ['string', 'number', 'boolean'] };

/** GraphQL types these as JSON, since their keys are a view's field names. */
const FILTER: JsonSchema = {
  type: 'object',
  description:
    'Conditions by field name, which must all hold, as in {"region": {"in": ["EU"]}, "date": {"during": "last month"}}. ' +
    'Write a number of over 15 digits as a string.',
  properties: {
    and: { type: 'array', items: FILTER_REFERENCE },
    or: { type: 'array', items: FILTER_REFERENCE },
    not: FILTER_REFERENCE,
    none: { ...FILTER_REFERENCE, description: 'Keeps the rows that have no child row that passes this filter.' },
  },
  additionalProperties: {
    type: 'object',
    properties: {
      ...Object.fromEntries(VALUE_OPERATORS.map((operator) => [operator, OPERAND])),
      in: { type: 'array', items: OPERAND },
      notIn: { type: 'array', items: OPERAND },
      isNull: { type: 'boolean' },
      during: { type: 'string', description: 'Such as 2024, 2024-Q1, 2024-03, today, last month or last 7 days.' },
      part: { type: 'string', description: 'With a key such as date_part: MONTH, DAY_OF_WEEK and so on.' },
      name: { type: 'string', description: 'With the key alias, in having: the alias of a selected measure.' },
    },
    additionalProperties: false,
  },
};

/** What GraphQL types as JSON, by the name of the input. */
const JSON_INPUTS: Readonly<Record<string, JsonSchema>> = {
  ...Object.fromEntries(FILTERS.map((name) => [name, FILTER_REFERENCE])),
  with: { type: 'object', additionalProperties: OPERAND },
  value: { type: [...OPERAND.type, 'null'] },
};

export function inputSchemaOf(inputs: readonly Input[]): JsonSchema {
  const hasFilter = inputs.some(({ name }) => FILTERS.includes(name));
  return { ...objectOf(inputs), ...(hasFilter && { $defs: { filter: FILTER } }) };
}

function objectOf(inputs: readonly Input[]): JsonSchema {
  const propertyOf = ({ name, type, description }: Input): JsonSchema => ({
    ...(JSON_INPUTS[name] ?? schemaOf(type)),
    ...(description && { description }),
  });
  return {
    type: 'object',
    properties: Object.fromEntries(inputs.map((input) => [input.name, propertyOf(input)])),
    required: inputs.filter(({ type }) => isNonNullType(type)).map(({ name }) => name),
    additionalProperties: false,
  };
}

function schemaOf(wanted: GraphQLInputType): JsonSchema {
  const type = getNullableType(wanted);
  if (isListType(type)) return { type: 'array', items: schemaOf(type.ofType) };
  const description = type.description ?? undefined;
  if (isInputObjectType(type)) return { ...objectOf(Object.values(type.getFields())), description };
  if (isEnumType(type)) return { type: 'string', enum: type.getValues().map(({ name }) => name), description };
  return { type: certain(SCALAR_TYPES[type.name], type.name) };
}
