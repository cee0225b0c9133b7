import { Settings2 } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Reasons } from '../../api/addable.ts';
import { Select, Switch } from '../../ui/controls.tsx';
import { aliasOf, dimensionsOf, measuresOf } from '../query/columns.ts';
import { comparisonsOf, obstacleTo } from '../query/comparisons.ts';
import type { Exploring } from '../query/exploration.ts';
import { argumentsText } from '../query/literals.ts';
import { FormulaEditor, RankEditor } from './calculations.tsx';
import { AddChip, Remove } from './chip.tsx';
import { FieldChip } from './field-chip.tsx';
import { FilterChip, NewTest } from './filter-chips.tsx';
import { ParameterChip } from './parameter-chip.tsx';
import { likelyMeasure, newSegment, SegmentChip, SegmentEditor } from './segments.tsx';
import { Trail } from './trail.tsx';

function CompareChoice(exploring: Exploring): ReactNode {
  const { exploration, calendar, change } = exploring;
  const options = comparisonsOf(calendar).map((comparison) => ({
    value: comparison.name,
    label: comparison.label,
    disabled: obstacleTo(comparison, exploring) !== undefined,
  }));
  return (
    <span title="An earlier period needs a time grain or a date range. A share needs a sum or a count.">
      <Select
        label="Compare with"
        value={exploration.compare ?? ''}
        options={[{ value: '', label: 'No comparison' }, ...options]}
        onChange={(compare) => change({ compare: compare || undefined })}
      />
    </span>
  );
}

function Fields(exploring: Exploring): ReactNode {
  const { view, exploration, change } = exploring;
  const dimensions = dimensionsOf(exploring);
  const measures = measuresOf(exploring);
  return (
    <div className="chips">
      {[...dimensions, ...measures].map((picked) => (
        <FieldChip key={aliasOf(picked)} {...exploring} picked={picked} />
      ))}
      {view.measures.length > 0 && (
        <AddChip label="Formula">{(close) => <FormulaEditor {...exploring} close={close} />}</AddChip>
      )}
      {dimensions.length > 0 && likelyMeasure(exploring) && (
        <AddChip label="Rank">{(close) => <RankEditor {...exploring} close={close} />}</AddChip>
      )}
      <span className="spacer" />
      {dimensions.some(({ grain }) => grain) && (
        <Switch label="Empty periods" checked={exploration.fill ?? false} onChange={(fill) => change({ fill })} />
      )}
      {measures.length > 0 && <CompareChoice {...exploring} />}
    </div>
  );
}

/** The arguments of a saved query that have no control of their own. They are shown, and can be removed. */
function OtherChips({ exploration: { others = {} }, change }: Exploring): ReactNode {
  return Object.entries(others).map(([name, value]) => {
    const text = argumentsText({ [name]: value });
    const without = Object.fromEntries(Object.entries(others).filter(([other]) => other !== name));
    return (
      <span key={name} className="chip">
        <Settings2 className="muted" aria-hidden />
        <code className="clip" title={text}>
          {text}
        </code>
        <Remove label={name} onClick={() => change({ others: without })} />
      </span>
    );
  });
}

function AddSegment({ label, kind, ...exploring }: Exploring & { label: string; kind: 'top' | 'having' }): ReactNode {
  const initial = newSegment(kind, exploring);
  if (!initial) return null;
  return <AddChip label={label}>{(close) => <SegmentEditor {...exploring} initial={initial} close={close} />}</AddChip>;
}

function Filters({ reasons, ...exploring }: Exploring & { reasons: Reasons }): ReactNode {
  const { filters, segments = [] } = exploring.exploration;
  return (
    <div className="chips">
      {[...filters.entries()].map(([place, filter]) => (
        <FilterChip key={place} {...exploring} filter={filter} reasons={reasons} />
      ))}
      {[...segments.entries()].map(([place, segment]) => (
        <SegmentChip key={place} {...exploring} segment={segment} />
      ))}
      <OtherChips {...exploring} />
      <AddChip label="Filter">{(close) => <NewTest {...exploring} reasons={reasons} close={close} />}</AddChip>
      <AddSegment {...exploring} label="Top N" kind="top" />
      <AddSegment {...exploring} label="Segment" kind="having" />
    </div>
  );
}

export function QueryBar({ reasons, ...exploring }: Exploring & { reasons: Reasons }): ReactNode {
  const { view, exploration } = exploring;
  return (
    <section className="query-bar" aria-label="Query">
      <h2 className="eyebrow">Fields</h2>
      <Fields {...exploring} />
      <h2 className="eyebrow">Filters</h2>
      <Filters {...exploring} reasons={reasons} />
      {view.parameters.length > 0 && (
        <>
          <h2 className="eyebrow">Parameters</h2>
          <div className="chips">
            {view.parameters.map((parameter) => (
              <ParameterChip key={parameter.name} {...exploring} parameter={parameter} />
            ))}
          </div>
        </>
      )}
      {Boolean(exploration.trail?.length) && (
        <>
          <h2 className="eyebrow">Within</h2>
          <Trail {...exploring} />
        </>
      )}
    </section>
  );
}
