import { fetchReasons } from '../../api/addable.ts';
import { type Cell, COLUMNS, type Column, type Pin, type Row, toRow } from '../../api/answer.ts';
import { declared, passed } from '../../api/arguments.ts';
import { type Field, fieldOf, isTime, measureOf, type View } from '../../api/catalog.ts';
import { request } from '../../api/client.ts';
import type { QueryArguments } from '../query/question.ts';

const MOST_RECORDS = 5000;
/** The API takes 500 columns, and one is the measure. */
const MOST_DIMENSIONS = 499;

/** A cell whose records are wanted. */
export interface OpenedCell {
  readonly measure: Column;
  readonly value: Cell;
  readonly pins: readonly Pin[];
  /** The query that it is a cell of. */
  readonly query: QueryArguments;
  /** The profiles whose rows it counted. */
  readonly profiles: readonly string[];
}

export interface Records {
  readonly query: QueryArguments;
  /** The measure is the last, if a single record has a value for it. */
  readonly columns: readonly Column[];
  readonly rows: readonly Row[];
  readonly rowCount: number;
}

/** A query sees the rows of the profiles that grant every field it uses. */
export function profilesGranting(view: View, names: readonly string[]): string[] {
  const [first = [], ...others] = names.flatMap((name) => fieldOf(view, name) ?? []).map(({ grantedBy }) => grantedBy);
  return first.filter((profile) => others.every((granting) => granting.includes(profile)));
}

/** The rows that the measure counted, with its value and every dimension that they have, newest first. */
export async function fetchRecords(view: View, cell: OpenedCell, signal: AbortSignal): Promise<Records> {
  const { measure, pins, query: asked, profiles } = cell;
  const selection = {
    recordsOf: measure.field,
    cell: pins.map(({ column: { field, grain, part }, value }) => ({ name: field, grain, part, value })),
    where: asked.where,
    keep: asked.keep,
    with: asked.with,
  };
  const reasons = await fetchReasons(view.name, selection, signal);
  const hasValue = (name: string): boolean =>
    name in (asked.with ?? {}) || view.parameters.some((each) => each.name === name && each.default !== null);
  // Listing a dimension that one of the cell's profiles hides would drop that profile's rows.
  const isListed = ({ name, deprecated, parameters, grantedBy }: Field): boolean =>
    !reasons.has(name) &&
    !deprecated &&
    parameters.every(hasValue) &&
    profiles.every((each) => grantedBy.includes(each));
  const dimensions = view.dimensions.filter(isListed).slice(0, MOST_DIMENSIONS);
  const own = reasons.has(measure.field) ? undefined : measureOf(view, measure.field);
  if (dimensions.length === 0 && !own) throw new Error(reasons.get(measure.field));
  const time = dimensions.find(({ name }) => name === view.time) ?? dimensions.find(({ type }) => isTime(type));
  const query = {
    view: view.name,
    fields: [...dimensions, ...(own ? [own] : [])].map(({ name }) => ({ name })),
    ...selection,
    orderBy: time && [{ field: time.name, direction: 'DESC' }],
    timeZone: asked.timeZone,
    limit: MOST_RECORDS,
  };
  const text = `query (${declared(query)}) { query(${passed(query)}) { ${COLUMNS} rows rowCount } }`;
  const answered = await request<{ query: Omit<Records, 'rows'> & { rows: unknown[][] } }>(text, query, signal);
  const { columns, rows, rowCount } = answered.query;
  return { query, columns, rows: rows.map((row) => toRow(row, columns)), rowCount };
}
