import type {
  AggregateCall,
  Generation,
  Path,
  Profile,
  RowExpression,
  Table,
  TableDimension,
  View,
  ViewField,
} from '../bind/generation.ts';
import { remember } from '../query/collections.ts';
import { fieldsInFilter } from '../query/walk.ts';
import { holes } from '../sql/tree.ts';

/** The tables whose hides and masks hold for this one, the furthest first. */
export function lineageOf(generation: Generation, name: string): string[] {
  const table = generation.tables.get(name);
  const origin = table?.aliasOf ?? table?.inheritsFrom;
  return origin === undefined ? [name] : [...lineageOf(generation, origin), name];
}

/** What one profile hides, with everything that is computed from it. */
export class Hidden {
  readonly #generation: Generation;
  readonly #named: ReadonlySet<string>;
  readonly #dimensions = new Map<string, boolean>();

  constructor(generation: Generation, profile: Profile) {
    this.#generation = generation;
    this.#named = new Set(profile.hidden.map(({ table, name }) => `${table}.${name}`));
  }

  viewField(view: View, field: ViewField): boolean {
    if (this.#named.size === 0) return false;
    // A field that is not bound yet may turn out to depend on a hidden one.
    if (field.kind === 'dimension') {
      const entries = [...field.byBase];
      return entries.length === 0 || entries.some(([base, { expression }]) => this.expression(base, expression));
    }
    const filtered = fieldsInFilter(field.arguments?.where).flatMap((name) => view.fields.get(name) ?? []);
    return (
      field.formula.length === 0 ||
      field.tableMeasures.some(({ table, name }) => this.#isNamed(table, name)) ||
      holes(field.formula).some(({ call }) => this.#call(call)) ||
      filtered.some((each) => each.kind === 'dimension' && this.viewField(view, each))
    );
  }

  expression(table: string, expression: RowExpression): boolean {
    return holes(expression).some(
      (reference) => reference.kind === 'field' && this.dimension(endOf(table, reference.path), reference.name),
    );
  }

  dimension(table: string, name: string): boolean {
    return remember(this.#dimensions, `${table}.${name}`, () => {
      const owner = this.#generation.tables.get(table);
      const dimension = owner?.dimensions.get(name);
      return this.#isNamed(table, name) || (!!owner && !!dimension && this.#definition(owner, dimension));
    });
  }

  #definition(owner: Table, { definition }: TableDimension): boolean {
    if (definition.kind === 'formula') return this.expression(owner.name, definition.expression);
    if (definition.kind === 'column') return false;
    return (
      definition.tableMeasures.some(({ table, name }) => this.#isNamed(table, name)) ||
      holes(definition.formula).some(({ call }) => this.#call(call))
    );
  }

  #call({ home, arguments: inputs, withinGroup = [], filter = [], pick }: AggregateCall): boolean {
    const read = [inputs, withinGroup, filter, pick?.by ?? [], ...(pick?.per ?? [])];
    return read.some((expression) => this.expression(home, expression));
  }

  #isNamed(table: string, name: string): boolean {
    return lineageOf(this.#generation, table).some((each) => this.#named.has(`${each}.${name}`));
  }
}

function endOf(start: string, path: Path): string {
  return path.at(-1) ?? start;
}
