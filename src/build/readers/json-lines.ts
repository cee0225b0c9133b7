import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import {
  isNumber,
  isObject,
  type Json,
  type JsonObject,
  parseExact,
  scalarText,
  stringifyExact,
} from '../../ingest/json.ts';
import { widerType } from '../../tables/columns.ts';
import {
  breaksType,
  columnName,
  declaredType,
  type FileRequest,
  fileError,
  misfit,
  missingKey,
  type Sighting,
  type SurveyedFile,
  textOf,
} from './file-format.ts';
import type { SourceColumn } from './reader.ts';
import { DAY_FIRST, SPELLINGS } from './spellings.ts';

const MAX_COLUMNS = 1000;
const ISO_START = /^\d{4}-\d\d-\d\d/;

/** Where each type was first seen in a column. */
type Seen = Map<string, Sighting>;

export async function surveyJsonLines(file: FileRequest): Promise<SurveyedFile> {
  const names = new Map<string, string>();
  const seen = new Map<string, Seen>();
  for await (const { line, values } of objectsOf(file, names)) {
    for (const [column, value] of values) {
      const types = seen.get(column) ?? new Map();
      if (seen.set(column, types).size > MAX_COLUMNS)
        throw fileError(file, line, `there are over ${MAX_COLUMNS} different keys.`);
      if (value === null && file.isKey(column)) throw missingKey(file, line, column);
      const type = value === null ? undefined : typeOf(value, declaredType(file, column) !== undefined);
      if (type && !types.has(type)) types.set(type, { line, value: cellOf(value, 'text') });
    }
  }
  const columns = [...seen].map(([column, types]) => settle(file, column, types));
  return {
    columns,
    warnings: [],
    async *rows(types) {
      for await (const { values } of objectsOf(file, names)) {
        yield columns.map((column, index) => cellOf(values.get(column.name) ?? null, types[index]));
      }
    },
  };
}

/** A string is a number or a truth value only in a column that is declared as one. */
function typeOf(value: NonNullable<Json>, declared: boolean): string {
  if (typeof value === 'object') return 'jsonb';
  if (typeof value === 'boolean') return 'boolean';
  const text = scalarText(value);
  if (isNumber(value) || (declared && /^-?[\d.]+$/.test(text))) return SPELLINGS[0]?.read(text)?.type ?? 'text';
  return (ISO_START.test(text) && DAY_FIRST.read(text)?.type) || 'text';
}

function cellOf(value: Json, type: string | undefined): string | null {
  if (value === null) return null;
  return typeof value === 'object' || type === 'jsonb' ? stringifyExact(value) : scalarText(value);
}

function settle(file: FileRequest, name: string, types: Seen): SourceColumn {
  const declared = declaredType(file, name);
  const expected = declared ?? file.storedType(name);
  if (expected === 'text' || expected === 'jsonb') return { name, type: expected };
  for (const [type, sighting] of types) {
    const fits = declared ? widerType(declared, type) === declared : !expected || !breaksType(expected, type);
    if (!fits) throw misfit(file, name, expected ?? type, sighting);
  }
  if (declared || !types.size) return { name, type: declared ?? 'text', blank: !declared };
  return { name, type: types.has('jsonb') ? 'jsonb' : [...types.keys()].reduce(widerType) };
}

/** Each line's values by column. `names` remembers the column of each key. */
async function* objectsOf(
  file: FileRequest,
  names: Map<string, string>,
): AsyncIterable<{ line: number; values: Map<string, Json> }> {
  const { nulls = [] } = file.entry;
  const input = Readable.from(textOf(file));
  let line = 0;
  try {
    for await (const text of createInterface({ input, crlfDelay: Infinity })) {
      line++;
      if (!text.trim()) continue;
      const values = new Map<string, Json>();
      for (const [key, value] of Object.entries(parseObject(file, text, line))) {
        const column = names.get(key) ?? columnName(file, key);
        if (values.has(column)) throw fileError(file, line, `two keys both read as ${column}. "rename" one.`);
        names.set(key, column);
        values.set(column, typeof value === 'string' && nulls.includes(value) ? null : value);
      }
      yield { line, values };
    }
  } finally {
    input.destroy();
  }
}

function parseObject(file: FileRequest, text: string, line: number): JsonObject {
  const rule = 'Each line must be one whole JSON object.';
  try {
    JSON.parse(text);
  } catch (error) {
    throw fileError(file, line, `${(error as Error).message}. ${rule}`);
  }
  const value = parseExact(text);
  if (!isObject(value)) throw fileError(file, line, `this is not an object. ${rule}`);
  return value;
}
