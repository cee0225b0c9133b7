import type { Theme } from '../shell/theme.ts';
import type { Series } from './series.ts';

/** A canvas cannot read CSS variables, so charts have their colours here. */
export const CHART_COLORS = {
  light: {
    series: ['#4f56e0', '#0e9f8e', '#e08a12', '#d6457f', '#2a9bdc', '#8b55d6', '#6b9b1e', '#c8502e'],
    earlier: '#a3a9b8',
    text: '#646b7c',
    line: '#eceef3',
  },
  dark: {
    series: ['#8b91ff', '#35c9b5', '#f2ab45', '#f277a8', '#5cbcf2', '#b98cf5', '#9cc94c', '#f0825f'],
    earlier: '#646b7e',
    text: '#989fb1',
    line: '#252934',
  },
};

/** The alpha of an earlier period's colour. */
const FADED = '70';

export function colorOf({ earlier, shade }: Series, theme: Theme): string {
  const { series, earlier: grey } = CHART_COLORS[theme];
  if (shade === undefined) return grey;
  return `${series[shade]}${earlier ? FADED : ''}`;
}
