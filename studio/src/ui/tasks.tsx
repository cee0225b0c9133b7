// Work that takes a while, such as a build or an export. Its outcome is shown even if its menu or page has gone.
import { useIsMutating, useMutation, useMutationState, useQueryClient } from '@tanstack/react-query';
import { X } from 'lucide-react';
import { type ReactNode, useEffect, useRef } from 'react';
import { Spinner } from './states.tsx';

export interface Outcome {
  readonly text: string;
  readonly isWarning?: boolean;
}

export interface Task {
  /** What to say meanwhile. */
  readonly doing: string;
  /** What to say before the reason, if it fails. */
  readonly failed: string;
  /** Gives nothing if its success speaks for itself. */
  run(): Promise<Outcome | undefined>;
}

const TASKS = 'tasks';

/** Tasks of one kind run one at a time, and each replaces the last one's outcome. */
export function useTasks(kind: string): { isBusy: boolean; start: (task: Task) => void } {
  const client = useQueryClient();
  const mutationKey = [TASKS, kind];
  const { mutate } = useMutation({ mutationKey, mutationFn: (task: Task) => task.run(), gcTime: Infinity });
  const start = (task: Task): void => {
    if (client.isMutating({ mutationKey }) > 0) return;
    const cache = client.getMutationCache();
    for (const ended of cache.findAll({ mutationKey })) cache.remove(ended);
    mutate(task);
  };
  return { isBusy: useIsMutating({ mutationKey }) > 0, start };
}

export function TaskToasts(): ReactNode {
  const cache = useQueryClient().getMutationCache();
  const tasks = useMutationState({
    filters: { mutationKey: [TASKS] },
    select: (mutation) => ({ mutation, ...mutation.state }),
  });
  const box = useRef<HTMLDivElement>(null);
  // Showing it anew puts it above any dialog that has been opened since.
  useEffect(() => {
    box.current?.hidePopover();
    if (tasks.length > 0) box.current?.showPopover();
  }, [tasks]);
  return (
    <div ref={box} className="toasts" popover="manual">
      {tasks.map(({ mutation, status, error, data, variables }) => {
        const [task, outcome] = [variables as Task | undefined, data as Outcome | undefined];
        if (!task || (status === 'success' && !outcome)) return null;
        const tone = error ? 'danger' : outcome?.isWarning ? 'warning' : undefined;
        return (
          <div key={mutation.mutationId} className="toast" role={error ? 'alert' : 'status'}>
            {status === 'pending' && <Spinner />}
            <span className={tone}>{error ? `${task.failed} ${error.message}` : (outcome?.text ?? task.doing)}</span>
            {status !== 'pending' && (
              <button
                type="button"
                className="button quiet"
                aria-label="Dismiss"
                onClick={() => cache.remove(mutation)}
              >
                <X />
              </button>
            )}
          </div>
        );
      })}
    </div>
  );
}
