import { randomUUID } from 'node:crypto';
import type { Request } from './sender.ts';

export const CONNECTIONS = 64;
export const SECRET = 'a secret';
export const MODEL = `
webhooks:
  app: { provider: token, secret_env: SECRET, event_id: id }
  wide: { provider: github, secret_env: SECRET }
tables:
  clicks: { webhook: app, measures: { n: count(*) } }
  wide: { webhook: wide, root: pull_request, key: id, version: updated_at, measures: { n: count(*) } }
views:
  clicks: { base: clicks, fields: { n: clicks.n } }
  wide: { base: wide, fields: { n: wide.n } }`;

export function click(n: number): Request {
  const body = `{"id":"${randomUUID()}","type":"click","page":"/p/${n % 100}","user":{"id":${n % 5000}},"at":"2025-01-01T10:00:00Z"}`;
  return { headers: `authorization: Bearer ${SECRET}\r\n`, body: Buffer.from(body) };
}
