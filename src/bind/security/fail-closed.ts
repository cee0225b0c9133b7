// A profile must name, under `rows`, each table through which a view could show more than its rules suggest.

import type { ProfileConfig } from '../../model/schema/profiles.ts';
import { ownerOf } from '../../model/table-kind.ts';
import { ruledTables } from '../../model/written-sql.ts';
import type { Binder, Bound } from '../binder.ts';
import type { Generation, View } from '../generation.ts';
import { governingNames, rulesOver } from '../routes.ts';
import { Exposure } from './exposure.ts';
import { RealValues } from './real-values.ts';

/** Reports each such table once, and gives all the views that could show too much, with the reason. */
export function checkFailsClosed(
  binder: Binder,
  tables: Generation['tables'],
  profile: string,
  config: ProfileConfig,
  views: readonly Bound<View>[],
): Map<string, string> {
  const { model, outlines, incomplete } = binder;
  const unsafe = new Map<string, string>();
  const lacksRule = model.leftOut.some(([section, name]) => section === 'profiles' && name === profile);
  const namesNoTable = [...config.rows.keys()].some((table) => !outlines.has(table) && !ownerOf(model.tables, table));
  // Each of these is an error already, and would make every answer here a guess.
  if (lacksRule || namesNoTable || incomplete.size > 0) {
    return new Map(
      views.map(({ value }) => [value.name, `profile "${profile}" cannot be checked while the model has errors`]),
    );
  }
  const ruled = ruledTables(config);
  const exposure = new Exposure(binder, config, ruled);
  const realValues = new RealValues(binder, tables, config);
  const reported = new Set<string>();
  const requireRule = (table: string, view: View, risk: string | undefined): void => {
    if (risk === undefined || config.rows.has(table) || !outlines.has(table)) return;
    const message = `Profile "${profile}" could see more of "${table}" than is meant, in view "${view.name}": ${risk}`;
    const hint = `Under "rows", give it a rule of its own, or write "${table}: true" if all of it is meant to be seen.`;
    if (!reported.has(table)) binder.report.add({ at: ['profiles', profile, 'rows'], within: 'key', message, hint });
    reported.add(table);
    if (!unsafe.has(view.name)) unsafe.set(view.name, message);
  };
  for (const { value: view, uses } of views) {
    for (const base of view.bases) {
      requireRule(base, view, ruleEscapedBy(binder, base, view.bases, ruled));
      requireRule(base, view, exposure.throughSubqueries(`views.${view.name}`, "the view's SQL"));
    }
    const everyBase = [...view.bases, ...uses.aggregated];
    for (const base of uses.aggregated) requireRule(base, view, ruleEscapedBy(binder, base, everyBase, ruled));
    for (const table of new Set([...view.bases, ...uses.tables])) {
      if (!governingNames(binder, table).some((name) => config.rows.has(name)))
        requireRule(table, view, exposure.of(table));
    }
    const used = [...view.bases, ...uses.tables];
    for (const { table, risk } of realValues.datesShown(used)) requireRule(table, view, risk);
    const probed = realValues.probed(view, used);
    if (probed === undefined) continue;
    // No row rule mends this one.
    const message = `Profile "${profile}" cannot be granted view "${view.name}": ${probed}, which the profile protects`;
    const hint = 'Give the profile a view without that parameter, or move the condition on that field to a row rule.';
    binder.report.add({ at: ['profiles', profile, 'views'], within: 'key', message, hint });
    unsafe.set(view.name, message);
  }
  return unsafe;
}

/** Example: a rule on products hides order items, but a view that also has orders as a base would count every order. */
function ruleEscapedBy(
  binder: Binder,
  base: string,
  bases: readonly string[],
  ruled: readonly string[],
): string | undefined {
  const own = rulesOver(binder, base, ruled);
  if (ruled.length > 0 && own.length === 0) return 'none of its rules restricts that base';
  for (const other of bases.filter((each) => binder.graph.reach(each, base)?.plain)) {
    const escaped = rulesOver(binder, other, ruled).find((rule) => !own.includes(rule));
    if (escaped)
      return `the rule on "${escaped}" hides rows of "${other}", but not the rows of "${base}" that they belong to`;
  }
  return undefined;
}
