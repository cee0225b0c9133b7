import { stored } from '../shell/store.ts';

export const token = stored(localStorage, 'baseview:token');

/** The JSON of the profiles and claims that an admin is previewing, in this tab only. */
export const preview = stored(sessionStorage, 'baseview:view-as');

export interface Preview {
  readonly profiles: readonly string[];
  readonly claims: Readonly<Record<string, unknown>>;
}

export function signIn(newToken: string | null): void {
  preview.set(null);
  token.set(newToken);
}

/** Moves a sign-in link's token into storage, and out of the address bar and the tab's history. */
export function takeTokenFromAddress(): void {
  const linked = new URLSearchParams(location.hash.slice(1)).get('token');
  if (!location.hash.startsWith('#token=') || linked === null) return;
  history.replaceState(null, '', location.pathname);
  signIn(linked);
}

export function sessionHeaders(): Record<string, string> {
  const bearer = token.get();
  const previewed = preview.get();
  return {
    // Encoding leaves a token as it is, and keeps a mistyped one from making an invalid header.
    ...(bearer && { authorization: `Bearer ${encodeURIComponent(bearer)}` }),
    ...(previewed && { 'baseview-view-as': encodeURIComponent(previewed) }),
  };
}
