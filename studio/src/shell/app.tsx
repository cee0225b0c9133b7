import { QueryCache, QueryClient, QueryClientProvider, useQuery } from '@tanstack/react-query';
import { type ReactNode, useLayoutEffect, useState } from 'react';
import { CatalogContext } from '../api/catalog.ts';
import { codeOf } from '../api/client.ts';
import { fetchCatalog } from '../api/fetch-catalog.ts';
import { preview, token } from '../api/session.ts';
import { Loaded } from '../ui/states.tsx';
import { Header } from './header.tsx';
import { CurrentPage } from './pages.tsx';
import { SignIn } from './sign-in.tsx';
import { useStored } from './store.ts';
import { useTheme } from './theme.ts';
import { PreviewBanner } from './view-as.tsx';

const CATALOG_KEY = ['catalog'];

function createClient(): QueryClient {
  const client: QueryClient = new QueryClient({
    defaultOptions: {
      // Nothing outlives its page, as an old number must not pass for a new one. The server may be on this machine,
      // so being offline is no reason to wait.
      queries: { retry: false, gcTime: 0, networkMode: 'always' },
      mutations: { networkMode: 'always' },
    },
    queryCache: new QueryCache({
      onError(error, { queryKey }) {
        if (codeOf(error) === 'UNAUTHENTICATED' && queryKey[0] !== CATALOG_KEY[0]) {
          void client.invalidateQueries({ queryKey: CATALOG_KEY });
        }
      },
    }),
  });
  return client;
}

function Studio(): ReactNode {
  const catalog = useQuery({ queryKey: CATALOG_KEY, queryFn: ({ signal }) => fetchCatalog(signal) });
  const { data, error } = catalog;
  if (error && codeOf(error) === 'UNAUTHENTICATED') return <SignIn refusal={token.get() ? error : null} />;
  // A restart of the server should not take away the page; a refusal should.
  const usable = codeOf(error) === 'FORBIDDEN' ? undefined : data;
  return (
    <CatalogContext value={usable}>
      <Header caller={usable?.caller} />
      <PreviewBanner />
      <main>{usable ? <CurrentPage /> : <Loaded query={catalog}>{() => null}</Loaded>}</main>
    </CatalogContext>
  );
}

function Session(): ReactNode {
  const [client] = useState(createClient);
  return (
    <QueryClientProvider client={client}>
      <Studio />
    </QueryClientProvider>
  );
}

export function App(): ReactNode {
  const theme = useTheme();
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  // Another caller starts afresh, so that nothing fetched for the last one stays on screen.
  return <Session key={JSON.stringify([useStored(token), useStored(preview)])} />;
}
