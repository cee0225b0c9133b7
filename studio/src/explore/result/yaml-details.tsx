import { type ReactNode, useState } from 'react';
import { Document, isMap, isSeq, visit } from 'yaml';
import type { Column } from '../../api/answer.ts';
import { pickedMeasures } from '../../results/series.ts';
import { CopyButton } from '../../ui/controls.tsx';
import { nameFrom } from '../query/columns.ts';
import type { QueryArguments } from '../query/question.ts';

/** The depth of the query's own keys in the document's tree. Their values are inline, but for a list of several maps. */
const BLOCK_DEPTH = 6;

function yamlOf(label: string, { fields, ...query }: QueryArguments): string {
  const short = fields.map((field) => (Object.values(field).filter(Boolean).length === 1 ? field.name : field));
  const saved = { label, view: query.view, fields: short, ...(query as object) };
  const document = new Document({ queries: { [nameFrom(label, 'query')]: saved } }, { aliasDuplicateObjects: false });
  visit(document, {
    Collection(_, node, path) {
      const isListOfMaps = isSeq(node) && node.items.length > 1 && node.items.some(isMap);
      node.flow = path.length > BLOCK_DEPTH + (isListOfMaps ? 1 : 0);
    },
  });
  return document.toString({ lineWidth: 100 });
}

function likelyLabel(columns: readonly Column[]): string {
  const [measures, dimensions] = [pickedMeasures(columns), columns.filter(({ isMeasure }) => !isMeasure)];
  const parts = [measures, dimensions].map((some) => some.map(({ label }) => label).join(' and '));
  return parts.filter(Boolean).join(' by ');
}

export default function YamlDetails({
  query,
  columns,
}: {
  query: QueryArguments;
  columns: readonly Column[];
}): ReactNode {
  const [label, setLabel] = useState(likelyLabel(columns));
  const yaml = yamlOf(label, query);
  return (
    <>
      <label className="labelled">
        Label
        <input value={label} onChange={({ target }) => setLabel(target.value)} />
      </label>
      <pre className="code">{yaml}</pre>
      <footer>
        <CopyButton label="Copy" text={yaml} />
      </footer>
    </>
  );
}
