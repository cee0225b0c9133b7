import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { type ReactNode, useEffect, useState } from 'react';
import type { Field, View } from '../api/catalog.ts';
import { request } from '../api/client.ts';
import { Checkbox, SearchBox, toggled } from '../ui/controls.tsx';
import { InlineError } from '../ui/states.tsx';

const SHOWN = 100;
const TYPING_PAUSE_MS = 200;

const VALUES = `query ($view: String!, $field: String!, $search: String, $limit: Int) {
  values(view: $view, field: $field, search: $search, limit: $limit)
}`;

function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

interface ValueChoiceProps {
  view: View;
  field: Field;
  chosen: string[];
  onChange: (chosen: string[]) => void;
}

export function ValueChoice({ view, field, chosen, onChange }: ValueChoiceProps): ReactNode {
  const [typed, setTyped] = useState('');
  const search = useSettled(typed) || undefined;
  const variables = { view: view.name, field: field.name, search, limit: SHOWN };
  const { data, error, isPending } = useQuery({
    queryKey: ['values', variables],
    queryFn: async ({ signal }) => (await request<{ values: unknown[] }>(VALUES, variables, signal)).values.map(String),
    placeholderData: keepPreviousData,
  });
  const found = data ?? [];
  const listed = [...chosen.filter((value) => !found.includes(value)), ...found];
  return (
    <>
      {field.type !== 'BOOLEAN' && <SearchBox label="Search values" value={typed} onChange={setTyped} />}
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
        {data?.length === 0 && <p className="note">No value matches.</p>}
        {found.length === SHOWN && <p className="note">These are the first {SHOWN}. Search to find others.</p>}
      </div>
      <InlineError error={error} />
    </>
  );
}
