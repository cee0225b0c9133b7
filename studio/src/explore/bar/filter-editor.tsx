import { type ReactNode, useState } from 'react';
import type { Field } from '../../api/catalog.ts';
import { sentenceCase } from '../../results/format.ts';
import { type Changes, type Filter, replaced, type Test } from '../query/exploration.ts';
import { anyOf, testsOf } from '../query/filters.ts';
import { parameterValues, whereOf } from '../query/question.ts';
import { Editor, type EditorProps, useApplying } from './editor.tsx';
import { blankTest, finished, isList, OperatorChoice, ValueInputs } from './test-inputs.tsx';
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

interface FilterEditorProps extends EditorProps {
  field: Field;
  /** The filter that the test belongs to, or joins with an "or". Without one, it is a new filter. */
  filter?: Filter;
  edited?: Test;
}

export function FilterEditor({ field, filter, edited, ...props }: FilterEditorProps): ReactNode {
  const { view, calendar, exploration } = props;
  const [test, setTest] = useState(edited ?? blankTest(field));
  const applying = useApplying(props);
  const changesFor = (made: Test): Changes => {
    const tests = replaced(filter && testsOf(filter), edited, finished(made, field));
    return { filters: replaced(exploration.filters, filter, anyOf(tests)) };
  };
  const applyValues = (values: string[]): void => {
    setTest({ ...test, values });
    applying.apply(() => changesFor({ ...test, values }));
  };
  const others = exploration.filters.filter((other) => other !== filter);
  const scope = { view: view.name, where: whereOf(others, props), with: parameterValues(props) };
  const ownPresets = calendar.grains.flatMap(({ name }) =>
    ['this', 'last'].map((which) => `${which} ${sentenceCase(name).toLowerCase()}`),
  );
  return (
    <Editor
      applying={applying}
      changes={() => changesFor(test)}
      disabled={isList(test.operator) && test.values.length === 0}
    >
      <div className="row">
        <strong className="clip">{field.label}</strong>
        <span className="spacer" />
        <div>
          <OperatorChoice field={field} test={test} onChange={setTest} />
        </div>
      </div>
      {isList(test.operator) && (
        <ValueChoice
          scope={scope}
          field={field}
          chosen={test.values}
          onChange={(values) => setTest({ ...test, values })}
          onDone={applyValues}
        />
      )}
      {test.operator === 'during' && (
        <div className="presets">
          {[...PRESETS, ...ownPresets].map((preset) => (
            <button
              key={preset}
              type="button"
              className="item"
              aria-pressed={test.values[0] === preset}
              onClick={() => applyValues([preset])}
            >
              <span className="clip">{sentenceCase(preset)}</span>
            </button>
          ))}
        </div>
      )}
      <ValueInputs field={field} test={test} onChange={setTest} />
    </Editor>
  );
}
