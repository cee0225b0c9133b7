// What one group may see of one view. In Cube, the view's own policies decide the members and the rows, and the policies
// of each cube that a query touches add their row filters and masks. Several policies of one cube or view add up.
import { groupBy, remember } from '../../../query/collections.ts';
import { identifier } from '../../init/naming.ts';
import { Unmappable } from '../entry.ts';
import type { Omissions } from '../omissions.ts';
import { type Cube, memberOf } from './cubes.ts';
import { conditionOf } from './filters.ts';
import { memberNames } from './members.ts';
import { ANY_GROUP, type Policy, policiesOf, type Sight } from './policies.ts';
import type { Definition } from './project.ts';
import { joined } from './sql.ts';
import type { Context, Field, View } from './view.ts';
import { dimensionAt, ownName } from './views.ts';

export interface Grant {
  readonly view: View;
  readonly policy: Policy | undefined;
  readonly rules: ReadonlyMap<Cube, string>;
  readonly sights: ReadonlyMap<Field, Sight>;
}

/** A policy with its filters as SQL for each table that they restrict. It has none if it allows all rows. */
interface Ruled extends Policy {
  readonly rules: ReadonlyMap<Cube, string>;
}

export class Grants {
  readonly #context: Context;
  readonly #omissions: Omissions;
  readonly #policies = new Map<Definition, readonly Ruled[] | null>();

  constructor(context: Context, omissions: Omissions) {
    this.#context = context;
    this.#omissions = omissions;
  }

  /** The groups that a policy names. `*` comes first, and is there whenever there are policies. */
  groups(views: readonly View[]): string[] {
    const owners = [...views, ...this.#context.cubes.all.values()].map((owner) => this.#ruled(owner));
    const named = owners.flatMap((policies) => policies?.flatMap(({ groups }) => groups) ?? []);
    return owners.some(Boolean) ? [...new Set([ANY_GROUP, ...named])] : [];
  }

  /** One grant for each choice of members, since a caller has the rows of those that give all the members of a query. */
  of(view: View, group: string): Grant[] {
    const fields = [...view.fields.values()];
    const own = this.#applying(view, group);
    const alike = own ? groupBy(own, ({ sightOf }) => fields.map(({ name }) => sightOf(name)).join()) : [[]];
    return alike.flatMap((policies) => {
      const [policy] = policies;
      const sights = new Map(fields.map((field) => [field, this.#sight(view, field, policy, group)]));
      const shown = fields.filter((field) => sights.get(field) !== 'none');
      if (shown.length === 0) return [];
      const rules = new Map(unionOf(policies));
      for (const cube of new Set(
        [view.filterReads, ...shown.map(({ reads }) => reads)].flatMap(({ cubes }) => [...cubes]),
      )) {
        const inner = cube === view.definition ? undefined : this.#applying(cube, group);
        if (inner?.length === 0) return [];
        const added = unionOf(inner ?? []).get(cube);
        if (added) rules.set(cube, joined([rules.get(cube) ?? [], added].flat(), 'and'));
      }
      return { view, policy, rules, sights };
    });
  }

  #sight(view: View, field: Field, policy: Policy | undefined, group: string): Sight {
    const sights: Sight[] = [];
    if (policy) sights.push(field.isPart ? partSight(view, policy) : policy.sightOf(field.name));
    for (const cube of field.reads.cubes) {
      const isOwn = cube === view.definition;
      const policies = isOwn ? policy && [policy] : this.#applying(cube, group);
      if (policies?.length === 0) return 'none';
      for (const member of cube.members.values()) {
        if (!policies || !field.reads.members.has(member)) continue;
        const sight = isOwn
          ? (policy as Policy).sightOf(member.name)
          : (isIncluded(cube, view) ? sightThroughView : sightOfOther)(policies as Ruled[], member.name);
        // What is computed from a mask is no true value, so it is withheld.
        sights.push(sight === 'masked' && member !== field.placed?.member ? 'none' : sight);
      }
    }
    if (sights.includes('none')) return 'none';
    if (!sights.includes('masked')) return 'full';
    if (field.kind === 'dimension' && field.handle) return 'masked';
    this.#omissions.add(
      { ...field.origin, what: `the mask of ${view.name}.${field.name}` },
      "only a cube's dimension can be masked, so it is hidden",
    );
    return 'none';
  }

  #applying(owner: View | Cube, group: string): Ruled[] | undefined {
    return this.#ruled(owner)?.filter(({ groups }) => groups.includes(group) || groups.includes(ANY_GROUP));
  }

  #ruled(owner: View | Cube): readonly Ruled[] | null {
    if ('definition' in owner && owner.isOfCube) return this.#ruled(owner.bases[0] as Cube);
    const definition = 'definition' in owner ? owner.definition : owner;
    return remember(this.#policies, definition, () => {
      const ruled = policiesOf(definition, (name) => this.#isMember(owner, name), this.#omissions)?.flatMap(
        (policy) => this.#omissions.attempt(policy, () => ({ ...policy, rules: this.#rules(owner, policy) })) ?? [],
      );
      return ruled ?? null;
    });
  }

  /** Whether or not it was imported. A view may have put a prefix before the name of one that was not. */
  #isMember(owner: View | Cube, name: string): boolean {
    if (!('definition' in owner)) return memberNames(owner).includes(name);
    const lost = [...this.#context.cubes.all.values()].flatMap((cube) =>
      memberNames(cube).filter((each) => !cube.members.has(each)),
    );
    return (
      owner.wished.has(name) ||
      [...lost, ...memberNames(owner.definition)].some((each) => name === each || name.endsWith(`_${each}`))
    );
  }

  /** A view's filters become a rule on each of its bases, where they hide just the rows that they do in Cube. */
  #rules(owner: View | Cube, { filters, conditions }: Policy): Map<Cube, string> {
    const { routes, tables } = this.#context;
    const ruleOn = (base: Cube): string => {
      const rows = conditionOf(filters, (entry) => {
        const placed =
          'definition' in owner
            ? dimensionAt(entry, owner).placed
            : { path: [base], member: memberOf(base, ownName(entry, owner)) };
        const cube = placed.path.at(-1) as Cube;
        if (placed.member.kind === 'measure' || placed.member.isSubQuery) entry.refuse('a rule cannot read a measure');
        tables.member(cube, placed.member);
        const path = placed.path[0] === base ? placed.path : routes.pathsFrom(base).get(cube);
        if (!path || !routes.isUpward(path))
          throw new Unmappable(`a row of ${base.name} has no single ${entry.text()}`, entry);
        const route = cube === base ? [] : routes.shortened(path, [base]);
        return [...route.map(({ table }) => table), tables.fieldOf(placed.member)].map(identifier).join('.');
      });
      return joined([...conditions, rows].filter(Boolean), 'and');
    };
    const bases = 'definition' in owner ? owner.bases : [owner];
    return new Map(filters.length + conditions.length > 0 ? bases.map((base) => [base, ruleOn(base)]) : []);
  }
}

/** The rows that any of one owner's policies allows. */
function unionOf(policies: readonly Ruled[]): Map<Cube, string> {
  if (policies.some(({ rules }) => rules.size === 0)) return new Map();
  const union = (cube: Cube) => joined([...new Set(policies.flatMap(({ rules }) => rules.get(cube) ?? []))], 'or');
  return new Map([...(policies[0]?.rules.keys() ?? [])].map((cube) => [cube, union(cube)]));
}

/** Whether one of Cube's views includes some member of the cube. */
function isIncluded(cube: Cube, view: View): boolean {
  return (
    !view.isOfCube && [...view.fields.values()].some(({ placed, isPart }) => !isPart && placed?.path.at(-1) === cube)
  );
}

/** A member that another cube's SQL reads. Its cube's rows are those of all the policies, so each of them must give it. */
function sightOfOther(policies: readonly Ruled[], member: string): Sight {
  const giving = policies.filter(({ sightOf }) => sightOf(member) === 'full');
  return giving.length === policies.length || giving.some(({ rules }) => rules.size === 0) ? 'full' : 'none';
}

/** A cube's policies withhold no member from a view, but their masks hold unless one shows the member on all rows. */
function sightThroughView(policies: readonly Ruled[], member: string): Sight {
  const isOpen = policies.some(({ sightOf, rules }) => sightOf(member) === 'full' && rules.size === 0);
  return !isOpen && policies.some(({ sightOf }) => sightOf(member) === 'masked') ? 'masked' : 'full';
}

/** No policy names a part, so only one that withholds nothing gives it. */
function partSight(view: View, { sightOf }: Policy): Sight {
  return [...view.fields.values()].every(({ name, isPart }) => isPart || sightOf(name) === 'full') ? 'full' : 'none';
}
