// The view `metrics` as it is being written: its bases, their dimensions, and the fields that metrics need as parts.
import { remember } from '../../../query/collections.ts';
import { identifier, Names } from '../../init/naming.ts';
import { type Draft, oneOrList } from '../draft.ts';
import { type Entry, Unmappable } from '../entry.ts';
import type { Omissions, Origin } from '../omissions.ts';
import { dimensionField, METRIC_TIME, type Meaning, meaningsFor } from './dimensions.ts';
import { allOf, asWhere, type Call, conditionOf } from './filters.ts';
import type { Joins, Node } from './joins.ts';
import type { Measure } from './semantic-models.ts';
import { bracketed, isFiner, truncated } from './sql.ts';
import type { Table } from './tables.ts';

export const VIEW = 'metrics';
/** The folder of the fields that exist only for a metric to be built on. */
export const PARTS = 'Parts';

const DATE_PARTS: Readonly<Record<string, string>> = {
  year: 'year',
  quarter: 'quarter',
  month: 'month',
  day: 'day',
  dow: 'isodow',
  doy: 'doy',
};

/** A measure, with the base that answers it. */
export interface Source {
  readonly base: Node;
  readonly measure: Measure;
}

export class MetricsView {
  readonly draft: Draft;
  readonly joins: Joins;
  readonly tableNames: Names;
  /** Parents come before their children. */
  readonly #bases = new Map<Node, Map<string, Meaning>>();
  readonly #fields = new Map<string, { readonly field: object; readonly origin: Origin }>();
  readonly #parts = new Map<string, string>();
  readonly #used = new Set<string>();
  readonly #names: Names;

  constructor(draft: Draft, joins: Joins, tableNames: Names, metricNames: Iterable<string>) {
    this.draft = draft;
    this.joins = joins;
    this.tableNames = tableNames;
    for (const node of joins.nodes.values()) {
      const { entities, dimensions, measures } = node.table.model;
      if (measures.length > 0 || (entities.length + dimensions.length > 0 && !node.table.isVersioned))
        this.addBase(node);
    }
    this.#names = new Names([...metricNames, ...this.#dimensionNames()]);
  }

  addBase(node: Node): Node {
    remember(this.#bases, node, () => meaningsFor(node));
    return node;
  }

  meanings(base: Node): Map<string, Meaning> {
    return this.#bases.get(base) ?? new Map();
  }

  /** A base has one `metric_time`, so a measure that is dated by another time gets an alias of its table as its base. */
  sourceOf(name: string): Source {
    for (const table of this.joins.nodes.keys()) {
      const measure = table.model.measures.find((each) => each.name === name);
      if (measure) return { base: this.#baseDatedFor(table, measure), measure };
    }
    throw new Unmappable(`its measure ${name} was not imported`);
  }

  /** Left to itself, a query could answer the measure from a child of its table, and so by the child's time. */
  measureField({ base, measure }: Source, whenEmpty?: string): { sql: string; base: string | undefined } {
    const hasChild = [...this.joins.nodes.values()].some((other) => other !== base && other.reached.has(base.name));
    return {
      sql: `${identifier(base.name)}.${identifier(base.table.measure(measure, whenEmpty))}`,
      base: hasChild ? base.name : undefined,
    };
  }

  add(name: string, field: object, origin: Origin): void {
    this.#fields.set(name, { field, origin });
  }

  /** Adds a field for others to build on, unless there is one like it, and gives its name. */
  part(wishes: readonly string[], field: object, origin: Origin): string {
    return remember(this.#parts, JSON.stringify(field), () => {
      const name = this.#names.take(...wishes);
      this.add(name, { ...field, group: PARTS }, origin);
      return name;
    });
  }

  /** What a name means for each of these bases, or for any if none is given. The view will then have that dimension. */
  use(name: string, bases: readonly Node[]): Meaning[] {
    const meanings = (bases.length > 0 ? bases : [...this.#bases.keys()]).flatMap(
      (base) => this.meanings(base).get(name) ?? [],
    );
    if (meanings.length < Math.max(1, bases.length))
      throw new Unmappable(`it uses ${name}, which was not imported or which its measures do not reach`);
    this.#used.add(name);
    return meanings;
  }

  /**
   * The `where` for some filters on the measures of these bases. A condition that a `where` cannot state becomes a
   * boolean dimension. `metricName` gives the dimension for a call of `Metric()`.
   */
  where(
    filters: readonly Entry[],
    bases: readonly Node[],
    owner: Origin & { name: string },
    metricName: (call: Call) => string,
  ): object | undefined {
    const wheres = filters.map((filter) => {
      const grains = new Map<string, (string | undefined)[]>();
      const condition = conditionOf(filter, (call) => {
        const name = call.groupBy ? metricName(call) : call.name;
        const meanings = call.groupBy ? [] : this.use(name, bases);
        grains.set(
          name,
          meanings.map(({ element }) => ('grain' in element ? element.grain : undefined)),
        );
        return timeSql(identifier(name), call, grains.get(name) ?? []);
      });
      // In a `where`, a date stands for its whole day, and other words for periods.
      const accepts = (field: string, constant: unknown): boolean =>
        grains
          .get(field)
          ?.every((grain) => !grain || (!isFiner(grain, 'day') && /^\d{4}-\d\d-\d\d$/.test(String(constant)))) ?? false;
      return (
        asWhere(condition, accepts) ?? {
          [this.part([`${owner.name}_filter`], { sql: condition }, owner)]: { eq: true },
        }
      );
    });
    return allOf(wheres);
  }

  /** Filters as SQL over the columns of a base's own relation, for a table's query. */
  ownConditions(base: Node, filters: readonly Entry[]): string[] {
    return filters.map((filter) => {
      const condition = conditionOf(filter, (call) => {
        const { route, element } = this.meanings(base).get(call.name) ?? {};
        if (element && !route?.path.length && !call.groupBy) return timeSql(bracketed(element.sql), call, [undefined]);
        return filter.refuse(`it needs ${call.name} where only the columns of ${base.table.name} can be used`);
      });
      return `(${condition})`;
    });
  }

  /** The order for the entries of a dimension, of which each base takes the first that it reaches. */
  childrenFirst(bases: readonly Node[]): Node[] {
    return [...this.#bases.keys()].filter((base) => bases.includes(base)).reverse();
  }

  write(omissions: Omissions): void {
    const bases = [...this.#bases.keys()];
    const [first] = this.#fields.values();
    if (!first) return;
    const names = this.#dimensionNames();
    const time = names.has(METRIC_TIME) ? METRIC_TIME : undefined;
    this.draft.set(
      ['views', VIEW],
      { base: oneOrList(bases.map(({ name }) => name)), time },
      { ...first.origin, what: `the view ${VIEW}` },
    );
    for (const name of [...names].sort((a, b) => Number(b === time) - Number(a === time) || a.localeCompare(b, 'en'))) {
      const meanings = this.childrenFirst(bases).flatMap((base) => this.meanings(base).get(name) ?? []);
      const { element } = meanings[0] as Meaning;
      if (meanings.every(({ isRepeat }) => isRepeat) && !this.#used.has(name)) continue;
      if (this.#fields.has(name)) omissions.add(element, 'a metric has the same name');
      else
        this.draft.set(
          ['views', VIEW, 'fields', name],
          name === time ? { sql: dimensionField(meanings).sql } : dimensionField(meanings),
          element,
        );
    }
    for (const [name, { field, origin }] of this.#fields)
      this.draft.set(['views', VIEW, 'fields', name], field, origin);
  }

  #dimensionNames(): Set<string> {
    return new Set([...this.#bases.values()].flatMap((meanings) => [...meanings.keys()]));
  }

  #baseDatedFor(table: Table, measure: Measure): Node {
    const time = table.timeOf(measure);
    const known = [...this.#bases.keys()].find((base) => base.table === table && base.time === time);
    return known ?? this.addBase(this.joins.root(table, time, this.tableNames.take(`${table.name}_by_${time?.name}`)));
  }
}

/** A time as a call asks for it. `grains` are those that it has already. */
function timeSql(sql: string, { grain, part }: Call, grains: readonly (string | undefined)[]): string {
  if (part === undefined) return grain && grains.some((own) => own !== grain) ? truncated(sql, grain) : sql;
  if (!Object.hasOwn(DATE_PARTS, part)) throw new Unmappable(`the date part "${part}" is not known`);
  return `extract(${DATE_PARTS[part]} from ${sql})`;
}
