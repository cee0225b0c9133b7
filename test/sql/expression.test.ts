import fc from 'fast-check';
import { parseExpression, refuseAggregates, rowSyntax } from '../../src/sql/expression.ts';
import { measureSyntax } from '../../src/sql/measure-syntax.ts';
import { namedBy, parseRelationName, renameRelations } from '../../src/sql/statement.ts';
import { isStrict } from '../../src/sql/strict.ts';
import { createDatabase } from '../support/index.ts';

const db = await createDatabase();
const kindOf = ({ name }) => ({ sum: 'aggregate', unnest: 'set' })[name] ?? 'plain';
const show = (template) =>
  template.map((part) => (typeof part === 'string' ? part : `<${part.mayBeLocal ? '?' : ''}${part.text}>`)).join('');

test.each([
  ['\'é😀\' || a.b /* c */ || "X y" -- d', `'é😀' || <a.b> || <"X y">`],
  ["'-- /* a */' || a", "'-- /* a */' || <a>"],
  ['a/**/and/**/b', '<a> and <b>'],
  ['(a or b) in (true)', '(<a> or <b>) in (true)'],
  ['extract(year from a . b)', 'extract(year from <a.b>)'],
  ['(select o.x + orders.y + z from orders o)', '(select o.x + <orders.y> + <?z> from <orders> o)'],
  ['(select orders.x + s.orders.y from s.orders)', '(select orders.x + s.orders.y from <s.orders> as "orders")'],
  ['(select a.x from a union select a.x from b)', '(select a.x from <a> as "a" union select <a.x> from <b> as "b")'],
  ['(with w as (select 1 x) select w.x from w)', '(with w as (select 1 x) select w.x from w)'],
  ['exists (select * from a join f(1) on f.x = a.x)', 'exists (select * from <a> as "a" join f(1) on f.x = a.x)'],
])('finds the names in %s', (text, expected) => {
  expect(show(rowSyntax(parseExpression(text)))).toBe(expected);
});

test.each([
  ['1; drop table a', 'Expected one SQL expression'],
  ['1 from a', 'Expected one SQL expression'],
  ['1 union select 2', 'Expected one SQL expression'],
  ['1, 2', 'Expected one SQL expression'],
  ['-- nothing', 'Expected one SQL expression'],
  ['1) + (2', 'syntax error'],
  ['a b', 'Unexpected "b"'],
  ["'open", 'unterminated quoted string'],
  ['a\0 or true', 'NUL'],
  ['$1', 'Parameters'],
  ['(select count(*) from user)', 'is the database role'],
  ['a.*', 'several columns'],
  ['(with d as (delete from a returning 1) select 1)', 'only read'],
  ['(select 1 from a for update)', 'only read'],
  ['rank() over ()', 'window function'],
  ['1 + unnest(a)', 'several rows'],
  ['1 + sum(a)', 'aggregate'],
  ['mine(distinct a)', 'aggregate'],
  [`${'a + '.repeat(2000)}a`, 'nested too deeply'],
  [`${'('.repeat(20_000)}a${')'.repeat(20_000)}`, /memory exhausted|nested/],
  ['a'.repeat(100_001), 'at most'],
])('refuses row expression %#', (text, message) => {
  expect(() => {
    const parsed = parseExpression(text);
    refuseAggregates(parsed.tree, parsed.tokens, kindOf, '');
    rowSyntax(parsed);
  }).toThrow(message);
});

test('splits an aggregate call into its parts, and leaves division inside it alone', () => {
  const [call] = measureSyntax(
    parseExpression('pg_catalog.STRING_AGG(DISTINCT a / t.order, (b) order by c) FILTER (WHERE (d))'),
    kindOf,
  );
  expect([call.name, call.distinct, show(call.arguments), show(call.order), show(call.filter)]).toEqual([
    'string_agg',
    true,
    '<a> / <t.order>, (<b>)',
    'order by <c>',
    '(<d>)',
  ]);
});

test('division in a measure agrees with exact arithmetic, whatever surrounds the divisor', async () => {
  const { term } = fc.letrec((tie) => ({
    term: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(
        '0',
        '2',
        '7',
        '3::int',
        '4::numeric(9, 2)',
        'abs(-5)',
        'cast(6 as bigint)',
        'case when true then 8 end',
        '- 3',
      ),
      fc.tuple(tie('term'), fc.constantFrom('/', '/', '*', '+', '-'), tie('term')).map((parts) => parts.join(' ')),
      tie('term').map((inner) => `(${inner})`),
    ),
  }));
  await db.run(`
    create function divide(numeric, numeric) returns numeric return case when $2 <> 0 then $1 / $2 end;
    create schema exact;
    create operator exact./ (function = divide, leftarg = numeric, rightarg = numeric)`);
  const samples = fc.sample(term, { numRuns: 300, seed: 7 });
  const valuesOf = (expressions) => `select ${expressions.map((each) => `round((${each})::numeric, 8)`).join(', ')}`;
  const [actual] = await db.rows(
    valuesOf(samples.map((text) => measureSyntax(parseExpression(text), kindOf).join(''))),
  );
  const numeric = (text) =>
    text.replace(
      /::int|as bigint|(?<![(,\d] ?)\b\d\b(?!,)|\(\d\b(?!,)/g,
      (found) => ({ '::int': '', 'as bigint': 'as numeric' })[found] ?? `${found}::numeric`,
    );
  const [expected] = await db.sql.begin(async (sql) => {
    await sql`set local search_path = exact, pg_catalog`;
    return sql.unsafe(valuesOf(samples.map((text) => numeric(text.replaceAll('abs(-5)', '5'))))).values();
  });
  expect(actual).toEqual(expected);
  expect(actual).toContain(null);
});

test.each([
  ['a * 2 + lower(b)::int', true],
  ['coalesce(a, 0)', false],
  ['a is null', false],
  ['a || array[1]', false],
  ["'x'", false],
])('%s is strict: %s', (text, expected) => {
  expect(isStrict(parseExpression(text).tree)).toBe(expected);
});

test('a statement names relations and functions, but not its own with queries', () => {
  expect(namedBy('with a as (select now() from a), b as (table a) select current_date, s.f(1) from b, s.a')).toEqual({
    relations: [{ name: 'a' }, { schema: 's', name: 'a' }],
    functions: [{ name: 'now' }, { schema: 's', name: 'f' }],
    readsClock: true,
  });
  expect(namedBy('with recursive a as (select 1 union table a) table a').relations).toEqual([]);
});

test('renames relations and keeps their names for the columns', () => {
  const renamed = renameRelations("select 'é', a.x from a, b c, s.a union table b; -- end", ({ schema, name }) =>
    schema ? undefined : `data.${name}`,
  );
  expect(renamed).toBe(`select 'é', a.x from data.a as "a", data.b c, s.a union select * from data.b as "b"`);
  expect(() => renameRelations('select 1; select 2', () => undefined)).toThrow('one SELECT');
  expect(() => renameRelations('select user, 1 from a', () => undefined)).toThrow('is the database role');
});

test('reads relation names as Postgres does', () => {
  expect(parseRelationName('Shop."A ""b"".c"')).toEqual({ schema: 'shop', name: 'A "b".c' });
  expect(parseRelationName('a.b.c.d')).toBeUndefined();
});
