import { useQuery } from '@tanstack/react-query';
import type { Catalog } from '../api/catalog.ts';
import { codeOf, request } from '../api/client.ts';

export interface ModelProblem {
  readonly message: string;
  readonly hint: string | null;
  readonly file: string | null;
  readonly line: number | null;
}

export type ModelProblems = Readonly<Record<'refused' | 'served', readonly ModelProblem[]>>;

interface Watched {
  readonly catalog: { readonly version: string };
  readonly admin?: { readonly modelProblems: ModelProblems };
}

const PROBLEM = '{ message hint file line }';
const PROBLEMS = `admin { modelProblems { refused ${PROBLEM} served ${PROBLEM} } }`;

const POLL_MS = 2000;
const TIMEOUT_MS = 10_000;
/** A tab that nobody uses stops asking, so that it keeps no database awake. */
const UNUSED_MS = 10 * 60_000;

let usedAt = Date.now();
function noteUse(): void {
  usedAt = Date.now();
}
for (const event of ['pointermove', 'keydown', 'focus']) window.addEventListener(event, noteUse);

/** Reads everything again when the model changes. For an admin, it also gives the model's errors. */
export function useModelWatch(catalog: Catalog | undefined): ModelProblems | undefined {
  const { data } = useQuery<ModelProblems | null>({
    queryKey: ['model watch'],
    async queryFn({ client, signal, queryKey }) {
      if (Date.now() - usedAt > UNUSED_MS) return client.getQueryData(queryKey) ?? null;
      const readAgain = (): void =>
        void client.invalidateQueries(
          { predicate: (other) => other.queryKey[0] !== queryKey[0] },
          { cancelRefetch: false },
        );
      try {
        const query = `{ catalog { version } ${catalog?.caller.isAdmin ? PROBLEMS : ''} }`;
        const watched = await request<Watched>(query, {}, AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]));
        if (watched.catalog.version !== catalog?.version) readAgain();
        return watched.admin?.modelProblems ?? null;
      } catch (error) {
        // The new model grants this caller nothing.
        if (['FORBIDDEN', 'UNAUTHENTICATED'].includes(codeOf(error) ?? '')) readAgain();
        throw error;
      }
    },
    enabled: catalog !== undefined,
    refetchInterval: POLL_MS,
  });
  return data ?? undefined;
}
