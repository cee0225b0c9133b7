import { useSyncExternalStore } from 'react';
import { stored, useStored } from './store.ts';

export type Theme = 'light' | 'dark';

export const chosenTheme = stored(localStorage, 'baseview:theme');

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

function followSystem(listener: () => void): () => void {
  systemIsDark.addEventListener('change', listener);
  return () => systemIsDark.removeEventListener('change', listener);
}

/** The theme that the user chose, or else the system's. */
export function useTheme(): Theme {
  const chosen = useStored(chosenTheme);
  const dark = useSyncExternalStore(followSystem, () => systemIsDark.matches);
  if (chosen === 'light' || chosen === 'dark') return chosen;
  return dark ? 'dark' : 'light';
}
