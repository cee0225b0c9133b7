// What one profile sees of a view, written out down to stored columns, so that it can be compared across two models
// whatever their formulas and tables are called.
import { abilityOf, type ProfileAbility, ruleJoinsOf } from '../../access/ability.ts';
import type {
  AggregateCall,
  Generation,
  Profile,
  RowExpression,
  Table,
  View,
  ViewField,
} from '../../bind/generation.ts';
import { callsOf } from '../../bind/views/measure-parts.ts';
import { certain } from '../../query/collections.ts';
import { printInline, quoteName } from '../../sql/print.ts';
import { isBound } from '../access-report.ts';

/** A dimension's value, or an aggregate call. */
export interface Value {
  readonly sql: string;
  readonly inputs: readonly Input[];
}

/** A stored column as the profile gets it: as it is, or through a mask, which may read several. */
export interface Input {
  readonly sql: string;
  readonly columns: readonly string[];
}

export interface Condition {
  readonly sql: string;
  /** For people, such as `the rule on customers`. */
  readonly origin: string;
}

const MAY_READ_TIME =
  /\b(now|current_date|\w*timestamp\w*|localtime|current_time|age|select)\b|'(today|yesterday|tomorrow)'/i;

export function alwaysProfiles({ profiles }: Generation): Profile[] {
  return [...profiles.values()].filter(({ always }) => always);
}

export class Sight {
  readonly #generation: Generation;
  readonly #abilities: readonly ProfileAbility[];

  /** The timestamp columns that have been written out, each with any `timestamp_zone`. */
  readonly #timeColumns = new Map<string, string>();

  /** With no profile, it is the admin's. */
  constructor(generation: Generation, profile?: Profile) {
    this.#generation = generation;
    this.#abilities = (profile ? [profile, ...alwaysProfiles(generation)] : []).map((each) =>
      abilityOf(generation, each),
    );
  }

  /** The fields that it may read. One that is not bound yet counts, as it may be shown once its data has arrived. */
  fieldsOf({ name, fields }: View): ViewField[] {
    const mayRead = (field: ViewField): boolean =>
      this.#abilities.every((ability) => ability.canRead(name, isBound(field) ? field.name : undefined));
    return [...fields.values()].filter(mayRead);
  }

  valuesOf(field: ViewField): Value[] {
    if (field.kind === 'measure') return callsOf(field).map(({ call }) => this.#call(call));
    // The order of a dimension's values tells of what it is sorted by.
    return [...field.byBase].flatMap(([base, { expression, sortBy }]) =>
      [expression, ...(sortBy ? [sortBy.expression] : [])].map((each) => this.#expand(base, each)),
    );
  }

  /** The zones in which a condition of this sight is evaluated, if they can matter to it. */
  zonesOf(condition: string): string {
    const ofColumns = [...this.#timeColumns].flatMap(([column, zone]) => (condition.includes(column) ? zone : []));
    if (ofColumns.length === 0 && !MAY_READ_TIME.test(condition)) return '';
    return [...new Set([this.#generation.model.settings.time_zone, ...ofColumns.sort()].filter(Boolean))].join(' and ');
  }

  /** All that a row of the base must pass: the view's filter, the rules, and the joins that lead to the rules' tables. */
  conditionsOn(view: View, base: string): Condition[] {
    const filter = view.filters.get(base);
    const own = filter ? [{ sql: this.#expand(base, filter).sql, origin: "the view's filter" }] : [];
    return [...own, ...this.#abilities.flatMap((ability) => this.#rulesOver(this.#table(base), ability))];
  }

  /** A table goes by its relation, so that renaming it in the model changes nothing. */
  identityOf(name: string): string {
    const { aliasOf, relation } = this.#table(name);
    return aliasOf || !relation ? name : `${relation.schema}.${relation.name}`;
  }

  #rulesOver(table: Table, ability: ProfileAbility): Condition[] {
    const real = (expression: RowExpression): string => this.#expand(table.name, expression, false).sql;
    const origin = `the rule of ${ability.profile.name} on ${table.name}`;
    const inherited = ruleJoinsOf(table).flatMap(({ parent, by, to, asOf }): Condition[] => {
      if (!ability.restricts(this.#table(parent))) return [];
      const sides = [...by, ...(asOf ? [asOf.expression] : [])].map(real);
      const sql = `joins(${[...sides, ...to.map((column) => quoteName(this.identityOf(parent), column))].join(', ')})`;
      return [
        ...this.#rulesOver(this.#table(parent), ability),
        { sql, origin: `the join from ${table.name} to ${parent}` },
      ];
    });
    return [...ability.rowRules(table).map((rule) => ({ sql: real(rule), origin })), ...inherited];
  }

  #table(name: string): Table {
    return certain(this.#generation.tables.get(name), name);
  }

  #call({ home, name, distinct, arguments: inputs, withinGroup = [], filter = [], pick }: AggregateCall): Value {
    const parts = [inputs, withinGroup, filter, pick?.by ?? [], ...(pick?.per ?? [])].map((part) =>
      this.#expand(home, part),
    );
    const sql = JSON.stringify([this.identityOf(home), name, distinct, pick?.end, parts.map((part) => part.sql)]);
    return { sql, inputs: parts.flatMap((part) => part.inputs) };
  }

  /** `masked` is the field whose mask this is, in which that field's own name is its real value. */
  #expand(
    table: string,
    expression: RowExpression,
    withMasks = true,
    masked?: Value & { readonly name: string },
  ): Value {
    const parts = expression.map((piece): Value => {
      if (typeof piece === 'string') return { sql: piece, inputs: [] };
      if (piece.kind === 'claim') return { sql: quoteName('claims', piece.claim.path.join('.')), inputs: [] };
      if (piece.kind === 'parameter') return { sql: quoteName('parameters', piece.name), inputs: [] };
      if (piece.kind === 'table') return { sql: printInline(this.#table(piece.name).source), inputs: [] };
      if (piece.kind === 'column') return this.#column(table, piece.name);
      if (piece.path.length === 0 && piece.name === masked?.name) return masked;
      return this.#field(piece.path.at(-1) ?? table, piece.name, withMasks);
    });
    const sql = parts
      .map((part) => part.sql)
      .join('')
      .trim();
    const hasSubquery = expression.some((piece) => typeof piece === 'string' && /\b(select|table)\b/i.test(piece));
    const subquery = hasSubquery ? [{ sql, columns: [`the subquery in ${sql}`] }] : [];
    return { sql, inputs: [...parts.flatMap(({ inputs }) => inputs), ...subquery] };
  }

  #field(table: string, name: string, withMasks: boolean): Value {
    let value = this.#unmasked(table, name, withMasks);
    for (const { expression } of withMasks ? this.#abilities.flatMap((ability) => ability.masksOn(table, name)) : []) {
      const { sql, inputs } = this.#expand(table, expression, false, { ...value, name });
      value = { sql: `(${sql})`, inputs: [{ sql, columns: inputs.flatMap(({ columns }) => columns) }] };
    }
    return value;
  }

  #unmasked(table: string, name: string, withMasks: boolean): Value {
    const definition = this.#table(table).dimensions.get(name)?.definition;
    if (!definition || definition.kind === 'column') return this.#column(table, name);
    if (definition.kind === 'formula') {
      const value = this.#expand(table, definition.expression, withMasks);
      return value.sql === value.inputs[0]?.sql ? value : { ...value, sql: `(${value.sql})` };
    }
    const parts = definition.formula.map((piece) =>
      typeof piece !== 'string' && 'call' in piece ? this.#call(piece.call) : this.#expand(table, [piece], withMasks),
    );
    const sql = quoteName(this.identityOf(table), parts.map((part) => part.sql).join(''));
    return { sql, inputs: parts.flatMap(({ inputs }) => inputs) };
  }

  #column(table: string, name: string): Value {
    const sql = quoteName(this.identityOf(table), name);
    const { columns, timestampZone = '' } = this.#table(table);
    if (columns.get(name)?.kind.startsWith('timestamp')) this.#timeColumns.set(sql, timestampZone);
    return { sql, inputs: [{ sql, columns: [sql] }] };
  }
}
