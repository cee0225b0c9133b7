import { beforeAll, expect, test } from '@jest/globals';
import type { Page } from 'playwright-core';
import { chromiumPath, launch } from '../studio/chromium.ts';
import { needs } from '../support/index.ts';
import { cappedServer } from './sweep.ts';

const site = cappedServer(`
tables:
  spread:
    from: public.items
    dimensions: { of8: "'s' || id % 8", of9: "'s' || id % 9", of40: "'c' || id % 40", of41: "'c' || id % 41" }
    measures: { n: count(*) }
views:
  spread:
    base: spread
    fields: { of8: spread.of8, of9: spread.of9, of40: spread.of40, of41: spread.of41, n: spread.n }`);

needs('chromium on PATH', chromiumPath).describe('the studio', () => {
  let page: Page;
  beforeAll(async () => {
    page = await (await launch()).newPage({ viewport: { width: 1400, height: 1000 } });
  });

  async function explore(view: string, names: string[], rest = {}) {
    await page.goto(`${site.url}/#token=${site.token()}`);
    await page.getByRole('heading', { name: /^Explore/ }).waitFor();
    const query = { view, fields: names.map((name) => ({ name })), ...rest };
    await page.goto(`${site.url}/#/explore?q=${encodeURIComponent(JSON.stringify(query))}`);
  }
  const shows = async (text: string) => expect(await page.getByText(text).first().textContent()).toContain(text);

  test.each([
    [undefined, '10,000'],
    [100_000, '100,000'],
  ])('with a limit of %s, the table takes %s rows and says so', async (limit, taken) => {
    await explore('items', ['id', 'n'], { limit });
    await shows(`First ${taken} of 120,000 rows`);
  });

  test('the records of a cell stop at 5,000', async () => {
    await explore('spread', ['of8', 'n']);
    await page.getByRole('button', { name: '15,000' }).first().click();
    await shows('First 5,000 of 15,000 records');
    await page.keyboard.press('Escape');
  });

  test('a chart draws 8 series and 40 categories, and says when there are more', async () => {
    await explore('spread', ['of41', 'of9', 'n'], { chart: 'bar' });
    await shows('First 40 of 41');
    await shows('Top 8 of 9');
    await explore('spread', ['of40', 'of9', 'n'], { chart: 'bar' });
    await shows('360 rows');
    expect(await page.getByText('First 40').count()).toBe(0);
    await explore('spread', ['of41', 'of8', 'n'], { chart: 'bar' });
    await shows('328 rows');
    expect(await page.getByText('Top 8').count()).toBe(0);
  });
});
