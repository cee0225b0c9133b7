import { fileURLToPath } from 'node:url';
import fastifyStatic from '@fastify/static';
import type { FastifyInstance } from 'fastify';

/** The same folder whether this file runs from src/ or from dist/. */
const STUDIO = fileURLToPath(new URL('../../dist/studio', import.meta.url));

const OWN_ORIGIN_ONLY = [
  "default-src 'none'",
  "script-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
];

const STUDIO_POLICY = [
  ...OWN_ORIGIN_ONLY,
  "style-src 'self'",
  "img-src 'self'",
  "font-src 'self'",
  "frame-src 'self'",
  "frame-ancestors 'none'",
].join('; ');

/** GraphiQL's editor writes its own style elements, so it has a page to itself, which the studio frames. */
const GRAPHIQL_POLICY = [
  ...OWN_ORIGIN_ONLY,
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data:",
  "font-src 'self' data:",
  "frame-ancestors 'self'",
].join('; ');

const PAGES = [
  { url: '/', file: 'index.html', policy: STUDIO_POLICY },
  { url: '/graphiql.html', file: 'graphiql.html', policy: GRAPHIQL_POLICY },
];

/** Serves the studio's built files. They hold no data, so they need no token. */
export async function registerStudio(app: FastifyInstance): Promise<void> {
  await app.register(async (studio) => {
    studio.addHook('onRequest', async (_request, reply) => {
      reply.headers({ 'referrer-policy': 'no-referrer', 'x-content-type-options': 'nosniff' });
    });
    // An asset's name holds a hash of its content, so it never changes.
    await studio.register(fastifyStatic, {
      root: `${STUDIO}/assets`,
      prefix: '/assets/',
      index: false,
      maxAge: '1y',
      immutable: true,
    });
    for (const { url, file, policy } of PAGES) {
      studio.get(url, (_request, reply) =>
        reply
          .headers({ 'content-security-policy': policy, 'cache-control': 'no-cache' })
          .sendFile(file, STUDIO, { cacheControl: false }),
      );
    }
  });
}
