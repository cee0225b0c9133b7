import { createHash, randomUUID } from 'node:crypto';
import type { MeasureConfig } from '../../model/schema/fields.ts';
import type { NameSyntax, RowSyntax } from '../../sql/expression.ts';
import { type AggregateSyntax, measureSyntax } from '../../sql/measure-syntax.ts';
import { joinText } from '../../sql/parse.ts';
import { printInline } from '../../sql/print.ts';
import type { Template } from '../../sql/tree.ts';
import { type Binder, combine, type RoutedAggregate, type Typed, type Uses } from '../binder.ts';
import { fault } from '../faults.ts';
import type { AggregateCall, ParameterReference, Path, RowExpression, RowReference } from '../generation.ts';
import type { Outline, Written } from '../outlines.ts';
import { outlineOf } from '../routes.ts';
import type { Site } from '../tasks.ts';
import { ownCallsOf } from '../views/measure-parts.ts';
import { fieldName, hasDimension, missingField, qualifiersOf } from './names.ts';
import { namedParameter } from './parameters.ts';
import { bindRow, ownRows, rowResolver } from './rows.ts';
import {
  type NameResolver,
  parsed,
  placingSyntaxErrors,
  type Resolved,
  resolveHole,
  typeRow,
  typeSyntax,
} from './typing.ts';

type FormulaPart = RoutedAggregate | ParameterReference;
export type Formula = Typed<FormulaPart>;

const REAL = 700;

export function bindMeasure(binder: Binder, outline: Outline, name: string, asker: Site): Promise<Formula> {
  const written = outline.measures.get(name);
  if (!written) return Promise.reject(notAMeasure(binder, outline, name, asker));
  return binder.measures.once(outline.name, name, asker, async (task) => {
    const site = { at: [...written.at, 'sql'], task };
    if (written.on !== outline.name) await bindMeasure(binder, outlineOf(binder, written.on, site), name, site);
    const formula = await bindFormula(binder, written.config.sql, site, { outline, on: written.on });
    const own = { tableMeasures: [{ table: outline.name, name }] };
    const picked = await withPick(binder, outline, written, formula, site);
    return { ...picked, uses: combine([picked.uses, own]) };
  });
}

function notAMeasure(binder: Binder, outline: Outline, name: string, site: Site): Error {
  if (!hasDimension(outline, name)) return missingField(binder, outline, name, site);
  const hint =
    site.at[0] === 'views'
      ? `Define a measure such as max(${name}) on "${outline.name}".`
      : `Put it inside an aggregate, such as sum(${name}).`;
  return fault(site, `"${name}" is a dimension, and a measure is needed here`, hint);
}

interface Home {
  readonly outline: Outline;
  readonly on: string;
}

/**
 * Binds aggregate calls, measures and arithmetic over them. A view's field has no `home`, and so no calls of its own.
 * It gives `otherName`, which is asked first about each name.
 */
export function bindFormula<Other = never>(
  binder: Binder,
  text: string,
  site: Site,
  home?: Home,
  otherName?: (name: NameSyntax, site: Site) => Promise<Resolved<Other>> | undefined,
): Promise<Typed<FormulaPart | Other>> {
  type Hole = FormulaPart | Other;
  const syntax = placingSyntaxErrors(site, () => measureSyntax(parsed(binder, text), binder.kindOf));
  const resolver: NameResolver<Hole> = {
    has: () => false,
    table: (_, { source }) => [printInline(source)],
    resolve: (name, here) => otherName?.(name, here) ?? namedMeasure(binder, name, here, home),
  };
  const resolve = async (hole: Exclude<(typeof syntax)[number], string>): Promise<Resolved<Hole>> => {
    if (hole.kind !== 'aggregate') return resolveHole(binder, hole, resolver, site);
    if (home) return { kind: 'value', ...(await bindCall(binder, hole, home, site)) };
    const hint = 'Define it under a table\'s "measures", and name that measure here.';
    throw fault({ at: site.at, within: hole.offset }, `The aggregate ${hole.name}() is not allowed here`, hint);
  };
  return typeSyntax(binder, syntax, resolve, site);
}

async function namedMeasure(
  binder: Binder,
  syntax: NameSyntax,
  site: Site,
  home: Home | undefined,
): Promise<Resolved<FormulaPart>> {
  const parameter = namedParameter(binder, syntax, site);
  if (parameter) return { kind: 'value', ...parameter };
  const route = qualifiersOf(binder, home?.outline, syntax, site, home?.on);
  const outline = outlineOf(binder, route.at(-1) ?? home?.outline.name ?? '', site);
  const measure = fieldName(syntax, (name) => outline.measures.has(name));
  const formula = await bindMeasure(binder, outline, measure, site);
  // A spelled-out path says how to reach the calls that are written on its last table.
  const extend = (inner: Path): Path => (inner[0] === outline.name ? [...route.slice(0, -1), ...inner] : inner);
  return {
    kind: 'value',
    ...formula,
    template: mapCalls(formula.template, (each) => ({ ...each, route: extend(each.route) })),
  };
}

export function mapCalls<Result>(
  template: Template<FormulaPart>,
  map: (aggregate: RoutedAggregate) => Result,
): Template<Result | ParameterReference> {
  return template.map((part) => (typeof part === 'string' || !('call' in part) ? part : map(part)));
}

function withId(call: Omit<AggregateCall, 'id'>): AggregateCall {
  const { home, name, distinct, arguments: operands, withinGroup, filter, pick } = call;
  const identity = JSON.stringify([home, name, distinct, operands, withinGroup, filter, pick]);
  const id = createHash('sha256').update(identity).digest('hex').slice(0, 16);
  return { id, home, name, distinct, arguments: operands, withinGroup, filter, type: call.type, pick };
}

/** A call is typed as a whole and then split into its clauses again, at this SQL comment. It is random, so no literal holds it. */
const SEAM = `/* ${randomUUID()} */`;

async function bindCall(binder: Binder, syntax: AggregateSyntax, home: Home, site: Site): Promise<Formula> {
  const resolver = rowResolver(binder, home.outline, home);
  const typeWith = (operands: RowSyntax) => typeRow(binder, wholeCall(syntax, operands), resolver, site);
  // A measure depends on its table's `period`: were that broken, a month's budget would be shown on its first day.
  const { period } = home.outline;
  if (period) await binder.bindDimension(home.outline, period.config.field, { ...site, at: period.at, within: 'key' });
  let typed = await typeWith(syntax.arguments);
  if (syntax.name === 'sum' && typed.type.oid === REAL)
    typed = await typeWith(['(', ...syntax.arguments, ')::double precision']);
  const [, operands = [], , withinGroup, , filter] = splitAtSeams(typed.template);
  const call = withId({
    home: home.outline.name,
    name: syntax.name,
    distinct: syntax.distinct,
    arguments: operands,
    withinGroup: syntax.withinGroup && withinGroup,
    filter: syntax.filter && filter,
    type: typed.type,
  });
  return {
    template: [{ call, route: [call.home] }],
    type: typed.type,
    uses: combine([typed.uses, ownRows(home.outline)]),
  };
}

function wholeCall({ name, distinct, order, withinGroup, filter }: AggregateSyntax, operands: RowSyntax): RowSyntax {
  const clause = (before: string, body: RowSyntax | undefined): RowSyntax =>
    body ? [before, SEAM, ...body, SEAM, ')'] : [SEAM, SEAM];
  return [
    ...clause(`${name}(${distinct ? 'distinct ' : ''}`, order ? [...operands, ' ', ...order] : operands),
    ...clause(' within group (', withinGroup),
    ...clause(' filter (where ', filter),
  ];
}

function splitAtSeams(template: RowExpression): RowExpression[] {
  const segments: (string | RowReference)[][] = [[]];
  for (const part of template) {
    const [first = '', ...rest] = typeof part === 'string' ? part.split(SEAM) : [part];
    segments.at(-1)?.push(first);
    segments.push(...rest.map((text) => [text]));
  }
  return segments.map((segment) => joinText(segment.filter((part) => part !== '')));
}

/** Applies `first`, `last` and `per` to each of the measure's aggregate calls. */
async function withPick(
  binder: Binder,
  outline: Outline,
  written: Written<MeasureConfig>,
  formula: Formula,
  site: Site,
): Promise<Formula> {
  const { config, at } = written;
  const end = config.first === undefined ? 'last' : 'first';
  const text = config[end];
  if (text === undefined) return formula;
  const place = { ...site, at: [...at, end] };
  if (ownCallsOf(formula.template).some(({ call }) => call.home !== outline.name || call.pick)) {
    throw fault(
      place,
      `"${end}" applies only to aggregates on "${written.on}" that have no "first" or "last" of their own`,
    );
  }
  const [by, per] = await Promise.all([
    bindRow(binder, outline, text, place, written),
    Promise.all(
      (config.per ?? []).map((each, index) =>
        bindRow(binder, outline, each, { ...site, at: [...at, 'per', index] }, written),
      ),
    ),
  ]);
  const pick = { end, by: by.template, per: per.map(({ template }) => template) } as const;
  const uses: Uses = combine([formula.uses, by.uses, ...per.map((each) => each.uses)]);
  return {
    ...formula,
    uses,
    template: mapCalls(formula.template, ({ call, route }) => ({ call: withId({ ...call, pick }), route })),
  };
}
