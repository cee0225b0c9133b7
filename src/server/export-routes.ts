import { once } from 'node:events';
import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { refusal } from '../api/graphql/execute.ts';
import { readJson } from '../api/graphql/parameters.ts';
import { openSession } from '../api/graphql/session.ts';
import { readQuery } from '../api/read-query.ts';
import { FILE_FORMATS } from '../formats/formats.ts';
import { badQuery } from '../query/errors.ts';
import { oneOf, optional, readBoolean, readName, readObject } from '../query/input/readers.ts';
import type { Query } from '../query/query.ts';
import { type ApiRuntime, contextOf, refuse, registerApiRoutes } from './api-scope.ts';

const readFormat = oneOf(Object.keys(FILE_FORMATS) as (keyof typeof FILE_FORMATS)[]);

export function registerExport(app: FastifyInstance, runtime: ApiRuntime): void {
  const { log, engine } = runtime;

  async function handler(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    let isAdmin = false;
    try {
      const { context, access, generation } = openSession(runtime, await contextOf(request, reply, runtime));
      isAdmin = access.isAdmin;
      const {
        format = 'csv',
        bom,
        headings,
        ...input
      } = readObject(readJson(String(request.body ?? ''), 'The body'), 'The body');
      const extension = readFormat(format, 'format');
      const query = readQuery(input, access.views);
      if (!query.columns.length) throw badQuery('An export needs at least one entry in "fields".');
      const { contentType, write } = FILE_FORMATS[extension];
      const { exact_numbers, query_timeout } = generation.model.settings;
      const options = { bom: optional(bom, 'bom', readBoolean), numbersAsStrings: exact_numbers === 'strings' };
      const headingOf = readHeadings(headings, query);
      const stream = await engine.stream(query, context);
      const columns = stream.columns.map((column) => ({ ...column, alias: headingOf(column.alias) }));
      const file = await started(write({ ...stream, columns }, options));
      reply.type(contentType).header('content-disposition', `attachment; filename="${query.view}.${extension}"`);
      // Rows may be waiting in a temporary file, which a stalled download must not hold on to.
      reply.raw.setTimeout(query_timeout, () => file.destroy(new Error('The download stalled.')));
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

/** Reads `headings`, which gives some columns other names in the file. */
function readHeadings(input: unknown, { columns }: Query): (alias: string) => string {
  const aliases = columns.map(({ alias }) => alias);
  const given = Object.entries(readObject(input ?? {}, 'headings', aliases));
  const headings = new Map(given.map(([alias, heading]) => [alias, readName(heading, `headings.${alias}`)]));
  const headingOf = (alias: string): string => headings.get(alias) ?? alias;
  if (new Set(aliases.map(headingOf)).size < aliases.length)
    throw badQuery('No two columns may have the same heading.');
  return headingOf;
}

/** Waits for the first chunk, so that an early failure still gets a status and a message. */
async function started(chunks: AsyncIterable<string | Uint8Array>): Promise<Readable> {
  const file = Readable.from(chunks, { objectMode: false });
  await once(file, 'readable');
  return file;
}
