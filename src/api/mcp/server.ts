// The Model Context Protocol, through which AI agents read the model. The same tools are served over HTTP and stdio.

import { type CallToolResult, fromJsonSchema, type jsonSchemaValidator, McpServer } from '@modelcontextprotocol/server';
import type { GraphQLSchema } from 'graphql';
import { remember } from '../../query/collections.ts';
import { badQuery } from '../../query/errors.ts';
import { parseExactJson } from '../../query/input/exact-json.ts';
import { type InputObject, readObject } from '../../query/input/readers.ts';
import type { Endpoint } from '../graphql/endpoint.ts';
import { RefusedRequest } from '../graphql/errors.ts';
import { executeOperation, refusal } from '../graphql/execute.ts';
import { asString } from '../graphql/json-text.ts';
import { checkNesting } from '../graphql/limits.ts';
import { fixedSchema } from '../graphql/schema/fixed.ts';
import type { Services, Session } from '../graphql/session.ts';
import { PACKAGE } from '../package.ts';
import { inputSchemaOf } from './input-schemas.ts';
import { type AskApi, TOOLS, type Tool } from './tools.ts';

export interface McpOptions {
  readonly log: Services['log'];
  /** The grains of the model's own calendars that the caller can use. */
  readonly ownGrains: readonly string[];
  endpointFor(session: Session): Endpoint;
  /** Is called for each use of a tool, so that a long connection follows the model and its token's expiry. */
  withSession(signal: AbortSignal, work: (session: Session) => Promise<object>): Promise<object>;
}

const INSTRUCTIONS =
  'Baseview answers business questions exactly, from views that an admin has defined. Call list_views, then ' +
  'describe_view, then query. You see only the fields and rows that your user may see.';

/** The API checks the arguments itself, and its errors say how to mend them, as a JSON Schema validator's do not. */
const LEAVE_TO_THE_API: jsonSchemaValidator = {
  getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
};

/** There is one schema for each set of own grains, and most models have none. */
const definitions = new WeakMap<GraphQLSchema, ReturnType<typeof define>>();

function define(schema: GraphQLSchema) {
  return TOOLS.map((tool) => ({
    tool,
    title: tool.title,
    description: tool.description,
    inputSchema: fromJsonSchema<InputObject>(inputSchemaOf(tool.inputs(schema)), LEAVE_TO_THE_API),
    annotations: { readOnlyHint: true, idempotentHint: true, openWorldHint: false },
  }));
}

export function createMcpServer(options: McpOptions): McpServer {
  const schema = fixedSchema(false, options.ownGrains);
  const capabilities = { tools: { listChanged: false } };
  const server = new McpServer(
    { name: 'baseview', version: PACKAGE.version },
    { instructions: INSTRUCTIONS, capabilities },
  );
  for (const { tool, ...definition } of remember(definitions, schema, () => define(schema))) {
    server.registerTool(tool.name, definition, (input, { mcpReq }) => callTool(tool, input, mcpReq.signal, options));
  }
  return server;
}

async function callTool(tool: Tool, input: unknown, signal: AbortSignal, options: McpOptions): Promise<CallToolResult> {
  try {
    const names = tool.inputs(fixedSchema(false)).map(({ name }) => name);
    const given = readObject(input ?? {}, `The input of ${tool.name}`, names);
    checkNesting(given);
    refuseRoundedNumbers(given);
    const result = await options.withSession(signal, (session) => tool.call(given, askAs(session, options)));
    const text = JSON.stringify(result, withoutNulls);
    return { content: [{ type: 'text', text }], structuredContent: JSON.parse(text) };
  } catch (error) {
    const { errors = [] } = refusal(error, { isAdmin: false, log: options.log });
    const lines = errors.map(({ message, extensions }) => `${extensions.code}: ${inToolTerms(message)}`);
    return { isError: true, content: [{ type: 'text', text: lines.join('\n') }] };
  }
}

/** Each input of a tool is passed to the API as a variable of the same name. */
function inToolTerms(message: string): string {
  return message.replace(/^Variable "\$/, 'The input "');
}

function askAs(session: Session, { endpointFor }: McpOptions): AskApi {
  return async <Data>(query: string, variables: InputObject = {}) => {
    const { operation } = await endpointFor(session).prepare({ parameters: { query, variables } });
    const { data = 'null', errors } = await executeOperation(operation, session);
    if (errors) throw new RefusedRequest(errors, undefined, []);
    return parseExactJson(asString(data)) as Data;
  };
}

/** The protocol's JSON has already been read as doubles, so a long whole number may no longer be the one that was sent. */
function refuseRoundedNumbers(input: InputObject): void {
  JSON.stringify(input, (_, value) => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
    throw badQuery('A number of 16 digits or more loses its last digits in JSON. Send it as a string.');
  });
}

/** Leaves out the keys that say nothing. A null in a list, such as a row, stays. */
function withoutNulls(_: string, value: unknown): unknown {
  return value ?? undefined;
}
