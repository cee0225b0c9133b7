// Which members each view has: those that one of Cube's views includes, and for a public cube its own and its parents'.
import { remember } from '../../../query/collections.ts';
import { type Entry, Unmappable } from '../entry.ts';
import { type Omissions, type Origin, orNothing } from '../omissions.ts';
import { type Cube, memberOf } from './cubes.ts';
import { conditionOf } from './filters.ts';
import { type Member, readMembers } from './members.ts';
import { type Definition, isPublic, listed, nameOf, setting } from './project.ts';
import { referencesOf } from './sql.ts';
import { allOf } from './tables.ts';
import { type Context, type Field, type Placed, View } from './view.ts';

interface Included extends Placed {
  readonly name: string;
  readonly origin: Origin;
  readonly override?: Entry;
}

/** What a view takes from cubes. */
interface Selection {
  readonly members: Included[];
  readonly hierarchies: { readonly name: string; readonly cube: Cube; readonly entry: Entry }[];
}

const VIEW_KEYS =
  'name extends title description meta public shown cubes includes dimensions measures segments folders default_filters access_policy view_group view_groups pre_aggregations'.split(
    ' ',
  );

/** In Cube, a query can name any public cube, with the members of those that it joins. */
export function viewOfCube(cube: Cube, context: Context, omissions: Omissions): View | undefined {
  if (!isPublic(setting(cube, 'public', 'shown'))) return undefined;
  const { routes } = context;
  const members = [...routes.pathsFrom(cube)].flatMap(([owner, path]): Included[] => {
    // A parent's policy would then hide rows of this cube too.
    const isOpen = (each: Cube) => listed(each, 'access_policy').length === 0;
    const isLent =
      routes.isUpward(path) &&
      path.slice(1).every(isOpen) &&
      orNothing(() => isPublic(setting(owner, 'public', 'shown')));
    if (owner !== cube && !isLent) return [];
    return [...owner.members.values()]
      .filter(
        (member) =>
          (owner === cube || member.kind === 'dimension') && omissions.attempt(member, () => isPublicMember(member)),
      )
      .map((member) => ({
        name: owner === cube ? member.name : `${owner.name}_${member.name}`,
        path,
        member,
        origin: member,
      }));
  });
  const taken = new Set(cube.members.keys());
  const hierarchies = listed(cube, 'hierarchies').map((entry) => ({ name: nameOf(entry), cube, entry }));
  const free = members.filter(({ name, path }) => path.length === 1 || !taken.has(name));
  return free.length > 0 ? filled(cube, [cube], { members: free, hierarchies }, context, omissions) : undefined;
}

function isPublicMember({ entry }: Member): boolean {
  return isPublic(entry.at('public').or(entry.at('shown')), entry.at('primary_key').value !== true);
}

export function viewOf(definition: Definition, context: Context, omissions: Omissions): View | undefined {
  if (!isPublic(setting(definition, 'public', 'shown'))) return undefined;
  for (const layer of definition.layers) layer.refuseKeysOtherThan(VIEW_KEYS);
  const selection: Selection = { members: [], hierarchies: [] };
  const attempt = (entry: Entry, work: (origin: Origin) => void) => {
    const origin = { entry, what: `part of view ${definition.name}` };
    omissions.attempt(origin, () => work(origin));
  };
  for (const entry of listed(definition, 'cubes')) attempt(entry, () => select(entry, selection, context, attempt));
  for (const entry of listed(definition, 'includes')) {
    attempt(entry, (origin) => {
      const placed = placedAt(entry.text().split('.'), context);
      selection.members.push({ ...placed, name: placed.member.name, origin });
    });
  }
  const own: Member[] = [];
  for (const member of readMembers(definition, context.cubes.sourceOf, omissions)) {
    if (!omissions.attempt(member, () => isPublicMember(member))) continue;
    const [only, ...others] = referencesOf(member.sql);
    const isProxy = typeof only === 'object' && others.length === 0 && !only.column && !member.window && !member.over;
    const placed = isProxy ? orNothing(() => placedAt(only.names, context)) : undefined;
    if (placed) selection.members.push({ ...placed, name: member.name, origin: member, override: member.entry });
    else own.push(member);
  }
  const bases = [...new Set(selection.members.map(({ path }) => path[0] as Cube))];
  if (bases.length === 0) definition.entry.refuse('it includes no member that was imported');
  const view = filled(definition, bases, selection, context, omissions, own);
  for (const folder of listed(definition, 'folders')) attempt(folder, () => fileUnder(folder, view));
  return view;
}

function placedAt(names: readonly string[], { cubes, routes }: Context): Placed {
  const { route, cube, member, grain } = cubes.target(undefined, { names });
  if (grain) throw new Unmappable('a grain is up to the query');
  return { path: routes.pathAlong(route[0] ?? cube, route), member: member as Member };
}

/** Adds what one entry of a view's `cubes` includes. */
function select(
  entry: Entry,
  selection: Selection,
  { cubes, routes }: Context,
  attempt: (entry: Entry, work: (origin: Origin) => void) => void,
): void {
  if (entry.at('split').value === true) entry.at('split').refuse('"split" has no counterpart');
  const route = entry
    .at('join_path')
    .text()
    .split('.')
    .map((name) => cubes.named(name));
  const path = routes.pathAlong(route[0] as Cube, route);
  const cube = path.at(-1) as Cube;
  const prefix = entry.at('prefix').value === true ? `${entry.at('alias').optionalText() ?? cube.name}_` : '';
  const excluded = entry
    .at('excludes')
    .items()
    .map((each) => each.text());
  const hierarchies = new Map(listed(cube, 'hierarchies').map((each) => [nameOf(each), each]));
  const add = (name: string, origin: Origin, override?: Entry): void => {
    if (excluded.includes(name)) return;
    const served = prefix + (override?.at('alias').optionalText() ?? name);
    const hierarchy = hierarchies.get(name);
    if (hierarchy) selection.hierarchies.push({ name: served, cube, entry: hierarchy });
    else selection.members.push({ name: served, path, member: memberOf(cube, name), origin, override });
  };
  const includes = entry.at('includes');
  if (includes.value === '*') {
    for (const [name, member] of cube.members) add(name, member);
    for (const [name, hierarchy] of hierarchies) add(name, { entry: hierarchy, what: name });
    return;
  }
  for (const item of includes.items()) attempt(item, (origin) => add(item.at('name').or(item).text(), origin, item));
  // A hierarchy brings its levels along.
  for (const hierarchy of selection.hierarchies.filter((each) => each.cube === cube)) {
    for (const level of hierarchy.entry.at('levels').items()) {
      const member = cube.members.get(level.text().replace(/^CUBE\./, ''));
      if (member && !selection.members.some((each) => each.member === member)) add(member.name, member);
    }
  }
}

function filled(
  definition: Definition,
  bases: readonly Cube[],
  { members, hierarchies }: Selection,
  context: Context,
  omissions: Omissions,
  own: readonly Member[] = [],
): View {
  const { draft, cubes, tables } = context;
  const view = new View(
    context,
    definition,
    bases,
    [...members, ...own].map(({ name }) => name),
  );
  // A formula names the fields that it is built on, so those come first.
  const depths = new Map<Member, number>();
  const depthOf = (cube: Cube, member: Member): number =>
    remember(depths, member, () => {
      depths.set(member, 0);
      if (!orNothing(() => tables.isComposed(cube, member))) return 0;
      return (
        1 +
        Math.max(
          0,
          ...cubes.targetsIn(cube, member.sql).map((part) => (part.member ? depthOf(part.cube, part.member) : 0)),
        )
      );
    });
  const depth = ({ path, member }: Placed) => depthOf(path.at(-1) as Cube, member);
  for (const { name, origin, override, ...placed } of members.toSorted((a, b) => depth(a) - depth(b))) {
    omissions.attempt(origin, () => {
      const namesake = view.fields.get(name);
      if (!namesake) view.include(name, placed, origin, override);
      else if (namesake.placed?.member !== placed.member)
        throw new Unmappable(`the view ${view.name} has another member named ${name}`);
    });
  }
  for (const member of own) omissions.attempt(member, () => view.define(member));
  for (const { name, cube, entry } of hierarchies) {
    const origin = { entry, what: `hierarchy ${cube.name}.${nameOf(entry)}` };
    omissions.attempt(origin, () => {
      const levels = entry
        .at('levels')
        .items()
        .map((level) => cubes.target(cube, { names: level.text().split('.') }).member as Member)
        .flatMap((member) => view.fieldFor(member)?.name ?? []);
      draft.set(['views', view.name, 'hierarchies', name], { levels, label: entry.at('title').optionalText() }, origin);
    });
  }
  try {
    setFilter(view, context);
  } catch (error) {
    draft.remove([['views', view.name]]);
    throw error;
  }
  return view;
}

function setFilter(view: View, { draft, tables }: Context): void {
  const filters = listed(view.definition, 'default_filters');
  const filter = conditionOf(filters, (member) => {
    const { placed, reads } = dimensionAt(member, view);
    view.filterReads = allOf(view.filterReads, reads);
    return view.sqlOf(placed.path, tables.fieldOf(placed.member));
  });
  if (filter) draft.set(['views', view.name, 'filter'], filter);
}

/** The dimension that a filter names. */
export function dimensionAt(member: Entry, view: View): Field & { readonly placed: Placed } {
  const field = view.fields.get(ownName(member, view.definition));
  return field?.placed && field.kind === 'dimension'
    ? { ...field, placed: field.placed }
    : member.refuse(`${member.text()} is no imported dimension of ${view.name}`);
}

/** The name of a member, without that of its own cube or view before it. */
export function ownName(member: Entry, owner: Definition): string {
  return member.text().replace(new RegExp(`^(CUBE|${owner.name})\\.`), '');
}

function fileUnder(folder: Entry, view: View, outer = ''): void {
  const group = `${outer}${folder.at('name').text()}`;
  for (const item of folder.at('includes').items()) {
    if (item.at('includes').exists) {
      fileUnder(item, view, `${group} / `);
      continue;
    }
    const joinPath = item.at('join_path').optionalText();
    const isIn = ({ name, placed, isPart }: Field) =>
      !isPart &&
      (joinPath ? placed?.path.at(-1)?.name === joinPath.split('.').at(-1) : item.value === '*' || item.value === name);
    for (const field of [...view.fields.values()].filter(isIn)) field.config.group = group;
  }
}
