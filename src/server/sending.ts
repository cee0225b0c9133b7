import { once } from 'node:events';
import { finished, PassThrough, Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import { type Reply, replyText } from '../api/graphql/execute.ts';
import { byteLength, enclosed, type JsonText } from '../api/graphql/json-text.ts';
import type { Session } from '../api/graphql/session.ts';
import { LARGE_BYTES, reserveMemory } from '../engine/limits/allowance.ts';

/** Proxies close a connection that stays silent, and a client can tell by the silence that the network has gone. */
const HEARTBEAT_MS = 5000;

/** Counts a text against the server's memory until the function that it gives is called. A client that stops reading is dropped. */
function holdWhileSending(bytes: number, { raw }: FastifyReply, { generation }: Session): () => void {
  const hold = reserveMemory();
  hold.resize(bytes);
  raw.setTimeout(generation.model.settings.query_timeout);
  return () => {
    hold.release();
    raw.setTimeout(0);
  };
}

/** What to send as the body. It throws if the server has no room to hold it meanwhile. */
export function payloadOf(body: JsonText, reply: FastifyReply, session: Session): string | Buffer | Readable {
  if (typeof body === 'string' && body.length < LARGE_BYTES) return body;
  const parts = [body].flat();
  const bytes = byteLength(body);
  if (bytes < LARGE_BYTES)
    return Buffer.concat(parts.map((part) => (typeof part === 'string' ? Buffer.from(part) : part)));
  finished(reply.raw, holdWhileSending(bytes, reply, session));
  reply.header('content-length', bytes);
  return Readable.from(parts);
}

/** The graphql-sse protocol, one connection for each operation. Its library would round our numbers. */
export function eventStream(replies: AsyncIterable<Reply>, http: FastifyReply, session: Session): PassThrough {
  const { signal } = session.context;
  const stream = new PassThrough();
  const beat = (): unknown => stream.writableNeedDrain || stream.write(':\n\n');
  const heartbeat = setInterval(beat, HEARTBEAT_MS);
  const pump = async (): Promise<void> => {
    beat();
    for await (const reply of replies) {
      const event = enclosed('event: next\ndata: ', replyText(reply), '\n\n');
      const bytes = byteLength(event);
      const sent = bytes < LARGE_BYTES ? undefined : holdWhileSending(bytes, http, session);
      for (const part of [event].flat()) stream.write(part);
      if (stream.writableNeedDrain) await once(stream, 'drain', { signal }).finally(sent);
      else sent?.();
    }
    stream.end('event: complete\ndata:\n\n');
  };
  // A connection that ends without `complete` makes the client subscribe again.
  pump()
    .catch(() => stream.destroy())
    .finally(() => clearInterval(heartbeat));
  return stream;
}
