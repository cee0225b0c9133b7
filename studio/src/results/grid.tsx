import './results.css';
import { useVirtualizer } from '@tanstack/react-virtual';
import { ArrowDown, ArrowUp } from 'lucide-react';
import { type ReactNode, useMemo, useRef } from 'react';
import type { Column } from '../api/answer.ts';
import { isNumber, useCatalog } from '../api/catalog.ts';
import { type Formatter, formatterFor } from './format.ts';
import type { Line } from './lines.ts';
import { useCursor } from './use-cursor.ts';
import { widthOf } from './widths.ts';

/** As in results.css. */
const ROW_HEIGHT = 32;

interface GridProps {
  label: string;
  columns: readonly Column[];
  lines: readonly Line[];
  total?: Line;
  sort?: { readonly column: string; readonly descending: boolean };
  onSort?: (column: Column) => void;
  canOpen?: (column: Column) => boolean;
  onOpen?: (line: Line, column: Column) => void;
}

const classOf = ({ type }: Column): string => (isNumber(type) ? 'numeric' : 'text');

function Heading({ column, sort, onSort }: { column: Column } & Pick<GridProps, 'sort' | 'onSort'>): ReactNode {
  const direction = sort?.descending ? 'descending' : 'ascending';
  const sorted = sort?.column === column.name;
  const Arrow = sort?.descending ? ArrowDown : ArrowUp;
  return (
    <th scope="col" className={classOf(column)} aria-sort={sorted ? direction : undefined} title={column.label}>
      {onSort ? (
        <button type="button" onClick={() => onSort(column)}>
          <span className="clip">{column.label}</span>
          {sorted && <Arrow aria-hidden />}
        </button>
      ) : (
        column.label
      )}
    </th>
  );
}

function textOf({ kind, cells, depth }: Line, column: Column, index: number, format: Formatter | undefined): string {
  if (column.isMeasure || index < depth) return format?.(cells[index] ?? null) ?? '';
  if (index > depth) return '';
  return kind === 'total' ? 'Total' : 'Subtotal';
}

/** A table that renders only the rows in sight. */
export function Grid({ label, columns, lines, total, sort, onSort, canOpen, onOpen }: GridProps): ReactNode {
  const { settings } = useCatalog();
  const scroller = useRef<HTMLDivElement>(null);
  const layout = useMemo(() => {
    const all = total ? [...lines, total] : lines;
    return columns.map((column, index) => {
      const format = formatterFor(column, settings);
      return { column, format, width: widthOf(column, index, all, format) };
    });
  }, [columns, lines, total, settings]);
  const virtualizer = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 12,
    // The heading covers the first row's worth of the box, and the total the last.
    scrollPaddingEnd: 2 * ROW_HEIGHT,
  });
  const visible = virtualizer.getVirtualItems().map(({ index }) => index);
  const [first = 0, last = 0] = [visible[0], visible.at(-1)];
  const openable = columns.filter((column) => canOpen?.(column));
  const cursor = useCursor({
    rows: lines.length,
    columns: openable.length,
    first,
    last,
    reveal: virtualizer.scrollToIndex,
  });

  const sortFromTop = (column: Column): void => {
    scroller.current?.scrollTo({ top: 0 });
    onSort?.(column);
  };

  const renderLine = (line: Line, row: number): ReactNode => (
    <tr key={row} className={line.kind === 'row' ? undefined : line.kind} aria-rowindex={row + 2}>
      {layout.map(({ column, format }, index) => {
        const text = textOf(line, column, index, format);
        const place = openable.indexOf(column);
        return (
          <td key={column.name} className={classOf(column)} title={line.cells[index] ?? undefined}>
            {place < 0 ? (
              text
            ) : (
              <button type="button" {...(line !== total && cursor(row, place))} onClick={() => onOpen?.(line, column)}>
                {text}
              </button>
            )}
          </td>
        );
      })}
    </tr>
  );

  return (
    <div ref={scroller} className="grid">
      <table
        aria-label={label}
        aria-rowcount={lines.length + (total ? 2 : 1)}
        style={{ minWidth: layout.reduce((sum, { width }) => sum + width, 0) }}
      >
        <colgroup>
          {layout.map(({ column, width }) => (
            <col key={column.name} style={{ width }} />
          ))}
        </colgroup>
        <thead>
          <tr aria-rowindex={1}>
            {columns.map((column) => (
              <Heading key={column.name} column={column} sort={sort} onSort={onSort && sortFromTop} />
            ))}
          </tr>
        </thead>
        <tbody>
          <tr style={{ height: first * ROW_HEIGHT }} />
          {lines.slice(first, last + 1).map((line, offset) => renderLine(line, first + offset))}
          <tr style={{ height: (lines.length - 1 - last) * ROW_HEIGHT }} />
        </tbody>
        {total && <tfoot>{renderLine(total, lines.length)}</tfoot>}
      </table>
    </div>
  );
}
