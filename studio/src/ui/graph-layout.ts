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
