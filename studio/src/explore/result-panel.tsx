import { ChartColumn, ChartLine, Hash, RotateCw, SearchX, Table2, Zap } from 'lucide-react';
import { type ReactNode, useMemo, useState } from 'react';
import type { Column } from '../api/answer.ts';
import { measureOf } from '../api/catalog.ts';
import { Charts } from '../results/charts.tsx';
import { formatCount, formatDuration } from '../results/format.ts';
import { Grid } from '../results/grid.tsx';
import { type Line, linesOf } from '../results/lines.ts';
import { fittingCharts } from '../results/series.ts';
import { type Option, Segments, Select, Switch } from '../ui/controls.tsx';
import { Empty, Loaded, Spinner } from '../ui/states.tsx';
import { CodeButtons } from './code-dialogs.tsx';
import { canDrill, type Drill, pinnedBy, profilesGranting } from './drill.ts';
import type { ChartKind, Exploring } from './exploration.ts';
import { ExportButton } from './export-button.tsx';
import { canSubtotal, DEFAULT_LIMIT, type Question } from './question.ts';
import { RecordsDialog } from './records-dialog.tsx';
import { type Result, useResult } from './use-result.ts';

const CHARTS: readonly Option<ChartKind>[] = [
  { value: 'none', label: 'Table', icon: Table2 },
  { value: 'line', label: 'Line', icon: ChartLine },
  { value: 'bar', label: 'Bar', icon: ChartColumn },
  { value: 'number', label: 'Number', icon: Hash },
];

const LIMITS = [100, 1000, DEFAULT_LIMIT, 50_000, 100_000];

function Summary({ result, limit, change }: { result: Result; limit: number } & Pick<Exploring, 'change'>): ReactNode {
  const { rows, rowCount, hasMore, meta } = result;
  const count = formatCount(rowCount, 'row');
  const limits = [...new Set([...LIMITS, limit])];
  return (
    <footer className="summary">
      <span role="status" className={hasMore ? 'badge warning' : undefined}>
        {hasMore ? `First ${formatCount(rows.length)} of ${count}` : count}
      </span>
      <span>{meta.cached ? 'From the cache' : formatDuration(meta.durationMs)}</span>
      <span>{meta.timeZone}</span>
      {result.question.query.having && result.total && <span>Totals ignore filters on measures</span>}
      {meta.rollup && (
        <span className="badge accent">
          <Zap aria-hidden /> Rollup {meta.rollup}
        </span>
      )}
      <span className="spacer" />
      <Select
        label="Row limit"
        value={String(limit)}
        options={limits.map((value) => ({ value: String(value), label: `Up to ${formatCount(value)} rows` }))}
        onChange={(value) => change({ limit: Number(value) })}
      />
    </footer>
  );
}

function ResultTable({ view, exploration, change, result }: Exploring & { result: Result }): ReactNode {
  const [drill, setDrill] = useState<Drill>();
  const { columns, question } = result;
  const { lines, total } = useMemo(() => linesOf(result), [result]);
  const sorting = question.query.orderBy.at(-1);
  const sort = sorting && { column: sorting.alias, descending: sorting.direction === 'DESC' };
  const sortBy = ({ name, isMeasure }: Column): void =>
    change({ sort: { column: name, descending: sort?.column === name ? !sort.descending : isMeasure } });
  const open = ({ kind, cells, depth }: Line, measure: Column): void => {
    // Totals and subtotals use neither the dimensions after theirs nor the filters on measures.
    const used = [
      ...columns.filter(({ isMeasure }, index) => isMeasure || index < depth),
      ...exploration.filters.filter(({ field }) => kind === 'row' || !measureOf(view, field)),
    ].map(({ field }) => field);
    setDrill({
      measure,
      bases: result.meta.bases.find((used) => used.measure === measure.name)?.bases ?? [],
      pinned: pinnedBy(cells, columns, depth),
      where: question.query.where,
      profiles: profilesGranting(view, used),
    });
  };
  if (lines.length === 0) {
    const { where, having } = question.query;
    const hint =
      where || having ? 'Nothing matches this query. Try a wider filter.' : `${view.label} has no data to show.`;
    return <Empty icon={SearchX} title="No rows" hint={hint} />;
  }
  return (
    <>
      <Grid
        label="Result"
        columns={columns}
        lines={lines}
        total={total}
        sort={sort}
        onSort={sortBy}
        canOpen={(column) => canDrill(column, view)}
        onOpen={open}
      />
      {drill && <RecordsDialog view={view} drill={drill} onClose={() => setDrill(undefined)} />}
    </>
  );
}

export function ResultPanel({ question, ...exploring }: Exploring & { question: Question }): ReactNode {
  const { view, exploration, change } = exploring;
  const live = exploration.live ?? false;
  const result = useResult(question, live);
  const { waiting } = result;
  const fitting = fittingCharts(result.data?.columns ?? []);
  const chart = fitting.find((kind) => kind === exploration.chart) ?? fitting[0] ?? 'none';
  const charts = CHARTS.map((option) => ({ ...option, disabled: !fitting.includes(option.value) }));
  return (
    <>
      <div className="toolbar">
        <Segments label="Display" value={chart} options={charts} onChange={(kind) => change({ chart: kind })} />
        {canSubtotal(exploration, view) && (
          <Switch
            label="Subtotals"
            checked={exploration.subtotals ?? false}
            onChange={(subtotals) => change({ subtotals })}
          />
        )}
        <span className="spacer" />
        {live && waiting && <span className="badge warning">Connecting…</span>}
        <Switch label="Live" checked={live} onChange={(on) => change({ live: on })} />
        <button
          type="button"
          className="button quiet"
          aria-label="Run again"
          title="Run again"
          onClick={() => result.refetch()}
        >
          {waiting ? <Spinner /> : <RotateCw />}
        </button>
        <CodeButtons question={question} meta={waiting ? undefined : result.data?.meta} />
        <ExportButton query={question.query} columns={waiting ? undefined : result.data?.columns} />
      </div>
      <div className="result" aria-busy={waiting}>
        <Loaded query={result} label="Running the query…">
          {(data) => (
            <>
              {chart !== 'none' && data.rows.length > 0 && <Charts kind={chart} result={data} />}
              <div className="card table-card">
                <ResultTable {...exploring} result={data} />
                <Summary result={data} limit={question.query.limit} change={change} />
              </div>
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
