import { expect } from '@jest/globals';
import type { Page } from 'playwright-core';
import { eventually } from '../support/index.ts';

/** Collects what should never happen on any page: a crash, a breach of the policy, an alert, or a call elsewhere. */
export function watch(page: Page, origin: string): string[] {
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on(
    'console',
    (message) => message.text().includes('Content Security Policy') && faults.push(message.text().slice(0, 300)),
  );
  page.on(
    'request',
    (request) => /^http/.test(request.url()) && !request.url().startsWith(origin) && faults.push(request.url()),
  );
  return faults;
}

/** The text of the rendered cells, below the heading. */
export function cellsOf(page: Page, table = 'Result'): Promise<string[][]> {
  return page
    .getByRole('table', { name: table, exact: true })
    .locator('tr:has(td)')
    .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent)));
}

export async function expectCells(page: Page, expected: unknown, table?: string): Promise<void> {
  await eventually(async () => expect(await cellsOf(page, table)).toEqual(expected));
}
