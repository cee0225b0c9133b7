import type { CatalogReading } from '../db/catalog/latest.ts';
import { readRelationLinks } from '../db/catalog/relation-links.ts';
import { readFunctionKinds } from '../db/catalog/relations.ts';
import type { Database } from '../db/database.ts';
import type { Model, Problem } from '../model/model.ts';
import { errorsOf } from '../model/problems.ts';
import type { Binder, BindOptions, Bound } from './binder.ts';
import { readOwnCalendars } from './calendars/own-calendars.ts';
import { Describer } from './describe.ts';
import { Report, reasonOf } from './faults.ts';
import { bindDimension } from './fields/dimensions.ts';
import { bindJoin } from './fields/joins.ts';
import { definitionsFingerprint } from './fingerprint.ts';
import type { Generation, View } from './generation.ts';
import { connect, outlineModel } from './outlines.ts';
import { type CheckedProfile, findUnchanged, type Reusable, reusableOf, type Unchanged } from './reuse.ts';
import { frozenClockFinder } from './security/clock.ts';
import { checkFailsClosed } from './security/fail-closed.ts';
import { bindProfile, grantedViews } from './security/profiles.ts';
import { readCatalog, readPhysicalTables } from './tables/read-tables.ts';
import { bindTable, withUsableChildren } from './tables/tables.ts';
import { readWebhookLists } from './tables/webhook-tables.ts';
import { Tasks } from './tasks.ts';
import { checkApiNames } from './views/api-names.ts';
import { checkRollups } from './views/rollups.ts';
import { checkSavedQueries } from './views/saved-queries.ts';
import { bindView, brokenView } from './views/views.ts';

export interface BoundModel {
  /** Every view that an error touches is unavailable in it. The others are sound. */
  readonly generation: Generation;
  readonly problems: readonly Problem[];
}

export interface BindResult extends BoundModel {
  /** False if an error has nothing to do with the database and reaches past single views, such as a cycle of joins. */
  readonly isServable: boolean;
  /** For the `localNames` option of later bindings. */
  readonly localNames: ReadonlySet<string>;
  /** For the `reusable` option of the next binding. */
  readonly reusable: Reusable | undefined;
}

let generations = 0;

/** Resolves every name in a model and learns every type from Postgres. It reads no rows but those of own calendars. */
export async function bindModel(model: Model, database: Database, options: BindOptions = {}): Promise<BindResult> {
  const catalog = options.catalog ?? (await readCatalog(model, database));
  const { binder, inlined } = await createBinder(model, database, { ...options, catalog });
  const unchanged = findUnchanged(binder, options.reusable);
  const boundTables = await inRounds(
    [...binder.outlines.values()],
    async (outline) => unchanged.table(outline) ?? bindTable(binder, outline),
  );
  const tables = withUsableChildren(boundTables);
  const calendars = await readOwnCalendars(binder, database);
  const bound = await inRounds(
    [...model.views],
    async ([name, config]) => unchanged.view(name) ?? bindView(binder, name, config),
  );
  const { profiles, unsafeViews } = await bindProfiles(binder, tables, bound, unchanged);
  const asWritten = new Map(bound.map(({ value }) => [value.name, value]));
  const nameProblems = checkApiNames(asWritten.values());
  const problems = [
    ...binder.report.problems,
    ...nameProblems,
    ...checkRollups({ model, views: asWritten }),
    ...checkSavedQueries(model),
  ];

  const errors = new Map(errorsOf(problems).map(({ at, message }) => [at.slice(0, 2).join('.'), message]));
  const errorIn = (section: string, name: string): string | undefined => errors.get(`${section}.${name}`);
  const served = bound.map((each) => {
    const { value: view, fault } = each;
    const reason = (fault && reasonOf(fault)) ?? errorIn('views', view.name) ?? unsafeViews.get(view.name);
    return [view.name, reason === undefined ? view : brokenView(each, reason)] as const;
  });
  const rollups = new Map([...model.rollups].filter(([name]) => !errorIn('rollups', name)));
  return {
    generation: {
      id: ++generations,
      model: rollups.size === model.rollups.size ? model : { ...model, rollups },
      tables,
      inlined,
      calendars,
      views: new Map(served),
      profiles: new Map(profiles.map(({ profile }) => [profile.name, profile])),
    },
    problems,
    isServable: binder.incomplete.size === 0 && nameProblems.length === 0,
    localNames: new Set([...binder.earlierLocalNames, ...binder.localNames]),
    reusable: reusableOf(binder, boundTables, bound, profiles),
  };
}

const ROUND_SIZE = 50;

/** The types of one round are asked for together. Starting a whole large model at once would mostly collect garbage. */
async function inRounds<Item, Result>(
  items: readonly Item[],
  bind: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (let start = 0; start < items.length; start += ROUND_SIZE) {
    results.push(...(await Promise.all(items.slice(start, start + ROUND_SIZE).map(bind))));
  }
  return results;
}

async function createBinder(
  model: Model,
  database: Database,
  options: BindOptions & { catalog: CatalogReading },
): Promise<{ binder: Binder; inlined: Generation['inlined'] }> {
  const { relations } = options.catalog;
  const report = new Report();
  const describer = new Describer(database.sql);
  const [lists, definitions] = await Promise.all([readWebhookLists(model, database), definitionsFingerprint(database)]);
  const [{ physicalTables, inlined }, kindOf, relationsBehind] = await Promise.all([
    readPhysicalTables({ model, database, describer, report, options, relations }, lists),
    readFunctionKinds(database.sql),
    model.profiles.size > 0 ? readRelationLinks(database.sql) : () => [],
  ]);
  const outlines = outlineModel(model, physicalTables, lists);
  const binder: Binder = {
    model,
    dataSchema: database.schemas.data,
    report,
    options,
    localNames: new Set(),
    earlierLocalNames: new Set(options.localNames),
    frozenClock: frozenClockFinder(model, database),
    definitions,
    describer,
    kindOf,
    relationsBehind,
    outlines,
    ...connect(model, outlines, report),
    dimensions: new Tasks(),
    measures: new Tasks(),
    joins: new Tasks(),
    parsed: new Map(),
    subqueryReads: new Map(),
    bindDimension: (...field) => bindDimension(binder, ...field),
    bindJoin: (...join) => bindJoin(binder, ...join),
  };
  return { binder, inlined };
}

async function bindProfiles(
  binder: Binder,
  tables: Generation['tables'],
  views: readonly Bound<View>[],
  unchanged: Unchanged,
): Promise<{ profiles: CheckedProfile[]; unsafeViews: Map<string, string> }> {
  const configs = [...binder.model.profiles];
  const grants = new Map(configs.map(([name, config]) => [name, new Set(grantedViews(binder, name, config))]));
  const grantedToAny = new Set([...grants.values()].flatMap((granted) => [...granted]));
  const unsafeViews = new Map<string, string>();
  const profiles = configs.map(async ([name, config]) => {
    const bound = views.filter(({ value }) => (config.always ? grantedToAny : grants.get(name))?.has(value.name));
    const unchecked = unchanged.uncheckedViews(name, bound);
    if (unchecked.length > 0)
      for (const unsafe of checkFailsClosed(binder, tables, name, config, unchecked)) unsafeViews.set(...unsafe);
    return { profile: await bindProfile(binder, name, config, bound, unchecked), views: bound };
  });
  return { profiles: await Promise.all(profiles), unsafeViews };
}
