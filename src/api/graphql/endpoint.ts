// The way of every GraphQL request, whether it comes as HTTP, as a subscription or from the command line:
// check its limits, let Apollo validate it, and prepare it as an operation, which the caller then executes.
import { LRUCache } from 'lru-cache';
import { remember } from '../../query/collections.ts';
import { createValidator, type ValidRequest } from './apollo.ts';
import type { ResponseHeaders } from './errors.ts';
import { checkDocument, checkNesting } from './limits.ts';
import { type Operation, prepareOperation } from './operation.ts';
import { type GraphqlRequest, type HttpRequest, readRequest } from './parameters.ts';
import { ViewTypeStore } from './schema/view-type-store.ts';
import { apiFor, type Session } from './session.ts';

/** Without their types, schemas are weighed by their views. A view here, or a field there, takes a few kilobytes. */
const CACHED_SCHEMAS = { max: 200, maxSize: 100_000 };
const STORED_FIELDS = 50_000;
/** A parsed document takes some fifty times the memory of its text. */
const CACHED_DOCUMENT_CHARACTERS = 200_000;
const CACHED_REQUESTS = { max: 2_000, maxSize: 200_000 };

export interface PreparedRequest {
  readonly operation: Operation;
  readonly headers: ResponseHeaders;
}

/** Prepares requests for all the callers who have one schema. Both methods throw if the request cannot be run. */
export interface Endpoint {
  readonly viewCount: number;
  prepare(request: GraphqlRequest): Promise<PreparedRequest>;
  /** Remembers the outcome by the request's text, so that a repeated request is not even read. */
  prepareHttp(request: HttpRequest): Promise<PreparedRequest>;
}

/** A document is valid for one schema, so each schema has an Apollo server of its own. */
export function createEndpoints(): (session: Session) => Endpoint {
  const endpoints = new LRUCache<string, Endpoint>({
    ...CACHED_SCHEMAS,
    sizeCalculation: ({ viewCount }) => Math.min(CACHED_SCHEMAS.maxSize, viewCount + 1),
  });
  let generation: number | undefined;
  let store = new ViewTypeStore();
  return (session) => {
    const isFull = store.fieldCount > STORED_FIELDS;
    if (isFull) store = new ViewTypeStore();
    // A schema holds the types that it has used, so they are only freed together.
    if (isFull || generation !== session.generation.id) endpoints.clear();
    generation = session.generation.id;
    return remember(endpoints, session.access.schemaKey, () => createEndpoint(session, store));
  };
}

export function createEndpoint(session: Session, store?: ViewTypeStore): Endpoint {
  const api = apiFor(session, store);
  const validate = createValidator(api, session.log);
  const prepared = new LRUCache<string, PreparedRequest>({
    ...CACHED_REQUESTS,
    sizeCalculation: (_, key) => key.length,
  });

  const valid = new LRUCache<string, ValidRequest>({
    maxSize: CACHED_DOCUMENT_CHARACTERS,
    sizeCalculation: ({ document }, key) => Math.max(document.loc?.end ?? 0, key.length),
  });

  async function judge(request: GraphqlRequest, key: string): Promise<ValidRequest> {
    const { query } = request.parameters;
    if (query && typeof query === 'string') checkDocument(query, api.schema);
    const verdict = await validate(request);
    valid.set(key, verdict);
    return verdict;
  }

  async function prepare(request: GraphqlRequest): Promise<PreparedRequest> {
    const key = withoutVariables(request);
    const { document, headers } = valid.get(key) ?? (await judge(request, key));
    return { operation: prepareOperation(api, document, request.parameters), headers };
  }

  async function prepareHttp(request: HttpRequest): Promise<PreparedRequest> {
    const key = `${request.method} ${request.accept} ${request.search}\n${request.body}`;
    const known = prepared.get(key);
    if (known) return known;
    const outcome = await prepare(readRequest(request));
    prepared.set(key, outcome);
    return outcome;
  }

  return { viewCount: api.views.size, prepare, prepareHttp };
}

/** All that Apollo judges a request by. Of the variables it asks only that they are an object. */
function withoutVariables({ method, accept, search, parameters }: GraphqlRequest): string {
  const { variables, ...others } = parameters;
  checkNesting(others, 'The parameters');
  const kind = Array.isArray(variables) ? 'list' : typeof variables;
  const names = search ? [...new URLSearchParams(search).keys()] : [];
  return JSON.stringify([method, accept, names, kind, others]);
}
