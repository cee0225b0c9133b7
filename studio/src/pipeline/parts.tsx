import { CircleCheck, CircleMinus, CircleX, LoaderCircle, type LucideIcon, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { sentenceCase } from '../results/format.ts';
import type { Action, Actions, Pipeline, Status } from './state.ts';

export interface TabProps {
  pipeline: Pipeline;
  actions: Actions;
}

const LOOKS: Readonly<Record<Status, readonly [tone: string, icon: LucideIcon]>> = {
  RUNNING: ['accent', LoaderCircle],
  SUCCEEDED: ['success', CircleCheck],
  PASSED: ['success', CircleCheck],
  WARNED: ['warning', TriangleAlert],
  SKIPPED: ['warning', CircleMinus],
  FAILED: ['danger', CircleX],
};

export function StatusIcon({ status }: { status: Status }): ReactNode {
  const [tone, Icon] = LOOKS[status];
  return (
    <Icon className={`${tone} ${status === 'RUNNING' ? 'spinner' : ''}`} role="img" aria-label={sentenceCase(status)} />
  );
}

export function StatusBadge({ status }: { status: Status }): ReactNode {
  return <span className={`badge ${LOOKS[status][0]}`}>{sentenceCase(status)}</span>;
}

const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

const relative = new Intl.RelativeTimeFormat('en');

export function Ago({ time }: { time: string }): ReactNode {
  const elapsed = Date.now() - Date.parse(time);
  const [unit, length] = UNITS.find(([, milliseconds]) => elapsed >= milliseconds) ?? [];
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {unit && length ? relative.format(-Math.floor(elapsed / length), unit) : 'just now'}
    </time>
  );
}

interface ActionButtonProps {
  actions: Actions;
  action: Action;
  primary?: boolean;
  children: ReactNode;
}

export function ActionButton({ actions, action, primary, children }: ActionButtonProps): ReactNode {
  return (
    <button
      type="button"
      className={primary ? 'button primary' : 'button'}
      disabled={actions.isPending}
      onClick={() => actions.mutate(action)}
    >
      {children}
    </button>
  );
}
