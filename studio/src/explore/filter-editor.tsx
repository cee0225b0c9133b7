import { type ReactNode, type SubmitEvent, useEffect, useRef, useState } from 'react';
import { type Field, isNumber, isTime, type View } from '../api/catalog.ts';
import { sentenceCase } from '../results/format.ts';
import { Select } from '../ui/controls.tsx';
import type { Filter, Operator } from './exploration.ts';
import { operatorsFor } from './filters.ts';
import { ValueChoice } from './value-choice.tsx';

const PRESETS = [
  ['today', 'yesterday'],
  ['last 7 days', 'last 30 days'],
  ['this week', 'last week'],
  ['this month', 'last month'],
  ['this quarter', 'last quarter'],
  ['year to date', 'last year'],
  ['last 12 months', 'last 24 months'],
].flat();

/** The labels of the operator's inputs. A list has a chooser instead. */
function inputsOf(operator: Operator): string[] {
  if (['in', 'notIn', 'isNull', 'notNull'].includes(operator)) return [];
  if (operator === 'during') return ['Period'];
  return operator === 'between' ? ['From', 'To'] : ['Value'];
}

const isList = (operator: Operator): boolean => operator === 'in' || operator === 'notIn';

function inputType({ type }: Field, operator: Operator): string {
  if (isTime(type) && operator !== 'during') return 'date';
  return isNumber(type) ? 'number' : 'text';
}

interface FilterEditorProps {
  view: View;
  field: Field;
  filter: Filter | undefined;
  onApply: (filter: Filter) => void;
}

export function FilterEditor({ view, field, filter, onApply }: FilterEditorProps): ReactNode {
  const options = Object.entries(operatorsFor(field.type)).map(([value, label]) => ({
    value: value as Operator,
    label,
  }));
  const [operator, setOperator] = useState(filter?.operator ?? options[0]?.value ?? 'isNull');
  const [values, setValues] = useState(filter?.values ?? []);
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => form.current?.querySelector<HTMLElement>('input, [type=submit]')?.focus(), []);
  const inputs = inputsOf(operator);
  const apply = (applied: string[]): void => onApply({ field: field.name, operator, values: applied });
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    apply(isList(operator) ? values : values.slice(0, inputs.length));
  };
  const switchTo = (next: Operator): void => {
    if (isList(next) !== isList(operator) || next === 'during' || operator === 'during') setValues([]);
    setOperator(next);
  };
  return (
    <form ref={form} className="filter-editor" onSubmit={submit}>
      <div className="row">
        <strong className="clip">{field.label}</strong>
        <span className="spacer" />
        <Select label="Condition" value={operator} options={options} onChange={switchTo} />
      </div>
      {isList(operator) && <ValueChoice view={view} field={field} chosen={values} onChange={setValues} />}
      {operator === 'during' && (
        <div className="presets">
          {PRESETS.map((preset) => (
            <button
              key={preset}
              type="button"
              className="item"
              aria-pressed={values[0] === preset}
              onClick={() => apply([preset])}
            >
              {sentenceCase(preset)}
            </button>
          ))}
        </div>
      )}
      {inputs.map((label, index) => (
        <label key={label} className="labelled">
          {label}
          <input
            required
            type={inputType(field, operator)}
            step="any"
            placeholder={operator === 'during' ? '2025, 2025-Q1, 2025-03, last 90 days' : undefined}
            value={values[index] ?? ''}
            onChange={({ target }) =>
              setValues(inputs.map((_, at) => (at === index ? target.value : (values[at] ?? ''))))
            }
          />
        </label>
      ))}
      {field.format === 'percent' && inputs.length > 0 && <p className="note">Write a fraction: 0.25 is 25%.</p>}
      <button type="submit" className="button primary" disabled={isList(operator) && values.length === 0}>
        Apply
      </button>
    </form>
  );
}
