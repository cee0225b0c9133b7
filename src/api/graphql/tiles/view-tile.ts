import type { ViewField } from '../../../bind/generation.ts';
import { servedTypeOf } from '../../../bind/views/served-type.ts';
import { objectTemplate } from '../../../formats/json-rows.ts';
import { isNumberKind } from '../../../query/data-type.ts';
import { badQuery } from '../../../query/errors.ts';
import type { InputObject } from '../../../query/input/readers.ts';
import { argumentsGiven, type Expression, isMeasure, type Query } from '../../../query/query.ts';
import { readQuery } from '../../read-query.ts';
import { measureFieldType, typeNames } from '../schema/value-types.ts';
import { FORMULA_FIELD } from '../schema/view-types.ts';
import { argumentsOf, type Selected, subselection, TYPENAME } from '../selection.ts';
import { type CacheKey, checkCacheKey } from './client-caches.ts';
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

/** A view's root field, as it was selected. */
interface ViewRequest {
  readonly view: string;
  readonly model: VisibleModel;
  readonly members: readonly Selected[];
  /** Its arguments, but for the cache key and those that only `records` takes. */
  readonly input: InputObject;
  readonly cacheKey: CacheKey;
  readonly forRecords: InputObject;
}

interface Sorting {
  readonly field?: string;
  readonly alias?: string;
}

/** Reads a view's typed root field: each of its parts that has rows becomes one query. */
export function viewTile(field: Selected, model: VisibleModel): Tile {
  const { by, aliases, recordsOf, cell, ...input } = argumentsOf(field);
  const members = subselection(field);
  const request: ViewRequest = {
    view: field.name,
    model,
    members,
    input,
    forRecords: { records: true, recordsOf, cell },
    cacheKey: { field: field.name, by, aliases },
  };
  const { settings } = model;
  const queries: Query[] = [];
  const paged = pagedMember(members);
  const isCounted = members.some(({ name }) => name === 'rowCount' || name === 'hasMore');
  // The paged query comes first, since `meta` speaks of the first.
  const page = paged || isCounted ? addQuery(queries, pagedQuery(mainQuery(paged, request), members)) : undefined;

  const render = renderObject(members, (member): Render => {
    if (member.name === 'meta') return renderMeta(member, String(input.timeZone ?? settings.time_zone));
    if (member.name === 'rowCount' || member.name === 'hasMore') return renderPaging(page as AnswerOf, member.name);
    const answerOf = page && member === paged ? page : addQuery(queries, partQuery(member, request));
    return (member.name === 'total' ? renderRows : renderList)(
      inFieldTypes(answerOf, member, request),
      rowLayout(member),
      settings,
    );
  });
  return { queries: asOneAnswer(queries, model.views.get(field.name)), render };
}

/** The part that `rowCount` and `hasMore` describe. */
function pagedMember(members: readonly Selected[]): Selected | undefined {
  const rows = members.filter(({ name }) => name === 'rows');
  const lists = rows.length ? rows : members.filter(({ name }) => name === 'records');
  if (lists.length > 1 && members.some(({ name }) => name === 'rowCount' || name === 'hasMore')) {
    throw badQuery(
      'rowCount and hasMore describe one list of rows, and several are selected. Give each its own root field.',
    );
  }
  return lists[0];
}

function mainQuery(paged: Selected | undefined, request: ViewRequest): Query {
  if (paged) return partQuery(paged, request);
  const query = parse({ ...request.input, fields: request.cacheKey.by ?? [] }, request);
  if (query.columns.some(({ expression }) => isMeasure(expression))) throw badQuery('"by" takes only dimensions.');
  return query;
}

function partQuery(part: Selected, request: ViewRequest): Query {
  const { input, members } = request;
  const fields = columnsOf(part).map((column) => selectionOf(column, request));
  const filtered = { fields, where: input.where, keep: input.keep, timeZone: input.timeZone, with: input.with };
  const besideRows = part.name === 'records' && members.some(({ name }) => name === 'rows');
  if (part.name === 'rows' || part.name === 'records') {
    const shaping = besideRows ? { ...filtered, limit: input.limit, offset: input.offset } : { ...input, fields };
    const drilling = part.name === 'records' && request.forRecords;
    const query = parse({ ...shaping, ...drilling, orderBy: orderOf(part, request) }, request);
    checkCacheKey(part, query, besideRows ? { ...request.cacheKey, by: undefined } : request.cacheKey);
    return query;
  }
  const query = parse(filtered, request);
  const dimension = query.columns.find(({ expression }) => !isMeasure(expression));
  if (part.name === 'total' && dimension) {
    throw badQuery(`total takes only measures, and ${dimension.alias} is a dimension. Use subtotals to group by it.`);
  }
  checkCacheKey(part, query, { ...argumentsOf(part), field: part.name });
  return query;
}

/** A field of a row, as `query` would select it. */
function selectionOf(column: Selected, { model, view }: ViewRequest): InputObject {
  const { of: formula, ...given } = argumentsOf(column);
  const isFormula = column.name === FORMULA_FIELD && !model.views.get(view)?.fields.has(FORMULA_FIELD);
  return { ...given, ...(isFormula ? { formula } : { name: column.name }), alias: column.key };
}

/** Lists share one `orderBy`. An entry that names a column of another list, and cannot sort this one, is left to it. */
function orderOf(part: Selected, { input, members, model, view }: ViewRequest): readonly Sorting[] | undefined {
  const orderBy = input.orderBy as readonly Sorting[] | null | undefined;
  const lists = members.filter(({ name }) => name === 'rows' || name === 'records');
  if (!orderBy || lists.length === 1) return orderBy ?? undefined;
  const sorts = (list: Selected, { field, alias }: Sorting): boolean =>
    columnsOf(list).some(({ key, name }) => key === alias || name === field) ||
    (list.name === 'rows' && model.views.get(view)?.fields.get(field ?? '')?.kind === 'measure');
  return orderBy.filter((entry) => sorts(part, entry) || !lists.some((list) => sorts(list, entry)));
}

function parse(input: InputObject, { view, model }: ViewRequest): Query {
  const query = readQuery({ ...input, view }, model.views);
  for (const { expression } of query.columns) {
    const field = 'name' in expression ? model.views.get(view)?.fields.get(expression.name) : undefined;
    if (field) checkFitsField(expression, field, query);
  }
  return query;
}

/** A typed field has one GraphQL type whatever its arguments, so it cannot hold a value of another kind. */
function checkFitsField(expression: Expression, field: ViewField, { keep = [], records }: Query): void {
  const { name } = field;
  const type = servedTypeOf(field);
  if (argumentsGiven(expression).as === 'RANK' && !isNumberKind(type.kind)) {
    throw badQuery(`${name} is not a number, so it cannot hold a rank. Write _formula(of: "${name}", as: RANK).`);
  }
  const hasRest = !records && keep.some((each) => each.field === name && each.other !== undefined);
  if (hasRest && expression.kind === 'field' && typeNames(type).scalar !== 'String') {
    throw badQuery(`${name} is not text, so it cannot hold the name that other gives the rest. Ask through query.`);
  }
}

function columnsOf(part: Selected): Selected[] {
  return subselection(part).filter(({ name }) => name !== TYPENAME);
}

/** Values are written as the schema types their fields. */
function inFieldTypes(answerOf: AnswerOf, part: Selected, { model, view }: ViewRequest): AnswerOf {
  const fields = model.views.get(view)?.fields;
  const measures = new Set(
    columnsOf(part).flatMap(({ key, name }) => (fields?.get(name)?.kind === 'measure' ? key : [])),
  );
  return (answers) => {
    const answer = answerOf(answers);
    const columns = answer.columns.map((column) =>
      measures.has(column.alias) ? { ...column, type: measureFieldType(column.type) } : column,
    );
    return { ...answer, columns };
  };
}

function rowLayout(part: Selected): Layout {
  const members = subselection(part).map(({ key, name, parent }) => ({
    key,
    fixed: name === TYPENAME ? `"${parent.name}"` : undefined,
  }));
  return (placeOf) => objectTemplate(members.map(({ key, fixed }) => [key, fixed ?? placeOf(key)]));
}
