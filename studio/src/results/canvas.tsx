import { BarChart, LineChart } from 'echarts/charts';
import { GridComponent, TooltipComponent } from 'echarts/components';
import { type EChartsType, init, use as install } from 'echarts/core';
import { CanvasRenderer } from 'echarts/renderers';
import { type ReactNode, useEffect, useRef } from 'react';
import { useCatalog } from '../api/catalog.ts';
import { useTheme } from '../shell/theme.ts';
import { optionOf } from './chart-option.ts';
import type { Plot } from './series.ts';

install([BarChart, LineChart, GridComponent, TooltipComponent, CanvasRenderer]);

export default function Canvas({ kind, plot }: { kind: 'line' | 'bar'; plot: Plot }): ReactNode {
  const { settings: calendar } = useCatalog();
  const theme = useTheme();
  const box = useRef<HTMLDivElement>(null);
  const chart = useRef<EChartsType>(null);
  useEffect(() => {
    if (!box.current) return undefined;
    const created = init(box.current);
    const observer = new ResizeObserver(() => created.resize());
    observer.observe(box.current);
    chart.current = created;
    return () => {
      observer.disconnect();
      created.dispose();
    };
  }, []);
  useEffect(() => {
    chart.current?.setOption(optionOf({ kind, plot, theme, calendar }), { notMerge: true });
  }, [kind, plot, theme, calendar]);
  const label = `A ${kind} chart of ${plot.measure.label} by ${plot.axis.label}. The table has its values.`;
  return <div ref={box} role="img" aria-label={label} />;
}
