// A profile must name, under `rows`, each table through which a view could show more than its rules suggest.
import type { ProfileConfig } from '../model/schema/profiles.ts';
import type { QualifiedName } from '../sql/parse.ts';
import { namedBy } from '../sql/statement.ts';
import type { Binder, Bound } from './binder.ts';
import { isFailure } from './faults.ts';
import type { View } from './generation.ts';
import type { Outline } from './outlines.ts';
import { isUnconditional } from './profiles.ts';

/** The names whose rules, hides and masks hold for a table: its own, and those of what it is an alias or a history of. */
function identities({ outlines }: Binder, table: string): string[] {
  const outline = outlines.get(table);
  return [table, outline?.aliasOf ?? [], outline?.inheritsFrom ?? []].flat();
}

/** The tables whose rules hide rows of this one. */
function rulesOver(binder: Binder, table: string, ruled: readonly string[]): string[] {
  const inherited = (name: string) => (binder.outlines.get(name)?.aliasOf ? [name] : identities(binder, name));
  const above = new Set([...identities(binder, table), ...binder.graph.ancestors(table).flatMap(inherited)]);
  return ruled.filter((each) => above.has(each));
}

export function checkFailsClosed(
  binder: Binder,
  profile: string,
  config: ProfileConfig,
  views: readonly Bound<View>[],
): void {
  if (binder.model.leftOut.some(([section, name]) => section === 'profiles' && name === profile)) return;
  const ruled = [...config.rows].filter(([, rule]) => !isUnconditional(rule)).map(([table]) => table);
  // With a join or a table missing, every answer here would be a guess.
  if (
    binder.incomplete.size > 0 ||
    [...config.rows.keys()].some((table) => !binder.outlines.has(table) && !table.includes('__'))
  )
    return;
  const exposure = new Exposure(binder, config, ruled);
  const reported = new Set<string>();
  const require = (table: string, view: View, risk: string | undefined): void => {
    if (risk === undefined || config.rows.has(table) || reported.has(table) || !binder.outlines.has(table)) return;
    reported.add(table);
    binder.report.add({
      at: ['profiles', profile, 'rows'],
      within: 'key',
      message: `Profile "${profile}" could see more of "${table}" than is meant, in view "${view.name}": ${risk}`,
      hint: `Under "rows", give it a rule of its own, or write "${table}: true" if all of it is meant to be seen.`,
    });
  };
  for (const { value: view, uses } of views) {
    for (const base of view.bases) {
      require(base, view, escapeOf(binder, base, view.bases, ruled));
      require(base, view, exposure.throughSubqueries(`views.${view.name}`, "the view's SQL"));
    }
    const everyBase = [...view.bases, ...uses.aggregated];
    for (const base of uses.aggregated) require(base, view, escapeOf(binder, base, everyBase, ruled));
    for (const table of new Set([...view.bases, ...uses.tables])) {
      if (!identities(binder, table).some((name) => config.rows.has(name))) require(table, view, exposure.of(table));
    }
  }
}

function escapeOf(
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

/** Finds how a table can show what a profile protects in another, without that protection. */
class Exposure {
  readonly #binder: Binder;
  readonly #ruled: readonly string[];
  readonly #withFields: ReadonlySet<string>;
  readonly #stored: readonly Outline[];
  readonly #origins = new Map<string, string | undefined>();

  constructor(binder: Binder, { hide, mask }: ProfileConfig, ruled: readonly string[]) {
    this.#binder = binder;
    this.#ruled = ruled;
    this.#withFields = new Set([...hide, ...mask.keys()].map((field) => field.replaceAll('"', '').split('.')[0] ?? ''));
    this.#stored = [...binder.outlines.values()].filter(({ aliasOf }) => !aliasOf);
  }

  of(table: string): string | undefined {
    if (this.#ruled.length + this.#withFields.size === 0) return undefined;
    const [, ...sources] = identities(this.#binder, table);
    const own = sources[0] ?? table;
    const twin = this.#twins(own).find((other) => this.#isProtected(other));
    if (twin) return `it reads the same relation as "${twin}", which the profile protects`;
    const origin = this.#protectedOrigin(own);
    if (origin) return `it is derived from "${origin}", which the profile protects`;
    const entries = [table, ...sources].flatMap((name) => [`tables.${name}`, `aliases.${name}`]);
    return entries.map((entry) => this.throughSubqueries(entry, 'one of its formulas')).find(Boolean);
  }

  throughSubqueries(entry: string, subject: string): string | undefined {
    const read = (this.#binder.subqueryReads.get(entry) ?? []).flatMap((relation) => this.#tablesOver(relation));
    const source = read.map((table) => this.#protectedAtOrBehind(table)).find(Boolean);
    return source && `a subquery in ${subject} reads "${source}", which the profile protects`;
  }

  #isProtected(table: string): boolean {
    return (
      rulesOver(this.#binder, table, this.#ruled).length > 0 ||
      identities(this.#binder, table).some((name) => this.#withFields.has(name))
    );
  }

  #protectedAtOrBehind(table: string): string | undefined {
    return [table, ...this.#twins(table)].find((each) => this.#isProtected(each)) ?? this.#protectedOrigin(table);
  }

  #protectedOrigin(table: string): string | undefined {
    if (this.#origins.has(table)) return this.#origins.get(table);
    this.#origins.set(table, undefined);
    const { inputs = [], config } = this.#binder.outlines.get(table)?.modelTable ?? {};
    const named =
      config?.sql === undefined ? [] : namedBy(config.sql).relations.flatMap((relation) => this.#tablesOver(relation));
    const origin = [...inputs, ...named].map((input) => this.#protectedAtOrBehind(input)).find(Boolean);
    this.#origins.set(table, origin);
    return origin;
  }

  #twins(table: string): string[] {
    const shape = this.#binder.outlines.get(table)?.shape;
    return shape && !isFailure(shape) && shape.relation
      ? this.#tablesOver(shape.relation).filter((other) => other !== table)
      : [];
  }

  /** The model tables whose rows a name in FROM gives. */
  #tablesOver({ schema, name }: QualifiedName): string[] {
    if (schema === undefined && this.#binder.outlines.has(name)) return identities(this.#binder, name);
    const isOver = ({ shape }: Outline) =>
      !isFailure(shape) && shape.relation?.name === name && (schema ?? shape.relation.schema) === shape.relation.schema;
    return this.#stored.filter(isOver).map((outline) => outline.name);
  }
}
