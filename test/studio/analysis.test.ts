// What an analyst can do in Explore without writing GraphQL.
import { beforeAll, expect, test } from '@jest/globals';
import type { Locator } from 'playwright-core';
import { createProject, eventually, needs, serve } from '../support/index.ts';
import { chromiumPath } from './chromium.ts';
import { openPage, userOf } from './page.ts';
import { dollars, LOCAL_TIME, model, REVENUE, SALES, sql } from './shop.ts';

const project = await createProject({ sql, model });
const server = await serve(project);
const page = await openPage(server.url);
const { go, button, field, explore, signIn, sees, cells, expectCells, copy } = userOf(page, server.url);

const input = (label: string) => page.getByRole('dialog').getByLabel(label, { exact: true });
const headings = () => page.getByRole('table', { name: 'Result' }).getByRole('columnheader').allTextContents();
const apply = async () => {
  await button('Apply').click();
  await button('Apply').waitFor({ state: 'detached' });
};

needs('chromium on PATH', chromiumPath).describe('in a browser', () => {
  beforeAll(() => signIn());

  test('any row limit', async () => {
    await explore(['order_id', 'revenue'], { chart: 'none' });
    await page.getByLabel('Row limit').fill('3');
    await page.keyboard.press('Enter');
    await sees('First 3 of 603 rows');
    const top = await project.rows(`select id, ${dollars('amount')} from orders order by amount desc limit 3`);
    await expectCells([...top, ...(await project.rows(`select 'Total', ${REVENUE} from orders`))]);
  });

  test('top N puts the rest last, apart from a value called Other, and opens the records of each', async () => {
    await explore(['category', 'units', 'order_count'], { view: 'basket', chart: 'none' });
    await button('Add top N').click();
    await input('How many').fill('1');
    await apply();
    const expected = await project.rows(`
      select case when category = 'Other' then category else '(all others)' end, sum(quantity), count(distinct order_id)
      from items group by 1 order by 2`);
    await expectCells([...expected, ['Total', '390', '603']]);
    await page.getByRole('row', { name: '(all others)' }).getByRole('button', { name: expected[1][1] }).click();
    await sees('They add up to the cell');
  });

  test('a segment keeps the rows of the values that pass, and its GraphQL gives the same', async () => {
    await explore(['channel', 'revenue']);
    await button('Add segment').click();
    await input('Dimension').selectOption('Customer');
    await input('Value').fill('146500');
    await apply();
    const kept = 'customer_id in (select customer_id from orders group by 1 having sum(amount) >= 146500)';
    expect(await project.rows(`select count(distinct customer_id) from orders where ${kept}`)).toEqual([['2']]);
    const expected = await project.rows(`select coalesce(channel, 'Total'), ${REVENUE}, sum(amount) from orders
      where ${kept} group by rollup (channel) order by grouping(channel), 3 desc`);
    await expectCells(expected.map((row) => row.slice(0, 2)));
    expect((await server.result(await copy('GraphQL'))).total).toEqual({ revenue: Number(expected[3][2]) });
  });

  test('a formula is checked in its form, has a true total, and can be filtered', async () => {
    await explore(['channel']);
    await button('Add formula').click();
    await input('Name').fill('Margin');
    await page.getByRole('textbox', { name: 'Formula' }).fill('proft / ');
    await button('revenue').click();
    await input('Format').selectOption('Percent');
    await button('Apply').click();
    await page.getByRole('dialog').getByRole('alert').getByText('proft').waitFor();
    await page.getByRole('textbox', { name: 'Formula' }).fill('profit / revenue');
    await apply();
    const margin = 'sum(amount - cost) / sum(amount)';
    const expected = await project.rows(`select coalesce(channel, 'Total'), round(100 * ${margin}, 1) || '%', ${margin}
      from orders group by rollup (channel) order by grouping(channel), 3 desc, 1`);
    await expectCells(expected.map((row) => row.slice(0, 2)));
    await button('Add filter').click();
    await page.getByRole('dialog').getByRole('button', { name: 'Margin' }).click();
    await input('Value').fill('0.3847');
    await apply();
    await expectCells([expected[0].slice(0, 2), expected[3].slice(0, 2)]);
    expect((await server.result(await copy('GraphQL'))).rows).toEqual([
      { channel: 'web', margin: Number(expected[0][2]) },
    ]);
    await button('Remove Margin').click();
    await expectCells([['phone'], ['shop'], ['web']]);
  });

  test('a rank starts again in each group, and has no total', async () => {
    await explore(['channel', 'customer', 'revenue'], { chart: 'none' });
    await button('Add rank').click();
    await input('Among').selectOption('each Channel');
    await apply();
    const expected = await project.rows(`
      select channel, name, ${REVENUE}, rank() over (partition by channel order by sum(amount) desc)
      from ${SALES} group by 1, 2 order by sum(amount) desc`);
    await expectCells([...expected, ['Total', '', expect.any(String), '—']]);
    expect((await headings()).at(-1)).toBe('Revenue rank in Channel');
  });

  test('a field is found in its folder, and a parameter changes it and its records', async () => {
    const from = (amount: number) => project.rows(`select count(*) from orders where amount >= ${amount}`);
    await explore([]);
    expect(await field('Large count').count()).toBe(0);
    await page.getByText('Counts').click();
    await field('Large count').click();
    await expectCells(await from(1000));
    await page.getByLabel('Large from').fill('1900.5');
    await page.keyboard.press('Enter');
    const [[count]] = await from(1900.5);
    await button(count).click();
    await sees(`${count} records`);
    await page.keyboard.press('Escape');
    expect((await server.result(await copy('GraphQL'))).rows).toEqual([{ large_count: Number(count) }]);
  });

  test('a parameter with no default is asked for', async () => {
    await explore([]);
    await field('Tax').click();
    await sees('“Tax rate” needs a value');
    await page.getByLabel('Tax rate').fill('0.19');
    await page.keyboard.press('Enter');
    await expectCells(await project.rows(`select ${dollars('sum(amount) * 0.19')} from orders`));
  });

  test('on a phone, the pages, a pivot table’s headings and the records’ values stay in sight', async () => {
    await page.setViewportSize({ width: 375, height: 800 });
    const expectInSight = async (part: Locator) => {
      const { x, width } = await part.boundingBox();
      expect(x).toBeGreaterThanOrEqual(0);
      expect(x + width).toBeLessThanOrEqual(375);
    };
    await explore(['region', 'channel', 'revenue', 'profit', 'average'], { pivot: 'channel', chart: 'none' });
    await expectInSight(page.getByRole('link', { name: 'GraphiQL' }));
    await expectInSight(page.getByRole('columnheader').getByText('phone'));
    await page.getByRole('row', { name: 'EMEA' }).getByRole('button', { name: '$' }).first().click();
    await expectInSight(page.getByRole('dialog').getByRole('columnheader', { name: 'Revenue' }));
    await page.keyboard.press('Escape');
    await page.setViewportSize({ width: 1400, height: 1000 });
  });

  test('an own grain groups, compares and drills down', async () => {
    await explore([{ name: 'ordered_at', grain: 'MONTH' }, 'revenue'], { chart: 'none' });
    await page.getByLabel('Grain of Ordered at').selectOption('Term');
    await page.getByLabel('Compare with').selectOption('One term earlier');
    const [[first], [second]] =
      await project.rows(`select ${REVENUE} from orders join terms on day = ${LOCAL_TIME}::date
      group by term_start order by term_start`);
    await eventually(async () =>
      expect((await cells())[1].slice(0, 3)).toEqual(['Sep 11, 2023 – Jun 16, 2024', second, first]),
    );
    await button('Sep 11, 2023 – Jun 16, 2024').click();
    await eventually(async () => expect((await cells()).at(-1).slice(0, 2)).toEqual(['Total', second]));
    expect(await page.getByLabel('Grain of Ordered at').inputValue()).toBe('DAY');
  });

  test('filters are joined by or', async () => {
    await explore(['revenue'], { filters: [{ field: 'channel', operator: 'in', values: ['web'] }] });
    await page.getByRole('button', { name: 'Add an “or”' }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Region' }).click();
    await input('APAC').check();
    await apply();
    await expectCells(await project.rows(`select ${REVENUE} from ${SALES} where channel = 'web' or region = 'APAC'`));
    await button('Remove the filter on Channel').click();
    await expectCells(await project.rows(`select ${REVENUE} from ${SALES} where region = 'APAC'`));
  });

  const CHANNELS = ['phone', 'shop', 'web'];
  const across = (value: (filter: string) => string) =>
    [...CHANNELS.map((channel) => `filter (where channel = '${channel}')`), ''].map(value).join(', ');

  test('a pivot table has the server’s totals on both edges, sorts by a column, and opens a cell', async () => {
    await explore(['region', 'channel', 'buyers', 'revenue'], { chart: 'none' });
    await page.getByLabel('Pivot').selectOption('Channel across');
    const pivoted = (order: string) =>
      project.rows(`select case grouping(region) when 1 then 'Total' else coalesce(region, '—') end,
        ${across((filter) => `count(distinct c.id) ${filter}, ${dollars(`sum(amount) ${filter}`)}`)}
        from ${SALES} group by rollup (region) order by grouping(region), ${order}`);
    await expectCells(await pivoted('count(distinct c.id) desc, region'));
    expect((await headings()).slice(0, 7)).toEqual(['', ...CHANNELS, 'Total', 'Region', 'Buyers']);
    await page.getByRole('columnheader', { name: 'Revenue' }).nth(1).getByRole('button').click();
    const sorted = await pivoted("sum(amount) filter (where channel = 'shop') desc");
    await expectCells(sorted);
    await button(sorted[0][4]).click();
    await sees('Region: EMEA · Channel: shop');
    await sees('They add up to the cell');
  });

  test('a pivot table has subtotals, and shows no line that the row limit has cut', async () => {
    const fields = ['region', { name: 'ordered_at', grain: 'YEAR' }, 'channel', 'buyers'];
    await explore(fields, { pivot: 'channel', subtotals: true });
    const year = `extract(year from ${LOCAL_TIME})`;
    const expected = await project.rows(`
      select case grouping(region) when 1 then 'Total' else coalesce(region, '—') end,
        case grouping(region, ${year}) when 0 then ${year}::text when 1 then 'Subtotal' else '' end,
        ${across((filter) => `count(distinct c.id) ${filter}`)}
      from ${SALES} group by rollup (region, ${year}) order by grouping(region), region, ${year}`);
    await expectCells(expected);
    await explore(fields, { pivot: 'channel', subtotals: true, limit: 8 });
    await expectCells([...expected.slice(0, 3), expected.at(-1)]);
    await sees('First 6 of 18 cells');
  });

  test('a measure that requires a dimension has totals only where that is kept', async () => {
    await explore(['category', 'channel', 'channel_revenue'], { view: 'basket', pivot: 'channel', chart: 'none' });
    const totals = await project.rows(`select ${REVENUE} from orders group by channel order by channel`);
    await eventually(async () => expect((await cells()).map((row) => row.at(-1))).toEqual(['—', '—', '—', '—']));
    expect((await cells()).at(-1)).toEqual(['Total', ...totals.flat(), '—']);
  });

  test('a click drills down a hierarchy and a time, and the trail leads back up', async () => {
    await explore(['region', { name: 'ordered_at', grain: 'YEAR' }, 'revenue'], { chart: 'none' });
    await button('EMEA').first().click();
    await button('Acme')
      .or(page.getByRole('cell', { name: 'Acme' }))
      .first()
      .waitFor();
    await button('2024').first().click();
    const expected = await project.rows(`select name, to_char(${LOCAL_TIME}, '"Q"Q YYYY'), ${REVENUE} from ${SALES}
      where region = 'EMEA' and extract(year from ${LOCAL_TIME}) = 2024 group by 1, 2 order by 2, 1`);
    await expectCells([...expected, ['Total', '', expect.any(String)]]);
    await button('All').click();
    await sees('6 rows');
    expect(await headings()).toEqual(['Region', 'Ordered at', 'Revenue']);
  });

  test('the rows below add up to the one that was clicked, under a top N and a filter on a measure', async () => {
    const top = 'customer_id in (select customer_id from orders group by 1 order by sum(amount) desc limit 1)';
    const year = `extract(year from ${LOCAL_TIME})`;
    const [[clicked, least]] = await project.rows(
      `select ${REVENUE}, sum(amount) from orders where ${top} and ${year} = 2023`,
    );
    const [[best]] = await project.rows(
      `select ${REVENUE} from orders where ${year} = 2023 group by customer_id order by sum(amount) desc`,
    );
    expect(best).not.toBe(clicked);
    await explore([{ name: 'ordered_at', grain: 'YEAR' }, 'revenue'], {
      segments: [{ field: 'customer', top: { by: 'revenue', count: 1 } }],
      filters: [{ field: 'revenue', operator: 'gte', values: [least] }],
      chart: 'none',
    });
    await page
      .getByRole('row', { name: `2023 ${clicked}` })
      .getByRole('button', { name: '2023' })
      .click();
    await sees('Customer: the 1 kept above');
    const quarters = await project.rows(`select to_char(${LOCAL_TIME}, '"Q"Q YYYY'), ${REVENUE} from orders
      where ${top} and ${year} = 2023 group by 1 order by 1`);
    await expectCells([...quarters, ['Total', clicked]]);
    await button('All').click();
    await button('Remove the segment of Customer').waitFor();
    await button('Remove the filter on Revenue').waitFor();
  });

  test('a saved query opens with all its arguments, and its GraphQL gives the same', async () => {
    await go('/explore');
    await page.getByRole('link', { name: /^Best months/ }).click();
    const expected =
      await project.rows(`select distinct on (channel) channel, to_char(${LOCAL_TIME}, 'Mon YYYY'), ${REVENUE},
        ${dollars("sum(amount) filter (where region = 'EMEA')")}, sum(amount)
      from ${SALES} where extract(isodow from ${LOCAL_TIME}) <= 5 and channel <> 'phone' group by 1, 2 order by 1, 5 desc`);
    await expectCells([...expected.map((row) => row.slice(0, 4)), expect.anything()]);
    await button('Channel is not phone').waitFor();
    const { rows } = await server.result(await copy('GraphQL'));
    expect(rows.map(({ revenue }) => revenue)).toEqual(expected.map((row) => Number(row[4])));
  });

  test('the YAML of a query, added to the model, is offered without a reload and gives the same table', async () => {
    const fields = ['customer', 'revenue', 'large_count', { formula: 'revenue / buyers', alias: 'per_buyer' }];
    await explore([...fields, { name: 'revenue', alias: 'place', as: 'RANK' }], {
      filters: [
        {
          any: [
            { field: 'channel', operator: 'in', values: ['web', 'no'] },
            { field: 'order_id', operator: 'lt', values: ['50'] },
          ],
        },
      ],
      segments: [{ field: 'customer', top: { by: 'revenue', count: 2 }, rest: true }],
      with: { large: '500' },
      compare: 'share',
    });
    await sees('3 rows');
    const shown = await cells();
    project.write('semantic/saved.yml', await copy('Copy as YAML'));
    await explore(['revenue']);
    await button('Saved queries').click();
    await page.getByRole('link', { name: 'Revenue and Large count and Per buyer by Customer' }).click();
    await expectCells(shown);
    expect(await page.getByLabel('Compare with').inputValue()).toBe('share');
  });
});
