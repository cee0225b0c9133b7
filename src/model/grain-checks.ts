import { isOwnGrain } from '../query/periods.ts';
import { GRAINS, type Grain } from '../query/query.ts';
import type { Model, ModelPath, Problem } from './model.ts';
import { ownGrainNamed } from './schema/grains.ts';
import { unknownName } from './suggest.ts';

/** The names of all the model's own grains, as queries spell them. */
export function ownGrainsOf({ tables }: Model): string[] {
  return [...new Set([...tables.values()].flatMap(({ config }) => [...config.grains.keys()].map(ownGrainNamed)))];
}

/** Each own grain is declared once, on a table of its own, and each grain or unit that the model names exists. */
export function checkGrains(model: Model): Problem[] {
  const declared = new Map<string, string>();
  const problems: Problem[] = [];
  for (const [table, { config }] of model.tables) {
    for (const grain of config.grains.keys()) {
      const other = declared.get(ownGrainNamed(grain));
      if (other)
        problems.push({
          at: ['tables', table, 'grains', grain],
          within: 'key',
          message: `The grain "${grain}" is also declared by "${other}"`,
        });
      declared.set(ownGrainNamed(grain), table);
    }
  }
  for (const [table, { grains }] of model.additions) {
    if (grains.size > 0)
      problems.push({
        at: ['tables', table, 'grains'],
        within: 'key',
        message: 'A list, a history or snapshots cannot declare "grains"',
      });
  }
  if (model.leftOut.some(([section]) => section === 'tables')) return problems;

  const known = [...GRAINS, ...declared.keys()].map((grain) => grain.toLowerCase());
  const check = (kind: string, name: Grain | 'ALL' | undefined, ...at: ModelPath): void => {
    if (name && isOwnGrain(name) && !declared.has(name))
      problems.push({ at, ...unknownName(kind, name.toLowerCase(), known) });
  };
  for (const [name, { time }] of model.rollups)
    check('grain', time && ownGrainNamed(time.grain), 'rollups', name, 'time', 'grain');
  for (const [view, { fields }] of model.views) {
    for (const [name, field] of fields) {
      const at = ['views', view, 'fields', name];
      check('unit', field.ago?.unit, ...at, 'ago');
      check('unit', field.rolling?.unit, ...at, 'rolling');
      check('grain', field.to_date, ...at, 'to_date');
      check('grain', field.at_start_of, ...at, 'at_start_of');
      check('grain', field.over?.grain, ...at, 'over', 'grain');
    }
  }
  return problems;
}
