import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

/** One run of PGlite. It takes one request at a time. */
export interface Backend {
  /** Sends protocol messages, and gives all that Postgres wrote in reply. Rejects if the backend has ended. */
  exchange(messages: Uint8Array): Promise<Uint8Array>;
  /** Shuts down cleanly, so that the next start has nothing to recover. */
  close(): Promise<void>;
  /** Stops even in the middle of a statement. */
  kill(): Promise<unknown>;
}

export async function startBackend(folder: string): Promise<Backend> {
  const worker = new Worker(new URL('./worker.js', import.meta.url), { workerData: folder });
  const ended = new AbortController();
  worker.on('error', console.error).on('exit', () => ended.abort());
  const reply = async (): Promise<Uint8Array> => (await once(worker, 'message', { signal: ended.signal }))[0];
  const ask = (request: Uint8Array | 'close'): Promise<Uint8Array> => {
    worker.postMessage(request);
    return reply();
  };
  await reply();
  return { exchange: ask, close: async () => void (await ask('close')), kill: () => worker.terminate() };
}
