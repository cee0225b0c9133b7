import { Medal, SquareFunction } from 'lucide-react';
import type { ReactNode } from 'react';
import { GRAINS } from '../../../../src/query/query.ts';
import { type Calendar, type Field, fieldOf, isTimeDimension } from '../../api/catalog.ts';
import { type Option, Select } from '../../ui/controls.tsx';
import { FieldIcon } from '../../ui/field-icon.tsx';
import { argumentsOf, isMeasure, isPlainRank, labelOf } from '../query/columns.ts';
import { labelOfGrain } from '../query/comparisons.ts';
import { replaceColumn } from '../query/edits.ts';
import type { Exploring, Picked } from '../query/exploration.ts';
import { FormulaEditor, RankEditor } from './calculations.tsx';
import { Editable, Remove } from './chip.tsx';

function grainOptions({ type }: Field, calendar: Calendar): Option<string>[] {
  const builtIn = GRAINS.filter((grain) => type !== 'DATE' || (grain !== 'MINUTE' && grain !== 'HOUR'));
  const grains = [...builtIn, ...calendar.grains.map(({ name }) => name)];
  return [{ value: '', label: 'Exact' }, ...grains.map((value) => ({ value, label: labelOfGrain(value, calendar) }))];
}

function ChipText({ picked, ...exploring }: Exploring & { picked: Picked }): ReactNode {
  const { view, calendar, change } = exploring;
  const label = labelOf(picked, exploring);
  const field = fieldOf(view, picked.name);
  if (!field || isPlainRank(picked)) {
    const [Icon, Form] = field ? [Medal, RankEditor] : [SquareFunction, FormulaEditor];
    return (
      <>
        <Icon className="measure-icon" aria-hidden />
        <Editable label={label} text={label}>
          {(close) => <Form {...exploring} edited={picked} close={close} />}
        </Editable>
      </>
    );
  }
  const setGrain = (grain: string): void =>
    change(replaceColumn(exploring, picked, { ...picked, grain: grain || undefined }));
  return (
    <>
      <FieldIcon type={field.type} isMeasure={isMeasure(picked, view)} />
      <span className="clip" title={argumentsOf(picked) && `${field.name}(${argumentsOf(picked)})`}>
        {label}
      </span>
      {isTimeDimension(view, field.name) && !picked.part && (
        <Select
          label={`Grain of ${label}`}
          value={picked.grain ?? ''}
          options={grainOptions(field, calendar)}
          onChange={setGrain}
        />
      )}
    </>
  );
}

export function FieldChip({ picked, ...exploring }: Exploring & { picked: Picked }): ReactNode {
  return (
    <span className="chip">
      <ChipText {...exploring} picked={picked} />
      <Remove label={labelOf(picked, exploring)} onClick={() => exploring.change(replaceColumn(exploring, picked))} />
    </span>
  );
}
