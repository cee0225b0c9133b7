import { type EventTable, repeatsEventPart } from '../../model/event-parts.ts';
import type { ModelTable } from '../../model/model.ts';
import type { ProfileConfig } from '../../model/schema/profiles.ts';
import { repeatsOrigin, sharesEvents } from '../../model/shared-origins.ts';
import { companionNames, ownerOf, readableCompanions } from '../../model/table-kind.ts';
import { type FieldName, splitField } from '../../model/written-sql.ts';
import { remember } from '../../query/collections.ts';
import type { QualifiedName } from '../../sql/parse.ts';
import { namedBy } from '../../sql/statement.ts';
import type { Binder } from '../binder.ts';
import { isFailure } from '../faults.ts';
import { governingNames, rulesOver } from '../routes.ts';
import { spellings } from '../tables/read-tables.ts';

/**
 * Finds tables that show what a profile protects in another table. A table is protected if one of the profile's rules
 * restricts it, or one of its fields is hidden or masked. Example: `customers.email` is hidden, and `contacts` is
 * `select * from customers`.
 */
export class Exposure {
  readonly #binder: Binder;
  readonly #ruled: readonly string[];
  readonly #fields: readonly FieldName[];
  readonly #withFields: ReadonlySet<string>;
  readonly #origins = new Map<string, string | undefined>();
  #protectedFilled: readonly ModelTable[] | undefined;

  constructor(binder: Binder, { hide, mask }: ProfileConfig, ruled: readonly string[]) {
    this.#binder = binder;
    this.#ruled = ruled;
    this.#fields = [...hide, ...mask.keys()].flatMap((field) => splitField(field) ?? []);
    this.#withFields = new Set(this.#fields.map(({ table }) => table));
  }

  /** How this table shows protected rows, in words for a message. */
  of(table: string): string | undefined {
    if (this.#ruled.length + this.#withFields.size === 0) return undefined;
    const [, ...sources] = governingNames(this.#binder, table);
    const own = sources[0] ?? table;
    const origin = this.#protectedOrigin(own);
    if (origin) return `it is derived from "${origin}", which the profile protects`;
    const twin = this.#twins(own).find((other) => this.#isProtected(other));
    if (twin) return `it reads the same rows as "${twin}", which the profile protects`;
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
      governingNames(this.#binder, table).some((name) => this.#withFields.has(name))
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

  /** The other tables with the same rows: they read the same relation, even through views, or have the same source. */
  #twins(table: string): string[] {
    const { physical, modelTable } = this.#binder.outlines.get(table) ?? {};
    const over = physical && !isFailure(physical) && physical.relation ? this.#tablesOver(physical.relation) : [];
    const alike = modelTable ? this.#filledAlike(modelTable) : [];
    return [...over, ...alike, ...this.#sameEventParts(table)].filter((other) => other !== table);
  }

  /** Only protected tables are compared, since a source can bring thousands. */
  #filledAlike(table: ModelTable): string[] {
    if (table.kind !== 'ingested') return [];
    const { tables } = this.#binder.model;
    this.#protectedFilled ??= [...tables.values()].filter(
      ({ name, kind }) => kind === 'ingested' && this.#isProtected(name),
    );
    return this.#protectedFilled
      .filter((other) => other !== table && repeatsOrigin(table, other))
      .map(({ name }) => name);
  }

  /** The protected webhook tables and lists whose rows, or whose protected values, this one takes in too. */
  #sameEventParts(name: string): string[] {
    const { model, outlines } = this.#binder;
    const eventTable = (each: string): EventTable[] => {
      const owner = ownerOf(model.tables, each);
      return owner?.origin === 'webhook' && !readableCompanions(owner).includes(each) ? [{ name: each, owner }] : [];
    };
    const [table] = eventTable(name);
    if (!table) return [];
    const fieldsOf = (other: string) =>
      this.#fields
        .filter((field) => field.table === other)
        .map((field) => ({ name: field.name, isColumn: !outlines.get(other)?.dimensions.has(field.name) }));
    return [...new Set([...outlines.keys(), ...this.#withFields])]
      .flatMap(eventTable)
      .filter(
        ({ name: other, owner }) =>
          owner !== table.owner && sharesEvents(owner, table.owner) && this.#isProtected(other),
      )
      .filter((other) => repeatsEventPart(table, other, fieldsOf(other.name)))
      .map((other) => other.name);
  }

  /** The model tables whose rows a name in FROM gives. */
  #tablesOver(relation: QualifiedName): string[] {
    const isModelTable = relation.schema === undefined && this.#binder.outlines.has(relation.name);
    if (isModelTable) return governingNames(this.#binder, relation.name);
    return this.#binder.relationsBehind(relation).flatMap(({ schema, name }) => {
      const namesakes = remember(readersByBinder, this.#binder, () => readersOf(this.#binder)).get(name) ?? [];
      return namesakes.filter((each) => !schema || !each.schema || schema === each.schema).map(({ table }) => table);
    });
  }
}

/** By a relation's name, the model's tables whose rows it holds. */
type Readers = Map<string, { table: string; schema?: string }[]>;

const readersByBinder = new WeakMap<Binder, Readers>();

function readersOf({ outlines, model, dataSchema }: Binder): Readers {
  const readers: Readers = new Map();
  const note = (table: string, schema: string | undefined, name: string): unknown =>
    remember(readers, name, () => []).push({ table, schema });
  for (const { name: table, aliasOf, physical, modelTable } of outlines.values()) {
    if (aliasOf) continue;
    // A table that has a fault, such as a key column that is gone, still protects the rows of its relation.
    const named = (): QualifiedName[] =>
      modelTable.origin === 'from' && modelTable.name === table
        ? spellings(modelTable.from)
        : [{ schema: dataSchema, name: table }];
    for (const { schema, name } of isFailure(physical) ? named() : [physical.relation ?? []].flat())
      note(table, schema, name);
  }
  // A changes table, or a history that an earlier model kept, is not in the model, but SQL can still read it.
  for (const table of model.tables.keys()) {
    for (const name of companionNames(table)) if (!outlines.has(name)) note(table, dataSchema, name);
  }
  return readers;
}
