// Reads semantic models in both of dbt's spellings: under `semantic_models`, and inside a model's own properties.
import { isMapping } from '../../../model/merge.ts';
import { quoteName } from '../../../sql/print.ts';
import type { Entry } from '../entry.ts';
import type { Omissions, Origin } from '../omissions.ts';
import { isEnabled, nameOf, type Project, type Relation } from './project.ts';
import { grainAt, sqlAt, truncated } from './sql.ts';

export interface Element extends Origin {
  readonly name: string;
  /** Over the relation's columns. */
  readonly sql: string;
  readonly label?: string;
  readonly description?: string;
}

export interface Entity extends Element {
  /** `primary`, `unique`, `natural` or `foreign`. */
  readonly type: string;
}

export interface Dimension extends Element {
  /** Set for a time. Its `sql` is then cut to this grain, and `stored` is not. */
  readonly grain?: string;
  readonly stored: string;
  readonly isPartition: boolean;
  readonly validity?: 'start' | 'end';
}

/** Its `sql` is the value that is aggregated. */
export interface Measure extends Element {
  /** The aggregate call over some value. */
  aggregate(value: string): string;
  /** Here such a measure is 0 when it has no rows. */
  readonly isSumOrCount: boolean;
  readonly time: string | undefined;
  readonly pick?: { readonly end: 'first' | 'last'; readonly time: string; readonly per: readonly string[] };
}

export interface SemanticModel extends Origin {
  readonly name: string;
  readonly relation: Relation;
  readonly description?: string;
  readonly primaryEntity?: string;
  readonly entities: readonly Entity[];
  readonly dimensions: readonly Dimension[];
  readonly measures: readonly Measure[];
}

export interface Reading {
  readonly project: Project;
  readonly omissions: Omissions;
}

/** An element's own keys, and the column that it is written on, if it is. */
interface Written {
  readonly entry: Entry;
  readonly column?: Entry;
}

const AGGREGATES: Readonly<Record<string, (value: string) => string>> = {
  sum: (value) => (value === '1' ? 'count(*)' : `sum(${value})`),
  count: (value) => (value === '1' ? 'count(*)' : `count(${value})`),
  count_distinct: (value) => `count(distinct ${value})`,
  sum_boolean: (value) => `count(*) filter (where ${value})`,
  min: (value) => `min(${value})`,
  max: (value) => `max(${value})`,
  average: (value) => `avg(${value})`,
  avg: (value) => `avg(${value})`,
};

export function readSemanticModels(reading: Reading): SemanticModel[] {
  const { project } = reading;
  const aggregations = project.list('metrics', 'metric').flatMap((metric) => aggregationOf(metric) ?? []);
  const isOf = (model: Entry) => (measure: Entry) => measure.at('semantic_model').value === nameOf(model);
  const apart = project.list('semantic_models', 'semantic_model').map((entry) =>
    readModel(reading, entry, nameOf(entry), () => ({
      relation: entry.at('node_relation').exists
        ? project.nodeRelation(entry.at('node_relation'))
        : project.relationAt(entry.at('model')),
      entities: entry
        .at('entities')
        .items()
        .map((each) => ({ entry: each })),
      dimensions: entry
        .at('dimensions')
        .items()
        .map((each) => ({ entry: each })),
      measures: [...entry.at('measures').items(), ...aggregations.filter(isOf(entry))],
    })),
  );
  const inline = inlineModels(project).map((entry) => {
    const written = (key: string, derived: string): Written[] => [
      ...entry
        .at('columns')
        .items()
        .flatMap((column) => (column.at(key).exists ? { entry: column.at(key), column } : [])),
      ...entry
        .at('derived_semantics', derived)
        .items()
        .map((each) => ({ entry: each })),
    ];
    return readModel(reading, entry, nameOf(entry), () => ({
      relation: project.relationOf(entry.at('name').text()),
      entities: written('entity', 'entities'),
      dimensions: written('dimension', 'dimensions'),
      measures: entry
        .at('metrics')
        .items()
        .filter((metric) => metric.at('agg').exists && isEnabled(metric)),
    }));
  });
  return [...apart, ...inline].filter((model) => model !== undefined);
}

/** In MetricFlow's own files, a simple metric of the newer spelling names its semantic model. Gives it as a measure. */
export function aggregationOf(metric: Entry): Entry | undefined {
  const settings = metric.at('type_params');
  const { value } = settings.at('metric_aggregation_params');
  if (!isMapping(value)) return undefined;
  return metric.withValue({ ...value, name: metric.at('name').value, expr: settings.at('expr').value });
}

/** The models whose own properties hold a semantic model. */
export function inlineModels(project: Project): Entry[] {
  return [...project.models.values()].filter(
    (model) => model.at('semantic_model').value && isEnabled(model.at('semantic_model')),
  );
}

function readModel(
  reading: Reading,
  entry: Entry,
  name: string,
  parts: () => { relation: Relation; entities: Written[]; dimensions: Written[]; measures: Entry[] },
): SemanticModel | undefined {
  const { project, omissions } = reading;
  const origin = { entry, what: `semantic model ${name}` };
  const each = <Read>(
    kind: string,
    list: readonly Written[],
    read: (element: Element, written: Written) => Read,
  ): Read[] =>
    list.flatMap((written) => {
      const origin = {
        entry: written.entry,
        what: `${kind} ${nameOf(written.entry.at('name').exists ? written.entry : (written.column ?? written.entry))}`,
      };
      return omissions.attempt(origin, () => read(readElement(project, written, origin), written)) ?? [];
    });
  return omissions.attempt(origin, () => {
    const { relation, entities, dimensions, measures } = parts();
    const time = entry.at('defaults', 'agg_time_dimension').or(entry.at('agg_time_dimension'));
    const model = {
      ...origin,
      name,
      relation,
      description: project.prose(entry.at('description')),
      primaryEntity: entry.at('primary_entity').optionalText()?.toLowerCase(),
      entities: each('entity', entities, (element, written) => ({ ...element, type: typeOf(written.entry) })),
      dimensions: each('dimension', dimensions, readDimension),
      measures: each(
        'measure',
        measures.map((measure) => ({ entry: measure })),
        (element) => readMeasure(element, time),
      ),
    };
    requireJoinTimes(
      model.dimensions,
      dimensions.map((written) => written.entry),
    );
    return model;
  });
}

/** Without its validity window or its partition, a model would be joined to other rows than dbt joins it to. */
export function requireJoinTimes(kept: readonly Origin[], written: readonly Entry[]): void {
  const lost = written.find(
    (entry) => (entry.at('is_partition').value || validityOf(entry)) && !kept.some((each) => each.entry === entry),
  );
  lost?.refuse('its joins depend on a dimension that was left out');
}

function readElement(project: Project, { entry, column = entry }: Written, origin: Origin): Element {
  const name = entry.at('name').or(column.at('name'));
  const isQuoted = column.at('quote').value === true;
  return {
    ...origin,
    name: name.text().toLowerCase(),
    sql: isQuoted ? quoteName(column.at('name').text()) : sqlAt(entry.at('expr').or(column.at('name'))),
    label: project.prose(entry.at('label')),
    description: project.prose(entry.at('description').or(column.at('description'))),
  };
}

/** On a column, `entity: primary` is short for `entity: { type: primary }`. */
function typeOf(entry: Entry): string {
  return (typeof entry.value === 'string' ? entry : entry.at('type')).text().toLowerCase();
}

function validityOf(entry: Entry): Dimension['validity'] {
  const validity = entry.at('type_params', 'validity_params').or(entry.at('validity_params'));
  if (validity.at('is_start').value) return 'start';
  return validity.at('is_end').value ? 'end' : undefined;
}

function readDimension(element: Element, { entry, column = entry }: Written): Dimension {
  const grain =
    typeOf(entry) === 'time'
      ? grainAt(entry.at('type_params', 'time_granularity').or(column.at('granularity')))
      : undefined;
  return {
    ...element,
    grain,
    sql: grain ? truncated(element.sql, grain) : element.sql,
    stored: element.sql,
    isPartition: entry.at('is_partition').value === true,
    validity: validityOf(entry),
  };
}

function readMeasure(element: Element, defaultTime: Entry): Measure {
  const { entry } = element;
  const kind = entry.at('agg').text().toLowerCase();
  const aggregate = (Object.hasOwn(AGGREGATES, kind) && AGGREGATES[kind]) || percentileOf(entry, kind);
  const time = entry.at('agg_time_dimension').or(defaultTime).optionalText()?.toLowerCase();
  return {
    ...element,
    aggregate,
    isSumOrCount: /^(sum|count)/.test(kind),
    time,
    pick: pickOf(entry.at('non_additive_dimension')),
  };
}

/** Where dbt allows an estimate, this is the exact value. */
function percentileOf(entry: Entry, kind: string): Measure['aggregate'] {
  if (kind !== 'median' && kind !== 'percentile') entry.at('agg').refuse(`the aggregation "${kind}" is not known`);
  const written =
    kind === 'median' ? 0.5 : Number(entry.at('agg_params', 'percentile').or(entry.at('percentile')).text());
  if (!(written >= 0 && written <= 100)) entry.refuse('its percentile is not a number from 0 to 1');
  const fraction = written > 1 ? `${written} / 100.0` : written;
  const isDiscrete =
    entry.at('agg_params', 'use_discrete_percentile').value === true ||
    /^discrete$/i.test(String(entry.at('percentile_type').value));
  return (value) => `percentile_${isDiscrete ? 'disc' : 'cont'}(${fraction}) within group (order by ${value})`;
}

function pickOf(entry: Entry): Measure['pick'] {
  if (!entry.exists) return undefined;
  const choice = entry.at('window_choice').or(entry.at('window_agg')).optionalText()?.toLowerCase() ?? 'min';
  if (choice !== 'min' && choice !== 'max') entry.refuse(`its window must be min or max, and is "${choice}"`);
  const per = entry.at('window_groupings').or(entry.at('group_by')).items();
  return {
    end: choice === 'min' ? 'first' : 'last',
    time: entry.at('name').text().toLowerCase(),
    per: per.map((each) => each.text().toLowerCase()),
  };
}
