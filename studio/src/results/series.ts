import { type Cell, type Column, type Row, restLast } from '../api/answer.ts';
import { type Calendar, isNumber, isTime } from '../api/catalog.ts';
import type { ChartKind } from '../explore/query/exploration.ts';
import { formatCount, nameOfValue } from './format.ts';
import { instantOf } from './periods.ts';
import type { Table } from './sheet.ts';

const MOST_SERIES = 8;
const MOST_BARS = 40;

export interface Series {
  readonly name: string;
  /** One for each of the plot's positions; undefined where there is no row. */
  readonly values: readonly (Cell | undefined)[];
  /** The same measure, in the period that it is compared with. */
  readonly earlier?: boolean;
  /** Which colour it takes. The earlier period of a whole measure takes none, and is grey. */
  readonly shade?: number;
}

export interface Plot {
  readonly axis: Column;
  readonly measure: Column;
  readonly positions: readonly Cell[];
  readonly series: readonly Series[];
  /** What the chart leaves out. */
  readonly notes: readonly string[];
}

/** The measures that the user picked, without ranks and the columns that a comparison adds. */
export function pickedMeasures(columns: readonly Column[]): Column[] {
  return columns.filter(({ isMeasure, compares, isRank }) => isMeasure && !compares && !isRank);
}

export function columnBeside(
  measure: Column,
  as: 'earlier' | 'change',
  columns: readonly Column[],
): Column | undefined {
  return columns.find(({ compares }) => compares?.column === measure.name && compares.as === as);
}

/** The charts that can show these columns, best first. */
export function fittingCharts(columns: readonly Column[]): ChartKind[] {
  const dimensions = columns.filter((column) => !column.isMeasure);
  const measures = pickedMeasures(columns);
  if (measures.length === 0) return ['none'];
  if (dimensions.length === 0) return ['number', 'none'];
  if (dimensions.length > 2 || !measures.some(({ type }) => isNumber(type))) return ['none', 'number'];
  return dimensions.some(({ type }) => isTime(type)) ? ['line', 'bar', 'number', 'none'] : ['bar', 'number', 'none'];
}

function positionsOf(cells: readonly Cell[], axis: Column, kind: ChartKind): { positions: Cell[]; notes: string[] } {
  const all = restLast([...new Set(cells)], (cell) => cell);
  if (!isTime(axis.type)) {
    const notes = all.length > MOST_BARS ? [`First ${MOST_BARS} of ${formatCount(all.length)} values`] : [];
    return { positions: all.slice(0, MOST_BARS), notes };
  }
  const timed = all.map((cell) => ({ cell, instant: instantOf(cell) }));
  const dated = timed.filter(({ instant }) => !Number.isNaN(instant)).sort((a, b) => a.instant - b.instant);
  const undated = timed.filter(({ instant }) => Number.isNaN(instant));
  if (kind === 'bar') return { positions: [...dated, ...undated].map(({ cell }) => cell), notes: [] };
  return { positions: dated.map(({ cell }) => cell), notes: undated.length > 0 ? ['Without undated rows'] : [] };
}

/** The rows of each value of a column, the groups with the largest values first. */
function groupsBySize(rows: readonly Row[], splitAt: number, valueAt: number): { key: Cell; rows: Row[] }[] {
  const groups = new Map<Cell, { key: Cell; rows: Row[]; size: number }>();
  for (const row of rows) {
    const key = row[splitAt] ?? null;
    const group = groups.get(key) ?? { key, rows: [], size: 0 };
    group.rows.push(row);
    group.size += Math.abs(Number(row[valueAt]));
    groups.set(key, group);
  }
  const largestFirst = [...groups.values()].sort((a, b) => b.size - a.size);
  return restLast(largestFirst, ({ key }) => key);
}

/** One measure along time, or else along the first dimension. A second dimension splits it into series. */
export function plotOf({ columns, rows, hasMore }: Table, measure: Column, kind: ChartKind, calendar: Calendar): Plot {
  const dimensions = columns.filter((column) => !column.isMeasure);
  const axis = dimensions.find(({ type }) => isTime(type)) ?? dimensions[0] ?? measure;
  const split = dimensions.find((column) => column !== axis);
  const axisAt = columns.indexOf(axis);
  const { positions, notes } = positionsOf(
    rows.map((row) => row[axisAt] ?? null),
    axis,
    kind,
  );
  if (hasMore) notes.push(`First ${formatCount(rows.length)} rows only`);
  const valuesOf = (from: readonly Row[], column: Column): Series['values'] => {
    const valueAt = columns.indexOf(column);
    const byPosition = new Map(from.map((row) => [row[axisAt], row[valueAt]]));
    return positions.map((position) => byPosition.get(position));
  };
  const before = columnBeside(measure, 'earlier', columns);
  if (!split) {
    const earlier = before ? [{ name: before.label, values: valuesOf(rows, before), earlier: true }] : [];
    const series = [{ name: measure.label, values: valuesOf(rows, measure), shade: 0 }, ...earlier];
    return { axis, measure, positions, series, notes };
  }
  // Ranked by the first measure, so that a group has one colour in every chart.
  const groups = groupsBySize(rows, columns.indexOf(split), columns.indexOf(pickedMeasures(columns)[0] ?? measure));
  if (groups.length > MOST_SERIES) notes.push(`Top ${MOST_SERIES} of ${formatCount(groups.length)} by ${split.label}`);
  const series = groups.slice(0, MOST_SERIES).flatMap((group, shade): Series[] => {
    const name = nameOfValue({ column: split, value: group.key }, calendar);
    const now = { name, values: valuesOf(group.rows, measure), shade };
    if (!before) return [now];
    const earlierName = `${name}, ${before.label.toLowerCase()}`;
    return [now, { name: earlierName, values: valuesOf(group.rows, before), shade, earlier: true }];
  });
  return { axis, measure, positions, series, notes };
}
