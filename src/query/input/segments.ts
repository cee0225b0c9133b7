// Reads the arguments that narrow a query after its `where`: `keep`, and the `cell` whose records are wanted.
import { badQuery } from '../errors.ts';
import { type CellValue, isMeasure, type Keep } from '../query.ts';
import { testsIn } from '../walk.ts';
import { expressionOf, type FieldKinds } from './columns.ts';
import { operandText, parseHaving } from './filters.ts';
import {
  defined,
  INPUT_LIMITS,
  isAbsent,
  oneOf,
  optional,
  readBoolean,
  readCount,
  readList,
  readName,
  readObject,
} from './readers.ts';

/** Each entry is a query of its own. */
const MAX_KEEP_ENTRIES = 10;

export function readKeep(value: unknown): Keep[] | undefined {
  const entries = readList(value, 'keep', MAX_KEEP_ENTRIES).map((entry, index): Keep => {
    const at = `keep[${index}]`;
    const input = readObject(entry, at, ['field', 'having', 'top', 'other']);
    const having = parseHaving(input.having, `${at}.having`);
    if (isAbsent(input.having) && isAbsent(input.top)) throw badQuery(`${at} needs "having" or "top" to choose by.`);
    if (testsIn(having).some(({ subject }) => subject.kind === 'alias')) {
      throw badQuery(`${at}.having takes the view's measures by name, and no alias.`);
    }
    return defined({
      field: readName(input.field, `${at}.field`),
      having,
      top: optional(input.top, `${at}.top`, readTop),
      other: optional(input.other, `${at}.other`, operandText),
    });
  });
  const gathered = entries.flatMap(({ field, other }) => (other === undefined ? [] : field));
  if (new Set(gathered).size < gathered.length) throw badQuery('keep can have only one "other" for each field.');
  return entries.length > 0 ? entries : undefined;
}

function readTop(value: unknown, at: string): Keep['top'] {
  const { by, count, direction } = readObject(value, at, ['by', 'count', 'direction']);
  return {
    by: readName(by, `${at}.by`),
    count: readCount(count, `${at}.count`, 1),
    descending: optional(direction, `${at}.direction`, oneOf(['ASC', 'DESC'])) !== 'ASC',
  };
}

export function readCell(value: unknown, kinds: FieldKinds): CellValue[] {
  return readList(value, 'cell', INPUT_LIMITS.columns).map((entry, index) => {
    const at = `cell[${index}]`;
    const input = readObject(entry, at, ['name', 'grain', 'part', 'value', 'isOther']);
    const name = readName(input.name, `${at}.name`);
    const dimension = expressionOf(name, input, kinds);
    if (isMeasure(dimension)) throw badQuery(`cell takes dimensions, and ${name} is a measure.`);
    return defined({
      dimension,
      value: optional(input.value, `${at}.value`, operandText) ?? null,
      isOther: optional(input.isOther, `${at}.isOther`, readBoolean),
    });
  });
}
