// MetricFlow credits each conversion to the latest base event of the same entity in the window before it, and groups it by
// that event's dimensions. So conversions get a table of their own, whose rows are the base events that earned them.
import { identifier } from '../../init/naming.ts';
import { type Entry, Unmappable } from '../entry.ts';
import type { Origin } from '../omissions.ts';
import type { Conversion } from './definitions.ts';
import { callsIn } from './filters.ts';
import type { Node } from './joins.ts';
import { bracketed, isFiner, truncated } from './sql.ts';
import { Table } from './tables.ts';
import type { MetricsView, Source } from './view.ts';

/** One side of a conversion. */
export interface Events extends Source {
  readonly filters: readonly Entry[];
}

export interface Credited {
  readonly source: Source;
  /** The filters that hold alike for all of an entity's events, and so can wait until the credit is given. */
  readonly laterFilters: readonly Entry[];
}

/** `known` has the tables that earlier metrics made, by their SQL. */
export function creditConversions(
  view: MetricsView,
  metric: Origin & { readonly name: string },
  definition: Conversion,
  [events, conversions]: readonly [Events, Events],
  known: Map<string, Source>,
): Credited {
  const laterFilters = events.filters.filter((filter) =>
    callsIn(filter).every(({ name }) => view.meanings(events.base).get(name)?.route.entities[0] === definition.entity),
  );
  if (events.measure.pick || conversions.measure.pick) throw new Unmappable('it converts a semi-additive measure');
  const earlier = { ...events, filters: events.filters.filter((filter) => !laterFilters.includes(filter)) };
  const query = creditQuery(view, definition, earlier, conversions);
  const key = `${conversions.measure.name} ${query}`;
  const source = known.get(key) ?? addTable(view, metric, query, events.base, conversions);
  known.set(key, source);
  return { source, laterFilters };
}

function addTable(
  view: MetricsView,
  metric: Origin & { readonly name: string },
  query: string,
  base: Node,
  conversions: Source,
): Source {
  const measure = {
    ...conversions.measure,
    name: 'conversions',
    time: base.time?.name,
    sql: conversions.measure.sql === '1' ? '1' : 'conversion_value',
  };
  const description = `A row of ${base.table.name} for each row of ${conversions.base.table.name} that it led to.`;
  const model = { ...base.table.model, ...metric, description, measures: [measure] };
  const name = view.tableNames.take(`${metric.name}_events`);
  const table = new Table(
    { draft: view.draft, names: view.tableNames },
    name,
    model,
    { key: [], references: [], columns: new Map() },
    query,
  );
  return { base: view.addBase(view.joins.root(table, base.time)), measure };
}

function creditQuery(
  view: MetricsView,
  { entity, window, constants }: Conversion,
  events: Events,
  conversions: Events,
): string {
  const [eventTime, conversionTime] = [events.base.time, conversions.base.time];
  if (!eventTime?.grain || !conversionTime?.grain) throw new Unmappable('its measures have no time dimension');
  // Both times are compared at the coarser of their grains.
  const grain = isFiner(eventTime.grain, conversionTime.grain) ? conversionTime.grain : eventTime.grain;
  const [at, convertedAt] = [eventTime, conversionTime].map((time) =>
    time.grain === grain ? time.sql : truncated(time.stored, grain),
  );
  const pairs = [[entity, entity] as const, ...constants].map(([own, other], index) => ({
    name: identifier(index === 0 ? 'conversion_entity' : `conversion_property_${index}`),
    event: propertyOf(events.base, own),
    conversion: propertyOf(conversions.base, other),
  }));
  const selected = [
    'row_number() over () as conversion_row',
    `${convertedAt} as conversion_time`,
    `${conversions.measure.sql} as conversion_value`,
    ...pairs.map(({ name, conversion }) => `${conversion} as ${name}`),
  ];
  const span = window && (window.grain === 'quarter' ? `${3 * window.count} months` : window.text);
  const matches = [
    ...pairs.map(({ name, event }) => `${bracketed(event)} = ${name}`),
    `${at} <= conversion_time`,
    ...(span ? [`${at} > conversion_time - interval '${span}'`] : []),
    ...view.ownConditions(events.base, events.filters),
  ];
  const kept = view.ownConditions(conversions.base, conversions.filters).join(' and ');
  return [
    'select distinct on (conversion_row) event.*, conversion_value',
    'from (',
    `  select ${selected.join(',\n    ')}`,
    `  from ${identifier(conversions.base.table.name)}${kept && ` where ${kept}`}`,
    ') conversion',
    `join ${identifier(events.base.table.name)} event on ${matches.join('\n  and ')}`,
    // dbt takes any one of several events at the same time. This takes the same one in every query.
    `order by conversion_row, ${eventTime.stored} desc, event::text`,
  ].join('\n');
}

function propertyOf({ table: { model } }: Node, name: string): string {
  const element = [...model.entities, ...model.dimensions].find((each) => each.name === name.split('__').at(-1));
  if (!element) throw new Unmappable(`${model.name} has no entity or dimension ${name}`);
  return element.sql;
}
