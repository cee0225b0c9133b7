import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { FILE_FORMATS } from '../engine/formats/formats.ts';
import { refusal } from '../graphql/execute.ts';
import { readJson } from '../graphql/parameters.ts';
import { openSession } from '../graphql/session.ts';
import { badQuery } from '../query/errors.ts';
import { parseQueryInput } from '../query/input/query.ts';
import { oneOf, readObject } from '../query/input/shapes.ts';
import { type ApiRuntime, contextOf, refuse, registerApiRoutes } from './api-scope.ts';

const readFormat = oneOf(Object.keys(FILE_FORMATS) as (keyof typeof FILE_FORMATS)[]);

export function registerExport(app: FastifyInstance, runtime: ApiRuntime): void {
  const { log, verifier, engine } = runtime;

  async function handler(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    let isAdmin = false;
    try {
      const { context, access, generation } = openSession(runtime, await contextOf(request, reply, verifier));
      isAdmin = access.isAdmin;
      const { format = 'csv', ...input } = readObject(readJson(String(request.body ?? ''), 'The body'), 'The body');
      const extension = readFormat(format, 'format');
      const query = parseQueryInput(input, access.views);
      if (!query.columns.length) throw badQuery('An export needs at least one entry in "fields".');
      const { contentType, write } = FILE_FORMATS[extension];
      const numbersAsStrings = generation.model.settings.exact_numbers === 'strings';
      const chunks = await started(write(await engine.stream(query, context), { numbersAsStrings }));
      reply.type(contentType).header('content-disposition', `attachment; filename="${query.view}.${extension}"`);
      const file = Readable.from(chunks, { objectMode: false });
      file.once('error', (err) => {
        log.warn({ err, requestId: request.id }, 'An export failed midway');
        // Proxies often speak HTTP/1.0, in which a connection that merely closes marks the end of a whole file.
        request.socket.resetAndDestroy();
      });
      return reply.send(file);
    } catch (error) {
      return refuse(reply, refusal(error, { isAdmin, log }));
    }
  }

  registerApiRoutes(app, log, (scope) => scope.post('/export', handler));
}

/** Waits for the first chunk, so that an early failure still gets a status and a message. */
async function started<Chunk>(chunks: AsyncIterable<Chunk>): Promise<AsyncIterable<Chunk>> {
  const iterator = chunks[Symbol.asyncIterator]();
  const first = await iterator.next();
  return (async function* () {
    if (first.done) return;
    yield first.value;
    yield* { [Symbol.asyncIterator]: () => iterator };
  })();
}
