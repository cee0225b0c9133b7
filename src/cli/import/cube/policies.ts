// Cube's access policies, as they are written on a cube or a view. One that cannot be read is left out, and so grants nothing.
import { isMapping } from '../../../model/merge.ts';
import type { Entry } from '../entry.ts';
import type { Omissions, Origin } from '../omissions.ts';
import { claimsConditionAt } from './filters.ts';
import { type Definition, listed } from './project.ts';
import { ownName } from './views.ts';

export type Sight = 'full' | 'masked' | 'none';

export interface Policy extends Origin {
  readonly groups: readonly string[];
  readonly sightOf: (member: string) => Sight;
  readonly filters: readonly Entry[];
  /** SQL over the token's claims alone. */
  readonly conditions: readonly string[];
}

type IsMember = (name: string) => boolean;

export const ANY_GROUP = '*';

/** Gives nothing if it has no policies, and so is open to all. */
export function policiesOf(owner: Definition, isMember: IsMember, omissions: Omissions): Policy[] | undefined {
  const entries = listed(owner, 'access_policy');
  if (entries.length === 0) return undefined;
  return entries.flatMap((entry) => {
    const origin = { entry, what: `access policy of ${owner.name}` };
    return omissions.attempt(origin, () => readPolicy(origin, owner, isMember)) ?? [];
  });
}

function readPolicy(origin: Origin, owner: Definition, isMember: IsMember): Policy | undefined {
  const { entry } = origin;
  // `role` is the older word for `group`.
  entry.refuseKeysOtherThan(['group', 'groups', 'role', 'conditions', 'member_level', 'member_masking', 'row_level']);
  const groups = entry
    .at('group')
    .or(entry.at('groups'))
    .or(entry.at('role'))
    .items()
    .map((group) => group.text());
  if (groups.length === 0 || groups.some((group) => group.includes('{'))) entry.refuse('it names no group');
  const rows = mappingAt(entry.at('row_level'), ['filters', 'allow_all']);
  if (rows.at('allow_all').exists && rows.at('allow_all').value !== true) return undefined;
  const [isFull, isMasked] = [membersAt(entry.at('member_level'), owner), membersAt(entry.at('member_masking'), owner)];
  // A misspelt name would exclude nothing.
  for (const each of ['member_level', 'member_masking'].flatMap((key) => entry.at(key, 'excludes').items())) {
    if (each.text() !== '*' && !isMember(ownName(each, owner)))
      each.refuse(`${owner.name} has no member ${each.text()}`);
  }
  const masks = entry.at('member_masking').exists;
  if (masks && !entry.at('member_level').exists) entry.refuse('"member_masking" needs "member_level"');
  return {
    ...origin,
    groups,
    sightOf: (member) => (isFull(member) ? 'full' : masks && isMasked(member) ? 'masked' : 'none'),
    filters: rows.at('filters').items(),
    conditions: entry
      .at('conditions')
      .items()
      .map((condition) => claimsConditionAt(condition.at('if'))),
  };
}

function membersAt(entry: Entry, owner: Definition): (member: string) => boolean {
  const [includes, excludes] = ['includes', 'excludes'].map((key) => {
    const given = mappingAt(entry, ['includes', 'excludes']).at(key);
    const names = given
      .items()
      .map((each) =>
        /^[\w.*]+$/.test(each.text()) ? ownName(each, owner) : each.refuse(`"${each.text()}" is not a member`),
      );
    return given.exists ? (member: string) => names.includes('*') || names.includes(member) : undefined;
  });
  return (member) => (includes?.(member) ?? true) && !excludes?.(member);
}

/** A restriction that is written in any other way must not pass for none. */
function mappingAt(entry: Entry, keys: readonly string[]): Entry {
  if (entry.exists && !isMapping(entry.value)) entry.refuse(`"${entry.key}" is not a map`);
  entry.refuseKeysOtherThan(keys);
  return entry;
}
