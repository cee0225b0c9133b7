import { Check, ChevronRight } from 'lucide-react';
import { type KeyboardEvent, type ReactNode, useId, useState } from 'react';
import type { Reasons } from '../api/addable.ts';
import type { Field, View } from '../api/catalog.ts';
import { matches, SearchBox } from '../ui/controls.tsx';
import { FieldIcon } from '../ui/field-icon.tsx';

interface FieldListProps {
  view: View;
  reasons: Reasons;
  isChosen: (field: Field) => boolean;
  onChoose: (field: Field) => void;
}

function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  if (event.key !== 'ArrowDown' && event.key !== 'ArrowUp') return;
  event.preventDefault();
  const all = [...(event.currentTarget.closest('.field-list')?.querySelectorAll<HTMLElement>('.field') ?? [])].filter(
    (each) => each.checkVisibility(),
  );
  all[all.indexOf(event.currentTarget) + (event.key === 'ArrowDown' ? 1 : -1)]?.focus();
}

function FieldButton(props: FieldListProps & { field: Field; isMeasure: boolean }): ReactNode {
  const { field, isMeasure, reasons, onChoose } = props;
  const reasonId = useId();
  const isChosen = props.isChosen(field);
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
        title={reason ? undefined : (field.deprecated ?? field.description ?? field.label)}
        onClick={() => reason === undefined && onChoose(field)}
        onKeyDown={moveFocus}
      >
        <FieldIcon type={field.type} isMeasure={isMeasure} />
        <span className="clip">{field.label}</span>
        {field.deprecated && <span className="badge warning">Deprecated</span>}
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

interface FolderProps extends FieldListProps {
  name: string | null;
  fields: readonly Field[];
  isMeasure: boolean;
  isSearched: boolean;
}

/** The fields of one group, which starts open if any of them is in use. Those of no group have no folder. */
function Folder({ name, fields, isSearched, ...props }: FolderProps): ReactNode {
  const [isOpen, setOpen] = useState(() => fields.some(props.isChosen));
  const chosen = fields.filter(props.isChosen).length;
  const list = (
    <ul>
      {fields.map((field) => (
        <FieldButton key={field.name} {...props} field={field} />
      ))}
    </ul>
  );
  if (name === null) return list;
  return (
    <details open={isOpen || isSearched} onToggle={({ currentTarget }) => !isSearched && setOpen(currentTarget.open)}>
      <summary className="item">
        <ChevronRight className="muted" aria-hidden />
        <span className="clip">{name}</span>
        <span className={chosen > 0 ? 'badge accent' : 'note'}>{chosen || fields.length}</span>
      </summary>
      {(isOpen || isSearched) && list}
    </details>
  );
}

function foldersOf(fields: readonly Field[]): [name: string | null, fields: Field[]][] {
  return [...Map.groupBy(fields, ({ group }) => group)].sort(([a], [b]) => Number(a !== null) - Number(b !== null));
}

/** A view's fields, searchable, with those that do not fit the query disabled. */
export function FieldList(props: FieldListProps): ReactNode {
  const [search, setSearch] = useState('');
  const found = (fields: readonly Field[]): Field[] =>
    fields.filter(({ name, label, description, group }) => matches(search, name, label, description, group));
  const kinds = [
    { title: 'Measures', isMeasure: true, fields: found(props.view.measures) },
    { title: 'Dimensions', isMeasure: false, fields: found(props.view.dimensions) },
  ].filter(({ fields }) => fields.length > 0);
  return (
    <>
      <SearchBox label="Search fields" value={search} onChange={setSearch} />
      <div className="field-list">
        {kinds.map(({ title, isMeasure, fields }) => (
          <section key={title} aria-label={title}>
            <h3 className="eyebrow">{title}</h3>
            {foldersOf(fields).map(([name, inFolder]) => (
              <Folder
                key={name ?? ''}
                {...props}
                name={name}
                fields={inFolder}
                isMeasure={isMeasure}
                isSearched={search !== ''}
              />
            ))}
          </section>
        ))}
        {kinds.length === 0 && <p className="note">No field matches.</p>}
      </div>
    </>
  );
}
