// The values that a query gives the model's parameters.
import type { Parameter, View } from '../bind/generation.ts';
import type { Model } from '../model/model.ts';
import { suggest } from '../model/suggest.ts';
import { certain } from '../query/collections.ts';
import { badQuery } from '../query/errors.ts';
import { expectedInstead, inZone, PARAMETER_TYPES } from '../query/parameters.ts';
import type { Query } from '../query/query.ts';
import { zoneName } from '../query/time-zone.ts';
import { parameter, type Sql, sql, withForm } from '../sql/tree.ts';

/** The parameters that a view's filter and fields read. Of a caller's view, that leaves out what only hidden fields do. */
export function parametersOf({ parameters, filterParameters, fields }: View): Parameter[] {
  return parameters.filter(
    ({ name }) =>
      filterParameters.includes(name) || [...fields.values()].some((field) => field.parameters?.includes(name)),
  );
}

/** Fails unless the name is among the known ones, and that parameter takes the value. */
export function checkParameter(name: string, value: string, known: readonly Parameter[]): void {
  const config = known.find((each) => each.name === name);
  if (!config) {
    const names = known.map((each) => each.name);
    const hint = suggest(name, names) ?? "The catalog lists each view's parameters.";
    throw badQuery(`There is no parameter "${name.slice(0, 100)}" here. ${hint}`);
  }
  const expected = expectedInstead(value, config);
  if (expected)
    throw badQuery(`Parameter ${name} takes ${expected}, and was given ${JSON.stringify(value.slice(0, 80))}.`);
}

export class Parameters {
  /** The value of each parameter that the statement holds so far. */
  readonly read = new Map<string, string>();
  readonly #model: Model;
  readonly #query: Query;

  constructor(query: Query, view: View, model: Model) {
    this.#model = model;
    this.#query = query;
    for (const [name, value] of Object.entries(query.with ?? {})) checkParameter(name, value, parametersOf(view));
  }

  /** The query's value, or else the default. */
  valueOf(name: string): string | undefined {
    const { parameters, settings } = this.#model;
    const { type, default: usual } = certain(parameters.get(name), name);
    const { with: given = {}, timeZone = settings.time_zone } = this.#query;
    const [value, zone] = Object.hasOwn(given, name) ? [given[name], timeZone] : [usual, settings.time_zone];
    return value === undefined ? undefined : inZone(value, type, zoneName(zone));
  }

  sql(name: string): Sql {
    const value = this.valueOf(name);
    if (value === undefined) {
      throw badQuery(
        `This query reads the parameter ${name}, which has no default. ` +
          `Pass with: { ${name}: … }, or in SQL run: set baseview.${name} = …`,
      );
    }
    this.read.set(name, value);
    const { type, values, default: usual } = certain(this.#model.parameters.get(name), name);
    const bound = sql`(${parameter(value, PARAMETER_TYPES[type].type.sql)})`;
    return values || type === 'boolean' || value === usual ? withForm({ kind: 'constant' }, bound) : bound;
  }
}
