import { ListFilter, Plus, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { GRAINS, type Grain } from '../../../src/query/query.ts';
import { type Field, fieldOf, isTime, measureOf } from '../api/catalog.ts';
import { sentenceCase } from '../results/format.ts';
import { type Option, Select, Switch } from '../ui/controls.tsx';
import { FieldIcon } from '../ui/field-icon.tsx';
import { Popover } from '../ui/popover.tsx';
import { activeComparison, COMPARISONS, canCompare } from './comparisons.ts';
import { type Compare, dimensionsOf, type Exploring, type Filter, measuresOf, type Picked } from './exploration.ts';
import { FieldList } from './field-list.tsx';
import { FilterEditor } from './filter-editor.tsx';
import { describeFilter } from './filters.ts';
import type { Reasons } from './use-reasons.ts';

function Remove({ label, onClick }: { label: string; onClick: () => void }): ReactNode {
  return (
    <button type="button" className="remove" aria-label={`Remove ${label}`} onClick={onClick}>
      <X />
    </button>
  );
}

function grainOptions({ type }: Field): Option<Grain | ''>[] {
  const grains = GRAINS.filter((grain) => type !== 'DATE' || (grain !== 'MINUTE' && grain !== 'HOUR'));
  return [{ value: '', label: 'Exact' }, ...grains.map((value) => ({ value, label: sentenceCase(value) }))];
}

function FieldChip({ view, exploration: { fields }, change, picked }: Exploring & { picked: Picked }): ReactNode {
  const field = fieldOf(view, picked.name);
  if (!field) return null;
  const isMeasure = measureOf(view, field.name) !== undefined;
  const setGrain = (grain: Grain | ''): void =>
    change({ fields: fields.map((other) => (other === picked ? { ...picked, grain: grain || undefined } : other)) });
  return (
    <span className="chip">
      <FieldIcon type={field.type} isMeasure={isMeasure} />
      <span className="clip">{field.label}</span>
      {isTime(field.type) && !isMeasure && (
        <Select
          label={`Grain of ${field.label}`}
          value={picked.grain ?? ''}
          options={grainOptions(field)}
          onChange={setGrain}
        />
      )}
      <Remove label={field.label} onClick={() => change({ fields: fields.filter((other) => other !== picked) })} />
    </span>
  );
}

function FilterForm({
  view,
  exploration: { filters },
  change,
  field,
  close,
}: Exploring & { field: Field; close: () => void }): ReactNode {
  const current = filters.find((filter) => filter.field === field.name);
  const apply = (filter: Filter): void => {
    change({ filters: current ? filters.map((other) => (other === current ? filter : other)) : [...filters, filter] });
    close();
  };
  return <FilterEditor view={view} field={field} filter={current} onApply={apply} />;
}

function FilterChip({ filter, ...exploring }: Exploring & { filter: Filter }): ReactNode {
  const { view, exploration, change } = exploring;
  const field = fieldOf(view, filter.field);
  if (!field) return null;
  const trigger = (
    <button type="button" className="clip">
      {field.label} <span className="muted">{describeFilter(filter, field)}</span>
    </button>
  );
  return (
    <span className="chip">
      <ListFilter className="muted" aria-hidden />
      <Popover label={`Filter on ${field.label}`} trigger={trigger}>
        {(close) => <FilterForm {...exploring} field={field} close={close} />}
      </Popover>
      <Remove
        label={`the filter on ${field.label}`}
        onClick={() => change({ filters: exploration.filters.filter((other) => other !== filter) })}
      />
    </span>
  );
}

function NewFilter({ reasons, close, ...exploring }: Exploring & { reasons: Reasons; close: () => void }): ReactNode {
  const [field, setField] = useState<Field>();
  if (field) return <FilterForm {...exploring} field={field} close={close} />;
  const filtered = exploring.exploration.filters.map((filter) => filter.field);
  return <FieldList view={exploring.view} reasons={reasons} chosen={filtered} onChoose={setField} />;
}

function CompareChoice({ view, exploration, change }: Exploring): ReactNode {
  const options = (Object.keys(COMPARISONS) as Compare[]).map((value) => ({
    value,
    label: COMPARISONS[value].label,
    disabled: !canCompare(value, exploration, view),
  }));
  return (
    <span title="An earlier period needs a time grain or a date range.">
      <Select<Compare | ''>
        label="Compare with"
        value={activeComparison(exploration, view) ?? ''}
        options={[{ value: '', label: 'No comparison' }, ...options]}
        onChange={(compare) => change({ compare: compare || undefined })}
      />
    </span>
  );
}

export function QueryBar({ reasons, ...exploring }: Exploring & { reasons: Reasons }): ReactNode {
  const { view, exploration, change } = exploring;
  const dimensions = dimensionsOf(exploration, view);
  const chips = [...dimensions, ...exploration.fields.filter((picked) => !dimensions.includes(picked))];
  const addFilter = (
    <button type="button" className="chip add">
      <Plus aria-hidden />
      Add filter
    </button>
  );
  return (
    <section className="query-bar" aria-label="Query">
      <h2 className="eyebrow">Fields</h2>
      <div className="chips">
        {chips.map((picked) => (
          <FieldChip key={picked.name} {...exploring} picked={picked} />
        ))}
        {chips.length === 0 && <span className="muted">None picked yet</span>}
        <span className="spacer" />
        {dimensions.some(({ grain }) => grain) && (
          <Switch label="Empty periods" checked={exploration.fill ?? false} onChange={(fill) => change({ fill })} />
        )}
        {measuresOf(exploration, view).length > 0 && <CompareChoice {...exploring} />}
      </div>
      <h2 className="eyebrow">Filters</h2>
      <div className="chips">
        {exploration.filters.map((filter) => (
          <FilterChip key={filter.field} {...exploring} filter={filter} />
        ))}
        <Popover label="New filter" trigger={addFilter}>
          {(close) => <NewFilter {...exploring} reasons={reasons} close={close} />}
        </Popover>
      </div>
    </section>
  );
}
