import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { request } from '../api/client.ts';
import type { QueryArguments } from './question.ts';

const ADDABLE = `query ($view: String!, $fields: [Selection!]!, $where: JSON, $having: JSON) {
  catalog { view(name: $view) { addable(fields: $fields, where: $where, having: $having) { name addable reason } } }
}`;

interface Addable {
  readonly catalog: { view: { addable: { name: string; addable: boolean; reason: string | null }[] | null } | null };
}

export type Reasons = ReadonlyMap<string, string>;

type Selected = Pick<QueryArguments, 'view' | 'fields' | 'where' | 'having'>;

const NONE: Reasons = new Map();

/** Why each field that cannot join the selection cannot. If this fails, so does the query, which shows the error. */
export function useReasons({ view, fields, where, having }: Selected): Reasons {
  const selected = { view, fields: fields.map(({ name, alias, grain }) => ({ name, alias, grain })), where, having };
  const { data } = useQuery({
    queryKey: ['addable', selected],
    async queryFn({ signal }): Promise<Reasons> {
      const { catalog } = await request<Addable>(ADDABLE, selected, signal);
      const all = catalog.view?.addable ?? [];
      const refused = all.filter(({ addable }) => !addable);
      // The selection itself is at fault, and adding a field, such as a time for a window, may be the cure.
      if (refused.length === all.length) return NONE;
      return new Map(refused.map(({ name, reason }) => [name, reason ?? '']));
    },
    placeholderData: keepPreviousData,
  });
  return data ?? NONE;
}
