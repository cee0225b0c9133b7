import { Zap } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatCount, NO_VALUE } from '../results/format.ts';
import { viewAddress } from '../shell/addresses.ts';
import { List } from '../ui/list.tsx';
import { linksTo } from '../ui/page-parts.tsx';
import { Empty, Notice } from '../ui/states.tsx';
import { Ago, StatusBadge, type TabProps } from './parts.tsx';
import type { Rollup } from './state.ts';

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

/** What Baseview keeps in order to answer faster. */
export function Speed({ pipeline: { rollups } }: TabProps): ReactNode {
  return (
    <div className="document">
      <h3>Rollups</h3>
      <div className="card">
        <Rollups rollups={rollups} />
      </div>
    </div>
  );
}
