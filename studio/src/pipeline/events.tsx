import { useQuery } from '@tanstack/react-query';
import { CircleCheck, Inbox, Webhook as WebhookIcon } from 'lucide-react';
import type { ReactNode } from 'react';
import { request } from '../api/client.ts';
import { parseExactly } from '../api/json.ts';
import { formatCount, NO_VALUE } from '../results/format.ts';
import { DialogButton } from '../ui/dialog.tsx';
import { List } from '../ui/list.tsx';
import { Empty, Loaded, Notice } from '../ui/states.tsx';
import { ActionButton, replay, retry } from './actions.tsx';
import { Ago, type TabProps, UnsetSecret } from './parts.tsx';
import { type Delivery, NEWEST } from './state.ts';

const BODY = 'query ($id: ID!) { admin { eventBody(delivery: $id) } }';

function indented(body: string): string {
  try {
    return JSON.stringify(parseExactly(body), null, 2);
  } catch {
    // A body that was cut short is no longer JSON.
    return body;
  }
}

function Body({ delivery: { id, bytes } }: { delivery: Delivery }): ReactNode {
  const body = useQuery({
    queryKey: ['event body', id],
    queryFn: ({ signal }) => request<{ admin: { eventBody: string | null } }>(BODY, { id }, signal),
  });
  return (
    <Loaded query={body}>
      {({ admin: { eventBody } }) =>
        eventBody === null ? (
          <Notice tone="muted">The body has expired, or has been erased.</Notice>
        ) : (
          <>
            {new Blob([eventBody]).size < bytes && (
              <Notice tone="warning">This is the start of {formatCount(bytes, 'byte')}.</Notice>
            )}
            <pre className="code">{indented(eventBody)}</pre>
          </>
        )
      }
    </Loaded>
  );
}

function BodyButton({ delivery }: { delivery: Delivery }): ReactNode {
  return (
    <DialogButton label="Body" title={`Event ${delivery.eventId ?? delivery.id}`} subtitle={delivery.eventType}>
      {() => <Body delivery={delivery} />}
    </DialogButton>
  );
}

function Newest({ count }: { count: number }): ReactNode {
  return count === NEWEST && <p className="muted">These are the newest {NEWEST}.</p>;
}

function WebhookTables({ pipeline: { webhooks } }: TabProps): ReactNode {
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
          { title: 'Newest row', cell: ({ newestRowAt }) => (newestRowAt ? <Ago time={newestRowAt} /> : NO_VALUE) },
          { title: 'Waiting', numeric: true, cell: ({ pending }) => formatCount(pending) },
          { title: 'Set aside', numeric: true, cell: ({ setAside }) => formatCount(setAside) },
          {
            title: 'Action',
            numeric: true,
            cell: ({ table }) => <ActionButton task={replay(table)}>Replay</ActionButton>,
          },
        ]}
      />
    </div>
  );
}

export function Deliveries({ pipeline }: TabProps): ReactNode {
  const { webhooks, deliveries } = pipeline;
  if (webhooks.length === 0) {
    return (
      <Empty icon={WebhookIcon} title="No webhooks" hint="Add one under “webhooks” in the model to take in events." />
    );
  }
  return (
    <div className="document">
      {webhooks.map((webhook) => (
        <UnsetSecret key={webhook.name} webhook={webhook} />
      ))}
      <WebhookTables pipeline={pipeline} />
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
              { title: 'Action', numeric: true, cell: (delivery) => <BodyButton delivery={delivery} /> },
            ]}
          />
        )}
      </div>
      <Newest count={deliveries.length} />
    </div>
  );
}

export function SetAside({ pipeline: { setAside } }: TabProps): ReactNode {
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
                <div className="actions">
                  <BodyButton delivery={event.delivery} />
                  <ActionButton task={retry(event)}>Try again</ActionButton>
                </div>
              ),
            },
          ]}
        />
      </div>
      <Newest count={setAside.length} />
    </div>
  );
}
