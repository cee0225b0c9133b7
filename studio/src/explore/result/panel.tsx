import { ChartColumn, ChartLine, Hash, RotateCw, Table2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { fieldOf } from '../../api/catalog.ts';
import { Charts } from '../../results/charts.tsx';
import { formatInstant } from '../../results/format.ts';
import { fittingCharts } from '../../results/series.ts';
import { CommittedInput, type Option, Segments, Select, Switch } from '../../ui/controls.tsx';
import { Loaded, Notice, Spinner } from '../../ui/states.tsx';
import { aliasOf, dimensionsOf, labelOf } from '../query/columns.ts';
import { comparedIn } from '../query/comparisons.ts';
import type { ChartKind, Explored, Exploring } from '../query/exploration.ts';
import { isBackwards, testsOf } from '../query/filters.ts';
import { canPivot, canSubtotal, DEFAULT_LIMIT, listsRecords, type Question } from '../query/question.ts';
import { CodeButtons } from './code-dialogs.tsx';
import { ExportButton } from './export-button.tsx';
import { ResultTable } from './table.tsx';
import type { Answering } from './use-answers.ts';
import { type Result, useResult } from './use-result.ts';

const CHARTS: readonly Option<ChartKind>[] = [
  { value: 'none', label: 'Table', icon: Table2 },
  { value: 'line', label: 'Line', icon: ChartLine },
  { value: 'bar', label: 'Bar', icon: ChartColumn },
  { value: 'number', label: 'Number', icon: Hash },
];

/** GraphQL's largest Int. The server has a lower limit of its own, and says so. */
const MOST_ROWS = 2 ** 31 - 1;

function TableOptions({ question, ...exploring }: Exploring & { question: Question }): ReactNode {
  const { exploration, change } = exploring;
  const across = dimensionsOf(exploring).map((picked) => ({
    value: aliasOf(picked),
    label: `${labelOf(picked, exploring)} across`,
  }));
  return (
    <>
      {canPivot(exploring) && (
        <Select
          label="Pivot"
          value={question.pivot ?? ''}
          options={[{ value: '', label: 'No pivot' }, ...across]}
          onChange={(pivot) => change({ pivot: pivot || undefined, sort: undefined, thenBy: undefined })}
        />
      )}
      {canSubtotal(exploring) && (
        <Switch
          label="Subtotals"
          checked={exploration.subtotals ?? false}
          onChange={(subtotals) => change({ subtotals })}
        />
      )}
      <div className="row row-limit">
        Limit
        <CommittedInput
          type="number"
          aria-label="Row limit"
          min={1}
          max={MOST_ROWS}
          value={String(exploration.limit ?? DEFAULT_LIMIT)}
          onCommit={(text) => change({ limit: Number(text) || undefined })}
        />
      </div>
    </>
  );
}

function LiveState({ waiting, error, lapse }: Answering<Result>): ReactNode {
  if (waiting) return <span className="badge warning">Connecting…</span>;
  return (error || lapse) && <span className="badge danger">Not current</span>;
}

/** A link can hold a range that the filter form would have refused. */
function backwardRanges({ view, exploration }: Explored): string[] {
  return exploration.filters.flatMap(testsOf).flatMap((test) => {
    const field = fieldOf(view, test.field);
    return field && isBackwards(test, field)
      ? `The range of ${field.label} ends before it starts, so nothing passes it.`
      : [];
  });
}

function Notices({ result: { data, lapse }, ...explored }: Explored & { result: Answering<Result> }): ReactNode {
  const warnings = [...backwardRanges(explored), ...(data?.meta.warnings ?? []).map(({ message }) => message)];
  const notes = [
    ...comparedIn(explored).notes,
    ...(data?.question.pivot && data.question.query.having
      ? ['A cell that fails a filter on a measure shows a dash, as an empty one does.']
      : []),
  ];
  return (
    <>
      {lapse && (
        <Notice tone="danger">
          Live was interrupted at {formatInstant(lapse.since, data?.meta.timeZone)}, so these numbers may be old.{' '}
          {lapse.error.message} Reconnecting…
        </Notice>
      )}
      {[...new Set(warnings)].map((text) => (
        <Notice key={text} tone="warning">
          {text}
        </Notice>
      ))}
      {notes.map((text) => (
        <Notice key={text} tone="muted">
          {text}
        </Notice>
      ))}
    </>
  );
}

export function ResultPanel({ question, ...exploring }: Exploring & { question: Question }): ReactNode {
  const { exploration, change } = exploring;
  const live = exploration.live ?? false;
  const result = useResult(question, live);
  const { waiting } = result;
  const current = waiting ? undefined : result.data;
  const fitting = fittingCharts(listsRecords(exploration) ? [] : (result.data?.columns ?? []));
  const chart = fitting.find((kind) => kind === exploration.chart) ?? fitting[0] ?? 'none';
  const charts = CHARTS.map((option) => ({ ...option, disabled: !fitting.includes(option.value) }));
  return (
    <>
      <div className="toolbar">
        <Segments label="Display" value={chart} options={charts} onChange={(kind) => change({ chart: kind })} />
        <TableOptions {...exploring} question={question} />
        <span className="spacer" />
        {live && <LiveState {...result} />}
        <Switch label="Live" checked={live} onChange={(on) => change({ live: on })} />
        <button
          type="button"
          className="button quiet"
          aria-label="Run again"
          title="Run again"
          onClick={result.refetch}
        >
          {waiting ? <Spinner /> : <RotateCw />}
        </button>
        <CodeButtons {...exploring} query={question.query} result={current} />
        <ExportButton query={question.query} columns={current?.columns} />
      </div>
      <div className={`result ${result.lapse ? 'lapsed' : ''}`} aria-busy={waiting}>
        <Notices {...exploring} result={result} />
        <Loaded query={result} label="Running the query…">
          {(data) => (
            <>
              {chart !== 'none' && data.rows.length > 0 && <Charts kind={chart} result={data} />}
              <ResultTable {...exploring} result={data} />
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
