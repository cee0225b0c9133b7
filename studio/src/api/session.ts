// A session runs from one sign-in or sign-out to the next, in all of the browser's tabs. Nothing that it stored outlives it.
import { addressOf, navigate } from '../shell/route.ts';
import { type Stored, stored } from '../shell/store.ts';

export const token = stored(localStorage, 'baseview:token');
export const sessionId = stored(localStorage, 'baseview:session');
/** Why the last token was dropped, unless its holder signed out. */
export const refusal = stored(localStorage, 'baseview:refusal');

const signOuts = stored(localStorage, 'baseview:sign-outs');

/** GraphiQL keeps its tabs, history and collections under these keys. */
const GRAPHIQL_KEY = /^graphiql/;

export interface Preview {
  readonly profiles: readonly string[];
  readonly claims: Readonly<Record<string, unknown>>;
}

const previewSession = stored(sessionStorage, 'baseview:view-as-session');
const previewed = stored(sessionStorage, 'baseview:view-as');

/**
 * The JSON of the profiles and claims that an admin is previewing, in this tab only. It names its session, because a
 * closed tab hears of no sign-out and can be opened again.
 */
export const preview: Stored = {
  ...previewed,
  get: () => (previewSession.get() === sessionId.get() ? previewed.get() : null),
  set(value) {
    previewSession.set(value && sessionId.get());
    previewed.set(value);
  },
};

function startSession(newToken: string | null, refused: string | null = null): void {
  for (const key of Object.keys(localStorage)) if (GRAPHIQL_KEY.test(key)) localStorage.removeItem(key);
  refusal.set(refused);
  token.set(newToken);
  sessionId.set(String(crypto.getRandomValues(new Uint32Array(2))));
}

export function signIn(newToken: string): void {
  preview.set(null);
  if (newToken !== token.get()) startSession(newToken);
}

export function signOut(): void {
  signOuts.set(String(Number(signOuts.get()) + 1));
  startSession(null);
}

/** An address holds filter values, and a page cannot delete its tab's history. So each is dropped when Back leads to it. */
export function dropAddressOfEarlierCaller(): void {
  const count = Number(signOuts.get());
  const isEarlier = history.state !== null && history.state.signOuts !== count;
  history.replaceState({ signOuts: count }, '', isEarlier ? addressOf('explore') : undefined);
}

/** Goes on without a token that is no good, so that the views that need none stay open. */
export function dropToken(dropped: string | null, reason: string): void {
  if (dropped !== null && dropped === token.get()) startSession(null, reason);
}

/** Calls back when this tab or another starts a new session. */
export function onNewSession(listener: () => void): void {
  let known = sessionId.get();
  sessionId.subscribe(() => {
    if (sessionId.get() === known) return;
    known = sessionId.get();
    listener();
  });
}

/** Clears what only this tab holds. After an expiry the address stays, so that signing in again leads back to it. */
export function clearTab(): void {
  preview.set(null);
  if (token.get() === null && refusal.get() === null) navigate(addressOf('explore'), { replace: true });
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
  const viewedAs = preview.get();
  return {
    // Encoding leaves a token as it is, and keeps a mistyped one from making an invalid header.
    ...(bearer && { authorization: `Bearer ${encodeURIComponent(bearer)}` }),
    ...(viewedAs && { 'baseview-view-as': encodeURIComponent(viewedAs) }),
  };
}
