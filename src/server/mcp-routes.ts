import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { refusal } from '../api/graphql/execute.ts';
import { readJson } from '../api/graphql/parameters.ts';
import { openSession } from '../api/graphql/session.ts';
import type { McpHandler } from '../api/mcp/http.ts';
import { BaseviewError } from '../query/errors.ts';
import { contextOf, refuse, registerApiRoutes } from './api-scope.ts';
import type { Runtime } from './runtime.ts';

const METADATA = '/.well-known/oauth-protected-resource';
const LOCAL_ORIGIN = /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/;

/** Serves MCP over Streamable HTTP. Every request stands alone, so any server behind a load balancer can answer it. */
export function registerMcp(app: FastifyInstance, runtime: Runtime): void {
  const { log, tokens } = runtime;
  let handler: Promise<McpHandler> | undefined;

  async function serve(request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
    try {
      checkOrigin(request, runtime);
      const session = openSession(runtime, await contextOf(request, reply, runtime));
      const body = typeof request.body === 'string' ? readJson(request.body, 'The body') : undefined;
      // The SDK is loaded with the first request, so that servers without agents start no slower.
      handler ??= import('../api/mcp/http.ts').then(({ createHttpHandler }) => createHttpHandler(runtime));
      const handle = await handler;
      for (const [name, value] of Object.entries(reply.getHeaders())) reply.raw.setHeader(name, value ?? '');
      return handle(request.raw, reply.hijack().raw, session, body);
    } catch (error) {
      // The challenge tells a client where to learn who issues tokens.
      if (tokens.jwks)
        reply.header('www-authenticate', `Bearer resource_metadata="${addressOf(request)}${METADATA}/mcp"`);
      return refuse(reply, refusal(error, { isAdmin: false, log }));
    }
  }

  registerApiRoutes(app, log, (scope) =>
    scope.route({ method: ['GET', 'POST', 'DELETE'], url: '/mcp', handler: serve }),
  );
  const issuer = tokens.jwks?.issuer;
  for (const url of issuer ? [METADATA, `${METADATA}/mcp`] : []) {
    app.get(url, async (request) => ({
      resource: `${addressOf(request)}/mcp`,
      authorization_servers: [issuer],
      bearer_methods_supported: ['header'],
      resource_name: 'Baseview',
    }));
  }
}

/** A page on another site could otherwise reach a local server, by having its own name resolve to this machine. */
function checkOrigin({ headers: { origin } }: FastifyRequest, { models }: Runtime): void {
  const allowed = models.current().model.settings.cors_origins;
  if (!origin || LOCAL_ORIGIN.test(origin) || allowed.includes(origin) || allowed.includes('*')) return;
  throw new BaseviewError('FORBIDDEN', 'This origin may not use MCP. Add it to settings.cors_origins.');
}

/** The address at which the client reached this server, also through a proxy that ends TLS. */
function addressOf({ headers, host, protocol }: FastifyRequest): string {
  const address = `${String(headers['x-forwarded-proto']).startsWith('https') ? 'https' : protocol}://${host}`;
  return URL.canParse(address) ? new URL(address).origin.replaceAll('"', '') : '';
}
