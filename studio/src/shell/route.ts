import { useMemo, useSyncExternalStore } from 'react';

/** Routes live in the fragment, which browsers never send, so filter values stay out of server logs. */
export interface Route {
  readonly page: string;
  readonly parameters: URLSearchParams;
}

export function addressOf(page: string, parameters: Record<string, string> = {}): string {
  const search = new URLSearchParams(parameters).toString();
  return `#/${page}${search && `?${search}`}`;
}

export function navigate(address: string, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', address);
  // Assigning to location.hash announces the change later, and a quick second click would start from the old address.
  window.dispatchEvent(new HashChangeEvent('hashchange'));
}

function followAddress(listener: () => void): () => void {
  window.addEventListener('hashchange', listener);
  return () => window.removeEventListener('hashchange', listener);
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(followAddress, () => location.hash);
  return useMemo(() => {
    const [, page = 'explore', search] = /^#\/([^?]+)\??(.*)$/.exec(hash) ?? [];
    return { page, parameters: new URLSearchParams(search) };
  }, [hash]);
}
