import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { COLUMNS, type Column, type Row, toRow } from '../api/answer.ts';
import { useCatalog } from '../api/catalog.ts';
import { ApiError, codeOf, request, subscribe, UNREACHABLE } from '../api/client.ts';
import { COMPARISONS, changeOf, earlierOf, shareOf } from './comparisons.ts';
import type { Question } from './question.ts';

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

const RECONNECT_MS = 2000;

function isPassing(error: Error): boolean {
  return !(error instanceof ApiError) || [UNREACHABLE, 'OVERLOADED'].includes(codeOf(error) ?? '');
}

export interface Answering {
  readonly result: UseQueryResult<Result>;
  /** An answer is on its way: the first, or the one after a lost connection. */
  readonly waiting: boolean;
}

/** Asks once or, when live, follows a subscription and reconnects whenever it drops. */
export function useResult(question: Question, live: boolean): Answering {
  const text = operation(question, useCatalog().caller.isAdmin);
  const [connected, setConnected] = useState(false);
  const result = useQuery<Result>({
    queryKey: ['result', question, live],
    async queryFn({ signal, client, queryKey }) {
      if (!live) return resultOf(await request<Answered>(`query ${text}`, question.query, signal), question);
      try {
        for await (const answered of subscribe<Answered>(`subscription ${text}`, question.query, signal)) {
          client.setQueryData(queryKey, resultOf(answered, question));
          setConnected(true);
        }
      } finally {
        setConnected(false);
      }
      throw new ApiError('The live connection ended.', UNREACHABLE);
    },
    retry: (_count, error) => live && isPassing(error),
    retryDelay: RECONNECT_MS,
    placeholderData: (previous) => (previous?.question.query.view === question.query.view ? previous : undefined),
    structuralSharing: false,
    refetchOnWindowFocus: false,
  });
  return { result, waiting: result.isFetching && !(live && connected) };
}
