// A caller's formula over measures, such as `revenue / buyers`. It is read like an expression on the SQL port, so only
// allow-listed nodes are printed and none of the caller's text reaches the database.
import type { Parameter, View } from '../../../bind/generation.ts';
import { didYouMean } from '../../../model/suggest.ts';
import { parametersOf } from '../../../plan/parameters.ts';
import { type DataType, TYPES } from '../../../query/data-type.ts';
import { badQuery } from '../../../query/errors.ts';
import { PARAMETER_TYPES } from '../../../query/parameters.ts';
import type { Calculation } from '../../../query/query.ts';
import { parseExpression } from '../../../sql/expression.ts';
import { SqlSyntaxError } from '../../../sql/parse.ts';
import { SqlStateError, toSqlStateError, unsupported } from '../errors.ts';
import { typeByName } from '../types.ts';
import { contains, type Expr, fieldValue, form, hasRole, isForm, mapArgs, settled, viewFieldsIn } from './expr.ts';
import { readExpression } from './expressions.ts';
import { Output } from './output.ts';
import type { Context, Named } from './scope.ts';
import { isNumber } from './typing.ts';

const MAX_FORMULA_LENGTH = 2_000;
const ONLY_MEASURES = "A formula can read only the view's measures and parameters.";
const PARAMETERS = 'parameters';

export function readFormula(text: string, at: string, view: View, zone: string | undefined): Calculation {
  if (text.length > MAX_FORMULA_LENGTH) throw badQuery(`${at} is over the limit of ${MAX_FORMULA_LENGTH} characters.`);
  try {
    const context = contextOfFormula(zone);
    const ranges = [{ name: PARAMETERS, columns: parametersOf(view).flatMap(asColumns) }];
    const scope = { context, commonTables: new Map(), ranges, columns: columnsOf(view) };
    const read = settled(readExpression(parseExpression(text).tree, scope));
    check(read, at);
    const { expr, type } = asServed(withTrueDivision(read));
    const formula = context.output.print(expr).map((part) => {
      if (typeof part === 'string' || part.kind === 'literal') return part;
      const [name = '', parameter] = 'name' in part ? part.name.split('.') : [];
      return parameter ? ({ kind: 'parameter', name: parameter } as const) : ({ kind: 'measure', name } as const);
    });
    return { kind: 'calculation', formula, type };
  } catch (error) {
    throw explained(error, at, view);
  }
}

/** A formula has no session. Whatever would read the clock, the catalog or a table is refused when it asks for them. */
function contextOfFormula(zone: string | undefined): Context {
  const refuse = (what: string) => (): never => {
    throw unsupported(what, ONLY_MEASURES);
  };
  const [clock, catalog] = [refuse('reading the clock'), refuse('reading the catalog')];
  return {
    output: new Output(zone),
    expression: readExpression,
    select: refuse('a subquery'),
    views: new Map(),
    parameters: [],
    chosen: {},
    zone,
    get now() {
      return clock();
    },
    get settings() {
      return catalog();
    },
    get catalog() {
      return catalog();
    },
    get generation() {
      return catalog();
    },
    get access() {
      return catalog();
    },
  };
}

/** SQL reads `orderCount` as `ordercount`, so a field also answers to its name in lower case. */
function columnsOf({ fields }: View): Named[] {
  return [...fields.values()].flatMap((field) => {
    const folded = field.name.toLowerCase();
    return [field.name, ...(fields.has(folded) ? [] : [folded])].map((name) => ({ name, expr: fieldValue(field) }));
  });
}

/** To the checker, a parameter is a measure whose name has a dot, as no field's can. */
function asColumns({ name, label, type: kind }: Parameter): Named[] {
  const { type } = PARAMETER_TYPES[kind];
  const field = {
    kind: 'measure',
    name: `${PARAMETERS}.${name}`,
    label,
    type,
    formula: [],
    tableMeasures: [],
  } as const;
  const expr = { ...fieldValue(field), ...(kind === 'interval' && { type: 'interval' }) };
  return [...new Set([name, name.toLowerCase()])].map((spelled) => ({ name: spelled, expr }));
}

function check(expr: Expr, at: string): void {
  const dimension = viewFieldsIn(expr).find(({ kind }) => kind === 'dimension');
  if (dimension) throw badQuery(`${at} names ${dimension.name}, which is a dimension. ${ONLY_MEASURES}`);
  if (!hasRole(expr, 'aggregate', 'window', 'set')) return;
  throw badQuery(
    `${at} calls an aggregate, window or set-returning function. Measures are aggregates already; ` +
      'for more, give the formula "over", "ago" or "as".',
  );
}

/** As in the model's measures, 1 / 2 is 0.5 and dividing by zero gives null. */
function withTrueDivision(expr: Expr): Expr {
  const inner = mapArgs(expr, withTrueDivision);
  const [dividend, divisor] = isForm(inner, '/') ? inner.args : [];
  if (!dividend || !divisor) return inner;
  return form('/', inner.type, ['(', dividend, ' / nullif(', divisor, " * 1::numeric, '0'))"]);
}

/** The checker's types are rough, so the value is cast to the type that the answer will declare. */
function asServed(expr: Expr): { expr: Expr; type: DataType } {
  const cast = (type: DataType, ...parts: (string | Expr)[]) => ({
    expr: form('cast', expr.type, ['(', parts, `)::${type.sql}`]),
    type,
  });
  if (expr.type === 'interval') return cast(TYPES.decimal, 'trim_scale(extract(epoch from ', expr, '))');
  if (expr.type?.endsWith('[]') || expr.type === 'json') return cast(TYPES.json, 'to_jsonb(', expr, ')');
  const same = Object.values(TYPES).find(({ oid }) => oid === typeByName(expr.type)?.oid);
  if (same || !isNumber(expr.type)) return cast(same ?? TYPES.text, expr);
  return cast(contains(expr, ({ type }) => type === 'float4' || type === 'float8') ? TYPES.float : TYPES.decimal, expr);
}

function explained(error: unknown, at: string, view: View): unknown {
  if (error instanceof SqlSyntaxError) return badQuery(`${at} cannot be read: ${error.message.slice(0, 200)}.`);
  if (!(error instanceof SqlStateError || error instanceof RangeError)) return error;
  const { state, message, extras } = toSqlStateError(error, false);
  if (state === '42P01') return badQuery(`${at} names a table. ${ONLY_MEASURES} Write a measure's name alone.`);
  const unknown = state === '42703' ? /"(.*)"/s.exec(message)?.[1]?.slice(0, 100) : undefined;
  if (unknown === undefined) return badQuery(`${at} is refused: ${message}. ${extras.hint ?? ''}`.trim());
  const measures = [...view.fields.values()].flatMap(({ kind, name }) => (kind === 'measure' ? name : []));
  const known = [...measures, ...parametersOf(view).map(({ name }) => `${PARAMETERS}.${name}`)];
  const hint = didYouMean(unknown, known) ?? 'The catalog lists them.';
  return badQuery(`${at} names "${unknown}", and view ${view.name} has no such measure or parameter. ${hint}`);
}
