// Subscriptions, over the graphql-sse protocol. That library's own client would round large numbers, as it uses JSON.parse.
import { EventSourceParserStream } from 'eventsource-parser/stream';
import type { FormattedExecutionResult } from 'graphql';
import { ApiError, codeOf, dataOf, post, resultOf, type Sending, UNREACHABLE } from './client.ts';
import { parseExactly } from './json.ts';

/** The server sends a comment every five seconds, so a connection that is silent for this long is dead. */
const SILENCE_MS = 12_000;
/** A browser opens six connections to a server for all its tabs, and a stream keeps one to itself. */
export const MOST_STREAMS = 3;
const PAUSE_MS = 2000;
/** A failure of the query itself is less likely to pass, and may have cost the database a lot. */
const LONG_PAUSE_MS = 30_000;

export async function* resultStream(body: object, sending: Sending): AsyncGenerator<FormattedExecutionResult> {
  const ended = new AbortController();
  const signal = AbortSignal.any([ended.signal, ...(sending.signal ? [sending.signal] : [])]);
  let watchdog: ReturnType<typeof setTimeout> | undefined;
  const noteSignOfLife = (): void => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => ended.abort(new ApiError('The connection went silent.', UNREACHABLE)), SILENCE_MS);
  };
  const watched = new TransformStream<string, string>({
    transform(text, next) {
      noteSignOfLife();
      next.enqueue(text);
    },
  });
  try {
    noteSignOfLife();
    const headers = { ...sending.headers, accept: 'text/event-stream' };
    const response = await post('graphql', body, { signal, headers });
    if (!response.ok || !response.body) {
      yield await resultOf(response);
      return;
    }
    const text = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(watched);
    const reader = text.pipeThrough(new EventSourceParserStream()).getReader();
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      if (next.value.event === 'complete') return;
      if (next.value.event === 'next') yield parseExactly(next.value.data) as FormattedExecutionResult;
    }
    throw new ApiError('The connection ended.', UNREACHABLE);
  } catch (error) {
    if (error instanceof ApiError || sending.signal?.aborted) throw error;
    throw ended.signal.reason ?? new ApiError('The connection was lost.', UNREACHABLE);
  } finally {
    clearTimeout(watchdog);
    ended.abort();
  }
}

/** Takes one of the places for a stream that the browser's tabs share, if any is free. Gives the way to free it. */
export async function takeStreamSlot(): Promise<(() => void) | undefined> {
  for (let slot = 0; slot < MOST_STREAMS; slot++) {
    const release = await new Promise<(() => void) | undefined>((taken) => {
      void navigator.locks.request(`baseview:stream:${slot}`, { ifAvailable: true }, (lock) =>
        lock ? new Promise<void>((free) => taken(free)) : taken(undefined),
      );
    });
    if (release) return release;
  }
  return undefined;
}

export type Update<Data> = { readonly data: Data } | { readonly error: Error };

/** Whether the server or the way to it is at fault, and not the query or the caller. */
export const isOutage = (error: unknown): boolean =>
  [UNREACHABLE, 'UNAVAILABLE', 'OVERLOADED'].includes(codeOf(error) ?? '');

function updateOf<Data>(result: FormattedExecutionResult): Update<Data> {
  try {
    return { data: dataOf<Data>(result) };
  } catch (error) {
    return { error: error as Error };
  }
}

/**
 * Gives each answer of a subscription and each failure, and starts again after any, until the signal aborts. A tab
 * that gets no slot hangs up after each answer, and so asks every two seconds.
 */
export async function* follow<Data>(
  subscription: () => Promise<{ query: string; variables: object }>,
  signal: AbortSignal,
): AsyncGenerator<Update<Data>> {
  while (!signal.aborted) {
    // Without HTTPS, a browser has no locks by which its tabs could count their streams.
    const release = isSecureContext ? await takeStreamSlot() : undefined;
    let last: Update<Data> | undefined;
    try {
      for await (const result of resultStream(await subscription(), { signal })) {
        last = updateOf(result);
        yield last;
        if (!release) break;
      }
    } catch (error) {
      last = { error: error as Error };
      yield last;
    } finally {
      release?.();
    }
    const pauseMs = last && 'error' in last && !isOutage(last.error) ? LONG_PAUSE_MS : PAUSE_MS;
    await new Promise((resume) => setTimeout(resume, pauseMs));
  }
}
