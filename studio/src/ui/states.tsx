import { CircleAlert, Info, LoaderCircle, type LucideIcon, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { codeOf } from '../api/client.ts';

const ERROR_TITLES: Readonly<Record<string, string>> = {
  UNAUTHENTICATED: 'Your session has ended',
  FORBIDDEN: 'You do not have access',
  BAD_QUERY: 'This query cannot be answered',
  UNRELATED_FIELDS: 'These fields do not go together',
  KEY_NOT_UNIQUE: 'A join key has duplicates',
  RESULT_TOO_LARGE: 'The result is too large',
  TIMEOUT: 'The query took too long',
  OVERLOADED: 'The server is busy',
  UNAVAILABLE: 'This data is not available yet',
  UNREACHABLE: 'Cannot reach the server',
};

export function Spinner(): ReactNode {
  return <LoaderCircle className="spinner" aria-hidden />;
}

export function Loading({ label = 'Loading…' }: { label?: string }): ReactNode {
  return (
    <div className="state loading" role="status">
      <Spinner />
      <p>{label}</p>
    </div>
  );
}

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  hint: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, hint, children }: EmptyProps): ReactNode {
  return (
    <div className="state">
      <Icon className="state-icon" aria-hidden />
      <h2>{title}</h2>
      <p>{hint}</p>
      {children}
    </div>
  );
}

export function Failure({ error, retry }: { error: Error; retry: () => void }): ReactNode {
  return (
    <div className="state failure" role="alert">
      <CircleAlert className="state-icon" aria-hidden />
      <h2>{ERROR_TITLES[codeOf(error) ?? ''] ?? 'Something went wrong'}</h2>
      <p>{error.message}</p>
      <button type="button" className="button" onClick={retry}>
        Try again
      </button>
    </div>
  );
}

export type Tone = 'danger' | 'warning' | 'muted';

const NOTICE_ICONS = { danger: CircleAlert, warning: TriangleAlert, muted: Info };

/** A message in a tinted box. Its line breaks are kept. */
export function Notice({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  const Icon = NOTICE_ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === 'danger' ? 'alert' : 'note'}>
      <Icon aria-hidden />
      <div>{children}</div>
    </div>
  );
}

export function InlineError({ error }: { error: Error | null }): ReactNode {
  return error && <Notice tone="danger">{error.message}</Notice>;
}

interface LoadedProps<Data> {
  query: { readonly data: Data | undefined; readonly error: Error | null; readonly refetch: () => unknown };
  label?: string;
  children: (data: Data) => ReactNode;
}

/** Shows a request's wait or failure, and its data once there is some. */
export function Loaded<Data>({ query, label, children }: LoadedProps<Data>): ReactNode {
  if (query.error) return <Failure error={query.error} retry={() => query.refetch()} />;
  return query.data === undefined ? <Loading label={label} /> : children(query.data);
}
