import { confirmedKeysOf } from '../../db/catalog/confirmed-keys.ts';
import { collated, describeTypes } from '../../db/catalog/data-types.ts';
import { type CatalogReading, readLatest } from '../../db/catalog/latest.ts';
import { type CatalogRelation, isNamed, type RelationFilter } from '../../db/catalog/relations.ts';
import { listTables } from '../../db/catalog/tables.ts';
import type { Database } from '../../db/database.ts';
import type { Model, ModelPath, ModelTable } from '../../model/model.ts';
import { didYouMean, suggest } from '../../model/suggest.ts';
import { readableCompanions, type TableOf, tablesOf } from '../../model/table-kind.ts';
import { calledOrReadIn } from '../../model/words.ts';
import { certain, groupBy, remember } from '../../query/collections.ts';
import { type DataType, isTimeKind } from '../../query/data-type.ts';
import type { QualifiedName } from '../../sql/parse.ts';
import { identifiersIn, parseRelationName } from '../../sql/statement.ts';
import { type Sql, name as sqlName } from '../../sql/tree.ts';
import type { BindOptions } from '../binder.ts';
import type { Describer } from '../describe.ts';
import { type Fault, fault, type Outcome, type Report, Withheld } from '../faults.ts';
import { keptVersions, versionsKept } from './added-columns.ts';
import { calendar } from './calendar.ts';
import { companionTable, filledTable, listTable, type Storage } from './filled-tables.ts';
import { inlineTables } from './inlined.ts';
import type { PhysicalTable } from './physical-table.ts';
import type { WebhookList } from './webhook-tables.ts';

/** The names to try for `from`: first as Postgres would read it, in lower case, and then with its case kept. */
export function spellings(from: string): QualifiedName[] {
  const mayDiffer = /[A-Z]|\s/.test(from) && !from.includes('"');
  const exact = mayDiffer ? parseRelationName(from.replace(/[^.]+/g, '"$&"')) : undefined;
  return [parseRelationName(from) ?? [], exact ?? []].flat();
}

const wantedByModel = new WeakMap<Model, readonly string[]>();

/** The relations that the model can read. The names include those of the functions that it calls. */
function wantedRelations(model: Model, { schemas }: Database): RelationFilter {
  const tables = [...model.tables.values()];
  const names = remember(wantedByModel, model, () => {
    const { additions, aliases, views, profiles } = model;
    const found = new Set(tablesOf(model.tables, 'sql').flatMap(({ sql }) => identifiersIn(sql)));
    for (const table of tablesOf(model.tables, 'from')) for (const { name } of spellings(table.from)) found.add(name);
    const entries = [additions, aliases, views, profiles].flatMap((section): object[] => [...section.values()]);
    for (const entry of [...tables.map(({ config }) => config), ...entries])
      for (const name of calledOrReadIn(entry)) found.add(name);
    return [...found];
  });
  return { names, schemas: tables.some(({ kind }) => kind !== 'external') ? [schemas.data] : [] };
}

export async function readCatalog(model: Model, database: Database): Promise<CatalogReading> {
  return confirmedKeysOf(database.sql).only(await readLatest(database.sql, wantedRelations(model, database)));
}

interface Context {
  readonly model: Model;
  readonly database: Database;
  readonly describer: Describer;
  readonly report: Report;
  readonly options: BindOptions;
  readonly relations: readonly CatalogRelation[];
}

/** How every table, history, set of snapshots and webhook list is stored, or why that cannot be known. */
export async function readPhysicalTables(
  context: Context,
  lists: readonly WebhookList[],
): Promise<{ physicalTables: Map<string, Outcome<PhysicalTable>>; inlined: Map<string, Sql> }> {
  const { model, database, describer, report, options, relations } = context;
  const types = await describeTypes(
    database.sql,
    relations.flatMap(({ columns }) => columns.map(({ oid }) => oid)),
  );
  const byName = new Map(groupBy(relations, ({ name }) => name).map((group) => [group[0].name, group]));
  const find = (name: QualifiedName) => byName.get(name.name)?.find((relation) => isNamed(relation, name));
  const findFrom = (from: string) => spellings(from).flatMap((name) => find(name) ?? [])[0];
  const relationOf = (from: string) => findFrom(from) ?? spellings(from)[0];
  const inlined = await inlineTables({ ...context, ...options, findRelation: find, relationOf });
  const physicalTables = new Map<string, Promise<Outcome<PhysicalTable>>>();
  const storage: Storage = {
    model,
    describer,
    inlined,
    schema: database.schemas.data,
    physicalOf: (name) => physicalTables.get(name),
    uniqueIn: (name) => find(name)?.unique,
    stored(name) {
      const relation = find({ schema: database.schemas.data, name });
      // A read-only role cannot build a table, so one that it may not read is treated as not built yet.
      return relation && (relation.readable || database.writable) ? physicalRelation(relation, types) : undefined;
    },
  };
  const ownTable = async (table: ModelTable): Promise<PhysicalTable> => {
    if (table.kind !== 'external') return filledTable(storage, table);
    if (table.origin === 'calendar') return calendar(table.calendar, model.settings.fiscal_year_start);
    const relation = findFrom(table.from);
    if (!relation?.readable) throw await unreadable(database, table, relation);
    return physicalRelation(relation, types);
  };
  const withheld = withDependents(model, options.withheld);
  const add = (name: string, owner: string, read: () => PhysicalTable | Promise<PhysicalTable>): void => {
    const unbuilt = withheld.get(owner);
    const work = async () => (unbuilt ? { ...(await read()), unbuilt } : read());
    // It starts in a later tick, when the tables that it may wait for have all been added.
    physicalTables.set(
      name,
      Promise.resolve().then(() => report.attempt(work)),
    );
  };
  for (const table of model.tables.values()) {
    add(table.name, table.name, async () => withKeys(await ownTable(table), table, storage.schema));
    for (const name of readableCompanions(table)) add(name, table.name, () => companionTable(storage, table, name));
  }
  for (const list of lists) add(list.name, list.modelTable, () => listTable(storage, list));
  const outcomes = [...physicalTables].map(async ([name, physical]) => [name, await physical] as const);
  return { physicalTables: new Map(await Promise.all(outcomes)), inlined };
}

/** What was computed from a withheld table holds that table's rows, so it is withheld too. */
function withDependents(model: Model, reasons: BindOptions['withheld'] = new Map()): Map<string, Withheld> {
  const withheld = new Map([...reasons].map(([table, reason]) => [table, new Withheld(reason)]));
  for (const { name, inputs } of model.tables.values()) {
    const inherited = inputs.map((input) => withheld.get(input)).find(Boolean);
    if (inherited && !withheld.has(name)) withheld.set(name, inherited);
  }
  return withheld;
}

const physicalByRelation = new WeakMap<CatalogRelation, PhysicalTable>();

/** Gives the same object as for the binding before if it can, which makes it quick to see that the table is unchanged. */
function physicalRelation(relation: CatalogRelation, types: ReadonlyMap<number, DataType>): PhysicalTable {
  const known = physicalByRelation.get(relation);
  if (known && relation.columns.every(({ name, oid }) => known.columns.get(name) === types.get(oid))) return known;
  const physical = describeRelation(relation, types);
  physicalByRelation.set(relation, physical);
  return physical;
}

function describeRelation(relation: CatalogRelation, types: ReadonlyMap<number, DataType>): PhysicalTable {
  const { schema, name, columns, primaryKey, unique, neverNull, foreignKeys, estimatedRows, statistics } = relation;
  const notNull = (column: string): boolean => columns.some((each) => each.name === column && each.notNull);
  return {
    source: sqlName(schema, name),
    relation: { schema, name },
    estimatedRows,
    statistics,
    neverNull,
    foreignKeys,
    columns: new Map(
      columns.map(({ name, oid, looseCollation }) => [
        name,
        collated(certain(types.get(oid), `type ${oid}`), looseCollation),
      ]),
    ),
    key: primaryKey,
    unique,
    provenKey: unique.find((set) => set.every(notNull)),
  };
}

async function unreadable({ sql }: Database, { name, from }: TableOf<'from'>, found?: CatalogRelation): Promise<Fault> {
  const place = { at: ['tables', name, 'from'] };
  if (found) {
    const hint = 'Grant this role USAGE on the schema and SELECT on the table.';
    return fault(place, `The database role may not read ${from}`, hint);
  }
  const others = await listTables(sql);
  const namesake = others.find((other) => spellings(from).some((each) => each.name === other.name))?.qualified;
  const spelled = others.map((other) => (from.includes('.') ? other.qualified : other.name));
  const hint = namesake ? `Did you mean "${namesake}"?` : didYouMean(from, spelled);
  return fault(place, `The database has no table or view ${from}`, hint);
}

/** Throws unless the table has these stored columns. `table` is its name in messages. */
export function requireColumns(
  physical: PhysicalTable,
  table: string,
  columns: readonly string[],
  at: ModelPath,
): void {
  columns.forEach((column, index) => {
    if (physical.columns.has(column)) return;
    const hint = suggest(column, physical.columns.keys());
    throw (
      physical.awaits?.(column) ?? fault({ at: [...at, index] }, `Table "${table}" has no column "${column}"`, hint)
    );
  });
}

/** Applies `key`, `valid` and `history`. */
function withKeys(physical: PhysicalTable, table: ModelTable, schema: string): PhysicalTable {
  const { name, config } = table;
  const at = ['tables', name];
  const key = config.key ?? physical.key;
  // A webhook table can be counted before an event has brought its key.
  if (table.origin === 'webhook' && key.some((column) => !physical.columns.has(column) && physical.awaits?.(column)))
    return { ...physical, key };
  requireColumns(physical, name, key, [...at, 'key']);
  if (versionsKept(table, key)) {
    return {
      ...physical,
      key,
      versions: keptVersions({ schema, table: name, key, columns: [...physical.columns.keys()] }),
    };
  }
  if (!config.valid) return { ...physical, key };
  requireColumns(physical, name, config.valid, [...at, 'valid']);
  const [from, to] = config.valid;
  const untimed = config.valid.find((column) => !isTimeKind(physical.columns.get(column)?.kind ?? 'other'));
  if (untimed) throw fault({ at: [...at, 'valid'] }, `"valid" needs dates or times, and "${untimed}" is neither`);
  // The primary key of a table of versions usually includes the time.
  const shared = config.key ?? key.filter((column) => column !== from && column !== to);
  return { ...physical, key: shared, versions: { source: physical.source, from, to, kept: false } };
}
