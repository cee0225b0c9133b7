// What clients would lose beside fields: the parameters, grains and saved queries that they use, and the settings that let them in.
import type { Parameter } from '../../bind/generation.ts';
import { ownGrainsOf } from '../../model/grain-checks.ts';
import type { Change, Models } from './changes.ts';

export function argumentChanges(models: Models): Change[] {
  return [...parameterLosses(models), ...queryLosses(models), ...settingLosses(models)].map(([subject, text]) => ({
    kind: 'breaks',
    subject,
    text,
  }));
}

type Loss = readonly [subject: string, text: string];

function parameterLosses({ before, after }: Models): Loss[] {
  return [...before.views.values()].flatMap(({ name, parameters, unavailable }) => {
    const view = after.views.get(name);
    if (!view || view.unavailable || unavailable) return [];
    return parameters.flatMap((old): Loss[] => {
      const text = lossOf(
        old,
        view.parameters.find((each) => each.name === old.name),
      );
      return text ? [[`parameter ${old.name} of ${name}`, text]] : [];
    });
  });
}

function lossOf(old: Parameter, now: Parameter | undefined): string | undefined {
  if (!now) return 'removed';
  if (old.type !== now.type) return `was of type ${old.type}, and is now of type ${now.type}`;
  if (old.default !== undefined && now.default === undefined) return 'no longer has a default';
  const isNarrower = now.values && !old.values?.every((value) => now.values?.includes(value));
  return isNarrower ? `now takes only ${now.values?.join(', ')}` : undefined;
}

/** A test on made-up rows, or as someone else, was never served. */
function queryLosses({ before, after }: Models): Loss[] {
  return [...before.model.queries]
    .filter(([name, { test }]) => !after.model.queries.has(name) && !test?.given.size && !test?.as)
    .map(([name]) => [`query ${name}`, 'removed from the catalog']);
}

function settingLosses({ before, after }: Models): Loss[] {
  const [was, is] = [before.model.settings, after.model.settings];
  const grains = ownGrainsOf(after.model);
  const origins = is.cors_origins.includes('*')
    ? []
    : was.cors_origins.filter((each) => !is.cors_origins.includes(each));
  const settings: [isLost: boolean, key: string, text: string][] = [
    [
      was.exact_numbers !== is.exact_numbers,
      'exact_numbers',
      `big integers and decimals are now sent as ${is.exact_numbers}`,
    ],
    [
      was.profiles_claim !== is.profiles_claim,
      'profiles_claim',
      `tokens must now name their profiles in ${is.profiles_claim}`,
    ],
    [origins.length > 0, 'cors_origins', `no longer has ${origins.join(', ')}`],
  ];
  return [
    ...ownGrainsOf(before.model).flatMap((grain): Loss[] =>
      grains.includes(grain) ? [] : [[`grain ${grain}`, 'removed']],
    ),
    ...settings.flatMap(([isLost, key, text]): Loss[] => (isLost ? [[`settings.${key}`, text]] : [])),
  ];
}
