import { QueryClient, QueryClientProvider, useQuery } from '@tanstack/react-query';
import { type ReactNode, useEffect, useLayoutEffect, useState } from 'react';
import { type Catalog, CatalogContext } from '../api/catalog.ts';
import { codeOf } from '../api/client.ts';
import { fetchCatalog } from '../api/fetch-catalog.ts';
import { dropToken, preview, sessionId, token } from '../api/session.ts';
import { isOutage } from '../api/streams.ts';
import { Loaded } from '../ui/states.tsx';
import { TaskToasts } from '../ui/tasks.tsx';
import { ModelBanners, RefusalBanner } from './banners.tsx';
import { Header } from './header.tsx';
import { CurrentPage } from './pages.tsx';
import { SignIn } from './sign-in.tsx';
import { useStored } from './store.ts';
import { useTheme } from './theme.ts';
import { useModelWatch } from './use-model-watch.ts';
import { PreviewBanner } from './view-as.tsx';

const RETRY_MS = 2000;
const EXPIRY_CHECK_MS = 1000;

function createClient(): QueryClient {
  return new QueryClient({
    defaultOptions: {
      // Nothing outlives its page, as an old number must not pass for a new one. The server may be on this machine,
      // so being offline is no reason to wait.
      queries: { retry: false, gcTime: 0, networkMode: 'always' },
      mutations: { networkMode: 'always' },
    },
  });
}

/** Ends the session when its token does. It keeps reading the clock, since a timer stands still while a laptop sleeps. */
function useExpiry(catalog: Catalog | undefined): void {
  const endsAt = Date.parse(catalog?.caller.expiresAt ?? '') - (catalog?.clockSkewMs ?? 0);
  useEffect(() => {
    const held = token.get();
    const timer = setInterval(() => Date.now() >= endsAt && dropToken(held, 'The token has expired.'), EXPIRY_CHECK_MS);
    return () => clearInterval(timer);
  }, [endsAt]);
}

function Studio(): ReactNode {
  const catalog = useQuery({
    queryKey: ['catalog'],
    queryFn: ({ signal }) => fetchCatalog(signal),
    refetchInterval: ({ state }) => isOutage(state.error) && RETRY_MS,
    refetchOnWindowFocus: ({ state }) => state.error !== null,
  });
  const code = codeOf(catalog.error);
  // A restart of the server should not take away the page; a refusal should.
  const usable = code === 'FORBIDDEN' || code === 'UNAUTHENTICATED' ? undefined : catalog.data;
  const problems = useModelWatch(usable);
  useExpiry(usable);
  if (code === 'UNAUTHENTICATED') return <SignIn />;
  return (
    <CatalogContext value={usable}>
      <Header caller={usable?.caller} />
      {usable && <RefusalBanner />}
      <PreviewBanner />
      {problems && <ModelBanners problems={problems} />}
      <main>{usable ? <CurrentPage /> : <Loaded query={catalog}>{() => null}</Loaded>}</main>
      <TaskToasts />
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
  return <Session key={JSON.stringify([useStored(sessionId), useStored(preview)])} />;
}
