import { aliasOf } from './columns.ts';
import { argumentsText, pairsOf } from './literals.ts';
import type { Level, QueryArguments, Selection } from './question.ts';

function selectionText({ name, formula, alias, ...given }: Selection): string {
  const field = formula === undefined ? `${name}${given.part ? '_part' : ''}` : '_formula';
  const key = alias ?? name;
  const written = argumentsText({ of: formula, ...given });
  return `${key === field ? '' : `${key}: `}${field}${written && `(${written})`}`;
}

const indented = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);

const block = (name: string, selections: readonly Selection[]): string[] => [
  `${name} {`,
  ...indented(selections.map(selectionText)),
  '}',
];

/** The query as a developer would write it, against the view's own typed field. */
export function documentOf({ view, fields, records, ...rest }: QueryArguments, levels: readonly Level[]): string {
  const totals = levels.flatMap(({ by, measures }) => {
    const selections = fields
      .filter((field) => [...by, ...measures].includes(aliasOf(field)))
      .map((field) => ({ ...field, ignoringAliases: field.ignoringAliases?.filter((alias) => by.includes(alias)) }));
    return block(by.length > 0 ? `by_${by.join('_')}: subtotals` : 'total', selections);
  });
  const parts = [...block(records || rest.recordsOf ? 'records' : 'rows', fields), ...totals];
  return ['{', ...indented([`${view}(`, ...indented(pairsOf(rest)), ') {', ...indented(parts), '}']), '}'].join('\n');
}
