import { useMutation } from '@tanstack/react-query';
import { Check, Copy, type LucideIcon, Search } from 'lucide-react';
import { type ComponentProps, type KeyboardEvent, type ReactNode, useState } from 'react';

export interface Option<Value extends string> {
  readonly value: Value;
  readonly label: string;
  readonly disabled?: boolean;
  readonly icon?: LucideIcon;
}

export function optionsOf(named: readonly { name: string; label: string }[]): Option<string>[] {
  return named.map(({ name, label }) => ({ value: name, label }));
}

interface ChoiceProps<Value extends string> {
  label: string;
  value: Value;
  options: readonly Option<Value>[];
  onChange: (value: Value) => void;
}

export function Select<Value extends string>({ label, value, options, onChange }: ChoiceProps<Value>): ReactNode {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.target.value as Value)}>
      {options.map((option) => (
        <option key={option.value} value={option.value} disabled={option.disabled}>
          {option.label}
        </option>
      ))}
    </select>
  );
}

export function Segments<Value extends string>({ label, value, options, onChange }: ChoiceProps<Value>): ReactNode {
  return (
    <fieldset className="segments" aria-label={label}>
      {options.map(({ icon: Icon, ...option }) => (
        <button
          key={option.value}
          type="button"
          aria-pressed={option.value === value}
          disabled={option.disabled}
          onClick={() => onChange(option.value)}
        >
          {Icon && <Icon aria-hidden />}
          {option.label}
        </button>
      ))}
    </fieldset>
  );
}

type CommittedInputProps = ComponentProps<'input'> & { value: string; onCommit: (text: string) => void };

/** Takes effect on Enter or on leaving it, so that half a value runs no query. */
export function CommittedInput({ value, onCommit, ...input }: CommittedInputProps): ReactNode {
  const [typed, setTyped] = useState<string>();
  const commit = (box: HTMLInputElement): void => {
    if (box.checkValidity() && typed !== undefined && typed !== value) onCommit(typed);
    setTyped(undefined);
  };
  return (
    <input
      {...input}
      value={typed ?? value}
      onChange={({ target }) => setTyped(target.value)}
      onBlur={({ currentTarget }) => commit(currentTarget)}
      onKeyDown={({ key, currentTarget }) => key === 'Enter' && currentTarget.reportValidity() && commit(currentTarget)}
    />
  );
}

interface ToggleProps {
  label: string;
  checked: boolean;
  onChange: (checked: boolean) => void;
}

export function Switch({ label, checked, onChange }: ToggleProps): ReactNode {
  return (
    <button type="button" className="switch" role="switch" aria-checked={checked} onClick={() => onChange(!checked)}>
      {label}
    </button>
  );
}

export function Checkbox({ label, checked, onChange }: ToggleProps): ReactNode {
  return (
    <label className="item">
      <input type="checkbox" checked={checked} onChange={(event) => onChange(event.target.checked)} />
      <span className="clip">{label}</span>
    </label>
  );
}

export function toggled<Item>(items: readonly Item[], item: Item): Item[] {
  return items.includes(item) ? items.filter((other) => other !== item) : [...items, item];
}

interface SearchBoxProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  /** Takes the place of submitting the form that the box is in. */
  onEnter?: () => void;
}

export function SearchBox({ label, value, onChange, onEnter }: SearchBoxProps): ReactNode {
  const pressKey = (event: KeyboardEvent): void => {
    if (event.key !== 'Enter' || !onEnter) return;
    event.preventDefault();
    onEnter();
  };
  return (
    <div className="search">
      <Search aria-hidden />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={value}
        onChange={(event) => onChange(event.target.value)}
        onKeyDown={pressKey}
      />
    </div>
  );
}

/** Whether every word of the search is in one of the texts. */
export function matches(search: string, ...texts: readonly (string | null | undefined)[]): boolean {
  const all = texts.join(' ').toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}

const CONFIRMATION_MS = 2000;

export function CopyButton({ label, text }: { label: string; text: string }): ReactNode {
  const copy = useMutation({
    mutationFn: async () => navigator.clipboard.writeText(text),
    onSettled: (): void => void setTimeout(copy.reset, CONFIRMATION_MS),
  });
  const outcome = copy.isError ? 'The browser refused to copy' : copy.isSuccess && 'Copied';
  return (
    <button type="button" className="button" aria-live="polite" onClick={() => copy.mutate()}>
      {copy.isSuccess ? <Check aria-hidden /> : <Copy aria-hidden />}
      {outcome || label}
    </button>
  );
}
