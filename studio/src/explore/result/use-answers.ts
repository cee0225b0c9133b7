import { useEffect, useEffectEvent, useState, useSyncExternalStore } from 'react';
import { useCatalog } from '../../api/catalog.ts';
import { isOutage, type Update } from '../../api/streams.ts';

export interface Answering<Data> {
  /** While `waiting` or after a `lapse`, this is an earlier answer. */
  readonly data: Data | undefined;
  readonly error: Error | null;
  readonly waiting: boolean;
  /** Why a live answer is no longer current, and since when. */
  readonly lapse?: { readonly error: Error; readonly since: Date };
  readonly refetch: () => void;
}

interface Asking<Data> {
  /** Differs between any two questions. */
  readonly question: string;
  readonly live: boolean;
  /** Gives one answer or, if live, all of them until the signal aborts. */
  readonly updates: (signal: AbortSignal) => AsyncIterable<Update<Data>>;
}

interface Received<Data> extends Pick<Answering<Data>, 'data' | 'error' | 'lapse'> {
  readonly round?: string;
  readonly question?: string;
}

function followVisibility(listener: () => void): () => void {
  document.addEventListener('visibilitychange', listener);
  return () => document.removeEventListener('visibilitychange', listener);
}

function after<Data>(last: Received<Data>, update: Update<Data>, { question, live }: Asking<Data>): Received<Data> {
  if ('data' in update) return { question, data: update.data, error: null };
  const { error } = update;
  const keepsAnswer = live && isOutage(error) && last.question === question && last.data !== undefined;
  if (!keepsAnswer) return { question, data: undefined, error };
  return { ...last, lapse: { error, since: last.lapse?.since ?? new Date() } };
}

/** Asks again whenever the question or the model changes. A live tab that is out of sight rests until it is shown. */
export function useAnswers<Data>(asking: Asking<Data>): Answering<Data> {
  const [received, setReceived] = useState<Received<Data>>({ data: undefined, error: null });
  const [reruns, setReruns] = useState(0);
  const isResting = useSyncExternalStore(followVisibility, () => asking.live && document.hidden);
  const round = JSON.stringify([asking.question, asking.live, useCatalog().version, reruns]);
  const receive = useEffectEvent(async (asked: string, signal: AbortSignal) => {
    for await (const update of asking.updates(signal)) {
      if (signal.aborted) return;
      setReceived((last) => ({ ...after(last, update, asking), round: asked }));
    }
  });
  useEffect(() => {
    if (isResting) return undefined;
    const ended = new AbortController();
    void receive(round, ended.signal);
    return () => {
      ended.abort();
      setReceived((last) => ({ ...last, round: undefined }));
    };
  }, [round, isResting]);
  const waiting = received.round !== round;
  const { data, error, lapse } = received;
  return {
    data,
    error: waiting ? null : error,
    waiting,
    lapse: waiting ? undefined : lapse,
    refetch: () => setReruns(reruns + 1),
  };
}
