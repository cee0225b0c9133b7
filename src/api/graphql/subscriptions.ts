import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { OperationTypeNode } from 'graphql';
import { tokenExpired } from '../../access/tokens.ts';
import { mayPass } from '../../engine/watch.ts';
import { contextFor, executeOperation, type Reply, refusal } from './execute.ts';
import type { Operation } from './operation.ts';
import { openSession, type Session } from './session.ts';

/** A timer cannot wait longer than this. */
const LONGEST_WAIT_MS = 2 ** 31 - 1;
const RETRY_MS = 1000;

/**
 * Gives a subscription's result now and whenever it changes, until the session's signal aborts or an error ends it.
 * When the model is reloaded, the caller's access and the document are worked out again by `prepare`.
 */
export async function* follow(first: Session, prepare: (session: Session) => Promise<Operation>): AsyncIterable<Reply> {
  const { services, context } = first;
  const expiresAt = context.caller.expiresAt ?? Number.POSITIVE_INFINITY;
  let last: Reply | undefined;
  while (!context.signal?.aborted) {
    const round = new AbortController();
    const endRound = (): void => round.abort();
    const stopListening = services.models.onChange(endRound);
    const timer = setTimeout(endRound, Math.min(expiresAt - Date.now(), LONGEST_WAIT_MS));
    context.signal?.addEventListener('abort', endRound);
    try {
      if (Date.now() >= expiresAt) throw tokenExpired();
      const session = openSession(services, { ...context, signal: round.signal });
      const operation = await prepare(session);
      for await (const reply of replies(operation, session)) {
        if (round.signal.aborted) break;
        if (!isDeepStrictEqual(reply, last)) yield reply;
        last = reply;
      }
      if (!round.signal.aborted) return;
    } catch (error) {
      yield refusal(error, first);
      return;
    } finally {
      endRound();
      stopListening();
      clearTimeout(timer);
      context.signal?.removeEventListener('abort', endRound);
    }
  }
}

async function* replies(operation: Operation, session: Session): AsyncIterable<Reply> {
  const [field] = operation.fields;
  if (operation.type !== OperationTypeNode.SUBSCRIPTION || field?.kind !== 'tile' || !field.tile.queries.length) {
    yield await executeOperation(operation, session);
    return;
  }
  const context = contextFor(operation, session);
  // A view that waits for its data, or a database that is away, is reported and then asked again.
  while (!context.signal?.aborted) {
    try {
      for await (const answers of session.services.engine.watch(field.tile.queries, context)) {
        yield await executeOperation(operation, session, async () => answers);
      }
      return;
    } catch (error) {
      yield await executeOperation(operation, session, () => Promise.reject(error));
      if (!mayPass(error)) return;
    }
    await sleep(RETRY_MS, undefined, { signal: context.signal }).catch(() => undefined);
  }
}
