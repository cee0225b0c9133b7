/** The tables stepped to, in order: each is a join of the one before, or else one of its `hasMany`. Empty is "here". */
export type Path = readonly string[];

export interface GraphNode {
  readonly parents: readonly string[];
  /** Those of the parents that are found as the nearest row in time. */
  readonly sequences?: readonly string[];
  readonly hasMany: readonly string[];
  readonly aliasOf?: string;
}

/** The last step of a path. Paths share their beginnings, so that a long chain takes linear space. */
interface Step {
  readonly table: string;
  readonly previous?: Step;
  readonly stepsDown: number;
  readonly sequences: number;
}

/** Of two ways to a table, the one with fewer steps down is meant, and then the one with fewer sequences. */
function compareDetours(one: Step, other: Step): number {
  return one.stepsDown - other.stepsDown || one.sequences - other.sequences;
}

export interface Reach {
  /** One path or, if there are more, two of them. */
  readonly paths: readonly Path[];
  /** It takes no `has_many` step. */
  readonly plain: boolean;
}

/** Which tables reach which, and how. The joins must have no cycle. */
export class JoinGraph {
  readonly #nodes: ReadonlyMap<string, GraphNode>;
  readonly #arrivals = new Map<string, Map<string, Step[]>>();

  constructor(nodes: ReadonlyMap<string, GraphNode>) {
    this.#nodes = nodes;
  }

  reach(from: string, to: string): Reach | undefined {
    const steps = this.#arrivalsFrom(from).get(to);
    return steps && { paths: steps.map(pathTo), plain: steps[0]?.stepsDown === 0 };
  }

  /** The table itself, and all that its joins lead to. */
  ancestors(from: string): string[] {
    return [...this.#arrivalsFrom(from)].filter(([, steps]) => steps[0]?.stepsDown === 0).map(([table]) => table);
  }

  /** Those of the ancestors that the table's rows belong to, which leaves out all beyond a sequence. */
  owners(from: string): string[] {
    return this.ancestors(from).filter((table) => this.#arrivalsFrom(from).get(table)?.[0]?.sequences === 0);
  }

  /** Searches in rounds, each with a longer detour, and never enters a table that an earlier round reached. */
  #arrivalsFrom(from: string): Map<string, Step[]> {
    const known = this.#arrivals.get(from);
    if (known) return known;
    const arrivals = new Map<string, Step[]>();
    for (let waiting: Step[] = [{ table: from, stepsDown: 0, sequences: 0 }]; waiting.length > 0; ) {
      const shortest = waiting.reduce((one, other) => (compareDetours(one, other) <= 0 ? one : other));
      const round = waiting.filter((step) => compareDetours(step, shortest) === 0);
      waiting = waiting.filter((step) => compareDetours(step, shortest) > 0);
      for (const step of round) {
        const earlier = arrivals.get(step.table) ?? [];
        // Two arrivals prove every table beyond ambiguous; following more would take exponential time.
        if (earlier.length === 2 || (earlier[0] && compareDetours(earlier[0], step) < 0)) continue;
        arrivals.set(step.table, [...earlier, step]);
        const { parents = [], sequences = [], hasMany = [] } = this.#nodes.get(step.table) ?? {};
        const onward = { ...step, previous: step };
        for (const table of parents) {
          if (sequences.includes(table)) waiting.push({ ...onward, table, sequences: step.sequences + 1 });
          else if (!this.#stepsBack(step, table)) round.push({ ...onward, table });
        }
        for (const table of hasMany) waiting.push({ ...onward, table, stepsDown: step.stepsDown + 1 });
      }
    }
    this.#arrivals.set(from, arrivals);
    return arrivals;
  }

  /** From an alias, a path steps down along the child's join to the alias's table. Going up that join again is no progress. */
  #stepsBack({ table, previous, stepsDown }: Step, parent: string): boolean {
    if (!previous || previous.stepsDown === stepsDown) return false;
    const joinsAlias = this.#nodes.get(table)?.parents.includes(previous.table);
    return !joinsAlias && this.#nodes.get(previous.table)?.aliasOf === parent;
  }
}

function pathTo(last: Step): Path {
  const path: string[] = [];
  for (let step = last; step.previous; step = step.previous) path.push(step.table);
  return path.reverse();
}

/** Orders names so that each follows those it depends on. Each cycle is reported once, as `[a, b, a]`, and cut. */
export function dependencyOrder(
  names: Iterable<string>,
  dependenciesOf: (name: string) => Iterable<string>,
): { order: string[]; cycles: string[][] } {
  const done = new Set<string>();
  const cycles: string[][] = [];
  // The names being visited, in order, each with the dependencies that it has left. Recursion would overflow.
  const trail = new Map<string, Iterator<string, undefined>>();
  const stack: string[] = [];
  const enter = (name: string): void => {
    if (trail.has(name)) cycles.push([...stack.slice(stack.indexOf(name)), name]);
    else if (!done.has(name)) {
      trail.set(name, dependenciesOf(name)[Symbol.iterator]());
      stack.push(name);
    }
  };
  for (const name of names) {
    enter(name);
    for (let current = stack.at(-1); current !== undefined; current = stack.at(-1)) {
      const next = trail.get(current)?.next().value;
      if (next !== undefined) enter(next);
      else {
        done.add(current);
        trail.delete(current);
        stack.pop();
      }
    }
  }
  return { order: [...done], cycles };
}
