// The controls for one test of a field, which filters and segments share.
import type { ReactNode } from 'react';
import { type Field, isNumber, isTime } from '../../api/catalog.ts';
import { Select } from '../../ui/controls.tsx';
import type { Operator, Test } from '../query/exploration.ts';
import { isBackwards, operatorsFor } from '../query/filters.ts';

export const isList = (operator: Operator): boolean => operator === 'in' || operator === 'notIn';

/** The labels of the operator's inputs. A list has a chooser instead. */
function inputsOf(operator: Operator): string[] {
  if (isList(operator) || operator === 'isNull' || operator === 'notNull') return [];
  if (operator === 'during') return ['Period'];
  return operator === 'between' ? ['From', 'To'] : ['Value'];
}

function inputType({ type }: Field, operator: Operator): string {
  if (isTime(type) && operator !== 'during') return 'date';
  return isNumber(type) ? 'number' : 'text';
}

export function blankTest(field: Field): Test {
  return { field: field.name, operator: Object.keys(operatorsFor(field))[0] as Operator, values: [] };
}

/** The test without values left over from another operator. Throws if nothing could pass it. */
export function finished(test: Test, field: Field): Test {
  if (isBackwards(test, field))
    throw new Error(`From is ${isTime(field.type) ? 'after' : 'above'} To, so nothing could pass.`);
  return isList(test.operator) ? test : { ...test, values: test.values.slice(0, inputsOf(test.operator).length) };
}

interface TestProps {
  field: Field;
  test: Test;
  onChange: (test: Test) => void;
}

export function OperatorChoice({ field, test, onChange }: TestProps): ReactNode {
  const options = Object.entries(operatorsFor(field)).map(([value, label]) => ({ value: value as Operator, label }));
  const switchTo = (operator: Operator): void => {
    const keepsValues = isList(operator) === isList(test.operator) && ![operator, test.operator].includes('during');
    onChange({ ...test, operator, values: keepsValues ? test.values : [] });
  };
  return <Select label="Condition" value={test.operator} options={options} onChange={switchTo} />;
}

export function ValueInputs({ field, test, onChange }: TestProps): ReactNode {
  const { operator, values } = test;
  const inputs = inputsOf(operator);
  const set = (index: number, value: string): void =>
    onChange({ ...test, values: inputs.map((_, at) => (at === index ? value : (values[at] ?? ''))) });
  return (
    <>
      {inputs.map((label, index) => (
        <label key={label} className="labelled">
          {label}
          <input
            required
            type={inputType(field, operator)}
            step="any"
            placeholder={operator === 'during' ? '2025, Q1 2025, FY2025, last 90 days' : undefined}
            value={values[index] ?? ''}
            onChange={({ target }) => set(index, target.value)}
          />
        </label>
      ))}
      {field.format === 'percent' && inputs.length > 0 && <p className="note">Write a fraction: 0.25 is 25%.</p>}
    </>
  );
}
