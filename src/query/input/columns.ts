import { badQuery } from '../errors.ts';
import {
  argumentsGiven,
  type Calculation,
  COMPARISONS,
  type Column,
  type Expression,
  type MeasureArguments,
  type Over,
  PARTS,
  type Span,
  TAKES,
} from '../query.ts';
import { PART_SUFFIX, parseWhere } from './filters.ts';
import { readGrain, readTimeUnit, readToDateStart } from './grains.ts';
import {
  defined,
  INPUT_LIMITS,
  type InputObject,
  isAbsent,
  oneOf,
  optional,
  readBoolean,
  readCount,
  readList,
  readName,
  readNames,
  readObject,
} from './readers.ts';

/** What a view's field is; undefined if there is none of that name. A view's `fields` map serves. */
export interface FieldKinds {
  get(name: string): { readonly kind: 'dimension' | 'measure' } | undefined;
}

/** Checks a caller's formula over one view's measures. `at` names the place, for messages. */
export type FormulaReader = (text: string, at: string) => Calculation;

const MEASURE_KEYS = [
  'where',
  'ago',
  'rolling',
  'toDate',
  'atStartOf',
  'over',
  'ignoring',
  'ignoringAliases',
  'ignoringFilters',
  'as',
];
const COLUMN_KEYS = ['name', 'formula', 'alias', 'grain', 'part', ...MEASURE_KEYS];

/** Reads `[{ name, alias, …arguments }]`, in which a bare name also serves. */
export function parseColumns(input: unknown, kinds: FieldKinds, readFormula: FormulaReader): Column[] {
  const columns = readList(input, 'fields', INPUT_LIMITS.columns).map((entry, index): Column => {
    const at = `fields[${index}]`;
    const field = typeof entry === 'string' ? { name: entry } : readObject(entry, at, COLUMN_KEYS);
    if (!isAbsent(field.formula)) return formulaColumn(field, at, readFormula);
    const name = readName(field.name, `${at}.name`);
    return {
      alias: optional(field.alias, `${at}.alias`, readName) ?? name,
      expression: expressionOf(name, field, kinds),
    };
  });
  const aliases = new Set<string>();
  for (const { alias } of columns) {
    if (aliases.has(alias)) throw badQuery(`Two columns are named "${alias}". Give one of them an alias.`);
    aliases.add(alias);
  }
  return columns.map((column) => withPartsIgnoredByAlias(column, columns));
}

/** The aliases of the columns that `name` means if it is a time field's `_part` twin, which only the API knows. */
export function partAliases(name: string, columns: readonly Column[]): string[] {
  return columns
    .filter(({ expression }) => expression.kind === 'part' && expression.name + PART_SUFFIX === name)
    .map((column) => column.alias);
}

function formulaColumn(field: InputObject, at: string, readFormula: FormulaReader): Column {
  const misplaced = ['name', 'grain', 'part'].find((key) => !isAbsent(field[key]));
  if (misplaced) throw badQuery(`${at} is a formula, and so takes no "${misplaced}".`);
  if (isAbsent(field.alias)) throw badQuery(`${at} is a formula, and needs an "alias" to name its column.`);
  const alias = readName(field.alias, `${at}.alias`);
  if (typeof field.formula !== 'string') throw badQuery(`The formula of ${alias} must be a string.`);
  const calculation = readFormula(field.formula, `The formula "${alias}"`);
  return { alias, expression: defined({ ...calculation, arguments: measureArguments(alias, field) }) };
}

export function expressionOf(name: string, field: InputObject, kinds: FieldKinds): Expression {
  const grain = optional(field.grain, `The grain of ${name}`, readGrain);
  const part = optional(field.part, `The part of ${name}`, oneOf(PARTS));
  const kind = kinds.get(name)?.kind;
  const measureKey = MEASURE_KEYS.find((key) => !isAbsent(field[key]));
  if (kind === 'measure' || (kind === undefined && measureKey)) {
    if (grain ?? part) throw badQuery(`${name} is a measure, and only a time dimension takes a grain or a part.`);
    return defined({ kind: 'measure', name, arguments: measureArguments(name, field) });
  }
  if (measureKey) throw badQuery(`${name} is a dimension, and only a measure takes "${measureKey}".`);
  if (grain && part) throw badQuery(`${name} takes a grain or a part, not both. Select it twice, with an alias.`);
  if (grain) return { kind: 'grain', name, grain };
  if (!part) return { kind: 'field', name };
  const isTwin = kind === undefined && name.endsWith(PART_SUFFIX);
  return { kind: 'part', name: isTwin ? name.slice(0, -PART_SUFFIX.length) : name, part };
}

function measureArguments(name: string, field: InputObject): MeasureArguments | undefined {
  const read = defined({
    where: parseWhere(field.where, `${name}.where`),
    ago: optional(field.ago, `${name}.ago`, readSpan),
    rolling: optional(field.rolling, `${name}.rolling`, readSpan),
    toDate: optional(field.toDate, `${name}.toDate`, readToDateStart),
    atStartOf: optional(field.atStartOf, `${name}.atStartOf`, readGrain),
    over: optional(field.over, `${name}.over`, readOver),
    ignoring: optional(field.ignoring, `${name}.ignoring`, readNames),
    ignoringAliases: optional(field.ignoringAliases, `${name}.ignoringAliases`, readNames),
    ignoringFilters: optional(field.ignoringFilters, `${name}.ignoringFilters`, readNames),
    as: optional(field.as, `${name}.as`, oneOf(COMPARISONS)),
  });
  return Object.keys(read).length ? read : undefined;
}

function readOver(value: unknown, at: string): Over {
  const input = readObject(value, at, ['grain', 'fields', 'take', 'fill']);
  const grain = optional(input.grain, `${at}.grain`, readGrain);
  const fields = optional(input.fields, `${at}.fields`, readNames);
  const fill = optional(input.fill, `${at}.fill`, readBoolean) || undefined;
  if (!grain && !fields?.length) throw badQuery(`${at} needs a "grain" or "fields" to compute the measure by.`);
  if (fill && !grain) throw badQuery(`${at}.fill adds empty periods, so it needs a "grain".`);
  return defined({ grain, fields, take: oneOf(TAKES)(input.take, `${at}.take`), fill });
}

function readSpan(value: unknown, at: string): Span {
  const { count, unit } = readObject(value, at, ['count', 'unit']);
  return { count: readCount(count, `${at}.count`, 1), unit: readTimeUnit(unit, `${at}.unit`) };
}

function withPartsIgnoredByAlias(column: Column, columns: readonly Column[]): Column {
  const { expression } = column;
  const { ignoring = [], ignoringAliases = [] } = argumentsGiven(expression);
  const parts = ignoring.flatMap((name) => partAliases(name, columns));
  if (!parts.length || !('arguments' in expression)) return column;
  const changed = {
    ...expression.arguments,
    ignoring: ignoring.filter((name) => !partAliases(name, columns).length),
    ignoringAliases: [...ignoringAliases, ...parts],
  };
  return { ...column, expression: { ...expression, arguments: changed } };
}
