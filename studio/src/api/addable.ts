import { declared, passed } from './arguments.ts';
import { request } from './client.ts';

/** Why each field that cannot join a selection cannot. */
export type Reasons = ReadonlyMap<string, string>;

interface Addable {
  readonly catalog: { view: { addable: { name: string; reason: string | null }[] | null } | null };
}

export async function fetchReasons(view: string, selection: object, signal: AbortSignal): Promise<Reasons> {
  const variables = { view, ...selection };
  const query = `query (${declared(variables)}) {
    catalog { view(name: $view) { addable(${passed(selection)}) { name reason } } }
  }`;
  const all = (await request<Addable>(query, variables, signal)).catalog.view?.addable ?? [];
  return new Map(all.flatMap(({ name, reason }) => (reason === null ? [] : [[name, reason]])));
}
