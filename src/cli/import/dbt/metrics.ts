// Each metric becomes a measure of the view, under its own name. An input that is filtered or shifted becomes a part.
import { remember } from '../../../query/collections.ts';
import { identifier } from '../../init/naming.ts';
import { type Entry, Unmappable } from '../entry.ts';
import type { Origin } from '../omissions.ts';
import { creditConversions, type Events } from './conversions.ts';
import { type Conversion, type Definition, type Input, inputsOf, type Metric } from './definitions.ts';
import { METRIC_TIME } from './dimensions.ts';
import { type Call, callsIn } from './filters.ts';
import type { Node } from './joins.ts';
import { MetricDimensions } from './metric-dimensions.ts';
import type { Reading } from './semantic-models.ts';
import { grainAt, isFiner, withNames } from './sql.ts';
import { type MetricsView, PARTS, type Source } from './view.ts';

/** A view's field, and what its users must know of it. */
interface Mapped {
  readonly field: Readonly<Record<string, unknown>>;
  readonly bases: readonly Node[];
  /** It is cumulative or shifted, or is built on such a metric. */
  readonly movesInTime?: boolean;
  /** It has a filter on its own time, or is built on a metric that has. */
  readonly filtersTime?: boolean;
  readonly converts?: boolean;
}

const MAX_DEPTH = 100;

export class Metrics {
  readonly #view: MetricsView;
  readonly #metrics: ReadonlyMap<string, Metric>;
  readonly #reading: Reading;
  readonly #metricDimensions: MetricDimensions;
  readonly #mapped = new Map<string, Mapped | 'begun' | 'failed'>();
  readonly #conversions = new Map<string, Source>();
  /** The definitions that are in the view. */
  readonly imported: Definition[] = [];
  #depth = 0;

  constructor(view: MetricsView, metrics: ReadonlyMap<string, Metric>, reading: Reading) {
    this.#view = view;
    this.#metrics = metrics;
    this.#reading = reading;
    this.#metricDimensions = new MetricDimensions(view, metrics);
    for (const metric of metrics.values()) this.#map(metric);
  }

  /** The bases of a metric that has been imported. */
  basesOf(name: string): readonly Node[] {
    return this.#named(name).bases;
  }

  /** The grain by which dbt groups `metric_time` for this metric, if the metric sets one. */
  usualGrainOf(name: string): string | undefined {
    const grain = this.#metrics.get(name)?.entry.at('time_granularity');
    return grain?.exists ? grainAt(grain) : undefined;
  }

  where(
    filters: readonly Entry[],
    bases: readonly Node[],
    owner: Origin & { readonly name: string },
  ): object | undefined {
    return this.#view.where(filters, bases, owner, (call) => this.#metricDimensions.nameOf(call, bases));
  }

  #map(metric: Metric): Mapped | 'begun' | 'failed' {
    return remember(this.#mapped, metric.name, () => {
      const { project, omissions } = this.#reading;
      const { entry, name } = metric;
      this.#mapped.set(name, 'begun');
      this.#depth++;
      const mapped = omissions.attempt(metric, () => {
        if (this.#depth > MAX_DEPTH) entry.refuse(`it is built on more than ${MAX_DEPTH} metrics, one on another`);
        const definition = metric.definition();
        const result = this.#define(metric, definition);
        const [label, description] = ['label', 'description'].map((key) => project.prose(entry.at(key)));
        this.#view.add(
          name,
          {
            ...result.field,
            label,
            description,
            meta: metaOf(entry),
            group: entry.at('hidden').value ? PARTS : undefined,
          },
          metric,
        );
        this.imported.push(definition);
        return result;
      });
      this.#depth--;
      return mapped ?? 'failed';
    });
  }

  #named(name: string): Mapped {
    const metric = this.#metrics.get(name);
    const mapped = metric && this.#map(metric);
    if (mapped === 'begun') throw new Unmappable(`it and ${name} are defined by each other`);
    if (typeof mapped !== 'object') throw new Unmappable(`the metric ${name} was not imported`);
    return { ...mapped, field: { sql: identifier(name) } };
  }

  #define(metric: Metric, definition: Definition): Mapped {
    const { filters } = definition;
    switch (definition.type) {
      case 'simple':
        return this.#input(metric, definition.input, filters);
      case 'cumulative':
        return this.#cumulative(metric, definition);
      case 'conversion':
        return this.#conversion(metric, definition, filters);
      default: {
        const inputs = inputsOf(definition).map((input) => ({ input, mapped: this.#input(metric, input, []) }));
        const all = inputs.map(({ mapped }) => mapped);
        const nameOf = ({ input, mapped }: (typeof inputs)[number]): string =>
          this.#asName(metric, mapped, [input.alias ?? [], `${metric.name}_${input.alias ?? input.name}`].flat());
        const named = (name: string) =>
          inputs.find(({ input }) => (input.alias ?? input.name) === name) ??
          metric.entry.refuse(`its expression names ${name}, which is none of its inputs`);
        const only = definition.type === 'derived' && /^\w+$/.test(definition.sql) && filters.length === 0;
        if (only) return named(definition.sql).mapped;
        const sql =
          definition.type === 'ratio'
            ? inputs.map(nameOf).join(' / ')
            : withNames(definition.sql, (name) => nameOf(named(name)));
        const some = (key: 'movesInTime' | 'filtersTime' | 'converts'): boolean => all.some((mapped) => mapped[key]);
        const bases = [...new Set(all.flatMap((mapped) => mapped.bases))];
        return this.#filtered(
          metric,
          {
            field: { sql },
            bases,
            movesInTime: some('movesInTime'),
            filtersTime: some('filtersTime'),
            converts: some('converts'),
          },
          filters,
        );
      }
    }
  }

  /** SQL for a field inside another's: its own if that is all it has, and else the name of a part. */
  #asName(metric: Metric, { field }: Mapped, wishes: readonly string[]): string {
    const isPlain = Object.entries(field).every(([key, value]) => key === 'sql' || value === undefined);
    return isPlain ? String(field.sql) : identifier(this.#view.part(wishes, field, metric));
  }

  #input(metric: Metric, input: Input, more: readonly Entry[]): Mapped {
    const { kind, name, ago, atStartOf, whenEmpty, filters } = input;
    const source = kind === 'measure' ? this.#view.sourceOf(name) : undefined;
    const plain = source
      ? { field: this.#view.measureField(source, whenEmpty), bases: [source.base] }
      : this.#named(name);
    const mapped = this.#filtered(metric, plain, [...filters, ...more]);
    if (!ago && !atStartOf) return mapped;
    return { ...movedInTime(mapped), field: { ...mapped.field, ago, at_start_of: atStartOf } };
  }

  #filtered(metric: Metric, mapped: Mapped, filters: readonly Entry[]): Mapped {
    if (filters.length === 0) return mapped;
    if (mapped.converts)
      throw new Unmappable('it filters a conversion metric, which in dbt changes the events that get the credit');
    const isTime = ({ name }: Call): boolean =>
      mapped.bases.some((base) => base.time && this.#view.meanings(base).get(name)?.element === base.time);
    const where = this.where(filters, mapped.bases, metric);
    const filtered = {
      ...mapped,
      field: { ...mapped.field, where },
      filtersTime: mapped.filtersTime || filters.flatMap(callsIn).some(isTime),
    };
    return mapped.movesInTime && filters.flatMap(callsIn).some(isTime) ? movedInTime(filtered) : filtered;
  }

  /**
   * dbt computes a cumulative metric for each day, or whatever its time's grain is, and for a longer period takes the
   * first, last or average of those. A window here ends where the period does, which is "last".
   */
  #cumulative(
    metric: Metric,
    { input, filters, rolling, toDate, take }: Extract<Definition, { type: 'cumulative' }>,
  ): Mapped {
    const mapped = movedInTime(this.#input(metric, input, filters));
    const window = { ...mapped.field, rolling, to_date: rolling ? undefined : (toDate ?? 'all') };
    const grain = mapped.bases
      .map(({ time }) => time?.grain ?? 'day')
      .reduce((a, b) => (isFiner(a, b) ? b : a), 'minute');
    if (take === 'last') return { ...mapped, field: window };
    return { ...mapped, field: { ...window, over: { grain, take }, requires: [METRIC_TIME] } };
  }

  #conversion(metric: Metric, definition: Conversion, filters: readonly Entry[]): Mapped {
    const events = this.#events(definition.base, filters);
    const conversions = this.#events(definition.conversion, []);
    const { source, laterFilters } = creditConversions(
      this.#view,
      metric,
      definition,
      [events, conversions],
      this.#conversions,
    );
    const measured = (each: Source, own: readonly Entry[], whenEmpty?: string): Mapped =>
      this.#filtered(metric, { field: this.#view.measureField(each, whenEmpty), bases: [each.base] }, own);
    const converted = measured(source, laterFilters, conversions.whenEmpty);
    if (!definition.isRate) return { ...converted, converts: true };
    const all = measured(events, events.filters, events.whenEmpty);
    const sql = `${this.#asName(metric, converted, [`${metric.name}_conversions`])} / ${this.#asName(metric, all, [`${metric.name}_base`])}`;
    return { field: { sql }, bases: [events.base, source.base], converts: true, filtersTime: all.filtersTime };
  }

  /** The newer spelling names a simple metric where the older names its measure. */
  #events(input: Input, more: readonly Entry[]): Events & Pick<Input, 'whenEmpty'> {
    const filters = [...input.filters, ...more];
    if (input.kind === 'measure') return { ...this.#view.sourceOf(input.name), filters, whenEmpty: input.whenEmpty };
    const definition = this.#metrics.get(input.name)?.definition();
    if (definition?.type !== 'simple') throw new Unmappable(`${input.name} is not a simple metric`);
    return this.#events(definition.input, [...definition.filters, ...filters]);
  }
}

function metaOf(metric: Entry): object | undefined {
  const meta = metric.at('config', 'meta').or(metric.at('meta'));
  return meta.keys().length > 0 ? (meta.value as object) : undefined;
}

/** In dbt, a filter on the time of such a metric picks the periods that are shown. In a field, it would pick the rows. */
function movedInTime(mapped: Mapped): Mapped {
  if (mapped.filtersTime)
    throw new Unmappable(
      'it has both a window or an offset and a filter on its own time; filter the time in the query',
    );
  return { ...mapped, movesInTime: true };
}
