import { useInfiniteQuery } from '@tanstack/react-query';
import { ChevronRight, History } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { request } from '../api/client.ts';
import { formatCount, formatDuration, NO_VALUE, sentenceCase } from '../results/format.ts';
import { addressOf, navigate, useRoute } from '../shell/route.ts';
import { Select, Switch } from '../ui/controls.tsx';
import { List } from '../ui/list.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Ago, Messages, StatusBadge, shownStatus, type TabProps } from './parts.tsx';
import { POLL_MS, RUN, type Run } from './state.ts';

const PAGE = 20;

const RUNS = `query ($status: Status, $table: String, $automatic: Boolean, $before: ID) {
  admin { runs(status: $status, table: $table, automatic: $automatic, before: $before, limit: ${PAGE}) ${RUN} }
}`;

const STATUSES = ['FAILED', 'SUCCEEDED', 'RUNNING'].map((value) => ({ value, label: sentenceCase(value) }));

function RunCard({ run, startsOpen }: { run: Run; startsOpen: boolean }): ReactNode {
  const { id, status, trigger, startedAt, finishedAt, steps } = run;
  // A newer run must not close the one that is being read.
  const [open] = useState(startsOpen);
  return (
    <details className="card" open={open}>
      <summary className="row">
        <ChevronRight aria-hidden />
        <StatusBadge
          status={shownStatus(
            status,
            steps.flatMap(({ messages }) => messages),
          )}
        />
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
          { title: 'Status', cell: (step) => <StatusBadge status={shownStatus(step.status, step.messages)} /> },
          { title: 'Rows written', numeric: true, cell: ({ rows }) => formatCount(rows) },
          {
            title: 'Time',
            numeric: true,
            cell: ({ durationMs }) => (durationMs === null ? NO_VALUE : formatDuration(durationMs)),
          },
          { title: 'Messages', cell: (step) => <Messages {...step} /> },
        ]}
      />
    </details>
  );
}

function RunCards({ runs, isFiltered }: { runs: readonly Run[]; isFiltered: boolean }): ReactNode {
  const [openId] = useState(runs[0]?.id);
  if (runs.length > 0) return runs.map((run) => <RunCard key={run.id} run={run} startsOpen={run.id === openId} />);
  return isFiltered ? (
    <Empty icon={History} title="No run matches" hint="Runs are kept for 30 days." />
  ) : (
    <Empty icon={History} title="No runs yet" hint="Each build is listed here, with its steps." />
  );
}

export function Runs({ pipeline: { tables, rollups } }: TabProps): ReactNode {
  const given = Object.fromEntries(useRoute().parameters);
  const { status = '', table = '', automatic = '' } = given;
  const filter = { status: status || undefined, table: table || undefined, automatic: automatic ? false : undefined };
  const runs = useInfiniteQuery({
    queryKey: ['runs', filter],
    queryFn: async ({ pageParam: before, signal }) =>
      (await request<{ admin: { runs: Run[] } }>(RUNS, { ...filter, before }, signal)).admin.runs,
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page[PAGE - 1]?.id,
    refetchInterval: POLL_MS,
  });
  const change = (changes: Record<string, string>): void => navigate(addressOf('pipeline', { ...given, ...changes }));
  const names = [...tables, ...rollups].map(({ name }) => ({ value: name, label: name }));
  return (
    <div className="document">
      <div className="chips">
        <Select
          label="Status"
          value={status}
          options={[{ value: '', label: 'Any status' }, ...STATUSES]}
          onChange={(chosen) => change({ status: chosen })}
        />
        <Select
          label="Table"
          value={table}
          options={[{ value: '', label: 'Any table' }, ...names.toSorted((a, b) => a.value.localeCompare(b.value))]}
          onChange={(chosen) => change({ table: chosen })}
        />
        <Switch
          label="Automatic refreshes"
          checked={!automatic}
          onChange={(shown) => change({ automatic: shown ? '' : 'hidden' })}
        />
      </div>
      <Loaded query={runs}>
        {({ pages }) => <RunCards runs={pages.flat()} isFiltered={Boolean(status || table || automatic)} />}
      </Loaded>
      {runs.hasNextPage && (
        <button
          type="button"
          className="button"
          disabled={runs.isFetchingNextPage}
          onClick={() => runs.fetchNextPage()}
        >
          Older runs
        </button>
      )}
    </div>
  );
}
