import { keepPreviousData, queryOptions, useQuery, useQueryClient } from '@tanstack/react-query';
import { type ReactNode, useEffect, useState } from 'react';
import { declared, passed } from '../../api/arguments.ts';
import type { Field } from '../../api/catalog.ts';
import { request } from '../../api/client.ts';
import { Checkbox, SearchBox, toggled } from '../../ui/controls.tsx';
import { InlineError, Notice } from '../../ui/states.tsx';

const SHOWN = 100;
const TYPING_PAUSE_MS = 200;

function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

interface ValueChoiceProps {
  /** The view, and the other filters, whose rows the values come from. */
  scope: { readonly view: string; readonly where?: object; readonly with?: object };
  field: Field;
  chosen: string[];
  onChange: (chosen: string[]) => void;
  onDone: (chosen: string[]) => void;
}

export function ValueChoice({ scope, field, chosen, onChange, onDone }: ValueChoiceProps): ReactNode {
  const client = useQueryClient();
  const [typed, setTyped] = useState('');
  const [unclear, setUnclear] = useState<string>();
  const lookUp = (search: string) => {
    const variables = { ...scope, field: field.name, search: search.trim() || undefined, limit: SHOWN };
    const query = `query (${declared(variables)}) { values(${passed(variables)}) }`;
    return queryOptions({
      queryKey: ['values', variables],
      queryFn: async ({ signal }) =>
        (await request<{ values: unknown[] }>(query, variables, signal)).values.map(String),
    });
  };
  const { data, error, isPending } = useQuery({ ...lookUp(useSettled(typed)), placeholderData: keepPreviousData });
  // The list on screen may still be that of an earlier search.
  const takeMatch = async (): Promise<void> => {
    const sought = typed.trim();
    const matching = sought ? await client.fetchQuery(lookUp(sought)).catch(() => []) : [];
    const alike = matching.filter((value) => value.toLowerCase() === sought.toLowerCase());
    const [match] = matching.includes(sought) ? [sought] : ([alike, matching].find(({ length }) => length === 1) ?? []);
    if (match !== undefined) onDone([...new Set([...chosen, match])]);
    else if (!sought && chosen.length > 0) onDone(chosen);
    else if (matching.length > 1) setUnclear(typed);
  };
  const found = data ?? [];
  const listed = [...chosen.filter((value) => !found.includes(value)), ...found];
  return (
    <>
      {field.type !== 'BOOLEAN' && (
        <SearchBox label="Search values" value={typed} onChange={setTyped} onEnter={takeMatch} />
      )}
      <div className="values">
        {listed.map((value) => (
          <Checkbox
            key={value}
            label={value || '(empty text)'}
            checked={chosen.includes(value)}
            onChange={() => onChange(toggled(chosen, value))}
          />
        ))}
        {isPending && <p className="note">Loading values…</p>}
        {data?.length === 0 && <p className="note">No value matches{scope.where && ' under the other filters'}.</p>}
        {found.length === SHOWN && <p className="note">These are the first {SHOWN}. Search to find others.</p>}
      </div>
      {unclear === typed && <Notice tone="muted">Several values match. Tick those that you want.</Notice>}
      <InlineError error={error} />
    </>
  );
}
