import { randomUUID } from 'node:crypto';
import { request, type TextResult } from '../changes/text-query.ts';
import type { Database } from '../db/database.ts';
import { BaseviewError } from '../query/errors.ts';
import { quoteName } from '../sql/print.ts';
import type { Row } from './api.ts';
import { asBaseviewError } from './errors.ts';
import type { Executor, Task } from './executor.ts';
import { readTransaction, reserve } from './transaction.ts';

export interface Cursor {
  fetch(): Promise<TextResult>;
  close(): Promise<void>;
}

const BATCH_ROWS = 5000;

/**
 * The embedded database has one session, which a slow reader must not hold. There the result is stored first, and
 * each batch is fetched in a transaction of its own.
 */
export async function openCursor(database: Database, executor: Executor, task: Task): Promise<Cursor> {
  const name = quoteName(randomUUID());
  const fetchRequest = { ...request(`fetch ${BATCH_ROWS} from ${name}`), once: true };
  const { transaction, plans, close } = await executor.open(task);
  const declarations = plans.map(({ statement: { text, values } }) => ({
    text: `declare ${name} no scroll cursor ${database.embedded ? 'with hold' : ''} for ${text}`,
    values,
    once: true,
  }));
  try {
    await transaction.send([request('set local cursor_tuple_fraction = 1'), ...declarations], {
      last: database.embedded,
    });
  } catch (error) {
    await close(error);
    throw error;
  }
  const only = ([result]: TextResult[]): TextResult => result as TextResult;
  if (!database.embedded) return { fetch: () => transaction.send([fetchRequest]).then(only), close };
  await close();
  return {
    async fetch() {
      const { settings } = task.work.generation.model;
      const connection = await reserve(database.reader, task.signal);
      const short = readTransaction({ database, connection, settings, lock: undefined, signal: task.signal });
      return only(await short.send([fetchRequest], { last: true }).finally(short.end));
    },
    // It fails only if a restart has already dropped the cursor.
    close: () => database.reader.unsafe(`close ${name}`).then(ignore, ignore),
  };
}

function ignore(): void {}

export interface BatchOptions {
  readonly first: TextResult;
  readonly signal: AbortSignal | undefined;
  /** A reader that takes no batch for this long loses the cursor. */
  readonly idleMs: number;
  onEnd(rowCount: number, error: BaseviewError | undefined): void;
}

/** The cursor is closed at the end, on failure, on abort and when idle, even if iteration never begins. */
export function batchesOf(
  cursor: Cursor,
  { first, signal, idleMs, onEnd }: BatchOptions,
): AsyncIterable<readonly Row[]> {
  let rowCount = 0;
  let failure: BaseviewError | undefined;
  let closing: Promise<void> | undefined;
  let fetching: Promise<unknown> = Promise.resolve();
  let idle: NodeJS.Timeout | undefined;

  function end(error?: BaseviewError): Promise<void> {
    if (closing) return closing;
    failure = error;
    clearTimeout(idle);
    signal?.removeEventListener('abort', onAbort);
    closing = fetching
      .then(ignore, ignore)
      .then(() => cursor.close())
      .then(() => onEnd(rowCount, error));
    return closing;
  }
  const onAbort = (): Promise<void> => end(asBaseviewError(signal?.reason));
  function awaitReader(): void {
    const message = `The result was not read for ${idleMs / 1000} seconds (settings.query_timeout), so it was dropped.`;
    idle = setTimeout(() => end(new BaseviewError('TIMEOUT', message)), idleMs).unref();
  }

  async function* read(): AsyncGenerator<readonly Row[]> {
    try {
      for (let rows = first; rows.length > 0; ) {
        rowCount += rows.length;
        yield rows;
        if (rows.length < BATCH_ROWS) return;
        if (failure) throw failure;
        clearTimeout(idle);
        const next = cursor.fetch();
        fetching = next;
        rows = await next;
        awaitReader();
      }
    } catch (error) {
      await end(asBaseviewError(error));
      throw failure;
    } finally {
      await end();
    }
  }

  awaitReader();
  if (signal?.aborted) onAbort();
  else signal?.addEventListener('abort', onAbort);
  return read();
}
