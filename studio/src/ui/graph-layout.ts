import { Graph, layout, type Point } from '@dagrejs/dagre';

export const BOX_SIZE = { width: 208, height: 58 };

const GAP = { across: 72, down: 22 };

export interface Arrow {
  readonly from: string;
  readonly to: string;
  readonly dashed?: boolean;
}

export interface Layout {
  readonly centres: ReadonlyMap<string, Point>;
  /** For each arrow, where it passes between the boxes of the columns that it crosses. */
  readonly passes: readonly (readonly Point[])[];
}

/** Joined boxes run from left to right. The rest go in rows underneath, where one tall column would shrink them all. */
export function layOut(ids: readonly string[], arrows: readonly Arrow[]): Layout {
  const graph = new Graph().setGraph({ rankdir: 'LR', nodesep: GAP.down, ranksep: GAP.across });
  for (const { from, to } of arrows)
    graph
      .setNode(from, { ...BOX_SIZE })
      .setNode(to, { ...BOX_SIZE })
      .setEdge(from, to, {});
  layout(graph);
  const centres = new Map(
    graph.nodes().map((id): [string, Point] => [id, { x: graph.node(id).x, y: graph.node(id).y }]),
  );
  const columns = new Set([...centres.values()].map(({ x }) => x));
  const passes = arrows.map(({ from, to }) =>
    (graph.edge(from, to).points as Point[]).filter(({ x }) => columns.has(x)),
  );

  const loose = ids.filter((id) => !centres.has(id));
  const perRow = Math.max(columns.size, Math.ceil(Math.sqrt(loose.length / 2)));
  const top = Math.max(0, ...[...centres.values()].map(({ y }) => y)) + 2 * BOX_SIZE.height;
  for (const [index, id] of loose.entries()) {
    const x = BOX_SIZE.width / 2 + (index % perRow) * (BOX_SIZE.width + GAP.across);
    centres.set(id, { x, y: top + Math.floor(index / perRow) * (BOX_SIZE.height + GAP.down) });
  }
  return { centres, passes };
}

/** An SVG path that curves between columns and runs level across them. */
export function pathOf(start: Point, passes: readonly Point[], end: Point): string {
  const stops = passes.flatMap(({ x, y }) => [
    { x: x - BOX_SIZE.width / 2, y },
    { x: x + BOX_SIZE.width / 2, y },
  ]);
  const curves = [...stops, end].map(({ x, y }, index) => {
    const before = stops[index - 1] ?? start;
    const middle = (before.x + x) / 2;
    return `C ${middle} ${before.y} ${middle} ${y} ${x} ${y}`;
  });
  return `M ${start.x} ${start.y} ${curves.join(' ')}`;
}

/** More would shrink the boxes past reading. */
const MOST_IN_A_STEP = 10;

/** The boxes up to some steps before and after one, and how many of those there is no room for. */
export function around(
  centre: string,
  arrows: readonly Arrow[],
  steps: number,
): { shown: Set<string>; leftOut: number } {
  const shown = new Set([centre]);
  const passedOver = new Set<string>();
  for (const [near, far] of [
    ['from', 'to'],
    ['to', 'from'],
  ] as const) {
    let edge = [centre];
    for (let step = 0; step < steps; step++) {
      const reached = new Set(arrows.flatMap((arrow) => (edge.includes(arrow[near]) ? arrow[far] : [])));
      const next = [...reached].filter((id) => !shown.has(id));
      edge = next.slice(0, MOST_IN_A_STEP);
      for (const id of edge) shown.add(id);
      for (const id of next.slice(MOST_IN_A_STEP)) passedOver.add(id);
    }
  }
  return { shown, leftOut: [...passedOver].filter((id) => !shown.has(id)).length };
}
