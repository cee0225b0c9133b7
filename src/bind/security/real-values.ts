// Joins read real values, even hidden or masked ones, and a view's filter reads hidden ones. This finds the places where
// a caller could learn such a value from what they do.
import type { ProfileConfig } from '../../model/schema/profiles.ts';
import { splitField } from '../../model/written-sql.ts';
import { remember } from '../../query/collections.ts';
import { holes } from '../../sql/tree.ts';
import type { Binder } from '../binder.ts';
import type { Generation, Join, RowExpression, View } from '../generation.ts';
import { governingNames } from '../routes.ts';

/** What an expression depends on, through formulas. */
interface Inputs {
  /** As `table.field`. */
  readonly fields: readonly string[];
  /** Those that it reads, and those that choose the rows which it reads. */
  readonly parameters: readonly string[];
}

export class RealValues {
  readonly #binder: Binder;
  readonly #tables: Generation['tables'];
  readonly #hidden: readonly string[];
  readonly #guarded: readonly string[];
  readonly #inputs = new Map<string, Inputs>();

  constructor(binder: Binder, tables: Generation['tables'], { hide, mask }: ProfileConfig) {
    this.#binder = binder;
    this.#tables = tables;
    const spelled = (fields: readonly string[]): string[] =>
      fields.flatMap((field) => splitField(field) ?? []).map(({ table, name }) => `${table}.${name}`);
    this.#hidden = spelled(hide);
    this.#guarded = spelled([...hide, ...mask.keys()]);
  }

  /** A calendar or a date table gives away the day that it is joined by. */
  datesShown(used: readonly string[]): { table: string; risk: string }[] {
    return this.#joinsAmong(used).flatMap(([child, { parent, by, isByDay }]) => {
      if (!isByDay && !this.#tables.get(parent)?.isCalendar) return [];
      const day = this.#of(child, by.flat()).fields.find((field) => this.#guarded.includes(field));
      const risk = `this calendar shows the real date of "${day}", which the profile hides or masks`;
      return day ? { table: parent, risk } : [];
    });
  }

  /** Where a parameter is compared with a real value, callers can close in on it, as they would in guessing a number. */
  probed(view: View, used: readonly string[]): string | undefined {
    const probing = (
      where: string,
      { fields, parameters: [parameter] }: Inputs,
      guarded: readonly string[],
    ): string[] => {
      const field = parameter && fields.find((each) => guarded.includes(each));
      return field
        ? [`by trying values of the parameter "${parameter}" in ${where}, callers could find "${field}"`]
        : [];
    };
    return [
      ...[...view.filters].flatMap(([base, filter]) => probing('its filter', this.#of(base, filter), this.#hidden)),
      ...this.#joinsAmong(used).flatMap(([child, join]) =>
        this.#comparisons(child, join).flatMap((each) => probing(`the join to "${join.parent}"`, each, this.#guarded)),
      ),
    ][0];
  }

  #joinsAmong(used: readonly string[]): [child: string, join: Join][] {
    if (this.#guarded.length === 0) return [];
    return used.flatMap((child) =>
      [...(this.#tables.get(child)?.joins.values() ?? [])]
        .filter(({ parent }) => used.includes(parent))
        .map((join): [string, Join] => [child, join]),
    );
  }

  /** Both sides of each thing that the join compares. */
  #comparisons(child: string, join: Join): Inputs[] {
    const { parent, between = [], asOf, sequence } = join;
    const { by, to } = sequence ?? join;
    const compared = (own: RowExpression, columns: readonly string[]): Inputs =>
      united([this.#of(child, own), ...columns.map((column) => this.#named(parent, column))]);
    const { versions } = this.#tables.get(parent) ?? {};
    return [
      ...by.map((own, index) => compared(own, index < to.length ? to.slice(index, index + 1) : between)),
      compared(asOf?.expression ?? [], versions ? [versions.from, versions.to] : []),
      united([
        this.#of(child, [...(sequence?.start ?? []), ...(sequence?.limit ?? [])]),
        this.#of(parent, sequence?.time.expression ?? []),
      ]),
    ];
  }

  #of(start: string, expression: RowExpression): Inputs {
    return united(
      holes(expression).flatMap((each): Inputs[] => {
        if (each.kind === 'parameter') return [{ fields: [], parameters: [each.name] }];
        if (each.kind !== 'field') return [];
        const steps = each.path.map((next, index) => this.#step(each.path[index - 1] ?? start, next));
        return [this.#field(each.path.at(-1) ?? start, each.name), ...steps];
      }),
    );
  }

  #step(from: string, to: string): Inputs {
    return remember(this.#inputs, `${from} to ${to}`, () => {
      const join = this.#tables.get(from)?.joins.get(to);
      return { fields: [], parameters: join ? united(this.#comparisons(from, join)).parameters : [] };
    });
  }

  #field(table: string, name: string): Inputs {
    return remember(this.#inputs, `${table}.${name}`, () => {
      const definition = this.#tables.get(table)?.dimensions.get(name)?.definition;
      const formula = definition?.kind === 'formula' ? definition.expression : [];
      return united([this.#named(table, name), this.#of(table, formula)]);
    });
  }

  /** The field under each name by which a profile can hide it. */
  #named(table: string, name: string): Inputs {
    return { fields: governingNames(this.#binder, table).map((owner) => `${owner}.${name}`), parameters: [] };
  }
}

function united(all: readonly Inputs[]): Inputs {
  const unique = (key: keyof Inputs): string[] => [...new Set(all.flatMap((each) => each[key]))];
  return { fields: unique('fields'), parameters: unique('parameters') };
}
