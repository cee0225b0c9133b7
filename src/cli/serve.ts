import { readFile } from 'node:fs/promises';
import { startServer } from '../server/server.ts';
import { welcome } from './welcome.ts';
import type { CommonOptions } from './with-runtime.ts';

export interface ServeOptions extends CommonOptions {
  readonly port: number;
  readonly host: string;
  readonly sqlPort?: number;
  readonly sqlTlsCert?: string;
  readonly sqlTlsKey?: string;
}

const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** A terminal and npm each pass on the same Ctrl-C. */
const REPEAT_MS = 1000;

export async function serve({ sqlTlsCert, sqlTlsKey, ...options }: ServeOptions): Promise<void> {
  const sqlTls =
    sqlTlsCert && sqlTlsKey
      ? { cert: await readFile(sqlTlsCert, 'utf8'), key: await readFile(sqlTlsKey, 'utf8') }
      : undefined;
  const server = await startServer({ ...options, sqlTls });
  const stopped = stopSignal();
  try {
    const isReady = await Promise.race([server.ready.then(() => true), stopped.then(() => false)]);
    if (isReady) console.log(await welcome(server));
    server.runtime.log.info({ signal: await stopped }, 'Stopping');
  } finally {
    await server.close();
  }
}

/** Gives the first signal to stop. A later one ends the process at once. */
function stopSignal(): Promise<string> {
  return new Promise((resolve) => {
    const listener = (signal: string): void => {
      resolve(signal);
      setTimeout(() => STOP_SIGNALS.map((each) => process.off(each, listener)), REPEAT_MS).unref();
    };
    for (const signal of STOP_SIGNALS) process.on(signal, listener);
  });
}
