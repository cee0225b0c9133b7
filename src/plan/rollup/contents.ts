import { abilityOf } from '../../access/ability.ts';
import type { Path } from '../../bind/generation.ts';
import { certain } from '../../query/collections.ts';
import type { DataType } from '../../query/data-type.ts';
import { isOwnGrain } from '../../query/periods.ts';
import type { Dimension } from '../../query/query.ts';
import { name, or, parameter, type Sql, select, sql, TRUE, text } from '../../sql/tree.ts';
import { storedTime } from '../calendars/stored-times.ts';
import type { Context } from '../context.ts';
import { dimensionType } from '../dimensions.ts';
import { splitOfAggregate } from '../logical/scan.ts';
import { aggregate } from '../operators/aggregate.ts';
import { scanRaw } from '../operators/scan.ts';
import type { Call } from '../operators/stream.ts';
import type { Node } from '../rows/joins.ts';
import { nodesFrom, pathOf } from '../rows/joins.ts';
import { ViewRows } from '../rows/view-rows.ts';
import { asStored, periodEnd, type Typed, timeAs } from '../time-sql.ts';
import { COLUMNS, type PartLayout, type Periods, storedType } from './part.ts';

type Time = NonNullable<PartLayout['time']>;

/** The names of a layout's columns, in order. */
export function columnsOf({ fields, time, parents, scan }: PartLayout): string[] {
  return [
    ...fields.map((_, index) => COLUMNS.field(index)),
    ...parents.map((_, index) => COLUMNS.parent(index)),
    ...(time ? [COLUMNS.period] : []),
    ...scan.aggregates.flatMap((each, index) =>
      (splitOfAggregate(each)?.combiners ?? ['whole']).map((_, piece) => COLUMNS.value(index, piece)),
    ),
  ];
}

export function periodDimension({ field, grain }: Time): Extract<Dimension, { kind: 'grain' }> {
  return { kind: 'grain', name: field, grain };
}

export function periodType(time: Time, context: Context): DataType {
  return dimensionType(periodDimension(time), context);
}

function viewRowsOf({ scan }: PartLayout, context: Context): ViewRows {
  return new ViewRows(scan.base, scan.steps, scan.once, context);
}

/** Every table that the layout's query joins, in each place where it does. */
export function joinedNodes(layout: PartLayout, context: Context): Node[] {
  const view = viewRowsOf(layout, context);
  scanRaw(layout.scan, context, view);
  return nodesFrom(view.rows.joins.base);
}

/** The joined parents whose absence would hide a base row from some profile. */
export function restrictedParents(layout: PartLayout): Path[] {
  const context = layout.newContext();
  const profiles = [...context.generation.profiles.values()].filter(
    ({ always, views }) => always || views.includes(context.view.name),
  );
  const abilities = profiles.map((profile) => abilityOf(context.generation, profile));
  const cascades = (node: Node): boolean => !node.from || (!node.isChild && cascades(node.from));
  return joinedNodes(layout, context)
    .filter((node) => node.from && cascades(node) && abilities.some((each) => each.restricts(node.table)))
    .map(pathOf);
}

/** The query that gives the layout's rows, or only those of some periods. It adds its key checks to the context. */
export function contentsOf(layout: PartLayout, context: Context, periods?: Periods): Sql {
  const { scan, fields, time, parents } = layout;
  const view = viewRowsOf(layout, context);
  const source = (field: string): Typed => {
    const { expression, type } = certain(context.dimension(field).byBase.get(scan.base), field);
    const stored = storedTime(expression, view.rows, (path) => view.rows.at(path));
    return { sql: view.rows.values.seen(view.rows.joins.base, expression), type, stored };
  };
  const period = time && view.dimension(periodDimension(time));
  const groups = [
    ...fields.map((field) => {
      const [own, type] = [source(field), storedType(field, scan.base, context)];
      // The cast drops a length or scale, which the source's column could outgrow.
      return sql`(${type === own.type ? own.sql : view.dimension({ kind: 'field', name: field })})::${text(type.sql)}`;
    }),
    ...parents.map((path) => sql`(${view.rows.at(path).present})`),
    ...(period ? [period] : []),
  ];
  const stream = scanRaw({ ...scan, dimensions: [] }, context, view);
  const only =
    time && period && periods
      ? [nearPeriods(source(time.field), periods, time, context), inPeriods(period, periods, time, context)]
      : [];
  const calls = stream.calls.flatMap(pieces);
  const grouped = aggregate({ ...stream, where: [...stream.where, ...only], groups, calls }, context);
  const names = columnsOf(layout);
  return select({
    with: context.sharedQueries,
    columns: [...grouped.groups, ...grouped.values].map((each, index) => sql`${each} as ${name(names[index] ?? '')}`),
    from: grouped.from,
    where: grouped.where,
    groupBy: groups.map((_, index) => text(`${index + 1}`)),
  });
}

/** One call for each stored column of a call. */
function pieces(call: Call): Call[] {
  const { split } = call;
  if (!split) return [call];
  return split.combiners.map((_, index) => ({
    ...call,
    whole: (inputs, condition) => certain(split.parts(inputs, condition)[index], 'a part'),
  }));
}

/** Whether a period is one of these. The condition is true or false and never null, so it can be negated. */
export function inPeriods(period: Sql, periods: Periods, time: Time, context: Context): Sql {
  const listed = parameter(
    periods.filter((each) => each !== null),
    `${periodType(time, context).sql}[]`,
  );
  const isListed = sql`${period} = any(${listed})`;
  return periods.includes(null)
    ? sql`(${period} is null or ${isListed})`
    : sql`(${period} is not null and ${isListed})`;
}

/** A looser test of the bare time, which an index can serve. The slack covers a clock change at a period's edge. */
function nearPeriods(source: Typed, periods: Periods, time: Time, context: Context): Sql {
  const type = periodType(time, context);
  const slack = text(time.zone && time.grain !== 'MINUTE' ? "interval '2 hours'" : "interval '0'");
  const ranges = periods.map((period) => {
    // The period null also holds the rows that lie outside an own calendar.
    if (period === null) return isOwnGrain(time.grain) ? TRUE : sql`${source.sql} is null`;
    const start = parameter(period, type.sql);
    const end = periodEnd({ sql: start, type }, time.grain, context);
    const [from, to] = [start, end].map((bound) => timeAs({ sql: bound, type }, source.type, context)) as [Sql, Sql];
    const { stored } = source;
    if (!stored) return sql`${source.sql} between ${from} - ${slack} and ${to} + ${slack}`;
    return sql`${stored.sql} between ${asStored(from, stored)} - interval '1 day' and ${asStored(to, stored)} + interval '1 day'`;
  });
  return or(ranges);
}
