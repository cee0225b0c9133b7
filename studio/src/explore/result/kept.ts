import { COLUMNS, type Column, toRow } from '../../api/answer.ts';
import { declared, passed } from '../../api/arguments.ts';
import { labelOfField, type View } from '../../api/catalog.ts';
import { request } from '../../api/client.ts';
import { formatCount } from '../../results/format.ts';
import { namesInSegment } from '../query/edits.ts';
import type { Kept, Segment } from '../query/exploration.ts';
import { keepOf, type QueryArguments } from '../query/question.ts';

/** They go into the address, and into a filter. */
const MOST_VALUES = 5000;

interface Answered {
  readonly query: { columns: Column[]; rows: unknown[][]; hasMore: boolean };
}

/** The values that a segment keeps under a query's filters. */
export async function fetchKept(segment: Segment, view: View, asked: QueryArguments): Promise<Kept> {
  const query = {
    view: view.name,
    fields: [...new Set(namesInSegment(segment))].map((name) => ({ name })),
    where: asked.where,
    keep: [keepOf(segment, view)],
    with: asked.with,
    timeZone: asked.timeZone,
    limit: MOST_VALUES,
  };
  const text = `query (${declared(query)}) { query(${passed(query)}) { ${COLUMNS} rows hasMore } }`;
  const { columns, rows, hasMore } = (await request<Answered>(text, query)).query;
  if (hasMore) {
    const label = labelOfField(view, segment.field);
    throw new Error(`The segment of ${label} keeps over ${formatCount(MOST_VALUES)} values. Narrow it, or remove it.`);
  }
  return { segment, values: rows.map((row) => toRow(row, columns)[0] ?? null) };
}
