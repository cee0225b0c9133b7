import type { FormattedExecutionResult } from 'graphql';
import { parseExactly } from './json.ts';
import { dropToken, sessionHeaders, token } from './session.ts';

export const UNREACHABLE = 'UNREACHABLE';

export class ApiError extends Error {
  readonly code: string | undefined;

  constructor(message: string, code?: string) {
    super(message);
    this.code = code;
  }
}

export function codeOf(error: unknown): string | undefined {
  return error instanceof ApiError ? error.code : undefined;
}

export interface Sending {
  readonly signal?: AbortSignal;
  readonly headers?: Record<string, string>;
}

export async function post(path: string, body: unknown, { signal, headers }: Sending = {}): Promise<Response> {
  const allHeaders = new Headers({ 'content-type': 'application/json', ...sessionHeaders() });
  for (const [name, value] of Object.entries(headers ?? {})) allHeaders.set(name, value);
  const sentToken = allHeaders.get('authorization') === sessionHeaders().authorization ? token.get() : null;
  const response = await fetch(path, { method: 'POST', headers: allHeaders, body: JSON.stringify(body), signal }).catch(
    (error: unknown) => {
      if (signal?.aborted) throw error;
      throw new ApiError('The server did not answer. Check that Baseview is running.', UNREACHABLE);
    },
  );
  if (response.status === 401) dropToken(sentToken, errorOf(await resultOf(response.clone())).message);
  return response;
}

export async function resultOf(response: Response): Promise<FormattedExecutionResult> {
  if (!response.headers.get('content-type')?.includes('json')) {
    throw new ApiError(`The server answered with status ${response.status}.`, UNREACHABLE);
  }
  return parseExactly(await response.text()) as FormattedExecutionResult;
}

export function errorOf({ errors }: FormattedExecutionResult): ApiError {
  const [first] = errors ?? [];
  return new ApiError(first?.message ?? 'The server gave no answer.', first?.extensions?.code as string | undefined);
}

export function dataOf<Data>(result: FormattedExecutionResult): Data {
  if (result.errors?.length || !result.data) throw errorOf(result);
  return result.data as Data;
}

export async function request<Data>(query: string, variables: object = {}, signal?: AbortSignal): Promise<Data> {
  return dataOf(await resultOf(await post('graphql', { query, variables }, { signal })));
}
