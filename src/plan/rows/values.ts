import type { ProfileAbility } from '../../access/ability.ts';
import { claimParameter } from '../../access/grant.ts';
import type { RowExpression, RowReference, TableDimension } from '../../bind/generation.ts';
import { certain, remember } from '../../query/collections.ts';
import { and, fill, holes, join, type Sql, sql, TRUE, withForm } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { column, type Joins, type Node } from './joins.ts';
import { MeasureDimensions } from './measure-dimension.ts';
import type { Visibility } from './visibility.ts';

type Field = (node: Node, name: string) => Sql;

/** Fields as SQL: the real values that joins and rules use, and the ones that the caller sees. */
export class Values {
  readonly measureDimensions: MeasureDimensions;
  readonly #joins: () => Joins;
  readonly #visibility: Visibility;
  readonly #context: Context;
  readonly #real = new Map<string, Sql>();
  readonly #seen = new Map<string, Sql>();
  /** While a mask is being written, what its own field's name stands for. */
  readonly #underMask = new Map<string, Sql>();

  constructor(joins: () => Joins, visibility: Visibility, context: Context) {
    this.#joins = joins;
    this.#visibility = visibility;
    this.#context = context;
    this.measureDimensions = new MeasureDimensions(context);
  }

  readonly real = (node: Node, expression: RowExpression): Sql =>
    this.#expression(node, expression, this.#realField, column);

  /** `locate` finds the nodes of paths; a subquery's differ from the main query's. */
  seen(node: Node, expression: RowExpression, locate?: (path: readonly string[]) => Node): Sql {
    return this.#expression(node, expression, this.seenField, this.#guardedColumn, locate);
  }

  /** Whether the caller sees the expression as an admin does: nothing that it reads is masked, or hidden by a rule. */
  isSeenAsReal(node: Node, expression: RowExpression): boolean {
    const { anyOf, allOf } = this.#visibility;
    const isReal = (reference: RowReference): boolean => {
      if (reference.kind !== 'field') return true;
      const owner = this.#joins().follow(node, reference.path);
      const { definition } = dimensionOf(owner, reference.name);
      const isMasked = [...anyOf, ...allOf].some(
        (each) => each.ability.masksOn(owner.table.name, reference.name).length,
      );
      // A measure that has become a dimension is computed over the rows that the caller may see.
      if (isMasked || definition.kind === 'measure') return false;
      return this.isSeenAsReal(owner, definition.kind === 'formula' ? definition.expression : []);
    };
    return this.#visibility.isAsForAdmin(node) && holes(expression).every(isReal);
  }

  /** Whether the node has a row that the caller may see. */
  present(node: Node): Sql {
    return and([node.present, this.#visibility.guard(node)]);
  }

  readonly seenField: Field = (node, name) => {
    const key = keyOf(node, name);
    const masking = this.#underMask.get(`${node.alias}.${name}`);
    if (masking) return masking;
    // What is worked out inside a mask may hold real values, and must not be used again outside it.
    return this.#underMask.size > 0
      ? this.#seenOnce(node, name)
      : remember(this.#seen, key, () => this.#seenOnce(node, name));
  };

  #seenOnce(node: Node, name: string): Sql {
    const { definition } = dimensionOf(node, name);
    let value = this.#guardedColumn(node, name);
    if (definition.kind === 'formula') value = this.seen(node, definition.expression);
    if (definition.kind === 'measure') value = this.measureDimensions.value(node, definition.formula);
    const masked = this.#masked(node, name, value);
    const nullWithoutRow = definition.kind === 'column' || (definition.kind === 'formula' && definition.strict);
    return masked === value && nullWithoutRow ? value : onlyIf(this.present(node), masked);
  }

  readonly #realField: Field = (node, name) =>
    remember(this.#real, keyOf(node, name), () => {
      const { definition } = dimensionOf(node, name);
      if (definition.kind === 'column') return column(node, name);
      if (definition.kind === 'measure') {
        return onlyIf(node.present, this.measureDimensions.value(node, definition.formula));
      }
      return onlyIf(definition.strict ? TRUE : node.present, this.real(node, definition.expression));
    });

  readonly #guardedColumn: Field = (node, name) => onlyIf(this.#visibility.guard(node), column(node, name));

  /** The real value only where a profile without the mask sees the row; `always` masks go on top. */
  #masked(node: Node, name: string, value: Sql): Sql {
    const { anyOf, allOf } = this.#visibility;
    const readings = anyOf
      .map((rules) => ({ rules, value: this.#withMasks(rules.ability, node, name, value) }))
      .sort((a, b) => Number(b.value === value) - Number(a.value === value));
    let result = certain(readings.at(-1), 'a profile').value;
    if (readings.length > 1 && result !== value) {
      const cases = readings.map(
        (each) => sql`when ${this.#visibility.allowedBy(each.rules, node)} then ${each.value}`,
      );
      result = sql`(case ${join(cases, ' ')} end)`;
    }
    return allOf.reduce((inner, { ability }) => this.#withMasks(ability, node, name, inner), result);
  }

  #withMasks(ability: ProfileAbility, node: Node, name: string, value: Sql): Sql {
    return ability.masksOn(node.table.name, name).reduce((inner, { table, expression: mask }) => {
      const key = `${node.alias}.${name}`;
      this.#underMask.set(key, inner);
      const masked = this.seen(table === node.table.name ? node : this.#joins().original(node), mask);
      this.#underMask.delete(key);
      return masked;
    }, value);
  }

  #expression(
    node: Node,
    expression: RowExpression,
    field: Field,
    stored: Field,
    locate = (path: readonly string[]): Node => this.#joins().follow(node, path),
  ): Sql {
    const reference = (each: RowReference): Sql => {
      switch (each.kind) {
        case 'field':
          return field(locate(each.path), each.name);
        case 'column':
          return stored(node, each.name);
        case 'parameter':
          return this.#context.parameters.sql(each.name);
        case 'claim':
          return sql`(${claimParameter(this.#context.grant, each.claim)})`;
        case 'table': {
          const table = this.#context.table(each.name);
          this.#context.tablesRead.add(table.modelTable);
          return table.source;
        }
      }
    };
    const [only] = expression;
    return expression.length === 1 && typeof only === 'object'
      ? reference(only)
      : withForm({ kind: 'expression' }, sql`(${fill(expression, reference)})`);
  }
}

function keyOf(node: Node, name: string): string {
  return `${node.alias} ${node.table.name} ${name}`;
}

function dimensionOf({ table }: Node, name: string): TableDimension {
  return certain(table.dimensions.get(name), `${table.name}.${name}`);
}

export function onlyIf(condition: Sql, value: Sql): Sql {
  if (condition === TRUE) return value;
  return withForm({ kind: 'guarded', condition, value }, sql`(case when ${condition} then ${value} end)`);
}
