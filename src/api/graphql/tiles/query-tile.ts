import type { View } from '../../../bind/generation.ts';
import { formatAs } from '../../../bind/views/served-type.ts';
import type { Answer } from '../../../engine/api.ts';
import { listTemplate } from '../../../formats/json-rows.ts';
import { TYPES } from '../../../query/data-type.ts';
import { badQuery } from '../../../query/errors.ts';
import { defined } from '../../../query/input/readers.ts';
import { argumentsGiven, type Column, isMeasure, type Query } from '../../../query/query.ts';
import { readQuery } from '../../read-query.ts';
import { typeNames } from '../schema/value-types.ts';
import { argumentsOf, projection, type Selected, subselection } from '../selection.ts';
import { renderMeta } from './meta.ts';
import {
  type AnswerOf,
  addQuery,
  asOneAnswer,
  type Layout,
  pagedQuery,
  type Render,
  renderList,
  renderObject,
  renderPaging,
  renderRows,
  type Tile,
  type VisibleModel,
} from './tile.ts';

interface TotalArguments {
  readonly by?: readonly string[];
  readonly measures?: readonly string[] | null;
}

/** Reads the root field `query`, whose columns are chosen at run time. */
export function queryTile(field: Selected, { views, settings }: VisibleModel): Tile {
  const query = readQuery(argumentsOf(field), views);
  const members = subselection(field);
  const queries: Query[] = [];
  const onlyTotals = members.every(({ name }) => !['rows', 'columns', 'rowCount', 'hasMore'].includes(name));
  const page = (onlyTotals ? undefined : addQuery(queries, pagedQuery(query, members))) as AnswerOf;

  const render = renderObject(members, (member): Render => {
    switch (member.name) {
      case 'meta':
        return renderMeta(member, query.timeZone ?? settings.time_zone);
      case 'rows':
        return renderList(page, cellLayout(query, query), settings);
      case 'columns': {
        const project = projection(member);
        return (answers) => JSON.stringify(project(describeColumns(query, page(answers), views.get(query.view))));
      }
      case 'rowCount':
      case 'hasMore':
        return renderPaging(page, member.name);
      default: {
        const total = totalQuery(query, argumentsOf(member));
        const renderPart = member.name === 'total' ? renderRows : renderList;
        return renderPart(addQuery(queries, total), cellLayout(query, total), settings);
      }
    }
  });
  return { queries: asOneAnswer(queries, views.get(query.view)), render };
}

/** Reads the root field `values`. */
export function valuesTile(field: Selected, { views, settings }: VisibleModel): Tile {
  const { field: given, search, where, ...input } = argumentsOf(field);
  const name = String(given);
  const kind = views.get(String(input.view))?.fields.get(name)?.type.kind ?? 'text';
  if (search && kind !== 'text' && kind !== 'other')
    throw badQuery(`search looks in text, and ${name} is not text. Use where.`);
  const wanted = { [name]: { isNull: false, contains: search || undefined } };
  const query = readQuery({ ...input, fields: [name], where: { and: [wanted, where ?? {}] } }, views);
  if (query.columns.some(({ expression }) => isMeasure(expression))) {
    throw badQuery(`values lists a dimension's values, and ${name} is a measure.`);
  }
  const queries: Query[] = [];
  return {
    queries,
    render: renderList(addQuery(queries, { ...query, fromEveryBase: true }), (placeOf) => [placeOf(name)], settings),
  };
}

/** A row of `part` as a list with a cell for every column of `query`. */
function cellLayout(query: Query, part: Query): Layout {
  const kept = new Set(part.columns.map(({ alias }) => alias));
  return (placeOf) => listTemplate(query.columns.map(({ alias }) => (kept.has(alias) ? placeOf(alias) : 'null')));
}

export function totalQuery(query: Query, { by = [], measures }: TotalArguments): Query {
  const pick = (aliases: readonly string[], kind: 'measure' | 'dimension'): Column[] =>
    [...new Set(aliases)].map((alias) => {
      const column = query.columns.find((each) => each.alias === alias);
      if (column && isMeasure(column.expression) === (kind === 'measure')) return column;
      throw badQuery(`"${alias}" is not the name of a ${kind} among this query's columns.`);
    });
  const totalled = measures
    ? pick(measures, 'measure')
    : query.columns.filter(({ expression }) => isMeasure(expression));
  const columns = [...pick(by, 'dimension'), ...totalled.map((column) => ignoringOnly(by, column))];
  const { view, where, keep, timeZone } = query;
  return defined({ view, columns, where, keep, timeZone, with: query.with });
}

/** A total has fewer columns for a measure to ignore. */
function ignoringOnly(aliases: readonly string[], column: Column): Column {
  const { expression } = column;
  if (!('arguments' in expression) || !expression.arguments?.ignoringAliases) return column;
  const ignoringAliases = expression.arguments.ignoringAliases.filter((alias) => aliases.includes(alias));
  return { ...column, expression: { ...expression, arguments: { ...expression.arguments, ignoringAliases } } };
}

function describeColumns(query: Query, answer: Answer, view: View | undefined) {
  return query.columns.map(({ alias, expression }) => {
    const name = 'name' in expression ? expression.name : alias;
    const field = 'name' in expression ? view?.fields.get(name) : undefined;
    const ownFormat = expression.kind === 'part' ? undefined : field?.format;
    return {
      name: alias,
      field: name,
      label: field?.label ?? name,
      isMeasure: isMeasure(expression),
      type: typeNames(answer.columns.find((column) => column.alias === alias)?.type ?? TYPES.text).valueType,
      format: formatAs(argumentsGiven(expression).as, ownFormat),
      grain: expression.kind === 'grain' ? expression.grain : undefined,
      part: expression.kind === 'part' ? expression.part : undefined,
    };
  });
}
