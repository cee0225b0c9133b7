import { abilityOf, type ProfileAbility, ruleJoinsOf } from '../../access/ability.ts';
import type { Profile, RowExpression } from '../../bind/generation.ts';
import { remember } from '../../query/collections.ts';
import { and, or, type Sql, TRUE } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import type { Joins, Node } from './joins.ts';

type Real = (node: Node, expression: RowExpression) => Sql;

/** The base, or the last row on the way to the node that a sequence found. Any profile may be the one that shows that row. */
function startOf(node: Node): Node {
  return node.from && !node.via?.sequence ? startOf(node.from) : node;
}

/** One profile's row rules, as conditions on the nodes of one FROM clause. */
export class ProfileRules {
  readonly ability: ProfileAbility;
  readonly #joins: () => Joins;
  readonly #real: Real;
  readonly #context: Context;
  readonly #visible = new Map<Node, Sql>();
  readonly #shown = new Map<Node, Sql>();

  constructor(profile: Profile, joins: () => Joins, real: Real, context: Context) {
    this.ability = abilityOf(context.generation, profile);
    this.#joins = joins;
    this.#real = real;
    this.#context = context;
  }

  /** Whether the row at a start is visible. */
  startRow(start: Node = this.#joins().base): Sql {
    return and([this.#passes(start), this.throughAlias(start)]);
  }

  /** Whether the node's row is shown, given that the row at its start is visible. If not, it reads as missing. */
  shown(node: Node): Sql {
    const { from } = node;
    if (!from || node.via?.sequence) return TRUE;
    return remember(this.#shown, node, () =>
      and([this.shown(from), node.isChild ? this.#passes(node) : TRUE, this.throughAlias(node)]),
    );
  }

  /** The rules of the table that the node is an alias of. They do not hide the node's children. */
  throughAlias(node: Node): Sql {
    const { aliasOf } = node.table;
    if (aliasOf === undefined || !this.ability.restricts(this.#context.table(aliasOf))) return TRUE;
    const original = this.#joins().original(node);
    return and([this.#passes(original), this.throughAlias(original)]);
  }

  /** The row passes its table's rules, and leads to a visible row of every restricted parent. */
  #passes(node: Node): Sql {
    return remember(this.#visible, node, () => {
      const own = this.ability.rowRules(node.table).map((rule) => this.#real(node, rule));
      // In a self-join, the alias's own rule has judged this row, and must not hide it for the sake of its parent.
      const role = node.isOriginal ? node.from?.table.name : undefined;
      const parents = ruleJoinsOf(node.table)
        .map(({ parent }) => parent)
        .filter((parent) => parent !== role && parent !== passedParent(node))
        .filter((parent) => this.ability.restricts(this.#context.table(parent)))
        .map((parent) => this.#joins().follow(node, [parent]));
      return and([...own, ...parents.flatMap((parent) => [parent.present, this.#passes(parent)])]);
    });
  }
}

/** The parent of a `has_many` child, if joining it again would find the very row that has passed the rules already. */
function passedParent({ isChild, from, via }: Node): string | undefined {
  if (!isChild || !from || !via?.provenUnique || via.between || via.asOf) return undefined;
  return via.parent === from.table.name && !from.instant && !from.table.versions ? via.parent : undefined;
}

/** The rules of all the profiles that take part, united row by row. */
export class Visibility {
  readonly anyOf: readonly ProfileRules[];
  readonly allOf: readonly ProfileRules[];
  readonly #guards = new Map<Node, Sql>();

  constructor(joins: () => Joins, real: Real, context: Context) {
    const rulesOf = (profile: Profile): ProfileRules => new ProfileRules(profile, joins, real, context);
    this.anyOf = context.grant.anyOf.map(rulesOf);
    this.allOf = context.grant.allOf.map(rulesOf);
  }

  baseRow(): Sql {
    return and([...this.allOf.map((each) => each.startRow()), or(this.anyOf.map((each) => each.startRow()))]);
  }

  /** Whether the node's row is shown on this base row. */
  shown(node: Node): Sql {
    const byOwn = this.anyOf.every((each) => each.shown(node) === TRUE)
      ? TRUE
      : or(this.anyOf.map((each) => this.allowedBy(each, node)));
    const { from } = startOf(node);
    return and([from ? this.guard(from) : TRUE, ...this.allOf.map((each) => each.shown(node)), byOwn]);
  }

  /** Whether this profile, and not merely another, lets the caller see the node's row. */
  allowedBy(rules: ProfileRules, node: Node): Sql {
    return and([this.anyOf.length > 1 ? rules.startRow(startOf(node)) : TRUE, rules.shown(node)]);
  }

  /** Whether the node holds the row that an admin would find there. A sequence skips the rows that a rule hides. */
  isAsForAdmin(node: Node): boolean {
    const seesAll = [...this.anyOf, ...this.allOf].every(({ ability }) => ability.seesRealRows);
    return this.guard(node) === TRUE && (seesAll || !startOf(node).from);
  }

  /** What must be checked before reading the node. A hidden `has_many` child is never joined, and so needs no check. */
  guard(node: Node): Sql {
    const { from } = node;
    if (!from || node.isChild) return TRUE;
    if (node.via?.sequence) return this.guard(from);
    return remember(this.#guards, node, () => {
      const addsRule = [...this.anyOf, ...this.allOf].some((each) => each.throughAlias(node) !== TRUE);
      return addsRule && !node.isOriginal ? this.shown(node) : this.guard(from);
    });
  }
}
