import { CalendarDays, Code, Database, Import, Layers, type LucideIcon, Webhook, Workflow } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { formatCount } from '../results/format.ts';
import { type Box, Graph } from '../ui/graph.tsx';
import { Facts } from '../ui/page-parts.tsx';
import { Empty } from '../ui/states.tsx';
import { ActionButton, Ago, StatusBadge, StatusIcon, type TabProps } from './parts.tsx';
import { build, type Pipeline, type PipelineTable, replay } from './state.ts';

const ORIGINS: Readonly<Record<string, { label: string; icon: LucideIcon }>> = {
  from: { label: 'In the database', icon: Database },
  calendar: { label: 'Calendar', icon: CalendarDays },
  webhook: { label: 'Webhook', icon: Webhook },
  load: { label: 'Loaded', icon: Import },
  sql: { label: 'SQL', icon: Code },
  query: { label: 'Saved query', icon: Layers },
};

const isBuilt = ({ origin }: PipelineTable): boolean => ['load', 'sql', 'query'].includes(origin);

function webhookOf({ name }: PipelineTable, { webhooks }: Pipeline): Pipeline['webhooks'][number] | undefined {
  return webhooks.find(({ tables }) => tables.some(({ table }) => table === name));
}

function boxOf(table: PipelineTable, pipeline: Pipeline): Box {
  const { label, icon: Icon } = ORIGINS[table.origin] ?? { label: table.origin, icon: Database };
  const freshAt = webhookOf(table, pipeline)?.lastReceivedAt ?? table.refreshedAt;
  const content = (
    <>
      <Icon aria-hidden />
      <strong className="clip">{table.name}</strong>
      <small className="clip">
        {label}
        {freshAt ? (
          <>
            {' '}
            · <Ago time={freshAt} />
          </>
        ) : (
          isBuilt(table) && ' · not built'
        )}
      </small>
      {table.status && <StatusIcon status={table.status} />}
    </>
  );
  return { id: table.name, content };
}

function TableActions({ table, actions }: Pick<TabProps, 'actions'> & { table: PipelineTable }): ReactNode {
  const { name } = table;
  return (
    <div className="chips">
      {table.origin === 'webhook' && (
        <ActionButton actions={actions} action={() => replay(name)}>
          Replay
        </ActionButton>
      )}
      {isBuilt(table) && (
        <>
          <ActionButton actions={actions} action={() => build({ select: [name] })}>
            Build
          </ActionButton>
          <ActionButton actions={actions} action={() => build({ select: [name], fullRefresh: true })}>
            Full refresh
          </ActionButton>
        </>
      )}
      <ActionButton actions={actions} action={() => build({ select: [`${name}+`] })}>
        Build downstream
      </ActionButton>
    </div>
  );
}

function TableDetails({ table, pipeline, actions }: TabProps & { table: PipelineTable }): ReactNode {
  const webhook = webhookOf(table, pipeline);
  const lag = webhook?.tables.find((other) => other.table === table.name);
  const readers = pipeline.tables.filter(({ inputs }) => inputs.includes(table.name));
  const tests = pipeline.tests
    .filter((test) => test.table === table.name)
    .map(({ name, status }) => (
      <div key={name} className="row">
        <StatusIcon status={status} />
        <span className="clip">{name}</span>
      </div>
    ));
  return (
    <aside className="details" aria-label="Table">
      <h2>{table.name}</h2>
      <TableActions table={table} actions={actions} />
      {table.message && <p className="inline-error">{table.message}</p>}
      <Facts
        facts={{
          Origin: ORIGINS[table.origin]?.label,
          'Latest build': table.status && <StatusBadge status={table.status} />,
          Refreshed: table.refreshedAt && <Ago time={table.refreshedAt} />,
          'Latest event': webhook?.lastReceivedAt && <Ago time={webhook.lastReceivedAt} />,
          Events: lag && `${formatCount(lag.pending)} waiting, ${formatCount(lag.setAside)} set aside`,
          Reads: table.inputs.join(', '),
          'Read by': readers.map(({ name }) => name).join(', '),
          Tags: table.tags.join(', '),
          Tests: tests.length > 0 && tests,
        }}
      />
    </aside>
  );
}

export function Lineage({ pipeline, actions }: TabProps): ReactNode {
  const { tables } = pipeline;
  const [selected, setSelected] = useState(
    () => (tables.find(({ status }) => status === 'FAILED') ?? tables.find(isBuilt))?.name,
  );
  const table = tables.find(({ name }) => name === selected) ?? tables[0];
  if (!table) return <Empty icon={Workflow} title="No tables" hint="Tables appear here once the model has some." />;
  return (
    <div className="with-details">
      <Graph
        label="Lineage"
        boxes={tables.map((each) => boxOf(each, pipeline))}
        arrows={tables.flatMap(({ name, inputs }) => inputs.map((from) => ({ from, to: name })))}
        selected={table.name}
        onSelect={setSelected}
      />
      <TableDetails table={table} pipeline={pipeline} actions={actions} />
    </div>
  );
}
