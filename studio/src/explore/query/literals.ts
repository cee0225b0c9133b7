// Writes arguments as GraphQL literals.

/** Arguments whose strings are enum values in a view's typed field, and so go without quotes. */
const ENUMS = new Set([
  ...['grain', 'unit', 'toDate', 'atStartOf', 'take', 'as', 'direction'],
  ...['field', 'fields', 'by', 'ignoring', 'ignoringFilters', 'recordsOf'],
]);
/** In these, the keys are the model's own names. */
const NAMED_BY_MODEL = new Set(['where', 'having', 'with']);

function literal(value: unknown, key: string, inNamed: boolean): string {
  if (Array.isArray(value)) return `[${value.map((item) => literal(item, key, inNamed)).join(', ')}]`;
  if (typeof value === 'object' && value !== null) return `{ ${pairsOf(value, inNamed).join(', ')} }`;
  // A model may write the part in a filter in lower case.
  if (key === 'part') return String(value).toUpperCase();
  return ENUMS.has(key) && !inNamed ? String(value) : JSON.stringify(value);
}

export function pairsOf(object: object, inNamed = false): string[] {
  return Object.entries(object)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}: ${literal(value, key, inNamed || NAMED_BY_MODEL.has(key))}`);
}

export const argumentsText = (object: object, inNamed = false): string => pairsOf(object, inNamed).join(', ');
