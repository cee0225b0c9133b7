import { Columns3, Zap } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatCount, formatDuration, NO_VALUE, sentenceCase } from '../results/format.ts';
import { viewAddress } from '../shell/addresses.ts';
import { List } from '../ui/list.tsx';
import { linksTo } from '../ui/page-parts.tsx';
import { Empty, Notice } from '../ui/states.tsx';
import { Ago, StatusBadge, type TabProps } from './parts.tsx';
import type { ColumnCopy, Rollup } from './state.ts';

function stateOf({ error, refreshedAt }: Rollup): ReactNode {
  if (error) return <StatusBadge status="FAILED" />;
  return refreshedAt ? <span className="badge success">Built</span> : <span className="badge muted">Not built</span>;
}

function Rollups({ rollups }: { rollups: readonly Rollup[] }): ReactNode {
  if (rollups.length === 0) {
    return (
      <Empty icon={Zap} title="No rollups" hint="“baseview advise” suggests some from the queries that were asked." />
    );
  }
  return (
    <List
      label="Rollups"
      items={rollups}
      keyOf={({ name }) => name}
      columns={[
        { title: 'Rollup', cell: ({ name }) => name },
        { title: 'View', cell: ({ view }) => linksTo([view], viewAddress) },
        { title: 'Status', cell: stateOf },
        { title: 'Rows', numeric: true, cell: ({ rows }) => formatCount(rows) },
        { title: 'Refreshed', cell: ({ refreshedAt }) => (refreshedAt ? <Ago time={refreshedAt} /> : NO_VALUE) },
        { title: 'Message', cell: ({ error }) => error && <Notice tone="danger">{error}</Notice> },
      ]}
    />
  );
}

const COPY_TONES = { COPYING: 'accent', READY: 'success', UNAVAILABLE: 'warning' };

function Copies({ copies }: { copies: readonly ColumnCopy[] }): ReactNode {
  if (copies.length === 0) {
    const hint = 'A server copies a large table whose changes it can follow, once a query has asked for it.';
    return <Empty icon={Columns3} title="No column copies" hint={hint} />;
  }
  return (
    <List
      label="Column copies"
      items={[...copies.entries()].map(([place, copy]) => ({ ...copy, place }))}
      keyOf={({ place }) => String(place)}
      columns={[
        { title: 'Base', cell: ({ base }) => base },
        { title: 'Views', cell: ({ views }) => linksTo(views, viewAddress) },
        {
          title: 'Status',
          cell: ({ state }) => <span className={`badge ${COPY_TONES[state]}`}>{sentenceCase(state)}</span>,
        },
        { title: 'Rows', numeric: true, cell: ({ rows }) => formatCount(rows) },
        { title: 'Size', numeric: true, cell: ({ bytes }) => `${(bytes / 2 ** 20).toFixed(1)} MB` },
        {
          title: 'Last checked',
          numeric: true,
          cell: ({ lagMs }) => (lagMs === null ? NO_VALUE : `${formatDuration(lagMs)} ago`),
        },
        { title: 'Queries', numeric: true, cell: ({ queries }) => formatCount(queries) },
        { title: 'Message', cell: ({ reason }) => reason && <Notice tone="warning">{reason}</Notice> },
      ]}
    />
  );
}

/** What Baseview keeps in order to answer faster. */
export function Speed({ pipeline: { rollups, columnCopies } }: TabProps): ReactNode {
  return (
    <div className="document">
      <h3>Rollups</h3>
      <div className="card">
        <Rollups rollups={rollups} />
      </div>
      <h3>Column copies on this server</h3>
      <div className="card">
        <Copies copies={columnCopies} />
      </div>
    </div>
  );
}
