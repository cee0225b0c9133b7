// Writes each cube as a table: its members as fields, and its primary key.
import { certain, remember } from '../../../query/collections.ts';
import { identifier, Names, plainName } from '../../init/naming.ts';
import { type Draft, oneOrList } from '../draft.ts';
import { Unmappable } from '../entry.ts';
import { type Omissions, orNothing } from '../omissions.ts';
import type { Cube, Cubes, Target } from './cubes.ts';
import { type Member, presentationOf } from './members.ts';
import { listed } from './project.ts';
import type { Routes } from './routes.ts';
import { expressionAt, type Reference, referencesOf } from './sql.ts';

/** All that some SQL depends on, however indirectly. Access policies are worked out from this. */
export interface Reads {
  /** Columns and fields, as `table.field`. */
  readonly fields: Set<string>;
  readonly members: Set<Member>;
  readonly cubes: Set<Cube>;
}

export interface Translated {
  readonly sql: string;
  readonly reads: Reads;
}

export function allOf(...parts: Partial<Reads>[]): Reads {
  return {
    fields: new Set(parts.flatMap(({ fields = [] }) => [...fields])),
    members: new Set(parts.flatMap(({ members = [] }) => [...members])),
    cubes: new Set(parts.flatMap(({ cubes = [] }) => [...cubes])),
  };
}

export class Tables {
  readonly #draft: Draft;
  readonly #cubes: Cubes;
  readonly #routes: Routes;
  readonly #names = new Map<Cube, Names>();
  readonly #fields = new Map<Member, string>();
  readonly #translated = new Map<Member, Translated>();
  readonly #begun = new Set<Member>();
  readonly #composed = new Map<Member, boolean>();

  constructor(draft: Draft, cubes: Cubes, routes: Routes) {
    this.#draft = draft;
    this.#cubes = cubes;
    this.#routes = routes;
    const readers = columnReaders(cubes);
    for (const cube of cubes.all.values()) this.#nameFields(cube, readers.get(cube) ?? new Map());
  }

  fieldOf(member: Member): string {
    return certain(this.#fields.get(member), member.what);
  }

  /** Whether a measure is built on what only a view's field can express, and so has no field on its table. */
  isComposed(cube: Cube, member: Member): boolean {
    return remember(this.#composed, member, () => {
      this.#composed.set(member, false);
      const isViewOnly = ({ cube: owner, member: part }: Target) =>
        part?.kind === 'measure' && (part.window !== undefined || this.isComposed(owner, part));
      return (
        member.kind === 'measure' &&
        (member.over !== undefined || this.#cubes.targetsIn(cube, member.sql).some(isViewOnly))
      );
    });
  }

  /** The columns of the primary key. If a formula of some columns is unique, so are they. */
  keyOf(cube: Cube): string[] {
    const columnsOf = (member: Member, trail: readonly Member[]): string[] =>
      this.#cubes.targetsIn(cube, member.sql).flatMap(({ cube: owner, member: inner, column }) => {
        if (owner !== cube || (inner && trail.includes(inner)))
          throw new Unmappable('it is not made of its own columns');
        return inner ? columnsOf(inner, [...trail, inner]) : (column?.value ?? []);
      });
    const parts = [...cube.members.values()].filter(({ entry }) => entry.at('primary_key').value === true);
    const isWhole =
      parts.length === listed(cube, 'dimensions').filter((each) => each.at('primary_key').value === true).length;
    // `row_number() over (order by x)` is unique, though `x` need not be.
    if (!isWhole || parts.some(({ sql }) => /\bover\b|random|uuid_generate/i.test(sql)))
      throw new Unmappable('it is not made of columns');
    return [...new Set(parts.flatMap((member) => columnsOf(member, [member])))];
  }

  write(cube: Cube, omissions: Omissions): void {
    const key = omissions.attempt({ ...cube, what: `the primary key of ${cube.name}` }, () => this.keyOf(cube));
    const { description } = presentationOf(...cube.layers);
    this.#draft.set(['tables', cube.table], { ...cube.source, description, key: oneOrList(key ?? []) }, cube);
    for (const member of cube.members.values()) {
      omissions.attempt(member, () => {
        if (this.isComposed(cube, member)) return;
        const { sql } = this.member(cube, member);
        const field = this.fieldOf(member);
        const formula = member.isSubQuery
          ? { measure: sql }
          : sql === identifier(field) && member.kind === 'dimension'
            ? {}
            : { sql };
        const written = { ...formula, ...presentationOf(member.entry) };
        if (Object.keys(written).length > 0)
          this.#draft.set(['tables', cube.table, `${member.kind}s`, field], written, member);
      });
    }
  }

  /** Adds a field that only names another, so that a profile can hide or mask it alone. */
  addCopy(cube: Cube, member: Member, wish: string): string {
    const name = certain(this.#names.get(cube), cube.what).take(plainName(wish, 'field'));
    const written = { sql: identifier(this.fieldOf(member)), ...presentationOf(member.entry) };
    this.#draft.set(['tables', cube.table, `${member.kind}s`, name], written, member);
    return name;
  }

  /** A member's own SQL. What it reads includes itself. */
  member(cube: Cube, member: Member): Translated {
    return remember(this.#translated, member, () => {
      if (this.#begun.has(member)) throw new Unmappable('it is defined by itself');
      this.#begun.add(member);
      try {
        const { sql, reads } = this.translate(cube, member.sql, member);
        const own = { fields: new Set([`${cube.table}.${this.fieldOf(member)}`]), members: new Set([member]) };
        return { sql, reads: allOf(reads, own) };
      } finally {
        this.#begun.delete(member);
      }
    });
  }

  /** A cube's SQL as the SQL of its table. Only the SQL of a member can name measures. */
  translate(own: Cube, sql: string, of?: Member): Translated {
    const parts = referencesOf(sql).map((part) =>
      typeof part === 'string' ? { sql: part, reads: allOf() } : this.#reference(own, part, of),
    );
    return {
      sql: parts.map((part) => part.sql).join(''),
      reads: allOf({ cubes: new Set([own]) }, ...parts.map(({ reads }) => reads)),
    };
  }

  #reference(own: Cube, reference: Reference, of: Member | undefined): Translated {
    const { route, cube, member, grain } = this.#cubes.target(own, reference);
    const isMeasure = member?.kind === 'measure';
    if (isMeasure && (member.window || this.isComposed(cube, member) || !(of?.isSubQuery || of?.kind === 'measure'))) {
      throw new Unmappable(`${member.what} cannot be used for single rows`);
    }
    // A measure is computed from its own table, so it needs no path.
    const isApart = isMeasure && !this.#routes.leadsUp(own, cube);
    const path = isApart ? [cube] : this.#routes.pathAlong(own, route);
    const spelled = isApart ? path : this.#routes.shortened(path, [own]);
    const qualifiers = cube === own && !reference.inSubquery ? [] : spelled;
    const name = member ? this.fieldOf(member) : certain(reference.column, 'a column').value;
    const sql = [...qualifiers.map(({ table }) => table), name].map(identifier).join('.');
    const reads = member ? this.member(cube, member).reads : { fields: new Set([`${cube.table}.${name}`]) };
    return { sql: grain ? `date_trunc('${grain}', ${sql})` : sql, reads: allOf(reads, { cubes: new Set(path) }) };
  }

  /**
   * In a model, a formula with a column's name stands in for that column everywhere else. In Cube it does not, so such
   * a dimension gets another name on its table if any other SQL reads the column.
   */
  #nameFields(cube: Cube, readers: ReadonlyMap<string, ReadonlySet<unknown>>): void {
    const names = new Names();
    const wish = (member: Member) => plainName(member.name, 'field');
    const isColumn = (member: Member) => member.kind === 'dimension' && this.#columnOf(cube, member) === wish(member);
    const members = [...cube.members.values()];
    for (const member of [...members.filter(isColumn), ...members.filter((each) => !isColumn(each))]) {
      const hidesColumn = (name: string) => [...(readers.get(name) ?? [])].some((reader) => reader !== member);
      let name = names.take(wish(member));
      while (member.kind === 'dimension' && hidesColumn(name) && this.#columnOf(cube, member) !== name)
        name = names.take(`${wish(member)}_value`);
      this.#fields.set(member, name);
    }
    for (const column of readers.keys()) names.take(column);
    this.#names.set(cube, names);
  }

  #columnOf(cube: Cube, { sql }: Member): string | undefined {
    return orNothing(() => this.#cubes.columnIn(cube, sql));
  }
}

/** For each column of each cube, the members, joins and keys whose SQL reads it. */
function columnReaders(cubes: Cubes): Map<Cube, Map<string, Set<unknown>>> {
  const readers = new Map<Cube, Map<string, Set<unknown>>>();
  const note = (own: Cube, reader: unknown, sql: () => string): void => {
    for (const { cube, column } of orNothing(() => cubes.targetsIn(own, sql())) ?? []) {
      if (column)
        remember(
          remember(readers, cube, () => new Map()),
          column.value,
          () => new Set(),
        ).add(reader);
    }
  };
  for (const cube of cubes.all.values()) {
    for (const member of cube.members.values()) {
      note(cube, member, () => member.sql);
      note(cube, member, () => member.mask);
    }
    for (const join of listed(cube, 'joins')) note(cube, join, () => expressionAt(join.at('sql'), cubes.sourceOf));
  }
  return readers;
}
