// Writes grants as profiles. A profile's rules, hides and masks hold in all of its views, where a policy holds in one. So
// a group's grants share a profile only if none of them changes what another shows.
import { namedBy } from '../../../sql/statement.ts';
import { Names } from '../../init/naming.ts';
import { Unmappable } from '../entry.ts';
import type { Omissions, Origin } from '../omissions.ts';
import type { Cube } from './cubes.ts';
import { type Grant, Grants } from './grants.ts';
import { ANY_GROUP } from './policies.ts';
import type { Context, Field, View } from './view.ts';

/** A grant in a profile's terms. */
interface Restrictions extends Grant {
  readonly hide: readonly string[];
  readonly mask: ReadonlyMap<string, string>;
  /** The fields of tables that the view still reads. */
  readonly fields: ReadonlySet<string>;
  readonly cubes: ReadonlySet<Cube>;
}

const EVERYONE = 'everyone';

/** Gives the names of each group's profiles. */
export function writeProfiles(views: readonly View[], context: Context, omissions: Omissions): Map<string, string[]> {
  const source = new Grants(context, omissions);
  const groups = source.groups(views);
  const grants = new Map(groups.map((group) => [group, views.flatMap((view) => source.of(view, group))]));
  for (const grant of [...grants.values()].flat()) separate(grant);
  // These two are built in, and would give far more than a group of that name had.
  const names = new Names(['anonymous', 'baseview:admin']);
  const firstNames = new Map(
    [...groups.slice(1), ...groups.slice(0, 1)].map((group) => [
      group,
      names.take(...(group === ANY_GROUP ? [EVERYONE] : [group, `${group}_group`])),
    ]),
  );
  const written = new Map<string, string[]>();
  for (const [group, own] of grants) {
    const common = group === ANY_GROUP ? [] : (grants.get(ANY_GROUP) ?? []);
    const needed = own.filter(
      (grant) =>
        !common.some((other) => covers(other, grant)) && !own.some((other) => other !== grant && covers(other, grant)),
    );
    const restricted = needed.flatMap(
      (grant) => omissions.attempt(originOf(grant), () => restrictionsOf(grant, context, omissions)) ?? [],
    );
    const profiles = shareProfiles(restricted, context).map((shared, index) => {
      const first = firstNames.get(group) as string;
      const name = index === 0 ? first : names.take(`${first}_${shared[0].view.name}`);
      context.draft.set(
        ['profiles', name],
        profileOf(shared, context),
        originOf(shared.find(({ policy }) => policy) ?? shared[0]),
      );
      return name;
    });
    written.set(group, profiles);
  }
  return written;
}

function originOf({ policy, view }: Grant): Origin {
  return policy ?? { entry: view.definition.entry, what: `access to ${view.name}` };
}

/** Whether one grant plainly gives all that another does. */
function covers(wider: Grant, grant: Grant): boolean {
  return (
    wider.view === grant.view &&
    [...wider.rules].every(([cube, rule]) => grant.rules.get(cube) === rule) &&
    [...grant.sights].every(
      ([field, sight]) => sight === 'none' || [sight, 'full'].includes(wider.sights.get(field) ?? ''),
    )
  );
}

/** A hide or a mask would also reach each field that is computed from the same column or measure. A policy does not. */
function separate({ view, sights }: Grant): void {
  for (const [field, sight] of sights) {
    const { handle, placed } = field;
    if (sight === 'full' || !handle || !placed || placed.member.window) continue;
    const isShown = (other: Field) => other !== field && sights.get(other) !== 'none';
    const readers = [view.filterReads, ...[...sights.keys()].filter(isShown).map(({ reads }) => reads)];
    if (readers.some(({ fields }) => fields.has(handle))) view.giveOwnHandle(field, placed);
  }
}

function restrictionsOf(grant: Grant, { tables }: Context, omissions: Omissions): Restrictions {
  const { view, sights } = grant;
  const withSight = (wanted: string) => [...sights.keys()].filter((field) => sights.get(field) === wanted);
  const hide = [...new Set(withSight('none').flatMap(({ handle }) => handle ?? []))];
  const isHidden = ({ reads }: Field) => hide.some((handle) => reads.fields.has(handle));
  const exposed = withSight('none').find((field) => !isHidden(field));
  if (exposed)
    throw new Unmappable(`${view.name}.${exposed.name} cannot be hidden while the fields that it is built on are not`);
  const shown = [...withSight('full'), ...withSight('masked')];
  for (const { name } of shown.filter(isHidden)) {
    omissions.add(
      { ...originOf(grant), what: `access to ${view.name}.${name}` },
      'it is built on a field that is hidden',
    );
  }
  const mask = new Map<string, string>();
  for (const { handle, placed } of withSight('masked')) {
    if (handle && placed) mask.set(handle, tables.translate(placed.path.at(-1) as Cube, placed.member.mask).sql);
  }
  const reads = [view.filterReads, ...shown.map((field) => field.reads)];
  const cubes = new Set([...view.bases, ...reads.flatMap((each) => [...each.cubes])]);
  return { ...grant, hide, mask, fields: new Set(reads.flatMap(({ fields }) => [...fields])), cubes };
}

function shareProfiles(grants: readonly Restrictions[], { routes }: Context): [Restrictions, ...Restrictions[]][] {
  const disturbs = (one: Restrictions, other: Restrictions): boolean =>
    one.view === other.view ||
    one.hide.some((handle) => other.fields.has(handle)) ||
    [...one.mask].some(([handle, mask]) => other.fields.has(handle) && other.mask.get(handle) !== mask) ||
    [...one.rules].some(([ruled, rule]) => {
      const isFelt = other.rules.has(ruled) || [...other.cubes].some((cube) => routes.ancestors(cube).has(ruled));
      return isFelt && other.rules.get(ruled) !== rule;
    }) ||
    // A token that lacks a claim gets nothing from the whole profile.
    claimsOf(one).some((claim) => !claimsOf(other).includes(claim));
  const profiles: [Restrictions, ...Restrictions[]][] = [];
  const weight = ({ rules, hide, mask }: Restrictions) => Math.min(rules.size + hide.length + mask.size, 1);
  // The open views come first, and so get the profile with the group's own name.
  for (const grant of grants.toSorted((a, b) => weight(a) - weight(b))) {
    const shared = profiles.find((others) =>
      others.every((other) => !disturbs(grant, other) && !disturbs(other, grant)),
    );
    if (shared) shared.push(grant);
    else profiles.push([grant]);
  }
  return profiles;
}

function claimsOf({ rules }: Grant): string[] {
  return [...rules.values()].flatMap((rule) => rule.match(/\bclaims\.[\w."]+/g) ?? []);
}

function profileOf(grants: readonly Restrictions[], context: Context): object {
  const rows = new Map(
    grants.flatMap(({ rules }) => [...rules].map(([{ table }, rule]): [string, string | true] => [table, rule])),
  );
  const hide = [...new Set(grants.flatMap((grant) => grant.hide))];
  const mask = new Map(grants.flatMap((grant) => [...grant.mask]));
  // Loading fails closed unless a profile says which other tables it means to show whole. In Cube, that is all of them.
  const bases = rows.size > 0 ? grants.flatMap(({ view }) => view.bases) : [];
  const used =
    rows.size + hide.length + mask.size > 0
      ? grants.flatMap(({ view }) => [...view.fields.values()].flatMap(({ reads }) => [...reads.cubes]))
      : [];
  for (const { table } of [...bases, ...used.filter((cube) => mayRepeatAnother(cube, context))]) {
    if (!rows.has(table)) rows.set(table, true);
  }
  return { views: grants.map(({ view }) => view.name), rows, hide: hide.length > 0 ? hide : undefined, mask };
}

function mayRepeatAnother(cube: Cube, { cubes }: Context): boolean {
  const { from, sql } = cube.source;
  const hasTwin = [...cubes.all.values()].some((other) => other !== cube && other.source.from === from);
  const hasSubquery = [...cube.members.values()].some((member) => /\bselect\b/i.test(member.sql));
  return hasSubquery || (sql === undefined ? hasTwin : namedBy(sql).relations.length > 0);
}
