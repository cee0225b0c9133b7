// Where an imported model means something else than in Cube. docs/import-cube.md has the same list.
import type { Draft } from '../draft.ts';
import type { Cube, Cubes } from './cubes.ts';
import { typeOf } from './members.ts';
import { ANY_GROUP } from './policies.ts';
import { listed } from './project.ts';
import type { View } from './view.ts';

function limitsMembers(cube: Cube): boolean {
  return listed(cube, 'access_policy').some((policy) => policy.at('member_level').exists);
}

/** Only those that bear on this project. `profiles` are those of each group. */
export function differencesOf(
  draft: Draft,
  cubes: Cubes,
  views: readonly View[],
  profiles: ReadonlyMap<string, readonly string[]>,
): string[] {
  const members = [...cubes.all.values()].flatMap((cube) => [...cube.members.values()]);
  const measures = members.filter(({ kind }) => kind === 'measure');
  const namesOf = (group: string) =>
    [...new Set([group, ANY_GROUP])]
      .flatMap((each) => profiles.get(each) ?? [])
      .filter((name) => draft.has(['profiles', name]));
  const tokens = [...profiles.keys()].map((group) => `\n    ${group}: ${namesOf(group).join(', ') || 'none'}`);
  const differences: [applies: boolean, text: string][] = [
    [
      measures.length > 0,
      'A sum with no rows is 0, where Cube gives null. A measure that is calculated from one follows.',
    ],
    [
      measures.some(({ entry, sql }) => typeOf(entry) === 'number' && sql.includes('/')),
      'Between measures, "/" never truncates, and gives null for a divisor of 0.',
    ],
    [
      members.some(({ isSubQuery }) => isSubQuery),
      'A sub_query dimension that counts or sums no rows is 0, where Cube gives null.',
    ],
    [measures.some(({ entry }) => typeOf(entry) === 'count_distinct_approx'), 'count_distinct_approx is exact.'],
    [
      members.some(({ what }) => what.startsWith('segment')),
      'A segment is a boolean dimension: filter on it with { eq: true }.',
    ],
    [
      measures.some(({ window }) => window),
      'A rolling window or a time shift needs a time in the query, and counts in whole calendar units. Ask with "fill: true" for the periods that have no rows.',
    ],
    [
      views.some(({ fields }) => [...fields.values()].some(({ isPart }) => isPart)),
      'A rolling or shifted measure that another is calculated from is a field of the view too, in the group Parts.',
    ],
    [
      views.some(({ bases }) => bases.length > 1),
      'Where join paths start at several cubes, a measure is counted from its own cube, whichever other measures the query has.',
    ],
    [
      draft.has(['rollups']),
      'The refresh_key of a pre-aggregation is set on its tables, and holds for all their queries: "every" as max_staleness, and "sql" as track_changes, which adds triggers.',
    ],
    [profiles.size === 0, 'Only the admin sees anything until you write profiles (docs/security.md).'],
    [
      profiles.size > 0,
      "In a profile, a cube's row filter hides the rows that are joined to it, also in queries that do not name the cube. A token's other profiles, such as everyone, still answer the queries whose fields they have.",
    ],
    [
      views.some(({ isOfCube }) => !isOfCube) && [...cubes.all.values()].some(limitsMembers),
      "As in Cube, a cube's member_level withholds nothing from a view that includes the member. Only the view's own policy does.",
    ],
    [
      profiles.size > 0,
      `securityContext and userAttributes are the token's claims. In place of groups, its claim "profiles" names these:${tokens.join('')}`,
    ],
  ];
  return differences.filter(([applies]) => applies).map(([, text]) => text);
}
