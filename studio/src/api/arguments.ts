const TYPES: Readonly<Record<string, string>> = {
  view: 'String!',
  field: 'String!',
  fields: '[Selection!]!',
  where: 'JSON',
  keep: '[Segment!]',
  having: 'JSON',
  orderBy: '[Sorting!]',
  limitPer: 'GroupLimit',
  fill: 'Boolean',
  records: 'Boolean',
  recordsOf: 'String',
  cell: '[CellValue!]',
  limit: 'Int',
  offset: 'Int',
  timeZone: 'String',
  with: 'JSON',
  search: 'String',
};

const namesIn = (variables: object): string[] =>
  Object.entries(variables).flatMap(([name, value]) => (value === undefined ? [] : name));

/** The text that declares these arguments of `query` as variables. */
export function declared(variables: object): string {
  return namesIn(variables)
    .map((name) => `$${name}: ${TYPES[name]}`)
    .join(', ');
}

/** The text that passes them on to a field. */
export function passed(variables: object): string {
  return namesIn(variables)
    .map((name) => `${name}: $${name}`)
    .join(', ');
}
