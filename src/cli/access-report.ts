import { abilityOf } from '../access/ability.ts';
import { HiddenFields, lineageOf } from '../access/hidden.ts';
import type { Generation, Profile, View, ViewField } from '../bind/generation.ts';

/** For each profile and each view that it binds: which rows it restricts, and which fields it hides or masks. */
export function accessReport(generation: Generation): string {
  const profiles = [...generation.profiles.values()];
  if (profiles.length === 0) return 'The model has no profiles, so only the admin can query it.';
  const grantedToAny = [...new Set(profiles.flatMap(({ views }) => views))];
  const blocks = profiles.map((profile) => {
    const views = (profile.always ? grantedToAny : profile.views).flatMap((name) => generation.views.get(name) ?? []);
    const lines = [...profileLines(generation, profile), ...views.flatMap(viewLines(generation, profile))];
    const title = `Profile ${profile.name}${profile.always ? ', which binds every caller but the admin' : ''}`;
    return [title, ...(views.length > 0 ? lines : ['no views']).map((line) => `  ${line}`)].join('\n');
  });
  return blocks.join('\n\n');
}

function profileLines({ model }: Generation, profile: Profile): string[] {
  const claims = new Set(
    profile.claims.map(({ path, type, list }) => `${path.join('.')} (${list ? 'list of ' : ''}${type.sql})`),
  );
  const written = model.profiles.get(profile.name)?.rows;
  return [
    ...listed('cannot be applied yet', [...new Set(profile.unavailableViews.values())]),
    ...listed('needs the claims', [...claims]),
    ...[...profile.rules.keys()].map(
      (table) => `rule on ${table}: ${written?.get(table)?.trim().replace(/\s+/g, ' ')}`,
    ),
  ];
}

function listed(title: string, names: readonly string[]): string[] {
  return names.length > 0 ? [`${title}: ${names.join(', ')}`] : [];
}

export function isBound(field: ViewField): boolean {
  return field.kind === 'measure' ? field.formula.length > 0 : field.byBase.size > 0;
}

function viewLines(generation: Generation, profile: Profile): (view: View) => string[] {
  const ability = abilityOf(generation, profile);
  // A mask spreads to the same fields as hiding would.
  const maskedNames = [...profile.masks].flatMap(([table, masks]) =>
    [...masks.keys()].map((name) => ({ table, name })),
  );
  const masked = new HiddenFields(generation, maskedNames);
  const baseLine = (base: string): string => {
    const tables = lineageOf(generation, base).flatMap((name) => generation.tables.get(name) ?? []);
    const over = tables.flatMap((table) => ability.ruledTablesOver(table));
    const rules = [...profile.rules.keys()].filter((table) => over.includes(table));
    return `${base}: ${rules.length > 0 ? `restricted by ${rules.join(', ')}` : 'all rows'}`;
  };
  return (view) => {
    const bound = [...view.fields.values()].filter(isBound).map(({ name }) => name);
    const hidden = bound.filter((name) => !ability.canRead(view.name, name));
    const maskedFields = masked.inView(view).filter((name) => bound.includes(name) && !hidden.includes(name));
    const details = [
      ...listed('cannot answer yet', [view.unavailable ?? []].flat()),
      ...view.bases.filter((base) => generation.tables.has(base)).map(baseLine),
      ...listed('hidden', hidden),
      ...listed('masked', maskedFields),
    ];
    return [`view ${view.name}`, ...details.map((line) => `  ${line}`)];
  };
}
