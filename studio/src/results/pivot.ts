// Turns one dimension's values into columns. It adds nothing up: every total is one that the server computed.
import type { Cell, Column, Row } from '../api/answer.ts';
import { type Calendar, isTime } from '../api/catalog.ts';
import type { Sort } from '../explore/query/exploration.ts';
import { formatCount, nameOfValue } from './format.ts';
import { instantOf } from './periods.ts';
import { type Line, type Sheet, type SheetColumn, type Table, totalsBy, withSubtotals } from './sheet.ts';

/** The grid renders every column, so many more would make it slow to scroll. */
const MOST_COLUMNS = 200;

interface Pivoting {
  readonly pivot: string;
  readonly subtotalsBy?: string;
  readonly sort?: Sort;
}

/** The values that occur, in time order or else in the dimension's own, which its subtotals come in. */
function valuesAcross(table: Table, rows: readonly Row[], across: Column): Cell[] {
  const at = table.columns.indexOf(across);
  const places = new Map(totalsBy(table, [across.name])?.rows.map((row, index) => [row[at], index]));
  const placeOf = (value: Cell): number => {
    const place = isTime(across.type) ? instantOf(value) : places.get(value);
    return place === undefined || Number.isNaN(place) ? Number.MAX_VALUE : place;
  };
  return [...new Set(rows.map((row) => row[at] ?? null))].sort((a, b) => placeOf(a) - placeOf(b));
}

/** Nulls come last in both directions, as the server has them. Lines stay within their subtotal's group. */
function sorted(lines: readonly Line[], at: number, descending: boolean, isGrouped: boolean): Line[] {
  const compare = ({ cells: { [at]: a = null } }: Line, { cells: { [at]: b = null } }: Line): number => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return (Number(a) - Number(b) || a.localeCompare(b)) * (descending ? -1 : 1);
  };
  const groups = Map.groupBy(lines, ({ cells }) => isGrouped && cells[0]);
  return [...groups.values()].flatMap((group) => group.sort(compare));
}

/** The row limit may have cut into the last line, whose missing cells would pass for empty ones. */
export function wholeLines(rows: readonly Row[], columns: readonly Column[], pivot: string): Row[] {
  const isDown = columns.map(({ isMeasure, name }) => !isMeasure && name !== pivot);
  return rows.filter((row) => row.some((cell, at) => isDown[at] && cell !== rows.at(-1)?.[at]));
}

export function pivotSheetOf(table: Table, { pivot, subtotalsBy, sort }: Pivoting, calendar: Calendar): Sheet {
  const { columns, rows, hasMore } = table;
  const measures = columns.filter(({ isMeasure }) => isMeasure);
  const down = columns.filter(({ isMeasure, name }) => !isMeasure && name !== pivot);
  const acrossAt = columns.findIndex(({ name }) => name === pivot);
  const across = columns[acrossAt] as Column;
  const [downAt, measuresAt] = [down, measures].map((some) => some.map((column) => columns.indexOf(column)));
  const cellsAt = (row: Row | undefined, places: readonly number[] = []): Cell[] =>
    places.map((at) => row?.[at] ?? null);
  const keyOf = (row: Row | undefined): string => JSON.stringify(cellsAt(row, downAt));

  const allValues = valuesAcross(table, rows, across);
  const values = allValues.slice(0, Math.ceil(MOST_COLUMNS / measures.length));

  /** One line for each group of the first `depth` dimensions down. */
  const linesOf = (kind: Line['kind'], depth: number): Line[] => {
    const by = down.slice(0, depth).map(({ name }) => name);
    const cells = Map.groupBy(kind === 'row' ? rows : (totalsBy(table, [...by, pivot])?.rows ?? []), keyOf);
    const totals = new Map(totalsBy(table, by)?.rows.map((row) => [keyOf(row), row]));
    return [...cells].map(([key, group]) => {
      const byValue = new Map(group.map((row) => [row[acrossAt], row]));
      const parts = [...values.map((value) => byValue.get(value)), totals.get(key)];
      return {
        kind,
        depth,
        cells: [...cellsAt(group[0], downAt), ...parts.flatMap((row) => cellsAt(row, measuresAt))],
      };
    });
  };

  const pins = values.map((value) => ({ column: across, value }));
  const headings = [
    ...pins.map((pin) => ({ label: nameOfValue(pin, calendar).replace(/^Total$/, '“Total”'), pin })),
    { label: 'Total' },
  ];
  const laidOut: SheetColumn[] = [
    ...down,
    ...headings.flatMap((under) => measures.map((each) => ({ ...each, under }))),
  ];
  const sortedAt = laidOut.findIndex(
    ({ name, under }) => under && name === sort?.column && under.pin?.value === sort.under,
  );
  const lines = linesOf('row', down.length);
  // The first lines by name, sorted by a measure, would pass for the largest of all.
  const ordered = sort && sortedAt >= 0 && !hasMore ? sorted(lines, sortedAt, sort.descending, !!subtotalsBy) : lines;
  const subtotals = subtotalsBy ? linesOf('subtotal', 1).map(({ cells }) => cells) : [];
  return {
    columns: laidOut,
    lines: withSubtotals(ordered, subtotals),
    total: linesOf('total', 0)[0],
    notes:
      values.length < allValues.length
        ? [`First ${values.length} of ${formatCount(allValues.length)} values of ${across.label}`]
        : [],
  };
}
