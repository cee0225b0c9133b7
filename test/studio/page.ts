import { afterEach, expect } from '@jest/globals';
import type { Page } from 'playwright-core';
import { eventually, token } from '../support/index.ts';
import { chromiumPath, launch } from './chromium.ts';

/** Collects what should never happen on any page: a crash, a breach of the policy, an alert, or a call elsewhere. */
function watch(page: Page, origin: string, faults: string[]): void {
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
}

/** The first tab of a new browser. A fault in any of its tabs fails the test. Without Chromium, its tests are skipped. */
export async function openPage(origin: string): Promise<Page> {
  if (!chromiumPath) return undefined;
  const context = await (await launch()).newContext({
    viewport: { width: 1400, height: 1000 },
    // A zone unlike the model's, so that a time read in the browser's zone shows.
    timezoneId: 'America/Los_Angeles',
    permissions: ['clipboard-read', 'clipboard-write'],
  });
  context.setDefaultTimeout(20_000);
  const faults: string[] = [];
  context.on('page', (page) => watch(page, origin, faults));
  afterEach(() => expect(faults.splice(0)).toEqual([]));
  return context.newPage();
}

/** What a user does on a page of the studio, and sees there. */
export function userOf(page: Page, origin: string) {
  const go = (address: string) => page.goto(`${origin}/#${address}`);
  const button = (name: string) => page.getByRole('button', { name, exact: true });
  /** The text of the rendered cells, below the heading. */
  const cells = (table = 'Result'): Promise<string[][]> =>
    page
      .getByRole('table', { name: table, exact: true })
      .locator('tr:has(td)')
      .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent)));
  return {
    go,
    button,
    cells,
    field: (name: string) =>
      page.getByRole('complementary', { name: 'Fields' }).getByRole('button', { name, exact: true }),
    sees: (text: string | RegExp) => page.getByText(text).first().waitFor(),
    expectCells: (expected: unknown, table?: string) =>
      eventually(async () => expect(await cells(table)).toEqual(expected)),
    explore(fields: (string | object)[], rest = {}) {
      const picked = fields.map((name) => (typeof name === 'string' ? { name } : name));
      return go(`/explore?q=${encodeURIComponent(JSON.stringify({ view: 'sales', fields: picked, ...rest }))}`);
    },
    async signIn(claims?: Record<string, unknown>) {
      await go(`token=${token(claims)}`);
      await page.getByRole('heading', { name: /^Explore / }).waitFor();
    },
    /** Gives the text that one entry of the Code menu copies. */
    async copy(entry: string) {
      await button('Code').click();
      await button(entry).click();
      await button('Copy').click();
      await button('Copied').waitFor();
      await page.keyboard.press('Escape');
      return page.evaluate(() => navigator.clipboard.readText());
    },
  };
}
