// The forms that change a query. One closes only when the server has accepted the change, so a mistake can be mended.
import { useMutation } from '@tanstack/react-query';
import { type ReactNode, type SubmitEvent, useEffect, useRef } from 'react';
import { declared, passed } from '../../api/arguments.ts';
import { codeOf, request } from '../../api/client.ts';
import { InlineError, Spinner } from '../../ui/states.tsx';
import type { Changes, Explored, Exploring } from '../query/exploration.ts';
import { questionOf } from '../query/question.ts';

export interface EditorProps extends Exploring {
  readonly close: () => void;
}

/** With a limit of 0, Postgres reads the query's values and formulas, and no rows. */
async function refusalOf(explored: Explored): Promise<Error | undefined> {
  const query = { ...questionOf(explored).query, limit: 0 };
  try {
    await request(`query (${declared(query)}) { query(${passed(query)}) { rows } }`, query);
    return undefined;
  } catch (error) {
    return ['BAD_QUERY', 'UNRELATED_FIELDS'].includes(codeOf(error) ?? '') ? (error as Error) : undefined;
  }
}

export interface Applying {
  /** The function may throw, to refuse the form's values itself. */
  readonly apply: (changesOf: () => Changes) => void;
  readonly isChecking: boolean;
  readonly error: Error | null;
}

export function useApplying({ close, change, ...explored }: EditorProps): Applying {
  const { mutate, isPending, error } = useMutation({
    async mutationFn(changesOf: () => Changes) {
      const changes = changesOf();
      const refusal = await refusalOf({ ...explored, exploration: { ...explored.exploration, ...changes } });
      // A fault that the query has anyway is not this form's.
      if (refusal && refusal.message !== (await refusalOf(explored))?.message) throw refusal;
      return changes;
    },
  });
  // A callback given here is dropped if the form has been closed meanwhile.
  const onSuccess = (changes: Changes): void => {
    change(changes);
    close();
  };
  return { apply: (changesOf) => mutate(changesOf, { onSuccess }), isChecking: isPending, error };
}

interface FormProps {
  applying: Applying;
  changes: () => Changes;
  disabled?: boolean;
  children: ReactNode;
}

export function Editor({ applying: { apply, isChecking, error }, changes, disabled, children }: FormProps): ReactNode {
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => form.current?.querySelector<HTMLElement>('input, textarea, [type=submit]')?.focus(), []);
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    apply(changes);
  };
  return (
    <form ref={form} className="editor" onSubmit={submit}>
      {children}
      <InlineError error={error} />
      <button type="submit" className="button primary" disabled={disabled}>
        {isChecking && <Spinner />}
        Apply
      </button>
    </form>
  );
}
