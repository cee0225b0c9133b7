// One table of the model for each semantic model, and for each dbt model that has none.
import { remember } from '../../../query/collections.ts';
import { identifiersIn } from '../../../sql/statement.ts';
import { identifier, Names } from '../../init/naming.ts';
import { type Draft, oneOrList } from '../draft.ts';
import { Unmappable } from '../entry.ts';
import type { Origin } from '../omissions.ts';
import type { Reference } from './data-tests.ts';
import type { Dimension, Element, Measure, SemanticModel } from './semantic-models.ts';
import { columnIn, withNames } from './sql.ts';

/** What a dbt model's own properties say. */
export interface Properties {
  readonly description?: string;
  readonly key: readonly string[];
  readonly references: readonly Reference[];
  /** Its documented columns, with their descriptions. */
  readonly columns: ReadonlyMap<string, string | undefined>;
}

/** `names` are those of the model's tables and aliases. */
interface Shared {
  readonly draft: Draft;
  readonly names: Names;
}

export class Table {
  readonly name: string;
  /** For a dbt model that has no semantic model, one with no elements. */
  readonly model: SemanticModel;
  readonly properties: Properties;
  readonly key: readonly string[];
  readonly isVersioned: boolean;
  readonly #draft: Draft;
  readonly #tableNames: Names;
  /** What follows `from` in the query that adds columns. */
  #rows: string | undefined;
  readonly #measureNames = new Map<string, string>();
  readonly #fields = new Map<string, string>();
  /** The columns that the table adds to its relation's, by their SQL. */
  readonly #added = new Map<string, string>();
  /** A formula stands in for a column of its name, so it must not take the name of one that anything reads. */
  readonly #names: Names;

  /** `query` is for a table that has other rows than the model's relation, with the same columns. */
  constructor({ draft, names }: Shared, name: string, model: SemanticModel, properties: Properties, query?: string) {
    this.name = name;
    this.model = model;
    this.properties = properties;
    this.#draft = draft;
    this.#tableNames = names;
    this.#rows = query && `(${query}) q`;
    const read = [...model.entities, ...model.dimensions, ...model.measures].flatMap(({ sql }) => identifiersIn(sql));
    const tested = [properties.key, ...properties.references.map(({ by }) => by)].flat();
    this.#names = new Names([
      ...read,
      ...tested,
      ...properties.columns.keys(),
      ...model.measures.map((measure) => measure.name),
    ]);
    const description = model.description ?? properties.description;
    draft.set(
      ['tables', name],
      query ? { sql: query, description } : { from: model.relation.from, description },
      model,
    );
    const window = (['start', 'end'] as const).flatMap(
      (end) => model.dimensions.find(({ validity }) => validity === end) ?? [],
    );
    this.isVersioned = window.length === 2;
    this.key = query ? [] : this.#keyOf();
    this.#set(['key'], oneOrList(this.key));
    // A version is found for the end of a day, which is the same as comparing the days themselves.
    if (this.isVersioned)
      this.#set(
        ['valid'],
        window.map((end) => this.column(end, end.grain === 'day' ? end.stored : end.sql)),
      );
    for (const [column, description] of properties.columns) {
      if (description && !this.#isMeasure(column)) this.#set(['dimensions', column], { description }, model);
    }
  }

  /** The time by which a measure's rows are dated. */
  timeOf({ time }: Pick<Measure, 'time'>): Dimension | undefined {
    if (time === undefined) return undefined;
    const dimension = this.model.dimensions.find(({ name, grain }) => name === time && grain);
    if (!dimension) throw new Unmappable(`its time dimension ${time} was not imported`);
    return dimension;
  }

  /** A stored column with an element's value, for the parent's side of a join. An expression is added to the table's query. */
  column(element: Element, sql = element.sql): string {
    return (
      columnIn(sql) ??
      remember(this.#added, sql, () => {
        const name = this.#names.take(`${element.name}_key`);
        const list = [...this.#added, [sql, name] as const]
          .map(([each, as]) => `${each} as ${identifier(as)}`)
          .join(', ');
        this.#set(['from'], undefined);
        this.#rows ??= identifier(this.#addSource());
        this.#set(['sql'], `select *, ${list} from ${this.#rows}`);
        return name;
      })
    );
  }

  /** An element's value as a view names it. `as` is this table's name, or an alias's, or a path that ends in one. */
  value(element: Element | Dimension, as: string): string {
    const column = columnIn('stored' in element ? element.stored : element.sql);
    if (column && !this.#isMeasure(column)) return withNames(element.sql, () => `${as}.${identifier(column)}`);
    return `${as}.${identifier(this.formula(element))}`;
  }

  /** The name of a dimension with the element's SQL. */
  formula(element: Element): string {
    return remember(this.#fields, element.sql, () => {
      const name = this.#names.take(element.name, `${element.name}_value`);
      this.#set(['dimensions', name], { sql: element.sql }, element);
      return name;
    });
  }

  /** Defines a measure, and gives its name here. `whenEmpty` is its value where dbt's would be null. */
  measure(measure: Measure, whenEmpty?: string): string {
    const { sql, pick, isSumOrCount } = measure;
    const call = measure.aggregate(sql);
    const isPlain = whenEmpty === undefined || (isSumOrCount && !pick && whenEmpty === '0');
    return remember(this.#measureNames, `${measure.name} ${isPlain || whenEmpty}`, () => {
      const name = isPlain ? measure.name : this.#names.take(`${measure.name}_filled`);
      const counted = call.startsWith('sum') ? sql : '*';
      const filled = isSumOrCount
        ? `case when count(${counted}) > 0 then ${call} else ${whenEmpty} end`
        : `coalesce(${call}, ${whenEmpty})`;
      const picked = pick && {
        [pick.end]: this.timeOf(pick)?.sql,
        per: oneOrList(pick.per.map((each) => this.#elementNamed(each).sql)),
      };
      this.#set(
        ['measures', name],
        { sql: isPlain ? call : filled, ...picked, label: measure.label, description: measure.description },
        measure,
      );
      return name;
    });
  }

  rowCount(): string {
    return remember(this.#measureNames, '', () => {
      const name = this.#names.take('row_count');
      this.#set(['measures', name], { sql: 'count(*)' }, this.model);
      return name;
    });
  }

  /** The relation as a table of its own, since only a `from` can name a variable. */
  #addSource(): string {
    const name = this.#tableNames.take(`${this.name}_source`);
    this.#draft.set(['tables', name], { from: this.model.relation.from }, this.model);
    return name;
  }

  #elementNamed(name: string): Element {
    const element = [...this.model.entities, ...this.model.dimensions].find((each) => each.name === name);
    if (!element) throw new Unmappable(`its model has no entity ${name}`);
    return element;
  }

  #keyOf(): readonly string[] {
    const { entities, dimensions } = this.model;
    const entity =
      entities.find(({ type }) => type === (this.isVersioned ? 'natural' : 'primary')) ??
      entities.find(({ type }) => type === 'unique');
    // In a partitioned table, an entity is unique only within a partition.
    const column = entity && !dimensions.some(({ isPartition }) => isPartition) ? columnIn(entity.sql) : undefined;
    if (column) return [column];
    return this.isVersioned ? [] : this.properties.key;
  }

  /** In a view, a name that is both a column and a measure is the measure. */
  #isMeasure(column: string): boolean {
    return this.model.measures.some(({ name }) => name === column);
  }

  #set(path: readonly string[], value: unknown, origin?: Origin): void {
    this.#draft.set(['tables', this.name, ...path], value, origin);
  }
}
