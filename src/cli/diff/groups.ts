// Changes that move rows from one group to another, and so show in no total.
import type { ViewField } from '../../bind/generation.ts';
import { isBound } from '../access-report.ts';
import type { Change, Models } from './changes.ts';
import { Sight } from './sight.ts';

const PERIOD_SETTINGS = ['time_zone', 'timestamp_zone', 'week_start', 'fiscal_year_start'] as const;

export function groupChanges({ before, after }: Models): Change[] {
  const settings = PERIOD_SETTINGS.flatMap((key): Change[] => {
    const [was, is] = [before, after].map(({ model }) => model.settings[key] ?? 'none');
    return was === is
      ? []
      : [{ kind: 'moves', subject: `settings.${key}`, text: `${was} → ${is}, which moves periods` }];
  });
  const [then, now] = [new Sight(before), new Sight(after)];
  const definitionOf = (sight: Sight, field: ViewField): string[] => sight.valuesOf(field).map(({ sql }) => sql);
  const dimensions = [...after.views.values()].flatMap(({ name, fields }) =>
    [...fields.values()].flatMap((field): Change[] => {
      const old = before.views.get(name)?.fields.get(field.name);
      // A field of another type has a line of its own.
      const isKept = old?.kind === 'dimension' && field.kind === 'dimension' && old.type.kind === field.type.kind;
      if (!isKept || !isBound(old) || !isBound(field)) return [];
      const [was, is] = [definitionOf(then, old), definitionOf(now, field)].map((list) =>
        [...new Set(list)].sort().join(),
      );
      const text = 'is defined in another way, so its groups or their order may change';
      return was === is ? [] : [{ kind: 'moves', subject: `${name}.${field.name}`, text }];
    }),
  );
  return [...settings, ...dimensions];
}
