import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { unzipSync } from 'fflate';
import { createProject, docExamples, eventually, needs, serve } from '../support/index.ts';
import { chromiumPath } from './chromium.ts';
import { openPage, userOf } from './page.ts';
import { dollars, LOCAL_TIME, MARKUP, model, REVENUE, SALES, sql } from './shop.ts';

const project = await createProject({ sql, model });
const server = await serve(project);
const page = await openPage(server.url);
const { go, button, field, explore, signIn, sees, cells, expectCells, copy } = userOf(page, server.url);

const REGIONAL = { profiles: ['regional'], regions: ['APAC'] };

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
    await expectCells([...rows, ...total]);
    expect(rows.map(([name]) => name)).toContain(MARKUP);
    const chart = page.getByRole('img', { name: 'A bar chart of Revenue by Customer' });
    await eventually(async () => {
      const { width, height } = await chart.boundingBox();
      await chart.hover({ position: { x: width * 0.66, y: height / 2 } });
      expect(await page.locator('.tip').first().textContent()).toBe(`${rows[2][0]}Revenue${rows[2][1]}`);
    });
    await page.reload();
    await expectCells([...rows, ...total]);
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
    await expectCells([
      ['Borealis', revenue],
      ['Total', revenue],
    ]);
    await button('Add filter').click();
    await editor.getByRole('button', { name: 'Ordered at' }).click();
    await button('Last 7 days').click();
    await page.getByRole('heading', { name: 'No rows' }).waitFor();
    await page.goBack();
    await expectCells([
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
    await expectCells([
      ['2024', ...shown],
      ['Total', ...shown],
    ]);
    await page.getByRole('img', { name: 'A line chart of Revenue by Ordered at' }).waitFor();
    const { rows } = await server.result(await copy('GraphQL'));
    expect(rows).toMatchObject([{ ordered_at: '2024-01-01', revenue: Number(now), revenue__earlier: Number(before) }]);
    expect(await copy('SQL')).toMatch(/select.*orders/is);
  });

  test('a window that the view fixes has rows, but no total over all of time, and the earlier period’s records', async () => {
    await explore(['revenue', 'last_year', 'gain']);
    await page.getByRole('heading', { name: 'This query cannot be answered' }).waitFor();
    await field('Ordered at').click();
    await page.getByLabel('Grain of Ordered at').selectOption('Year');
    const [[first], [second], [total]] = await project.rows(`select ${REVENUE} from orders
      group by rollup (extract(year from ordered_at at time zone 'Europe/Berlin'))
      order by extract(year from ordered_at at time zone 'Europe/Berlin')`);
    await expectCells([
      ['2023', first, '$0.00', first.slice(1)],
      ['2024', second, first, expect.any(String)],
      ['Total', total, '—', '—'],
    ]);
    await page.getByRole('row', { name: '2024' }).getByRole('button', { name: first }).click();
    await sees('They add up to the cell');
    expect((await cells('Records')).at(-1).at(-1)).toBe(first);
    await page.keyboard.press('Escape');
  });

  test('subtotals are computed afresh and follow their group', async () => {
    await explore(['region', 'channel', 'buyers'], { sort: { column: 'channel', descending: false } });
    await page.getByRole('switch', { name: 'Subtotals' }).click();
    const expected = await project.rows(`
      select case grouping(region) when 1 then 'Total' else coalesce(region, '—') end,
        case grouping(region, channel) when 0 then channel when 1 then 'Subtotal' else '' end, count(distinct c.id)
      from ${SALES} group by rollup (region, channel) order by grouping(region), region, channel`);
    await expectCells(expected);
  });

  test('a cell opens exactly its own records, to the edges of the month in the model’s zone', async () => {
    const filters = [{ field: 'channel', operator: 'in', values: ['web'] }];
    await explore([], {
      fields: [{ name: 'ordered_at', grain: 'MONTH' }, { name: 'revenue' }],
      filters,
      chart: 'none',
    });
    await page.getByRole('row', { name: 'Mar 2024' }).getByRole('button', { name: '$' }).click();
    const expected = await project.rows(`select id, ${dollars('amount')} from orders
      where channel = 'web' and to_char(ordered_at at time zone 'Europe/Berlin', 'YYYY-MM') = '2024-03' order by ordered_at desc, id`);
    expect(expected.flat()).toEqual(expect.arrayContaining(['901', '902']));
    await page.getByText(`${expected.length} records`).waitFor();
    const at = (await page.getByRole('dialog').getByRole('columnheader').allTextContents()).indexOf('Order id');
    expect((await cells('Records')).slice(0, -1).map((row) => [row[at], row.at(-1)])).toEqual(expected);
    await sees('They add up to the cell');
    await page.keyboard.press('Escape');
  });

  test('the records come from the clicked measure’s own table', async () => {
    await explore(['region', 'revenue', 'refunded']);
    await page.getByRole('row', { name: 'EMEA' }).getByRole('button', { name: '12.00', exact: true }).click();
    await expectCells(
      [
        ['EMEA', 'Acme', 'late', '5.00'],
        ['EMEA', 'Borealis', 'broken', '7.00'],
        ['Total', '', '', '12.00'],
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

  test('the workbook has labels as headings, and an export that fails says so after its menu has closed', async () => {
    await explore(['channel', 'revenue'], { compare: 'share' });
    await page.getByRole('columnheader', { name: 'Share' }).waitFor();
    await button('Export').click();
    const [download] = await Promise.all([page.waitForEvent('download'), button('Excel').click()]);
    const parts = Object.values(unzipSync(readFileSync(await download.path())));
    expect(Buffer.concat(parts).toString()).toContain('Revenue: share');
    await button('Export').click();
    await page.context().setOffline(true);
    await button('Parquet').click();
    await sees('The export failed.');
    await page.context().setOffline(false);
    await button('Dismiss').click();
  });

  test('records are the rows that the measure counted, one for each row of its own table', async () => {
    const [[web]] = await project.rows("select count(*) from orders where channel = 'web'");
    await explore(['web_count']);
    await button(web).click();
    await sees(`${web} records`);
    await sees('They add up to the cell');
    const [[orders, items]] = await project.rows(
      "select count(distinct order_id), count(*) from items where category = 'Other'",
    );
    expect(Number(items)).toBeGreaterThan(Number(orders));
    await explore(['category', 'order_count'], { view: 'basket' });
    await page.getByRole('row', { name: 'Other' }).getByRole('button', { name: orders }).click();
    await sees(`${orders} records`);
    await sees('They add up to the cell');
    await page.getByRole('dialog').getByRole('button', { name: 'Export' }).click();
    const [download] = await Promise.all([page.waitForEvent('download'), button('CSV').click()]);
    expect(
      readFileSync(await download.path(), 'utf8')
        .trim()
        .split('\n'),
    ).toHaveLength(Number(orders) + 1);
  });

  test('records say when they do not add up: for a distinct count, and after a change', async () => {
    await explore(['buyers', 'refunded']);
    await button('4').click();
    await sees('is not the sum of their values');
    await page.keyboard.press('Escape');
    await project.run("insert into refunds values (4, 3, 'lost', 0.5)");
    await button('23.00').click();
    await sees('These add up to 23.50, and the cell shows 23.00');
    await project.run('delete from refunds where id = 4');
  });

  test('a daily line draws the points that have no neighbour, in both themes', async () => {
    await explore([{ name: 'ordered_at', grain: 'DAY' }, 'channel', 'revenue']);
    const canvas = page.getByRole('img', { name: 'A line chart of Revenue' }).locator('canvas');
    for (const theme of ['dark', 'light']) {
      await button(`Use the ${theme} theme`).click();
      await page.locator(`html[data-theme=${theme}]`).waitFor();
      // No channel sells on two days in a row, so all colour in the upper right, where the peaks are, is dots.
      await eventually(async () => {
        const coloured = await canvas.evaluate((drawn: HTMLCanvasElement) => {
          const { data } = drawn
            .getContext('2d')
            .getImageData(drawn.width * 0.8, 0, drawn.width * 0.2, drawn.height / 2);
          return data.filter((red, at) => at % 4 === 0 && data[at + 3] > 200 && Math.abs(red - data[at + 2]) > 80)
            .length;
        });
        expect(coloured).toBeGreaterThan(300);
      });
    }
  });

  test('a comparison outlives a new dimension and a change to weeks, or says why it is not shown', async () => {
    await explore([{ name: 'ordered_at', grain: 'MONTH' }, 'revenue'], { compare: 'year' });
    await field('Channel').click();
    await sees('Faded: a year earlier');
    await button('Remove Channel').click();
    await page.getByLabel('Grain of Ordered at').selectOption('Week');
    await sees('Weeks are compared with 52 weeks earlier');
    await page.getByRole('columnheader', { name: 'Ordered at' }).getByRole('button').click();
    const week = (start: string) =>
      `(select ${REVENUE} from orders where date_trunc('week', ${LOCAL_TIME}) = '${start}')`;
    const [expected] = await project.rows(`select 'Dec 16, 2024', ${week('2024-12-16')}, ${week('2023-12-18')}`);
    await eventually(async () => expect((await cells()).map((row) => row.slice(0, 3))).toContainEqual(expected));
    await page.getByLabel('Grain of Ordered at').selectOption('Exact');
    await sees('“A year earlier” is not shown. Ordered at needs a grain.');
  });

  test('a ratio has no share of the total', async () => {
    await explore(['channel', 'average']);
    const share = page.getByRole('option', { name: 'Share of total' });
    await eventually(async () => expect(await share.isDisabled()).toBe(true));
    await field('Revenue').click();
    await page.getByLabel('Compare with').selectOption('Share of total');
    await sees('“Share of total” is not shown for Average.');
    await eventually(async () =>
      expect(await page.getByRole('columnheader').allTextContents()).toEqual([
        'Channel',
        'Average',
        'Revenue',
        'Share',
      ]),
    );
  });

  test('a list of values follows the other filters, and Enter takes the match', async () => {
    await explore(['customer', 'buyers'], { filters: [{ field: 'region', operator: 'in', values: ['EMEA'] }] });
    const editor = page.getByRole('dialog');
    await button('Add filter').click();
    await editor.getByRole('button', { name: 'Customer' }).click();
    await eventually(async () =>
      expect(await editor.locator('.values label').allTextContents()).toEqual(['Acme', 'Borealis']),
    );
    await page.keyboard.type('bore\n');
    await expectCells([
      ['Borealis', '1'],
      ['Total', '1'],
    ]);
  });

  test('a backward range and a value that the server refuses keep the form open, with the reason', async () => {
    await explore(['revenue']);
    const editor = page.getByRole('dialog');
    await button('Add filter').click();
    await editor.getByRole('button', { name: 'Ordered at' }).click();
    await editor.getByLabel('Period').fill('the good old days');
    await button('Apply').click();
    await editor.getByRole('alert').getByText('the good old days').waitFor();
    await editor.getByLabel('Condition').selectOption('between');
    await editor.getByLabel('From').fill('2024-04-01');
    await editor.getByLabel('To', { exact: true }).fill('2024-03-01');
    await button('Apply').click();
    await editor.getByText('From is after To').waitFor();
    await editor.getByLabel('To', { exact: true }).fill('2024-04-01');
    await button('Apply').click();
    await expectCells(await project.rows(`select ${REVENUE} from orders where ${LOCAL_TIME}::date = '2024-04-01'`));
    await explore(['revenue'], { filters: [{ field: 'order_id', operator: 'between', values: ['10', '9'] }] });
    await sees('The range of Order id ends before it starts');
  });

  test('50,000 rows keep every digit, render few at a time, and are reached by keyboard', async () => {
    await explore(['reading', 'level'], { view: 'sensors', limit: 50_000, chart: 'none' });
    const largest = button('12,345,678,901,234,567,890.12');
    await largest.focus();
    expect((await cells()).at(-1)).toEqual(['Total', '12,345,678,902,484,592,889.12']);
    await page.keyboard.press('End');
    await eventually(async () => expect(await page.locator(':focus').textContent()).toBe('2'));
    expect((await cells()).length).toBeLessThan(80);
    await page.keyboard.press('ArrowUp');
    await page.keyboard.press('Enter');
    await expectCells(
      [
        ['3', '3'],
        ['Total', '3'],
      ],
      'Records',
    );
    await page.keyboard.press('Escape');
    await eventually(async () => expect(await page.locator(':focus').textContent()).toBe('3'));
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
    await expectCells(await project.rows(`select ${REVENUE} from ${SALES} where region = 'EMEA'`));
  });

  test('the model’s docs are searchable, and its joins are drawn', async () => {
    await go('/model');
    await page.getByLabel('Search views and fields').fill('given back');
    await expectCells(
      [['Refunded', 'refunded', 'decimal', expect.stringMatching(/^Money given back/)]],
      'Measures of Sales',
    );
    await page.getByLabel('Search views and fields').clear();
    await page.getByRole('link', { name: 'Join diagram' }).click();
    await page.getByRole('button', { name: 'refunds' }).click();
    await page.getByText('customer_id → customers.id').waitFor();
    expect(await page.locator('.react-flow__edge').count()).toBe(3);
  });

  test('an admin finds each field’s formula and join path, on a phone too', async () => {
    await go('/model?view=sales');
    const region = page.getByRole('row', { name: /^Region/ });
    await region.getByText('orders → customers').waitFor();
    await page
      .getByRole('row', { name: /^Profit/ })
      .getByText('sum(amount - cost)')
      .waitFor();
    await page
      .getByRole('row', { name: /^Typical/ })
      .getByText('orders.amount')
      .waitFor();
    await page.setViewportSize({ width: 375, height: 800 });
    const boxes = await region
      .getByRole('cell')
      .evaluateAll((all) => all.map((cell) => cell.getBoundingClientRect().toJSON()));
    expect(boxes.slice(1).filter(({ top }, index) => top < boxes[index].bottom)).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
    await page.setViewportSize({ width: 1400, height: 1000 });
    await region.getByRole('link', { name: 'customers' }).first().click();
    await page.getByRole('heading', { name: 'customers' }).waitFor();
  });

  test('GraphiQL runs a query from Explore as the signed-in caller', async () => {
    await explore(['level'], { view: 'sensors' });
    await button('Code').click();
    await button('GraphQL').click();
    await page.getByRole('link', { name: 'Open in GraphiQL' }).click();
    const frame = page.frameLocator('iframe');
    await frame.locator('.view-line', { hasText: 'sensors(' }).waitFor();
    await frame
      .getByRole('button', { name: /^(Run|Execute)/ })
      .first()
      .click();
    await frame.getByText('12345678902484592889.12').first().waitFor();
    await frame.getByText('Table', { exact: true }).click();
    await frame.getByRole('cell', { name: '12345678902484592889.12' }).waitFor();
  });

  async function expectOnlyApac() {
    await explore(['region', 'revenue']);
    const [[revenue]] = await project.rows(`select ${REVENUE} from ${SALES} where region = 'APAC'`);
    await expectCells([
      ['APAC', revenue],
      ['Total', revenue],
    ]);
    expect(await page.getByLabel('View', { exact: true }).locator('option').allTextContents()).toEqual(['Sales']);
    for (const absent of [field('Profit'), button('View as'), page.getByRole('link', { name: 'Pipeline' })]) {
      expect(await absent.count()).toBe(0);
    }
    await button('Code').click();
    expect(await page.getByRole('dialog').getByRole('button').allTextContents()).toEqual(['GraphQL', 'Copy as YAML']);
    await page.keyboard.press('Escape');
  }

  test('an admin previews a profile with claims, and comes back', async () => {
    await go('/explore');
    await button('View as').click();
    await page.getByLabel('regional').check();
    await page.getByLabel('regions').fill('APAC\nKorea, Republic of');
    await button('Start preview').click();
    await sees('["APAC","Korea, Republic of"]');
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
