// Each tool is one fixed GraphQL document, so an agent gets exactly what its caller would get from the API.
import { assertObjectType, type GraphQLSchema, GraphQLString } from 'graphql';
import { suggest } from '../../model/suggest.ts';
import { badQuery } from '../../query/errors.ts';
import type { InputObject } from '../../query/input/readers.ts';
import { fixedSchema } from '../graphql/schema/fixed.ts';
import type { Input } from './input-schemas.ts';

/** Runs a document for the caller, and gives its data. It throws if there is any error. */
export type AskApi = <Data>(document: string, variables?: InputObject) => Promise<Data>;

export interface Tool {
  readonly name: string;
  readonly title: string;
  readonly description: string;
  /** The schema has the caller's own grains. */
  inputs(schema: GraphQLSchema): readonly Input[];
  call(input: InputObject, ask: AskApi): Promise<object>;
}

/** What a tool gives unless it is asked for more, and the most that it gives. A model's context is small. */
const ROWS = { usual: 200, most: 5_000 };
const USUAL_VALUES = 50;
const RESULT_CHARACTERS = 100_000;

interface Answer {
  readonly columns: readonly object[];
  readonly rows: readonly unknown[];
  readonly hasMore: boolean;
  readonly meta: object;
}

interface Entry {
  readonly name: string;
  readonly label: string;
  readonly description: string | null;
}

interface DescribedView extends Entry {
  readonly dimensions: readonly Entry[];
  readonly measures: readonly Entry[];
  readonly parameters: readonly Entry[];
  readonly queries: readonly Entry[];
}

function argumentsOf(field: string, schema = fixedSchema(false)): readonly Input[] {
  return assertObjectType(schema.getType('Query')).getFields()[field]?.args ?? [];
}

/** A document that passes each of a root field's arguments as a variable of the same name. */
function documentFor(field: string, selection = ''): string {
  const inputs = argumentsOf(field);
  const declared = inputs.map(({ name, type }) => `$${name}: ${type}`).join(', ');
  return `query (${declared}) { result: ${field}(${inputs.map(({ name }) => `${name}: $${name}`).join(', ')}) ${selection} }`;
}

function limitOf({ limit }: InputObject, usual: number): unknown {
  if (limit === 0) throw badQuery('limit must be at least 1.');
  if (typeof limit !== 'number' || limit <= ROWS.most) return limit ?? usual;
  throw badQuery(`limit can be at most ${ROWS.most}. Group more coarsely, filter, or page with offset.`);
}

/** The leading items that fit in a result. */
function fitting<Item>(items: readonly Item[], room = RESULT_CHARACTERS): Item[] {
  let characters = 0;
  return items.filter((item) => {
    characters += JSON.stringify(item).length;
    return characters <= room;
  });
}

/** Leaves out the keys that say nothing: a label that only repeats the name, an empty list, or a flag that is off. */
function brief({ label, ...entry }: Entry): object {
  const letters = (text: string): string => text.replace(/[_ ]/g, '').toLowerCase();
  const pairs = Object.entries({ ...entry, label: letters(label) === letters(entry.name) ? null : label });
  const says = (key: string, value: unknown): boolean =>
    value !== null && !(key === 'isArray' && !value) && !(Array.isArray(value) && value.length === 0);
  return Object.fromEntries(pairs.filter(([key, value]) => says(key, value)));
}

const listViews: Tool = {
  name: 'list_views',
  title: 'List views',
  description: 'Lists the business views that you may query. Start here, then call describe_view.',
  inputs: () => [],
  async call(_, ask) {
    const { catalog } = await ask<{ catalog: { views: Entry[]; settings: object } }>(
      '{ catalog { views { name label description unavailable } settings { timeZone weekStart fiscalYearStart } } }',
    );
    const views = fitting(catalog.views.map(brief));
    const cut = views.length < catalog.views.length ? 'There are more views than fit. Ask the user for a name.' : null;
    return { views, settings: catalog.settings, cut };
  },
};

const describeView: Tool = {
  name: 'describe_view',
  title: 'Describe a view',
  description:
    "Gives a view's dimensions, which group and filter, and its measures, which are computed for each group. A query " +
    'must group by, or filter to one value, each dimension that a measure "requires". It sets "parameters" in its ' +
    '"with". Each of the saved "queries" holds arguments that the query tool takes as they are: prefer them to your own.',
  inputs: (schema) => [
    ...argumentsOf('values', schema).filter(({ name }) => name === 'view'),
    { name: 'search', type: GraphQLString, description: 'Only the fields whose name, label or description has this.' },
  ],
  async call({ view: name, search }, ask) {
    const entry = '{ name label description type format isArray requires deprecated }';
    const { catalog } = await ask<{ catalog: { view: DescribedView | null; views: { name: string }[] } }>(
      `query ($view: String!) { catalog { views { name } view(name: $view) {
        name label description time unavailable dimensions ${entry} measures ${entry} hierarchies { levels }
        parameters { name label description type default values } queries { name label description query } } } }`,
      { view: name },
    );
    const { view, views } = catalog;
    if (!view) {
      const names = views.map((each) => each.name);
      throw badQuery(`There is no view "${name}". ${suggest(String(name), names) ?? 'Call list_views.'}`);
    }
    const wanted = String(search ?? '').toLowerCase();
    const lists = (['dimensions', 'measures', 'queries'] as const).map((key) => {
      const found = view[key].filter((each) =>
        [each.name, each.label, each.description].some((text) => text?.toLowerCase().includes(wanted)),
      );
      const shown = fitting(found.map(brief), RESULT_CHARACTERS / 3);
      return { key, shown, isCut: shown.length < found.length };
    });
    const cut = lists.flatMap(({ key, isCut }) => (isCut ? key : [])).join(' and ');
    const parts = Object.fromEntries(lists.map(({ key, shown }) => [key, shown]));
    const described = { ...view, ...parts, parameters: view.parameters.map(brief) };
    return { ...brief(described), cut: cut ? `There are more ${cut}. Narrow them with search.` : null };
  },
};

const searchValues: Tool = {
  name: 'search_values',
  title: 'Search the values of a dimension',
  description: `Lists a dimension's distinct values, ${USUAL_VALUES} unless limit is given. Use it to learn how a value is spelt before you filter on it.`,
  inputs: (schema) => argumentsOf('values', schema),
  async call(input, ask) {
    const limit = limitOf(input, USUAL_VALUES);
    // One more value than is wanted shows whether the list is cut.
    const variables = { ...input, limit: typeof limit === 'number' && limit >= 0 ? limit + 1 : limit };
    const { result } = await ask<{ result: unknown[] }>(documentFor('values'), variables);
    const values = fitting(result.slice(0, Number(limit)));
    return { values, cut: values.length < result.length ? 'There are more values. Narrow them with search.' : null };
  },
};

const query: Tool = {
  name: 'query',
  title: 'Query a view',
  description:
    'Computes the measures in fields for each combination of the dimensions in fields. Joins and double counting are ' +
    'taken care of. Never add up or average rows yourself: for a total, ask again without the dimension. ' +
    `It gives ${ROWS.usual} rows unless limit is given, and "cut" says when there are more. ` +
    '"asOf" says how current the data is; tell the user of any "warnings". Example: {"view": "sales", "fields": ' +
    '[{"name": "date", "grain": "MONTH"}, {"name": "revenue"}], "where": {"date": {"during": "2024"}}}',
  inputs: (schema) => argumentsOf('query', schema),
  async call(input, ask) {
    const selection = '{ columns { name type format } rows hasMore meta { timeZone asOf warnings { code message } } }';
    const fields = Array.isArray(input.fields)
      ? input.fields.map((field) => (typeof field === 'string' ? { name: field } : field))
      : input.fields;
    const variables = { ...input, fields, limit: limitOf(input, ROWS.usual) };
    const { result } = await ask<{ result: Answer }>(documentFor('query', selection), variables);
    const rows = fitting(result.rows);
    if (result.rows.length && !rows.length) throw badQuery('One row is too large for a result. Select fewer fields.');
    const next = Number(input.offset ?? 0) + rows.length;
    const isCut = result.hasMore || rows.length < result.rows.length;
    const cut = isCut ? `There are more rows. Filter or group more coarsely, or go on with offset ${next}.` : null;
    return { columns: result.columns, rows, cut, ...result.meta };
  },
};

export const TOOLS: readonly Tool[] = [listViews, describeView, searchValues, query];
