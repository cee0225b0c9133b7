import { TrendingDown, TrendingUp } from 'lucide-react';
import { lazy, type ReactNode, useMemo } from 'react';
import type { Column } from '../api/answer.ts';
import { isNumber, useCatalog } from '../api/catalog.ts';
import type { ChartKind } from '../explore/query/exploration.ts';
import { useTheme } from '../shell/theme.ts';
import { Boundary } from '../ui/boundary.tsx';
import { colorOf } from './colors.ts';
import { formatterFor, NO_VALUE } from './format.ts';
import { columnBeside, pickedMeasures, plotOf } from './series.ts';
import { type Table, totalsBy } from './sheet.ts';

const Canvas = lazy(() => import('./canvas.tsx'));

interface MeasureProps {
  result: Table;
  measure: Column;
}

/** A measure's total, and how that changed if there is a comparison. */
function Headline({ result, measure }: MeasureProps): ReactNode {
  const { columns, rows } = result;
  const overall = columns.every(({ isMeasure }) => isMeasure) ? rows[0] : totalsBy(result, [])?.rows[0];
  const { settings } = useCatalog();
  const totalOf = (column: Column | undefined): { label: string; text: string; value: number } | undefined => {
    const cell = column && (overall?.[columns.indexOf(column)] ?? null);
    return column && cell
      ? { label: column.label, text: formatterFor(column, settings)(cell), value: Number(cell) }
      : undefined;
  };
  const now = totalOf(measure);
  const earlier = totalOf(columnBeside(measure, 'earlier', columns));
  const change = totalOf(columnBeside(measure, 'change', columns));
  return (
    <figcaption className="headline">
      <span className="muted">{measure.label}</span>
      <strong>{now?.text ?? NO_VALUE}</strong>
      {change && earlier && (
        <span className="change">
          <span className="badge accent">
            {change.value < 0 && <TrendingDown aria-hidden />}
            {change.value > 0 && <TrendingUp aria-hidden />}
            {change.text}
          </span>
          from {earlier.text} {earlier.label.toLowerCase()}
        </span>
      )}
    </figcaption>
  );
}

function Chart({ kind, result, measure }: MeasureProps & { kind: 'line' | 'bar' }): ReactNode {
  const { settings } = useCatalog();
  const theme = useTheme();
  const plot = useMemo(() => plotOf(result, measure, kind, settings), [result, measure, kind, settings]);
  // One entry explains the faded series of all the groups.
  const named = plot.series.filter(({ earlier, shade }) => !earlier || shade === undefined);
  const faded = named.length < plot.series.length && columnBeside(measure, 'earlier', result.columns);
  return (
    <figure className="card chart">
      <Headline result={result} measure={measure} />
      <div className="canvas">
        <Boundary>
          <Canvas kind={kind} plot={plot} />
        </Boundary>
      </div>
      <ul className="legend">
        {named.map(
          (series) =>
            (plot.series.length > 1 || series.name !== measure.label) && (
              <li key={colorOf(series, theme)}>
                <span className="swatch" style={{ background: colorOf(series, theme) }} />
                <span className="clip">{series.name}</span>
              </li>
            ),
        )}
        {faded && <li>Faded: {faded.label.toLowerCase()}</li>}
        {plot.notes.map((note) => (
          <li key={note} className="badge warning">
            {note}
          </li>
        ))}
      </ul>
    </figure>
  );
}

/** Each measure has a chart of its own, as measures seldom share a scale. */
export function Charts({ kind, result }: { kind: Exclude<ChartKind, 'none'>; result: Table }): ReactNode {
  return (
    <div className="charts">
      {pickedMeasures(result.columns).map((measure) =>
        kind !== 'number' && isNumber(measure.type) ? (
          <Chart key={measure.name} kind={kind} result={result} measure={measure} />
        ) : (
          <figure key={measure.name} className="card number">
            <Headline result={result} measure={measure} />
          </figure>
        ),
      )}
    </div>
  );
}
