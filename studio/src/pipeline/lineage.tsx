import {
  CalendarDays,
  Code,
  Database,
  Import,
  Layers,
  type LucideIcon,
  Webhook as WebhookIcon,
  Workflow,
} from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { formatCount } from '../results/format.ts';
import { joinsAddress, lineageAddress } from '../shell/addresses.ts';
import { addressOf, useRoute } from '../shell/route.ts';
import type { Box } from '../ui/graph.tsx';
import { Facts, linksTo } from '../ui/page-parts.tsx';
import { Empty } from '../ui/states.tsx';
import { TableMap } from '../ui/table-map.tsx';
import { ActionButton, build, FullRefreshButton, replay } from './actions.tsx';
import { Ago, Messages, StatusBadge, StatusIcon, shownStatus, type TabProps, UnsetSecret } from './parts.tsx';
import type { Pipeline, PipelineTable, Status, Webhook, WebhookTable } from './state.ts';

const ORIGINS: Readonly<Record<string, { label: string; icon: LucideIcon }>> = {
  from: { label: 'In the database', icon: Database },
  calendar: { label: 'Calendar', icon: CalendarDays },
  webhook: { label: 'Webhook', icon: WebhookIcon },
  load: { label: 'Loaded', icon: Import },
  sql: { label: 'SQL', icon: Code },
  query: { label: 'Saved query', icon: Layers },
};

const isBuilt = ({ origin }: PipelineTable): boolean => ['load', 'sql', 'query'].includes(origin);

function webhookOf({ name }: PipelineTable, { webhooks }: Pipeline): { webhook?: Webhook; events?: WebhookTable } {
  const isOwn = ({ table }: WebhookTable): boolean => table === name;
  const webhook = webhooks.find(({ tables }) => tables.some(isOwn));
  return { webhook, events: webhook?.tables.find(isOwn) };
}

function statusOf(table: PipelineTable, pipeline: Pipeline): Status | null {
  const { webhook, events } = webhookOf(table, pipeline);
  if (table.status === 'FAILED' || webhook?.unsetSecrets.length) return 'FAILED';
  return events?.setAside ? 'WARNED' : table.status && shownStatus(table.status, table.messages);
}

function boxOf(table: PipelineTable, pipeline: Pipeline): Box & { mark: ReactNode } {
  const { label, icon: Icon } = ORIGINS[table.origin] ?? { label: table.origin, icon: Database };
  const { events } = webhookOf(table, pipeline);
  const freshAt = events ? events.newestRowAt : table.refreshedAt;
  const never = events ? ' · no rows yet' : isBuilt(table) && ' · not built';
  const status = statusOf(table, pipeline);
  const mark = status && <StatusIcon status={status} />;
  const content = (
    <>
      <Icon aria-hidden />
      <strong className="clip">{table.name}</strong>
      <small className="clip">
        {label}
        {freshAt ? (
          <>
            {' · '}
            <Ago time={freshAt} />
          </>
        ) : (
          never
        )}
      </small>
      {mark}
    </>
  );
  return { id: table.name, content, mark };
}

function TableActions({ table }: { table: PipelineTable }): ReactNode {
  const { name } = table;
  return (
    <div className="chips">
      {table.origin === 'webhook' && <ActionButton task={replay(name)}>Replay</ActionButton>}
      {isBuilt(table) && (
        <>
          <ActionButton task={build({ select: [name] })}>Build</ActionButton>
          <FullRefreshButton table={name} />
        </>
      )}
      <ActionButton task={build({ select: [`${name}+`] })}>Build downstream</ActionButton>
    </div>
  );
}

function TableDetails({ table, pipeline }: TabProps & { table: PipelineTable }): ReactNode {
  const { webhook, events } = webhookOf(table, pipeline);
  const readers = pipeline.tables.filter(({ inputs }) => inputs.includes(table.name)).map(({ name }) => name);
  const tests = pipeline.tests
    .filter((test) => test.table === table.name)
    .map(({ name, status }) => (
      <a key={name} className="row" href={addressOf('pipeline', { tab: 'tests' })}>
        <StatusIcon status={status} />
        <span className="clip">{name}</span>
      </a>
    ));
  return (
    <>
      <h2>{table.name}</h2>
      <TableActions table={table} />
      {webhook && <UnsetSecret webhook={webhook} />}
      <Messages {...table} />
      <Facts
        facts={{
          Origin: ORIGINS[table.origin]?.label,
          'Latest build': table.status && <StatusBadge status={shownStatus(table.status, table.messages)} />,
          Refreshed: table.refreshedAt && <Ago time={table.refreshedAt} />,
          'Newest row received': events?.newestRowAt && <Ago time={events.newestRowAt} />,
          Events: events && `${formatCount(events.pending)} waiting, ${formatCount(events.setAside)} set aside`,
          Reads: linksTo(table.inputs, lineageAddress),
          'Read by': linksTo(readers, lineageAddress),
          Tags: table.tags.join(', '),
          Tests: tests.length > 0 && tests,
        }}
      />
      <a className="link" href={addressOf('pipeline', { tab: 'runs', table: table.name })}>
        Its runs
      </a>
      <a className="link" href={joinsAddress(table.name)}>
        Its joins and fields
      </a>
    </>
  );
}

export function Lineage({ pipeline }: TabProps): ReactNode {
  const { tables } = pipeline;
  const [first] = useState(() => (tables.find(({ status }) => status === 'FAILED') ?? tables.find(isBuilt))?.name);
  const selected = useRoute().parameters.get('table') ?? first;
  const table = tables.find(({ name }) => name === selected) ?? tables[0];
  if (!table) return <Empty icon={Workflow} title="No tables" hint="Tables appear here once the model has some." />;
  return (
    <TableMap
      label="Lineage"
      boxes={tables.map((each) => boxOf(each, pipeline))}
      arrows={tables.flatMap(({ name, inputs }) => inputs.map((from) => ({ from, to: name })))}
      selected={table.name}
      addressOfTable={lineageAddress}
    >
      <TableDetails table={table} pipeline={pipeline} />
    </TableMap>
  );
}
