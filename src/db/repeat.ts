import { setTimeout as sleep } from 'node:timers/promises';

/** Runs a step again and again, with a pause before each. Returns a function that stops it and waits for the last. */
export function repeat(
  pauseMs: number,
  step: () => Promise<unknown>,
  onFailure: (error: unknown) => void,
): () => Promise<void> {
  const stopping = new AbortController();
  const paused = (): Promise<boolean> => sleep(pauseMs, true, { signal: stopping.signal }).catch(() => false);
  const loop = (async () => {
    // An outage is reported when it begins, and not at every step.
    let failing = false;
    while (await paused()) {
      try {
        await step();
        failing = false;
      } catch (error) {
        if (!failing && !stopping.signal.aborted) onFailure(error);
        failing = true;
      }
    }
  })();
  return () => {
    stopping.abort();
    return loop;
  };
}
