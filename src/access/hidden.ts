import type {
  AggregateCall,
  Generation,
  Profile,
  RowExpression,
  Table,
  TableDimension,
  View,
  ViewDimension,
  ViewField,
} from '../bind/generation.ts';
import { callsOf, dimensionsBehind, fixedArgumentsOf, ownCallsOf } from '../bind/views/measure-parts.ts';
import { remember } from '../query/collections.ts';
import { holes } from '../sql/tree.ts';

/** The tables whose hides and masks apply to this one. For an alias of `orders_history`: `orders`, its history, the alias. */
export function lineageOf(generation: Generation, name: string): string[] {
  const table = generation.tables.get(name);
  const origin = table?.aliasOf ?? table?.inheritsFrom;
  return origin === undefined ? [name] : [...lineageOf(generation, origin), name];
}

/** The fields that a profile hides by name, and every field that is computed from one of them. */
export class HiddenFields {
  readonly #generation: Generation;
  readonly #named: ReadonlySet<string>;
  readonly #dimensions = new Map<string, boolean>();

  constructor(generation: Generation, named: Profile['hidden']) {
    this.#generation = generation;
    this.#named = new Set(named.map(({ table, name }) => `${table}.${name}`));
  }

  inView(view: View): string[] {
    return this.#namesOf(view.fields, (field) => this.#viewField(view, field));
  }

  /** The dimensions whose `sort_by` reads a hidden field. Sorting by it would show how its values compare. */
  sortingInView(view: View): string[] {
    const sortsByHidden = ({ byBase }: ViewDimension) =>
      [...byBase].some(([base, { sortBy }]) => this.#expression(base, sortBy?.expression ?? []));
    return this.#namesOf(view.fields, (field) => field.kind === 'dimension' && sortsByHidden(field));
  }

  inTable(table: Table): string[] {
    return this.#namesOf(table.dimensions, ({ name }) => this.#dimension(table.name, name));
  }

  #namesOf<Field>(fields: ReadonlyMap<string, Field>, isHidden: (field: Field) => boolean): string[] {
    return this.#named.size === 0 ? [] : [...fields].filter(([, field]) => isHidden(field)).map(([name]) => name);
  }

  #viewField(view: View, field: ViewField): boolean {
    // A field that is not bound yet may turn out to depend on a hidden one.
    if (field.kind === 'dimension') {
      const entries = [...field.byBase];
      return entries.length === 0 || entries.some(([base, { expression }]) => this.#expression(base, expression));
    }
    const named = [
      ...fixedArgumentsOf(field).flatMap((each) => dimensionsBehind(each, view)),
      ...(field.requires ?? []),
    ];
    const read = named.flatMap((name) => view.fields.get(name) ?? []);
    return (
      field.formula.length === 0 ||
      field.tableMeasures.some(({ table, name }) => this.#isNamed(table, name)) ||
      callsOf(field).some(({ call }) => this.#call(call)) ||
      read.some((each) => each.kind === 'dimension' && this.#viewField(view, each))
    );
  }

  #expression(table: string, expression: RowExpression): boolean {
    return holes(expression).some(
      (reference) => reference.kind === 'field' && this.#dimension(reference.path.at(-1) ?? table, reference.name),
    );
  }

  #dimension(table: string, name: string): boolean {
    return remember(this.#dimensions, `${table}.${name}`, () => {
      const owner = this.#generation.tables.get(table);
      const dimension = owner?.dimensions.get(name);
      return this.#isNamed(table, name) || (!!owner && !!dimension && this.#definition(owner, dimension));
    });
  }

  #definition(owner: Table, { definition }: TableDimension): boolean {
    if (definition.kind === 'formula') return this.#expression(owner.name, definition.expression);
    if (definition.kind === 'column') return false;
    return (
      definition.tableMeasures.some(({ table, name }) => this.#isNamed(table, name)) ||
      ownCallsOf(definition.formula).some(({ call }) => this.#call(call))
    );
  }

  #call({ home, arguments: inputs, withinGroup = [], filter = [], pick }: AggregateCall): boolean {
    const read = [inputs, withinGroup, filter, pick?.by ?? [], ...(pick?.per ?? [])];
    return read.some((expression) => this.#expression(home, expression));
  }

  #isNamed(table: string, name: string): boolean {
    return lineageOf(this.#generation, table).some((each) => this.#named.has(`${each}.${name}`));
  }
}
