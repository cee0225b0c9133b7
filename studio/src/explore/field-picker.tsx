import type { ReactNode } from 'react';
import { type Field, useCatalog } from '../api/catalog.ts';
import { navigate } from '../shell/route.ts';
import { Select } from '../ui/controls.tsx';
import { type Exploring, exploreAddress, pick } from './exploration.ts';
import { FieldList } from './field-list.tsx';
import type { Reasons } from './use-reasons.ts';

export function FieldPicker({ view, exploration, change, reasons }: Exploring & { reasons: Reasons }): ReactNode {
  const { views } = useCatalog();
  const { fields } = exploration;
  const toggle = (field: Field): void => {
    const others = fields.filter(({ name }) => name !== field.name);
    change({ fields: others.length < fields.length ? others : [...fields, pick(field, view)] });
  };
  return (
    <aside className="sidebar" aria-label="Fields">
      <div className="view-choice">
        <Select
          label="View"
          value={view.name}
          options={views.map(({ name, label }) => ({ value: name, label }))}
          onChange={(name) => navigate(exploreAddress({ view: name }))}
        />
        {view.description && <p className="note">{view.description}</p>}
      </div>
      <FieldList
        key={view.name}
        view={view}
        reasons={reasons}
        chosen={fields.map(({ name }) => name)}
        onChoose={toggle}
      />
    </aside>
  );
}
