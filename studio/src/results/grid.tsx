import './results.css';
import { useVirtualizer } from '@tanstack/react-virtual';
import { type ReactNode, useMemo, useRef } from 'react';
import { useCatalog } from '../api/catalog.ts';
import { type Formatter, formatterFor } from './format.ts';
import { classOf, Headings, hasTwoHeadings, keyOf, type Sorting } from './headings.tsx';
import type { Line, Sheet, SheetColumn } from './sheet.ts';
import { useCursor } from './use-cursor.ts';
import { widthOf } from './widths.ts';

/** As in results.css. */
const ROW_HEIGHT = 32;

interface GridProps extends Sorting {
  label: string;
  sheet: Sheet;
  /** Whether a column's cells are buttons, and whether one of those leads anywhere. */
  canOpen?: (column: SheetColumn, line?: Line) => boolean;
  onOpen?: (line: Line, column: SheetColumn) => void;
}

function textOf(
  { kind, cells, depth }: Line,
  column: SheetColumn,
  index: number,
  format: Formatter | undefined,
): string {
  if (column.isMeasure || index < depth) return format?.(cells[index] ?? null) ?? '';
  if (index > depth) return '';
  return kind === 'total' ? 'Total' : 'Subtotal';
}

/** A table that renders only the rows in sight. */
export function Grid({ label, sheet, canOpen, onOpen, onSort, ...sorting }: GridProps): ReactNode {
  const { columns, lines, total } = sheet;
  const headings = hasTwoHeadings(columns) ? 2 : 1;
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
    // The headings cover the top of the box, and the total its last row.
    scrollPaddingEnd: (headings + 1) * ROW_HEIGHT,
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

  const sortFromTop = (column: SheetColumn): void => {
    scroller.current?.scrollTo({ top: 0 });
    onSort?.(column);
  };

  const renderLine = (line: Line, row: number): ReactNode => (
    <tr key={row} className={line.kind === 'row' ? undefined : line.kind} aria-rowindex={row + headings + 1}>
      {layout.map(({ column, format }, index) => {
        const text = textOf(line, column, index, format);
        const place = openable.indexOf(column);
        const opens = place >= 0 && canOpen?.(column, line);
        return (
          <td key={keyOf(column)} className={classOf(column)} title={line.cells[index] ?? undefined}>
            {place < 0 || (line === total && !opens) ? (
              text
            ) : (
              <button
                type="button"
                aria-disabled={!opens}
                {...(line !== total && cursor(row, place))}
                onClick={() => opens && onOpen?.(line, column)}
              >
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
        aria-rowcount={lines.length + headings + (total ? 1 : 0)}
        style={{ minWidth: layout.reduce((sum, { width }) => sum + width, 0) }}
      >
        <colgroup>
          {layout.map(({ column, width }) => (
            <col key={keyOf(column)} style={{ width }} />
          ))}
        </colgroup>
        <Headings columns={columns} {...sorting} onSort={sortFromTop} />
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
