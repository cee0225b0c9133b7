// The forms for the user's own columns.
import { type ReactNode, useRef, useState } from 'react';
import { sentenceCase } from '../../results/format.ts';
import { optionsOf, Select } from '../../ui/controls.tsx';
import { aliasOf, dimensionsOf, labelOf, newAlias, rankedWithin } from '../query/columns.ts';
import { replaceColumn } from '../query/edits.ts';
import type { Changes, Explored, Picked } from '../query/exploration.ts';
import { Editor, type EditorProps, useApplying } from './editor.tsx';
import { likelyMeasure, numericMeasures } from './segments.tsx';

type CalculationProps = EditorProps & { edited?: Picked };

const FORMATS = ['number', 'integer', 'percent', 'duration', 'currency'];

function withColumn(made: Picked, edited: Picked | undefined, explored: Explored): Changes {
  return edited ? replaceColumn(explored, edited, made) : { fields: [...explored.exploration.fields, made] };
}

export function FormulaEditor({ edited, ...props }: CalculationProps): ReactNode {
  const { measures } = props.view;
  const [label, setLabel] = useState(edited ? labelOf(edited, props) : '');
  const [formula, setFormula] = useState(edited?.formula ?? '');
  const [format, setFormat] = useState(edited?.format ?? 'number');
  const input = useRef<HTMLTextAreaElement>(null);
  const insert = (name: string): void => {
    if (!input.current) return;
    input.current.setRangeText(name, input.current.selectionStart, input.current.selectionEnd, 'end');
    input.current.focus();
    setFormula(input.current.value);
  };
  const currencies = measures.flatMap((field) => (field.format?.startsWith('currency') ? field.format : []));
  const formats = [...new Set([...FORMATS, ...currencies, format])].map((value) => ({
    value,
    label: value.includes(':') ? `Currency (${value.split(':')[1]})` : sentenceCase(value),
  }));
  const changes = (): Changes => {
    const alias = edited?.alias ?? newAlias(label, props);
    return withColumn({ ...edited, formula, alias, label: label.trim(), format }, edited, props);
  };
  return (
    <Editor applying={useApplying(props)} changes={changes}>
      <label className="labelled">
        Name
        <input required value={label} onChange={({ target }) => setLabel(target.value)} />
      </label>
      <label className="labelled">
        Formula
        <textarea
          ref={input}
          required
          rows={3}
          spellCheck={false}
          placeholder={measures
            .slice(0, 2)
            .map(({ name }) => name)
            .join(' / ')}
          value={formula}
          onChange={({ target }) => setFormula(target.value)}
        />
      </label>
      <fieldset className="chips insertable" aria-label="Insert a measure">
        {measures.map(({ name, label: title }) => (
          <button key={name} type="button" className="badge success" title={title} onClick={() => insert(name)}>
            {name}
          </button>
        ))}
      </fieldset>
      <div className="row">
        Show as
        <Select label="Format" value={format} options={formats} onChange={setFormat} />
      </div>
    </Editor>
  );
}

export function RankEditor({ edited, ...props }: CalculationProps): ReactNode {
  const dimensions = dimensionsOf(props);
  const [name, setName] = useState(edited?.name ?? likelyMeasure(props)?.name ?? '');
  const [within, setWithin] = useState((edited && rankedWithin(edited, props).map(aliasOf)[0]) ?? '');
  const groups = dimensions.map((picked) => ({ value: aliasOf(picked), label: `each ${labelOf(picked, props)}` }));
  const changes = (): Changes => {
    const ignoringAliases = within ? dimensions.map(aliasOf).filter((alias) => alias !== within) : undefined;
    const alias = (edited?.name === name && edited.alias) || newAlias(`${name} rank`, props);
    return withColumn({ name, alias, as: 'RANK', ignoringAliases }, edited, props);
  };
  return (
    <Editor applying={useApplying(props)} changes={changes}>
      <div className="row">
        <strong>Rank by</strong>
        <Select label="Measure" value={name} options={optionsOf(numericMeasures(props.view))} onChange={setName} />
      </div>
      <div className="row">
        among
        <Select
          label="Among"
          value={within}
          options={[{ value: '', label: 'all rows' }, ...(groups.length > 1 ? groups : [])]}
          onChange={setWithin}
        />
      </div>
      <p className="note">The highest value is 1, and ties share a rank.</p>
    </Editor>
  );
}
