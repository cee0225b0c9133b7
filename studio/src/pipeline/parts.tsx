import { CircleCheck, CircleMinus, CircleX, LoaderCircle, type LucideIcon, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { sentenceCase } from '../results/format.ts';
import { Notice } from '../ui/states.tsx';
import type { Message, Pipeline, Status, Webhook } from './state.ts';

export interface TabProps {
  pipeline: Pipeline;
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

/** How to draw a step: one that succeeded with a warning must not look like one that had none. */
export function shownStatus(status: Status, messages: readonly Message[]): Status {
  return status === 'SUCCEEDED' && messages.some(({ level }) => level === 'WARNING') ? 'WARNED' : status;
}

const TONES = { ERROR: 'danger', WARNING: 'warning', NOTE: 'muted' } as const;

export function Messages({ status, messages }: { status: Status | null; messages: readonly Message[] }): ReactNode {
  if (messages.length === 0) return null;
  return (
    <div className="messages">
      {messages.map(({ level, text }) => (
        <Notice key={text} tone={status === 'SKIPPED' ? 'warning' : TONES[level]}>
          {text}
        </Notice>
      ))}
    </div>
  );
}

export function UnsetSecret({ webhook: { name, unsetSecrets } }: { webhook: Webhook }): ReactNode {
  if (unsetSecrets.length === 0) return null;
  return (
    <Notice tone="danger">
      The webhook {name} refuses every delivery, because {unsetSecrets.join(' or ')} is not set on the server.
    </Notice>
  );
}
