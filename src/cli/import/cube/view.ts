// One view of the model, and what each of its fields is made of.
import { identifier, Names } from '../../init/naming.ts';
import { type Draft, oneOrList } from '../draft.ts';
import { type Entry, Unmappable } from '../entry.ts';
import type { Origin } from '../omissions.ts';
import type { Cube, Cubes, Target } from './cubes.ts';
import { type Member, presentationOf } from './members.ts';
import type { Definition } from './project.ts';
import type { Routes } from './routes.ts';
import { type Reference, referencesOf } from './sql.ts';
import { allOf, type Reads, type Tables } from './tables.ts';

export interface Context {
  readonly draft: Draft;
  readonly cubes: Cubes;
  readonly routes: Routes;
  readonly tables: Tables;
}

/** A member, with the cubes that lead to it from one of the view's bases. The last is its own. */
export interface Placed {
  readonly path: readonly Cube[];
  readonly member: Member;
}

export interface Field {
  readonly name: string;
  readonly origin: Origin;
  readonly kind: Member['kind'];
  /** Left out if the view defines the field itself. */
  readonly placed?: Placed;
  /** The table's field that it names, as `table.field`. A formula over other fields has none. */
  handle?: string;
  reads: Reads;
  /** Cube's view does not have it: it is here because another field is built on it. */
  readonly isPart?: boolean;
  readonly config: Record<string, unknown>;
}

const PARTS = 'Parts';

export class View {
  readonly name: string;
  readonly definition: Definition;
  readonly bases: readonly Cube[];
  readonly fields = new Map<string, Field>();
  /** The names of its members, also of those that turn out to have no counterpart. */
  readonly wished: ReadonlySet<string>;
  /** What the view's own filter reads. */
  filterReads = allOf();
  readonly #context: Context;
  readonly #names: Names;
  readonly #begun = new Set<Member>();

  /** `reserved` are the names of the fields to come, which no part may take. */
  constructor(context: Context, definition: Definition, bases: readonly Cube[], reserved: Iterable<string>) {
    this.name = definition.name;
    this.definition = definition;
    this.bases = bases;
    this.#context = context;
    this.wished = new Set(reserved);
    this.#names = new Names(this.wished);
    const { label, description, meta } = presentationOf(...definition.layers);
    const base = oneOrList(bases.map(({ table }) => table));
    context.draft.set(['views', this.name], { base, label, description, meta }, definition);
  }

  /** It stands for a cube, and not for one of Cube's views. */
  get isOfCube(): boolean {
    return this.bases[0] === this.definition;
  }

  /** `override` is the view's own entry for the member, which may give it another title or format. */
  include(name: string, placed: Placed, origin: Origin, override?: Entry, isPart?: boolean): Field {
    const { tables } = this.#context;
    const { path, member } = placed;
    const cube = path.at(-1) as Cube;
    const isComposed = tables.isComposed(cube, member);
    const { sql, reads } = isComposed ? this.#formula(member, path) : this.#named(placed);
    // A view's field inherits all of a table's field but, under another name, its label.
    const { label, ...others } = presentationOf(member.entry);
    const config = {
      sql,
      ...member.window,
      ...(member.over && { over: this.#over(member.over, path) }),
      ...(member.kind === 'measure' && this.#pinned(path, reads)),
      ...(isComposed && others),
      ...((isComposed || name !== tables.fieldOf(member)) && label !== undefined && { label }),
      ...(override && presentationOf(override)),
      ...(isPart && { group: PARTS }),
    };
    const handle = isComposed ? undefined : `${cube.table}.${tables.fieldOf(member)}`;
    return this.#add({ name, origin, kind: member.kind, placed, handle, reads, isPart, config });
  }

  /** A member that the view defines itself, over its other fields and the members of cubes. */
  define(member: Member): void {
    const { name, kind, window } = member;
    if (member.over ?? member.isSubQuery) throw new Unmappable('a view cannot aggregate by itself');
    const { sql, reads } = this.#formula(member, []);
    this.#add({ name, origin: member, kind, reads, config: { sql, ...window, ...presentationOf(member.entry) } });
  }

  /** Points a field at a copy of its table's field, which a profile can hide or mask without touching any other. */
  giveOwnHandle(field: Field, { path, member }: Placed): void {
    const cube = path.at(-1) as Cube;
    const copy = this.#context.tables.addCopy(cube, member, `${field.name}_in_${this.name}`);
    field.handle = `${cube.table}.${copy}`;
    field.reads = allOf(field.reads, { fields: new Set([field.handle]) });
    const { label } = presentationOf(member.entry);
    Object.assign(field.config, { sql: this.sqlOf(path, copy), label: field.config.label ?? label });
  }

  fieldFor(member: Member): Field | undefined {
    return [...this.fields.values()].find(({ placed }) => placed?.member === member);
  }

  /** A table's field, with as much of its path as the model needs to find it. */
  sqlOf(path: readonly Cube[], field: string): string {
    const route = this.#context.routes.shortened(path, this.bases);
    return [...route.map(({ table }) => table), field].map(identifier).join('.');
  }

  #add(field: Field): Field {
    this.fields.set(field.name, field);
    this.#context.draft.set(['views', this.name, 'fields', field.name], field.config, field.origin);
    return field;
  }

  #named({ path, member }: Placed): { sql: string; reads: Reads } {
    const { tables } = this.#context;
    const { reads } = tables.member(path.at(-1) as Cube, member);
    return { sql: this.sqlOf(path, tables.fieldOf(member)), reads: allOf(reads, { cubes: new Set(path) }) };
  }

  /** Cube counts a measure from where its `join_path` starts, though another base of the view may reach it too. */
  #pinned(path: readonly Cube[], reads: Reads): { base: string } | undefined {
    const isJoined = path.length > 1 && this.bases.length > 1;
    return isJoined && reads.cubes.has(path[0] as Cube) ? { base: (path[0] as Cube).table } : undefined;
  }

  /** The SQL of a member as a formula of the view. `path` leads to its cube, and is empty for the view's own. */
  #formula(member: Member, path: readonly Cube[]): { sql: string; reads: Reads } {
    if (this.#begun.has(member)) throw new Unmappable('it is defined by itself');
    this.#begun.add(member);
    try {
      const parts = referencesOf(member.sql).map((part) =>
        typeof part === 'string' ? { sql: part, reads: allOf() } : this.#operand(part, path),
      );
      const reads = allOf({ members: new Set([member]), cubes: new Set(path) }, ...parts.map((part) => part.reads));
      return { sql: parts.map(({ sql }) => sql).join(''), reads };
    } finally {
      this.#begun.delete(member);
    }
  }

  #operand(reference: Reference, path: readonly Cube[]): { sql: string; reads: Reads } {
    const { cubes, tables } = this.#context;
    if (reference.column) throw new Unmappable(`it reads the column ${reference.column.written} beside whole measures`);
    const [first = '', second] = reference.names;
    const sibling =
      path.length === 0 &&
      this.fields.get(second && ['CUBE', this.name].includes(first) ? second : reference.names.join('.'));
    if (sibling)
      return sibling.placed && sibling.handle && !sibling.placed.member.window && !sibling.config.base
        ? this.#named(sibling.placed)
        : { sql: identifier(sibling.name), reads: sibling.reads };
    const target = cubes.target(path.at(-1), reference);
    if (target.grain) throw new Unmappable('a grain in the formula of a view has no counterpart');
    const placed = { path: this.#pathTo(target, path), member: target.member as Member };
    if (!placed.member.window && !tables.isComposed(target.cube, placed.member)) return this.#named(placed);
    const isSame = ({ placed: other }: Field) =>
      other?.member === placed.member && other.path.every((cube, index) => cube === placed.path[index]);
    const part =
      [...this.fields.values()].find(isSame) ??
      this.include(
        this.#names.take(placed.member.name, `${placed.member.name}_part`),
        placed,
        placed.member,
        undefined,
        true,
      );
    return { sql: identifier(part.name), reads: part.reads };
  }

  #pathTo({ route, cube }: Target, path: readonly Cube[]): readonly Cube[] {
    const { routes } = this.#context;
    const own = path.at(-1);
    if (path.includes(cube)) return path.slice(0, path.indexOf(cube) + 1);
    if (own && routes.pathsFrom(own).has(route[0] ?? cube))
      return [...path.slice(0, -1), ...routes.pathAlong(own, route)];
    const included = [...this.fields.values()].find(({ placed }) => placed?.path.at(-1) === cube)?.placed?.path;
    return (
      (route.length === 1 && included) ||
      routes.pathAlong(
        this.bases.find((base) => routes.pathsFrom(base).has(route[0] ?? cube)) ?? (this.bases[0] as Cube),
        route,
      )
    );
  }

  #over({ fields, take }: NonNullable<Member['over']>, path: readonly Cube[]): object {
    const names = fields.map((written) => {
      const { member } = this.#context.cubes.target(path.at(-1), { names: written.split('.') });
      const field = member && this.fieldFor(member);
      if (!field) throw new Unmappable(`the view ${this.name} lacks ${written}, by which it is computed`);
      return field.name;
    });
    return { fields: names, take };
  }
}
