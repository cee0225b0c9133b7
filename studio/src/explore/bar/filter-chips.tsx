import { ListFilter } from 'lucide-react';
import { Fragment, type ReactNode, useState } from 'react';
import type { Reasons } from '../../api/addable.ts';
import { type Field, fieldOf } from '../../api/catalog.ts';
import { Popover } from '../../ui/popover.tsx';
import { FieldList } from '../field-list.tsx';
import { withCalculations } from '../query/columns.ts';
import { type Exploring, type Filter, replaced, type Test } from '../query/exploration.ts';
import { anyOf, describeFilter, describeTest, isOnMeasures, testsOf } from '../query/filters.ts';
import { Editable, Remove } from './chip.tsx';
import type { EditorProps } from './editor.tsx';
import { FilterEditor } from './filter-editor.tsx';

/** Asks for a field, and then for its test. With `filter`, the test joins that one with an "or". */
export function NewTest({ reasons, filter, ...props }: EditorProps & { reasons: Reasons; filter?: Filter }): ReactNode {
  const [field, setField] = useState<Field>();
  if (field) return <FilterEditor {...props} field={field} filter={filter} />;
  const all = withCalculations(props);
  // Dimensions are tested on rows and measures on groups, so no "or" can hold both.
  const left = filter && (isOnMeasures(filter, props.view) ? { dimensions: [] } : { measures: [] });
  return <FieldList view={{ ...all, ...left }} reasons={reasons} isChosen={() => false} onChoose={setField} />;
}

function TestText({ test, filter, ...exploring }: Exploring & { test: Test; filter: Filter }): ReactNode {
  const { exploration, change } = exploring;
  const field = fieldOf(withCalculations(exploring), test.field);
  if (!field) return null;
  const text = (
    <>
      {field.label} <span className="muted">{describeTest(test, field)}</span>
    </>
  );
  const remove = (): void =>
    change({ filters: replaced(exploration.filters, filter, anyOf(replaced(testsOf(filter), test))) });
  return (
    <>
      <Editable label={`Filter on ${field.label}`} text={text}>
        {(close) => <FilterEditor {...exploring} field={field} filter={filter} edited={test} close={close} />}
      </Editable>
      <Remove label={`the filter on ${field.label}`} onClick={remove} />
    </>
  );
}

export function FilterChip({
  filter,
  reasons,
  ...exploring
}: Exploring & { filter: Filter; reasons: Reasons }): ReactNode {
  const { view, exploration, change } = exploring;
  const text = describeFilter(filter, view);
  const addOr = (
    <button type="button" className="remove or" aria-label={`Add an “or” to ${text}`}>
      + or
    </button>
  );
  return (
    <span className="chip">
      <ListFilter className="muted" aria-hidden />
      {'written' in filter ? (
        <>
          <code className="clip" title={text}>
            {text}
          </code>
          <Remove label={text} onClick={() => change({ filters: replaced(exploration.filters, filter) })} />
        </>
      ) : (
        <>
          {[...testsOf(filter).entries()].map(([place, test]) => (
            <Fragment key={place}>
              {place > 0 && <span className="accent">or</span>}
              <TestText {...exploring} test={test} filter={filter} />
            </Fragment>
          ))}
          <Popover label="Or" trigger={addOr}>
            {(close) => <NewTest {...exploring} reasons={reasons} filter={filter} close={close} />}
          </Popover>
        </>
      )}
    </span>
  );
}
