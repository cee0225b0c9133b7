import { useQuery } from '@tanstack/react-query';
import { Eye, Users } from 'lucide-react';
import { type ChangeEvent, type ReactNode, type SubmitEvent, useId, useState } from 'react';
import { request } from '../api/client.ts';
import { type Preview, preview } from '../api/session.ts';
import { Checkbox, toggled } from '../ui/controls.tsx';
import { DialogButton } from '../ui/dialog.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { type Claim, claimsFrom, nameOf } from './claims.ts';
import { useStored } from './store.ts';

interface Profile {
  readonly name: string;
  readonly always: boolean;
  readonly claims: readonly Claim[];
}

const PROFILES = '{ catalog { profiles { name always claims { path type list } } } }';

interface ClaimInputProps {
  claim: Claim;
  value: string;
  onChange: (value: string) => void;
}

function ClaimInput({ claim, value, onChange }: ClaimInputProps): ReactNode {
  const id = useId();
  const change = (event: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>): void => onChange(event.target.value);
  return (
    <label className="labelled" htmlFor={id}>
      {nameOf(claim)}
      {claim.list ? (
        <textarea id={id} rows={3} placeholder="One value on each line" value={value} onChange={change} />
      ) : (
        <input id={id} value={value} onChange={change} />
      )}
    </label>
  );
}

function PreviewForm({ profiles }: { profiles: readonly Profile[] }): ReactNode {
  const [chosen, setChosen] = useState<string[]>([]);
  const [typed, setTyped] = useState<ReadonlyMap<string, string>>(new Map());
  const granting = profiles.filter(({ always }) => !always);
  if (granting.length === 0) {
    return (
      <Empty icon={Users} title="The model has no profiles" hint="Add one under “profiles” to give others access." />
    );
  }
  const needed = profiles.filter(({ name, always }) => always || chosen.includes(name)).flatMap(({ claims }) => claims);
  const claims = [...new Map(needed.map((claim) => [nameOf(claim), claim])).values()];
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    preview.set(JSON.stringify({ profiles: chosen, claims: claimsFrom(claims, typed) } satisfies Preview));
  };
  return (
    <form className="stack" onSubmit={submit}>
      <fieldset className="values">
        <legend className="eyebrow">Profiles</legend>
        {granting.map(({ name }) => (
          <Checkbox
            key={name}
            label={name}
            checked={chosen.includes(name)}
            onChange={() => setChosen(toggled(chosen, name))}
          />
        ))}
      </fieldset>
      {claims.length > 0 && <h3 className="eyebrow">Claims</h3>}
      {claims.map((claim) => (
        <ClaimInput
          key={nameOf(claim)}
          claim={claim}
          value={typed.get(nameOf(claim)) ?? ''}
          onChange={(text) => setTyped(new Map(typed).set(nameOf(claim), text))}
        />
      ))}
      <button type="submit" className="button primary" disabled={chosen.length === 0}>
        Start preview
      </button>
    </form>
  );
}

function Profiles(): ReactNode {
  const profiles = useQuery({
    queryKey: ['profiles'],
    queryFn: ({ signal }) => request<{ catalog: { profiles: Profile[] } }>(PROFILES, {}, signal),
  });
  return <Loaded query={profiles}>{({ catalog }) => <PreviewForm profiles={catalog.profiles} />}</Loaded>;
}

export function ViewAsButton(): ReactNode {
  const label = (
    <>
      <Eye aria-hidden />
      View as
    </>
  );
  return (
    <DialogButton
      label={label}
      size="narrow"
      title="View as"
      subtitle="See the views, fields and rows that a caller would."
    >
      {() => <Profiles />}
    </DialogButton>
  );
}

export function PreviewBanner(): ReactNode {
  const previewed = useStored(preview);
  if (!previewed) return null;
  const { profiles, claims } = JSON.parse(previewed) as Preview;
  return (
    <aside className="banner" aria-label="Preview">
      <Eye aria-hidden />
      <span className="clip">
        Viewing as <strong>{profiles.join(', ')}</strong>{' '}
        {Object.keys(claims).length > 0 && <code>{JSON.stringify(claims)}</code>}
      </span>
      <span className="spacer" />
      <button type="button" className="button" onClick={() => preview.set(null)}>
        End preview
      </button>
    </aside>
  );
}
