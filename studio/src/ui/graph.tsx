import '@xyflow/react/style.css';
import './graph.css';
import { Graph as Layout, layout } from '@dagrejs/dagre';
import {
  Background,
  Controls,
  type Edge,
  Handle,
  MarkerType,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
} from '@xyflow/react';
import { type ReactNode, useMemo } from 'react';

export interface Box {
  readonly id: string;
  readonly content: ReactNode;
}

export interface Arrow {
  readonly from: string;
  readonly to: string;
  readonly dashed?: boolean;
}

interface GraphProps {
  label: string;
  boxes: readonly Box[];
  arrows: readonly Arrow[];
  selected: string | undefined;
  onSelect: (id: string) => void;
}

type BoxNode = Node<{ content: ReactNode; pressed: boolean; select: () => void }, 'box'>;

const SIZE = { width: 208, height: 58 };

function BoxView({ data }: NodeProps<BoxNode>): ReactNode {
  return (
    <>
      <Handle type="target" position={Position.Left} />
      <button type="button" className="box" aria-pressed={data.pressed} onClick={data.select}>
        {data.content}
      </button>
      <Handle type="source" position={Position.Right} />
    </>
  );
}

const NODE_TYPES = { box: BoxView };

/** `shape` is the JSON of ids and arrows, so that a change of status alone does not lay the graph out again. */
function placeBoxes(shape: string): Map<string, { x: number; y: number }> {
  const [ids, arrows] = JSON.parse(shape) as [string[], Arrow[]];
  const graph = new Layout().setGraph({ rankdir: 'LR', nodesep: 22, ranksep: 72 });
  for (const id of ids) graph.setNode(id, { ...SIZE });
  for (const { from, to } of arrows) graph.setEdge(from, to, {});
  layout(graph);
  return new Map(ids.map((id) => [id, { x: graph.node(id).x, y: graph.node(id).y }]));
}

function edgeOf({ from, to, dashed }: Arrow, selected: string | undefined): Edge {
  const near = from === selected || to === selected;
  const color = near ? 'var(--accent)' : 'var(--faint)';
  return {
    id: JSON.stringify([from, to]),
    source: from,
    target: to,
    style: { stroke: color, strokeWidth: near ? 2 : 1.25, strokeDasharray: dashed ? '5 4' : undefined },
    markerEnd: { type: MarkerType.ArrowClosed, color, markerUnits: 'userSpaceOnUse', width: 22, height: 22 },
  };
}

/** Boxes and arrows, laid out from left to right. An arrow to a box that is not shown is left out. */
export function Graph({ label, boxes, arrows, selected, onSelect }: GraphProps): ReactNode {
  const ids = new Set(boxes.map((box) => box.id));
  const shown = arrows.filter(({ from, to }) => ids.has(from) && ids.has(to));
  const shape = JSON.stringify([[...ids], shown]);
  const places = useMemo(() => placeBoxes(shape), [shape]);
  const nodes = boxes.map(
    ({ id, content }): BoxNode => ({
      id,
      type: 'box',
      ...SIZE,
      measured: SIZE,
      position: places.get(id) ?? { x: 0, y: 0 },
      data: { content, pressed: id === selected, select: () => onSelect(id) },
    }),
  );
  return (
    <section className="graph" aria-label={label}>
      <ReactFlow
        key={shape}
        nodes={nodes}
        edges={shown.map((arrow) => edgeOf(arrow, selected))}
        nodeTypes={NODE_TYPES}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        minZoom={0.1}
        fitView
        fitViewOptions={{ maxZoom: 1 }}
      >
        <Background gap={20} />
        <Controls showInteractive={false} />
      </ReactFlow>
    </section>
  );
}
