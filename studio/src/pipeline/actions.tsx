import { useQueryClient } from '@tanstack/react-query';
import type { MouseEvent, ReactNode } from 'react';
import { request } from '../api/client.ts';
import { DialogButton } from '../ui/dialog.tsx';
import { Notice } from '../ui/states.tsx';
import { type Outcome, type Task, useTasks } from '../ui/tasks.tsx';
import { type Message, RUN, type Run, type SetAsideEvent } from './state.ts';

const KIND = 'pipeline';

const BUILD = `mutation ($select: [String!], $fullRefresh: Boolean) {
  build(select: $select, fullRefresh: $fullRefresh) ${RUN}
}`;
const REFUSED = '{ admin { modelProblems { refused { message } } } }';
const REPLAY = 'mutation ($table: String!) { replay(table: $table) }';
const RETRY = 'mutation ($table: String!, $deliveries: [ID!]) { retry(table: $table, deliveries: $deliveries) }';

const OLD_MODEL = 'It used the model from before the latest edit, which was refused.';

async function outcomeOf({ status, steps }: Run): Promise<Outcome> {
  const { admin } = await request<{ admin: { modelProblems: { refused: unknown[] } } }>(REFUSED);
  const ofModel = admin.modelProblems.refused.length > 0 ? [OLD_MODEL] : [];
  const told = (level: Message['level']): string[] =>
    steps
      .filter((step) => step.status !== 'SKIPPED')
      .flatMap(({ table, messages }) =>
        messages.flatMap((each) => (each.level === level ? `${table}: ${each.text}` : [])),
      );
  if (status === 'FAILED') throw new Error([...ofModel, ...told('ERROR')].join('\n'));
  const warnings = [...ofModel, ...told('WARNING')];
  if (warnings.length > 0) return { text: ['The build ended with warnings.', ...warnings].join('\n'), isWarning: true };
  return { text: steps.length > 0 ? 'The build succeeded.' : 'There was nothing to build.' };
}

export function build(options: { select?: string[]; fullRefresh?: boolean }): Task {
  return {
    doing: 'Building…',
    failed: 'The build failed.',
    run: async () => outcomeOf((await request<{ build: Run }>(BUILD, options)).build),
  };
}

export function replay(table: string): Task {
  return {
    doing: `Replaying the events of ${table}…`,
    failed: 'The replay failed.',
    async run() {
      await request(REPLAY, { table });
      return { text: `${table} was rebuilt from its events.` };
    },
  };
}

export function retry({ table, delivery }: SetAsideEvent): Task {
  return {
    doing: 'Trying the event again…',
    failed: 'The event could not be tried.',
    async run() {
      await request(RETRY, { table, deliveries: [delivery.id] });
      return { text: `The event was offered to ${table} again. If it still does not fit, it stays on the list.` };
    },
  };
}

interface ActionButtonProps {
  task: Task;
  className?: string;
  onStart?: () => void;
  children: ReactNode;
}

export function ActionButton({ task, className = '', onStart, children }: ActionButtonProps): ReactNode {
  const client = useQueryClient();
  const { isBusy, start } = useTasks(KIND);
  const click = (event: MouseEvent): void => {
    // A quick task can be over before the second half of a double click.
    if (event.detail > 1) return;
    start({ ...task, run: () => task.run().finally(() => void client.invalidateQueries()) });
    onStart?.();
  };
  return (
    <button type="button" className={`button ${className}`} disabled={isBusy} onClick={click}>
      {children}
    </button>
  );
}

export function FullRefreshButton({ table }: { table: string }): ReactNode {
  const { isBusy } = useTasks(KIND);
  return (
    <DialogButton label="Full refresh…" size="narrow" title={`Rebuild ${table} from the start?`} disabled={isBusy}>
      {(close) => (
        <>
          <p>
            A full refresh reads the whole source again, and adopts its present columns. History and snapshots stay.
          </p>
          <Notice tone="warning">Rows and columns that only this table still has are lost for good.</Notice>
          <footer>
            <button type="button" className="button" onClick={close}>
              Cancel
            </button>
            <ActionButton
              className="primary destructive"
              task={build({ select: [table], fullRefresh: true })}
              onStart={close}
            >
              Rebuild {table}
            </ActionButton>
          </footer>
        </>
      )}
    </DialogButton>
  );
}
