// A view's measure can be built on others that fix arguments of their own, as `revenue - last_month` is.
import type { MeasureArguments, Query } from '../../query/query.ts';
import { expressionsInQuery, fieldsInArguments, fieldsInQuery } from '../../query/walk.ts';
import { holes, type Template } from '../../sql/tree.ts';
import type { AggregateCall, View, ViewAggregate, ViewMeasure } from '../generation.ts';

/** The measure, and every measure with fixed arguments that it is built on, however deep. */
export function measuresIn(measure: ViewMeasure): ViewMeasure[] {
  const found = new Set([measure]);
  for (const { formula } of found) for (const part of holes(formula)) if ('formula' in part) found.add(part);
  return [...found];
}

/** The aggregate calls in a measure's own formula, and none of those in its parts. */
export function ownCallsOf<Part extends object>(formula: Template<Part>): Extract<Part, { call: AggregateCall }>[] {
  return holes(formula).filter((part): part is Extract<Part, { call: AggregateCall }> => 'call' in part);
}

/** The arguments that the field fixes, in itself and in its parts. */
export function fixedArgumentsOf(measure: ViewMeasure): MeasureArguments[] {
  return measuresIn(measure).flatMap((each) => each.arguments ?? []);
}

/** The arguments of all the query's measures, whether it gives them or their fields fix them. */
export function argumentsInQuery(query: Query, fields: View['fields']): MeasureArguments[] {
  const given = expressionsInQuery(query).flatMap((each) => ('arguments' in each && each.arguments) || []);
  const measures = fieldsInQuery(query)
    .flatMap((name) => fields.get(name) ?? [])
    .filter((each) => each.kind === 'measure');
  return [...given, ...measures.flatMap(fixedArgumentsOf)];
}

/** The dimensions that arguments read. A grain in `over` may be of the view's time, though nothing names it. */
export function dimensionsBehind(given: MeasureArguments, { time, fields }: View): string[] {
  return [...fieldsInArguments(given), ...(given.over?.grain && time !== undefined && fields.has(time) ? [time] : [])];
}

/** All the fields that decide which profiles take part in a query. */
export function fieldsBehind(query: Query, view: View): string[] {
  const implied = argumentsInQuery(query, view.fields).filter(({ over }) => over?.grain);
  return [...new Set([...fieldsInQuery(query), ...implied.flatMap((each) => dimensionsBehind(each, view))])];
}

export function callsOf(measure: ViewMeasure): ViewAggregate[] {
  return measuresIn(measure).flatMap(({ formula }) => ownCallsOf(formula));
}
