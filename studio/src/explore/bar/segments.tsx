// A segment keeps some of a dimension's values: the top few, those whose measure passes a test, or both.
import { Trophy, Users } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { type Field, isNumber, isTimeDimension, labelOfField, measureOf, type View } from '../../api/catalog.ts';
import { Checkbox, optionsOf, Select } from '../../ui/controls.tsx';
import { dimensionsOf, measuresOf } from '../query/columns.ts';
import { type Explored, type Exploring, replaced, type Segment, type Test } from '../query/exploration.ts';
import { describeFilter } from '../query/filters.ts';
import { Editable, Remove } from './chip.tsx';
import { Editor, type EditorProps, useApplying } from './editor.tsx';
import { blankTest, finished, OperatorChoice, ValueInputs } from './test-inputs.tsx';

type Top = NonNullable<Segment['top']>;

const ENDS = [
  { value: 'top', label: 'Top' },
  { value: 'bottom', label: 'Bottom' },
];

export const numericMeasures = (view: View): Field[] => view.measures.filter(({ type }) => isNumber(type));

/** The picked measure that a new calculation or segment most likely means, or else the view's first. */
export function likelyMeasure(explored: Explored): Field | undefined {
  const numeric = numericMeasures(explored.view);
  const picked = measuresOf(explored).flatMap(({ name }) => numeric.find((field) => field.name === name) ?? []);
  return picked[0] ?? numeric[0];
}

/** The form's starting point, if the view has a dimension and a measure to make a segment of. */
export function newSegment(kind: 'top' | 'having', explored: Explored): Segment | undefined {
  const { view } = explored;
  const names = [...dimensionsOf(explored), ...view.dimensions].map(({ name }) => name);
  const field = names.find((name) => !isTimeDimension(view, name));
  const measure = likelyMeasure(explored);
  if (!field || !measure) return undefined;
  return kind === 'top'
    ? { field, top: { by: measure.name, count: 5 }, rest: true }
    : { field, having: blankTest(measure) };
}

function TopInputs({ view, top, onChange }: { view: View; top: Top; onChange: (top: Top) => void }): ReactNode {
  return (
    <div className="row">
      <Select
        label="End"
        value={top.lowest ? 'bottom' : 'top'}
        options={ENDS}
        onChange={(end) => onChange({ ...top, lowest: end === 'bottom' })}
      />
      <input
        required
        type="number"
        aria-label="How many"
        min={1}
        defaultValue={top.count}
        onChange={({ target }) => onChange({ ...top, count: target.valueAsNumber })}
      />
      by
      <Select
        label="By"
        value={top.by}
        options={optionsOf(numericMeasures(view))}
        onChange={(by) => onChange({ ...top, by })}
      />
    </div>
  );
}

function HavingInputs({ view, test, onChange }: { view: View; test: Test; onChange: (test: Test) => void }): ReactNode {
  const field = measureOf(view, test.field);
  if (!field) return null;
  return (
    <>
      <div className="row">
        with
        <Select
          label="Measure"
          value={test.field}
          options={optionsOf([...new Set([...numericMeasures(view), field])])}
          onChange={(name) => onChange({ ...test, field: name })}
        />
        <OperatorChoice field={field} test={test} onChange={onChange} />
      </div>
      <ValueInputs field={field} test={test} onChange={onChange} />
    </>
  );
}

export function SegmentEditor({ initial, ...props }: EditorProps & { initial: Segment }): ReactNode {
  const { view, exploration } = props;
  const [segment, setSegment] = useState(initial);
  const { field, top, having, rest = false } = segment;
  const set = (changes: Partial<Segment>): void => setSegment({ ...segment, ...changes });
  const test = having && 'operator' in having ? having : undefined;
  const canGather = !isTimeDimension(view, field);
  const changes = (): { segments: Segment[] } => {
    const measure = measureOf(view, test?.field);
    const made = { ...segment, having: test && measure ? finished(test, measure) : having, rest: rest && canGather };
    return {
      segments: replaced(
        exploration.segments,
        exploration.segments?.find((each) => each === initial),
        made,
      ),
    };
  };
  return (
    <Editor applying={useApplying(props)} changes={changes}>
      <div className="row">
        <strong>Keep</strong>
        <Select
          label="Dimension"
          value={field}
          options={optionsOf(view.dimensions)}
          onChange={(name) => set({ field: name })}
        />
      </div>
      {test && <HavingInputs view={view} test={test} onChange={(next) => set({ having: next })} />}
      {having && !test && <p className="note">With {describeFilter(having, view)}</p>}
      {top && <TopInputs view={view} top={top} onChange={(next) => set({ top: next })} />}
      {canGather && <Checkbox label="Put the rest in one group" checked={rest} onChange={(on) => set({ rest: on })} />}
    </Editor>
  );
}

export function SegmentChip({ segment, ...exploring }: Exploring & { segment: Segment }): ReactNode {
  const { view, exploration, change } = exploring;
  const { field, top, having, rest } = segment;
  const label = labelOfField(view, field);
  const details = [
    having && `with ${describeFilter(having, view)}`,
    top && `${top.lowest ? 'bottom' : 'top'} ${top.count} by ${labelOfField(view, top.by)}`,
    rest && 'and the rest',
  ];
  const text = (
    <>
      {label} <span className="muted">{details.filter(Boolean).join(', ')}</span>
    </>
  );
  const Icon = top ? Trophy : Users;
  return (
    <span className="chip">
      <Icon className="muted" aria-hidden />
      <Editable label={`Segment of ${label}`} text={text}>
        {(close) => <SegmentEditor {...exploring} initial={segment} close={close} />}
      </Editable>
      <Remove
        label={`the segment of ${label}`}
        onClick={() => change({ segments: replaced(exploration.segments, segment) })}
      />
    </span>
  );
}
