import { badQuery } from '../errors.ts';
import {
  type AliasReference,
  type Dimension,
  type Filter,
  type Having,
  type Measure,
  PARTS,
  type Test,
  VALUE_OPERATORS,
  type ValueOperator,
  type Where,
} from '../query.ts';
import {
  INPUT_LIMITS,
  type InputObject,
  isAbsent,
  oneOf,
  readBoolean,
  readList,
  readName,
  readObject,
} from './readers.ts';

export const PART_SUFFIX = '_part';

const OPERATORS = [...VALUE_OPERATORS, 'in', 'notIn', 'isNull'];

/** Tells what a key's conditions are about, and gives back the operators among them. */
type SubjectReader<Subject> = (key: string, conditions: InputObject, at: string) => [Subject, InputObject];

interface FilterParser<Subject> {
  readonly subjectOf: SubjectReader<Subject>;
  conditions: number;
}

/** Reads `{ region: { in: ["EMEA"] }, or: […] }`. Gives undefined if it holds no condition. */
export function parseWhere(input: unknown, at = 'where'): Where | undefined {
  return parseFilter<Dimension>(input, at, (name, conditions, place) => {
    if (!name.endsWith(PART_SUFFIX) || !('part' in conditions)) return [{ kind: 'field', name }, conditions];
    const { part, ...operators } = conditions;
    const field = name.slice(0, -PART_SUFFIX.length);
    return [{ kind: 'part', name: field, part: oneOf(PARTS)(part, `${place}.part`) }, operators];
  });
}

export function parseHaving(input: unknown, at = 'having'): Having | undefined {
  return parseFilter<Measure | AliasReference>(input, at, (key, conditions, place) => {
    if (key !== 'alias') return [{ kind: 'measure', name: key }, conditions];
    const { name, ...operators } = conditions;
    return [{ kind: 'alias', alias: readName(name, `${place}.name`) }, operators];
  });
}

function parseFilter<Subject>(input: unknown, at: string, subjectOf: SubjectReader<Subject>) {
  return isAbsent(input) ? undefined : readFilter(input, at, 1, { subjectOf, conditions: 0 });
}

function readFilter<Subject>(
  input: unknown,
  at: string,
  depth: number,
  parser: FilterParser<Subject>,
): Filter<Subject> | undefined {
  if (depth > INPUT_LIMITS.nesting) throw badQuery(`A filter may nest at most ${INPUT_LIMITS.nesting} levels deep.`);
  const filters = Object.entries(readObject(input, at)).flatMap(([key, value]) =>
    value === undefined ? [] : readEntry(key, value, `${at}.${key}`, depth, parser),
  );
  return combine('and', filters);
}

function readEntry<Subject>(
  key: string,
  value: unknown,
  at: string,
  depth: number,
  parser: FilterParser<Subject>,
): Filter<Subject>[] {
  if (value === null) throw nullOperand(at);
  if (key === 'and' || key === 'or') {
    const branches = readList(value, at, INPUT_LIMITS.conditions).flatMap(
      (branch, index) => readFilter(branch, `${at}[${index}]`, depth + 1, parser) ?? [],
    );
    const combined = combine(key, branches);
    return combined ? [combined] : [];
  }
  if (key === 'not' || key === 'none') {
    const filter = readFilter(value, at, depth + 1, parser);
    return filter ? [{ kind: key, filter }] : [];
  }
  if (typeof value !== 'object' || Array.isArray(value)) {
    throw badQuery(`${at} must be an object of operators, such as { eq: … } or { in: […] }.`);
  }
  const [subject, operators] = parser.subjectOf(key, value as InputObject, at);
  const tests = Object.entries(readObject(operators, at, OPERATORS)).filter(([, operand]) => operand !== undefined);
  parser.conditions += tests.length;
  if (parser.conditions > INPUT_LIMITS.conditions) {
    throw badQuery(
      `A filter may have at most ${INPUT_LIMITS.conditions} conditions. Put many values in one "in" list.`,
    );
  }
  return tests.map(([name, operand]) => ({ kind: 'test', subject, test: readTest(name, operand, `${at}.${name}`) }));
}

function combine<Subject>(kind: 'and' | 'or', filters: Filter<Subject>[]): Filter<Subject> | undefined {
  if (filters.length < 2) return filters[0];
  return { kind, filters: filters.flatMap((filter) => (filter.kind === kind ? filter.filters : [filter])) };
}

function readTest(operator: string, operand: unknown, at: string): Test {
  if (operator === 'isNull') return { operator, isNull: readBoolean(operand, at) };
  if (operator === 'in' || operator === 'notIn') {
    return { operator, values: readList(operand, at, INPUT_LIMITS.listValues).map((each) => operandText(each, at)) };
  }
  return { operator: operator as ValueOperator, value: operandText(operand, at) };
}

export function operandText(operand: unknown, at: string): string {
  if (isAbsent(operand)) throw nullOperand(at);
  if (typeof operand === 'object') throw badQuery(`${at} takes a string, a number or a boolean.`);
  const text = String(operand);
  if (text.includes('\0')) throw badQuery(`${at} holds a NUL character, which no Postgres value can contain.`);
  return text;
}

function nullOperand(at: string): Error {
  return badQuery(
    `${at} is null, which matches nothing. Use { isNull: true } to find nulls, or leave the condition out.`,
  );
}
