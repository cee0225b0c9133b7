import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { fetchReasons, type Reasons } from '../api/addable.ts';
import { fieldCount, type View } from '../api/catalog.ts';
import type { QueryArguments } from './query/question.ts';

const NONE: Reasons = new Map();

/** Why each field that cannot join the selection cannot. If this fails, so does the query, which shows the error. */
export function useReasons(view: View, query: Omit<QueryArguments, 'view'>): Reasons {
  const { fields, where, keep, having, recordsOf } = query;
  const selection = { fields, where, keep, having, recordsOf, with: query.with };
  const { data = NONE } = useQuery({
    queryKey: ['addable', view.name, selection],
    queryFn: ({ signal }) => fetchReasons(view.name, selection, signal),
    placeholderData: keepPreviousData,
  });
  // The selection itself is at fault, and adding a field, such as a time for a window, may be the cure.
  return data.size === fieldCount(view) ? NONE : data;
}
