import { useSyncExternalStore } from 'react';

/** A value in the browser's storage that components, and the studio's other tabs and frames, can follow. */
export interface Stored {
  get(): string | null;
  set(value: string | null): void;
  subscribe(listener: () => void): () => void;
}

export function stored(storage: Storage, key: string): Stored {
  return {
    get: () => storage.getItem(key),
    set(value) {
      if (value === null) storage.removeItem(key);
      else storage.setItem(key, value);
      // The browser tells every page but the one that made the change.
      window.dispatchEvent(new StorageEvent('storage', { key }));
    },
    subscribe(listener) {
      window.addEventListener('storage', listener);
      return () => window.removeEventListener('storage', listener);
    },
  };
}

export function useStored(value: Stored): string | null {
  return useSyncExternalStore(value.subscribe, value.get);
}
