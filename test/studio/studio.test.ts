import { readFileSync } from 'node:fs';
import { afterEach, beforeAll, expect, test } from '@jest/globals';
import type { Page } from 'playwright-core';
import { createProject, docExamples, eventually, needs, serve, token } from '../support/index.ts';
import { chromiumPath, launch } from './chromium.ts';
import { cellsOf, expectCells, watch } from './page.ts';
import { MARKUP, model, sql } from './shop.ts';

const project = await createProject({ sql, model, env: { APP_TOKEN: 'the-webhook-secret' } });
const server = await serve(project);

const REGIONAL = { profiles: ['regional'], regions: ['APAC'] };
const SALES = 'orders o join customers c on c.id = o.customer_id';
const dollars = (value: string) => `to_char(${value}, 'FM"$"999,999,990.00')`;
const REVENUE = dollars('sum(amount)');

const deliver = (body: string) => server.post('/webhooks/app', body, { authorization: 'Bearer the-webhook-secret' });

test('the pages allow only their own origin and send no referrer', async () => {
  for (const path of ['/', '/graphiql.html']) {
    const { status, headers } = await fetch(server.url + path);
    expect(status).toBe(200);
    expect(headers.get('content-security-policy')).toContain("default-src 'none'; script-src 'self';");
    expect(headers.get('referrer-policy')).toBe('no-referrer');
    expect(headers.get('cache-control')).toBe('no-cache');
  }
  expect((await fetch(server.url)).headers.get('content-security-policy')).not.toContain('unsafe');
});

needs('chromium on PATH', chromiumPath).describe('in a browser', () => {
  let page: Page;
  let faults: string[];
  const button = (name: string) => page.getByRole('button', { name, exact: true });
  const field = (name: string) =>
    page.getByRole('complementary', { name: 'Fields' }).getByRole('button', { name, exact: true });
  const go = (address: string) => page.goto(`${server.url}/#${address}`);
  const explore = (names: string[], rest = {}) =>
    go(
      `/explore?q=${encodeURIComponent(JSON.stringify({ view: 'sales', fields: names.map((name) => ({ name })), ...rest }))}`,
    );
  const signIn = async (claims?: Record<string, unknown>) => {
    await go(`token=${token(claims)}`);
    await page.getByRole('heading', { name: 'Explore Sales' }).waitFor();
  };

  beforeAll(async () => {
    const permissions = ['clipboard-read', 'clipboard-write'];
    // A zone unlike the model's, so that a time read in the browser's zone shows.
    page = await (await launch()).newPage({
      viewport: { width: 1400, height: 1000 },
      timezoneId: 'America/Los_Angeles',
      permissions,
    });
    page.setDefaultTimeout(20_000);
    faults = watch(page, server.url);
  });

  afterEach(() => expect(faults.splice(0)).toEqual([]));

  test('a bad token is refused, and the sign-in link leaves its token in no address', async () => {
    await page.goto(server.url);
    await page.getByLabel('Token').fill('not a token ☃');
    await button('Sign in').click();
    await page.getByRole('alert').waitFor();
    const requests: string[] = [];
    page.on('request', (request) => requests.push(`${request.url()} ${request.headers().referer ?? ''}`));
    await page.goto('about:blank');
    await signIn();
    expect(page.url()).toBe(`${server.url}/`);
    expect(requests).toContain(`${server.url}/graphql `);
    expect(requests.filter((request) => request.includes('eyJ'))).toEqual([]);
  });

  test('picked fields give formatted rows, a true total and a chart, and markup stays text', async () => {
    await go('/explore');
    for (const name of ['Customer', 'Revenue', 'Buyers']) await field(name).click();
    const rows = await project.rows(`select name, ${REVENUE}, '1' from ${SALES} group by 1 order by sum(amount) desc`);
    const total = await project.rows(`select 'Total', ${REVENUE}, count(distinct customer_id) from orders`);
    await expectCells(page, [...rows, ...total]);
    expect(rows.map(([name]) => name)).toContain(MARKUP);
    const chart = page.getByRole('img', { name: 'A bar chart of Revenue by Customer' });
    await eventually(async () => {
      const { width, height } = await chart.boundingBox();
      await chart.hover({ position: { x: width * 0.66, y: height / 2 } });
      expect(await page.locator('.tip').first().textContent()).toBe(`${rows[2][0]}Revenue${rows[2][1]}`);
    });
    await page.reload();
    await expectCells(page, [...rows, ...total]);
  });

  test('an unrelated field is disabled, with the reason', async () => {
    await explore(['revenue']);
    await eventually(async () => expect(await field('Reason').isDisabled()).toBe(true));
    await field('Reason').hover();
    expect(await page.locator('.reason:visible').textContent()).toMatch(/revenue/i);
    expect(await field('Region').isDisabled()).toBe(false);
  });

  test('a searched value and a date preset filter the rows', async () => {
    await explore(['customer', 'revenue']);
    const editor = page.getByRole('dialog');
    await button('Add filter').click();
    await editor.getByRole('button', { name: 'Customer' }).click();
    await editor.getByLabel('Search values').fill('real');
    await eventually(async () => expect(await editor.getByRole('checkbox').count()).toBe(1));
    await editor.getByLabel('Borealis').check();
    await button('Apply').click();
    const [[revenue]] = await project.rows(`select ${REVENUE} from orders where customer_id = 2`);
    await expectCells(page, [
      ['Borealis', revenue],
      ['Total', revenue],
    ]);
    await button('Add filter').click();
    await editor.getByRole('button', { name: 'Ordered at' }).click();
    await button('Last 7 days').click();
    await page.getByRole('heading', { name: 'No rows' }).waitFor();
    await page.goBack();
    await expectCells(page, [
      ['Borealis', revenue],
      ['Total', revenue],
    ]);
  });

  test('a grain and a comparison give the earlier period, and the copied GraphQL gives the same numbers', async () => {
    await explore(['revenue'], { filters: [{ field: 'ordered_at', operator: 'during', values: ['2024'] }] });
    await field('Ordered at').click();
    await page.getByLabel('Grain of Ordered at').selectOption('Year');
    await page.getByLabel('Compare with').selectOption('A year earlier');
    const of = (year: number) =>
      `sum(amount) filter (where extract(year from ordered_at at time zone 'Europe/Berlin') = ${year})`;
    const [[now, before, ...shown]] = await project.rows(
      `select ${of(2024)}, ${of(2023)}, ${dollars(of(2024))}, ${dollars(of(2023))},
        round((${of(2024)} / ${of(2023)} - 1) * 100, 1) || '%' from orders`,
    );
    await expectCells(page, [
      ['2024', ...shown],
      ['Total', ...shown],
    ]);
    await page.getByRole('img', { name: 'A line chart of Revenue by Ordered at' }).waitFor();
    await button('GraphQL').click();
    await button('Copy').click();
    const { rows } = await server.result(await page.evaluate(() => navigator.clipboard.readText()));
    expect(rows).toMatchObject([{ ordered_at: '2024-01-01', revenue: Number(now), revenue__earlier: Number(before) }]);
    await page.keyboard.press('Escape');
    await button('SQL').click();
    await page
      .getByRole('dialog')
      .getByText(/select.*orders/is)
      .waitFor();
    await page.keyboard.press('Escape');
  });

  test('a window that the view fixes has rows, but no total over all of time and no records', async () => {
    await explore(['revenue', 'last_year']);
    await page.getByRole('heading', { name: 'This query cannot be answered' }).waitFor();
    await field('Ordered at').click();
    await page.getByLabel('Grain of Ordered at').selectOption('Year');
    const [[first], [second], [total]] = await project.rows(`select ${REVENUE} from orders
      group by rollup (extract(year from ordered_at at time zone 'Europe/Berlin'))
      order by extract(year from ordered_at at time zone 'Europe/Berlin')`);
    await expectCells(page, [
      ['2023', first, '$0.00'],
      ['2024', second, first],
      ['Total', total, '—'],
    ]);
    expect(await page.getByRole('row', { name: '2024' }).getByRole('button').allTextContents()).toEqual([second]);
  });

  test('subtotals are computed afresh and follow their group', async () => {
    await explore(['region', 'channel', 'buyers'], { sort: { column: 'channel', descending: false } });
    await page.getByRole('switch', { name: 'Subtotals' }).click();
    const expected = await project.rows(`
      select case grouping(region) when 1 then 'Total' else coalesce(region, '—') end,
        case grouping(region, channel) when 0 then channel when 1 then 'Subtotal' else '' end, count(distinct c.id)
      from ${SALES} group by rollup (region, channel) order by grouping(region), region, channel`);
    await expectCells(page, expected);
  });

  test('a cell opens exactly its own records, to the edges of the month in the model’s zone', async () => {
    const filters = [{ field: 'channel', operator: 'in', values: ['web'] }];
    await explore([], {
      fields: [{ name: 'ordered_at', grain: 'MONTH' }, { name: 'revenue' }],
      filters,
      chart: 'none',
    });
    await page.getByRole('row', { name: 'Mar 2024' }).getByRole('button').click();
    const expected = await project.rows(`select id from orders
      where channel = 'web' and to_char(ordered_at at time zone 'Europe/Berlin', 'YYYY-MM') = '2024-03' order by ordered_at desc, id`);
    expect(expected.flat()).toEqual(expect.arrayContaining(['901', '902']));
    await page.getByText(`${expected.length} records`).waitFor();
    const at = (await page.getByRole('dialog').getByRole('columnheader').allTextContents()).indexOf('Order id');
    expect((await cellsOf(page, 'Records')).map((cells) => [cells[at]])).toEqual(expected);
    await page.keyboard.press('Escape');
  });

  test('the records come from the clicked measure’s own table', async () => {
    await explore(['region', 'revenue', 'refunded']);
    await page.getByRole('row', { name: 'EMEA' }).getByRole('button', { name: '12.00', exact: true }).click();
    await expectCells(
      page,
      [
        ['EMEA', 'Acme', 'late'],
        ['EMEA', 'Borealis', 'broken'],
      ],
      'Records',
    );
    await page.keyboard.press('Escape');
  });

  test('the export has every row, past the row limit', async () => {
    await explore(['channel', 'buyers'], { limit: 1, sort: { column: 'channel', descending: false } });
    await page.getByText('First 1 of 3 rows').waitFor();
    await button('Export').click();
    const [download] = await Promise.all([page.waitForEvent('download'), button('CSV').click()]);
    expect(
      readFileSync(await download.path(), 'utf8')
        .trim()
        .split(/\r?\n/),
    ).toEqual(['Channel,Buyers', 'phone,4', 'shop,4', 'web,4']);
  });

  test('50,000 rows keep every digit, render few at a time, and are reached by keyboard', async () => {
    await explore(['reading', 'level'], { view: 'sensors', limit: 50_000, chart: 'none' });
    const largest = button('12,345,678,901,234,567,890.12');
    await largest.focus();
    expect((await cellsOf(page)).at(-1)).toEqual(['Total', '12,345,678,902,484,592,889.12']);
    await page.keyboard.press('End');
    await eventually(async () => expect(await page.locator(':focus').textContent()).toBe('2'));
    expect((await cellsOf(page)).length).toBeLessThan(80);
    await page.keyboard.press('ArrowUp');
    await page.keyboard.press('Enter');
    await expectCells(page, [['3']], 'Records');
    await page.keyboard.press('Escape');
    await eventually(async () => expect(await page.locator(':focus').textContent()).toBe('3'));
  });

  test('the live switch follows new events, with every digit', async () => {
    await explore(['time_spent'], { view: 'traffic' });
    await expectCells(page, [['0']]);
    await Promise.all([page.waitForResponse(/graphql$/), page.getByRole('switch', { name: 'Live' }).click()]);
    await deliver('{"event": "a", "id": 1, "seconds": 2}');
    await expectCells(page, [['2']]);
    expect(await page.getByRole('figure').textContent()).toBe('Time spent2');
    await deliver('{"event": "b", "id": 2, "seconds": 9007199254740991}');
    await expectCells(page, [['9,007,199,254,740,993']]);
  });

  test('a damaged link is refused rather than run without its filter', async () => {
    await go('/explore?q={"view":"sales","fields":[{"name":"revenue"}],"filters":[{"fie');
    await page.getByRole('heading', { name: 'This link is damaged' }).waitFor();
    await explore(['revenue'], { filters: [{ field: 'order_id', operator: 'gte', values: [] }] });
    await page.getByRole('heading', { name: 'This query cannot be answered' }).waitFor();
  });

  test('the link in the docs opens a query', async () => {
    const [link] = docExamples('docs/studio.md', 'text');
    await go(link.code.trim().split('#')[1]);
    await expectCells(page, await project.rows(`select ${REVENUE} from ${SALES} where region = 'EMEA'`));
  });

  test('the model’s docs are searchable, and its joins are drawn', async () => {
    await go('/model');
    await page.getByLabel('Search views and fields').fill('given back');
    await expectCells(
      page,
      [['Refunded', 'refunded', 'decimal', expect.stringMatching(/^Money given back/)]],
      'Measures of Sales',
    );
    await page.getByLabel('Search views and fields').clear();
    await page.getByRole('link', { name: 'Join diagram' }).click();
    await page.getByRole('button', { name: 'refunds' }).click();
    await page.getByText('customer_id → customers.id').waitFor();
    expect(await page.locator('.react-flow__edge').count()).toBe(2);
  });

  test('the pipeline page builds, lists tests and events, and replays', async () => {
    await deliver('{"event": "keyless", "seconds": 1}');
    await project.run('insert into orders (id, customer_id, amount) values (999, 1, 5000)');
    await go('/pipeline');
    await page.getByRole('button', { name: 'big_orders' }).click();
    await button('Build').click();
    await page.getByText('The build succeeded.').waitFor();
    expect(await project.rows('select amount from baseview_data.big_orders where id = 999')).toEqual([['5000.00']]);
    for (const [tab, row] of [
      ['Runs', /big_orders Succeeded/],
      ['Tests', /Passed big_orders/],
      ['Set aside', /visits keyless/],
      ['Deliveries', /keyless/],
    ]) {
      await page.getByRole('link', { name: new RegExp(`^${tab}`) }).click();
      await page.getByRole('row', { name: row }).first().waitFor();
    }
    await button('Replay').click();
    await page.getByText('visits was rebuilt from its events.').waitFor();
  });

  test('GraphiQL runs a query from Explore as the signed-in caller', async () => {
    await explore(['level'], { view: 'sensors' });
    await button('GraphQL').click();
    await page.getByRole('link', { name: 'Open in GraphiQL' }).click();
    const frame = page.frameLocator('iframe');
    await frame.locator('.view-line', { hasText: 'sensors(' }).waitFor();
    await frame
      .getByRole('button', { name: /^(Run|Execute)/ })
      .first()
      .click();
    await frame.getByText('12345678902484592889.12').first().waitFor();
  });

  async function expectOnlyApac() {
    await explore(['region', 'revenue']);
    const [[revenue]] = await project.rows(`select ${REVENUE} from ${SALES} where region = 'APAC'`);
    await expectCells(page, [
      ['APAC', revenue],
      ['Total', revenue],
    ]);
    expect(await page.getByLabel('View', { exact: true }).locator('option').allTextContents()).toEqual(['Sales']);
    for (const absent of [
      field('Profit'),
      button('SQL'),
      button('View as'),
      page.getByRole('link', { name: 'Pipeline' }),
    ]) {
      expect(await absent.count()).toBe(0);
    }
  }

  test('an admin previews a profile with claims, and comes back', async () => {
    await go('/explore');
    await button('View as').click();
    await page.getByLabel('regional').check();
    await page.getByLabel('regions').fill('APAC\nAtlantis');
    await button('Start preview').click();
    await expectOnlyApac();
    await button('End preview').click();
    await page.getByRole('row', { name: 'EMEA' }).waitFor();
  });

  test('with several profiles, a cell opens the records of all that it counted, and says when there are more', async () => {
    await signIn({ ...REGIONAL, profiles: ['regional', 'nameless'] });
    const [[revenue, count]] = await project.rows(
      `select ${REVENUE}, count(*) from ${SALES} where channel = 'web' and region is not null`,
    );
    await explore(['channel', 'revenue']);
    await page.getByRole('row', { name: 'web' }).getByRole('button', { name: revenue }).click();
    await page.getByText(`${count} records`).waitFor();
    expect(await page.getByText('This list also has').count()).toBe(0);
    await page.keyboard.press('Escape');
    await field('Profit').click();
    await page.getByRole('columnheader', { name: 'Profit' }).waitFor();
    await page.getByRole('row', { name: 'web' }).getByRole('button').first().click();
    await page.getByText('the records that you see as regional').waitFor();
    await page.keyboard.press('Escape');
  });

  test('a restricted profile sees only its own rows, fields and pages', async () => {
    await signIn(REGIONAL);
    await expectOnlyApac();
    await explore(['region', 'profit']);
    await page.getByRole('heading', { name: 'This query uses fields that you cannot see' }).waitFor();
    await go('/pipeline');
    await page.getByRole('heading', { name: 'Pipeline is for admins' }).waitFor();
    await button('Account').click();
    await button('Sign out').click();
    await page.getByRole('heading', { name: 'Sign in to Baseview' }).waitFor();
  });
});
