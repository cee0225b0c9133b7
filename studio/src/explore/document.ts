import { aliasOf, type Question, type Selection } from './question.ts';

/** Arguments whose strings are enum values, and so go without quotes. Filters hold none. */
const ENUMS = new Set(['grain', 'unit', 'ignoring', 'as', 'direction']);
const FILTERS = new Set(['where', 'having']);

function literal(value: unknown, key: string, inFilter: boolean): string {
  if (Array.isArray(value)) return `[${value.map((item) => literal(item, key, inFilter)).join(', ')}]`;
  if (typeof value === 'object' && value !== null) return `{ ${pairs(value, inFilter).join(', ')} }`;
  return ENUMS.has(key) && !inFilter ? String(value) : JSON.stringify(value);
}

function pairs(object: object, inFilter = false): string[] {
  return Object.entries(object)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}: ${literal(value, key, inFilter || FILTERS.has(key))}`);
}

function selectionText({ name, alias, ...rest }: Selection): string {
  const written = pairs(rest).join(', ');
  return `${alias ? `${alias}: ` : ''}${name}${written && `(${written})`}`;
}

const indented = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);

function block(name: string, selections: readonly Selection[]): string[] {
  return selections.length > 0 ? [`${name} {`, ...indented(selections.map(selectionText)), '}'] : [];
}

/** The question as a developer would write it, against the view's own typed field. */
export function documentOf({ query, totalled, subtotalsBy }: Question): string {
  const { view, fields, orderBy, ...rest } = query;
  const among = (aliases: readonly string[]): Selection[] => fields.filter((field) => aliases.includes(aliasOf(field)));
  const written = pairs({ ...rest, orderBy: orderBy.length > 0 ? orderBy : undefined });
  const parts = [
    ...block('rows', fields),
    ...block('subtotals', subtotalsBy.length > 0 ? among([...subtotalsBy, ...totalled]) : []),
    ...block('total', among(totalled)),
  ];
  return ['{', ...indented([`${view}(`, ...indented(written), ') {', ...indented(parts), '}']), '}'].join('\n');
}
