import { SlidersHorizontal } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Parameter } from '../../api/catalog.ts';
import { CommittedInput, Select } from '../../ui/controls.tsx';
import type { Exploring } from '../query/exploration.ts';

const INPUT_TYPES: Partial<Record<Parameter['type'], string>> = {
  INTEGER: 'number',
  BIGINT: 'number',
  DECIMAL: 'number',
  FLOAT: 'number',
  DATE: 'date',
};

/** A parameter that is left blank has its default. */
export function ParameterChip({ parameter, exploration, change }: Exploring & { parameter: Parameter }): ReactNode {
  const { name, label, description, type } = parameter;
  const usual = String(parameter.default ?? '');
  const value = exploration.with?.[name] ?? usual;
  const set = (text: string): void => {
    const { [name]: old, ...others } = exploration.with ?? {};
    change({ with: text === '' || text === usual ? others : { ...others, [name]: text } });
  };
  const listed = parameter.values?.map(String) ?? (type === 'BOOLEAN' ? ['true', 'false'] : undefined);
  const options = listed && [...new Set([...listed, value])].map((each) => ({ value: each, label: each || 'Choose…' }));
  return (
    <span className="chip" title={description ?? undefined}>
      <SlidersHorizontal className="muted" aria-hidden />
      <span className="clip">{label}</span>
      {options ? (
        <Select label={label} value={value} options={options} onChange={set} />
      ) : (
        <CommittedInput
          aria-label={label}
          type={INPUT_TYPES[type]}
          step="any"
          placeholder={type === 'INTERVAL' ? 'such as 7 days' : 'no value'}
          value={value}
          onCommit={set}
        />
      )}
    </span>
  );
}
