import { Check } from 'lucide-react';
import { type KeyboardEvent, type ReactNode, useId, useState } from 'react';
import type { Field, View } from '../api/catalog.ts';
import { matches, SearchBox } from '../ui/controls.tsx';
import { FieldIcon } from '../ui/field-icon.tsx';
import type { Reasons } from './use-reasons.ts';

interface FieldListProps {
  view: View;
  reasons: Reasons;
  chosen: readonly string[];
  onChoose: (field: Field) => void;
}

function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  if (event.key !== 'ArrowDown' && event.key !== 'ArrowUp') return;
  event.preventDefault();
  const all = [...(event.currentTarget.closest('.field-list')?.querySelectorAll<HTMLElement>('.field') ?? [])];
  all[all.indexOf(event.currentTarget) + (event.key === 'ArrowDown' ? 1 : -1)]?.focus();
}

function FieldButton(props: FieldListProps & { field: Field; isMeasure: boolean }): ReactNode {
  const { field, isMeasure, reasons, chosen, onChoose } = props;
  const reasonId = useId();
  const isChosen = chosen.includes(field.name);
  const reason = isChosen ? undefined : reasons.get(field.name);
  return (
    <li>
      {/* Not `disabled`, so that the keyboard still reaches the field and its reason. */}
      <button
        type="button"
        className="item field"
        aria-pressed={isChosen}
        aria-disabled={reason !== undefined}
        aria-describedby={reason && reasonId}
        title={reason ? undefined : (field.description ?? field.label)}
        onClick={() => reason === undefined && onChoose(field)}
        onKeyDown={moveFocus}
      >
        <FieldIcon type={field.type} isMeasure={isMeasure} />
        <span className="clip">{field.label}</span>
        {isChosen && <Check aria-hidden />}
      </button>
      {reason && (
        <p id={reasonId} className="reason">
          {reason}
        </p>
      )}
    </li>
  );
}

/** A view's fields, searchable, with those that do not fit the query disabled. */
export function FieldList(props: FieldListProps): ReactNode {
  const [search, setSearch] = useState('');
  const found = (fields: readonly Field[]): Field[] =>
    fields.filter(({ name, label, description }) => matches(search, name, label, description));
  const groups = [
    { title: 'Measures', isMeasure: true, fields: found(props.view.measures) },
    { title: 'Dimensions', isMeasure: false, fields: found(props.view.dimensions) },
  ].filter(({ fields }) => fields.length > 0);
  return (
    <>
      <SearchBox label="Search fields" value={search} onChange={setSearch} />
      <div className="field-list">
        {groups.map(({ title, isMeasure, fields }) => (
          <section key={title} aria-label={title}>
            <h3 className="eyebrow">{title}</h3>
            <ul>
              {fields.map((field) => (
                <FieldButton key={field.name} {...props} field={field} isMeasure={isMeasure} />
              ))}
            </ul>
          </section>
        ))}
        {groups.length === 0 && <p className="note">No field matches.</p>}
      </div>
    </>
  );
}
