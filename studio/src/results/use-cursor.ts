import { type ComponentProps, type KeyboardEvent, useRef, useState } from 'react';

const PAGE = 10;

const STEPS: Readonly<Record<string, readonly [rows: number, columns: number]>> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-PAGE, 0],
  PageDown: [PAGE, 0],
  Home: [-Infinity, 0],
  End: [Infinity, 0],
};

interface Area {
  readonly rows: number;
  readonly columns: number;
  /** The rows that are rendered. */
  readonly first: number;
  readonly last: number;
  readonly reveal: (row: number) => void;
}

const clamp = (value: number, low: number, high: number): number => Math.max(low, Math.min(value, high));

/** Makes a grid's buttons one tab stop, with arrow keys between them. Gives the props for each. */
export function useCursor({
  rows,
  columns,
  first,
  last,
  reveal,
}: Area): (row: number, column: number) => ComponentProps<'button'> {
  const [at, setAt] = useState({ row: 0, column: 0 });
  // The cell moved to may be rendered only after the scroll, so it takes the focus when it appears.
  const owedFocus = useRef(false);
  const takeFocus = (button: HTMLButtonElement | null): void => {
    if (!button || !owedFocus.current) return;
    owedFocus.current = false;
    button.focus();
  };
  const move = (event: KeyboardEvent, row: number, column: number): void => {
    const step = STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    const next = { row: clamp(row + step[0], 0, rows - 1), column: clamp(column + step[1], 0, columns - 1) };
    owedFocus.current = true;
    setAt(next);
    reveal(next.row);
  };
  return (row, column) => ({
    ref: row === at.row && column === at.column ? takeFocus : undefined,
    tabIndex: row === clamp(at.row, first, last) && column === clamp(at.column, 0, columns - 1) ? 0 : -1,
    onKeyDown: (event) => move(event, row, column),
  });
}
