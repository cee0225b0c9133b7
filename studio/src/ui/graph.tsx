import '@xyflow/react/style.css';
import './graph.css';
import type { Point } from '@dagrejs/dagre';
import {
  Background,
  BaseEdge,
  Controls,
  type Edge,
  type EdgeProps,
  Handle,
  MarkerType,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
} from '@xyflow/react';
import { type ReactNode, useMemo } from 'react';
import { type Arrow, BOX_SIZE, layOut, pathOf } from './graph-layout.ts';

export interface Box {
  readonly id: string;
  readonly content: ReactNode;
}

interface GraphProps {
  label: string;
  boxes: readonly Box[];
  arrows: readonly Arrow[];
  selected: string | undefined;
  onSelect: (id: string) => void;
}

type BoxNode = Node<{ content: ReactNode; pressed: boolean; select: () => void }, 'box'>;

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

type ArrowEdge = Edge<{ passes: readonly Point[] }, 'arrow'>;

function ArrowView({ sourceX, sourceY, targetX, targetY, data, style, markerEnd }: EdgeProps<ArrowEdge>): ReactNode {
  const path = pathOf({ x: sourceX, y: sourceY }, data?.passes ?? [], { x: targetX, y: targetY });
  return <BaseEdge path={path} style={style} markerEnd={markerEnd} />;
}

const EDGE_TYPES = { arrow: ArrowView };

function edgeOf({ from, to, dashed }: Arrow, passes: readonly Point[], selected: string | undefined): ArrowEdge {
  const near = from === selected || to === selected;
  const color = near ? 'var(--accent)' : 'var(--faint)';
  return {
    id: JSON.stringify([from, to]),
    type: 'arrow',
    data: { passes },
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
  // As text, so that a change of status alone does not lay the graph out again or reset the zoom.
  const shape = JSON.stringify([[...ids], shown]);
  const { centres, passes } = useMemo(() => layOut(...(JSON.parse(shape) as [string[], Arrow[]])), [shape]);
  const nodes = boxes.map(
    ({ id, content }): BoxNode => ({
      id,
      type: 'box',
      ...BOX_SIZE,
      measured: BOX_SIZE,
      position: centres.get(id) ?? { x: 0, y: 0 },
      data: { content, pressed: id === selected, select: () => onSelect(id) },
    }),
  );
  return (
    <section className="graph" aria-label={label}>
      <ReactFlow
        key={shape}
        nodes={nodes}
        edges={shown.map((arrow, index) => edgeOf(arrow, passes[index] ?? [], selected))}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        nodeOrigin={[0.5, 0.5]}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        minZoom={0.05}
        fitView
        fitViewOptions={{ maxZoom: 1 }}
      >
        <Background gap={20} />
        <Controls showInteractive={false} />
      </ReactFlow>
    </section>
  );
}
