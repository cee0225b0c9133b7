import { readFileSync } from 'node:fs';
import type { Client } from '../support/client.ts';
import { createProject } from '../support/project.ts';

export const fileOf = (release: string, path: string) => new URL(`${release}/${path}`, import.meta.url);

/** A project with a release's model and files. On the embedded database of a given folder, it uses that one's secret. */
export function projectOf(release: string, embeddedIn?: string) {
  const files = ['semantic/model.yml', 'customers.csv'].map((path) => [path, readFileSync(fileOf(release, path))]);
  const env = { SHOP_TOKEN: 'secret', ...(embeddedIn && { BASEVIEW_JWT_SECRET: undefined }) };
  return createProject({ files: Object.fromEntries(files), env, embeddedIn });
}

export function order(id: number, day: number, status: string, prices: number[]) {
  const lines = prices.map((price) => ({ price }));
  return { event: `${id}/${day}`, id, customer: 1 + (id % 2), at: `2025-03-0${day}T10:00:00Z`, status, lines };
}

export async function send(server: Client, ...events: object[]) {
  const { status } = await server.post('/webhooks/shop', JSON.stringify(events), { authorization: 'Bearer secret' });
  if (status !== 202) throw new Error(`The delivery got ${status}.`);
}
