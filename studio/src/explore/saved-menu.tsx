import { Bookmark } from 'lucide-react';
import type { ReactNode } from 'react';
import type { View } from '../api/catalog.ts';
import { Popover } from '../ui/popover.tsx';
import { useSavedQueries } from './use-saved-queries.ts';

export function SavedMenu({ view }: { view: View }): ReactNode {
  const queries = useSavedQueries(view);
  if (queries.length === 0) return null;
  const trigger = (
    <button type="button" className="button">
      <Bookmark aria-hidden />
      Saved queries
    </button>
  );
  return (
    <Popover label="Saved queries" trigger={trigger}>
      {(close) => (
        <nav className="values">
          {queries.map(({ name, label, description, address }) => (
            <a key={name} className="item" href={address} title={description ?? label} onClick={close}>
              <span className="clip">{label}</span>
            </a>
          ))}
        </nav>
      )}
    </Popover>
  );
}
