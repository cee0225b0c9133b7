import type { EChartsOption, SeriesOption, XAXisComponentOption } from 'echarts';
import { type Calendar, isTime } from '../api/catalog.ts';
import type { Theme } from '../shell/theme.ts';
import { CHART_COLORS, colorOf } from './colors.ts';
import { formatterFor, tickFormatter } from './format.ts';
import { instantOf } from './periods.ts';
import type { Plot, Series } from './series.ts';

interface Drawing {
  readonly kind: 'line' | 'bar';
  readonly plot: Plot;
  readonly theme: Theme;
  readonly calendar: Calendar;
}

const FONT = { fontFamily: 'Inter Variable, system-ui, sans-serif', fontSize: 11 };
const MOST_DOTS = 40;
const MOST_TICKS = 12;

function element(className: string, ...children: (Node | string)[]): HTMLElement {
  const created = Object.assign(document.createElement('div'), { className });
  created.append(...children);
  return created;
}

/** Built from nodes, as ECharts would read a string as HTML. It shows the exact values, not the plotted doubles. */
function tooltipAt(position: number, { plot, theme, calendar }: Drawing): HTMLElement {
  const format = formatterFor(plot.measure, calendar);
  const lines = plot.series.map((series) => {
    const swatch = element('swatch');
    swatch.style.background = colorOf(series, theme);
    return element(
      'row',
      swatch,
      element('clip', series.name),
      element('value', format(series.values[position] ?? null)),
    );
  });
  const title = formatterFor(plot.axis, calendar)(plot.positions[position] ?? null);
  return element('tip', element('clip', title), ...lines);
}

/** Lines run along real time, so that missing periods keep their width. Ticks sit on, and are named after, rows. */
function axisOf({ kind, plot, theme, calendar }: Drawing, instants: readonly number[]): XAXisComponentOption {
  const { text, line } = CHART_COLORS[theme];
  const format = formatterFor(plot.axis, calendar);
  const look = { axisLine: { lineStyle: { color: line } }, axisTick: { show: false }, splitLine: { show: false } };
  const axisLabel = { ...FONT, color: text, hideOverlap: true };
  if (kind === 'bar') {
    const slanted = {
      interval: 0,
      rotate: plot.positions.length > 6 ? 35 : 0,
      width: 96,
      overflow: 'truncate',
    } as const;
    const labels = { ...axisLabel, ...(!isTime(plot.axis.type) && slanted) };
    return { ...look, type: 'category', data: plot.positions.map(format), axisLabel: labels };
  }
  const step = Math.ceil(instants.length / MOST_TICKS);
  const customValues = instants.filter((_, index) => index % step === 0);
  const formatter = (instant: number): string => format(plot.positions[instants.indexOf(instant)] ?? null);
  const labels = { ...axisLabel, customValues, formatter, padding: [0, 8] };
  return { ...look, type: 'value', min: 'dataMin', max: 'dataMax', axisLabel: labels };
}

function seriesOf(series: Series, { kind, plot, theme }: Drawing, instants: readonly number[]): SeriesOption {
  const color = colorOf(series, theme);
  const values = series.values.map((value) => (value ? Number(value) : null));
  if (kind === 'bar') {
    return {
      type: 'bar',
      color,
      data: values,
      barMaxWidth: 36,
      barGap: '10%',
      large: true,
      itemStyle: { borderRadius: 2 },
    };
  }
  // A line needs two points, so one with no neighbour is seen only by its dot.
  const hasDot = (position: number): boolean =>
    values.length <= MOST_DOTS || ((values[position - 1] ?? null) === null && (values[position + 1] ?? null) === null);
  const alone = plot.series.every((other) => other === series || other.earlier);
  return {
    type: 'line',
    color,
    data: values.map((value, position) => ({
      value: [instants[position] ?? 0, value],
      symbol: hasDot(position) ? 'circle' : 'none',
    })),
    symbolSize: series.earlier ? 3 : 5,
    z: series.earlier ? 1 : 2,
    lineStyle: { width: series.earlier ? 1.5 : 2, type: series.earlier ? 'dashed' : 'solid' },
    areaStyle: alone ? { opacity: 0.08 } : undefined,
    emphasis: { disabled: true },
  };
}

export function optionOf(drawing: Drawing): EChartsOption {
  const { kind, plot, theme } = drawing;
  const { text, line } = CHART_COLORS[theme];
  const instants = kind === 'line' ? plot.positions.map(instantOf) : [];
  return {
    animation: false,
    grid: { left: 0, right: 8, top: 12, bottom: 0, outerBounds: { left: 2, right: 2, top: 2, bottom: 6 } },
    xAxis: axisOf(drawing, instants),
    yAxis: {
      type: 'value',
      splitNumber: 4,
      axisLine: { show: false },
      axisTick: { show: false },
      axisLabel: { ...FONT, color: text, formatter: tickFormatter(plot.measure) },
      splitLine: { lineStyle: { color: line } },
    },
    tooltip: {
      trigger: 'axis',
      axisPointer: { type: kind === 'bar' ? 'shadow' : 'line' },
      appendTo: 'body',
      padding: 0,
      borderWidth: 0,
      backgroundColor: 'transparent',
      formatter: (points) => tooltipAt([points].flat()[0]?.dataIndex ?? 0, drawing),
    },
    series: plot.series.map((series) => seriesOf(series, drawing, instants)),
  };
}
