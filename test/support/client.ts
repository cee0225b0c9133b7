import { createHmac } from 'node:crypto';

export const JWT_SECRET = 'a-secret-for-tests-that-is-long-enough';
export const ADMIN_CLAIMS = { profiles: ['baseview:admin'] };

type Claims = Record<string, unknown>;

/** Signed by hand, so that the product's own signing is not tested against itself. Lasts an hour unless `exp` is given. */
export function token(claims: Claims = ADMIN_CLAIMS, secret = JWT_SECRET): string {
  const encode = (value: unknown) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const body = `${encode({ alg: 'HS256', typ: 'JWT' })}.${encode({ exp: Math.floor(Date.now() / 1000) + 3600, ...claims })}`;
  return `${body}.${createHmac('sha256', secret).update(body).digest('base64url')}`;
}

export interface AskOptions {
  /** Claims, a ready token, or null for no token. The default is the admin. */
  readonly as?: Claims | string | null;
  readonly variables?: Record<string, unknown>;
  readonly signal?: AbortSignal;
}

/** Talks to a running server over HTTP. */
export function clientOf(url: string) {
  const post = (path: string, body: RequestInit['body'], headers: Record<string, string> = {}, signal?: AbortSignal) =>
    fetch(url + path, { method: 'POST', body, signal, headers: { 'content-type': 'application/json', ...headers } });

  /** Takes a document or one bare root field, and gives `{ data, errors, raw, status }`. */
  async function graphql(text: string, { as = ADMIN_CLAIMS, variables, signal }: AskOptions = {}) {
    const query = /^\s*(\{|#|(query|mutation|subscription|fragment)\s*[\w{]|query\s*\(\s*\$)/.test(text)
      ? text
      : `{ ${text} }`;
    const headers = as === null ? undefined : { authorization: `Bearer ${typeof as === 'string' ? as : token(as)}` };
    const response = await post('/graphql', JSON.stringify({ query, variables }), headers, signal);
    const raw = await response.text();
    return { ...JSON.parse(raw), raw, status: response.status };
  }

  /** The first root field's value. Any error throws. */
  async function result(text: string, options?: AskOptions) {
    const { data, errors, raw } = await graphql(text, options);
    if (errors || !data) throw new Error(`The query failed: ${raw.slice(0, 2000)}`);
    return data[Object.keys(data)[0] ?? ''];
  }

  const rows = async (text: string, options?: AskOptions) => (await result(text, options)).rows;
  return { url, token, post, graphql, result, rows };
}

export type Client = ReturnType<typeof clientOf>;
