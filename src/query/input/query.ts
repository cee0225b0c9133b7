import { badQuery } from '../errors.ts';
import type { Calculation, Column, Ordering, Query } from '../query.ts';
import { type FieldKinds, parseColumns, partAliases } from './columns.ts';
import { parseHaving, parseWhere } from './filters.ts';
import { readParameterValues } from './parameters.ts';
import {
  defined,
  INPUT_LIMITS,
  oneOf,
  optional,
  readBoolean,
  readCount,
  readList,
  readName,
  readNames,
  readObject,
} from './readers.ts';
import { readCell, readKeep } from './segments.ts';

const QUERY_KEYS = [
  'view',
  'fields',
  'where',
  'keep',
  'having',
  'orderBy',
  'limitPer',
  'fill',
  'records',
  'recordsOf',
  'cell',
  'limit',
  'offset',
  'timeZone',
  'with',
];

/** The views by name, which say what is a measure. `access.views` and `generation.views` both serve. */
export interface ViewKinds {
  get(name: string): { readonly fields: FieldKinds } | undefined;
}

function refuseFormula(_text: string, at: string): never {
  throw badQuery(`${at} cannot be used here. Define it as a field of the view, and name that field.`);
}

/** Reads a query written as JSON. It checks only the shape: unknown views and fields are the planner's to refuse. */
export function parseQueryInput(
  json: unknown,
  views: ViewKinds,
  readFormula: (text: string, at: string, view: string, timeZone?: string) => Calculation = refuseFormula,
): Query {
  const input = readObject(json, 'The query', QUERY_KEYS);
  const view = readName(input.view, 'view');
  if (input.fields === undefined) throw badQuery('The query needs "fields": a list such as [{ name: "revenue" }].');
  const kinds = views.get(view)?.fields ?? new Map();
  const timeZone = optional(input.timeZone, 'timeZone', readName);
  const columns = parseColumns(input.fields, kinds, (text, at) => readFormula(text, at, view, timeZone));
  const recordsOf = optional(input.recordsOf, 'recordsOf', readName);
  return defined({
    view,
    columns,
    records: optional(input.records, 'records', readBoolean) || recordsOf !== undefined || undefined,
    recordsOf,
    cell: optional(input.cell, 'cell', (value) => readCell(value, kinds)),
    where: parseWhere(input.where),
    keep: optional(input.keep, 'keep', readKeep),
    having: parseHaving(input.having),
    orderBy: optional(input.orderBy, 'orderBy', (value) => readOrderings(value, columns)),
    limitPer: optional(input.limitPer, 'limitPer', (value) => readLimitPer(value, columns)),
    fill: optional(input.fill, 'fill', readBoolean) || undefined,
    limit: optional(input.limit, 'limit', readCount),
    offset: optional(input.offset, 'offset', readCount),
    timeZone,
    with: optional(input.with, 'with', readParameterValues),
  });
}

function readOrderings(value: unknown, columns: readonly Column[]): Ordering[] {
  return readList(value, 'orderBy', INPUT_LIMITS.columns).flatMap((entry, index): Ordering[] => {
    const at = `orderBy[${index}]`;
    const input = readObject(entry, at, ['field', 'alias', 'direction']);
    const name = optional(input.field, `${at}.field`, readName);
    const alias = optional(input.alias, `${at}.alias`, readName);
    const descending = optional(input.direction, `${at}.direction`, oneOf(['ASC', 'DESC'])) === 'DESC';
    if (alias !== undefined && name === undefined) return [{ by: { kind: 'alias', alias }, descending }];
    if (name === undefined || alias !== undefined) throw badQuery(`${at} needs either "field" or "alias".`);
    const parts = partAliases(name, columns);
    if (!parts.length) return [{ by: { kind: 'name', name }, descending }];
    return parts.map((part) => ({ by: { kind: 'alias', alias: part }, descending }));
  });
}

function readLimitPer(value: unknown, columns: readonly Column[]): Query['limitPer'] {
  const input = readObject(value, 'limitPer', ['fields', 'aliases', 'count']);
  const named = (optional(input.fields, 'limitPer.fields', readNames) ?? []).flatMap((name) => {
    const parts = partAliases(name, columns);
    return parts.length ? parts : [name];
  });
  const fields = [...named, ...(optional(input.aliases, 'limitPer.aliases', readNames) ?? [])];
  return { fields, count: readCount(input.count, 'limitPer.count', 1) };
}
