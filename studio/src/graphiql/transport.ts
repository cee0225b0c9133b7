import type { Transport, TransportRequest, TransportResponse } from '@graphiql/toolkit';
import { type ExecutionResult, type FormattedExecutionResult, getOperationAST, parse } from 'graphql';
import { post, resultOf } from '../api/client.ts';
import { MOST_STREAMS, resultStream, takeStreamSlot } from '../api/streams.ts';

function isSubscription({ query, operationName }: TransportRequest): boolean {
  try {
    return getOperationAST(parse(query), operationName)?.operation === 'subscription';
  } catch {
    // The server reports the syntax error.
    return false;
  }
}

function responseOf(result: FormattedExecutionResult, startedAt: number): TransportResponse {
  return {
    ok: !result.errors,
    body: result as ExecutionResult,
    timing: { totalMs: performance.now() - startedAt },
    size: {},
  };
}

async function sendOnce({ headers, signal, ...body }: TransportRequest): Promise<TransportResponse> {
  const startedAt = performance.now();
  const response = await post('graphql', body, { headers, signal });
  return { ...responseOf(await resultOf(response), startedAt), status: response.status };
}

async function* follow({ headers, signal, ...body }: TransportRequest): AsyncGenerator<TransportResponse> {
  const startedAt = performance.now();
  const release = isSecureContext ? await takeStreamSlot() : () => undefined;
  if (!release)
    throw new Error(`This browser has ${MOST_STREAMS} subscriptions open. End one, or turn off Live in a tab.`);
  try {
    for await (const result of resultStream(body, { headers, signal })) yield responseOf(result, startedAt);
  } finally {
    release();
  }
}

/** Sends as the rest of the studio does: with the session's token, and keeping every digit of the answer. */
export const transport: Transport = {
  url: new URL('graphql', location.href).href,
  method: 'POST',
  supportedMethods: ['POST'],
  send: (request) => (isSubscription(request) ? follow(request) : sendOnce(request)),
};
