// Apollo Server judges every request: it applies the rules of GraphQL over HTTP, parses and validates the document,
// and serves persisted queries. It executes nothing, as its field-by-field execution is slow
// and rounds numbers.
import { ApolloServer, type ApolloServerPlugin, HeaderMap } from '@apollo/server';
import { ApolloServerErrorCode } from '@apollo/server/errors';
import * as disabled from '@apollo/server/plugin/disabled';
import type { DocumentNode } from 'graphql';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { publicError, RefusedRequest, type ResponseHeaders } from './errors.ts';
import { misplacedFields } from './misplaced.ts';
import { numericVariables } from './numeric-variables.ts';
import type { Api } from './operation.ts';
import type { GraphqlRequest } from './parameters.ts';

/** A client sends its document again if the server has forgotten it, so these need not last. */
const PERSISTED_CHARACTERS = 500_000;

export interface ValidRequest {
  readonly document: DocumentNode;
  /** Those that the response must have, such as the content type that the client prefers. */
  readonly headers: ResponseHeaders;
}

interface ApolloContext {
  readonly found: { document?: DocumentNode };
}

/** The texts of persisted queries by their hashes, in the form that Apollo takes. */
function persistedTexts() {
  const texts = new LRUCache<string, string>({ maxSize: PERSISTED_CHARACTERS, sizeCalculation: (text) => text.length });
  return {
    get: async (hash: string) => texts.get(hash),
    set: async (hash: string, text: string) => void texts.set(hash, text),
    delete: async (hash: string) => texts.delete(hash),
  };
}

/** Takes the valid document, and gives an empty response so that Apollo runs nothing. */
const takeDocument: ApolloServerPlugin<ApolloContext> = {
  requestDidStart: async () => ({
    async responseForOperation({ document, contextValue }) {
      contextValue.found.document = document;
      return { http: { headers: new HeaderMap() }, body: { kind: 'single', singleResult: {} } };
    },
  }),
};

/** Gives a function that validates requests against one schema, and throws `RefusedRequest` for any that fail. */
export function createValidator(api: Api, log: Logger): (request: GraphqlRequest) => Promise<ValidRequest> {
  const apollo = new ApolloServer<ApolloContext>({
    schema: api.schema,
    logger: log,
    introspection: true,
    validationRules: [misplacedFields(api.views), numericVariables],
    persistedQueries: { cache: persistedTexts() },
    // Callers are known by a header, never by a cookie, so a forged request carries no authority.
    csrfPrevention: false,
    stopOnTerminationSignals: false,
    includeStacktraceInErrorResponses: false,
    formatError: (formatted, error) =>
      // By this code a client knows to send the document itself.
      formatted.extensions?.code === ApolloServerErrorCode.PERSISTED_QUERY_NOT_FOUND
        ? formatted
        : publicError(error, { isAdmin: false, log }),
    // To make its keys, the store prints the whole schema, which would make the types of every view.
    documentStore: null,
    plugins: [takeDocument, ...Object.values(disabled).map((plugin) => plugin())],
  });
  const started = apollo.start();

  return async ({ method = 'POST', accept, search = '', parameters }) => {
    await started;
    const found: ApolloContext['found'] = {};
    const { status, headers, body } = await apollo.executeHTTPGraphQLRequest({
      httpGraphQLRequest: {
        method,
        search,
        headers: new HeaderMap(accept ? [['accept', accept]] : []),
        body: parameters,
      },
      context: async () => ({ found }),
    });
    if (found.document && !status) return { document: found.document, headers: [...headers] };
    throw new RefusedRequest(body.kind === 'complete' ? JSON.parse(body.string).errors : [], status, [...headers]);
  };
}
