// A client's cache, such as Apollo Client's, files a result under the field's name and arguments, and answers any later
// query whose fields it already holds. Here the selection changes the answer: without `category`, rows merge. So all
// that decides the rows must also stand in the arguments. Such caches add `__typename` to every selection, and a list
// that has it is refused until its arguments are complete.
import { isDeepStrictEqual } from 'node:util';
import { Kind, type ObjectFieldNode, type ObjectValueNode, print, type ValueNode } from 'graphql';
import { uniqueBy } from '../../../query/collections.ts';
import { badQuery } from '../../../query/errors.ts';
import { PART_SUFFIX } from '../../../query/input/filters.ts';
import { argumentsGiven, type Having, isMeasure, type Query } from '../../../query/query.ts';
import { literalValue } from '../schema/scalars.ts';
import { type Selected, subselection, TYPENAME } from '../selection.ts';

/** The arguments that change no answer, and only keep a cache's entries apart. */
export interface CacheKey {
  /** The field that takes them: the view, or `subtotals`. */
  readonly field: string;
  readonly by?: unknown;
  readonly aliases?: unknown;
}

/** Apollo Client takes rows that have the same value in one of these for the same row, across all its queries. */
const IDENTITIES = ['id', '_id'];

const WHY = 'selects __typename, as clients with a cache do';

/** Refuses a list whose `by` or `aliases` is wrong, or is missing where a cache needs it. */
export function checkCacheKey(list: Selected, query: Query, key: CacheKey): void {
  const members = subselection(list);
  const isCached = members.some(({ name }) => name === TYPENAME);
  const columns = members.filter(({ name }) => name !== TYPENAME);
  const missing = [missingBy(list, query, key.by, isCached), isCached && missingAliases(columns, query, key.aliases)];
  if (missing.some(Boolean)) {
    const reason = `${list.key} ${WHY}, and such a cache could answer it with the rows of another query`;
    throw badQuery(`${reason}. Add ${missing.filter(Boolean).join(', ')} to the arguments of ${key.field}.`);
  }
  if (isCached && columns.length > 1) columns.forEach((column) => void refuseIdentity(column, list));
}

function missingBy(list: Selected, query: Query, by: unknown, isCached: boolean): string | undefined {
  const expressions = uniqueBy(
    query.columns.map(({ expression }) => expression),
    JSON.stringify,
  );
  const spellings = expressions.flatMap((expression) => {
    if (isMeasure(expression) || expression.kind === 'formula') return [];
    return [expression.kind === 'part' ? [expression.name + PART_SUFFIX, expression.name] : [expression.name]];
  });
  const expected = `by: [${spellings.map(([name]) => name).join(', ')}]`;
  // Records do not merge when a dimension is left out.
  if (!Array.isArray(by)) return isCached && spellings.length && !query.records ? expected : undefined;
  const isComplete = spellings.every((names) => names.some((name) => by.includes(name)));
  // Only the number of entries tells two grains of one time from a single grain.
  const isCounted = !isCached || by.length === spellings.length;
  if (isComplete && isCounted && by.every((name) => spellings.flat().includes(name))) return undefined;
  throw badQuery(`"by" must list the dimensions selected in ${list.key}: write ${expected}.`);
}

/** A cache ignores aliases, so it cannot see that `orderBy: { alias: "x" }` means something else in another query. */
function missingAliases(columns: readonly Selected[], query: Query, given: unknown): string | undefined {
  const measures = query.columns.filter(({ expression }) => isMeasure(expression));
  // Rows that hold a single measure can only answer a query for that same measure.
  const onlyMeasure = measures.length === 1 ? measures[0]?.alias : undefined;
  const used = aliasesUsed(query);
  const named = columns.filter(({ key }) => key !== onlyMeasure && used.includes(key));
  const expected = objectNode(named.map((column) => [column.key, meaningOf(column)]));
  // Lists of one view share the argument, so it may have entries for the others too.
  const isGiven = named.every((column) =>
    isDeepStrictEqual(Object(given)[column.key], literalValue(meaningOf(column), column.context.variables)),
  );
  return isGiven ? undefined : `aliases: ${print(expected)}`;
}

function aliasesUsed({ orderBy = [], having, limitPer, columns }: Query): string[] {
  const isRenamed = (name: string): boolean =>
    columns.some(({ alias, expression }) => alias === name && 'name' in expression && expression.name !== name);
  return [
    ...orderBy.flatMap(({ by }) => (by.kind === 'alias' ? by.alias : [])),
    ...aliasesIn(having),
    ...(limitPer?.fields.filter(isRenamed) ?? []),
    ...columns.flatMap(({ expression }) => argumentsGiven(expression).ignoringAliases ?? []),
  ];
}

export function aliasesIn(filter: Having | undefined): string[] {
  if (!filter) return [];
  if (filter.kind === 'test') return filter.subject.kind === 'alias' ? [filter.subject.alias] : [];
  return 'filters' in filter ? filter.filters.flatMap(aliasesIn) : aliasesIn(filter.filter);
}

/** The column as it was written, variables included, in the form `{ name: "revenue", as: SHARE }`. */
function meaningOf({ name, nodes: [node] }: Selected): ObjectValueNode {
  const given = (node.arguments ?? []).map((argument): [string, ValueNode] => [argument.name.value, argument.value]);
  return objectNode([['name', { kind: Kind.STRING, value: name }], ...given]);
}

function objectNode(entries: readonly [string, ValueNode][]): ObjectValueNode {
  const fields = entries.map(
    ([name, value]): ObjectFieldNode => ({ kind: Kind.OBJECT_FIELD, name: { kind: Kind.NAME, value: name }, value }),
  );
  return { kind: Kind.OBJECT, fields };
}

/** The cache looks for an identity under both the alias and the field's name. A directive changes the latter. */
function refuseIdentity({ key, name, nodes }: Selected, list: Selected): void {
  const isPlain = nodes.every(({ directives }) => directives?.some((each) => each.name.value === 'plain'));
  const isNamed = IDENTITIES.includes(name);
  if (!IDENTITIES.includes(key) && (!isNamed || isPlain)) return;
  const remedy = `${IDENTITIES.includes(key) ? 'key' : key}: ${name}${isNamed ? ' @plain' : ''}`;
  throw badQuery(
    `${list.key} ${WHY}, and such a cache would overwrite rows that have the same ${key}. Write ${remedy} instead.`,
  );
}
