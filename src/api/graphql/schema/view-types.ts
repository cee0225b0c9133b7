import {
  assertInputObjectType,
  assertInputType,
  assertOutputType,
  GraphQLBoolean,
  GraphQLEnumType,
  type GraphQLField,
  type GraphQLFieldConfig,
  type GraphQLFieldConfigArgumentMap,
  type GraphQLInputFieldConfigMap,
  GraphQLInputObjectType,
  type GraphQLInputType,
  GraphQLInt,
  GraphQLList,
  type GraphQLNamedType,
  GraphQLNonNull,
  type GraphQLNullableType,
  GraphQLObjectType,
  type GraphQLSchema,
  GraphQLString,
} from 'graphql';
import type { View, ViewField } from '../../../bind/generation.ts';
import { typePrefix } from '../../../bind/views/api-names.ts';
import { servedTypeOf } from '../../../bind/views/served-type.ts';
import { certain } from '../../../query/collections.ts';
import { isTimeKind } from '../../../query/data-type.ts';
import { PART_SUFFIX } from '../../../query/input/filters.ts';
import { type ParameterShape, parameterShapes, withType } from './parameter-types.ts';
import { measureFieldType, typeNames } from './value-types.ts';

type Field = GraphQLFieldConfig<unknown, unknown>;

/** A view's types are named by its prefix and one of these. */
export const TYPE_SUFFIXES = [
  'Result',
  'Row',
  'Where',
  'Field',
  'Having',
  'Order',
  'LimitPer',
  'Over',
  'Keep',
  'Top',
] as const;
/** The names of the types in schema.graphql that a view's types can lead to. */
export const USED_BY_VIEWS =
  /Filter$|^(BigInt|Decimal|Time|JSON|Meta|Grain|Part|Span|ToDate|Comparison|Take|Direction|CellValue)$/;
/** The field of every row that computes a caller's formula, unless the view has one of this name. */
export const FORMULA_FIELD = '_formula';

export interface ViewTypes {
  /** The view's field in Query and Subscription. */
  readonly rootField: GraphQLField<unknown, unknown>;
  /** The type of `with`, if the view has parameters. */
  readonly parameters: GraphQLNamedType | undefined;
  readonly named: Readonly<Record<(typeof TYPE_SUFFIXES)[number], GraphQLNamedType>>;
}

/** All that a view's types depend on. */
interface ViewShape {
  readonly name: string;
  readonly description: string;
  readonly fields: readonly FieldShape[];
  readonly parameters: readonly ParameterShape[];
}

interface FieldShape extends Pick<ViewField, 'name' | 'kind' | 'description' | 'deprecated'> {
  /** The scalar that it is served as, and the one that its filter compares. */
  readonly scalar: string;
  readonly filterScalar: string;
  readonly hasParts: boolean;
}

/** What the types of one view are made from. */
interface ViewTypeInputs {
  readonly prefix: string;
  readonly fields: readonly FieldShape[];
  readonly fixed: GraphQLSchema;
  /** The enum of the view's fields. */
  readonly names: GraphQLEnumType;
}

const listOf = <Type extends GraphQLNullableType>(type: Type) => new GraphQLList(new GraphQLNonNull(type));
const fixedInput = (fixed: GraphQLSchema, name: string): GraphQLInputType => assertInputType(fixed.getType(name));

export function shapeOf(view: View): ViewShape {
  const fields = [...view.fields.values()].map((field) => ({
    name: field.name,
    kind: field.kind,
    description: field.description,
    deprecated: field.deprecated,
    scalar: typeNames(field.kind === 'measure' ? measureFieldType(servedTypeOf(field)) : field.type).scalar,
    filterScalar: typeNames(servedTypeOf(field)).scalar,
    hasParts: field.kind === 'dimension' && isTimeKind(field.type.kind),
  }));
  return { name: view.name, description: view.description ?? view.label, fields, parameters: parameterShapes(view) };
}

export function viewTypes({ name, description, fields, ...shape }: ViewShape, fixed: GraphQLSchema): ViewTypes {
  const prefix = typePrefix(name);
  const parameters = withType(prefix, shape.parameters, fixed);
  const all = fields.flatMap((field) => (field.hasParts ? [field.name, field.name + PART_SUFFIX] : [field.name]));
  const names = new GraphQLEnumType({
    name: `${prefix}Field`,
    values: Object.fromEntries(all.map((name) => [name, {}])),
  });
  const inputs: ViewTypeInputs = { prefix, fields, fixed, names };
  const oneName = new GraphQLNonNull(names);
  const where = whereType(inputs);
  const having = havingType(inputs);
  const over = typedFor(inputs, 'Level', 'Over', { fields: listOf(names) });
  const top = typedFor(inputs, 'Best', 'Top', { by: oneName });
  const row = rowType(inputs, measureArguments(inputs, where, over));
  const named = {
    Result: resultType(inputs, row),
    Row: row,
    Where: where,
    Field: names,
    Having: having,
    Order: orderType(inputs),
    LimitPer: limitPerType(inputs),
    Over: over,
    Keep: typedFor(inputs, 'Segment', 'Keep', { field: oneName, having, top }),
    Top: top,
  };
  const config: Field = {
    description,
    type: named.Result,
    args: {
      where: { type: where },
      keep: { type: listOf(named.Keep), description: 'Keep only the rows of some values of a dimension.' },
      having: { type: having },
      ...cacheKeyArguments(inputs),
      orderBy: { type: listOf(named.Order) },
      limitPer: { type: named.LimitPer },
      fill: { type: GraphQLBoolean, description: 'Add the periods that have no rows.' },
      recordsOf: { type: names, description: 'Make `records` the rows that this measure counts.' },
      cell: {
        type: listOf(fixedInput(fixed, 'CellValue')),
        description: 'With `recordsOf`: the rows behind one cell.',
      },
      limit: { type: GraphQLInt },
      offset: { type: GraphQLInt },
      timeZone: { type: GraphQLString },
      ...(parameters && { with: { type: parameters, description: "Values for the view's parameters." } }),
    },
  };
  // Only an object type can turn a field's configuration into a field.
  const [rootField] = Object.values(new GraphQLObjectType({ name: 'Root', fields: { [name]: config } }).getFields());
  return { rootField: certain(rootField, name), parameters, named };
}

function cacheKeyArguments({ names, fixed }: ViewTypeInputs): GraphQLFieldConfigArgumentMap {
  return {
    by: { type: listOf(names), description: "The selected dimensions, to keep a client's cache entries apart." },
    aliases: {
      type: fixedInput(fixed, 'JSON'),
      description: "What each alias that the arguments name stands for, to keep a client's cache entries apart.",
    },
  };
}

function resultType(inputs: ViewTypeInputs, row: GraphQLObjectType): GraphQLObjectType {
  const rows = new GraphQLNonNull(listOf(row));
  return new GraphQLObjectType({
    name: `${inputs.prefix}Result`,
    fields: {
      rows: { type: rows, description: 'One row for each group of the selected dimensions.' },
      rowCount: { type: new GraphQLNonNull(GraphQLInt), description: 'How many rows there are before paging.' },
      hasMore: { type: new GraphQLNonNull(GraphQLBoolean), description: 'Whether rows follow this page.' },
      total: { type: new GraphQLNonNull(row), description: 'Measures over everything that passes `where`.' },
      subtotals: {
        type: rows,
        args: cacheKeyArguments(inputs),
        description: 'Like `total`, grouped by the dimensions selected inside it.',
      },
      records: { type: rows, description: 'One row for each base row, or each row that `recordsOf` counts.' },
      meta: { type: new GraphQLNonNull(assertOutputType(inputs.fixed.getType('Meta')) as GraphQLObjectType) },
    },
  });
}

function rowType(inputs: ViewTypeInputs, forMeasures: GraphQLFieldConfigArgumentMap): GraphQLObjectType {
  const { fixed } = inputs;
  const forTimes = { grain: { type: fixedInput(fixed, 'Grain') } };
  const twin: Field = { type: GraphQLInt, args: { part: { type: new GraphQLNonNull(fixedInput(fixed, 'Part')) } } };
  const entries = inputs.fields.flatMap((field): [string, Field][] => {
    const type = assertOutputType(fixed.getType(field.scalar));
    const plain = { type, description: field.description, deprecationReason: field.deprecated };
    if (field.kind === 'measure') return [[field.name, { ...plain, args: forMeasures }]];
    if (!field.hasParts) return [[field.name, plain]];
    return [
      [field.name, { ...plain, args: forTimes }],
      [field.name + PART_SUFFIX, { ...twin, deprecationReason: field.deprecated }],
    ];
  });
  const formula: Field = {
    type: assertOutputType(fixed.getType('JSON')),
    args: { of: { type: new GraphQLNonNull(GraphQLString) }, ...forMeasures },
    description: "SQL over the view's measures, such as `revenue / buyers`.",
  };
  if (!entries.some(([name]) => name === FORMULA_FIELD)) entries.push([FORMULA_FIELD, formula]);
  return new GraphQLObjectType({ name: `${inputs.prefix}Row`, fields: Object.fromEntries(entries) });
}

function measureArguments(
  { fixed, names }: ViewTypeInputs,
  where: GraphQLInputObjectType,
  over: GraphQLInputObjectType,
): GraphQLFieldConfigArgumentMap {
  return {
    where: { type: where },
    ago: { type: fixedInput(fixed, 'Span') },
    rolling: { type: fixedInput(fixed, 'Span') },
    toDate: { type: fixedInput(fixed, 'ToDate') },
    atStartOf: { type: fixedInput(fixed, 'Grain') },
    over: { type: over },
    ignoring: { type: listOf(names) },
    ignoringAliases: { type: listOf(GraphQLString) },
    ignoringFilters: { type: listOf(names) },
    as: { type: fixedInput(fixed, 'Comparison') },
  };
}

function conditions({ fields, fixed }: ViewTypeInputs, kind: ViewField['kind']): GraphQLInputFieldConfigMap {
  const entries = fields
    .filter((field) => field.kind === kind)
    .flatMap((field) => {
      const own = [field.name, { type: fixedInput(fixed, `${field.filterScalar}Filter`) }] as const;
      return field.hasParts
        ? [own, [field.name + PART_SUFFIX, { type: fixedInput(fixed, 'PartFilter') }] as const]
        : [own];
    });
  return Object.fromEntries(entries);
}

function logic(type: GraphQLInputObjectType): GraphQLInputFieldConfigMap {
  return { and: { type: listOf(type) }, or: { type: listOf(type) }, not: { type } };
}

function whereType(inputs: ViewTypeInputs): GraphQLInputObjectType {
  const type: GraphQLInputObjectType = new GraphQLInputObjectType({
    name: `${inputs.prefix}Where`,
    fields: () => ({
      ...conditions(inputs, 'dimension'),
      ...logic(type),
      none: { type, description: 'Keeps the rows that have no child that passes this filter.' },
    }),
  });
  return type;
}

function havingType(inputs: ViewTypeInputs): GraphQLInputObjectType {
  const type: GraphQLInputObjectType = new GraphQLInputObjectType({
    name: `${inputs.prefix}Having`,
    fields: () => ({
      ...conditions(inputs, 'measure'),
      ...logic(type),
      alias: { type: fixedInput(inputs.fixed, 'AliasFilter') },
    }),
  });
  return type;
}

function orderType({ prefix, names, fixed }: ViewTypeInputs): GraphQLInputObjectType {
  return new GraphQLInputObjectType({
    name: `${prefix}Order`,
    description: 'Give `field` (a selected dimension, or any measure) or `alias`.',
    fields: {
      field: { type: names },
      alias: { type: GraphQLString },
      direction: { type: fixedInput(fixed, 'Direction'), defaultValue: 'ASC' },
    },
  });
}

/** A type of `query`'s, for one view: some of its members take the view's own types in place of strings and JSON. */
function typedFor(
  { prefix, fixed }: ViewTypeInputs,
  general: string,
  suffix: string,
  own: Readonly<Record<string, GraphQLInputType>>,
): GraphQLInputObjectType {
  const { description, fields } = assertInputObjectType(fixed.getType(general)).toConfig();
  const members = Object.entries(fields).map(([name, field]) => [name, { ...field, type: own[name] ?? field.type }]);
  return new GraphQLInputObjectType({ name: prefix + suffix, description, fields: Object.fromEntries(members) });
}

function limitPerType({ prefix, names }: ViewTypeInputs): GraphQLInputObjectType {
  return new GraphQLInputObjectType({
    name: `${prefix}LimitPer`,
    description: 'Keeps the first `count` rows for each combination of some selected dimensions.',
    fields: {
      fields: { type: listOf(names) },
      aliases: { type: listOf(GraphQLString) },
      count: { type: new GraphQLNonNull(GraphQLInt) },
    },
  });
}
