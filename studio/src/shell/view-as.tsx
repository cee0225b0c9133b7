import { useQuery } from '@tanstack/react-query';
import { Eye, Users } from 'lucide-react';
import { type ReactNode, type SubmitEvent, useState } from 'react';
import { request } from '../api/client.ts';
import { type Preview, preview } from '../api/session.ts';
import { Checkbox, toggled } from '../ui/controls.tsx';
import { Dialog } from '../ui/dialog.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { type Claim, claimsFrom, nameOf } from './claims.ts';
import { useStored } from './store.ts';

interface Profile {
  readonly name: string;
  readonly always: boolean;
  readonly claims: readonly Claim[];
}

const PROFILES = '{ catalog { profiles { name always claims { path type list } } } }';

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
        <label key={nameOf(claim)} className="labelled">
          {nameOf(claim)}
          <input
            placeholder={claim.list ? 'Values, separated by commas' : undefined}
            value={typed.get(nameOf(claim)) ?? ''}
            onChange={(event) => setTyped(new Map(typed).set(nameOf(claim), event.target.value))}
          />
        </label>
      ))}
      <button type="submit" className="button primary" disabled={chosen.length === 0}>
        Start preview
      </button>
    </form>
  );
}

function ViewAsDialog({ onClose }: { onClose: () => void }): ReactNode {
  const profiles = useQuery({
    queryKey: ['profiles'],
    queryFn: ({ signal }) => request<{ catalog: { profiles: Profile[] } }>(PROFILES, {}, signal),
  });
  return (
    <Dialog
      size="narrow"
      title="View as"
      subtitle="See the views, fields and rows that a caller would."
      onClose={onClose}
    >
      <Loaded query={profiles}>{({ catalog }) => <PreviewForm profiles={catalog.profiles} />}</Loaded>
    </Dialog>
  );
}

export function ViewAsButton(): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" className="button" onClick={() => setOpen(true)}>
        <Eye aria-hidden />
        View as
      </button>
      {open && <ViewAsDialog onClose={() => setOpen(false)} />}
    </>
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
