// Cube's filters, as access policies and views write them, turned into SQL.
import { quoteLiteral } from '../../../sql/print.ts';
import { identifier } from '../../init/naming.ts';
import type { Entry } from '../entry.ts';
import { snakeCase } from './project.ts';
import { filledIn, joined } from './sql.ts';

const COMPARISONS: Readonly<Record<string, string>> = { gt: '>', gte: '>=', lt: '<', lte: '<=' };
/** These ignore case, and take no character of the value for a wildcard. */
const SEARCHES: Readonly<Record<string, (text: string, value: string) => string>> = {
  contains: (text, value) => `strpos(lower(${text}), lower(${value})) > 0`,
  starts_with: (text, value) => `starts_with(lower(${text}), lower(${value}))`,
  ends_with: (text, value) => `starts_with(reverse(lower(${text})), reverse(lower(${value})))`,
};
const OPPOSITES: Readonly<Record<string, string>> = {
  not_equals: 'equals',
  not_in: 'in',
  not_contains: 'contains',
  not_starts_with: 'starts_with',
  not_ends_with: 'ends_with',
};
const CLAIM = /^(?:security_?context|user_?attributes)((?:\.\w+)+)$/i;

/** All of the filters must hold. `sqlOf` gives the SQL of the dimension that one names. */
export function conditionOf(
  filters: readonly Entry[],
  sqlOf: (member: Entry) => string,
  operator: 'and' | 'or' = 'and',
): string {
  const conditions = filters.map((filter) => {
    const group = (['and', 'or'] as const).find((key) => filter.at(key).exists);
    filter.refuseKeysOtherThan(group ? [group] : ['member', 'operator', 'values']);
    if (!group) return testOf(filter, sqlOf(filter.at('member')));
    const inner = filter.at(group).items();
    return inner.length > 0 ? conditionOf(inner, sqlOf, group) : filter.refuse(`"${group}" is empty`);
  });
  return joined(conditions, operator);
}

function testOf(filter: Entry, subject: string): string {
  const written = snakeCase(filter.at('operator').text());
  if (written === 'set' || written === 'not_set') return `${subject} is ${written === 'set' ? 'not ' : ''}null`;
  if (!Object.hasOwn(OPPOSITES, written)) return positiveTest(filter, written, subject);
  // In Cube, a null passes each negative test.
  return `(${positiveTest(filter, OPPOSITES[written] ?? '', subject)}) is not true`;
}

function positiveTest(filter: Entry, operator: string, subject: string): string {
  const given = filter.at('values');
  const isEquality = operator === 'equals' || operator === 'in';
  if (typeof given.value === 'string' && isEquality)
    return `${subject} = any(${claimAt(given, unbraced(given.text()))})`;
  if (!Array.isArray(given.value) || given.value.length === 0) given.refuse('"values" is not a list of values');
  const values = given.items().map(valueAt);
  if (isEquality) return values.length > 1 ? `${subject} in (${values.join(', ')})` : `${subject} = ${values[0]}`;
  if (Object.hasOwn(COMPARISONS, operator)) return `${subject} ${COMPARISONS[operator]} ${values[0]}`;
  const search = Object.hasOwn(SEARCHES, operator) ? SEARCHES[operator] : undefined;
  if (!search) return filter.at('operator').refuse(`the operator ${operator} has no counterpart in a rule`);
  return joined(
    values.map((value) => search(subject, value)),
    'or',
  );
}

/** A quoted constant takes the type of what it is compared with, as Cube's parameters do. */
function valueAt(entry: Entry): string {
  if (typeof entry.value !== 'string') return quoteLiteral(entry.text());
  if (/^\{[^{}]+\}$/.test(entry.value.trim())) return claimAt(entry, unbraced(entry.value));
  return quoteLiteral(
    entry.value && filledIn(entry, () => entry.refuse('a value that mixes text and claims has no counterpart')),
  );
}

/** A policy's `if`, which is made of claims with `and`, `or` and `not`. */
export function claimsConditionAt(entry: Entry): string {
  return unbraced(entry.text()).replace(/[^\s()]+/g, (word) =>
    /^(and|or|not|true|false)$/i.test(word) ? word.toLowerCase() : `${claimAt(entry, word)} = true`,
  );
}

function unbraced(text: string): string {
  return text.trim().replace(/^\{\s*(.*?)\s*\}$/s, '$1');
}

function claimAt(entry: Entry, expression: string): string {
  const [, path = ''] = CLAIM.exec(expression) ?? entry.refuse(`"${expression}" is not a claim of the token`);
  return `claims${path
    .split('.')
    .map((name) => name && identifier(name))
    .join('.')}`;
}
