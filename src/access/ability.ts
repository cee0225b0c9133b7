// Everything that a profile may read is written as CASL rules, here and nowhere else. The schema, the catalog, the
// planner and `check --access` all ask these rules. Row rules and masks are conditions in SQL, so CASL only stores
// them: the planner puts them into the statement, and Postgres evaluates them.
import { Ability, type RawRuleOf } from '@casl/ability';
import type { Generation, Join, Profile, RowExpression, Table } from '../bind/generation.ts';
import { certain, remember } from '../query/collections.ts';
import { HiddenFields, lineageOf } from './hidden.ts';

/**
 * - `read` a view or a table, or one of their fields. On a table, the rule's condition is the row rule.
 * - `sort` a view's dimension by its `sort_by`.
 * - `unmask` a table's field. Where that is forbidden, the rule's condition is the mask.
 */
type Action = 'read' | 'sort' | 'unmask';
type Subject = `view ${string}` | `table ${string}`;
type Rules = Ability<[Action, Subject], RowExpression>;

export interface Mask {
  /** The table that the mask is written on, which is where the names in it start. */
  readonly table: string;
  readonly expression: RowExpression;
}

const abilities = new WeakMap<Profile, ProfileAbility>();

export function abilityOf(generation: Generation, profile: Profile): ProfileAbility {
  return remember(abilities, profile, () => new ProfileAbility(generation, profile));
}

/** The joins along which a rule on the parent hides the child. A row does not belong to its neighbour in time. */
export function ruleJoinsOf({ joins }: Table): Join[] {
  return [...joins.values()].filter(({ sequence }) => !sequence);
}

export class ProfileAbility {
  readonly profile: Profile;
  /** It has no row rule and no mask, so all that it may read is as an admin sees it. */
  readonly seesRealRows: boolean;
  readonly #generation: Generation;
  readonly #rules: Rules;
  readonly #ruledTables = new Map<string, readonly string[]>();

  constructor(generation: Generation, profile: Profile) {
    this.profile = profile;
    this.#generation = generation;
    this.#rules = new Ability<[Action, Subject], RowExpression>(rulesOf(generation, profile), {
      // CASL's own matcher would take a `*` in a column's name for a wildcard.
      fieldMatcher: (fields) => (field) => fields.includes(field),
      // Any condition may hold for some row. Which rows those are is for Postgres to say.
      conditionsMatcher: () => () => true,
    });
    this.seesRealRows = this.#rules.rules.every(({ conditions }) => !conditions);
  }

  canRead(view: string, field?: string): boolean {
    return this.#rules.can('read', `view ${view}`, field);
  }

  /** Whether its answer for some field of the view differs from that for the view as a whole. */
  hasFieldRules(view: string): boolean {
    return (['read', 'sort'] as const).some((action) =>
      this.#rules.possibleRulesFor(action, `view ${view}`).some(({ fields }) => fields),
    );
  }

  canSort(view: string, field: string): boolean {
    return this.#rules.can('sort', `view ${view}`, field);
  }

  canReadTableField(table: string, field: string): boolean {
    return this.#rules.can('read', `table ${table}`, field);
  }

  /** The rules that a row of this table must pass itself. A history or snapshots table also has its owner's. */
  rowRules({ name, inheritsFrom }: Table): RowExpression[] {
    return (inheritsFrom ? [name, inheritsFrom] : [name]).flatMap((table) => this.#conditions('read', table));
  }

  /** The tables whose rules hide rows of this one: itself, and any that its joins lead to. */
  ruledTablesOver(table: Table): readonly string[] {
    if (this.seesRealRows) return [];
    return remember(this.#ruledTables, table.name, () => {
      const own = [table.name, table.inheritsFrom ?? []].flat().filter((name) => this.#conditions('read', name).length);
      const parents = ruleJoinsOf(table).map(({ parent }) => certain(this.#generation.tables.get(parent), parent));
      return [...new Set([...own, ...parents.flatMap((parent) => this.ruledTablesOver(parent))])];
    });
  }

  restricts(table: Table): boolean {
    return this.ruledTablesOver(table).length > 0;
  }

  /** The masks on a field, innermost first: an alias's own mask is applied on top of its table's. */
  masksOn(table: string, field: string): Mask[] {
    if (this.seesRealRows) return [];
    return lineageOf(this.#generation, table).flatMap((owner) =>
      this.#conditions('unmask', owner, field).map((expression) => ({ table: owner, expression })),
    );
  }

  #conditions(action: Action, table: string, field?: string): RowExpression[] {
    const rules = this.#rules.rulesFor(action, `table ${table}`, field);
    return rules.map(({ conditions }) => conditions).filter((conditions) => conditions !== undefined);
  }
}

/** In CASL a later rule overrides an earlier one, so each grant comes before its exceptions. */
function rulesOf(generation: Generation, profile: Profile): RawRuleOf<Rules>[] {
  const hidden = new HiddenFields(generation, profile.hidden);
  const rules: RawRuleOf<Rules>[] = [];
  const forbid = (action: Action, subject: Subject, fields: string[], conditions?: RowExpression): void => {
    if (fields.length > 0) rules.push({ action, subject, fields, conditions, inverted: true });
  };
  // An `always` profile grants nothing by itself, since a caller also needs a profile of their own that allows the view.
  for (const name of profile.always ? generation.views.keys() : profile.views) {
    const view = certain(generation.views.get(name), name);
    rules.push({ action: ['read', 'sort'], subject: `view ${name}` });
    forbid('read', `view ${name}`, hidden.inView(view));
    forbid('sort', `view ${name}`, hidden.sortingInView(view));
  }
  for (const table of generation.tables.values()) {
    const subject = `table ${table.name}` as const;
    rules.push({ action: 'read', subject, conditions: profile.rules.get(table.name) });
    forbid('read', subject, hidden.inTable(table));
    for (const [field, mask] of profile.masks.get(table.name) ?? []) forbid('unmask', subject, [field], mask);
  }
  return rules;
}
