// Which cube leads to which. Cube follows a join only in the direction in which it is declared, and takes the shortest way.
import { JoinGraph } from '../../../model/graph.ts';
import { remember } from '../../../query/collections.ts';
import { type Entry, Unmappable } from '../entry.ts';
import type { Omissions, Origin } from '../omissions.ts';
import type { Cube, Cubes } from './cubes.ts';
import { listed, nameOf, snakeCase } from './project.ts';

/** A join as it is declared. */
export interface Link extends Origin {
  readonly from: Cube;
  readonly to: Cube;
  /** It leads from a child to its parent. Otherwise it is a `has_many` step. */
  readonly isUp: boolean;
}

const RELATIONSHIPS: Readonly<Record<string, 'up' | 'down' | 'either'>> = {
  many_to_one: 'up',
  belongs_to: 'up',
  one_to_many: 'down',
  has_many: 'down',
  one_to_one: 'either',
  has_one: 'either',
};

export class Routes {
  readonly #links = new Map<Cube, Link[]>();
  readonly #parents = new Map<Cube, Set<Cube>>();
  readonly #shortest = new Map<Cube, Map<Cube, Cube[]>>();
  #graph: JoinGraph | undefined;

  constructor(cubes: Cubes, omissions: Omissions) {
    const declared = [...cubes.all.values()].flatMap((from) =>
      listed(from, 'joins').map((entry) => ({
        from,
        entry,
        what: `join from ${from.name} to ${entry.at('name').value}`,
      })),
    );
    // A one-to-one join can lead either way, so it comes last, and takes the way that closes no cycle.
    const isFree = ({ entry }: Origin) => Number(directionOf(entry) === 'either');
    for (const join of declared.sort((a, b) => isFree(a) - isFree(b))) {
      omissions.attempt(join, () => this.#add(join, cubes.named(nameOf(join.entry))));
    }
  }

  get links(): Link[] {
    return [...this.#links.values()].flat();
  }

  /** For a join that turns out to have no counterpart. */
  drop(link: Link): void {
    const kept = this.links.filter((each) => each !== link);
    for (const known of [this.#links, this.#parents, this.#shortest]) known.clear();
    for (const each of kept) this.#keep(each);
  }

  /** The cubes that `from` leads to, each with the shortest path, which starts with `from` itself. */
  pathsFrom(from: Cube): ReadonlyMap<Cube, readonly Cube[]> {
    return remember(this.#shortest, from, () => {
      const paths = new Map([[from, [from]]]);
      for (const [cube, path] of paths) {
        for (const { to } of this.#links.get(cube) ?? []) if (!paths.has(to)) paths.set(to, [...path, to]);
      }
      return paths;
    });
  }

  /** The path that visits the cubes of a route in order. */
  pathAlong(from: Cube, route: readonly Cube[]): Cube[] {
    const path = [from];
    for (const to of route) {
      const here = path.at(-1) ?? from;
      const steps = this.pathsFrom(here).get(to);
      if (!steps) throw new Unmappable(`no imported join leads from ${here.name} to ${to.name}`);
      path.push(...steps.slice(1));
    }
    return path;
  }

  /** Whether each step of a path is from a child to its parent. */
  isUpward(path: readonly Cube[]): boolean {
    return path.slice(1).every((to, index) => this.#parents.get(path[index] as Cube)?.has(to));
  }

  leadsUp(from: Cube, to: Cube): boolean {
    const path = this.pathsFrom(from).get(to);
    return path !== undefined && this.isUpward(path);
  }

  /** The cube itself, and all whose row rules would hide its rows. */
  ancestors(cube: Cube): Set<Cube> {
    const found = new Set([cube]);
    for (const each of found) for (const parent of this.#parents.get(each) ?? []) found.add(parent);
    return found;
  }

  /** The shortest end of a path that a model reads as the whole of it, and that no other base finds ambiguous. */
  shortened(path: readonly Cube[], bases: readonly Cube[]): readonly Cube[] {
    this.#graph ??= this.#modelGraph();
    const pathsTo = (from: Cube | undefined, to: Cube) => this.#graph?.reach(from?.table ?? '', to.table)?.paths ?? [];
    const start = path.findLastIndex((cube, index) => {
      const wanted = path.slice(1, index + 1).map(({ table }) => table);
      return (
        pathsTo(path[0], cube)[0]?.join() === wanted.join() && bases.every((base) => pathsTo(base, cube).length < 2)
      );
    });
    return path.slice(Math.max(start, 0));
  }

  #add(join: Origin & { readonly from: Cube }, to: Cube): void {
    const { from, entry } = join;
    const direction = directionOf(entry) ?? entry.at('relationship').refuse('its relationship is not known');
    const isUp = direction === 'either' ? !this.ancestors(to).has(from) : direction === 'up';
    const [child, parent] = isUp ? [from, to] : [to, from];
    if (this.ancestors(parent).has(child))
      entry.refuse('it would close a cycle; join to an alias instead (docs/model.md)');
    this.#keep({ ...join, to, isUp });
  }

  #keep(link: Link): void {
    const [child, parent] = link.isUp ? [link.from, link.to] : [link.to, link.from];
    remember(this.#links, link.from, () => []).push(link);
    remember(this.#parents, child, () => new Set()).add(parent);
    this.#graph = undefined;
  }

  #modelGraph(): JoinGraph {
    const nodes = [...new Set([...this.#links.keys(), ...this.#parents.keys()])].map((cube) => {
      const parents = [...(this.#parents.get(cube) ?? [])].map(({ table }) => table);
      const hasMany = (this.#links.get(cube) ?? []).filter(({ isUp }) => !isUp).map(({ to }) => to.table);
      return [cube.table, { parents, hasMany }] as const;
    });
    return new JoinGraph(new Map(nodes));
  }
}

function directionOf(join: Entry): 'up' | 'down' | 'either' | undefined {
  const relationship = snakeCase(String(join.at('relationship').value));
  return Object.hasOwn(RELATIONSHIPS, relationship) ? RELATIONSHIPS[relationship] : undefined;
}
