import { useQuery } from '@tanstack/react-query';
import { parseExactJson } from '../../../src/query/input/exact-json.ts';
import { useCatalog, type View } from '../api/catalog.ts';
import { request } from '../api/client.ts';
import { sentenceCase } from '../results/format.ts';
import { exploreAddress } from './query/exploration.ts';
import { explorationOf, type SavedArguments } from './query/saved.ts';

export interface SavedQuery {
  readonly name: string;
  readonly label: string;
  readonly description: string | null;
  readonly address: string;
}

interface Listed {
  readonly catalog: { view: { queries: (Omit<SavedQuery, 'address'> & { query: object })[] } | null };
}

const QUERIES = 'query ($view: String!) { catalog { view(name: $view) { queries { name label description query } } } }';

/** The view's saved queries that the caller can run, each as a link to Explore. */
export function useSavedQueries(view: View): readonly SavedQuery[] {
  const { settings } = useCatalog();
  const { data = [] } = useQuery({
    queryKey: ['saved queries', view.name],
    queryFn: async ({ signal }) => (await request<Listed>(QUERIES, { view: view.name }, signal)).catalog.view?.queries,
  });
  return data.map(({ query, label, ...saved }) => {
    // A long number becomes text, as a link would round it.
    const exact = parseExactJson(JSON.stringify(query)) as SavedArguments;
    const isDefaultLabel = label === saved.name.replaceAll('_', ' ');
    const address = exploreAddress(explorationOf(exact, view, settings));
    return { ...saved, label: isDefaultLabel ? sentenceCase(label) : label, address };
  });
}
