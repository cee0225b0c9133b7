import { readFileSync } from 'node:fs';

/** What Baseview says of itself, from its package.json. */
export const PACKAGE: { readonly version: string; readonly description: string } = JSON.parse(
  readFileSync(new URL('../../package.json', import.meta.url), 'utf8'),
);
