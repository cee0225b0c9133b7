import { ChevronRight, FlaskConical, History } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatCount, formatDuration, NO_VALUE, sentenceCase } from '../results/format.ts';
import { List } from '../ui/list.tsx';
import { Empty } from '../ui/states.tsx';
import { Ago, StatusBadge, type TabProps } from './parts.tsx';
import type { Run } from './state.ts';

const counted = (count: number | null): string => (count === null ? NO_VALUE : formatCount(count));

function RunCard({ run, open }: { run: Run; open: boolean }): ReactNode {
  const { id, status, trigger, startedAt, finishedAt, steps } = run;
  return (
    <details className="card" open={open}>
      <summary className="row">
        <ChevronRight aria-hidden />
        <StatusBadge status={status} />
        <strong>{sentenceCase(trigger)}</strong>
        <span className="muted clip">{steps.map(({ table }) => table).join(', ')}</span>
        <span className="spacer" />
        {finishedAt && <span className="muted">{formatDuration(Date.parse(finishedAt) - Date.parse(startedAt))}</span>}
        <Ago time={startedAt} />
      </summary>
      <List
        label={`Steps of run ${id}`}
        items={steps}
        keyOf={({ table }) => table}
        columns={[
          { title: 'Table', cell: ({ table }) => table },
          { title: 'Status', cell: (step) => <StatusBadge status={step.status} /> },
          { title: 'Rows written', numeric: true, cell: ({ rows }) => counted(rows) },
          {
            title: 'Time',
            numeric: true,
            cell: ({ durationMs }) => (durationMs === null ? NO_VALUE : formatDuration(durationMs)),
          },
          { title: 'Message', cell: ({ message }) => message },
        ]}
      />
    </details>
  );
}

export function Runs({ pipeline: { runs } }: TabProps): ReactNode {
  if (runs.length === 0)
    return <Empty icon={History} title="No runs yet" hint="Each build is listed here, with its steps." />;
  return (
    <div className="document">
      {runs.map((run, index) => (
        <RunCard key={run.id} run={run} open={index === 0} />
      ))}
    </div>
  );
}

const WORST_FIRST = ['FAILED', 'WARNED', 'PASSED'];

export function Tests({ pipeline: { tests } }: TabProps): ReactNode {
  if (tests.length === 0) {
    return (
      <Empty
        icon={FlaskConical}
        title="No test has run"
        hint="Add “tests” to a table in the model. They run with each build."
      />
    );
  }
  return (
    <div className="document">
      <div className="card">
        <List
          label="Tests"
          items={tests.toSorted((a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status))}
          keyOf={({ table, name }) => `${table} ${name}`}
          columns={[
            { title: 'Status', cell: ({ status }) => <StatusBadge status={status} /> },
            { title: 'Table', cell: ({ table }) => table },
            { title: 'Test', cell: ({ name }) => <code>{name}</code> },
            { title: 'Failing rows', numeric: true, cell: ({ failures }) => counted(failures) },
            { title: 'Ran', cell: ({ ranAt }) => <Ago time={ranAt} /> },
            { title: 'Message', cell: ({ message }) => message },
          ]}
        />
      </div>
    </div>
  );
}
