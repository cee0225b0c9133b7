import type { IncomingMessage, ServerResponse } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { visibleGrains } from '../../plan/calendars/own-grains.ts';
import { createEndpoints } from '../graphql/endpoint.ts';
import type { Services, Session } from '../graphql/session.ts';
import { createMcpServer } from './server.ts';

/** Answers one request, whose caller is known and whose body has been read. */
export type McpHandler = (
  request: IncomingMessage,
  response: ServerResponse,
  session: Session,
  body: unknown,
) => Promise<void>;

export function createHttpHandler({ log }: Services): McpHandler {
  const endpointFor = createEndpoints();
  const handler = createMcpHandler(
    ({ authInfo }) => {
      const session = authInfo?.extra?.session as Session;
      const ownGrains = visibleGrains(session.access);
      return createMcpServer({ log, ownGrains, endpointFor, withSession: (_, work) => work(session) });
    },
    { onerror: (error) => log.debug({ err: error }, 'An MCP request was refused') },
  );
  const handle = toNodeHandler(handler);
  return (request, response, session, body) => {
    // The SDK hands a request's `auth` to the function above.
    const auth = { token: '', clientId: session.context.caller.subject ?? '', scopes: [], extra: { session } };
    return handle(Object.assign(request, { auth }), response, body);
  };
}
