// Reads metrics in both of dbt's spellings into one form. The older keeps its settings under `type_params`, and builds on
// measures. The newer has them on the metric, and builds on other metrics.
import type { Entry } from '../entry.ts';
import type { Origin } from '../omissions.ts';
import { filtersAt } from './filters.ts';
import { isEnabled, nameOf, type Project } from './project.ts';
import { aggregationOf, inlineModels } from './semantic-models.ts';
import { grainAt, spanAt, sqlAt } from './sql.ts';

/** A measure or a metric, as another metric takes it. */
export interface Input {
  readonly kind: 'measure' | 'metric';
  readonly name: string;
  readonly alias?: string;
  readonly filters: readonly Entry[];
  readonly ago?: string;
  readonly atStartOf?: string;
  readonly whenEmpty?: string;
  readonly fillsPeriods?: boolean;
}

export interface Conversion {
  readonly type: 'conversion';
  readonly base: Input;
  readonly conversion: Input;
  readonly entity: string;
  readonly window?: ReturnType<typeof spanAt>;
  readonly isRate: boolean;
  /** Pairs of a base's and a conversion's property that must be equal. */
  readonly constants: readonly (readonly [string, string])[];
}

export type Definition = { readonly filters: readonly Entry[] } & (
  | { readonly type: 'simple'; readonly input: Input }
  | { readonly type: 'ratio'; readonly numerator: Input; readonly denominator: Input }
  | { readonly type: 'derived'; readonly sql: string; readonly inputs: readonly Input[] }
  | {
      readonly type: 'cumulative';
      readonly input: Input;
      readonly rolling?: string;
      readonly toDate?: string;
      readonly take: string;
    }
  | Conversion
);

export interface Metric extends Origin {
  readonly name: string;
  /** Throws if it cannot be mapped. */
  definition(): Definition;
}

const INPUT_KEYS = [
  'name',
  'filter',
  'alias',
  'offset_window',
  'offset_to_grain',
  'join_to_timespine',
  'fill_nulls_with',
];
const TAKES: Readonly<Record<string, string>> = { first: 'first', last: 'last', average: 'avg' };

/** By name. A measure with `create_metric` is a metric too, unless one of that name is written out. */
export function readMetrics(project: Project): Map<string, Metric> {
  const metricOf = (entry: Entry, definition: () => Definition): [string, Metric] => {
    const name = nameOf(entry).toLowerCase();
    return [name, { entry, what: `metric ${name}`, name, definition }];
  };
  const measures = project.list('semantic_models', 'semantic_model').flatMap((model) => model.at('measures').items());
  const created = measures.filter((measure) => measure.at('create_metric').value === true);
  const written = [
    ...inlineModels(project).flatMap((model) => model.at('metrics').items()),
    ...project.list('metrics', 'metric'),
  ];
  return new Map([
    ...created.map((entry) =>
      metricOf(entry, () => ({ type: 'simple', input: inputAt(entry.at('name'), 'measure'), filters: [] })),
    ),
    ...written.filter(isEnabled).map((entry) => metricOf(entry, () => definitionOf(entry))),
  ]);
}

function definitionOf(metric: Entry): Definition {
  if (metric.at('model').exists || metric.at('calculation_method').exists)
    metric.refuse('it is written for the dbt_metrics package, which dbt 1.6 replaced');
  const settings = metric.at('type_params').or(metric);
  const filters = filtersAt(metric.at('filter'));
  const aggregates = metric.at('agg').exists || aggregationOf(metric) !== undefined;
  const type = aggregates ? 'simple' : metric.at('type').text().toLowerCase();
  const either = (holder: Entry, measure: string, other: string): Input =>
    holder.at(other).exists ? inputAt(holder.at(other), 'metric') : inputAt(holder.at(measure), 'measure');
  switch (type) {
    case 'simple': {
      const input = aggregates
        ? { ...inputAt(metric.at('name'), 'measure'), ...fillingAt(settings) }
        : inputAt(settings.at('measure'), 'measure');
      return { type, filters, input };
    }
    case 'ratio':
      return {
        type,
        filters,
        numerator: inputAt(settings.at('numerator'), 'metric'),
        denominator: inputAt(settings.at('denominator'), 'metric'),
      };
    case 'derived': {
      const inputs = settings.at('metrics').or(settings.at('input_metrics')).items();
      return {
        type,
        filters,
        sql: sqlAt(settings.at('expr')),
        inputs: inputs.map((input) => inputAt(input, 'metric')),
      };
    }
    case 'cumulative': {
      const setting = (key: string): Entry => settings.at('cumulative_type_params', key).or(settings.at(key));
      const [window, toDate, take] = [setting('window'), setting('grain_to_date'), setting('period_agg')];
      if (window.exists && toDate.exists) window.refuse('it has both a window and a grain_to_date');
      return {
        type,
        filters,
        input: setting('metric').exists
          ? inputAt(setting('metric'), 'metric')
          : either(settings, 'measure', 'input_metric'),
        rolling: window.exists ? spanAt(window).text : undefined,
        toDate: toDate.exists ? grainAt(toDate) : undefined,
        take:
          TAKES[take.optionalText()?.toLowerCase() ?? 'first'] ??
          take.refuse(`the period_agg "${take.text()}" is not known`),
      };
    }
    case 'conversion': {
      const own = settings.at('conversion_type_params').or(settings);
      const property = (pair: Entry, side: string): string => pair.at(`${side}_property`).text().toLowerCase();
      return {
        type,
        filters,
        base: either(own, 'base_measure', 'base_metric'),
        conversion: either(own, 'conversion_measure', 'conversion_metric'),
        entity: own.at('entity').text().toLowerCase(),
        window: own.at('window').exists ? spanAt(own.at('window')) : undefined,
        isRate: !/^conversions?$/i.test(own.at('calculation').optionalText() ?? ''),
        constants: own
          .at('constant_properties')
          .items()
          .map((pair) => [property(pair, 'base'), property(pair, 'conversion')]),
      };
    }
    default:
      return metric.at('type').refuse(`the type "${type}" is not known`);
  }
}

function inputAt(entry: Entry, kind: Input['kind']): Input {
  entry.refuseKeysOtherThan(INPUT_KEYS);
  const [ago, atStartOf] = [entry.at('offset_window'), entry.at('offset_to_grain')];
  return {
    kind,
    name: entry.at('name').or(entry).text().toLowerCase(),
    alias: entry.at('alias').optionalText()?.toLowerCase(),
    filters: filtersAt(entry.at('filter')),
    ago: ago.exists ? spanAt(ago).text : undefined,
    atStartOf: atStartOf.exists ? grainAt(atStartOf) : undefined,
    ...fillingAt(entry),
  };
}

function fillingAt(entry: Entry): Pick<Input, 'whenEmpty' | 'fillsPeriods'> {
  const whenEmpty = entry.at('fill_nulls_with').optionalText();
  if (whenEmpty !== undefined && !/^-?\d+(\.\d+)?$/.test(whenEmpty))
    entry.at('fill_nulls_with').refuse('"fill_nulls_with" is not a number');
  return { whenEmpty, fillsPeriods: entry.at('join_to_timespine').value === true };
}

export function inputsOf(definition: Definition): readonly Input[] {
  if (definition.type === 'derived') return definition.inputs;
  if (definition.type === 'ratio') return [definition.numerator, definition.denominator];
  return definition.type === 'conversion' ? [definition.base, definition.conversion] : [definition.input];
}
