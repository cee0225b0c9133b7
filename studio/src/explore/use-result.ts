import { COLUMNS, type Column, type Row, toRow } from '../api/answer.ts';
import { useCatalog } from '../api/catalog.ts';
import { request } from '../api/client.ts';
import { follow, type Update } from '../api/streams.ts';
import { COMPARISONS, changeOf, earlierOf, shareOf } from './comparisons.ts';
import type { Question } from './question.ts';
import { type Answering, useAnswers } from './use-answers.ts';

export interface Meta {
  readonly cached: boolean;
  readonly rollup: string | null;
  readonly durationMs: number;
  readonly timeZone: string;
  readonly bases: readonly { readonly measure: string; readonly bases: readonly string[] }[];
  readonly sql?: string | null;
  readonly rollupsPassedOver?: readonly { readonly name: string; readonly reason: string }[] | null;
}

interface Answer<Cells> {
  readonly columns: readonly Column[];
  readonly rows: readonly Cells[];
  readonly total?: Cells;
  readonly subtotals?: readonly Cells[];
  readonly rowCount: number;
  readonly hasMore: boolean;
  readonly meta: Meta;
}

/** Keeps its own question, as it stays on screen while the next one is answered. */
export type Result = Answer<Row> & { readonly question: Question };

interface Answered {
  readonly query: Answer<unknown[]>;
}

function operation({ totalled, subtotalsBy }: Question, isAdmin: boolean): string {
  const measures = `measures: ${JSON.stringify(totalled)}`;
  return `($view: String!, $fields: [Selection!]!, $where: JSON, $having: JSON, $orderBy: [Sorting!], $fill: Boolean,
    $limit: Int) {
    query(view: $view, fields: $fields, where: $where, having: $having, orderBy: $orderBy, fill: $fill, limit: $limit) {
      ${COLUMNS} rows rowCount hasMore
      ${totalled.length > 0 ? `total(${measures})` : ''}
      ${subtotalsBy.length > 0 ? `subtotals(by: ${JSON.stringify(subtotalsBy)}, ${measures})` : ''}
      meta { cached rollup durationMs timeZone bases { measure bases } ${isAdmin ? 'sql rollupsPassedOver { name reason }' : ''} }
    }
  }`;
}

function labelled(column: Column, { query }: Question): Column {
  const { name, field } = column;
  const ago = query.fields.find(({ alias }) => alias === name)?.ago;
  const shift = Object.values(COMPARISONS).find((comparison) => comparison.ago === ago);
  if (name === earlierOf(field) && shift) return { ...column, label: shift.label };
  if (name === changeOf(field)) return { ...column, label: 'Change' };
  return name === shareOf(field) ? { ...column, label: 'Share' } : column;
}

function resultOf({ query: answer }: Answered, question: Question): Result {
  const read = (values: unknown[]): Row => toRow(values, answer.columns);
  return {
    ...answer,
    question,
    columns: answer.columns.map((column) => labelled(column, question)),
    rows: answer.rows.map(read),
    total: answer.total && read(answer.total),
    subtotals: answer.subtotals?.map(read),
  };
}

export function useResult(question: Question, live: boolean): Answering<Result> {
  const text = operation(question, useCatalog().caller.isAdmin);
  async function* updates(signal: AbortSignal): AsyncGenerator<Update<Result>> {
    const ask = (): Promise<Update<Answered>> =>
      request<Answered>(`query ${text}`, question.query, signal).then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
    for await (const update of live ? follow<Answered>(`subscription ${text}`, question.query, signal) : [ask()]) {
      yield 'data' in update ? { data: resultOf(update.data, question) } : update;
    }
  }
  return useAnswers({ question: JSON.stringify(question), live, updates });
}
