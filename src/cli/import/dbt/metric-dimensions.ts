// A filter can hold `Metric('bookings', group_by=['listing'])`, the metric's value for each listing. Each measure behind it
// becomes a `sql:` table with a row for each listing that it has. A dimension that is made from a measure would differ:
// it needs a table of all listings, and gives 0 where dbt has no row.
import { remember } from '../../../query/collections.ts';
import { identifier, plainName } from '../../init/naming.ts';
import { oneOrList } from '../draft.ts';
import { type Entry, Unmappable } from '../entry.ts';
import type { Input, Metric } from './definitions.ts';
import type { Call } from './filters.ts';
import type { Node } from './joins.ts';
import { bracketed, withNames } from './sql.ts';
import type { MetricsView } from './view.ts';

const MAX_DEPTH = 8;

export class MetricDimensions {
  readonly #view: MetricsView;
  readonly #metrics: ReadonlyMap<string, Metric>;
  /** By their SQL. */
  readonly #tables = new Map<string, string>();

  constructor(view: MetricsView, metrics: ReadonlyMap<string, Metric>) {
    this.#view = view;
    this.#metrics = metrics;
  }

  /** Gives these bases the dimension, and returns its name, such as `listing__bookings`. */
  nameOf({ name, groupBy = [] }: Call, bases: readonly Node[]): string {
    const [group, ...others] = groupBy;
    const metric = this.#metrics.get(name);
    if (!metric) throw new Unmappable(`it is filtered by the metric ${name}, which does not exist`);
    if (!group || others.length > 0 || bases.length === 0)
      throw new Unmappable(`it is filtered by ${name}, which needs a metric and exactly one entity`);
    const entity = group.split('__').at(-1) ?? group;
    const entries = this.#view.childrenFirst(bases).map((base) => {
      const by = this.#ownSql(base, entity);
      return this.#formula({ kind: 'metric', name, filters: [] }, [], 0, (input, filters) => {
        const table = this.#tableOf(input, filters, group, metric);
        this.#view.joins.declare(base, table, { by }, metric);
        return `${identifier(base.name)}.${table}.value`;
      });
    });
    return this.#view.part([`${entity}__${name}`], { sql: oneOrList(entries) }, metric);
  }

  #formula(
    input: Input,
    outer: readonly Entry[],
    depth: number,
    sqlOf: (measure: Input, filters: readonly Entry[]) => string,
  ): string {
    const filters = [...outer, ...input.filters];
    if (input.kind === 'measure') return sqlOf(input, filters);
    const definition =
      depth < MAX_DEPTH && !input.ago && !input.atStartOf ? this.#metrics.get(input.name)?.definition() : undefined;
    const inner = (each: Input | undefined): string =>
      each ? bracketed(this.#formula(each, [...filters, ...(definition?.filters ?? [])], depth + 1, sqlOf)) : refuse();
    const refuse = (): never => {
      throw new Unmappable(`it is filtered by ${input.name}, which cannot be computed for each entity without a time`);
    };
    switch (definition?.type) {
      case 'simple':
        return inner(definition.input);
      case 'cumulative':
        return definition.rolling || definition.toDate ? refuse() : inner(definition.input);
      case 'ratio':
        return `${inner(definition.numerator)}::numeric / nullif(${inner(definition.denominator)}::numeric, 0)`;
      case 'derived':
        return withNames(definition.sql, (name) =>
          inner(definition.inputs.find((each) => (each.alias ?? each.name) === name)),
        );
      default:
        return refuse();
    }
  }

  #tableOf({ name, whenEmpty }: Input, filters: readonly Entry[], group: string, metric: Metric): string {
    const { base, measure } = this.#view.sourceOf(name);
    if (measure.pick) throw new Unmappable(`it is filtered by the semi-additive measure ${name}`);
    const call = measure.aggregate(measure.sql);
    const kept = this.#view.ownConditions(base, filters).join(' and ');
    const sql = [
      `select ${this.#ownSql(base, group)} as entity, ${whenEmpty === undefined ? call : `coalesce(${call}, ${whenEmpty})`} as value`,
      `from ${identifier(base.table.name)}${kept && ` where ${kept}`} group by 1`,
    ].join('\n');
    return remember(this.#tables, sql, () => {
      const table = this.#view.tableNames.take(plainName(`${name}_per_${group}`, 'table'));
      this.#view.draft.set(['tables', table], { sql, key: 'entity' }, metric);
      return table;
    });
  }

  #ownSql(base: Node, entity: string): string {
    const { route, element } = this.#view.meanings(base).get(entity) ?? {};
    if (element && route?.path.length === 0) return element.sql;
    throw new Unmappable(
      `it is filtered by a metric for each ${entity}, which is not an entity of ${base.table.name} itself`,
    );
  }
}
