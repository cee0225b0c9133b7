import type { ReactNode } from 'react';
import type { Reasons } from '../api/addable.ts';
import { useCatalog } from '../api/catalog.ts';
import { navigate } from '../shell/route.ts';
import { optionsOf, Select } from '../ui/controls.tsx';
import { FieldList } from './field-list.tsx';
import { plainColumnOf, toggleField } from './query/edits.ts';
import { type Exploring, exploreAddress } from './query/exploration.ts';
import { SavedMenu } from './saved-menu.tsx';

export function FieldPicker({ reasons, ...exploring }: Exploring & { reasons: Reasons }): ReactNode {
  const { views } = useCatalog();
  const { view, change } = exploring;
  return (
    <aside className="sidebar" aria-label="Fields">
      <div className="view-choice">
        <Select
          label="View"
          value={view.name}
          options={optionsOf(views)}
          onChange={(name) => navigate(exploreAddress({ view: name }))}
        />
        {view.description && <p className="note">{view.description}</p>}
        <SavedMenu view={view} />
      </div>
      <FieldList
        key={view.name}
        view={view}
        reasons={reasons}
        isChosen={({ name }) => plainColumnOf(name, exploring) !== undefined}
        onChoose={(field) => change(toggleField(field, exploring))}
      />
    </aside>
  );
}
