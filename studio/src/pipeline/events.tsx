import { CircleCheck, Inbox, Webhook as WebhookIcon } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatCount, NO_VALUE } from '../results/format.ts';
import { List } from '../ui/list.tsx';
import { Empty } from '../ui/states.tsx';
import { ActionButton, Ago, type TabProps } from './parts.tsx';
import { NEWEST, replay, retry } from './state.ts';

function Newest({ count }: { count: number }): ReactNode {
  return count === NEWEST && <p className="muted">These are the newest {NEWEST}.</p>;
}

function WebhookTables({ pipeline: { webhooks }, actions }: TabProps): ReactNode {
  return (
    <div className="card">
      <List
        label="Webhook tables"
        items={webhooks.flatMap((webhook) => webhook.tables.map((lag) => ({ ...webhook, ...lag })))}
        keyOf={({ table }) => table}
        columns={[
          { title: 'Table', cell: ({ table }) => table },
          { title: 'Address', cell: ({ name }) => <code>/webhooks/{name}</code> },
          { title: 'Provider', cell: ({ provider }) => provider },
          { title: 'Waiting', numeric: true, cell: ({ pending }) => formatCount(pending) },
          { title: 'Set aside', numeric: true, cell: ({ setAside }) => formatCount(setAside) },
          {
            title: 'Action',
            numeric: true,
            cell: ({ table }) => (
              <ActionButton actions={actions} action={() => replay(table)}>
                Replay
              </ActionButton>
            ),
          },
        ]}
      />
    </div>
  );
}

export function Deliveries({ pipeline, actions }: TabProps): ReactNode {
  const { webhooks, deliveries } = pipeline;
  if (webhooks.length === 0) {
    return (
      <Empty icon={WebhookIcon} title="No webhooks" hint="Add one under “webhooks” in the model to take in events." />
    );
  }
  return (
    <div className="document">
      <WebhookTables pipeline={pipeline} actions={actions} />
      <div className="card">
        {deliveries.length === 0 ? (
          <Empty icon={Inbox} title="No deliveries yet" hint="Events appear here as soon as they are stored." />
        ) : (
          <List
            label="Deliveries"
            items={deliveries}
            keyOf={({ id }) => id}
            columns={[
              { title: 'Received', cell: ({ receivedAt }) => <Ago time={receivedAt} /> },
              { title: 'Webhook', cell: ({ webhook }) => webhook },
              { title: 'Event type', cell: ({ eventType }) => eventType ?? NO_VALUE },
              { title: 'Event id', cell: ({ eventId }) => <code>{eventId ?? NO_VALUE}</code> },
              { title: 'Bytes', numeric: true, cell: ({ bytes }) => formatCount(bytes) },
            ]}
          />
        )}
      </div>
      <Newest count={deliveries.length} />
    </div>
  );
}

export function SetAside({ pipeline: { setAside }, actions }: TabProps): ReactNode {
  if (setAside.length === 0) {
    return (
      <Empty
        icon={CircleCheck}
        title="Nothing is set aside"
        hint="An event that a table cannot take is kept here, with the reason."
      />
    );
  }
  return (
    <div className="document">
      <div className="card">
        <List
          label="Set-aside events"
          items={setAside}
          keyOf={({ table, delivery }) => `${table} ${delivery.id}`}
          columns={[
            { title: 'Received', cell: ({ delivery }) => <Ago time={delivery.receivedAt} /> },
            { title: 'Table', cell: ({ table }) => table },
            { title: 'Event id', cell: ({ delivery }) => <code>{delivery.eventId ?? NO_VALUE}</code> },
            { title: 'Reason', cell: ({ reason }) => reason },
            {
              title: 'Action',
              numeric: true,
              cell: (event) => (
                <ActionButton actions={actions} action={() => retry(event)}>
                  Try again
                </ActionButton>
              ),
            },
          ]}
        />
      </div>
      <Newest count={setAside.length} />
    </div>
  );
}
