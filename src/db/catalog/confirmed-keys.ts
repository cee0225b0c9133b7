// A superuser or a replication tool can write rows past a validated foreign key, and the catalog does not show it. So
// the model is bound only to those keys that a server has also found to hold in the data.
import type { Sql } from 'postgres';
import { remember } from '../../query/collections.ts';
import type { CatalogReading } from './latest.ts';
import type { CatalogRelation, ForeignKeyEnd } from './relations.ts';

export interface KeySide {
  readonly relation: CatalogRelation;
  readonly end: ForeignKeyEnd;
}

export interface DeclaredKey {
  /** It changes when either side's triggers are switched off or on. */
  readonly version: string;
  readonly child: KeySide;
  readonly parent: KeySide;
}

export class ConfirmedKeys {
  /** Those of the last reading. */
  declared: readonly DeclaredKey[] = [];
  /** Their versions. */
  readonly holding = new Set<string>();
  #reading: CatalogReading | undefined;
  readonly #narrowed = new WeakMap<CatalogRelation, Map<string, CatalogRelation>>();

  /** The reading without the foreign keys that are not known to hold. */
  only(reading: CatalogReading): CatalogReading {
    if (reading !== this.#reading) [this.#reading, this.declared] = [reading, keysOf(reading.relations)];
    const confirmed = this.declared.filter(({ version }) => this.holding.has(version));
    const ends = new Set(confirmed.flatMap(({ child, parent }) => [child.end, parent.end]));
    return {
      ...reading,
      relations: reading.relations.map((relation) => this.#withOnly(ends, relation)),
      fingerprint: [reading.fingerprint, ...confirmed.map(({ version }) => version)].join(),
    };
  }

  /** Gives the same object as before if it can, by which a binding knows that the table is unchanged. */
  #withOnly(ends: ReadonlySet<ForeignKeyEnd>, relation: CatalogRelation): CatalogRelation {
    const foreignKeys = relation.foreignKeys.filter((end) => ends.has(end));
    if (foreignKeys.length === relation.foreignKeys.length) return relation;
    const known = remember(this.#narrowed, relation, () => new Map<string, CatalogRelation>());
    return remember(known, JSON.stringify(foreignKeys), () => ({ ...relation, foreignKeys }));
  }
}

const byPool = new WeakMap<Sql, ConfirmedKeys>();

export function confirmedKeysOf(sql: Sql): ConfirmedKeys {
  return remember(byPool, sql, () => new ConfirmedKeys());
}

function keysOf(relations: readonly CatalogRelation[]): DeclaredKey[] {
  const sides = relations.flatMap((relation) => relation.foreignKeys.map((end) => ({ relation, end })));
  const parents = new Map(sides.filter(({ end }) => end.isParent).map((side) => [side.end.id, side]));
  return sides.flatMap((child) => {
    const parent = child.end.isParent ? undefined : parents.get(child.end.id);
    return parent ? { version: `${child.end.id} ${child.end.version} ${parent.end.version}`, child, parent } : [];
  });
}
